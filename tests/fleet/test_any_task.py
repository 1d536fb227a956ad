import ctypes
from datetime import UTC, datetime

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from rl2mcu import Bundle, Fleet, InputError, bench_bundle, package_bundle
from rl2mcu.envs.rooms import write_rooms
from rl2mcu.envs.thermostat import Thermostat, simulated_readings
from rl2mcu.shipped import MODELS
from rl2mcu_device.toolchain import load_host_library
from support.fleet_tasks import MADE
from support.fleets import MONDAY

QUICK = "hidden = [16]\ngamma = 0.1\nlearning_rate = 0.01\n"
DQN = 'algorithm = "dqn"\nsteps = 2000\nwarmup_steps = 100\nexploration_steps = 500\n'


def write_demand(path, first_day=0, days=7, seed=0):
    times = MONDAY + 600 * np.arange(144 * first_day, 144 * (first_day + days))
    demand = np.random.default_rng([seed, first_day]).integers(-1, 2, len(times))
    path.write_text(
        "time,demand\n" + "".join(f"{time},{value}\n" for time, value in zip(times, demand, strict=True))
    )
    return path


def write_recipe(folder, text, env="support.fleet_tasks:Valve-v0", **settings):
    table = "".join(f"{key} = {value!r}\n" for key, value in settings.items())
    (folder / "valve.toml").write_text(f'env = "{env}"\n{QUICK}{text}\n[env_settings]\n{table}')
    return folder / "valve.toml"


def valves(folder, text=DQN, names=("pump/1",), days=7, **settings):
    fleet = Fleet(folder / "fleet")
    for seed, name in enumerate(names):
        fleet.add(name, recipe=write_recipe(folder, text, **settings))
        fleet.ingest(name, write_demand(folder / "log.csv", days=days, seed=seed))
    return fleet


def openings(bundle):
    return Bundle.open(bundle).host_build().run(np.float32([[-1], [0], [1]]))[:, 0].tolist()


ONLINE = "steps = 3000\nwarmup_steps = 200\n"
PPO = 'algorithm = "ppo"\nsteps = 8000\ncollect_steps = 256\n'


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (DQN + 'frames = 3\nnormalize = "running"', "masked"),
        (PPO + 'memory = "gru"\nmemory_size = 4', "discrete"),
        (f'algorithm = "sac"\n{ONLINE}', "box"),
        (PPO.replace("8000", "30000"), "box"),
        (f'algorithm = "ddpg"\nnormalize = "bounds"\n{ONLINE}', "box"),
        (f'algorithm = "staged-dqn"\nsecond_stage = true\n{ONLINE}', "pair"),
        ('algorithm = "fitted-q"\nrounds = 2\nround_steps = 500', "discrete"),
    ],
    ids=lambda value: value.split()[2].strip('"') if " " in value else value,
)
def test_each_trainer_learns_a_users_task_and_its_c_acts_as_its_saved_policy(text, kind, tmp_path, caplog):
    fleet = valves(tmp_path, text, kind=kind)
    assert (fleet.status()[0].state, fleet.sync()[0].detail) == ("untrained", "it has no policy yet")
    (update,) = fleet.train()
    assert update.outcome == "replaced", update.reason
    # Always staying half open returns -6.7. A mask that bars the right choice costs up to 1.1.
    assert fleet.evaluate("pump/1", write_demand(tmp_path / "later.csv", 7)).returns["policy"] > -2.5
    assert bench_bundle(fleet.status()[0].bundle).ok
    if kind in ("masked", "discrete"):
        _, ladders = fleet.export("pump/1", tmp_path / "out").vectors()
        np.testing.assert_array_equal(ladders, Bundle.open(fleet.status()[0].bundle).vectors()[1])
        assert ("sorts a Dict" in caplog.text) == (kind == "masked")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "kind"),
    [('algorithm = "td3-bc"\niterations = 4', "box"), ('algorithm = "fitted-q"', "discrete")],
)
def test_a_trainer_that_learns_from_a_log_takes_each_devices_own(text, kind, tmp_path):
    demand = np.random.default_rng(0).integers(-1, 2, (500, 2))
    rows = [f"{now},{tried},{-abs(tried - now)},0,1" for now, tried in demand if tried < 1 or kind == "box"]
    (tmp_path / "pump_1.csv").write_text(
        "\n".join(["observation,action,reward,next_observation,terminated", *rows])
    )
    fleet = valves(tmp_path, text + '\nlog = "{device}.csv"', kind=kind)
    assert fleet.train()[0].outcome == "replaced"
    assert openings(fleet.status()[0].bundle) == pytest.approx([-1, 0, 1 if kind == "box" else 0], abs=0.4)


@pytest.mark.parametrize("days", [2, 7, 28])
def test_the_gate_keeps_several_days_that_are_never_learnt_from(days, tmp_path):
    fleet, learnt, judged = valves(tmp_path, days=days), set(), set()
    for first_day in (days, days + 10):
        MADE.clear()
        fleet.train()
        (name, training), (_, held_out) = MADE
        assert (name, [*training], bool((np.diff(training["time"]) > 0).all())) == (
            "pump/1",
            ["time", "demand"],
            True,
        )
        learnt, judged = learnt | {*training["time"]}, judged | {*held_out["time"]}
        assert len({datetime.fromtimestamp(time, UTC).weekday() for time in held_out["time"]}) >= min(days, 4)
        assert 0.15 < len(held_out["time"]) / (len(held_out["time"]) + len(training["time"])) < 0.25
        fleet.ingest("pump/1", write_demand(tmp_path / "more.csv", first_day, 10))
    assert not learnt & judged


def test_the_gate_turns_down_a_policy_that_is_worse(tmp_path):
    fleet = valves(tmp_path, env="support.fleet_tasks:valve")
    (good,) = fleet.train()
    unlearnt = 'algorithm = "dqn"\nsteps = 64\nactivation = "tanh"'
    fleet.add("pump/1", recipe=write_recipe(tmp_path, unlearnt, env="support.fleet_tasks:valve"))
    (worse,) = fleet.train()
    first, second = fleet.status(["pump/1"])[0].gates
    assert (worse.outcome, worse.policy_id, first.mean_return, second.return_before) == (
        "kept",
        good.policy_id,
        0,
        0,
    )
    assert second.mean_return < -1 and not second.passed


def test_an_environment_that_raises_fails_only_its_device(tmp_path):
    fleet = valves(tmp_path, names=["cursed", "sound"])
    assert [update.outcome for update in fleet.train()] == ["failed", "replaced"]
    assert "KeyError at line" in fleet.status()[0].last_error
    (shared,) = fleet.train(shared=True)
    assert (shared.outcome, "cursed was left out" in shared.reason) == ("replaced", True)


def test_new_devices_start_from_the_shared_policy_on_any_board(tmp_path):
    fleet = valves(tmp_path, names=["a", "b"])
    MADE.clear()
    (shared,) = fleet.train(shared=True)
    assert {name for name, _ in MADE} == {"a", "b"}
    assert [device.policy_id for device in (*fleet.status(), fleet.add("c"))] == [shared.policy_id] * 3
    assert openings(fleet.add("d", board="microbit-v1").bundle) == [-1, 0, 1]
    assert fleet.add("e", recipe=write_recipe(tmp_path, DQN, sign=-1)).policy_id is None
    with pytest.raises(InputError, match="no policy yet"):
        fleet.pin("e")


def test_the_thermostats_header_observes_as_its_environment_does(tmp_path):
    check_env(gymnasium.make("rl2mcu/Thermostat-v0").unwrapped, skip_render_check=True)
    readings = simulated_readings(0, weeks=1)
    env = Thermostat(readings, training=False, setpoint=21.5, most_warming=0)
    (tmp_path / "thermostat.h").write_text(env.firmware_files()["thermostat.h"])
    (tmp_path / "room.c").write_text(
        '#include "thermostat.h"\n'
        "void observe(const float *read, uint32_t time, float *seen) {\n"
        "    thermostat_observe(read[0], read[1], read[2], time, seen);\n}\n"
    )
    room, seen, (observation, _) = (
        load_host_library([tmp_path / "room.c"], ["-lm"]),
        (ctypes.c_float * 7)(),
        env.reset(),
    )
    for time, *values in [*zip(*readings.values(), strict=True)][:-1]:
        room.observe((ctypes.c_float * 3)(*values), int(time), seen)
        np.testing.assert_allclose(seen, observation, atol=1e-5)
        observation, *_ = env.step(2)


@pytest.mark.slow
def test_a_room_learns_its_own_hours(tmp_path):
    """benchmarks/fleet.py trains every room at full length, and compares each with the shared policy."""
    fleet, unseen = Fleet(tmp_path / "fleet"), write_rooms(tmp_path / "unseen.csv", 4, 1)
    recipe = (MODELS / "thermostat_dqn.toml").read_text().replace("steps = 50_000", "steps = 20_000")
    (tmp_path / "shorter.toml").write_text(recipe.replace("_steps = 20_000", "_steps = 8000"))
    fleet.import_log(write_rooms(tmp_path / "learnt.csv", 0, 4), recipe=tmp_path / "shorter.toml")
    fleet.train(["bakery"])
    returns = fleet.evaluate("bakery", unseen, plot=tmp_path / "returns.svg").returns
    assert returns["policy"] > max(returns["always warm"], returns["warm while in use"]) + 10
    assert "rl2mcu_thermostat.h" in package_bundle(fleet.status()[0].bundle, tmp_path / "library").headers
