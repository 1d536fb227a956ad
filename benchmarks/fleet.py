"""A fleet's figures. Name parts to run only those: office, rooms, scale, updates, ray, driver."""

import json
import os
import resource
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from rl2mcu import Fleet
from rl2mcu.cluster import cluster
from rl2mcu.envs.rooms import ROOMS, write_rooms
from rl2mcu.fleet.recipe import DEFAULT_RECIPE
from rl2mcu.shipped import MODELS
from support.command_line import rl2mcu, rl2mcu_json
from support.fleets import MONDAY, readings, reports, write_log
from support.ray_cluster import isolated, real_cluster

DAY = 1440
ROOM = {"temperature": 19.5, "occupancy": 1, "price": 0.25}


def address(number):
    return f"02{number:010x}"


@contextmanager
def timed(what, count=1):
    before = os.times()
    yield
    spent = [now - then for now, then in zip(os.times(), before, strict=True)]
    print(f"{what}: {spent[4] / count:.3g} s ({sum(spent[:4]) / count:.3g} s of CPU)", flush=True)


def office(folder):
    data, column, costs = Path(os.environ["RL2MCU_SHARED"], "data"), ("--column", "Temperature"), []
    for seed in range(5):
        fleet = folder / f"seed{seed}"
        rl2mcu("fleet", "add", fleet, address(0))
        rl2mcu("fleet", "ingest", fleet, address(0), data / "office_week1.csv", *column)
        with timed(f"fleet train, seed {seed}"):
            print(rl2mcu("fleet", "train", fleet, "--seed", seed).stdout, end="")
        result = rl2mcu_json("fleet", "evaluate", fleet, address(0), data / "office_week2.csv", *column)
        print({name: result[name] for name in ("policy", "fixed", "rule")})
        costs.append(result["policy"]["cost"])
    print(f"median cost on the second week: {statistics.median(costs):g}")


def rooms(folder):
    """Four simulated weeks are learnt from, and a fifth is judged."""
    learnt, unseen = write_rooms(folder / "learnt.csv", 0, 4), write_rooms(folder / "unseen.csv", 4, 1)
    for seed in range(3):
        fleet = Fleet(folder / f"seed{seed}")
        fleet.import_log(learnt, recipe="thermostat_dqn")
        with timed(f"the shared policy and {len(ROOMS)} rooms' own, seed {seed}"):
            outcomes = [
                update.outcome for update in fleet.train(seed=seed, shared=True) + fleet.train(seed=seed)
            ]
        print(outcomes, f"{len({device.policy_id for device in fleet.status()})} different policies")
        for room in ROOMS:
            returns = fleet.evaluate(room, unseen).returns
            print(room, {name: round(mean, 1) for name, mean in returns.items()})
            assert returns["policy"] > returns["shared"]


def scale(folder, devices=10_000, rounds=5):
    Fleet(folder).add(address(0))
    lines = [
        reports(address(n), [(MONDAY + 480 * turn, 20.0)])[0]
        for turn in range(rounds)
        for n in range(devices)
    ]
    with timed(f"fleet serve, {len(lines):,} reports from {devices:,} new devices"):
        rl2mcu("fleet", "serve", folder, input="".join(lines))
    rooms = [
        json.dumps({"device": f"room {n}", "time": f"2024-01-01T00:{turn:02}:00Z", **ROOM}) + "\n"
        for turn in range(rounds)
        for n in range(devices)
    ]
    with timed("the same, with dates as text and three columns"):
        rl2mcu("fleet", "serve", folder / "rooms", "--recipe", "thermostat_dqn", input="".join(rooms))
    with timed(f"fleet status, {devices:,} devices"):
        listed = rl2mcu_json("fleet", "status", folder)["devices"]
    with timed("fleet status --report"):
        rl2mcu("fleet", "status", folder, "--report", folder / "fleet.html")
    print(f"the page is {(folder / 'fleet.html').stat().st_size >> 10:,} KiB")
    assert [device["readings"] for device in listed] == [rounds] * devices


def updates(folder, devices=200):
    """Each device has three days of readings and a short first update, and then gets six hours more."""
    recipe = (MODELS / f"{DEFAULT_RECIPE}.toml").read_text().replace("steps = 60_000", "steps = 4000")
    (folder / "recipe.toml").write_text(recipe)
    fleet = Fleet(folder / "fleet")
    for number in range(devices):
        fleet.add(address(number), recipe=folder / "recipe.toml")
        fleet.ingest(address(number), write_log(folder / "log.csv", readings(number, 0, 3 * DAY)))
    fleet.train()
    for number in range(devices):
        fleet.ingest(address(number), write_log(folder / "log.csv", readings(number, 3 * DAY, 3 * DAY + 360)))
    for part in (range(devices // 2), range(devices // 2, devices)):
        with timed(f"an update, the mean of {len(part)}", len(part)):
            outcomes = [update.outcome for update in fleet.train(list(map(address, part)))]
        assert set(outcomes) <= {"replaced", "kept"}
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(f"{outcomes.count('replaced')} were exported; peak memory so far {peak >> 10} MiB")


def seconds_on_a_cluster(folder, nodes, devices=6):
    fleet = Fleet(Path(folder, f"{nodes} nodes"))
    for number in range(devices):
        fleet.add(address(number))
        fleet.ingest(address(number), write_log(Path(folder, "log.csv"), readings(number, 0, 3 * DAY)))
    with real_cluster(nodes) as cluster:
        start = time.monotonic()
        assert all(update.outcome != "failed" for update in fleet.train(ray=cluster))
        return time.monotonic() - start


def ray(folder):
    one, two = (isolated(seconds_on_a_cluster, folder, nodes) for nodes in (1, 2))
    print(
        f"six first updates on Ray: {one:.0f} s with one worker, {two:.0f} s with two: {one / two:.2f} times"
    )


def driver_seconds(folder, days, devices=4):
    """All but the driver's waiting, with full checkpoints. One worker leaves the driver a core."""
    fleet, spent = Fleet(Path(folder, f"{days} days")), []
    for number in range(devices):
        fleet.add(address(number))
        rows = readings(number, 0, days * DAY)
        fleet.ingest(address(number), write_log(Path(folder, "log.csv"), rows))
    with real_cluster(1) as cluster_address, cluster(cluster_address) as module:
        wait = module.wait

        def timed_wait(*arguments):
            start = time.monotonic()
            done = wait(*arguments)
            spent.append(start - time.monotonic())
            return done

        module.wait = timed_wait
        means = []
        for _ in ("first updates", "later ones"):
            spent[:] = [-time.monotonic()]
            assert all(update.outcome in ("replaced", "kept") for update in fleet.train(ray=True))
            means.append((sum(spent) + time.monotonic()) / devices)
            for number in range(devices):
                more = readings(number, days * DAY, days * DAY + 360)
                fleet.ingest(address(number), write_log(Path(folder, "log.csv"), more))
        return means


def driver(folder):
    first, later = isolated(driver_seconds, folder, 28)
    print(f"the driver, 28 days of minutes: {1e3 * first:.0f} ms a first update, {1e3 * later:.0f} ms later")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (office, rooms, scale, updates, ray, driver)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
