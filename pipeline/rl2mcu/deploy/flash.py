"""Flash a bundle's firmware, and ask the board what it runs."""

import time
from dataclasses import dataclass
from pathlib import Path

from rl2mcu.device.connection import Connection
from rl2mcu.device.firmware import built_firmware
from rl2mcu.export.bundle import Bundle, CompiledBundle, open_compiled
from rl2mcu.progress import log
from rl2mcu_device.errors import CheckError, InputError
from rl2mcu_device.keys import key_id
from rl2mcu_device.link import Link
from rl2mcu_device.mqtt import is_mqtt
from rl2mcu_device.platforms import refuse_library_board
from rl2mcu_device.signing import Signer
from rl2mcu_device.status import Status
from rl2mcu_device.targets import target_of


@dataclass(frozen=True)
class Flashed:
    flasher: str
    status: Status | None
    """What the board said afterwards. None if there was no port to ask on."""


def flash_bundle(
    bundle: Bundle | Path | str,
    *,
    port: str | None = None,
    drive: Path | str | None = None,
    flasher: str | None = None,
    baud: int | None = None,
    dtr: bool | None = None,
    rts: bool | None = None,
) -> Flashed:
    """Flash with the first of the board's flashers that is at hand, building the firmware if need be."""
    return flash(bundle, Connection(port, baud, dtr, rts), drive, flasher)


def flash(
    bundle: Bundle | Path | str,
    connection: Connection,
    drive: Path | str | None,
    flasher: str | None,
    signer: Signer | None = None,
) -> Flashed:
    bundle, port = open_compiled(bundle, "C to build"), connection.port
    if is_mqtt(port):
        raise InputError("a board cannot be flashed over MQTT. Attach it to this computer.")
    refuse_library_board(bundle.board, bundle.folder)
    chosen = target_of(bundle.board).flasher(flasher, port, Path(drive) if drive else None)
    built_firmware(bundle)
    log.info("Flashing %s by %s.", bundle.board.name, f"{chosen.name} {chosen.destination}".strip())
    chosen.write(bundle.folder)
    if chosen.next_step:
        log.info(chosen.next_step)
    if port is None:
        log.warning("With no --port, the board was not asked what it runs.")
        return Flashed(chosen.name, None)
    deadline = time.monotonic() + chosen.return_seconds
    while True:
        left = deadline - time.monotonic()
        with connection.link(bundle.board, appear_seconds=left) as link:
            if left <= 0 or link.status().flashed_policy_id == bundle.manifest.policy_id:
                return Flashed(chosen.name, _confirm(link, bundle, port, signer))
        time.sleep(0.5)


def _confirm(link: Link, bundle: CompiledBundle, port: str, signer: Signer | None) -> Status:
    status, wanted = link.status(), bundle.manifest
    if (status.board, status.flashed_policy_id) != (wanted.board, wanted.policy_id):
        raise CheckError(
            f"{wanted.policy_id} was flashed to a {wanted.board}, but the {status.board} on {port} "
            f"holds {status.flashed_policy_id}.\n  Check that --port is the board that was flashed."
        )
    if {*status.trusted_keys} != {*map(key_id, wanted.trusted_keys)}:
        raise CheckError(f"the board on {port} does not trust just the bundle's keys, so it was not flashed.")
    if status.streamed and status.locked and not signer:
        raise CheckError(
            f"the board was flashed, but kept its slots, and runs the signed {status.policy_id}.\n"
            "  `rl2mcu rollback --key KEY` brings the flashed policy back."
        )
    # A flasher that erases only what it writes leaves the slots of this same firmware as they were.
    while status.streamed:
        link.rollback(signer)
        status = link.status()
    if link.checksum() != bundle.checksum():
        raise CheckError("the weights in the board's flash are not the bundle's. Flash it again.")
    return status
