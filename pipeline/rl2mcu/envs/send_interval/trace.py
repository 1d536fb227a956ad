"""What was being measured, tick by tick. A tick is a minute, unless some interval is shorter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rl2mcu.envs.readings import Doubles, Readings
from rl2mcu.envs.send_interval.sensor import DAY, Sensor
from rl2mcu.tables.table import name_key

BATTERY = "battery"
_UNKNOWN_CHARGE = 0.5


@dataclass(frozen=True)
class Trace:
    first_minute: float
    """Since 1970."""
    values: Doubles
    measured_charges: Doubles | None = None

    @property
    def charges(self) -> Doubles:
        """Of the battery, from 0 to 1."""
        if self.measured_charges is None:
            return np.broadcast_to(_UNKNOWN_CHARGE, self.values.shape)
        return self.measured_charges


def traces_of(
    readings: Readings, sensor: Sensor, column: str | None = None, breaks: Sequence[int] = ()
) -> list[Trace]:
    """Each reading is moved to its nearest tick, and they are joined by straight lines.

    A new trace begins at each of `breaks`, and after a silence of more than twice the longest interval,
    which means that the sensor was off.
    """
    columns = {name_key(name): values for name, values in readings.items() if name != "time"}
    if column and name_key(column) not in columns:
        raise ValueError(f"there is no column {column!r} among {', '.join([*readings][1:])}")
    others = [name for name in columns if name != BATTERY] or [BATTERY]
    values, times = columns[name_key(column or others[0])], readings["time"] / (60 * sensor.tick)
    ticks = np.floor(times + 0.5).astype(np.int64)
    nearest_first = np.lexsort((np.abs(times - ticks), ticks))
    ticks, kept = np.unique(ticks[nearest_first], return_index=True)
    rows = nearest_first[kept]
    is_apart = (np.diff(ticks) > 2 * sensor.ticks[-1]) | (np.diff(np.searchsorted(breaks, rows, "right")) > 0)
    cuts, traces = np.flatnonzero(is_apart) + 1, []
    for at, own in zip(np.split(ticks, cuts), np.split(rows, cuts), strict=True):
        if len(at) > 1:
            every, charges = np.arange(at[0], at[-1] + 1), None
            if BATTERY in columns:
                levels = np.interp(every, at, columns[BATTERY][own])
                charges = np.interp(levels, sensor.battery_range, (0, 1))
            traces.append(Trace(int(at[0]) * sensor.tick, np.interp(every, at, values[own]), charges))
    return traces


def readings_of(trace: Trace) -> Readings:
    """Of a trace whose ticks are minutes."""
    return {"time": 60.0 * (trace.first_minute + np.arange(len(trace.values))), "value": trace.values}


def simulated_room(seed: int, days: int = 7, opens: float = 8, hours: float = 9) -> Trace:
    """Not a recording: a room that warms while it is in use, with draughts and a noisy thermometer."""
    rng, minutes = np.random.default_rng(seed), days * DAY
    target = np.zeros(minutes)
    for day in range(days):
        start = round(day * DAY + 60 * (opens + rng.normal(0, 0.4)))
        target[start : start + round(60 * (hours + rng.normal(0, 0.7)))] = rng.uniform(1.5, 4) * (day % 7 < 5)
    draughts = np.convolve(rng.normal(0, 0.25, minutes), np.ones(40), "same") * np.where(target > 0, 1, 0.1)
    warmth = np.convolve(target + draughts, np.exp(-np.arange(600) / 90) / 90)[:minutes]
    return Trace(0, np.round(19 + warmth + rng.normal(0, 0.02, minutes), 2))
