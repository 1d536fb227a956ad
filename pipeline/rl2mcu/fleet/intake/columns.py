"""Which of a device's columns each incoming one is. Two quantities must never end up in one column."""

import json
from collections.abc import Sequence

from rl2mcu.envs.readings import UNNAMED, VAGUE_NAMES
from rl2mcu.fleet.store.database import Store
from rl2mcu.fleet.store.records import Device
from rl2mcu.progress import log
from rl2mcu.tables.table import name_key
from rl2mcu_device.errors import InputError


def expected_columns(device: Device) -> Sequence[str]:
    return device.settings.columns or device.column_names


def match_columns(device: Device, given: Sequence[str]) -> list[str]:
    """The device's own spelling of each. A name that it does not have yet comes back as it is."""
    known, settings = expected_columns(device), device.settings
    if (
        settings.one_quantity
        and len(given) == 1
        and name_key(given[0]) in VAGUE_NAMES
        and given[0] not in known
    ):
        given = [UNNAMED]
    spellings = {name_key(name): name for name in known}
    names = [spellings.get(name_key(name), name) for name in given]
    if len({*map(name_key, names)}) < len(names) or "time" in map(name_key, names):
        raise InputError(f"each column needs a name of its own, other than time: {', '.join(given)}.")
    if not (new := [name for name in names if name not in known]) or not known:
        return names
    if names == [UNNAMED] and (len(known) == 1 or settings.one_quantity):
        return [known[0]]
    has = f"{device.id} has the column{'s' * (len(known) > 1)} {', '.join(known)}"
    if settings.columns or UNNAMED in new:
        raise InputError(
            f"{has}, and not {new[0]}. If that is one of them, say which: --column {known[0]}={new[0]}"
        )
    if settings.one_quantity and known[0] not in names and not _names_the_unnamed(device, names):
        raise InputError(
            f"{has}, and these readings are {', '.join(names)}.\n"
            f"  If that is the same quantity, use --column {known[0]}={new[0]}. To keep both, name both."
        )
    return names


def take_columns(store: Store, device: Device, given: Sequence[str]) -> list[str]:
    """As `match_columns`, and the device gains those that are new."""
    if {*given} <= {*(had := device.column_names)} & {*(device.settings.columns or had)}:
        return list(given)
    names = match_columns(device, given)
    if not (new := [name for name in names if name not in had]):
        return names
    if _names_the_unnamed(device, names):
        log.info("%s: its readings had no name, and are now %s.", device.id, new[0])
        store.readings.rename(device, UNNAMED, new[0])
        had = []
    elif had:
        log.info("%s: %s is a new column, beside %s.", device.id, ", ".join(new), ", ".join(had))
    store.update(device, columns=json.dumps([*had, *new]))
    return names


def _names_the_unnamed(device: Device, names: Sequence[str]) -> bool:
    return device.settings.one_quantity and len(names) == 1 and device.column_names == [UNNAMED]
