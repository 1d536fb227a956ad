"""A heater that learns when its room is used. It uses only what a fleet offers to any task."""

from collections.abc import Callable
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

Array = NDArray[Any]

STEP_SECONDS = 900
DAY_SECONDS = 86_400
_STEPS_IN_A_DAY = DAY_SECONDS // STEP_SECONDS
_MONDAY = 1_704_067_200


class Thermostat(gymnasium.Env[Array, np.int64]):
    """Every quarter of an hour the heater is off, at half power or at full power.

    `temperature` is the room's without heating, `occupancy` is 1 while it is used, and `price` is that of a
    kilowatt-hour. A step costs its energy, and `discomfort` for each degree-hour that someone is too cold.
    The room warms slowly, so a good policy starts before anyone arrives.
    """

    fleet_settings: ClassVar[dict[str, Any]] = {
        "columns": ["temperature", "occupancy", "price"],
        "limits": {"temperature": [-40, 60], "occupancy": [0, 1]},
    }

    def __init__(
        self,
        readings: dict[str, Array] | None = None,
        training: bool = True,
        setpoint: float = 20,
        discomfort: float = 0.5,
        kilowatts: float = 3,
        most_warming: float = 12,
        lag_hours: float = 2.5,
    ) -> None:
        readings = simulated_readings(0) if readings is None else readings
        _, rows = np.unique(readings["time"] // STEP_SECONDS, return_index=True)
        self._steps = np.array(
            [readings[name][rows] for name in ("time", "temperature", "occupancy", "price")]
        ).T
        self._is_training, self._setpoint, self._discomfort = training, setpoint, discomfort
        self._kilowatts, self._most_warming = kilowatts, most_warming
        self._kept = np.exp(-STEP_SECONDS / 3600 / lag_hours)
        self.observation_space = spaces.Box(-np.inf, np.inf, (7,), np.float32)
        self.action_space = spaces.Discrete(3)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """While training, an episode is any one day. When it is judged, it is all the readings."""
        super().reset(seed=seed)
        last = len(self._steps) - 1
        self._now = int(self.np_random.integers(last)) if self._is_training else 0
        self._end = min(self._now + _STEPS_IN_A_DAY, last) if self._is_training else last
        self._warming = self.np_random.uniform(0, self._most_warming / 2)
        return self._observe(), {}

    def step(self, action: np.int64) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        power, hours, price = action / 2, STEP_SECONDS / 3600, self._steps[self._now, 3]
        self._warming = self._kept * self._warming + (1 - self._kept) * power * self._most_warming
        self._now += 1
        _, unheated, occupancy, _ = self._steps[self._now]
        too_cold = occupancy * max(0, self._setpoint - unheated - self._warming)
        cost = hours * (price * power * self._kilowatts + self._discomfort * too_cold)
        return self._observe(), -float(cost), False, self._now >= self._end, {}

    def firmware_constants(self) -> dict[str, Any]:
        return {"setpoint": self._setpoint}

    def firmware_files(self) -> dict[str, str]:
        return {"thermostat.h": _HEADER.replace("SETPOINT_VALUE", f"{self._setpoint:.9e}f")}

    def baselines(self) -> dict[str, Callable[[Array], int]]:
        return {
            "always warm": lambda seen: 2 * (seen[0] < 0.1),
            "warm while in use": lambda seen: 2 * (seen[0] < 0.1 and seen[1] > 0),
        }

    def _observe(self) -> Array:
        time, unheated, occupancy, price = self._steps[self._now]
        angle, weekday = 2 * np.pi * (time % DAY_SECONDS) / DAY_SECONDS, (time // DAY_SECONDS + 3) % 7
        over = (unheated + self._warming - self._setpoint) / 4
        clock = np.sin(angle), np.cos(angle), np.sin(2 * angle), weekday >= 5
        return np.array([over, occupancy, price, *clock], np.float32)


def simulated_readings(
    seed: int, first_week: int = 0, weeks: int = 4, opens: float = 8, hours: float = 9, days_open: int = 5
) -> dict[str, Array]:
    """Not a recording: a room in winter, with regular hours and power that is dear in the evening."""
    rng, steps = np.random.default_rng([seed, first_week]), np.arange(7 * weeks * _STEPS_IN_A_DAY)
    day, hour = steps // _STEPS_IN_A_DAY, steps % _STEPS_IN_A_DAY * STEP_SECONDS / 3600
    arrives, leaves = (rng.normal(mean, 0.25, 7 * weeks)[day] for mean in (opens, opens + hours))
    weather = np.interp(steps / _STEPS_IN_A_DAY, np.arange(7 * weeks + 1), rng.normal(14, 1.2, 7 * weeks + 1))
    return {
        "time": _MONDAY + 7.0 * DAY_SECONDS * first_week + STEP_SECONDS * steps,
        "temperature": (weather + np.sin(2 * np.pi * (hour - 9) / 24)).round(2),
        "occupancy": 1.0 * ((arrives <= hour) & (hour < leaves) & (day % 7 < days_open)),
        "price": np.where((hour >= 16) & (hour < 20), 0.4, np.where(hour < 6, 0.15, 0.25)),
    }


_HEADER = """/* What a thermostat's policy sees. Its actions are 0 for off, 1 for half power, 2 for full. */
#ifndef RL2MCU_THERMOSTAT_H
#define RL2MCU_THERMOSTAT_H

#include <math.h>
#include <stdint.h>

#define THERMOSTAT_SETPOINT SETPOINT_VALUE

/* `time` is in seconds since 1970, on the clock that the fleet's readings are stamped by. */
static inline void thermostat_observe(float temperature, float occupancy, float price, uint32_t time,
                                      float observation[7]) {
    const float angle = (float)(time % 86400) * (6.28318531f / 86400.0f);
    observation[0] = (temperature - THERMOSTAT_SETPOINT) / 4.0f;
    observation[1] = occupancy;
    observation[2] = price;
    observation[3] = sinf(angle);
    observation[4] = cosf(angle);
    observation[5] = sinf(2.0f * angle);
    observation[6] = (time / 86400 + 3) % 7 >= 5 ? 1.0f : 0.0f;
}

#endif
"""
