"""Small fleets, on simulated logs."""

import json

from rl2mcu import Fleet
from rl2mcu.envs.send_interval.trace import simulated_room

A, B = "aabbcc000001", "aabbcc000002"
MONDAY = 1_704_067_200
QUICK_RECIPE = """
algorithm = "dqn"
env = "rl2mcu/SendInterval-v0"
hidden = [32, 32]
gamma = 0.995
steps = 3000
episode_steps = 32
warmup_steps = 200
evaluate_every = 500
replay_size = 2000
epsilon = 0.3

[env_settings]
report_price = 30
"""
"""Reports are far dearer than the shipped policy was trained for, so even a short update improves on it."""


def readings(seed, first=0, last=2000):
    values = simulated_room(seed, days=max(7, last // 1440 + 1)).values
    return [(MONDAY + 60 * minute, float(values[minute])) for minute in range(first, last)]


def write_log(path, rows):
    path.write_text("".join(["time,value\n", *(f"{time},{value}\n" for time, value in rows)]))
    return path


def reports(device, rows):
    return [json.dumps({"device": device, "time": time, "value": value}) + "\n" for time, value in rows]


def quick_recipe(folder, more=""):
    (folder / "quick.toml").write_text(QUICK_RECIPE + more)
    return folder / "quick.toml"


def quick_fleet(folder, seeds):
    """A fleet in folder/fleet, with a log ingested for each device in `seeds`."""
    folder.mkdir(exist_ok=True)
    fleet = Fleet(folder / "fleet")
    for device, seed in seeds.items():
        fleet.add(device, recipe=quick_recipe(folder))
        fleet.ingest(device, write_log(folder / "log.csv", readings(seed)))
    return fleet
