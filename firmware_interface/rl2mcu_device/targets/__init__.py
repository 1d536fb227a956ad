"""Chip families. Each folder here holds a port, and lists its Target in `TARGETS`."""

import importlib
import pkgutil

from rl2mcu_device.board import Board
from rl2mcu_device.errors import check_among
from rl2mcu_device.platforms import LibraryBoard
from rl2mcu_device.target import Target


def target_of(board: Board, *, is_locked: bool = False) -> Target:
    """A family that has no folder is a ValueError."""
    if board.platform is not None:
        return LibraryBoard(board, board.platform)
    if board.family_name is None:
        return Target(board)
    folders = [
        importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    ]
    targets: dict[str, type[Target]] = {kind.name: kind for folder in folders for kind in folder.TARGETS}
    check_among("family", [board.family_name], targets)
    return targets[board.family_name](board, is_locked)
