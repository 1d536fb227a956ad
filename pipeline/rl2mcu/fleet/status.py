"""What is known of each device, and how fresh that is."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

import msgspec

from rl2mcu.fleet.store.database import Store
from rl2mcu.fleet.store.records import Device, Gate

State = Literal["shares a chip", "needs flashing", "changed by hand", "untrained", "pending", "current"]


class Gated(msgspec.Struct, frozen=True):
    update: int
    time: str | None
    passed: bool
    policy_id: str | None
    mean_return: float
    return_before: float | None


class DeviceStatus(msgspec.Struct, frozen=True):
    id: str
    board: str
    port: str | None
    chip_id: str | None
    readings: int
    updates: int
    steps: int
    policy_id: str | None
    """None until a task with no starter has been trained. So is `bundle`."""
    pending: bool
    """Whether its state is any but "current"."""
    bundle: str | None
    state: State
    running_policy_id: str | None
    checked: str | None
    """When its board last said what it runs. Times are ISO 8601, in UTC."""
    last_seen: str | None
    """That, or the time of its newest reading if that is later."""
    stale: bool
    last_error: str | None
    pinned: bool
    columns: tuple[str, ...]
    set_aside: int
    gates: tuple[Gated, ...]
    """The latest, oldest first."""


def statuses(store: Store, devices: Sequence[Device], most_gates: int) -> list[DeviceStatus]:
    twice = (
        "chip_id IN (SELECT chip_id FROM devices WHERE chip_id NOTNULL GROUP BY chip_id HAVING count(*) > 1)"
    )
    sharing, now = {device.number for device in store.devices(twice)}, time.time()

    def status_of(device: Device) -> DeviceStatus:
        seen = max(device.checked_at or 0, (device.last_reading or 0) / 1000) or None
        state: State = "shares a chip" if device.number in sharing else _state(device)
        errors = {"sync": device.sync_error, "training": device.training_error}
        return DeviceStatus(
            device.id,
            device.board,
            device.port,
            device.chip_id,
            device.readings,
            device.updates,
            device.steps,
            device.policy_id,
            pending=state != "current",
            bundle=device.policy_folder and f"{store.folder}/{device.policy_folder}/bundle",
            state=state,
            running_policy_id=device.running_policy_id,
            checked=_text(device.checked_at),
            last_seen=_text(seen),
            stale=seen is None or now - seen > 3600 * device.settings.stale_hours,
            last_error=" ".join(f"{kind}: {error}" for kind, error in errors.items() if error) or None,
            pinned=bool(device.pinned),
            columns=tuple(device.column_names),
            set_aside=device.set_aside,
            gates=tuple(map(_gated, store.gates(device, most_gates))) if device.updates else (),
        )

    return list(map(status_of, devices))


def _state(device: Device) -> State:
    if device.policy is None:
        return "untrained"
    if device.firmware_constants not in (None, device.constants):
        return "needs flashing"
    if device.is_delivered:
        return "current"
    is_changed = device.synced_policy_id == device.policy_id and device.running_policy_id is not None
    return "changed by hand" if is_changed else "pending"


def _gated(gate: Gate) -> Gated:
    return Gated(gate.update, _text(gate.time), bool(gate.policy_id), *gate[2:])


def _text(seconds: float | None) -> str | None:
    return None if seconds is None else f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
