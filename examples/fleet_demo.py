"""Three locked, sleeping boards behind a gateway each end on a policy of their own, over a poor network.

The readings are simulated and the boards emulated. The broker, the gateway and the service are the real ones.
"""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from examples.field import MOSQUITTO, Mosquitto, PoorNetwork, SleepyNode

import rl2mcu
from rl2mcu.cli.printing import print_table
from rl2mcu.envs.send_interval.trace import simulated_room
from rl2mcu.shipped import MODELS

ROOMS = {"office": (8, 9), "bakery": (3, 6), "cinema": (17, 6)}
MONDAY, DAYS, PATIENCE_SECONDS = 1_704_067_200, 6, 600


def reports_of(opens: float, hours: float) -> list[list[dict]]:
    """A reading every five minutes. Each report has eight new hours, and repeats the sixteen before."""
    values = simulated_room(seed=round(opens), days=DAYS, opens=opens, hours=hours).values
    readings = [
        {"time": MONDAY + 60 * minute, "value": values[minute]} for minute in range(0, len(values), 5)
    ]
    return [readings[max(end - 288, 0) : end] for end in range(96, len(readings) + 1, 96)]


def write_recipe(folder: Path) -> Path:
    """Reports are far dearer than the shipped policy was trained for, so a short update improves on it."""
    text = (MODELS / "send_interval_dqn.toml").read_text()
    text = text.replace("report_price = 1.0", "report_price = 30").replace("steps = 60_000", "steps = 6000")
    (folder / "recipe.toml").write_text(text)
    return folder / "recipe.toml"


def start(stack: ExitStack, log: Path, *arguments: object) -> subprocess.Popen:
    command = [sys.executable, "-m", "rl2mcu", *map(str, arguments)]
    process = subprocess.Popen(command, stderr=stack.enter_context(log.open("a")))
    stack.callback(process.wait)
    stack.callback(process.terminate)
    return process


def await_that(condition: Callable[[], object], then: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"this did not happen: {then}"
        time.sleep(0.05)
    print(then, flush=True)


def run(folder: Path, spoilt: float = 0.1) -> None:
    key, log = folder / "fleet.key", folder / "log.txt"
    public = rl2mcu.generate_key(key)
    with rl2mcu.Fleet(folder / "fleet") as fleet, ExitStack() as stack:
        nodes = {}
        for room, hours in ROOMS.items():
            starter = fleet.add(room, recipe=write_recipe(folder), trust=public)
            board = stack.enter_context(rl2mcu.emulate_bundle(starter.bundle))
            nodes[room] = SleepyNode(board.port, reports_of(*hours))
        broker = stack.enter_context(closing(Mosquitto(folder)))
        network = stack.enter_context(closing(PoorNetwork(broker.url, spoilt)))
        serve = ["fleet", "serve", fleet.folder, "--mqtt", f"{broker.url}/fleet", "--key", key]
        serve += ["--recipe", folder / "recipe.toml", "--retrain-minutes", (DAYS - 1) * 1440]
        service = start(stack, log, *serve)
        ports = [f"--port={room}={node.port}" for room, node in nodes.items()]
        start(stack, log, "gateway", "--mqtt", f"{broker.url}/field", *ports)
        await_that(lambda: "Listening" in log.read_text() and "/cinema" in log.read_text(), "All is started.")
        for node in nodes.values():
            node.start()
            stack.callback(node.close)

        await_that(lambda: min(node.wakings for node in nodes.values()) >= 5, "Restarting the broker.")
        broker.close()
        time.sleep(1)
        broker.start()
        is_streaming = lambda: any(node.seen[-1].received_bytes for node in nodes.values())  # noqa: E731
        await_that(is_streaming, "A stream is part of the way. Killing the service, and starting it again.")
        service.kill()
        start(stack, log, *serve)

        def all_have_their_own() -> bool:
            return all(
                device.state == "current"
                and nodes[device.id].seen[-1].policy_id == device.policy_id != starter.policy_id
                and device.readings == len(network.reported[device.id])
                for device in fleet.status()
            )

        await_that(
            all_have_their_own,
            "Every board runs its own policy, and every report that got through is stored.",
        )
        rows = [
            ("device", "readings", "wakings", "most requests in one", "policy on the board", "its version")
        ]
        for device in fleet.status():
            node, board = nodes[device.id], nodes[device.id].seen[-1]
            assert board.locked and board.version and node.is_alive()
            rows.append(
                (device.id, device.readings, node.wakings, node.most_requests, board.policy_id, board.version)
            )
        assert len({row[4] for row in rows[1:]}) == len(ROOMS)
    print_table(rows)
    print("Messages:", ", ".join(f"{count} {fate}" for fate, count in network.counts.most_common()) + ".")
    print(f"The readings were simulated and the boards emulated. {log} has what the commands said.")


if __name__ == "__main__":
    if not MOSQUITTO:
        sys.exit("This needs the Mosquitto broker. On Debian: apt install mosquitto")
    shutil.rmtree(out := Path("build/fleet-demo"), ignore_errors=True)
    out.mkdir(parents=True)
    run(out)
