"""Build a bundle's firmware, and run it on an emulator."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from rl2mcu.export.bundle import Bundle, CompiledBundle, ServedBundle, open_bundle, open_compiled
from rl2mcu.progress import log
from rl2mcu.units import size_text
from rl2mcu_device.boards import Board
from rl2mcu_device.bound.step import compiler_name
from rl2mcu_device.build import Firmware
from rl2mcu_device.emulators.line import serial_line
from rl2mcu_device.emulators.start import Emulation
from rl2mcu_device.errors import CheckError
from rl2mcu_device.platforms import refuse_library_board
from rl2mcu_device.targets import target_of
from rl2mcu_device.toolchain import ToolchainName, find_toolchain


@dataclass(frozen=True)
class Build:
    """A firmware that fits. The sizes are None for a process, which has no limit."""

    board: str
    policy_id: str
    toolchain: ToolchainName
    files: tuple[Path, ...]
    flash_bytes: int | None = None
    code_bytes: int | None = None
    """All of the flash but the policy's packed constants."""
    ram_bytes: int | None = None
    """Variables, the policy's state and the stack."""
    slot_bytes: int | None = None
    """The size of each of the two slots for streamed policies, where they are in flash."""


def build_firmware(bundle: Bundle | Path | str, *, toolchain: ToolchainName | None = None) -> Build:
    """Write firmware.elf, firmware.hex and firmware.bin into the bundle, if the firmware fits its board."""
    bundle = open_compiled(bundle, "C to build")
    refuse_library_board(bundle.board, bundle.folder)
    board, manifest, firmware = bundle.board, bundle.manifest, _firmware_of(bundle)
    compiler = find_toolchain(board.cpu, toolchain)
    if (deadline := manifest.deadline) and deadline.compiler not in (None, name := compiler_name(compiler)):
        log.warning("The bound on a step holds for %s, and this build is by %s.", deadline.compiler, name)
    with bundle.adding() as staging:
        size = firmware.build(compiler, staging)
        if size and manifest.trusted_keys and not size.slot_bytes:
            raise CheckError(
                f"a locked firmware leaves {board.name} no room for two slots and its version.\n"
                "  Export with --precision int8, or use `rl2mcu shrink`."
            )
        is_lean = bool(
            size and size.flash_bytes > (board.flash_bytes or 0) and board.cpu.architecture != "avr"
        )
        if is_lean:
            size = firmware.build(compiler, staging, streams=False)
            size = size and size._replace(slot_bytes=size.slot_bytes and 0)
        if size:
            _check_fit(board, size.flash_bytes, size.ram_bytes)
        if is_lean:
            log.warning(
                "The policy leaves no room for the code that runs streamed ones, so that is left out."
            )
        for made in staging.iterdir():
            if made.name not in firmware.file_names:
                made.unlink()
    files = tuple(bundle.folder / name for name in firmware.file_names)
    built = board.name, manifest.policy_id, compiler.name, files
    if not size:
        return Build(*built)
    code_bytes = size.flash_bytes - manifest.flash_bytes
    return Build(*built, size.flash_bytes, code_bytes, size.ram_bytes, size.slot_bytes)


@contextmanager
def emulate_bundle(
    bundle: Bundle | Path | str, *, emulator: str | None = None, flash_file: Path | str | None = None
) -> Iterator[Emulation]:
    """Run the bundle's firmware, built first if need be, on a serial port until the block ends.

    A `flash_file` keeps streamed policies from one run to the next. Another firmware is flashed over it.
    """
    bundle = open_bundle(bundle)
    refuse_library_board(bundle.board, bundle.folder)
    board, flash = bundle.board, Path(flash_file) if flash_file else None
    if flash and (isinstance(bundle, ServedBundle) or board.storage not in ("flash", "files")):
        log.warning("This firmware keeps no streamed policy in flash, so %s is not used.", flash)
        flash = None
    chosen = target_of(board).emulator(emulator, keep_flash=flash is not None)
    with ExitStack() as stack:
        if isinstance(bundle, ServedBundle):
            line = stack.enter_context(serial_line(model_server(bundle), "the model's server"))
            emulation = Emulation(chosen.name, "ns", 1.0, line)
        else:
            stamp = built_firmware(bundle).stamp
            emulation = stack.enter_context(chosen.start(bundle.folder / "firmware.elf", stamp, flash))
        emulation.await_firmware()
        yield emulation


def built_firmware(bundle: CompiledBundle) -> Firmware:
    """Build, unless the bundle's firmware files are whole, and were made from what it holds now."""
    firmware, elf = _firmware_of(bundle), bundle.folder / "firmware.elf"
    if not bundle.holds(firmware.file_names) or firmware.stamp not in elf.read_bytes():
        build_firmware(bundle)
    return firmware


def built_bytes(bundle: Bundle) -> int | None:
    """All the flash that its firmware takes, if that has been built."""
    is_built = isinstance(bundle, CompiledBundle) and bundle.holds(["firmware.bin"])
    return (bundle.folder / "firmware.bin").stat().st_size if is_built else None


def model_server(bundle: ServedBundle) -> list[str | Path]:
    """The program that answers from a bundle's model file, on its standard input and output."""
    return [sys.executable, "-P", "-m", f"{__package__}.model_server", bundle.folder]


def _firmware_of(bundle: CompiledBundle) -> Firmware:
    return Firmware(bundle.board, bundle.c_folder, bundle.manifest.name, bundle.manifest.trusted_keys)


def _check_fit(board: Board, flash_bytes: int, ram_bytes: int) -> None:
    for memory, needed, there in (
        ("flash", flash_bytes, board.flash_bytes),
        ("RAM", ram_bytes, board.ram_bytes),
    ):
        if there is not None and needed > there:
            raise CheckError(
                f"the firmware does not fit {board.name}: it needs {size_text(needed)} of {memory}, "
                f"which is {size_text(needed - there)} too much.\n"
                "  Export with --precision int8, or use `rl2mcu shrink`."
            )
