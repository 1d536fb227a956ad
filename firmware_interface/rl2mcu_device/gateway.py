"""Join serial devices to a broker: frames both ways, and each line of JSON that one prints as a report."""

import logging
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from queue import Empty, Full, Queue
from threading import Event, Lock, Thread
from typing import TYPE_CHECKING

import serial

from rl2mcu_device.mqtt import DOWN, REPORT, UP, Address, Broker, device_of, device_topic
from rl2mcu_device.session import open_port
from rl2mcu_device.wire import decode_frame

if TYPE_CHECKING:
    from paho.mqtt.client import MQTTMessage, MQTTMessageInfo

Line = tuple[str, int, bool, bool]
"""A port, its baud rate, and the levels of DTR and RTS."""

_LONGEST_LINE = 1 << 16
_LONGEST_REPLY = 160
_MOST_WAITING_FRAMES = 8
_MOST_IN_FLIGHT = 100
_REOPEN_SECONDS = 2.0
_FLUSH_SECONDS = 3.0

_log = logging.getLogger("rl2mcu")


def bridge(url: str, lines: Mapping[str, Line], stop: Event, unsent: list[tuple[str, bytes]]) -> None:
    """Until `stop` is set. Reports that the broker has not taken by then are added to `unsent`, by device."""
    address, ending = Address.of(url), Event()
    with ExitStack() as stack:
        ports = {name: stack.enter_context(open_port(*line)) for name, line in lines.items()}
        outbox = _Outbox(stack.enter_context(closing(Broker(address))))
        stack.callback(lambda: unsent.extend((device_of(topic), report) for topic, report in outbox.flush()))
        for name, port in ports.items():
            device = _Device(outbox, device_topic(address.topic, name), port, ending)
            _log.info("%s is on %s/%s.", port.name, outbox.broker.name, device.topic)
            device.start()
            stack.callback(device.join)
            stack.callback(ending.set)
        while not stop.wait(0.2):
            outbox.broker.check()
            outbox.send()


class Splitter:
    """Tells frames from text. A reply never begins with { or [, and text never holds a zero."""

    def __init__(self) -> None:
        self._held = b""

    def split(self, content: bytes) -> Iterator[tuple[str, bytes]]:
        """The frames and the reports that these bytes complete, each with its kind of topic."""
        *ended, self._held = (self._held + content).split(b"\0")
        for part in ended:
            if decode_frame(part):
                yield UP, b"\0" + part + b"\0"
            else:
                yield from self._reports(part)
        # A frame's first byte counts those up to its first zero. In a reply, that is under 10.
        if self._held[:1] >= b"\n" or len(self._held) > _LONGEST_REPLY:
            text, _, self._held = self._held.rpartition(b"\n")
            yield from self._reports(text)
        if len(self._held) > _LONGEST_LINE:
            _log.warning("A line of more than %d bytes is left out.", _LONGEST_LINE)
            self._held = b""

    def _reports(self, text: bytes) -> Iterator[tuple[str, bytes]]:
        return ((REPORT, line.strip()) for line in text.split(b"\n") if line.lstrip()[:1] in (b"{", b"["))


class _Outbox:
    """Reports wait here, in memory, until the broker has confirmed them."""

    def __init__(self, broker: Broker) -> None:
        self.broker, self._lock = broker, Lock()
        self._waiting: deque[tuple[str, bytes]] = deque()
        self._sent: list[tuple[MQTTMessageInfo, tuple[str, bytes]]] = []

    def report(self, topic: str, content: bytes) -> None:
        self._waiting.append((topic, content))
        self.send()

    def send(self) -> None:
        """The client sends again, after it reconnects, what it has once been given."""
        with self._lock:
            self._sent = [(receipt, report) for receipt, report in self._sent if not receipt.is_published()]
            while self._waiting and len(self._sent) < _MOST_IN_FLIGHT:
                receipt = self.broker.client.publish(*self._waiting[0], qos=1)
                # With no connection it is queued all the same, but its receipt would raise an error.
                receipt.rc = type(receipt.rc).MQTT_ERR_SUCCESS
                self._sent.append((receipt, self._waiting.popleft()))

    def flush(self) -> list[tuple[str, bytes]]:
        """Gives those that are still not confirmed after a short wait."""
        deadline = time.monotonic() + _FLUSH_SECONDS
        while (self._sent or self._waiting) and time.monotonic() < deadline:
            time.sleep(0.02)
            self.send()
        return [*(report for _, report in self._sent), *self._waiting]


class _Device(Thread):
    """One whose port is lost does not stop the others, and is opened again when it is back."""

    def __init__(self, outbox: _Outbox, topic: str, port: serial.Serial, ending: Event) -> None:
        super().__init__(daemon=True)
        self.topic, self._outbox, self._port, self._ending = topic, outbox, port, ending
        self._frames: Queue[bytes] = Queue(_MOST_WAITING_FRAMES)
        outbox.broker.subscribe(f"{topic}/{DOWN}", self._hear)

    def run(self) -> None:
        splitter = Splitter()
        while not self._ending.is_set():
            try:
                with suppress(Empty):
                    self._port.write(self._frames.get_nowait())
                for kind, content in splitter.split(self._port.read(self._port.in_waiting or 1)):
                    if kind == REPORT:
                        self._outbox.report(f"{self.topic}/{REPORT}", content)
                    else:
                        self._outbox.broker.client.publish(f"{self.topic}/{UP}", content)
            except OSError as error:
                _log.warning("Lost %s: %s. It will be opened again.", self._port.name, error)
                self._reopen()

    def _reopen(self) -> None:
        self._port.close()
        while not (self._port.is_open or self._ending.wait(_REOPEN_SECONDS)):
            with suppress(OSError):
                self._port.open()

    def _hear(self, message: "MQTTMessage") -> None:
        if not message.retain:
            with suppress(Full):
                self._frames.put_nowait(message.payload)
