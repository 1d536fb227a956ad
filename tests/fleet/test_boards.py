import numpy as np
import pytest

from rl2mcu import Fleet, InputError, board_status, emulate_bundle, export_policy, roll_back
from rl2mcu.fleet.delivery.board import Courier, Synced
from rl2mcu.shipped import MODELS
from support.command_line import emulated, rl2mcu, rl2mcu_json
from support.fleets import A, B, quick_fleet, quick_recipe, readings, write_log
from support.onnx_policies import save_perceptron
from support.signing import key_file


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path / "fleet") as fleet:
        fleet.add(A)
        yield fleet


@pytest.fixture(scope="module")
def factory_firmware(tmp_path_factory):
    folder = tmp_path_factory.mktemp("factory")
    return export_policy(save_perceptron(folder / "policy.onnx", [4, 3]).path, folder / "bundle")


def test_sync_updates_each_board_that_answers_and_checks_its_chip(fleet, factory_firmware, tmp_path):
    fleet.add(A, port=str(tmp_path / "unplugged"))
    fleet.add("aabbcc000003")
    with emulated(factory_firmware.folder) as port:
        device = fleet.add(B, port=port)
        synced = rl2mcu_json("fleet", "sync", fleet.folder, status=3)["devices"]
        assert [each["outcome"] for each in synced] == ["unreachable", "updated", "pending"]
        assert "not from this fleet" in synced[1]["detail"]
        assert board_status(port).policy_id == device.policy_id
        assert [each.pending for each in fleet.status()] == [True, False, True]
        assert fleet.sync()[1].outcome == "current"
    with emulate_bundle(factory_firmware) as another:
        fleet.add(B, port=another.port)
        assert "nothing was written" in fleet.sync()[1].detail
        assert not board_status(another.port).streamed
        fleet.add(B, new_chip=True)
        assert fleet.sync()[1].outcome == "updated"


def test_sync_rolls_back_a_policy_that_fails_its_bench(fleet, factory_firmware, tmp_path):
    with emulate_bundle(factory_firmware) as board:
        vectors = f"{fleet.add(A, port=board.port).bundle}/actions.npy"
        np.save(vectors, (np.load(vectors) + 1) % 3)
        (synced,) = fleet.sync()
        assert (synced.outcome, board_status(board.port).policy_id) == (
            "failed",
            factory_firmware.manifest.policy_id,
        )
    assert fleet.status()[0].pending


def test_a_board_with_another_kind_of_policy_is_left_alone_unless_forced(fleet, tmp_path):
    """CartPole's has the same sizes: four numbers in, and one choice out."""
    with emulate_bundle(export_policy(MODELS / "cartpole.onnx", tmp_path / "cartpole")) as board:
        fleet.add(A, port=board.port)
        assert "no policy of this fleet" in rl2mcu("fleet", "sync", fleet.folder, status=1).stdout
        assert not board_status(board.port).streamed
        assert "no policy of this fleet" in fleet.status()[0].last_error
        assert [fleet.sync(force=force)[0].outcome for force in (True, False)] == ["updated", "current"]
        assert fleet.status()[0].last_error is None


@pytest.mark.parametrize("is_removed_first", [False, True])
def test_new_constants_need_a_new_firmware(is_removed_first, fleet, tmp_path):
    with emulate_bundle(fleet.status()[0].bundle) as board:
        fleet.add(A, port=board.port)
        assert fleet.sync()[0].outcome == "current"
        assert fleet.add(A, recipe=quick_recipe(tmp_path)).state == "current"
        if is_removed_first:
            fleet.remove(A)
        changed = fleet.add(A, port=board.port, recipe=quick_recipe(tmp_path, "delta = 0.1\n"))
        assert changed.pending
        assert "delta is 0.3 in its firmware, and 0.1 in its recipe" in fleet.sync()[0].detail
        assert (fleet.status()[0].state, board_status(board.port).streamed) == ("needs flashing", False)
    with emulate_bundle(changed.bundle) as flashed:
        fleet.add(A, port=flashed.port, new_chip=True)
        assert (fleet.sync()[0].outcome, fleet.status()[0].state) == ("current", "current")


def test_a_chip_belongs_to_one_device_and_a_port_can_be_cleared(fleet):
    with emulate_bundle(fleet.status()[0].bundle) as board:
        for device in (A, B):
            fleet.add(device, port=board.port)
        first, second = fleet.sync()
        assert (first.outcome, second.outcome, f"is {A}'s" in second.detail) == ("current", "failed", True)
        assert [device.pending for device in fleet.status()] == [False, True]
    assert rl2mcu_json("fleet", "add", fleet.folder, B, "--no-port")["port"] is None


def test_a_rollback_is_respected_whether_by_hand_or_by_the_fleet(tmp_path):
    fleet = quick_fleet(tmp_path, {A: 1})
    (starter,) = fleet.status()
    with emulate_bundle(starter.bundle) as board:
        fleet.add(A, port=board.port)
        (update,) = fleet.train()
        assert fleet.sync([A])[0].outcome == "updated"
        roll_back(board.port)
        assert (fleet.status()[0].state, fleet.sync()[0].outcome) == ("changed by hand", "failed")
        assert board_status(board.port).policy_id == starter.policy_id
        fleet.sync(force=True)
        assert board_status(board.port).policy_id == update.policy_id != starter.policy_id

        rl2mcu("fleet", "rollback", fleet.folder, A, "--pin")
        fleet.ingest(A, write_log(tmp_path / "more.csv", readings(1, 2000, 2500)))
        assert (fleet.train()[0].reason, fleet.sync()[0].outcome) == ("it is pinned", "current")
        assert board_status(board.port).policy_id == starter.policy_id
        with pytest.raises(InputError, match="no policy before"):
            fleet.rollback(A)
        fleet.unpin(A)
        assert fleet.train()[0].outcome == "replaced"


@pytest.mark.slow
def test_a_locked_board_needs_the_key_and_its_refusal_stays_in_the_status(tmp_path):
    fleet, key = quick_fleet(tmp_path, {A: 1}), key_file(1)
    starter = fleet.add(A, trust=f"{key}.pub")
    with emulate_bundle(starter.bundle) as board:
        fleet.add(A, port=board.port)
        assert [fleet.sync()[0].outcome, fleet.train()[0].outcome, fleet.sync()[0].outcome] == [
            "current",
            "replaced",
            "failed",
        ]
        assert "not signed" in fleet.status()[0].last_error
        assert [fleet.sync(key=key)[0].outcome, fleet.rollback(A, key=key).outcome] == ["updated"] * 2
        assert board_status(board.port).policy_id == starter.policy_id


def test_a_staged_rollout_stops_at_a_board_that_fails(fleet, factory_firmware):
    vectors = f"{fleet.status()[0].bundle}/actions.npy"
    np.save(vectors, (np.load(vectors) + 1) % 3)
    with emulate_bundle(factory_firmware) as one, emulate_bundle(factory_firmware) as other:
        fleet.add(A, port=one.port)
        fleet.add(B, port=other.port)
        synced = rl2mcu_json("fleet", "sync", fleet.folder, "--stage", "10%", status=1)["devices"]
    assert sorted(each["outcome"] for each in synced) == ["failed", "held"]
    assert sorted(device.checked is None for device in fleet.status(offline=True)) == [False, True]


def test_a_silent_board_does_not_count_towards_the_first_stage(fleet, monkeypatch):
    for number in range(20):
        fleet.add(f"node {number}", port=f"port {number}")
    script = ["unreachable", "unreachable", "updated", "updated", "updated", "failed"]
    monkeypatch.setattr(
        Courier, "sync", lambda _, each: Synced(each.id, script.pop(0) if each.port else "pending", "")
    )
    outcomes = [synced.outcome for synced in fleet.sync(stage=0.1)]
    assert (script, outcomes.count("held")) == ([], 14)
