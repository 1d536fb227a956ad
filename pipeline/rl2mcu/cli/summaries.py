"""A bundle and a bench, as rows of a table."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import rl2mcu
from rl2mcu.cli.printing import print_json, print_table
from rl2mcu.progress import log
from rl2mcu.units import size_text, time_text
from rl2mcu_device.errors import CheckError

if TYPE_CHECKING:
    from rl2mcu.bench.result import BenchResult
    from rl2mcu.export.bundle import Bundle

Row = tuple[str, str]


def note_checks(bundle: "Bundle") -> None:
    manifest = bundle.manifest
    for check in manifest.verified:
        log.info("%s.", check.text())
    for line in manifest.verdict.lines() if manifest.verdict else ():
        log.info(line)


def bundle_rows(bundle: "Bundle") -> Iterator[Row]:
    from rl2mcu.device.firmware import built_bytes
    from rl2mcu_device.keys import key_id

    manifest, board = bundle.manifest, bundle.board
    yield "bundle", str(bundle.folder)
    yield "policy", f"{manifest.policy_id}, from {manifest.source}"
    yield "rung", manifest.rung
    yield "precision", manifest.precision
    if manifest.trusted_keys:
        yield "locked", f"to the key {' and '.join(map(key_id, manifest.trusted_keys))}"
    yield "weights", _share(manifest.flash_bytes, board.free_flash_bytes, board.name)
    if total := built_bytes(bundle):
        yield "flash", f"{size_text(total)} in all: the weights, their code and our firmware"
    elif board.family_name and board.flash_bytes:
        yield "flash", f"the weights and the code; `rl2mcu build {bundle.folder}` gives the total"
    yield "RAM", _share(manifest.ram_bytes, board.free_ram_bytes, board.name)
    if (deadline := manifest.deadline) and deadline.bound_seconds:
        longest = f"{time_text(deadline.bound_seconds, round_up=True)} with flash wait states"
        yield "deadline", f"{time_text(deadline.seconds)}, met: a step takes at most {longest}"
        yield "bound", f"{manifest.bound_cycles:,} modelled cycles, for {deadline.compiler} at -O2"
    elif deadline:
        yield "deadline", f"{time_text(deadline.seconds)}, not proved: there is no bound for {board.cpu.name}"


def bench_rows(result: "BenchResult") -> Iterator[Row]:
    by = f" by {result.emulator}" if result.emulator else ""
    doubt = ", over a network, where we cannot tell an emulator from silicon" * result.may_be_emulated
    yield "board", result.board + (f", emulated{by}: not silicon" if result.emulated else doubt)
    if timing := result.timing:
        waits = " with flash wait states" * bool(result.wait_cycles)
        seconds = f" ({1e3 * result.worst_seconds:.3g} ms{waits})" if result.worst_seconds else ""
        label = " (modelled)" if result.emulated and not result.emulator else ""
        yield timing.unit + label, f"{timing.mean:,.0f} a step; {timing.worst:,} at the worst seen{seconds}"
    if result.round_trip_seconds:
        yield "round trip", f"{1e3 * result.round_trip_seconds:.3g} ms"
    if result.stack_bytes:
        yield "stack", size_text(result.stack_bytes)
    yield "mismatches", f"{result.mismatches:,} in {result.steps:,} steps"
    if result.mean_return is not None:
        yield "unfamiliar", f"{result.unfamiliar_steps:,} played steps had an input outside its known range"
        seeds = f"seeds {result.first_seed} to {result.first_seed + len(result.returns) - 1}"
        yield "return", f"{result.mean_return:.5g} on {result.played_in}, the mean of {seeds}"


def finish_bench(
    bundle: "Bundle", result: "BenchResult", as_json: bool, junit: Path | None, report: Path | None
) -> None:
    """Print and write all that was asked for, and only then fail if the board did."""
    from msgspec.structs import asdict

    from rl2mcu.bench.junit import write_junit

    manifest = bundle.manifest
    if as_json:
        sizes = {key: getattr(manifest, key) for key in ("rung", "precision", "flash_bytes", "ram_bytes")}
        print_json({**asdict(result), **sizes, "bundle": bundle.folder})
    else:
        print_table([*bundle_rows(bundle), *bench_rows(result)])
    sys.stdout.flush()
    if junit:
        write_junit(junit, result)
    if report:
        rl2mcu.write_report(report, bundle, result)
    if not result.ok:
        raise CheckError("\n  ".join(["the bench failed.", *result.problems]))


def _share(size: int, free: int | None, board: str) -> str:
    return size_text(size) + (f" of the {size_text(free)} free on {board}" if free else "")
