"""fleet-1.zip is a fleet of format 1, whose one device has had 600 readings and one update."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from rl2mcu import Bundle, Fleet, bench_bundle, board_status, emulate_bundle, package_bundle
from support.fleets import A, B, quick_recipe, readings, write_log


@pytest.fixture
def fleet(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("fleet-1.zip"), tmp_path / "fleet")
    with Fleet(tmp_path / "fleet") as fleet:
        yield fleet


def test_a_fleet_of_format_1_opens_with_its_readings_and_its_policy(fleet, tmp_path):
    (device,) = fleet.status()
    assert (device.id, device.readings, device.updates) == (A, 600, 1)
    assert fleet.ingest(A, write_log(tmp_path / "log.csv", readings(1, 0, 601))) == 1
    result = bench_bundle(device.bundle)
    assert (result.ok, result.policy_id) == (True, device.policy_id)


def test_a_fleet_of_format_1_trains_on(fleet, tmp_path):
    (before,) = fleet.status()
    fleet.ingest(A, write_log(tmp_path / "log.csv", readings(1, 600, 700)))
    assert fleet.train()[0].outcome in ("replaced", "kept")
    assert fleet.status()[0].steps > before.steps > 0


def test_it_learns_its_old_readings_again_under_a_new_recipe(fleet, tmp_path):
    fleet.add(A, recipe=quick_recipe(tmp_path))
    assert fleet.train()[0].outcome in ("replaced", "kept")


def rows(fleet, query):
    with closing(sqlite3.connect(fleet.folder / "fleet.sqlite")) as database, database:
        return database.execute(query).fetchall()


def test_it_keeps_its_history_and_can_be_rolled_back_exported_and_packaged(fleet, tmp_path):
    ((policy_id, cost, cost_before),) = rows(fleet, "SELECT policy_id, cost, cost_before FROM policies")
    ((gate,),) = [device.gates for device in fleet.status()]
    assert (gate.policy_id, gate.mean_return, gate.return_before) == (policy_id, -cost, -cost_before)
    package = package_bundle(fleet.status()[0].bundle, tmp_path / "library")
    assert "sensor_act(" in (package.folder / "examples/sensor_node/sensor_node.ino").read_text()
    assert fleet.export(A, tmp_path / "out").manifest.rung == "tflite"
    fleet.rollback(A)
    assert Path(fleet.status()[0].bundle) == next(fleet.folder.glob("starters/*/bundle"))


def test_a_board_with_its_starter_is_streamed_to_by_it_and_by_a_new_fleet(fleet, tmp_path):
    with emulate_bundle(Bundle.open(next(fleet.folder.glob("starters/*/bundle")))) as board:
        for each, name in ((fleet, A), (Fleet(tmp_path / "new"), B)):
            device = each.add(name, port=board.port)
            assert [synced.outcome for synced in each.sync()] == ["updated"]
            assert board_status(board.port).policy_id == device.policy_id


def test_its_reading_from_the_future_is_set_aside_and_a_shared_chip_is_reported(fleet):
    rows(fleet, "INSERT INTO readings SELECT number, 2082758400000, 20 FROM devices")
    rows(fleet, "UPDATE devices SET readings = 601, chip_id = 'c0ffee', synced_policy_id = policy_id")
    kept = "board, recipe, policy_id, policy_folder, chip_id, synced_policy_id"
    rows(fleet, f"INSERT INTO devices (id, {kept}) SELECT '{B}', {kept} FROM devices")
    assert [(d.readings, d.set_aside, d.state) for d in fleet.status()] == [
        (600, 1, "shares a chip"),
        (0, 0, "shares a chip"),
    ]


KILLED_AT_EACH_STATEMENT = """
import os, shutil, sqlite3, sys
from itertools import count
import rl2mcu.fleet.fleet

def connect(*arguments, connect=sqlite3.connect, **settings):
    sql, seen = connect(*arguments, **settings), count()
    # With so small a cache, the file itself is half rewritten when the process dies.
    sql.execute("PRAGMA cache_size = 1")
    sql.set_trace_callback(lambda _: next(seen) == last and os.kill(os.getpid(), 9))
    return sql

sqlite3.connect = connect
for last in count():
    copy = shutil.copytree(sys.argv[1], f"{sys.argv[2]}/{last}")
    if not os.fork():
        rl2mcu.fleet.fleet.Store(rl2mcu.fleet.fleet.Path(copy))
        os._exit(0)
    if not os.wait()[1]:
        break
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it forks")
def test_kill_9_at_any_statement_of_the_migration_loses_nothing(fleet, tmp_path):
    stored, ((policy_id,),) = (
        rows(fleet, "SELECT millisecond, value FROM readings"),
        rows(fleet, "SELECT policy_id FROM devices"),
    )
    subprocess.run(
        [sys.executable, "-c", KILLED_AT_EACH_STATEMENT, fleet.folder, tmp_path / "killed"], check=True
    )
    copies = list((tmp_path / "killed").iterdir())
    assert sum((copy / "fleet.sqlite-journal").exists() for copy in copies) > 20
    for copy in map(Fleet, copies):
        (device,) = copy.status()
        assert (device.policy_id, len(device.gates)) == (policy_id, 1)
        assert rows(copy, "SELECT millisecond, value FROM readings") == stored
