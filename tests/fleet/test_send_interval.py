import ctypes

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from rl2mcu.envs.readings import aligned, read_log
from rl2mcu.envs.send_interval import SendInterval
from rl2mcu.envs.send_interval.costs import Cost, Course, deciding
from rl2mcu.envs.send_interval.sensor import Sensor
from rl2mcu.envs.send_interval.trace import Trace, simulated_room, traces_of
from rl2mcu_device.toolchain import load_host_library

HOLD, LENGTHEN, SHORTEN = range(3)


def whole(trace, **settings):
    return SendInterval(trace and [trace], episode_minutes=None, **settings)


def test_is_a_gymnasium_environment():
    check_env(gymnasium.make("rl2mcu/SendInterval-v0", vary=True).unwrapped, skip_render_check=True)


def test_a_step_costs_a_report_and_the_minutes_that_were_off_by_more_than_delta():
    env = whole(
        Trace(6 * 60 - 4, np.array([0, 0.5, 1, 2, 1, 1, 9, 9])), delta=0.5, first_interval=2, report_price=3
    )
    env.reset()
    observation, reward, _, truncated, info = env.step(LENGTHEN)
    assert (reward, truncated, info["discount_steps"]) == (-3 - 2, False, 4)
    np.testing.assert_allclose(observation, [2, -1, 1, 0], atol=1e-6)
    assert env.step(HOLD)[1:4] == (-2, False, True)


def test_the_policy_sees_nothing_of_the_minutes_that_it_slept_through():
    calm, wild = np.zeros(20), np.where(np.arange(20) % 8, 50.0, 0)
    seen = [(env.reset(), env.step(HOLD))[1][0] for env in (whole(Trace(0, calm)), whole(Trace(0, wild)))]
    np.testing.assert_array_equal(*seen)


def test_a_report_is_dearer_on_an_emptier_battery_and_the_policy_sees_the_charge():
    readings = {"time": 60.0 * np.arange(9), "Battery": np.linspace(3.4, 3.0, 9), "level": np.zeros(9)}
    env = whole(None, readings=readings, first_interval=4, battery_price=8, battery_range=[3, 3.8])
    assert env.reset()[0][4] == pytest.approx(0.5)
    assert [env.step(HOLD)[1] for _ in range(2)] == pytest.approx([-1 - 8 * 0.75, -1 - 8])


def test_an_interval_under_a_minute_counts_stale_time_in_its_own_ticks():
    readings = {"time": 15.0 * np.arange(7), "value": np.array([0, 0, 9, 9, 9, 9, 9.0])}
    env = whole(None, readings=readings, intervals=[0.25, 0.5, 1], first_interval=0.5)
    env.reset()
    observation, reward, _, _, info = env.step(LENGTHEN)
    assert (observation[1], reward, info["discount_steps"]) == (-3, -1 - 0.5, 1)
    assert env.step(SHORTEN)[0][1] == -4
    with pytest.raises(ValueError, match="whole number of seconds"):
        whole(None, intervals=[0.01, 8])


@given(st.integers(0, 1000), st.sampled_from([{}, {"intervals": [0.5, 2, 8], "battery_price": 3}]))
def test_the_fast_costing_equals_playing_the_environment(seed, settings):
    weights = np.random.default_rng(seed).normal(size=(5 if settings else 4, 3)).astype(np.float32)
    room = Trace(seed, simulated_room(seed, days=1).values[: 300 + seed], np.linspace(1, 0, 300 + seed))
    env, total, truncated = whole(room, report_price=2, **settings), 0, False
    observation, _ = env.reset()
    while not truncated:
        observation, reward, _, truncated, _ = env.step((observation @ weights).argmax())
        total -= reward
    decide = deciding(env.sensor, lambda row: (row @ weights).argmax(keepdims=True))
    assert Course([room], env.sensor).cost(decide).cost == pytest.approx(total)


def test_the_baselines_on_office_temperatures_are_the_published_ones(shared):
    logs = (read_log(shared / f"data/office_week{week}.csv", ["temperature"])[""] for week in (1, 2))
    first, second = (Course(traces_of(aligned(log)[0], Sensor()), Sensor()) for log in logs)
    assert first.best_fixed_interval() == 25
    assert second.fixed_cost(25) == Cost(666, 390, 276)
    rule = first.best_rule()
    assert (rule.calm, rule.brisk, rule.longest, second.cost(rule).stale_minutes) == (0.12, 0.3, 32, 217)


def test_sparse_reports_are_joined_by_lines_and_a_long_silence_is_not():
    minutes, values = np.array([0, 4.1, 4.4, 1000, 1002, 5000]), np.array([1.0, 3, 99, 5, 7, 0])
    traces = traces_of({"time": 60 * minutes, "value": values}, Sensor())
    assert [(t.first_minute, t.values.tolist()) for t in traces] == [
        (0, [1, 1.5, 2, 2.5, 3]),
        (1000, [5, 6, 7]),
    ]


def test_readings_that_a_fleet_kept_back_are_not_bridged():
    readings = {"time": 60.0 * np.array([0, 1, 5, 6]), "value": np.arange(4.0)}
    assert [t.values.tolist() for t in traces_of(readings, Sensor(), breaks=[2])] == [[0, 1], [2, 3]]


@pytest.mark.parametrize(
    ("settings", "unit", "call"),
    [
        ({"intervals": [3, 10, 45, 60]}, 1, "sensor_observe(&sensor, value, now, seen)"),
        (
            {"intervals": [0.25, 1.5, 10], "battery_price": 2, "battery_range": [3, 4.2]},
            60,
            "sensor_observe_seconds(&sensor, value, 3.3f, now, seen)",
        ),
    ],
)
def test_the_sensor_node_observes_and_sleeps_as_the_environment_does(settings, unit, call, tmp_path):
    values = simulated_room(1, days=3).values
    env = whole(Trace(1000, values, np.full_like(values, 0.25)), delta=0.07, first_interval=10, **settings)
    (tmp_path / "sensor.h").write_text(env.firmware_files()["sensor.h"])
    (tmp_path / "node.c").write_text(f"""
        #include "sensor.h"
        static sensor_state sensor = SENSOR_START;
        void observe(float value, uint32_t now, float *seen) {{ {call}; }}
        int act(int32_t action) {{ return sensor_act{"_seconds" * (unit > 1)}(&sensor, action); }}
    """)
    node, now = load_host_library([tmp_path / "node.c"], ["-lm"]), 0
    observation, _ = env.reset()
    seen = (ctypes.c_float * len(observation))()
    for action in np.random.default_rng(0).integers(3, size=60):
        node.observe(ctypes.c_float(values[round(now / env.sensor.tick)]), round(unit * (1000 + now)), seen)
        np.testing.assert_allclose(seen, observation, atol=5e-5)
        observation, _, _, _, info = env.step(action)
        assert node.act(int(action)) == unit * info["discount_steps"]
        now += info["discount_steps"]
