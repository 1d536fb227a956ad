"""The tables of a fleet's database, and how those of an earlier format become them."""

import json
import sqlite3
import time
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from rl2mcu.envs.readings import UNNAMED
from rl2mcu.envs.task_files import FIRST_HEADERS
from rl2mcu.fleet.recipe import encode_recipe, recipe_in
from rl2mcu.fleet.store.records import LATEST_SECONDS, Policy
from rl2mcu.fleet.task import firmware_side, open_task

FORMAT_VERSION = 2

_OF_A_DEVICE = "device INTEGER NOT NULL REFERENCES devices ON DELETE CASCADE"
_TABLES = (
    """CREATE TABLE devices (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL,
        key TEXT NOT NULL UNIQUE,
        board TEXT NOT NULL,
        board_file TEXT,
        trust TEXT NOT NULL DEFAULT '',
        recipe_number INTEGER NOT NULL REFERENCES recipes,
        revision INTEGER NOT NULL DEFAULT 0,
        policy_id TEXT,
        policy_folder TEXT,
        constants TEXT,
        earlier TEXT NOT NULL DEFAULT '[]',
        pinned INTEGER NOT NULL DEFAULT 0,
        columns TEXT NOT NULL DEFAULT '[]',
        readings INTEGER NOT NULL DEFAULT 0,
        set_aside INTEGER NOT NULL DEFAULT 0,
        new_readings INTEGER NOT NULL DEFAULT 0,
        new_seconds REAL NOT NULL DEFAULT 0,
        last_arrival INTEGER,
        last_reading INTEGER,
        updates INTEGER NOT NULL DEFAULT 0,
        steps INTEGER NOT NULL DEFAULT 0,
        checkpoint TEXT,
        splits TEXT NOT NULL DEFAULT '[]',
        training_error TEXT,
        port TEXT,
        chip_id TEXT,
        firmware_id TEXT,
        firmware_constants TEXT,
        synced_policy_id TEXT,
        running_policy_id TEXT,
        checked_at REAL,
        sync_error TEXT
    )""",
    "CREATE INDEX chips ON devices (chip_id) WHERE chip_id IS NOT NULL",
    "CREATE TABLE recipes (recipe_number INTEGER PRIMARY KEY, recipe TEXT NOT NULL UNIQUE)",
    f"""CREATE TABLE readings (
        {_OF_A_DEVICE}, millisecond INTEGER NOT NULL, name TEXT NOT NULL, value REAL NOT NULL,
        PRIMARY KEY (device, millisecond, name)
    ) WITHOUT ROWID""",
    f"""CREATE TABLE set_aside (
        {_OF_A_DEVICE}, millisecond INTEGER NOT NULL, name TEXT NOT NULL, value REAL NOT NULL,
        PRIMARY KEY (device, millisecond, name, value)
    ) WITHOUT ROWID""",
    f"""CREATE TABLE gates (
        {_OF_A_DEVICE}, version INTEGER NOT NULL, time REAL, policy_id TEXT,
        mean_return REAL NOT NULL, return_before REAL,
        PRIMARY KEY (device, version)
    ) WITHOUT ROWID""",
    # Every policy that a board may have been flashed with.
    """CREATE TABLE exports (
        policy_id TEXT NOT NULL, constants TEXT NOT NULL, PRIMARY KEY (policy_id, constants)
    ) WITHOUT ROWID""",
    """CREATE TABLE shared (
        recipe TEXT NOT NULL, target TEXT NOT NULL,
        policy_id TEXT NOT NULL, folder TEXT NOT NULL, constants TEXT NOT NULL,
        PRIMARY KEY (recipe, target)
    )""",
)


def bring_up_to_date(sql: sqlite3.Connection, version: int, fleet: Path) -> None:
    """All in the caller's one transaction, and with no file touched, so that a kill changes nothing."""
    old = ("devices", "readings", "policies") if version == 1 else ()
    for table in old:
        sql.execute(f"ALTER TABLE {table} RENAME TO {table}_1")
    for statement in _TABLES:
        sql.execute(statement)
    if version == 1:
        _copy_format_1(sql, fleet)
    for table in reversed(old):
        sql.execute(f"DROP TABLE {table}_1")
    sql.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _copy_format_1(sql: sqlite3.Connection, fleet: Path) -> None:
    """It had one unnamed column, scored by cost, and trained on all that came before `trained_until`."""
    for (text,) in sql.execute("SELECT DISTINCT recipe FROM devices_1").fetchall():
        with closing(open_task(recipe_in(text), None, training=False)) as env:
            constants = firmware_side(recipe_in(text), env).constants
        names = {"old": text, "recipe": encode_recipe(recipe_in(text)), "constants": constants}
        sql.execute("INSERT OR IGNORE INTO recipes (recipe) VALUES (:recipe)", names)
        sql.execute(
            """INSERT INTO devices (
                number, id, key, board, recipe_number, policy_id, policy_folder, constants, columns,
                new_readings, new_seconds, updates, steps, checkpoint, splits,
                port, chip_id, firmware_constants, synced_policy_id, running_policy_id
            ) SELECT
                number, id, id, board, (SELECT recipe_number FROM recipes WHERE recipe = :recipe),
                policy_id, policy_folder, :constants, CASE WHEN readings THEN :columns ELSE '[]' END,
                readings - readings_at_update, 60 * (readings - readings_at_update), updates, steps,
                CASE WHEN updates THEN printf('devices/%s/%06d/checkpoint.npz', id, updates) END,
                CASE WHEN updates THEN printf('[[0, %d, 0]]', 60 * trained_until - 1) ELSE '[]' END,
                port, chip_id, CASE WHEN coalesce(chip_id, synced_policy_id) NOTNULL THEN :constants END,
                synced_policy_id, synced_policy_id
            FROM devices_1 WHERE recipe = :old""",
            names | {"columns": json.dumps([UNNAMED])},
        )
    latest = {"name": UNNAMED, "latest": 1000 * (time.time() + LATEST_SECONDS)}
    for table, comparison in (("readings", "<="), ("set_aside", ">")):
        rows = (
            f"SELECT device, millisecond, :name, value FROM readings_1 WHERE millisecond {comparison} :latest"
        )
        sql.execute(f"INSERT INTO {table} {rows}", latest)
    sql.execute(f"UPDATE devices SET {RECOUNT}")
    sql.execute("UPDATE devices SET last_arrival = last_reading")
    sql.execute(
        "INSERT INTO gates SELECT device, version, NULL, policy_id, -cost, -cost_before FROM policies_1"
    )
    _find_earlier_policies(sql, fleet)


RECOUNT = """
    readings = (SELECT count(DISTINCT millisecond) FROM readings WHERE device = number),
    set_aside = (SELECT count(DISTINCT millisecond) FROM set_aside WHERE device = number),
    last_reading = (SELECT max(millisecond) FROM readings WHERE device = number)"""


def _find_earlier_policies(sql: sqlite3.Connection, fleet: Path) -> None:
    """Format 1 did not record a device's starter. It is the one for the same board and settings."""

    @cache
    def built_for(folder: str) -> tuple[bytes, ...] | None:
        with suppress(OSError):
            return tuple(
                (fleet / folder / "bundle" / name).read_bytes() for name in ("board.toml", *FIRST_HEADERS)
            )
        return None

    starters = {}
    for manifest in fleet.glob("starters/*/bundle/manifest.json"):
        with suppress(ValueError, KeyError):
            folder = manifest.parents[1].relative_to(fleet).as_posix()
            starters[built_for(folder)] = json.loads(manifest.read_bytes())["policy_id"], folder
    devices = sql.execute("SELECT number, id, policy_id, policy_folder, constants FROM devices").fetchall()
    for number, name, policy_id, folder, constants in devices:
        query = "SELECT policy_id, version FROM gates WHERE device = ? AND policy_id NOTNULL ORDER BY version"
        own = [(each, f"devices/{name}/{version:06}") for each, version in sql.execute(query, [number])]
        starter = starters.get(built_for(folder))
        policies = [Policy(*each, constants) for each in ([starter] if starter else []) + own]
        ids = {policy_id, *(each.policy_id for each in policies)}
        sql.executemany("INSERT OR IGNORE INTO exports VALUES (?, ?)", [(each, constants) for each in ids])
        earlier = [each for each in policies if each.folder != folder and built_for(each.folder)]
        sql.execute("UPDATE devices SET earlier = ? WHERE number = ?", [json.dumps(earlier), number])
