"""Stand-ins for the field, all on this computer: a broker, a poor network, and sensors that sleep."""

import getpass
import json
import os
import random
import select
import shutil
import socket
import subprocess
import time
import tty
from collections import Counter
from pathlib import Path
from threading import Event, Thread

from rl2mcu_device.link import Link
from rl2mcu_device.mqtt import Address, Broker
from rl2mcu_device.session import open_port

MOSQUITTO = shutil.which("mosquitto", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))


class Mosquitto:
    """A real broker on loopback, which keeps its sessions in `folder` through a restart."""

    def __init__(self, folder: Path, settings: str = "allow_anonymous true") -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url, self._file = f"mqtt://127.0.0.1:{self.port}", folder / "mosquitto.conf"
        lines = [f"user {getpass.getuser()}", "persistence true", f"persistence_location {folder.resolve()}/"]
        lines += ["set_tcp_nodelay true", f"listener {self.port} 127.0.0.1", settings]
        self._file.write_text("\n".join(lines) + "\n")
        self.start()

    def start(self) -> None:
        self._process = subprocess.Popen([MOSQUITTO, "-c", self._file], stderr=subprocess.DEVNULL)
        while self._process.poll() is None:
            try:
                return socket.create_connection(("127.0.0.1", self.port)).close()
            except ConnectionRefusedError:
                time.sleep(0.02)
        raise RuntimeError(f"mosquitto did not start with {self._file}")

    def close(self) -> None:
        self._process.terminate()
        self._process.wait()


class PoorNetwork:
    """Carries messages between the topics under field/ and those under fleet/, and spoils a share of them."""

    def __init__(self, url: str, share: float, seed: int = 0) -> None:
        self._share, self._random, self._late = share, random.Random(seed), {}
        self.counts, self.reported = Counter(), {}
        topics = ("field/+/report", "field/+/up", "fleet/+/down")
        self._broker = Broker(Address.of(f"{url}/field"), dict.fromkeys(topics, self._carry), "network")

    def close(self) -> None:
        self._broker.close()

    def _carry(self, message) -> None:
        is_spoilt = self._random.random() < self._share
        fate = self._random.choice(["dropped", "repeated", "reordered"]) if is_spoilt else "carried"
        self.counts[fate] += 1
        late = self._late.pop(message.topic, [])
        if fate == "reordered":
            self._late[message.topic] = [message]
        side, device, kind = message.topic.split("/")
        for each in [message] * {"carried": 1, "repeated": 2}.get(fate, 0) + late:
            if kind == "report":
                self.reported.setdefault(device, set()).update(
                    one["time"] for one in json.loads(each.payload)
                )
            other = "fleet" if side == "field" else "field"
            self._broker.client.publish(f"{other}/{device}/{kind}", each.payload, each.qos)
        self._broker.client.ack(message.mid, message.qos)


class SleepyNode(Thread):
    """Gives an emulated board a sensor and a sleep. `port` is the serial port that a gateway opens.

    Each time it wakes it prints a report, and passes on at most ten requests. While it sleeps, its own
    firmware is stood in for by a step of the board's policy.
    """

    REQUESTS, QUIET_SECONDS, ASLEEP_SECONDS = 10, 0.6, 0.2

    def __init__(self, board_port: str, reports: list[list[dict]]) -> None:
        super().__init__(daemon=True)
        self._board, self._reports, self._stopping = (
            open_port(board_port, 115_200, True, True),
            reports,
            Event(),
        )
        self._line, self._far_end = os.openpty()
        tty.setraw(self._far_end)
        self.port, self.wakings, self.most_requests, self.seen = os.ttyname(self._far_end), 0, 0, []
        """`seen` has the board's status at each sleep."""

    def run(self) -> None:
        while not self._stopping.is_set():
            report = self._reports[min(self.wakings, len(self._reports) - 1)]
            os.write(self._line, json.dumps(report).encode() + b"\n")
            self.most_requests = max(self.most_requests, self._pass_requests())
            self.wakings += 1
            link = Link(self._board)
            assert link.step(bytes(4 * link.last_status.observation_size)).code == 0
            self.seen.append(link.last_status)
            time.sleep(self.ASLEEP_SECONDS)
            while select.select([self._line], [], [], 0)[0]:
                os.read(self._line, 4096)

    def close(self) -> None:
        self._stopping.set()
        self.join()
        self._board.close()
        for end in (self._line, self._far_end):
            os.close(end)

    def _pass_requests(self) -> int:
        requests, held = 0, b""
        while requests < self.REQUESTS and select.select([self._line], [], [], self.QUIET_SECONDS)[0]:
            *frames, held = (held + os.read(self._line, 4096)).split(b"\0")
            for frame in [frame for frame in frames if frame][: self.REQUESTS - requests]:
                requests += 1
                self._board.write(b"\0" + frame + b"\0")
                reply, deadline = b"", time.monotonic() + 10
                while reply.count(0) < 2 and time.monotonic() < deadline:
                    reply += self._board.read(self._board.in_waiting or 1)
                os.write(self._line, reply)
        return requests
