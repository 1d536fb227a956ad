"""Store a device's readings, set aside those that cannot be true, and forget those that were not."""

import json
import time
from collections.abc import Callable, Sequence
from datetime import date
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rl2mcu.fleet.recipe import settings_in
from rl2mcu.fleet.store.database import Store
from rl2mcu.fleet.store.readings import ALL_TIME, Table, Value
from rl2mcu.fleet.store.records import LATEST_SECONDS, Device
from rl2mcu.tables.table import name_key
from rl2mcu.tables.times import parse_time
from rl2mcu_device.errors import InputError, unknown

Moment = str | float | date | None
"""A time as a log may spell it."""

SILENCE_SECONDS = 4 * 3600
"""A longer gap between two readings counts as this long."""

_FLOAT32 = float(np.finfo(np.float32).max)
_TABLES: tuple[Table, Table] = ("readings", "set_aside")


class Taken(NamedTuple):
    """Counts of times, whatever number of columns each has."""

    stored: int
    set_aside: int


def store_values(store: Store, device: Device, values: Sequence[Value]) -> Taken:
    """Raises InputError, before it stores any, if one contradicts a stored reading."""
    is_plausible, good, bad = _judge(device), list[Value](), list[Value]()
    for value in values:
        (good if is_plausible(value) else bad).append(value)
    stored = _store_plausible(store, device, good) if good else 0
    if bad or device.set_aside:
        before = {
            millisecond for millisecond, _, _ in store.readings.between("set_aside", device, _span(values))
        }
        store.readings.remove("set_aside", device, good)
        store.readings.insert("set_aside", device, bad)
        after = {
            millisecond for millisecond, _, _ in store.readings.between("set_aside", device, _span(values))
        }
        store.update(device, set_aside=device.set_aside + len(after) - len(before))
    return Taken(stored, len({millisecond for millisecond, _, _ in bad}))


def judge_again(store: Store, device: Device) -> None:
    """After its limits have changed."""
    is_plausible, readings = _judge(device), store.readings
    kept, aside = (readings.between(table, device) for table in _TABLES)
    leaving = [value for value in kept if not is_plausible(value)]
    readings.remove("readings", device, leaving)
    readings.insert("set_aside", device, leaving)
    readings.insert("readings", device, filter(is_plausible, aside))
    # One whose time has been taken by a true reading stays where it is.
    readings.remove("set_aside", device, {*aside} & {*readings.between("readings", device)})
    readings.recount(device)


def forget_values(store: Store, device: Device, since: Moment, until: Moment, columns: Sequence[str]) -> int:
    """Of these columns, or of all. Gives the number of times that lost a value."""
    if since is None and until is None and not columns:
        raise InputError(
            "say what to forget, with --from, --to or --column. `fleet remove` forgets a device."
        )
    span = _millisecond("--from", since, ALL_TIME[0]), _millisecond("--to", until, ALL_TIME[1]) - 1
    if span[0] > span[1]:
        raise InputError("--to must be later than --from. The reading at --to itself is kept.")
    known = {name_key(name): name for name in device.column_names}
    if absent := [name for name in columns if name_key(name) not in known]:
        raise InputError(unknown(f"column of {device.id}", absent[0], device.column_names))
    names = [known[name_key(name)] for name in columns]
    gone = {
        table: [
            value for value in store.readings.between(table, device, span) if not names or value[1] in names
        ]
        for table in _TABLES
    }
    for table, values in gone.items():
        store.readings.remove(table, device, values)
    store.readings.recount(device)
    left = store.readings.names(device)
    store.update(device, columns=json.dumps([name for name in device.column_names if name in left]))
    if gone["readings"]:
        learn_afresh(store, store.device(device.id))
    return len({value[0] for values in gone.values() for value in values})


def learn_afresh(store: Store, device: Device) -> None:
    """Drop the checkpoint, whose replay no longer holds. All the readings count as new."""
    times = sorted({millisecond for millisecond, _, _ in store.readings.between("readings", device)})
    store.update(
        device,
        checkpoint=None,
        new_readings=len(times),
        new_seconds=_seconds_of(times),
        revision=device.revision + 1,
        training_error=None,
    )


def _store_plausible(store: Store, device: Device, values: Sequence[Value]) -> int:
    known = {
        (when, name): value for when, name, value in store.readings.between("readings", device, _span(values))
    }
    new = []
    for millisecond, name, value in values:
        if (had := known.get((millisecond, name))) is None:
            new.append((millisecond, name, value))
        elif had != value:
            when = np.datetime64(millisecond, "ms").astype("datetime64[s]")
            raise InputError(f"{device.id} already has {had:g} at {when}, not {value:g}, as its {name}.")
    if not new:
        return 0
    times = sorted({millisecond for millisecond, _, _ in new})
    store.readings.insert("readings", device, new)
    store.update(
        device,
        readings=device.readings + len({*times} - {millisecond for millisecond, _ in known}),
        new_readings=device.new_readings + len(times),
        new_seconds=device.new_seconds + _seconds_of([device.last_arrival or times[0], *times]),
        last_arrival=times[-1],
        last_reading=max(times[-1], device.last_reading or times[-1]),
    )
    return len(times)


def _millisecond(flag: str, moment: Moment, default: int) -> int:
    try:
        return default if moment is None else round(1000 * parse_time(str(moment)))
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from error


def _span(values: Sequence[Value]) -> tuple[int, int]:
    return min(values)[0], max(values)[0]


def _seconds_of(milliseconds: Sequence[int]) -> float:
    return sum(min(abs(later - earlier) / 1000, SILENCE_SECONDS) for earlier, later in pairwise(milliseconds))


def _judge(device: Device) -> Callable[[Value], bool]:
    latest, recipe = 1000 * (time.time() + LATEST_SECONDS), device.recipe

    def is_plausible(value: Value) -> bool:
        earliest, low, high = _limits(recipe, value[1])
        return earliest <= value[0] <= latest and low <= value[2] <= high

    return is_plausible


@lru_cache(maxsize=1024)
def _limits(recipe: str, column: str) -> tuple[int, float, float]:
    """The earliest millisecond, and the lowest and highest value."""
    settings = settings_in(recipe)
    limits = {name_key(name): pair for name, pair in settings.limits.items()}
    low, high = limits.get(name_key(column), (-_FLOAT32, _FLOAT32))
    return int(np.datetime64(settings.earliest, "ms").astype(np.int64)), low, high
