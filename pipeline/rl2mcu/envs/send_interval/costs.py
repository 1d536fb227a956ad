"""What a way of choosing intervals costs on recorded traces, for many rules at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from rl2mcu.envs.send_interval.sensor import Sensor
from rl2mcu.envs.send_interval.trace import Trace
from rl2mcu.layout import Floats

Array = NDArray[Any]
Decide = Callable[[Array, Array, Array, Array], Array]
"""An action for each lane, from its change since the last report, its interval, its clock and its charge."""

_THRESHOLDS = np.arange(1, 11) / 10
"""In deltas."""


class Cost(msgspec.Struct, frozen=True):
    cost: float
    reports: int
    stale_minutes: float


@dataclass(frozen=True)
class Rule:
    """Lengthen under one change, up to a longest interval, and shorten over another."""

    calm: Any
    brisk: Any
    longest: Any

    def __call__(self, change: Array, interval: Array, minute: Array, charge: Array) -> Array:
        is_calm = (np.abs(change) < self.calm) & (interval < self.longest)
        return np.where(np.abs(change) > self.brisk, 2, is_calm)


class Course:
    """Some traces, with the stale minutes of every possible sleep worked out beforehand."""

    def __init__(self, traces: Sequence[Trace], sensor: Sensor) -> None:
        self.traces, self.sensor = traces, sensor
        self._stale = [_stale_table(trace.values, sensor) for trace in traces]

    def cost(self, decide: Decide) -> Cost:
        """From the first tick."""
        paid, reports, stale = (lanes[0].item() for lanes in self._walk(decide, 1))
        return Cost(float(paid + stale), reports, stale)

    def fixed_cost(self, minutes: float) -> Cost:
        sensor, ticks = self.sensor, round(minutes / self.sensor.tick)
        paid = reports = stale = 0
        for trace in self.traces:
            held = trace.values[np.arange(len(trace.values)) // ticks * ticks]
            paid += sensor.price(trace.charges[ticks::ticks]).sum()
            reports += (len(held) - 1) // ticks
            stale += int(np.count_nonzero(np.abs(trace.values - held) > sensor.delta))
        return Cost(float(paid + sensor.tick * stale), reports, sensor.tick * stale)

    def best_fixed_interval(self) -> float:
        ticks = range(self.sensor.ticks[0], self.sensor.ticks[-1] + 1)
        return min((self.sensor.tick * each for each in ticks), key=lambda each: self.fixed_cost(each).cost)

    def best_rule(self) -> Rule:
        """Of those that shorten the interval after a change of more than delta."""
        delta, intervals = self.sensor.delta, [self.sensor.tick * each for each in self.sensor.ticks]
        rules = list(product((_THRESHOLDS * delta).round(12).tolist(), [delta], intervals))
        paid, _, stale = self._walk(Rule(*np.array(rules).T), len(rules))
        return Rule(*rules[int((paid + stale).argmin())])

    def _walk(self, decide: Decide, lanes: int) -> tuple[Array, Array, Array]:
        """What each lane paid, its reports and its stale minutes. Its first reading is not counted."""
        sensor, ticks = self.sensor, np.array(self.sensor.ticks)
        paid, reports, stale = np.zeros(lanes), np.zeros(lanes, int), np.zeros(lanes, int)
        for trace, table in zip(self.traces, self._stale, strict=True):
            values, charges, last = trace.values, trace.charges, len(trace.values) - 1
            now, change, level = np.zeros(lanes, int), np.zeros(lanes), np.full(lanes, sensor.first_level)
            while (now < last).any():
                minute = trace.first_minute + sensor.tick * now
                level = sensor.next_level(
                    level, decide(change, sensor.tick * ticks[level], minute, charges[now])
                )
                stale += table[level, now]
                has_reported = now + ticks[level] <= last
                then, now = now, np.minimum(now + ticks[level], last)
                paid += has_reported * sensor.price(charges[now])
                reports += has_reported
                change = values[now] - values[then]
        return paid, reports, sensor.tick * stale


def deciding(sensor: Sensor, act: Callable[[Floats], Floats]) -> Decide:
    """For one lane. `act` gives the action for an observation."""
    return lambda *known: act(sensor.observe(*known)[0]).astype(int)


def _stale_table(values: Array, sensor: Sensor) -> Array:
    """For each interval and each tick, how many ticks are stale in a sleep that begins then."""
    counts, rows = np.zeros(len(values), np.int32), []
    for ahead in range(1, sensor.ticks[-1] + 1):
        if ahead in sensor.ticks:
            rows.append(counts.copy())
        counts[:-ahead] += np.abs(values[ahead:] - values[:-ahead]) > sensor.delta
    return np.array(rows)
