"""Open whatever is to act for a bundle, behind one interface."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from rl2mcu.device.connection import Connection
from rl2mcu.device.firmware import emulate_bundle
from rl2mcu.export.bundle import AnyBundle, CompiledBundle
from rl2mcu.layout import Floats
from rl2mcu.progress import log
from rl2mcu_device.emulators import CHIP_ID
from rl2mcu_device.emulators.start import Emulation
from rl2mcu_device.link import Link


class Timing(msgspec.Struct, frozen=True):
    """Of one step of the policy, by the board's own counter."""

    unit: str
    mean: float
    worst: int
    """The longest step that was seen. Another input may take longer."""
    per_second: int
    """0 where the unit is not one of time."""


class DeviceState(msgspec.Struct, frozen=True, kw_only=True):
    """What answers, and what its steps have cost so far."""

    board: str
    emulated: bool
    """Whether anything but the chip itself answered. Its timing is then modelled, not measured."""
    may_be_emulated: bool = False
    """Whether it was reached over a network, where nothing tells an emulator from silicon."""
    emulator: str | None
    policy_id: str
    """Of the policy that answered."""
    streamed: bool = False
    timing: Timing | None = None
    round_trip_seconds: float | None = None
    stack_bytes: int | None = None


class HostDevice:
    """policy.c, built for this computer."""

    def __init__(self, bundle: CompiledBundle) -> None:
        self.bundle, self._policy = bundle, bundle.host_build()
        self.reset, self.step = self._policy.reset, self._policy.step
        self.sizes = bundle.manifest.observation.size, bundle.manifest.action.size

    @property
    def refused(self) -> bool:
        return self._policy.refused

    def status(self) -> DeviceState:
        manifest = self.bundle.manifest
        return DeviceState(board=manifest.board, emulated=True, emulator="host", policy_id=manifest.policy_id)

    def fault(self) -> str | None:
        return None


class LinkedDevice:
    """A board, real or emulated, that is asked for each action over the wire."""

    def __init__(self, bundle: AnyBundle, link: Link, port: str, emulation: Emulation | None) -> None:
        self._link, self._port, self._emulation = link, port, emulation
        said = link.status()
        older = bundle.older if isinstance(bundle, CompiledBundle) else None
        self.bundle = older if older and older.manifest.policy_id == said.policy_id else bundle
        """In the form that the board runs."""
        self.sizes = said.observation_size, said.action_size
        self._action_type = "<f4" if said.action_is_float else "<i4"
        self._ticks: list[int] = []
        self._seconds = 0.0
        self.refused = False
        """Whether the last step met a NaN or an infinity, and gave the safe action."""

    def reset(self) -> None:
        self._link.reset()

    def step(self, observation: Floats) -> Floats:
        start = time.perf_counter()
        step = self._link.step(observation.astype("<f4").tobytes())
        self._seconds += time.perf_counter() - start
        self._ticks.append(step.ticks)
        self.refused = bool(step.code)
        return np.frombuffer(step.action, self._action_type).astype(np.float32)

    def status(self) -> DeviceState:
        said, emulation, ticks = self._link.status(), self._emulation, self._ticks
        # Our emulator marks its chips. Others are on a pseudo-terminal, where only a Linux board is real.
        is_pty = Path(self._port).resolve().match("/dev/pts/*") or Path(self._port).match("/dev/ttys[0-9]*")
        is_marked = (said.chip_id or "").startswith(CHIP_ID.hex())
        # The firmware takes its counter for the chip's. An emulator knows what it really counts.
        unit, scale = (emulation.tick_unit, emulation.per_tick) if emulation else (said.tick_unit, 1)
        timing = None
        if ticks and unit and said.tick_unit:
            per_second = 0 if emulation and unit == "instructions" else round(said.ticks_per_second * scale)
            timing = Timing(unit, sum(ticks) / len(ticks) * scale, round(max(ticks) * scale), per_second)
        is_emulated = bool(emulation) or is_marked or (is_pty and said.board != "linux")
        return DeviceState(
            board=said.board,
            emulated=is_emulated,
            may_be_emulated=not is_emulated
            and self._port.lower().startswith(("socket://", "rfc2217://", "mqtt")),
            emulator=emulation.name if emulation else None,
            policy_id=said.policy_id,
            streamed=said.streamed,
            timing=timing,
            round_trip_seconds=self._seconds / len(ticks) if ticks else None,
            stack_bytes=said.stack_bytes,
        )

    def fault(self) -> str | None:
        """Why its actions cannot be taken for the bundle's, if so."""
        running, wanted = self._link.status().policy_id, self.bundle.manifest.policy_id
        if running != wanted:
            return (
                f"The board runs policy {running}, not the bundle's {wanted}. "
                "Stream or flash the bundle first."
            )
        if self._link.checksum() != self.bundle.checksum():
            return "The weights in the board's flash have changed. Flash the bundle again."
        return None


Device = HostDevice | LinkedDevice


@contextmanager
def open_device(bundle: AnyBundle, connection: Connection, *, prefer_host: bool = False) -> Iterator[Device]:
    """The board on the connection's port, or else an emulator of it, or else this computer."""
    board, emulation = bundle.board, connection.emulation
    if (
        connection.port is None
        and isinstance(bundle, CompiledBundle)
        and (prefer_host or not board.family_name)
    ):
        if not prefer_host:
            log.info("%s has no firmware, so policy.c runs on this computer.", board.name)
        yield HostDevice(bundle)
        return
    with ExitStack() as stack:
        if (port := connection.port) is None:
            emulation = stack.enter_context(emulate_bundle(bundle, emulator=connection.emulator))
            log.info("There is no --port, so %s is emulated, by %s.", board.name, emulation.name)
            port = emulation.port
        link = stack.enter_context(replace(connection, port=port, emulator=None).link(board))
        yield LinkedDevice(bundle, link, port, emulation)
