"""Visit many boards: all together, or in stages that stop at a failure."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from rl2mcu.fleet.delivery.board import Courier, Synced
from rl2mcu.fleet.policies.bundles import digest
from rl2mcu.fleet.store.records import Device

_BOARDS_AT_ONCE = 8
_Result = TypeVar("_Result")


def visit(devices: Sequence[Device], action: Callable[[Device], _Result]) -> list[_Result]:
    """In the devices' order. Those that share a port take turns."""
    ports: dict[str | None, list[Device]] = {}
    for device in devices:
        ports.setdefault(device.port, []).append(device)
    with ThreadPoolExecutor(_BOARDS_AT_ONCE) as pool:
        groups = pool.map(lambda group: [(each.number, action(each)) for each in group], ports.values())
        results = dict(pair for group in groups for pair in group)
    return [results[device.number] for device in devices]


def roll_out(courier: Courier, devices: Sequence[Device], share: float) -> list[Synced]:
    """That share of the boards that are due must take their policies before any other is touched.

    A board that does not answer proves nothing, so another is tried in its place. Later stages are no larger.
    """
    due = [device for device in devices if device.port and device.policy and not device.is_delivered]
    # Neighbours in name are often neighbours in the field.
    due.sort(key=lambda device: digest(device.id))
    size = left = math.ceil(share * len(due))
    results: dict[str, Synced] = {}
    while due and not any(synced.outcome == "failed" for synced in results.values()):
        count = min(left, _BOARDS_AT_ONCE)
        stage, due = visit(due[:count], courier.sync), due[count:]
        results |= {synced.device: synced for synced in stage}
        left = left - sum(synced.outcome in ("updated", "current") for synced in stage) or size
    if failed := [name for name, synced in results.items() if synced.outcome == "failed"]:
        results |= {
            each.id: Synced(each.id, "held", f"the rollout stopped when {failed[0]} failed") for each in due
        }
    rest = [device for device in devices if device.id not in results]
    results |= {synced.device: synced for synced in visit(rest, courier.sync)}
    return [results[device.id] for device in devices]
