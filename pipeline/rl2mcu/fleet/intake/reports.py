"""Reports: JSON objects that each give a device, a time and some values."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from rl2mcu.envs.readings import UNNAMED
from rl2mcu.fleet.intake.columns import expected_columns, take_columns
from rl2mcu.fleet.intake.storing import store_values
from rl2mcu.fleet.store.database import Store
from rl2mcu.fleet.store.records import Device, Newcomer
from rl2mcu.progress import log
from rl2mcu.tables.table import name_key
from rl2mcu.tables.times import parse_time
from rl2mcu_device.errors import InputError

_PLAIN_SECONDS = (1e8, 5e9)
_MOST_COLUMNS = 256
_MOST_NOTES = 100
_ENVELOPE = ("device", "time", "values")


class Served(msgspec.Struct):
    stored: int = 0
    repeated: int = 0
    bad: int = 0
    set_aside: int = 0

    def text(self) -> str:
        others = f"{self.repeated:,} were repeats and {self.bad:,} were bad"
        return f"Stored {self.stored:,} reports; {others}." + f" {self.set_aside:,} were set aside." * bool(
            self.set_aside
        )


class Reports:
    """`fields` gives the dotted path to the device, the time, an object of `values`, or any one column."""

    def __init__(
        self, store: Store, newcomer: Newcomer, fields: Mapping[str, str], columns: Sequence[str]
    ) -> None:
        self._store, self._newcomer, self.served = store, newcomer, Served()
        self._paths = {name: name for name in _ENVELOPE} | dict(fields)
        self._mapped = {name: path for name, path in fields.items() if name not in _ENVELOPE}
        self._wanted = {
            name.strip(): (own or name).strip() for name, _, own in (c.partition("=") for c in columns)
        }
        self._noted: set[str] = set()

    def take(self, where: str, text: str | bytes, sender: str | None = None) -> set[str]:
        """One report, or a list of them, inside a transaction. Gives the devices that it was from."""
        try:
            content = msgspec.json.decode(text)
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            self._leave_out(where, "it is nested too deeply." if isinstance(error, RecursionError) else error)
            return set()
        devices = set()
        for report in content if isinstance(content, list) and content else [content]:
            try:
                devices.add(self._take_one(report, sender))
            except (InputError, ValueError, OverflowError) as error:
                self._leave_out(where, error)
        return devices

    def _leave_out(self, where: str, why: object) -> None:
        log.warning("%s is left out: %s", where, why)
        self.served.bad += 1

    def _take_one(self, report: Any, sender: str | None) -> str:
        if not isinstance(report, dict):
            raise ValueError("a report is a JSON object.")
        name, when = _at(report, self._paths["device"]), _at(report, self._paths["time"])
        name = sender if name is None else name
        for key, part in (("device", name), ("time", when)):
            if type(part) not in (str, int, float):
                raise ValueError(f"it has no {self._paths[key]}. --field {key}=PATH says where that is.")
        is_plain = not isinstance(when, str) and _PLAIN_SECONDS[0] <= when < _PLAIN_SECONDS[1]
        millisecond = round(1000 * (when if is_plain else parse_time(str(when))))
        known = self._store.find(str(name))
        device = known or self._store.insert(str(name), self._latest_newcomer())
        try:
            values = self._values(report, device)
            names = take_columns(self._store, device, [*values])
        except (InputError, ValueError, OverflowError):
            if not known:
                self._store.delete(device)
            raise
        rows = [(millisecond, name, value) for name, value in zip(names, values.values(), strict=True)]
        taken = store_values(self._store, device, rows)
        self.served.stored += taken.stored
        self.served.set_aside += taken.set_aside
        self.served.repeated += not any(taken)
        if taken.set_aside:
            self._note(
                f"{device.id}: a report is set aside, since its time or a value is outside the limits."
            )
        return device.id

    def _latest_newcomer(self) -> Newcomer:
        """A shared policy may have been learnt since the service started."""
        start = self._newcomer
        return start._replace(
            policy=self._store.shared(start.recipe).get(Path(start.board_file).stem, start.policy)
        )

    def _values(self, report: dict[str, Any], device: Device) -> dict[str, float]:
        inner = _at(report, self._paths["values"])
        if not isinstance(inner, dict):
            inner = {key: value for key, value in report.items() if key not in self._paths.values()}
        given = {name: _at(report, path) for name, path in self._mapped.items()}
        read = self._keys_to_read(inner, device)
        given |= {name: inner[key] for name, key in read.items()}
        for key in inner.keys() - read.values():
            if isinstance(inner[key], int | float):
                self._note(f"The field {key[:60]!r} is not stored. --column names those that are.")
        values = {name: _number(name, value) for name, value in given.items() if value is not None}
        if not values:
            expected = (
                [*self._mapped.values(), *self._wanted.values()] or expected_columns(device) or [UNNAMED]
            )
            raise ValueError(f"it has no {' or '.join(expected)}. --column or --field says where values are.")
        if len(values) > _MOST_COLUMNS:
            raise ValueError(f"it has more than {_MOST_COLUMNS} values.")
        return values

    def _keys_to_read(self, inner: dict[str, Any], device: Device) -> dict[str, str]:
        """By column: those that were asked for; else the device's own; else `value`; else every number."""
        wanted = (
            self._wanted
            if self._wanted or self._mapped
            else {name: name for name in expected_columns(device)}
        )
        if inner.keys() == {*wanted.values()}:
            return wanted
        keys = {name_key(key): key for key in inner}
        found = {name: keys[name_key(key)] for name, key in wanted.items() if name_key(key) in keys}
        if found or self._wanted or self._mapped:
            return found
        if UNNAMED in keys:
            return {UNNAMED: keys[UNNAMED]}
        return {
            key: key for key, value in inner.items() if isinstance(value, int | float) and key.isprintable()
        }

    def _note(self, text: str) -> None:
        """Once, since each report would repeat it."""
        if text not in self._noted and len(self._noted) < _MOST_NOTES:
            self._noted.add(text)
            log.warning(text)


def _at(report: Any, path: str) -> Any:
    """None if there is nothing at the path. A number in it is a place in a list."""
    if path in report:
        return report[path]
    for key in path.split("."):
        if isinstance(report, list) and key.isdecimal() and int(key) < len(report):
            report = report[int(key)]
        else:
            report = report.get(key) if isinstance(report, dict) else None
    return report


def _number(name: str, value: Any) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError):
        pass
    raise ValueError(
        f"its {name} is {value[:60] if isinstance(value, str) else type(value).__name__!r}, not a number."
    )
