"""Deploy: export a policy, put it on a board, and bench it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from rl2mcu.bench.check import bench
from rl2mcu.bench.result import BenchResult
from rl2mcu.deploy.flash import flash
from rl2mcu.deploy.updates import check_layout, stream_image
from rl2mcu.device.connection import Connection
from rl2mcu.device.firmware import build_firmware
from rl2mcu.envs.seeds import episode_seeds
from rl2mcu.export.bundle import Bundle, CompiledBundle
from rl2mcu.export.for_firmware import board_and_kernels
from rl2mcu.export.options import ExportOptions
from rl2mcu.export.policy import check_request, export
from rl2mcu.export.trust import keys_for
from rl2mcu.progress import log
from rl2mcu_device.boards import Board
from rl2mcu_device.bound import has_bound
from rl2mcu_device.errors import CheckError, InputError, UnavailableError
from rl2mcu_device.keys import key_id
from rl2mcu_device.mqtt import is_mqtt
from rl2mcu_device.platforms import way_onto
from rl2mcu_device.signing import Signer, signer_for
from rl2mcu_device.status import Status
from rl2mcu_device.toolchain import ToolchainName

Way = Literal["emulated", "streamed", "flashed"]


@dataclass(frozen=True)
class Deployment:
    bundle: Bundle
    way: Way
    bench: BenchResult


def deploy_policy(
    policy: str | Path,
    out: str | Path | None = None,
    *,
    port: str | None = None,
    episodes: int = 100,
    new_layout: bool = False,
    key: str | Path | None = None,
    emulator: str | None = None,
    toolchain: ToolchainName | None = None,
    drive: str | Path | None = None,
    flasher: str | None = None,
    baud: int | None = None,
    dtr: bool | None = None,
    rts: bool | None = None,
    **options: Any,
) -> Deployment:
    """Stream the policy to the board on `port` if it would last there, and otherwise flash it.

    With no `port`, the board is emulated. With no `out`, the bundle goes under build/.
    A policy with a loop file must have the layout that the board runs now, unless `new_layout` is set.
    For a locked board, `key` signs it. A board is flashed if it does not trust just the keys in `trust`.
    `options` are those of `export_policy`.
    """
    if drive and not port:
        raise InputError("deploy needs --port as well as --drive, to check the board once it is flashed.")
    connection = Connection(port, baud, dtr, rts, emulator)
    asked = ExportOptions(**options)
    board, seeds = board_and_kernels(asked)[0], episode_seeds(asked.seed, episodes)
    out = Path(out or Path("build", f"{Path(policy).resolve().stem}-{board.name}"))
    check_request(Path(policy), out, asked)
    signer, trusted = signer_for(key), tuple(map(key_id, keys_for(board, asked.trust)))
    status = _status_of(board, connection) if port else None
    if status and status.locked and not (signer or trusted):
        raise InputError(
            f"the board on {port} is locked. Add --key KEY to stream to it, or --trust KEY.pub to flash it.\n"
            "  To unlock it, export with no --trust, and use `rl2mcu flash`."
        )
    needs_other_lock = bool(status and trusted and {*trusted} != {*status.trusted_keys})
    may_stream = (
        status is not None and status.outlives_reset and status.slot_bytes > 0 and not needs_other_lock
    )
    # A bound is of today's kernels, so under a deadline an older firmware is replaced.
    linked = (
        status.kernels if status and may_stream and not (asked.deadline and has_bound(board.cpu)) else None
    )
    bundle = export(Path(policy), out, asked, linked, toolchain)
    if status and not new_layout:
        check_layout(bundle, status)
    way: Way = (
        "emulated" if port is None else _way_onto_board(bundle, connection, status, signer, needs_other_lock)
    )
    if way == "flashed" and may_stream and bundle.manifest.kernels != board_and_kernels(asked)[1].names:
        # Flashing brings today's firmware, so the policy need not keep to the old one's kernels.
        bundle = export(Path(policy), out, asked, toolchain=toolchain)
    log.info("Wrote %s.", bundle.folder)
    if way == "streamed" and isinstance(bundle, CompiledBundle):
        with connection.link(bundle.board) as link:
            stream_image(link, bundle.image, signer)
    elif board.family_name and isinstance(bundle, CompiledBundle):
        build_firmware(bundle, toolchain=toolchain)
    elif board.platform and way == "emulated":
        log.info("To put it on %s:\n%s", board.name, way_onto(board, bundle.folder))
    if way == "flashed":
        flash(bundle, connection, drive, flasher, signer)
    return Deployment(bundle, way, bench(bundle, connection, asked.env_request, seeds))


def _status_of(board: Board, connection: Connection) -> Status | None:
    try:
        with connection.link(board) as link:
            return link.status()
    except UnavailableError as error:
        if is_mqtt(connection.port):
            raise
        doing = "Not streaming" if board.platform else "Flashing"
        log.info("%s, since our firmware does not answer: %s", doing, str(error).splitlines()[0])
        return None


def _way_onto_board(
    bundle: Bundle,
    connection: Connection,
    status: Status | None,
    signer: Signer | None,
    needs_other_lock: bool,
) -> Way:
    if status is None:
        return "flashed"
    with connection.link(bundle.board) as link:
        refusal = link.refusal(bundle.image, signer) if bundle.image else "it has no image."
    if needs_other_lock:
        refusal = "its firmware does not trust just the keys of --trust."
    if refusal is None and bundle.manifest.bound_cycles and {*bundle.manifest.kernels} - {*status.kernels}:
        refusal = "its firmware is older than the kernels that the deadline was proved for."
    if refusal is None and status.outlives_reset:
        return "streamed"
    reason = refusal or "a streamed policy would not outlive a reset."
    if status.locked and not bundle.manifest.trusted_keys:
        raise CheckError(
            f"the policy cannot be streamed to {connection.port}: {reason}\n"
            "  Nor was it flashed, which with no --trust would unlock the board."
        )
    if status.board != bundle.board.name:
        raise InputError(
            f"the policy cannot be streamed to {connection.port}: {reason}\n"
            f"  Nor was it flashed: the board is {status.board}, and --board is {bundle.board.name}."
        )
    log.info("%s: %s", "Not streaming" if bundle.board.platform else "Flashing, not streaming", reason)
    return "flashed"
