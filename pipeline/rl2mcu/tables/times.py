"""Dates and times as they are spelled in a cell, as seconds since 1970. One with no zone is taken as UTC."""

import math
import re
from array import array
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime

import numpy as np
from numpy.typing import NDArray

from rl2mcu.tables.numbers import Notation, is_blank, is_number

_DAY = 86_400
_CLOCK = re.compile(
    r"(?:(?<=\d)t|(?<![\d:]))(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?:(?P<half>[ap])\.?m\b\.?)?"
    r"\s*(?P<zone>(?:z|utc|gmt)?(?:\s*(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?)"
)
_NUMERIC_DATE = re.compile(r"(\d{1,4})([-/.]) ?(\d{1,2})\2 ?(\d{1,4})\.?")
_NAMED_MONTH = re.compile(r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b", re.IGNORECASE)
_COMPACT = re.compile(r"((?:19|20)\d{6})(\d{4}|\d{6})?")
_SPREADSHEET_DAYS = range(32_874, 73_051)
"""1990 to 2099, as a spreadsheet counts days."""
_SPREADSHEET_1970 = 25_569
_ORDERS = ("dmy", "mdy", "ymd")
_ADVICE = "Write times as 2024-01-31 17:05:00, or as seconds since 1970"


class TimeError(ValueError):
    """Its message is a sentence about the cell, which is the `row`th."""

    def __init__(self, row: int, cell: str, fault: str) -> None:
        super().__init__(f"{cell.strip()[:60]!r} {fault}. {_ADVICE}.")
        self.row = row


def is_time(cell: str) -> bool:
    text = cell.strip().lower()
    has_date = _NUMERIC_DATE.match(text) or re.match(r"\d{8}t\d{4}", text)
    return bool(has_date or _CLOCK.match(text) or (_NAMED_MONTH.search(text) and _is_named_date(text)))


def parse_time(text: str) -> float:
    """One time alone. Raises ValueError if it is blank, wrong or ambiguous."""
    if ":" in text:
        # The usual spelling, without the cost of a column.
        with suppress(ValueError):
            return _iso(text)[0]
    if math.isnan(seconds := float(parse_times([text], Notation())[0])):
        raise TimeError(0, text, "is not a time")
    return seconds


def parse_times(cells: Iterable[str], notation: Notation) -> NDArray[np.float64]:
    """A column of times, with NaN for a blank. The whole column decides whether the day or month is first."""
    seconds, day_numbers = array("d"), array("l")
    days = _Days()
    first_zoned: bool | None = None
    first_serial: tuple[int, str] | None = None
    for row, cell in enumerate(cells):
        text, day, zoned = cell.strip(), "", None
        try:
            if is_blank(text) or text.lower() == "nan":
                moment = math.nan
            elif compact := _COMPACT.fullmatch(text):
                moment, zoned = _iso(f"{compact[1]}T{compact[2] or '0000'}")
            elif ":" not in text and is_number(text):
                count = notation.parse(text)
                if math.isfinite(count) and int(count) in _SPREADSHEET_DAYS:
                    first_serial = first_serial or (row, cell)
                    moment = round((count - _SPREADSHEET_1970) * _DAY)
                else:
                    moment = _epoch(count)
            else:
                day, moment, zoned = _spelled(text)
        except ValueError as error:
            raise TimeError(row, cell, "is not a date and time") from error
        if zoned is not None:
            first_zoned = zoned if first_zoned is None else first_zoned
            if zoned != first_zoned:
                fault = (
                    "has a time zone, and earlier rows have none" if zoned else "lacks the others' time zone"
                )
                raise TimeError(row, cell, fault)
        seconds.append(moment)
        day_numbers.append(days.number(day, row, cell))
    times: NDArray[np.float64] = np.array(seconds) + days.starts()[np.array(day_numbers, np.intp)]
    if first_serial and not (times % _DAY > 0).any():
        raise TimeError(*first_serial, "could count days, as a spreadsheet does, or seconds")
    return times


class _Days:
    """The distinct dates of a column, and the orders of day, month and year that all of them allow."""

    def __init__(self) -> None:
        self._numbers = {"": 0}
        self._starts = {order: [0.0] for order in _ORDERS}
        self._first_cells = [(0, "")]

    def number(self, day: str, row: int, cell: str) -> int:
        if day not in self._numbers:
            readings = _readings(day)
            if not readings:
                raise TimeError(row, cell, "is not a date and time")
            self._starts = {order: starts for order, starts in self._starts.items() if order in readings}
            if not self._starts:
                raise TimeError(row, cell, "has its day and month in another order than earlier rows")
            for order, starts in self._starts.items():
                starts.append((readings[order] - date(1970, 1, 1)).days * _DAY)
            self._numbers[day] = len(self._numbers)
            self._first_cells.append((row, cell))
        return self._numbers[day]

    def starts(self) -> NDArray[np.float64]:
        readings = np.array(list(self._starts.values()))
        for number in np.flatnonzero(np.ptp(readings, axis=0))[:1]:
            days = " or ".join(
                np.unique(readings[:, number].astype("datetime64[s]").astype("datetime64[D]")).astype(str)
            )
            row, cell = self._first_cells[number]
            raise TimeError(row, cell, f"could be {days}, and no other row says which")
        return np.asarray(readings[0])


def _iso(text: str) -> tuple[float, bool]:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), moment.tzinfo is not None


def _epoch(count: float) -> float:
    """In seconds, milliseconds, microseconds or nanoseconds: only one gives a year from 1973 to 2128."""
    for unit in (1, 1e3, 1e6, 1e9):
        if 1e8 <= count / unit < 5e9:
            return count / unit
    raise ValueError(count)


def _spelled(text: str) -> tuple[str, float, bool]:
    """The date if it is still to be read, the seconds to add to it, and whether a zone was given."""
    try:
        return "", *_iso(text)
    except ValueError:
        text = text.lower()
    clock = _CLOCK.search(text)
    if clock is None:
        return text, 0, False
    hour, minute = int(clock["hour"]), int(clock["minute"])
    second = float((clock["second"] or "0").replace(",", "."))
    day = f"{text[: clock.start()]} {text[clock.end() :]}".strip(" ,_")
    if not day or hour > (12 if clock["half"] else 24) or minute > 59 or second >= 61:
        raise ValueError(text)
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    offset = (int(clock["hours"] or 0) * 60 + int(clock["minutes"] or 0)) * (
        -1 if clock["sign"] == "-" else 1
    )
    return day, (hour * 60 + minute - offset) * 60 + second, bool(clock["zone"])


def _readings(day: str) -> dict[str, date]:
    """What the date is in each order of day, month and year that makes sense of it."""
    numeric = _NUMERIC_DATE.fullmatch(day)
    if numeric is None:
        named = _named_date(day)
        return dict.fromkeys(_ORDERS, named) if named else {}
    first, mark, middle, last = numeric.groups()
    if len(first) == 4:
        whole = _date(first, middle, last)
        return dict.fromkeys(_ORDERS, whole) if whole else {}
    readings = {
        "dmy": _date(last, middle, first),
        "mdy": _date(last, first, middle) if mark != "." else None,
        "ymd": _date(first, middle, last) if mark == "-" else None,
    }
    return {order: reading for order, reading in readings.items() if reading}


def _date(year: str, month: str, day: str) -> date | None:
    try:
        return datetime.strptime(f"{year} {month} {day}", "%Y %m %d" if len(year) > 2 else "%y %m %d").date()
    except ValueError:
        return None


def _is_named_date(text: str) -> bool:
    return _named_date(_CLOCK.sub(" ", text)) is not None


def _named_date(day: str) -> date | None:
    from dateutil.parser import parse

    if not _NAMED_MONTH.search(day):
        return None
    try:
        # A part that is left out would be taken from the default, so two defaults must agree.
        readings = {
            parse(day, default=default).date() for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        }
    except (ValueError, OverflowError):
        return None
    return readings.pop() if len(readings) == 1 else None
