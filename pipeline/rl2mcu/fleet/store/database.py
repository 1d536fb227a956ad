"""The fleet's SQLite database. A change to a device has happened once its transaction commits."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rl2mcu.fleet.store.names import device_id, device_key
from rl2mcu.fleet.store.readings import ReadingTables
from rl2mcu.fleet.store.records import Device, Gate, Newcomer, Policy
from rl2mcu.fleet.store.schema import FORMAT_VERSION, bring_up_to_date
from rl2mcu_device.errors import InputError, UnavailableError

DATABASE = "fleet.sqlite"

_PATIENCE_SECONDS = 120
_EARLIER_POLICIES = 5
_SELECT_DEVICES = f"SELECT {', '.join(Device._fields)} FROM devices JOIN recipes USING (recipe_number)"


class Store:
    """For one thread."""

    def __init__(self, folder: Path, create: bool = False) -> None:
        self.folder, path = folder, folder / DATABASE
        if not create and not path.is_file():
            raise InputError(f"{folder} is not a fleet.\n  Start one with: rl2mcu fleet add DIR DEVICE")
        folder.mkdir(parents=True, exist_ok=True)
        try:
            self._sql = sqlite3.connect(path, timeout=_PATIENCE_SECONDS, isolation_level=None)
            self._sql.execute("PRAGMA foreign_keys = ON")
            if self._version() < FORMAT_VERSION:
                with self.transaction():
                    # Another command may have done it meanwhile.
                    if (version := self._version()) < FORMAT_VERSION:
                        bring_up_to_date(self._sql, version, folder)
        except sqlite3.DatabaseError as error:
            raise InputError(f"cannot open {path}: {error}.") from error
        if (version := self._version()) > FORMAT_VERSION:
            raise InputError(
                f"{folder} has fleet format {version}, and this rl2mcu reads up to {FORMAT_VERSION}. "
                "Upgrade rl2mcu."
            )
        self.readings = ReadingTables(self._sql)

    def close(self) -> None:
        self._sql.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """No other process writes meanwhile, so it is also the lock on the fleet's files."""
        try:
            self._sql.execute("BEGIN IMMEDIATE")
            with self._sql:
                yield
        except sqlite3.OperationalError as error:
            raise UnavailableError(f"cannot write to {self.folder / DATABASE}: {error}.") from error

    def devices(self, where: str = "1", *values: object) -> list[Device]:
        rows = self._sql.execute(f"{_SELECT_DEVICES} WHERE {where} ORDER BY id", values)
        return list(map(Device._make, rows))

    def chosen(self, names: Sequence[str]) -> list[Device]:
        """These devices or, with no names, all."""
        return (
            list(dict.fromkeys(map(self.device, [names] if isinstance(names, str) else names)))
            or self.devices()
        )

    def find(self, typed: str) -> Device | None:
        row = self._sql.execute(f"{_SELECT_DEVICES} WHERE key = ?", [device_key(typed)]).fetchone()
        return row and Device._make(row)

    def device(self, typed: str) -> Device:
        if (device := self.find(typed)) is None:
            raise InputError(f"{self.folder} has no device {typed}.\n  Register it with `rl2mcu fleet add`.")
        return device

    def insert(self, typed: str, newcomer: Newcomer) -> Device:
        *hardware, recipe, policy = newcomer
        columns = "id, key, board, board_file, trust, recipe_number, policy_id, policy_folder, constants"
        row = device_id(typed), device_key(typed), *hardware, self._number_of(recipe), *(policy or [None] * 3)
        self._sql.execute(f"INSERT INTO devices ({columns}) VALUES ({', '.join('?' * len(row))})", row)
        return self.device(typed)

    def update(self, device: Device, **columns: str | float | None) -> None:
        if isinstance(recipe := columns.pop("recipe", None), str):
            columns["recipe_number"] = self._number_of(recipe)
        settings = ", ".join(f"{name} = ?" for name in columns)
        self._sql.execute(
            f"UPDATE devices SET {settings} WHERE number = ?", [*columns.values(), device.number]
        )

    def delete(self, device: Device) -> None:
        self._sql.execute("DELETE FROM devices WHERE number = ?", [device.number])

    def give_policy(
        self, device: Device, policy: Policy | None, earlier: Sequence[Policy] | None = None
    ) -> None:
        """Unless `earlier` is given, the one that it had is kept for a rollback, if it would still suit."""
        if earlier is None:
            earlier = [
                each
                for each in device.policies
                if policy and each.constants == policy.constants and each != policy
            ]
        policy_id, folder, constants = policy or [None] * 3
        self.update(
            device,
            policy_id=policy_id,
            policy_folder=folder,
            constants=constants,
            earlier=json.dumps(earlier[-_EARLIER_POLICIES:]),
            revision=device.revision + 1,
        )

    def recipes(self) -> list[str]:
        """Those that some device has."""
        query = "SELECT recipe FROM recipes WHERE recipe_number IN (SELECT recipe_number FROM devices)"
        return [text for (text,) in self._sql.execute(query)]

    def add_gate(self, device: Device, gate: Gate) -> None:
        self._sql.execute("INSERT INTO gates VALUES (?, ?, ?, ?, ?, ?)", [device.number, *gate])

    def gates(self, device: Device, most: int) -> list[Gate]:
        """The latest, oldest first."""
        rows = self._sql.execute(
            """SELECT version, time, policy_id, mean_return, return_before FROM gates
            WHERE device = ? AND version > ? ORDER BY version""",
            [device.number, device.updates - most],
        )
        return list(map(Gate._make, rows))

    def add_exports(self, exports: Iterable[tuple[str, str]]) -> None:
        """Each is a policy's id and its constants."""
        self._sql.executemany("INSERT OR IGNORE INTO exports VALUES (?, ?)", exports)

    def constants_of(self, policy_id: str) -> list[str]:
        """Empty for a policy that this fleet did not export."""
        rows = self._sql.execute("SELECT constants FROM exports WHERE policy_id = ?", [policy_id])
        return [constants for (constants,) in rows]

    def shared(self, recipe: str) -> dict[str, Policy]:
        """The policy that a recipe's devices share, for each target that it has been exported to."""
        query = "SELECT target, policy_id, folder, constants FROM shared WHERE recipe = ? ORDER BY rowid"
        return {target: Policy(*policy) for target, *policy in self._sql.execute(query, [recipe])}

    def share(self, recipe: str, policies: dict[str, Policy]) -> None:
        self._sql.execute("DELETE FROM shared WHERE recipe = ?", [recipe])
        rows = [(recipe, target, *policy) for target, policy in policies.items()]
        self._sql.executemany("INSERT INTO shared VALUES (?, ?, ?, ?, ?)", rows)

    def _number_of(self, recipe: str) -> int:
        self._sql.execute("INSERT OR IGNORE INTO recipes (recipe) VALUES (?)", [recipe])
        return int(self._sql.execute("SELECT rowid FROM recipes WHERE recipe = ?", [recipe]).fetchone()[0])

    def _version(self) -> int:
        return int(self._sql.execute("PRAGMA user_version").fetchone()[0])
