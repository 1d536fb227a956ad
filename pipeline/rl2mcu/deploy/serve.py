"""Be the device, on a Linux board."""

import io
import os
import sys
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from rl2mcu.device.connection import Connection
from rl2mcu.device.firmware import model_server
from rl2mcu.export.bundle import Bundle, CompiledBundle, ServedBundle, open_bundle
from rl2mcu.progress import log
from rl2mcu_device.boards import Board, load_board
from rl2mcu_device.build import Firmware
from rl2mcu_device.children import child
from rl2mcu_device.errors import InputError, UnavailableError
from rl2mcu_device.scratch import scratch_folder
from rl2mcu_device.session import open_port
from rl2mcu_device.toolchain import find_toolchain


class _ServedFirmware(Firmware):
    @cached_property
    def stamp(self) -> bytes:
        """Upgrading rl2mcu must not drop a streamed policy. Only serving another bundle does."""
        return bytes(8)


def serve_bundle(
    bundle: Bundle | Path | str,
    port: str,
    *,
    baud: int | None = None,
    dtr: bool | None = None,
    rts: bool | None = None,
    flash_file: Path | str | None = None,
) -> None:
    """Answer a host on `port` until interrupted. Streamed policies are kept in `flash_file`."""
    if sys.platform == "win32":
        raise UnavailableError("serve needs a POSIX system. On Windows, use WSL.")
    bundle = open_bundle(bundle)
    board = bundle.board if bundle.board.storage == "files" else load_board("linux")
    with open_port(*Connection(port, baud, dtr, rts).line(board)) as line, scratch_folder() as scratch:
        try:
            descriptor = line.fileno()
        except io.UnsupportedOperation:
            raise InputError(
                f"serve needs a serial device or a socket:// URL, and {port} is neither."
            ) from None
        if isinstance(bundle, ServedBundle):
            command = model_server(bundle)
        else:
            command = _firmware(bundle, board, scratch, Path(flash_file or _usual_slots(port)))
        log.info("Serving %s on %s. Ctrl-C stops it.", bundle.manifest.policy_id, port)
        with child(command, stdin=descriptor, stdout=descriptor) as server:
            status = server.wait()
    if status in (1, InputError.exit_status):
        raise InputError(f"could not serve {bundle.folder}, for the reason above.")
    raise UnavailableError(f"the server stopped, with status {status}." if status else f"lost {port}.")


def _firmware(bundle: CompiledBundle, board: Board, scratch: Path, slots: Path) -> list[str | Path]:
    """Built afresh, because a firmware.elf in the bundle may be for the computer that exported it."""
    manifest = bundle.manifest
    _ServedFirmware(board, bundle.c_folder, manifest.name, manifest.trusted_keys).build(
        find_toolchain(board.cpu), scratch
    )
    slots.parent.mkdir(parents=True, exist_ok=True)
    log.info("Streamed policies are kept in %s.", slots)
    return [scratch / "firmware.elf", slots]


def _usual_slots(port: str) -> Path:
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(state, "rl2mcu", f"{quote(port, safe='')}.slots")
