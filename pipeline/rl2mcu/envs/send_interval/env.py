"""The send-interval task for Gymnasium."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import gymnasium
import msgspec
import numpy as np
from gymnasium import spaces

from rl2mcu.envs.readings import Doubles, Readings, aligned, read_log
from rl2mcu.envs.send_interval import firmware
from rl2mcu.envs.send_interval.evaluation import Evaluation, evaluate
from rl2mcu.envs.send_interval.sensor import CLIP, DAY, STEPS, Sensor
from rl2mcu.envs.send_interval.trace import Trace, readings_of, simulated_room, traces_of
from rl2mcu.layout import Floats
from rl2mcu.shipped import MODELS

_STARTS = 32
"""A cost moves by some percent with the tick that the sensor starts at, so a judgement averages many."""
_GAINS = (0.7, 1.4)
_MOST_MINUTES_SHIFTED = 60
_SHARE_AT_ANY_HOUR = 0.2


class SendInterval(gymnasium.Env[Floats, np.int64]):
    """Replays a log. After each report the sensor holds, lengthens or shortens its interval.

    A step's reward is minus the price of its report and the minutes that were stale before it, and
    `info["discount_steps"]` is its length in minutes. An episode begins at a seeded minute and lasts
    `episode_minutes`; with None, it is a whole trace. With `vary`, each episode starts at any interval
    and charge, and scales the readings and shifts the clock, mostly by a little, so that a few days stand
    for many. With no log and no readings, the room is simulated.

    A fleet says whether it is `training`. If so, episodes vary. If not, one goes through every trace.
    """

    fleet_settings: ClassVar[dict[str, Any]] = {"one_quantity": True}
    starting_network: ClassVar[Path] = MODELS / "send_interval.npz"

    _values: Doubles
    _clock: float
    _now: int
    _end: int

    def __init__(
        self,
        log: str | Path | Sequence[Trace] | None = None,
        column: str | None = None,
        episode_minutes: int | None = DAY,
        vary: bool = False,
        *,
        readings: Readings | None = None,
        breaks: Sequence[int] = (),
        training: bool | None = None,
        **settings: Any,
    ) -> None:
        self.sensor = sensor = msgspec.convert(settings, Sensor)
        if readings is not None:
            log = traces_of(readings, sensor, column, breaks)
        elif isinstance(log, str | Path):
            devices = read_log(Path(log), [column] if column else []).values()
            log = [trace for columns in devices for trace in traces_of(aligned(columns)[0], sensor)]
        self.traces = traces_of(readings_of(simulated_room(0, days=28)), sensor) if log is None else log
        if not self.traces:
            raise ValueError("the log has no two readings close enough in time to replay")
        self._episode_minutes, self._vary, self._is_judging = (
            episode_minutes,
            vary or training,
            training is False,
        )
        bounds = [(-CLIP, CLIP), (min(0, np.log2(sensor.intervals[0])) - 3, 8), (-1, 1), (-1, 1), (0, 1)]
        low, high = np.array(bounds[: 5 if sensor.battery_price else 4], np.float32).T
        self.observation_space = spaces.Box(low, high)
        self.action_space = spaces.Discrete(len(STEPS))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        rng, sensor = self.np_random, self.sensor
        if self._is_judging:
            self._first_tick, self._left = int(rng.integers(_STARTS)), list(self.traces)
            return self._begin_next_trace(), {}
        lengths, self._left = np.array([len(trace.values) for trace in self.traces]), []
        trace = self.traces[rng.choice(len(lengths), p=lengths / lengths.sum())]
        self._begin(trace, 0 if self._episode_minutes is None else int(rng.integers(len(trace.values) - 1)))
        if self._episode_minutes:
            self._end = min(self._now + round(self._episode_minutes / sensor.tick), self._end)
        if not self._vary:
            return self._observe(self._now), {}
        self._values = self._values * rng.uniform(*_GAINS)
        shift = DAY // 2 if rng.random() < _SHARE_AT_ANY_HOUR else _MOST_MINUTES_SHIFTED
        self._clock += int(rng.integers(-shift, shift + 1))
        self._level = int(rng.integers(len(sensor.intervals)))
        if sensor.battery_price:
            self._charges = np.broadcast_to(rng.random(), self._values.shape)
        return self._observe(max(0, self._now - sensor.ticks[self._level])), {}

    def step(self, action: np.int64) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        sensor, values, then = self.sensor, self._values, self._now
        self._level = int(sensor.next_level(self._level, action))
        ticks = sensor.ticks[self._level]
        stale = sensor.tick * int(
            np.count_nonzero(np.abs(values[then : then + ticks] - values[then]) > sensor.delta)
        )
        reports = int(then + ticks < len(values))
        self._now = min(then + ticks, len(values) - 1)
        info = {
            "discount_steps": sensor.tick * (self._now - then),
            "reports": reports,
            "stale_minutes": stale,
        }
        reward, is_over = (
            -float(sensor.price(self._charges[self._now]) * reports + stale),
            self._now >= self._end,
        )
        if is_over and self._left:
            return self._begin_next_trace(), reward, False, False, info
        return self._observe(then), reward, False, is_over, info

    def firmware_constants(self) -> dict[str, Any]:
        return self.sensor.constants()

    def firmware_files(self) -> dict[str, str]:
        return {firmware.HEADER: firmware.header_text(self.sensor), firmware.NODE: firmware.node_text()}

    def evaluation(
        self, policy_id: str, act: Callable[[Floats], Floats], ingested: "SendInterval", plot: Path | None
    ) -> Evaluation:
        return evaluate(policy_id, act, self.sensor, ingested.traces, self.traces, plot)

    def _begin(self, trace: Trace, tick: int) -> None:
        self._values, self._charges, self._clock = trace.values, trace.charges, trace.first_minute
        self._now, self._end, self._level = tick, len(trace.values) - 1, self.sensor.first_level

    def _begin_next_trace(self) -> Floats:
        trace = self._left.pop(0)
        self._begin(trace, self._first_tick % (len(trace.values) - 1))
        return self._observe(self._now)

    def _observe(self, last_report: int) -> Floats:
        sensor, now = self.sensor, self._now
        change, minute = self._values[now] - self._values[last_report], self._clock + sensor.tick * now
        return sensor.observe(change, sensor.intervals[self._level], minute, self._charges[now])
