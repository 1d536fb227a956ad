import contextlib
import dataclasses
import json
import os
import shutil
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from rl2mcu import Bundle, Fleet, bench_bundle, board_status, emulate_bundle
from rl2mcu.fleet.learning.agent import schedule_for
from rl2mcu.fleet.learning.job import do_job
from rl2mcu.fleet.learning.updates import OwnUpdate
from rl2mcu.fleet.store.database import Store
from rl2mcu.train.recipe_file import load_recipe
from support.fleets import QUICK_RECIPE, A, B, quick_fleet, quick_recipe, readings, reports, write_log
from support.ray_cluster import isolated, real_cluster


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with quick_fleet(tmp_path_factory.mktemp("trained"), {A: 1, B: 2}) as fleet:
        starter = fleet.status()[0].policy_id
        assert [update.outcome for update in fleet.train()] == ["replaced"] * 2
        assert len({starter, *(device.policy_id for device in fleet.status())}) == 3
        yield fleet


@pytest.fixture
def fleet(trained, tmp_path):
    with Fleet(shutil.copytree(trained.folder, tmp_path / "fleet")) as fleet:
        yield fleet


def planned(fleet, tmp_path):
    fleet.ingest(A, write_log(tmp_path / "more.csv", readings(1, 2000, 2600)))
    store = Store(fleet.folder)
    return OwnUpdate(store, store.device(A), seed=0)


def test_nothing_leaks_between_devices(trained, tmp_path):
    (alone,) = quick_fleet(tmp_path, {B: 2}).train()
    assert alone.policy_id == trained.status()[1].policy_id


def test_training_carries_on_and_skips_devices_with_nothing_new(fleet, tmp_path):
    before = fleet.status()
    fleet.ingest(A, write_log(tmp_path / "more.csv", readings(1, 2000, 2200)))
    assert [update.outcome == "skipped" for update in fleet.train(seed=7)] == [False, True]
    first, second = fleet.status()
    assert (first.updates, second) == (2, before[1])
    assert before[0].steps < first.steps < 2 * before[0].steps


@pytest.mark.parametrize(
    ("new_minutes", "steps", "first_rate"), [(1, 2000, 0.2), (5000, 50_000, 0.6), (10**6, 200_000, 1.1)]
)
def test_a_shorter_update_starts_at_a_gentler_rate(tmp_path, new_minutes, steps, first_rate):
    recipe = replace(load_recipe(quick_recipe(tmp_path)), steps=200_000, learning_rate=(1.1, 0.1))
    schedule = schedule_for(recipe, new_minutes)
    assert (schedule.steps, schedule.learning_rate) == (steps, pytest.approx((first_rate, 0.1)))


def test_of_two_updates_at_once_only_the_first_counts(fleet, tmp_path):
    update = planned(fleet, tmp_path)
    done = do_job(update.plan())
    first, second = (update.commit(done) for _ in range(2))
    assert (second.outcome, fleet.status()[0].updates, fleet.status()[0].policy_id) == (
        "skipped",
        2,
        first.policy_id,
    )


def test_a_kill_at_any_statement_of_an_update_leaves_a_whole_policy(fleet, tmp_path):
    update = planned(fleet, tmp_path)
    done = do_job(dataclasses.replace(update.plan(), current=None))
    # A copy of the folder is what a kill at that moment would leave, journal and all.
    copies = []
    update.store._sql.set_trace_callback(
        lambda _: copies.append(shutil.copytree(fleet.folder, tmp_path / str(len(copies))))
    )
    assert update.commit(done).outcome == "replaced"
    assert len(copies) >= 5
    for copy in copies:
        device = Fleet(copy).status()[0]
        assert Bundle.open(device.bundle).manifest.policy_id == device.policy_id == update.device.policy_id
    (again,) = Fleet(copies[-1]).train([A])
    assert again.outcome in ("replaced", "kept") and "checkpoint" not in again.reason


def test_a_lost_checkpoint_or_bundle_is_that_devices_trouble_alone(fleet, tmp_path):
    next(fleet.folder.glob(f"devices/{B}/*/checkpoint.npz")).unlink()
    Path(fleet.status()[0].bundle, "policy.img").unlink()
    for device, seed in ((A, 1), (B, 2)):
        fleet.ingest(device, write_log(tmp_path / "more.csv", readings(seed, 2000, 2200)))
    broken, healed = fleet.train()
    assert (broken.outcome, "lost its policy.img" in fleet.status()[0].last_error) == ("failed", True)
    assert healed.outcome in ("replaced", "kept") and "checkpoint was missing" in healed.reason


def test_a_new_recipe_keeps_the_readings_and_the_policy_and_learns_them_again(fleet, tmp_path):
    before = fleet.status()[0]
    (tmp_path / "other.toml").write_text(QUICK_RECIPE.replace("[32, 32]", "[8]"))
    after = fleet.add(A, recipe=tmp_path / "other.toml")
    assert (after.readings, after.policy_id) == (2000, before.policy_id)
    assert [update.outcome in ("replaced", "kept") for update in fleet.train()] == [True, False]


@pytest.mark.slow
def test_a_sensor_with_a_battery_and_quick_intervals_starts_and_learns(tmp_path):
    settings = "battery_price = 20\nintervals = [0.5, 2, 8, 32]\n"
    with Fleet(tmp_path / "fleet") as fleet:
        assert (
            Bundle.open(
                fleet.add(A, recipe=quick_recipe(tmp_path, settings)).bundle
            ).manifest.observation.size
            == 5
        )
        lines = [json.dumps({"device": A, "time": t, "value": v, "battery": 80}) for t, v in readings(1)]
        fleet.serve(lines, column=["value", "battery"], retrain_minutes=10**6)
        assert fleet.train()[0].outcome == "replaced"
        result = fleet.evaluate(A, write_log(tmp_path / "later.csv", readings(2)))
    # With no column for it, the battery is half full.
    assert result.policy.cost == (30 + 10) * result.policy.reports + result.policy.stale_minutes


def test_export_takes_the_saved_policy_down_the_ladder(trained, tmp_path):
    bundle = trained.export(A, tmp_path / "out")
    assert (bundle.manifest.rung, (tmp_path / "out/policy/saved_model.pb").is_file()) == ("tflite", True)
    for ours, devices in zip(
        bundle.vectors(), Bundle.open(trained.status()[0].bundle).vectors(), strict=True
    ):
        np.testing.assert_array_equal(ours, devices)


def test_serve_retrains_on_sparse_reports_and_streams(tmp_path):
    with Fleet(tmp_path / "fleet") as fleet:
        starter = fleet.add(A, recipe=quick_recipe(tmp_path))
        with emulate_bundle(starter.bundle) as board:
            fleet.add(A, port=board.port)
            # The first is dated 2036.
            fleet.serve(
                reports(A, [(2_082_758_400, 20), *readings(1)[::8]]) + reports(B, readings(2, last=60))
            )
            first, second = fleet.status()
            assert board_status(board.port).policy_id == first.policy_id != starter.policy_id
            assert bench_bundle(first.bundle, port=board.port).ok
    assert (first.pending, second.updates, second.pending) == (False, 0, True)


def train_on_two_nodes_and_kill_a_worker(folder):
    killed = []

    def kill_one():
        """All the processes here are this test's own, since the namespace has its own process ids."""
        while not killed:
            for command in Path("/proc").glob("[0-9]*/cmdline"):
                with contextlib.suppress(OSError):
                    if not killed and command.read_bytes().startswith(b"ray::_work"):
                        os.kill(int(command.parent.name), signal.SIGKILL)
                        killed.append(True)
            time.sleep(0.05)

    with real_cluster() as address:
        threading.Thread(target=kill_one, daemon=True).start()
        updates = quick_fleet(Path(folder), {A: 1, B: 2}).train(ray=address)
    return killed, [update.policy_id for update in updates]


@pytest.mark.slow
def test_a_cluster_gives_the_same_policies_though_a_worker_dies(trained, tmp_path):
    expected = [device.policy_id for device in trained.status()]
    assert isolated(train_on_two_nodes_and_kill_a_worker, tmp_path) == [[True], expected]
