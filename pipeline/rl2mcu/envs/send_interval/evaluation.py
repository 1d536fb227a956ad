"""Judge a device's exported policy on a log, beside the best fixed interval and the best rule."""

from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import numpy as np

from rl2mcu.envs.send_interval.costs import Array, Cost, Course, Decide, deciding
from rl2mcu.envs.send_interval.sensor import Sensor
from rl2mcu.envs.send_interval.trace import Trace
from rl2mcu.files import sealed
from rl2mcu.layout import Floats


class Evaluation(msgspec.Struct, frozen=True):
    policy_id: str
    policy: Cost
    fixed: Cost
    rule: Cost
    fixed_minutes: float
    rule_lengthens_under: float
    rule_longest_minutes: float

    def rows(self) -> list[tuple[object, ...]]:
        rule = f"lengthen under {self.rule_lengthens_under:g}, up to {self.rule_longest_minutes:g} minutes"
        costs = {
            f"policy {self.policy_id}": self.policy,
            f"fixed: {self.fixed_minutes:g} minutes": self.fixed,
            f"rule: {rule}": self.rule,
        }
        rows = [(name, f"{c.cost:g}", c.reports, f"{c.stale_minutes:g}") for name, c in costs.items()]
        return [("", "cost", "reports", "stale minutes"), *rows]


def evaluate(
    policy_id: str,
    act: Callable[[Floats], Floats],
    sensor: Sensor,
    ingested: Sequence[Trace],
    judged: Sequence[Trace],
    plot: Path | None,
) -> Evaluation:
    tuning, course = Course(ingested, sensor), Course(judged, sensor)
    interval, rule = tuning.best_fixed_interval(), tuning.best_rule()
    policy = deciding(sensor, act)
    costs = course.cost(policy), course.fixed_cost(interval), course.cost(rule)
    result = Evaluation(policy_id, *costs, interval, rule.calm, rule.longest)
    if plot:
        _draw(plot, course, result, {"policy": policy, "rule": rule})
    return result


def _draw(path: Path, course: Course, result: Evaluation, deciders: dict[str, Decide]) -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 5.5), layout="constrained")
    above, below = (
        figure.add_subplot(2, 1, 1, ylabel="reading"),
        figure.add_subplot(2, 1, 2, ylabel="interval, minutes"),
    )
    for trace in course.traces:
        minutes = trace.first_minute + course.sensor.tick * np.arange(len(trace.values))
        above.plot(_dates(minutes), trace.values, "k", lw=0.8)
    below.axhline(result.fixed_minutes, color="grey", label=f"fixed: costs {result.fixed.cost:,.0f}")
    for name, decide in deciders.items():
        minutes, intervals = _wakings(course, decide)
        label = f"{name}: costs {getattr(result, name).cost:,.0f}"
        below.step(_dates(minutes), intervals, where="pre", lw=0.9, label=label)
    below.sharex(above)
    below.set_yscale("log", base=2)
    below.yaxis.set_major_formatter("{x:g}")
    below.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))  # type: ignore[no-untyped-call]
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    with sealed(path) as staged:
        figure.savefig(staged)


def _dates(minutes: Array) -> Array:
    return (60 * minutes).round().astype("datetime64[s]")


def _wakings(course: Course, decide: Decide) -> Array:
    """The minute of each report, and the interval that led to it."""
    seen = []

    def watched(change: Array, interval: Array, minute: Array, charge: Array) -> Array:
        seen.append((minute[0], interval[0]))
        return decide(change, interval, minute, charge)

    course.cost(watched)
    return np.array(seen).T
