"""Tasks as a user would write them."""

import gymnasium
import numpy as np
from gymnasium import spaces

MADE = []
"""The device and the readings of each Valve."""


class Valve(gymnasium.Env):
    """Open as far as the next reading's demand. Everything about it is plain, but its spaces."""

    def __init__(self, readings, device, kind="discrete", sign=1):
        if device == "cursed":
            raise KeyError("pressure")
        MADE.append((device, readings))
        self._demand, self._kind, self._sign = readings["demand"], kind, sign
        self.observation_space = spaces.Box(-5, 5, (1,))
        self.action_space = {
            "discrete": spaces.Discrete(3, start=-1),
            "box": spaces.Box(-2, 3, (1,)),
            "pair": spaces.MultiDiscrete([3, 2]),
            "masked": spaces.Discrete(3, start=-1),
        }[kind]
        if kind == "masked":
            parts = {
                "mode": spaces.Discrete(2),
                "level": self.observation_space,
                "action_mask": spaces.MultiBinary(3),
            }
            self.observation_space = spaces.Dict(list(parts.items()))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._now = int(self.np_random.integers(len(self._demand) - 12))
        self._end = self._now + 10
        return self._observe(), {}

    def step(self, action):
        reward = -abs(np.ravel(action)[0] - (self._kind == "pair") - self._sign * self._demand[self._now])
        self._now += 1
        return self._observe(), float(reward), False, self._now >= self._end, {}

    def _observe(self):
        level = np.float32([self._demand[self._now]])
        if self._kind != "masked":
            return level
        return {"mode": self._now % 2, "level": level, "action_mask": np.int8([1, self._now % 3 > 0, 1])}


def valve(readings, device):
    return Valve(readings, device)


gymnasium.register("Valve-v0", Valve)
