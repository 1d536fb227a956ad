"""The real device library in this process, and a serial line to it that can be made to misbehave."""

import ctypes
import tempfile
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import serial

from rl2mcu.graph import layers, ops
from rl2mcu.graph.node import Graph
from rl2mcu.lower.c_source import write_c
from rl2mcu.lower.host import compile_graph
from rl2mcu.lower.lowering import lower
from rl2mcu_device.image import encode_image
from rl2mcu_device.link import Link
from rl2mcu_device.runtime import VERIFIER, write_runtime
from rl2mcu_device.session import READ_SECONDS
from rl2mcu_device.toolchain import load_host_library
from support.graphs import graph_of, perceptron, random_dense


@dataclass(frozen=True, eq=False)
class Sample:
    """A policy, with the actions that its policy.c takes: what a board must give, flashed or streamed."""

    graph: Graph
    packings: tuple[str, ...] = ()

    @cached_property
    def program(self):
        return lower(self.graph, self.packings)

    @property
    def id(self):
        return self.program.policy_id

    @cached_property
    def host(self):
        return compile_graph(self.graph, self.packings)

    @cache  # noqa: B019
    def episode(self, steps):
        rows = np.random.default_rng(steps).normal(size=(steps, self.graph.observation.size)).astype("<f4")
        actions = self.host.run(rows).astype("<f4" if self.program.frame.action_is_float else "<i4")
        return [row.tobytes() for row in rows], [action.tobytes() for action in actions]

    @cached_property
    def image(self):
        return encode_image(self.program, *map(b"".join, self.episode(2)))

    def answers_on(self, link, steps=3):
        observations, actions = self.episode(steps)
        link.reset()
        return (
            link.status().policy_id == self.id and [link.step(row).action for row in observations] == actions
        )


@cache
def dense(*sizes, seed=0):
    return Sample(perceptron(sizes, seed=seed, greedy=False))


@cache
def recurrent(seed=0):
    """It counts its steps, so a step that is lost or taken twice spoils every action after it."""
    rng = np.random.default_rng(seed)

    def counting(observation, state):
        count = ops.binary("add", state, np.ones(1))
        action = layers.tanh(random_dense(rng, ops.concat([observation, layers.tanh(state)]), 2))
        return ops.concat([action, count]), count

    return Sample(graph_of(4, counting, state_size=1))


@cache
def _library(flashed, packings, edits, keys, resumes):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_c(flashed.program, flashed.graph, "policy", folder)
        runtime = write_runtime(folder, packings, keys, resumes=resumes)
        for old, new in edits:
            assert old in runtime.read_text(), "the runtime has changed under this edit"
            runtime.write_text(runtime.read_text().replace(old, new))
        sources = [runtime, folder / "policy.c", Path(__file__).with_suffix(".c"), *folder.glob(VERIFIER)]
        return load_host_library(sources, ["-O1", f"-I{folder}"])


_ZEROED = (
    "firmware_stamp",
    "pin_layout",
    "in_ram",
    "operations",
    "cut_at",
    "torn",
    "erases",
    "broken_rules",
    "restarts",
    "verified",
)
_DEFAULTS = dict.fromkeys(_ZEROED, 0) | {
    "slot_size": 65536,
    "ram_size": 16384,
    "random_state": 1,
    "chip": 0xEEFF00C0,
    "stuck_at": 2**32 - 1,
}


class NorBoard:
    """Attributes are the variables in nor_board.c. Boards with the same firmware share them."""

    def __init__(
        self, flashed=None, packings=(), edits=(), flashed_id=None, keys=(), resumes=True, **settings
    ):
        flashed = flashed or dense(4, 3, 2)
        vars(self).update(flashed=flashed, library=_library(flashed, packings, edits, keys, resumes))
        for name, value in (_DEFAULTS | settings).items():
            setattr(self, name, value)
        ctypes.memmove(self.library.flashed_id, (flashed_id or flashed.id).encode(), 16)
        self.write_flash(b"\xff" * 2 * self.slot_size)
        self.switch_on()

    def __getattr__(self, name):
        return ctypes.c_uint32.in_dll(self.library, name).value

    def __setattr__(self, name, value):
        ctypes.c_uint32.in_dll(self.library, name).value = value

    def read_flash(self):
        return ctypes.string_at(self.library.flash, 2 * self.slot_size)

    def write_flash(self, content):
        ctypes.memmove(self.library.flash, bytes(content), len(content))

    def switch_on(self):
        return bool(self.library.switch_on())

    def feed(self, sent):
        """What the board answers, or None if it has no power."""
        size = self.library.feed(sent, len(sent))
        return None if size < 0 else ctypes.string_at(self.library.output, size)

    def firmware_step(self, observation, action_size):
        action = ctypes.create_string_buffer(action_size)
        return self.library.firmware_step(observation, action), action.raw

    def link(self, **faults):
        return Line(self, **faults).link()


def _unchanged(data):
    return data


class Line:
    """As much of a pyserial port as Link uses. Bytes pass through `outward` and `inward`.

    It keeps its own time, which the session reads, so a time-out takes none and load changes nothing.
    """

    name = "the line"
    baudrate = 115_200

    def __init__(self, board, outward=_unchanged, inward=_unchanged):
        self.board, self.outward, self.inward = board, outward, inward
        self.waiting = b""
        self.bytes_carried = self.frames_sent = 0
        self.seconds = 0.0

    @property
    def in_waiting(self):
        return len(self.waiting)

    def write(self, data):
        answer = self.board.feed(self.outward(data))
        if answer is None:
            raise serial.SerialException("device disconnected")
        self.waiting += self.inward(answer)
        self.bytes_carried += len(data) + len(answer)
        self.frames_sent += 1
        self.seconds += 10 * len(data) / self.baudrate

    def read(self, size):
        data, self.waiting = self.waiting[:size], self.waiting[size:]
        self.seconds += 10 * len(data) / self.baudrate if data else READ_SECONDS
        return data

    def link(self):
        return Link(self, clock=lambda: self.seconds)
