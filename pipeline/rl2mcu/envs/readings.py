"""What devices measured: read from a log, and laid out as an environment takes it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rl2mcu.progress import log
from rl2mcu.tables.table import Table, name_key, read_table, without_unit
from rl2mcu_device.errors import InputError

Doubles = NDArray[np.float64]
Readings = dict[str, Doubles]
"""`time`, in seconds since 1970 and in order, and then each column."""

UNNAMED = "value"
"""The column of a log or a report that does not say what it measures."""
VAGUE_NAMES = (UNNAMED, "reading", "state")

_TIMES = (
    *("timestamp", "datetime", "time", "date", "epoch", "unixtime"),
    *("ts", "created_at", "received_at", "last_changed", "t"),
)
_DEVICES = ("device", "device_id", "dev_eui", "eui", "mac", "entity_id", "sensor_id", "node_id", "node")


class Series(NamedTuple):
    """One column of one device, in order of time, with no time twice."""

    milliseconds: NDArray[np.int64]
    values: Doubles


Columns = dict[str, Series]


def read_log(
    path: Path,
    columns: Sequence[str] = (),
    *,
    usual: Sequence[str] = (),
    device_column: str | None = None,
    identify: Callable[[str], str] = str,
    is_wanted: Callable[[str], bool] | None = None,
) -> dict[str, Columns]:
    """The columns of each device that a log names, or of "" if it names none.

    One of `columns` may be NAME=HEADER. With none, those of the `usual` ones that the log has are read.
    `identify` gives one spelling for each device's name. A column of words is taken to name the devices,
    whatever it is called, if one of them `is_wanted`.
    """
    table = read_table(path)
    clock = _time_columns(table)
    named = table.column(device_column) if device_column else table.find(*_DEVICES)
    if named is None and is_wanted:
        words = (at for at in range(table.width) if at not in clock and table.is_remarks(at))
        named = next((at for at in words if any(map(is_wanted, {*table.texts(at)}))), None)
    chosen = _chosen(table, columns, usual, (*clock, named))
    seconds, values = table.times(*clock), table.numbers(list(chosen.values()), blanks=True)
    for at, column in zip(chosen.values(), values.T, strict=True):
        if np.isnan(column).all():
            raise InputError(
                f"{table.name} has no reading in its column {table.header[at] if table.header else at + 1!r}."
            )
    (rows,) = np.nonzero(~np.isnan(values).all(axis=1))
    for faults, fault in ((np.isnan(seconds), "has no time"), (np.isinf(values).any(axis=1), "is infinite")):
        if faults[rows].any():
            raise InputError(f"{table.where(rows[faults[rows].argmax()])}: the reading {fault}.")
    if blanks := len(values) - len(rows):
        log.info(f"{table.name}: {blanks:,} rows have no reading, and are left out.")
    rows = rows[np.argsort(seconds[rows], kind="stable")]
    groups = (
        {"": rows} if named is None or named in chosen.values() else _by_device(table, named, rows, identify)
    )
    return {
        device: {
            name: _series(table, filled, seconds, column)
            for name, column in zip(chosen, values.T, strict=True)
            if len(filled := own[~np.isnan(column[own])])
        }
        for device, own in groups.items()
    }


def aligned(columns: Mapping[str, Series]) -> tuple[Readings, int]:
    """A row for each time from when every column has begun, and how many gaps a last value had to fill."""
    times = np.unique(np.concatenate([series.milliseconds for series in columns.values()]))
    times = times[times >= max(series.milliseconds[0] for series in columns.values())]
    readings, filled = {"time": times / 1000}, 0
    for name, series in columns.items():
        latest = np.searchsorted(series.milliseconds, times, "right") - 1
        readings[name] = series.values[latest]
        filled += int(np.count_nonzero(series.milliseconds[latest] != times))
    return readings, filled


def _time_columns(table: Table) -> tuple[int, ...]:
    day, clock = table.find("date"), table.find("time")
    if day is not None and clock is not None and table.find("timestamp", "datetime") is None:
        return day, clock
    if not table.header and table.width == 2:
        return (0,)
    return (table.column(*_TIMES),)


def _chosen(
    table: Table, columns: Sequence[str], usual: Sequence[str], taken: Sequence[int | None]
) -> dict[str, int]:
    """By the name that each is to have."""
    if columns:
        pairs = [_named_column(table, typed) for typed in columns]
        if len(dict(set(pairs))) < len(set(pairs)):
            raise InputError("--column gives one name to two columns.")
        return dict(pairs)
    if not table.header:
        return {UNNAMED: 1}
    others = [at for at, name in enumerate(table.header) if name and at not in taken]
    chosen = {name: at for name in usual if (at := table.find(name)) is not None}
    if not chosen and (at := table.find(*VAGUE_NAMES)) is not None:
        chosen = {without_unit(table.header[at]): at}
    if len(others) > 1:
        others = [at for at in others if at in chosen.values() or not table.is_remarks(at)] or others
    if not chosen and len(others) != 1:
        choices = ", ".join(table.header[at] for at in others[:40]) or "it has only times"
        raise InputError(f"say which columns of {table.name} hold the readings, with --column: {choices}.")
    chosen = chosen or {table.header[others[0]]: others[0]}
    if unread := [table.header[at] for at in others if at not in chosen.values()]:
        read = ", ".join(table.header[at] for at in chosen.values())
        log.info(
            f"{table.name}: the readings are {read}, not {', '.join(unread[:40])}. --column chooses others."
        )
    return chosen


def _named_column(table: Table, typed: str) -> tuple[str, int]:
    name, _, header = typed.partition("=")
    if header and typed not in table.header:
        return name.strip(), table.column(header)
    return (UNNAMED if name_key(typed) == UNNAMED else typed.strip()), table.column(typed)


def _by_device(
    table: Table, column: int, rows: NDArray[np.intp], identify: Callable[[str], str]
) -> dict[str, NDArray[np.intp]]:
    cells, names, groups = table.texts(column), {}, dict[str, list[int]]()
    if not any(cells):
        return {"": rows}
    for row in rows.tolist():
        if cells[row] not in names:
            try:
                names[cells[row]] = identify(cells[row])
            except InputError as error:
                raise InputError(f"{table.where(row)}: {error}") from error
        groups.setdefault(names[cells[row]], []).append(row)
    return {name: np.array(own) for name, own in groups.items()}


def _series(table: Table, rows: NDArray[np.intp], seconds: Doubles, values: Doubles) -> Series:
    milliseconds = np.round(1000 * seconds[rows]).astype(np.int64)
    is_repeat = np.append(False, np.diff(milliseconds) == 0)
    if len(clashes := np.flatnonzero(is_repeat[1:] & (np.diff(values[rows]) != 0))):
        first, second = rows[clashes[0] :][:2]
        raise InputError(
            f"{table.where(second)}: the reading is {values[second]:g}, "
            f"but {table.where(first)} gives {values[first]:g} for the same time."
        )
    return Series(milliseconds[~is_repeat], values[rows][~is_repeat])
