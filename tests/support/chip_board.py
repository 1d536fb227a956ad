"""A board's real firmware on our model of its chip, in this process, with a NorBoard's power switch."""

import mmap
import pkgutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from rl2mcu.lower.c_source import write_c
from rl2mcu_device.boards import load_board
from rl2mcu_device.build import Firmware
from rl2mcu_device.errors import CheckError
from rl2mcu_device.targets import target_of
from rl2mcu_device.toolchain import find_toolchain
from support.nor_board import Line


@cache
def _image(board, flashed, edits, keys):
    with tempfile.TemporaryDirectory() as name:
        write_c(flashed.program, flashed.graph, "policy", folder := Path(name))
        firmware = Firmware(board, folder, "policy", keys)
        sources = firmware._sources
        for old, new in edits:
            files = [
                file
                for file in ("port.c", f"{board.family_name}.h")
                if old.encode() in sources.get(file, b"")
            ]
            assert files, "the port has changed under this edit"
            sources[files[0]] = sources[files[0]].replace(old.encode(), new.encode())
        firmware.build(find_toolchain(board.cpu), folder)
        return (folder / "firmware.bin").read_bytes()


class ChipBoard:
    """Power fails at flash operation number `cut_at`, counted from 1. With `torn`, that is left half done.

    `edits` change the port, and `traits` the model's attributes. To break a rule of the chip is a CheckError.
    """

    broken_rules = 0

    def __init__(self, board, flashed, edits=(), keys=(), **traits):
        board, power = load_board(board), self
        self.operations = self.cut_at = self.torn = 0
        self._random, self._sent, self._powered = np.random.default_rng(0), bytearray(), True

        class Cuttable(pkgutil.resolve_name(target_of(board).emulator("unicorn").chip)):
            def erase(self, address, size):
                if not power._cuts(address, size, None):
                    super().erase(address, size)

            def program(self, address, content):
                if not power._cuts(address, len(content), content):
                    super().program(address, content)

        flash = mmap.mmap(-1, board.flash_bytes)
        flash[:] = _image(board, flashed, edits, keys).ljust(board.flash_bytes, b"\xff")
        self.chip = type("Chip", (Cuttable,), traits)(board, flash, bytes(range(8)), self._sent.extend)

    def read_flash(self):
        return self.chip.flash[:], getattr(self.chip, "torn", None)

    def write_flash(self, content):
        self.chip.flash[:], self.chip.torn = content

    def switch_on(self):
        self._powered = True
        return self._survives(self.chip.switch_on)

    def feed(self, sent):
        self._sent.clear()
        return bytes(self._sent) if self._powered and self._survives(self.chip.receive, sent) else None

    def link(self):
        return Line(self).link()

    def _survives(self, run, *arguments):
        try:
            run(*arguments)
        except CheckError:
            if self._powered:
                raise
        return self._powered

    def _cuts(self, address, size, content):
        self.operations += self._powered
        if self._powered and self.operations == self.cut_at:
            self._powered = False
            self.chip.fail("its power was cut")
            if self.torn:
                self._tear(address, size, content)
        return not self._powered

    def _tear(self, address, size, content):
        """From hardly any bit to nearly all. Every other way also spoils some of the ECC, if there is any."""
        offset, random = address - self.chip.board.flash_start, self._random
        old = np.frombuffer(self.chip.flash[offset : offset + size], np.uint8)
        new = np.full(size, 255, np.uint8) if content is None else np.frombuffer(content, np.uint8)
        reached = np.packbits(random.random(8 * min(size, 4096)) < random.choice([0.001, 0.5, 0.99]))
        self.chip.flash[offset : offset + size] = (old ^ (old ^ new) & np.resize(reached, size)).tobytes()
        for reach in (64, 1024, size) if self.torn % 2 else ():
            self.chip.spoil(address + int(random.integers(min(reach, size))), 1)
