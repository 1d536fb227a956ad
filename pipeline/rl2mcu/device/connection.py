"""Where a device is, and how its serial line is set."""

from dataclasses import dataclass

from rl2mcu_device.boards import Board
from rl2mcu_device.emulators.start import Emulation
from rl2mcu_device.errors import InputError
from rl2mcu_device.link import DEFAULT_BAUD, Link
from rl2mcu_device.targets import target_of


@dataclass(frozen=True)
class Connection:
    """Each setting that is None is left to the board's file."""

    port: str | None = None
    """None for a board that is to be emulated."""
    baud: int | None = None
    dtr: bool | None = None
    rts: bool | None = None
    emulator: str | None = None
    emulation: Emulation | None = None
    """The emulator that is on the port, if we started it."""

    def __post_init__(self) -> None:
        if self.port and self.emulator:
            raise InputError("--emulator is for a board with no --port.")

    def line(self, board: Board | None) -> tuple[str, int, bool, bool]:
        """The port, its baud rate, and the levels of DTR and RTS."""
        assert self.port is not None
        baud, dtr, rts = (board.baud, board.dtr, board.rts) if board else (DEFAULT_BAUD, True, True)
        levels = dtr if self.dtr is None else self.dtr, rts if self.rts is None else self.rts
        return self.port, self.baud or baud, *levels

    def link(self, board: Board | None = None, appear_seconds: float = 0, *, is_brief: bool = False) -> Link:
        boot_seconds = target_of(board).boot_seconds() if board else 0
        return Link.open(
            *self.line(board), appear_seconds=appear_seconds, boot_seconds=boot_seconds, is_brief=is_brief
        )
