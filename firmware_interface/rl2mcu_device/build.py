"""Gather the C of a board's firmware around one policy, for its Target to build."""

import hashlib
import inspect
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rl2mcu_device.board import Board
from rl2mcu_device.runtime import runtime_files
from rl2mcu_device.scratch import scratch_folder
from rl2mcu_device.target import Footprint, Target
from rl2mcu_device.targets import target_of
from rl2mcu_device.toolchain import PORTS, Toolchain


@dataclass(frozen=True)
class Firmware:
    """All that a firmware is made from. `folder` holds the policy.h and policy.c of the policy `name`."""

    board: Board
    folder: Path
    name: str
    trusted_keys: tuple[str, ...] = ()

    @cached_property
    def stamp(self) -> bytes:
        """Eight bytes that every build of this firmware holds, and no other does."""
        return hashlib.sha256(repr((self.board.cpu_name, sorted(self._sources.items()))).encode()).digest()[
            :8
        ]

    @property
    def file_names(self) -> tuple[str, ...]:
        return target_of(self.board).file_names

    def build(self, toolchain: Toolchain, out: Path, *, streams: bool = True) -> Footprint | None:
        """Write the files to `out`, whether or not they fit the board."""
        stamp = (
            f"#define STAMP_LOW 0x{self.stamp[3::-1].hex()}\n#define STAMP_HIGH 0x{self.stamp[:3:-1].hex()}\n"
        )
        header = b"#define RL2MCU_STREAMS 0\n" * (not streams) + self._sources["rl2mcu.h"]
        with scratch_folder() as folder:
            for name, content in (self._sources | {"stamp.h": stamp.encode(), "rl2mcu.h": header}).items():
                (folder / name).write_bytes(content)
            return self._target.build(toolchain, folder, out)

    @property
    def _target(self) -> Target:
        return target_of(self.board, is_locked=bool(self.trusted_keys))

    @cached_property
    def _sources(self) -> dict[str, bytes]:
        """By name. A file in the family's folder takes the place of a shared one."""
        target, names = self._target, f"{self.name}, {self.name.upper()}"
        own = Path(inspect.getfile(type(target))).parent.iterdir()
        paths = [*PORTS.iterdir(), *(path for path in own if path.is_file() and path.suffix != ".py")]
        macros = target.settings() | {
            f"PORT_{target.name.upper()}": 1,
            "BOARD_NAME": f'"{self.board.name}"',
            "FLASHED_POLICY(variable)": f"RL2MCU_FLASHED_POLICY(variable, {names})",
            "FLASHED_RAM_WORDS": f"RL2MCU_RAM_WORDS({names})",
        }
        files = {
            path.name: path.read_bytes()
            for path in (*paths, self.folder / "policy.h", self.folder / "policy.c")
        }
        board_h = "".join(f"#define {name} {value}\n" for name, value in macros.items())
        return (
            files
            | runtime_files(self.board.packings, self.trusted_keys, resumes=True)
            | {"board.h": board_h.encode()}
        )
