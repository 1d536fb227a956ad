import json
import re
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from rl2mcu import Bundle, Fleet, InputError
from support.command_line import COMMAND, rl2mcu, rl2mcu_json
from support.fleets import A, B, readings, reports, write_log


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path / "à fleet") as fleet:
        fleet.add(A)
        yield fleet


def test_every_spelling_of_an_address_is_one_device(fleet):
    for spelling in ("AA:BB:CC:00:00:01", "aa-bb-cc-00-00-01", " aabb.cc00.0001 "):
        fleet.add(spelling)
    (device,) = fleet.status()
    assert (device.id, device.pending) == (A, True)
    assert Bundle.open(device.bundle).manifest.policy_id == device.policy_id


@pytest.mark.parametrize("typed", ["", "  ", "two\nlines", "\x1b[2J", "x" * 129])
def test_what_is_no_name_is_refused_and_makes_nothing(typed, tmp_path):
    with pytest.raises(InputError, match="no name for a device"):
        Fleet(tmp_path / "fleet").add(typed)
    assert not list(tmp_path.iterdir())


def test_a_name_is_one_device_in_any_case_or_width(fleet):
    spellings = "Room 1", "ROOM\u00a01", "\uff52\uff4f\uff4f\uff4d 1"
    assert {fleet.add(spelling).id for spelling in spellings} == {"Room 1"}


def test_ingesting_twice_changes_nothing_and_a_contradiction_stores_nothing(fleet, tmp_path):
    log, rows = tmp_path / "log.csv", readings(0, last=100)
    assert [fleet.ingest(A, write_log(log, part)) for part in (rows[:60], rows[:60], rows[40:80])] == [
        60,
        0,
        20,
    ]
    with pytest.raises(InputError, match=r"already has .* at 2024-01-01T00:05:00, not 99"):
        fleet.ingest(A, write_log(log, [(rows[5][0], 99), *rows[80:]]))
    assert fleet.status()[0].readings == 80


def test_an_unknown_device_or_folder_is_an_error(fleet, tmp_path):
    log = write_log(tmp_path / "log.csv", readings(0, last=10))
    for call in (lambda: fleet.ingest(B, log), lambda: fleet.train([B]), lambda: fleet.remove(B)):
        with pytest.raises(InputError, match=f"has no device {B}"):
            call()
    assert "not a fleet" in rl2mcu("fleet", "status", tmp_path / "nothing", status=2).stderr


def test_a_removed_device_comes_back_with_nothing(fleet, tmp_path):
    fleet.ingest(A, log := write_log(tmp_path / "log.csv", readings(0, last=10)))
    fleet.remove(A)
    assert fleet.status() == []
    assert (fleet.add(A).readings, fleet.ingest(A, log)) == (0, 10)


def test_a_known_device_keeps_its_board_and_a_task_must_take_readings(fleet):
    with pytest.raises(InputError, match="another board"):
        fleet.add(A, board="microbit-v1")
    with pytest.raises(InputError, match="takes readings=, and CartPole-v1 does not"):
        fleet.add(B, recipe="cartpole_dqn")


def test_a_newer_fleet_is_refused(fleet):
    with closing(sqlite3.connect(fleet.folder / "fleet.sqlite")) as database:
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(InputError, match="Upgrade rl2mcu"):
        Fleet(fleet.folder).status()


def test_evaluate_prints_three_costs_and_draws_them(fleet, tmp_path):
    flat = write_log(tmp_path / "flat.csv", [(time, 20) for time, _ in readings(0, last=1281)])
    fleet.ingest(A, flat)
    result = rl2mcu_json("fleet", "evaluate", fleet.folder, A, flat, "--plot", tmp_path / "plot.png")
    assert result["fixed"] == {"cost": 10, "reports": 10, "stale_minutes": 0}
    # The rule sleeps 16, 32 and 64 minutes, and then 128 nine times.
    assert result["rule"]["reports"] == 12
    assert result["policy"]["cost"] == result["policy"]["reports"] >= 12
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_serve_registers_new_devices_and_goes_on_past_bad_lines(tmp_path):
    good = reports("AA:BB:CC:00:00:01", readings(0, last=3))
    bad = ["not json\n", '{"device": "", "time": 1704067200, "value": 1}\n', f'{{"device": "{B}"}}\n']
    bad += reports(B, [("yesterday", 1), (1_704_067_200, "nan")])
    lines = [good[0], *bad, "\n", *good, *reports(B, [("2024-01-01T00:00:00Z", "1.5")])]
    done = rl2mcu("fleet", "serve", tmp_path / "fleet", input="".join(lines))
    assert [line.split()[1] for line in done.stderr.splitlines()] == ["2", "3", "4", "5", "6"]
    devices = rl2mcu_json("fleet", "status", tmp_path / "fleet")["devices"]
    assert [(d["id"], d["readings"], d["pending"]) for d in devices] == [(A, 3, True), (B, 1, True)]


def test_two_servers_at_once_and_kill_9_lose_no_stored_report(fleet):
    command = [*COMMAND, "fleet", "serve", fleet.folder, "--retrain-minutes", "99999"]
    servers = [subprocess.Popen(command, stdin=subprocess.PIPE, text=True) for _ in range(2)]
    for server, rows in zip(servers, (readings(0, 0, 400), readings(0, 200, 600)), strict=True):
        server.stdin.writelines(reports(A, rows))
        server.stdin.flush()
    deadline = time.monotonic() + 120
    while fleet.status()[0].readings < 600 and time.monotonic() < deadline:
        time.sleep(0.05)
    for server in servers:
        server.stdin.writelines(reports(A, readings(0, 600, 1200)))
        server.stdin.flush()
        server.kill()
        server.wait()
    with closing(sqlite3.connect(fleet.folder / "fleet.sqlite")) as database:
        assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        (stored,) = database.execute("SELECT count(*) FROM readings").fetchone()
    assert 600 <= stored == fleet.status()[0].readings


def test_the_page_of_a_fleet_holds_every_device_and_keeps_names_as_text(fleet, tmp_path):
    fleet.add(name := "</script><img src=x>")
    fleet.serve(reports(A, [(time.time(), 1)]))
    printed = rl2mcu("fleet", "status", fleet.folder, "--report", tmp_path / "fleet.html").stdout
    assert ["stale" in line for line in printed.splitlines()[1:]] == [True, False]
    page = (tmp_path / "fleet.html").read_text()
    rows = json.loads(re.search(r"const rows = (.*);", page)[1])
    assert [(row[0], row[2]) for row in rows] == [(name, "stale"), (A, "")]
    assert "<img" not in page and "http" not in page.replace("http-equiv", "")
