"""The whole fleet as one HTML page: totals first, and then a table that draws only the rows in view."""

import re
import time
from bisect import bisect
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

from rl2mcu.fleet.status import DeviceStatus, State
from rl2mcu.report.page import write_page

_AGES = {"under an hour": 1, "under a day": 24, "under a week": 168, "under 30 days": 720}
_GAINS = {"turned down": 0, "under 1% better": 0.01, "1% to 5% better": 0.05, "5% to 20% better": 0.2}
_MOST_ERRORS = 10


def write_fleet_page(path: Path, name: str, devices: Sequence[DeviceStatus]) -> None:
    now = time.time()
    hours = [(now - datetime.fromisoformat(d.last_seen).timestamp()) / 3600 for d in devices if d.last_seen]
    last = [d.gates[-1] for d in devices if d.gates]
    gains = [
        (g.mean_return - g.return_before) / (abs(g.return_before) or 1)
        for g in last
        if g.return_before is not None
    ]
    states, errors = Counter(d.state for d in devices), Counter(_kind(d) for d in devices if d.last_error)
    worst_first = sorted(
        devices, key=lambda d: (not d.last_error, get_args(State).index(d.state), not d.stale)
    )
    write_page(
        path,
        "fleet.html.jinja",
        name=name,
        made=f"{datetime.fromtimestamp(now, UTC):%Y-%m-%d %H:%M} UTC",
        total=len(devices),
        counts={
            "current": states["current"],
            "error": errors.total(),
            "stale": sum(d.stale for d in devices),
            "pinned": sum(d.pinned for d in devices),
            "set aside": sum(bool(d.set_aside) for d in devices),
        },
        charts={
            "On the board": {state: states[state] for state in reversed(get_args(State))},
            "Last seen": _binned(hours, _AGES, "longer ago") | {"never": len(devices) - len(hours)},
            "The last update, against the policy before": _binned(gains, _GAINS, "over 20% better")
            | {"a first policy": len(last) - len(gains), "none yet": len(devices) - len(last)},
        },
        errors=errors.most_common(_MOST_ERRORS),
        rows=list(map(_row, worst_first)),
    )


def _binned(
    values: Sequence[float], limits: dict[str, float] | dict[str, int], beyond: str
) -> dict[str, int]:
    counts = Counter(bisect([*limits.values()], value) for value in values)
    return {name: counts[place] for place, name in enumerate([*limits, beyond])}


def _kind(device: DeviceStatus) -> str:
    """Its error, without what is particular to it, so that like errors are counted together."""
    text = str(device.last_error)
    for particular in filter(None, (device.port, device.chip_id)):
        text = text.replace(particular, "…")
    return re.sub(rf"\b[0-9a-f]{{12,}}\b|(?<!\w){re.escape(device.id)}(?!\w)", "…", text)


def _row(device: DeviceStatus) -> list[object]:
    marks = {
        "error": device.last_error,
        "stale": device.stale,
        "pinned": device.pinned,
        "set aside": device.set_aside,
    }
    return [
        device.id,
        device.state,
        ", ".join(mark for mark, holds in marks.items() if holds),
        device.last_seen or "",
        device.readings,
        device.set_aside,
        "".join("+" if gate.passed else "-" for gate in device.gates),
        float(f"{device.gates[-1].mean_return:.4g}") if device.gates else "",
        device.policy_id or "",
        device.last_error or "",
    ]
