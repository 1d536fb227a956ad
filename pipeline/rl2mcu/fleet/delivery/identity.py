"""Whether the board that answers is the device's own, and has the firmware that its policy needs."""

import time

import numpy as np

from rl2mcu.export.bundle import CompiledBundle
from rl2mcu.export.samples import seeded_observations
from rl2mcu.fleet.store.database import Store
from rl2mcu.fleet.store.records import Device
from rl2mcu.fleet.task import differences
from rl2mcu_device.link import Link
from rl2mcu_device.status import Status


def recognise(store: Store, name: str, status: Status, *, force: bool = False) -> str | None:
    """Record what a board says of itself. Gives the reason why nothing may be written to it, if there is one.

    With `force`, the operator vouches for its firmware, and overrules a change that was made by hand.
    """
    with store.transaction():
        device = store.device(name)
        if objection := _other_chip(store, device, status):
            store.update(device, running_policy_id=None, checked_at=time.time())
            return objection
        constants = device.constants if force else _constants_on(store, device, status)
        is_reflashed = device.firmware_id not in (None, status.flashed_policy_id)
        # Neither a new firmware nor a reset is anyone's verdict on the policy that it lost.
        synced = None if is_reflashed or force or not status.outlives_reset else device.synced_policy_id
        synced = device.synced_policy_id if status.policy_id == device.synced_policy_id else synced
        store.update(device, running_policy_id=status.policy_id, checked_at=time.time())
        if constants is None:
            store.update(device, synced_policy_id=None)
            return (
                f"the board was flashed with {status.flashed_policy_id}, which is no policy of this fleet, "
                "so its firmware may be for another task. Flash it from this device's bundle, "
                "or sync with --force."
            )
        store.update(
            device,
            chip_id=status.chip_id,
            firmware_id=status.flashed_policy_id,
            firmware_constants=constants,
            synced_policy_id=synced,
        )
    if constants != device.constants:
        return f"{differences(constants, str(device.constants))}. Flash it from this device's bundle."
    if synced == device.policy_id != status.policy_id:
        return (
            f"it was given {synced}, and has been changed to {status.policy_id} by hand. "
            "`rl2mcu fleet rollback` withdraws the policy, and sync with --force sends it again."
        )
    return None


def is_foreign(store: Store, device: Device, status: Status) -> bool:
    """Whether nothing is known of the board's firmware."""
    return _constants_on(store, device, status) is None


def has_same_sizes(status: Status, bundle: CompiledBundle) -> bool:
    observation, action = bundle.manifest.observation, bundle.manifest.action
    theirs = status.observation_size, status.action_size, status.action_is_float
    return theirs == (observation.size, action.size, not action.is_discrete)


def has_same_choices(link: Link, bundle: CompiledBundle) -> bool:
    """A board does not say how many its policy has, so that is found by stepping it."""
    observation, action = bundle.manifest.observation, bundle.manifest.action
    if not action.is_discrete:
        return False
    rows, (low, high) = seeded_observations(observation, action).astype("<f4"), action.bounds()
    chosen = np.array([np.frombuffer(link.step(row.tobytes()).action, "<i4") for row in rows])
    return bool((chosen.min(axis=0) >= low).all() and (chosen.max(axis=0) == high).all())


def _other_chip(store: Store, device: Device, status: Status) -> str | None:
    if device.chip_id not in (None, status.chip_id):
        return (
            f"the chip is {status.chip_id or 'one with no id'}, not {device.chip_id}. "
            "If it was replaced, use `rl2mcu fleet add --new-chip`."
        )
    if status.chip_id:
        owners = store.devices("chip_id = ? AND number != ?", status.chip_id, device.number)
    else:
        owners = store.devices(
            "port = ? AND firmware_id NOTNULL AND chip_id ISNULL AND number != ?", device.port, device.number
        )
    if owners:
        return (
            f"the chip {status.chip_id or 'on that port'} is {owners[0].id}'s. "
            "Correct the port, or free the chip with `rl2mcu fleet add --new-chip` on that device."
        )
    return None


def _constants_on(store: Store, device: Device, status: Status) -> str | None:
    """Those that the board's firmware was built for, as far as its flashed policy tells."""
    if device.firmware_id == status.flashed_policy_id:
        return device.firmware_constants
    exported = store.constants_of(status.flashed_policy_id)
    if device.firmware_id is None and device.firmware_constants and not exported:
        # A migrated device, whose firmware was taken on trust.
        return device.firmware_constants
    if device.constants in exported:
        return device.constants
    return exported[0] if exported else None
