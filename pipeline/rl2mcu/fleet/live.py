"""The live loop's foreground: read reports, and store them."""

import signal
import socket
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from queue import Empty, Queue, SimpleQueue
from threading import Event, Thread
from typing import TYPE_CHECKING, TypeVar

from rl2mcu.fleet.delivery.board import Courier
from rl2mcu.fleet.delivery.waking import Answering
from rl2mcu.fleet.intake.reports import Reports
from rl2mcu.fleet.policies.bundles import digest
from rl2mcu.fleet.store.database import Store
from rl2mcu.progress import log
from rl2mcu_device.errors import UnavailableError
from rl2mcu_device.mqtt import REPORT, Address, Broker, device_of

if TYPE_CHECKING:
    from paho.mqtt.client import MQTTMessage

_MOST_IN_A_COMMIT = 2000
_LOOK_SECONDS = 0.2
_Item = TypeVar("_Item")


@contextmanager
def retraining(
    store: Store, reports: Reports, retrain_minutes: int, key: str | Path | None
) -> Iterator[None]:
    """In another process, while the block runs. If the block ends well, updates that are due are finished."""
    command = [sys.executable, "-m", "rl2mcu.fleet.background", str(store.folder), str(retrain_minutes)]
    command += [str(key)] * bool(key)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as background:
        Thread(target=_warn_if_it_fails, args=[background], daemon=True).start()
        try:
            yield
        except (KeyboardInterrupt, SystemExit):
            log.info(reports.served.text())
            raise
        background.communicate(b"finish\n")
    if background.returncode:
        stored = reports.served.stored
        raise UnavailableError(f"all {stored:,} new reports were stored, but retraining had stopped.")


def _warn_if_it_fails(background: "subprocess.Popen[bytes]") -> None:
    if background.wait() not in (0, -signal.SIGINT) and background.stdin and not background.stdin.closed:
        log.warning(
            "Retraining has stopped, with status %d. Reports are still stored.", background.returncode
        )


def serve_lines(store: Store, reports: Reports, lines: Iterable[str]) -> None:
    for batch in _batches((number, line) for number, line in enumerate(lines, 1) if line.strip()):
        with store.transaction():
            for number, line in batch:
                reports.take(f"line {number}", line)


def serve_broker(store: Store, reports: Reports, address: Address, courier: Courier, stop: Event) -> None:
    """A report is acknowledged only once it is committed, so the broker keeps it if we restart."""
    arrived: SimpleQueue[MQTTMessage] = SimpleQueue()
    topic = address.topic if address.is_filter else f"{address.topic}/+/{REPORT}"
    session = f"rl2mcu{digest(socket.gethostname(), str(store.folder.resolve()), topic)}"
    with (
        closing(Broker(address, {topic: arrived.put}, session)) as broker,
        closing(Answering(broker, courier)) as answering,
    ):
        log.info("Listening to %s on %s. Ctrl-C stops it.", topic, broker.name)
        while not stop.is_set():
            broker.check()
            messages, awake = [], {}
            with suppress(Empty):
                messages.append(arrived.get(timeout=_LOOK_SECONDS))
                messages += [arrived.get() for _ in range(min(arrived.qsize(), _MOST_IN_A_COMMIT))]
            if not messages:
                continue
            with store.transaction():
                for message in messages:
                    own, _, kind = message.topic.rpartition("/")
                    sender = device_of(message.topic) if own and kind == REPORT else None
                    devices = reports.take(f"a report on {message.topic!r}", message.payload, sender)
                    if sender and len(devices) == 1 and not message.retain:
                        awake[own] = devices.pop()
            for message in messages:
                broker.client.ack(message.mid, message.qos)
            for own, name in awake.items():
                if device := store.find(name):
                    answering.answer(device, own)


def _batches(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    """All that are waiting. A commit costs the same for one as for many."""
    waiting: Queue[tuple[_Item] | Exception | None] = Queue(5 * _MOST_IN_A_COMMIT)

    def read() -> None:
        try:
            for item in items:
                waiting.put((item,))
        except Exception as error:
            waiting.put(error)
        waiting.put(None)

    Thread(target=read, daemon=True).start()
    while True:
        taken = [waiting.get() for _ in range(max(1, min(waiting.qsize(), _MOST_IN_A_COMMIT)))]
        yield [each[0] for each in taken if isinstance(each, tuple)]
        for each in taken:
            if each is None:
                return
            if isinstance(each, Exception):
                raise each
