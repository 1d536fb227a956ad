"""What a chip family is asked to do for one of its boards."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from rl2mcu_device.board import Board, Storage
from rl2mcu_device.emulators.start import Emulator
from rl2mcu_device.errors import InputError, Rl2mcuError, check_among
from rl2mcu_device.flashers import Drive, Flasher
from rl2mcu_device.object_cache import compile_cached
from rl2mcu_device.runtime import VERIFIER
from rl2mcu_device.toolchain import Toolchain


class Footprint(NamedTuple):
    flash_bytes: int
    ram_bytes: int
    """Variables and the stack."""
    slot_bytes: int | None = None
    """The size of each slot in flash. None where slots are not in flash."""


class Target:
    """Each folder in targets/ has a subclass. This class itself stands for a board that has no firmware."""

    name = ""
    """What a board file gives as its `family`."""
    cpus: tuple[str, ...] = ()
    storage: Storage | None = None
    emulators: tuple[type[Emulator], ...] = ()
    flashers: tuple[type[Flasher], ...] = ()
    file_names: tuple[str, ...] = ("firmware.elf", "firmware.hex", "firmware.bin")
    """What `build` writes."""
    page_bytes = 256
    """The unit in which a slot is erased."""

    def __init__(self, board: Board, is_locked: bool = False) -> None:
        self.board, self.is_locked = board, is_locked

    def check(self, keys: Collection[str]) -> None:
        """Raise a ValueError if the board's file, which has these keys, asks what the family cannot do."""
        board = self.board
        if not self.name and (board.emulators or board.flashers):
            raise ValueError("with no family there is no firmware. Leave emulators and flashers out.")
        check_among(f"{self.name} cpu", [board.cpu_name] if self.name else [], self.cpus)
        for kind, named, needs in (
            ("emulator", board.emulators, {way.name: way.key for way in self.emulators}),
            ("flasher", board.flashers, {way.name: way.key for way in self.flashers}),
        ):
            check_among(f"{self.name} {kind}", named, needs)
            for name in named:
                if (key := needs[name]) and not getattr(board, key):
                    raise ValueError(f"{name} needs the key {key}.")

    def boot_seconds(self) -> float:
        """How long the host must keep silent after it opens the port."""
        return 0

    def flash_timing(self) -> dict[str, int | str]:
        """The board file's keys for wait states and caches, as the port sets the chip up."""
        return {}

    def settings(self) -> dict[str, int]:
        """The numbers that the port's C takes from board.h."""
        return {"BOARD_CLOCK_HZ": self.board.clock_hz, "PAGE_BYTES": self.page_bytes}

    def build(self, toolchain: Toolchain, sources: Path, out: Path) -> Footprint | None:
        """Write the files to `out`, whether or not they fit. `sources` is a scratch folder with all the C."""
        raise InputError(
            f"{self.board.name} has no firmware. Compile policy.c into yours, or use another --board."
        )

    def compile(self, toolchain: Toolchain, sources: Path, *startup: str, speed: str = "-O2") -> list[Path]:
        """For a `build` that uses no vendor's SDK: the objects to link."""
        # With every kernel in it, the library is most of a build's time, and the same for every policy.
        compile_cached(toolchain, sources / "rl2mcu.c", sources / "rl2mcu.o", [speed, "-g0"])
        own = ("main", *startup, "port", *[Path(VERIFIER).stem] * self.is_locked)
        for name in own:
            toolchain.compile(sources / f"{name}.c", sources / f"{name}.o", ["-Os", "-g0"])
        # The policy is compiled as a user would, and comes last to keep an AVR's other code in reach.
        toolchain.compile(sources / "policy.c", sources / "policy.o", ["-g0"])
        return [sources / f"{name}.o" for name in (*own, "rl2mcu", "policy")]

    def emulator(self, name: str | None, *, keep_flash: bool = False) -> Emulator:
        """The first of the board's emulators that will do."""
        board, kinds = self.board, {kind.name: kind for kind in self.emulators}
        if not (named := [kinds[way] for way in board.emulators if name is None or way == name.lower()]):
            known = (
                f"Choose from {', '.join(board.emulators)}"
                if board.emulators
                else "Give a real board's --port"
            )
            raise InputError(f"{board.name} has no emulator{f' {name!r}' if name else ''}. {known}.")
        if able := [kind for kind in named if kind.keeps_flash or not keep_flash]:
            return able[0](board)
        raise InputError(
            f"{named[0].name} cannot keep {board.name}'s flash in a file. Leave --flash-file out."
        )

    def flasher(self, name: str | None, port: str | None, drive: Path | None) -> Flasher:
        """The first of the board's flashers that has what it needs."""
        board, kinds = self.board, {kind.name: kind for kind in self.flashers}
        if not board.flashers:
            way = (
                "Run it with `rl2mcu serve`" if self.storage == "files" else "Its board file names no flasher"
            )
            raise InputError(f"{board.name} is not flashed. {way}.")
        if not (named := [kinds[way] for way in board.flashers if name is None or way == name.lower()]):
            raise InputError(
                f"{board.name} has no flasher {name!r}. Choose from {', '.join(board.flashers)}."
            )
        if drive and not (named := [kind for kind in named if issubclass(kind, Drive)]):
            raise InputError(f"{name or board.name} does not flash by way of a drive. Leave --drive out.")
        lacks: list[Rl2mcuError] = []
        for flasher in (kind(board) for kind in named):
            if not (lack := flasher.find(port, drive)):
                return flasher
            lacks.append(lack)
        raise type(lacks[0])("\n  Or: ".join(map(str, lacks)))
