"""The tables of readings: those that are learnt from, and those that were set aside."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Literal

import numpy as np

from rl2mcu.envs.readings import Columns, Series
from rl2mcu.fleet.store.records import Device
from rl2mcu.fleet.store.schema import RECOUNT

Value = tuple[int, str, float]
"""A millisecond, a column's name, and what was measured."""
Table = Literal["readings", "set_aside"]
ALL_TIME = (-(2**62), 2**62)

_DAY = 86_400_000


class ReadingTables:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def between(self, table: Table, device: Device, span: tuple[int, int] = ALL_TIME) -> list[Value]:
        query = (
            f"SELECT millisecond, name, value FROM {table} WHERE device = ? AND millisecond BETWEEN ? AND ?"
        )
        return self._sql.execute(query, [device.number, *span]).fetchall()

    def insert(self, table: Table, device: Device, values: Iterable[Value]) -> None:
        self._sql.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({device.number}, ?, ?, ?)", values)

    def remove(self, table: Table, device: Device, values: Iterable[Value]) -> None:
        where = f"device = {device.number} AND millisecond = ? AND name = ? AND value = ?"
        self._sql.executemany(f"DELETE FROM {table} WHERE {where}", values)

    def rename(self, device: Device, old: str, new: str) -> None:
        for table in ("readings", "set_aside"):
            statement = f"UPDATE {table} SET name = ? WHERE device = ? AND name = ?"
            self._sql.execute(statement, [new, device.number, old])

    def names(self, device: Device) -> set[str]:
        query = (
            "SELECT name FROM readings WHERE device = ?1 UNION SELECT name FROM set_aside WHERE device = ?1"
        )
        return {name for (name,) in self._sql.execute(query, [device.number])}

    def recount(self, device: Device) -> None:
        self._sql.execute(f"UPDATE devices SET {RECOUNT} WHERE number = ?", [device.number])

    def snapshot(self, device: Device) -> bytes:
        """The last days that have readings, as a database of their own. Python need not touch each row."""
        since = ALL_TIME[1]
        for _ in range(device.settings.history_days):
            query = "SELECT max(millisecond) FROM readings WHERE device = ? AND millisecond < ?"
            if (latest := self._sql.execute(query, [device.number, since]).fetchone()[0]) is None:
                break
            since = latest - latest % _DAY
        self._sql.execute("ATTACH ':memory:' AS snapshot")
        try:
            self._sql.execute(
                """CREATE TABLE snapshot.history AS SELECT millisecond, name, value FROM readings
                WHERE device = ? AND millisecond >= ? ORDER BY millisecond""",
                [device.number, since],
            )
            return self._sql.serialize(name="snapshot")
        finally:
            self._sql.execute("DETACH snapshot")


def columns_in(snapshot: bytes, names: Sequence[str]) -> Columns:
    """Those of the names that have any readings."""
    with closing(sqlite3.connect(":memory:")) as sql:
        sql.deserialize(snapshot)
        query = "SELECT millisecond, value FROM history WHERE name = ? ORDER BY rowid"
        tables = {name: np.array(sql.execute(query, [name]).fetchall()) for name in names}
    return {
        name: Series(rows[:, 0].astype(np.int64), rows[:, 1]) for name, rows in tables.items() if len(rows)
    }
