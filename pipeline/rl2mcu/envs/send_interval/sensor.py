"""What a sensor can choose and what it can know. `templates/sensor.h.jinja` is the same in C."""

import math
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from rl2mcu.layout import Floats

DAY = 24 * 60
STEPS = np.array([0, 1, -1])
"""For each action, how far along the intervals it moves: hold, lengthen, shorten."""
CLIP = 3
"""In deltas."""

Price = Annotated[float, Meta(ge=0, le=1e6)]


class Sensor(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, dict=True):
    delta: Annotated[float, Meta(gt=0, le=1e30)] = 0.3
    """A minute is stale if the last report is off by more than this."""
    intervals: tuple[Annotated[float, Meta(gt=0, le=DAY)], ...] = (1, 2, 4, 8, 16, 32, 64, 128)
    """In minutes."""
    first_interval: float = 8
    report_price: Price = 1.0
    """In stale minutes."""
    battery_price: Price = 0.0
    """What an empty battery adds to that. A half-empty one adds half."""
    battery_range: tuple[float, float] = (0, 100)
    """What the battery column reads when it is empty, and when it is full."""

    def __post_init__(self) -> None:
        for minutes, seconds in zip(self.intervals, self.seconds, strict=True):
            if not seconds or abs(60 * minutes - seconds) > 0.05:
                raise ValueError(f"an interval is a whole number of seconds, and {minutes:g} minutes is not")
        if any(shorter >= longer for shorter, longer in pairwise(self.seconds)):
            raise ValueError("intervals must go from the shortest to the longest")
        if self.first_interval not in self.intervals:
            raise ValueError(f"first_interval, {self.first_interval:g}, must be one of the intervals")
        if not -1e30 < self.battery_range[0] < self.battery_range[1] < 1e30:
            raise ValueError("battery_range is what the battery reads when empty, and then when full")

    @cached_property
    def seconds(self) -> tuple[int, ...]:
        return tuple(round(60 * minutes) for minutes in self.intervals)

    @cached_property
    def tick(self) -> float:
        """The minutes between a trace's values: one, or less so that each interval is a whole number."""
        seconds = math.gcd(60, *self.seconds)
        return 1 if seconds == 60 else seconds / 60

    @cached_property
    def ticks(self) -> tuple[int, ...]:
        """The intervals, in ticks."""
        return tuple(round(minutes / self.tick) for minutes in self.intervals)

    @property
    def first_level(self) -> int:
        return self.intervals.index(self.first_interval)

    def constants(self) -> dict[str, Any]:
        """The settings that a firmware has compiled in."""
        battery = {"battery_range": self.battery_range} if self.battery_price else {}
        own = {"delta": self.delta, "intervals": self.intervals, "first_interval": self.first_interval}
        return own | battery

    def next_level(self, level: Any, action: Any) -> NDArray[Any]:
        levels: NDArray[Any] = np.minimum(np.maximum(level + STEPS[action], 0), len(self.intervals) - 1)
        return levels

    def price(self, charge: Any) -> Any:
        """Of one report."""
        return self.report_price + self.battery_price * (1 - charge)

    def observe(self, change: Any, interval: Any, minute: Any, charge: Any) -> Floats:
        """From the change since the last report, the minutes since it, and the clock; or arrays of them."""
        angle = minute % DAY * (2 * math.pi / DAY)
        in_deltas = np.minimum(np.maximum(change / self.delta, -CLIP), CLIP)
        parts = [in_deltas, np.log2(interval) - 3, np.sin(angle), np.cos(angle)]
        return np.array([*parts, charge] if self.battery_price else parts, np.float32).T
