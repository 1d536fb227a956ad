import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import rl2mcu
from rl2mcu.cli.flag_groups import pairs
from rl2mcu.cli.options import BoardName, BundleOut, Json, Key, OptionalPort, Trust
from rl2mcu.cli.printing import print_json, print_table
from rl2mcu.cli.summaries import bundle_rows, note_checks
from rl2mcu_device.errors import CheckError, InputError, UnavailableError

if TYPE_CHECKING:
    from rl2mcu.fleet.delivery.board import Synced
    from rl2mcu.fleet.status import DeviceStatus

command = Typer(
    help="Keep a learning agent for each device, and update it over the wire.", no_args_is_help=True
)

# Typer has no option whose value may be left out, so the address after --ray arrives among the devices.
_RAY_ADDRESS = re.compile(r"auto|(?!(\w+:){2}).+:\d{3,5}")

Folder = Annotated[Path, Argument(metavar="DIR", help="The fleet's folder.")]
DeviceId = Annotated[str, Argument(metavar="DEVICE", help="Its name, MAC address or EUI.")]
Devices = Annotated[list[str] | None, Argument(metavar="[DEVICE]...", help="By default, all.")]
Log = Annotated[Path, Argument(metavar="LOG.csv", help="A column of times, and some of readings.")]
Column = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="A column of readings, or NAME=HEADER to rename one. May be repeated."),
]
DeviceColumn = Annotated[str | None, Option(metavar="NAME", help="The column that names each row's device.")]
Board = Annotated[str | None, Option(help="By default microbit-v2.")]
Recipe = Annotated[str | None, Option(help="By default the fleet's own task, or send_interval_dqn.")]


@command.command()
def add(
    folder: Folder,
    device: DeviceId,
    board: Board = None,
    port: OptionalPort = None,
    no_port: Annotated[bool, Option("--no-port", help="Clear its port.")] = False,
    recipe: Recipe = None,
    new_chip: Annotated[bool, Option("--new-chip", help="Forget the chip that sync recorded.")] = False,
    trust: Trust = None,
    as_json: Json = False,
) -> None:
    """Register a device, or change its port or recipe. Creates DIR if need be."""
    if port and no_port:
        raise InputError("give --port or --no-port, and not both.")
    fleet = rl2mcu.Fleet(folder)
    added = fleet.add(
        device, board=board, port="" if no_port else port, recipe=recipe, new_chip=new_chip, trust=trust
    )
    if as_json:
        print_json(added)
    elif added.policy_id:
        print(f"{added.id} is a {added.board}, with policy {added.policy_id} in {added.bundle}.")
    else:
        print(f"{added.id} is a {added.board}. It has no policy until `rl2mcu fleet train` has readings.")


@command.command()
def ingest(
    folder: Folder,
    device: DeviceId,
    log: Log,
    column: Column = None,
    device_column: DeviceColumn = None,
    as_json: Json = False,
) -> None:
    """Store a log's readings. Ingesting twice changes nothing."""
    stored = rl2mcu.Fleet(folder).ingest(device, log, column=column, device_column=device_column)
    if as_json:
        print_json({"stored": stored})
    else:
        print(f"Stored {stored:,} new readings.")


@command.command("import")
def import_log(
    folder: Folder,
    log: Log,
    column: Column = None,
    device_column: DeviceColumn = None,
    board: Board = None,
    recipe: Recipe = None,
    as_json: Json = False,
) -> None:
    """Store one log of many devices, and register those that are new."""
    fleet = rl2mcu.Fleet(folder)
    stored = fleet.import_log(log, column=column, device_column=device_column, board=board, recipe=recipe)
    if as_json:
        print_json({"stored": sum(stored.values()), "devices": stored})
    else:
        print(f"Stored {sum(stored.values()):,} new readings, for {len(stored):,} devices.")


@command.command()
def forget(
    folder: Folder,
    device: DeviceId,
    since: Annotated[str | None, Option("--from", metavar="TIME", help="The first time to forget.")] = None,
    until: Annotated[str | None, Option("--to", metavar="TIME", help="The first time to keep again.")] = None,
    column: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this one. May be repeated.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Remove a range of a device's readings."""
    forgotten = rl2mcu.Fleet(folder).forget(device, since=since, until=until, column=column)
    if as_json:
        print_json({"forgotten": forgotten})
    else:
        print(f"Forgot {forgotten:,} readings.")


@command.command()
def train(
    folder: Folder,
    words: Annotated[list[str] | None, Argument(metavar="[DEVICE]... [ADDRESS]")] = None,
    shared: Annotated[
        bool, Option("--shared", help="Learn one policy from all of them, for new devices to start from.")
    ] = False,
    ray: Annotated[
        bool, Option("--ray", help="Spread devices over a local Ray cluster, or that at ADDRESS.")
    ] = False,
    seed: Annotated[int, Option(min=0)] = 0,
    as_json: Json = False,
) -> None:
    """Carry on training each device that has new readings."""
    fleet, addresses = (
        rl2mcu.Fleet(folder),
        [word for word in words or () if ray and _RAY_ADDRESS.fullmatch(word)],
    )
    names = {device.id for device in fleet.status(offline=True)} if addresses else set()
    address = next((word for word in addresses if word not in names), None)
    devices = [word for word in words or () if word != address]
    updates = fleet.train(devices, seed=seed, ray=address or ray, shared=shared)
    if as_json:
        print_json({"devices": updates})
    else:
        print_table([(each.device, each.outcome, each.policy_id or "-", each.reason) for each in updates])
    if failed := [update.device for update in updates if update.outcome == "failed"]:
        raise CheckError(f"training failed for {', '.join(failed)}.")


@command.command()
def evaluate(
    folder: Folder,
    device: DeviceId,
    log: Log,
    column: Column = None,
    device_column: DeviceColumn = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Also draw them, as .png, .svg or .pdf.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run a device's policy on a log, beside the shared policy and its task's baselines."""
    result = rl2mcu.Fleet(folder).evaluate(device, log, column=column, device_column=device_column, plot=plot)
    if as_json:
        print_json(result)
    else:
        print_table(result.rows())


@command.command()
def sync(
    folder: Folder,
    devices: Devices = None,
    stage: Annotated[
        str | None, Option(metavar="SHARE", help="Try this share first, such as 10%, and stop on a failure.")
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Vouch for a board's firmware, and overrule a change made by hand.")
    ] = False,
    key: Key = None,
    as_json: Json = False,
) -> None:
    """Stream each reachable board its policy, bench it, and roll back if that fails."""
    share = None if stage is None else _share(stage)
    _print_synced(rl2mcu.Fleet(folder).sync(devices or (), stage=share, force=force, key=key), as_json)


@command.command()
def rollback(
    folder: Folder,
    device: DeviceId,
    pin: Annotated[bool, Option("--pin", help="Also keep it on that policy.")] = False,
    key: Key = None,
    as_json: Json = False,
) -> None:
    """Give a device the policy that it had before, and stream that to its board."""
    _print_synced([rl2mcu.Fleet(folder).rollback(device, pin=pin, key=key)], as_json)


@command.command()
def pin(folder: Folder, device: DeviceId, as_json: Json = False) -> None:
    """Keep a device on its policy, until `fleet unpin`."""
    _print_pin(rl2mcu.Fleet(folder).pin(device), as_json)


@command.command()
def unpin(folder: Folder, device: DeviceId, as_json: Json = False) -> None:
    """Let a pinned device be trained again."""
    _print_pin(rl2mcu.Fleet(folder).unpin(device), as_json)


@command.command()
def status(
    folder: Folder,
    devices: Annotated[list[str] | None, Argument(metavar="[DEVICE]...", help="Give these in full.")] = None,
    offline: Annotated[bool, Option("--offline", help="Ask no board what it runs.")] = False,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Also draw the fleet as an HTML page.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the devices, their readings, their policies and their troubles."""
    listed = rl2mcu.Fleet(folder).status(devices or (), offline=offline, report=report)
    if as_json:
        print_json({"devices": listed})
        return
    header = (
        "device",
        "board",
        "port",
        "readings",
        "updates",
        "policy",
        "on the board",
        "last seen",
        "gate",
        "",
    )
    print_table([header, *map(_status_row, listed)])
    for device in listed:
        if device.last_error:
            print(f"\n{device.id}: {device.last_error}")
        if devices and device.gates:
            print(f"\nThe gate of {device.id}:")
            gates = [
                (
                    gate.update,
                    gate.time or "-",
                    gate.policy_id or "turned down",
                    f"{gate.mean_return:.5g}",
                    "-" if gate.return_before is None else f"{gate.return_before:.5g}",
                )
                for gate in device.gates
            ]
            print_table([("update", "time", "policy", "its return", "the one before"), *gates])


@command.command()
def remove(folder: Folder, device: DeviceId) -> None:
    """Forget a device, with its readings and policies."""
    rl2mcu.Fleet(folder).remove(device)


@command.command()
def serve(
    folder: Folder,
    board: BoardName = "microbit-v2",
    recipe: Annotated[
        str, Option(help="Like --board, for devices that are new. A fleet with another task keeps to that.")
    ] = "send_interval_dqn",
    retrain_minutes: Annotated[
        int, Option(min=1, help="How many minutes of new readings an update needs.")
    ] = 360,
    column: Annotated[
        list[str] | None, Option(metavar="NAME", help="A field to store. May be repeated.")
    ] = None,
    field: Annotated[
        list[str] | None,
        Option(metavar="NAME=PATH", help="Where a report has its device, time, values, or one column."),
    ] = None,
    mqtt: Annotated[
        str | None,
        Option(metavar="URL", help="Take reports from mqtt://HOST/TOPIC, and answer devices there."),
    ] = None,
    key: Key = None,
    as_json: Json = False,
) -> None:
    """Store JSON reports from standard input or a broker; retrain and stream meanwhile."""
    # A reader of its own, since Python cannot shut down while a thread waits on sys.stdin.
    lines = open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False)  # noqa: SIM115
    served = rl2mcu.Fleet(folder).serve(
        () if mqtt else lines,
        board=board,
        recipe=recipe,
        retrain_minutes=retrain_minutes,
        column=column,
        fields=pairs("--field", field),
        key=key,
        mqtt=mqtt,
    )
    if as_json:
        print_json(served)
    else:
        print(served.text())


@command.command()
def export(folder: Folder, device: DeviceId, out: BundleOut, as_json: Json = False) -> None:
    """Write a device's PolicySaver folder to OUT/policy, and take it down the ladder to the bundle OUT."""
    bundle = rl2mcu.Fleet(folder).export(device, out)
    note_checks(bundle)
    if as_json:
        print_json(bundle.manifest)
    else:
        print_table(bundle_rows(bundle))


def _share(text: str) -> float:
    try:
        return float(text.strip().removesuffix("%")) / (100 if text.strip().endswith("%") else 1)
    except ValueError as error:
        raise InputError(
            f"--stage is a share of the devices, such as 10% or 0.1, and not {text!r}."
        ) from error


def _print_synced(results: Sequence["Synced"], as_json: bool) -> None:
    if as_json:
        print_json({"devices": results})
    else:
        print_table([(synced.device, synced.outcome, synced.detail) for synced in results])
    for outcome, error in (("failed", CheckError), ("unreachable", UnavailableError)):
        if devices := [synced.device for synced in results if synced.outcome == outcome]:
            raise error(f"{outcome}: {', '.join(devices)}.")


def _print_pin(device: "DeviceStatus", as_json: bool) -> None:
    if as_json:
        print_json(device)
    else:
        print(f"{device.id} is {'pinned to' if device.pinned else 'no longer pinned to'} {device.policy_id}.")


def _status_row(device: "DeviceStatus") -> tuple[object, ...]:
    marks = {
        "stale": device.stale,
        "pinned": device.pinned,
        f"{device.set_aside:,} set aside": device.set_aside,
    }
    return (
        device.id,
        device.board,
        device.port or "-",
        device.readings,
        device.updates,
        device.policy_id or "-",
        device.state,
        device.last_seen or "never",
        "".join("+" if gate.passed else "-" for gate in device.gates[-10:]),
        ", ".join(mark for mark, holds in marks.items() if holds),
    )
