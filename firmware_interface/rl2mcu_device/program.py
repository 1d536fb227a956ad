"""A policy as a device sees it: kernel calls over packed weights and one arena."""

import hashlib
import struct
import zlib
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import TypeVar

from rl2mcu_device.kernels import Frame, Kernel

Step = TypeVar("Step")

FALLBACK_ENTRY = struct.Struct("<fII")
"""The weights begin with one for each action: its safe value, and the start and size of its mask."""


@dataclass(frozen=True)
class Call:
    kernel: Kernel
    arguments: tuple[int, ...]
    weights_at: int

    @property
    def named(self) -> dict[str, int]:
        return dict(zip(self.kernel.signature.arguments, self.arguments, strict=True))

    @property
    def weight_bytes(self) -> int:
        return self.kernel.signature.weight_bytes(self.named)

    @property
    def shape(self) -> str:
        """What it takes and gives, such as `8 x 8 x 3 -> 6 x 6 x 16`."""
        named = self.named

        def extents(*names: str) -> str:
            return " x ".join(str(named[name]) for name in names if named.get(name, 1) > 1) or "1"

        if "height" in named:
            made = extents("rows", "columns", "outputs" if "outputs" in named else "channels", "multiplier")
            return f"{extents('height', 'width', 'channels')} -> {made}"
        if "inputs" in named:
            return f"{extents('rows', 'inputs')} -> {extents('rows', 'outputs')}"
        return extents("blocks", "outer", "rows", "columns", "channels", "size", "inner")


@dataclass(frozen=True)
class Program:
    frame: Frame
    calls: tuple[Call, ...]
    weights: bytes
    arena_bytes: int
    layout_digest: int
    """32 bits that name the inputs and actions, whatever the network between them."""
    mark: bytes = b""
    """Changes only the id, so that a board can tell apart firmwares that are built around one network."""

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        return tuple(dict.fromkeys(call.kernel for call in self.calls))

    @property
    def layers(self) -> list[list[Call]]:
        """The calls in groups: each dense layer or convolution, with what follows it."""
        return in_layers(self.calls, lambda call: "outputs" in call.named)

    @cached_property
    def checksum(self) -> int:
        """What `policy_checksum` returns while the weights in flash are whole."""
        return zlib.crc32(self.weights)

    @cached_property
    def policy_id(self) -> str:
        """Sixteen hex digits, the same for the flashed and the streamed form."""
        words = [*astuple(self.frame), self.arena_bytes, self.layout_digest]
        for call in self.calls:
            words += [call.kernel.opcode, call.weights_at, *call.arguments]
        content = struct.pack(f"<{len(words)}I", *words) + self.weights + self.mark
        return hashlib.sha256(content).hexdigest()[:16]


def in_layers(steps: Iterable[Step], begins_layer: Callable[[Step], bool]) -> list[list[Step]]:
    groups: list[list[Step]] = []
    for step in steps:
        if begins_layer(step) or not groups:
            groups.append([])
        groups[-1].append(step)
    return groups
