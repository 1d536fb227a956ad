"""Stop-and-wait over a serial port: each request acts once, however often it has to be sent."""

import errno
import random
import re
import time
from collections import deque
from collections.abc import Callable
from ctypes import sizeof
from typing import NamedTuple, Protocol

import serial

from rl2mcu_device.errors import InputError, UnavailableError
from rl2mcu_device.mqtt import MqttPort, is_mqtt
from rl2mcu_device.wire import REPLY_BIT, REPLY_PAYLOAD, Head, Request, Result, decode_frame, encode_frame

READ_SECONDS = 0.005
WRITE_SECONDS = 5.0
BUSY_SECONDS = 1.0
SHORTEST_RETRY_SECONDS = 0.05
NETWORK_RETRY_SECONDS = 0.4
"""A needless repeat costs a device that sleeps one of its few requests."""
LONGEST_RETRY_SECONDS = 1.0
DAMAGE_SECONDS = 0.004
_DAMAGE_BYTES = 32
"""After a damaged frame, wait for both. A polled UART loses what is resent while it is still talking."""

_DAMAGE_NOTICE = bytes(Head(REPLY_BIT, Result.DAMAGED_FRAME, 0))
_LONGEST_REPLY = 1024
_BITS_IN_A_BYTE = 10
_WINDOWS_ERRORS = {1: errno.ENOTTY, 2: errno.ENOENT, 3: errno.ENOENT, 5: errno.EBUSY, 32: errno.EBUSY}


class Port(Protocol):
    """As much of a pyserial port as a session uses."""

    @property
    def name(self) -> str | None: ...

    @property
    def baudrate(self) -> int:
        """0 for a network."""

    @property
    def in_waiting(self) -> int: ...

    def read(self, size: int, /) -> bytes: ...

    def write(self, content: bytes, /) -> object: ...

    def close(self) -> None: ...


class Reply(NamedTuple):
    result: int
    data: bytes


class SilentError(UnavailableError):
    """The port is open, but no reply came."""


class RestartedError(UnavailableError):
    """The device no longer knows this session."""


def open_line(name: str, baud: int, dtr: bool, rts: bool) -> Port:
    if is_mqtt(name):
        return MqttPort.open(name)
    return open_port(name, baud, dtr, rts)


def open_port(name: str, baud: int, dtr: bool, rts: bool) -> serial.Serial:
    if is_mqtt(name):
        raise InputError("this needs a serial port. `rl2mcu gateway` joins one to a broker.")
    try:
        port: serial.Serial = serial.serial_for_url(
            name, baud, timeout=READ_SECONDS, write_timeout=WRITE_SECONDS, exclusive=True, do_not_open=True
        )
        # Set before opening, or the lines would pulse, and reset a board that is wired to them.
        port.dtr, port.rts = dtr, rts
        _open_when_free(port)
    except (ValueError, OverflowError) as error:
        raise InputError(f"cannot use {name} at {baud} baud: {error}.") from error
    except OSError as error:
        raise UnavailableError(f"cannot open {name}: {_why_not_open(error)}") from error
    return port


def _open_when_free(port: serial.Serial) -> None:
    """Another command may be asking the board, or a child process may hold our last lock until it starts."""
    deadline = time.monotonic() + BUSY_SECONDS
    while not port.is_open:
        try:
            port.open()
        except OSError as error:
            if error.errno not in (errno.EBUSY, errno.EAGAIN) or time.monotonic() > deadline:
                raise
            time.sleep(BUSY_SECONDS / 20)


def _why_not_open(error: OSError) -> str:
    # On Windows pyserial gives no errno, but quotes the system's error. There a busy port is "denied".
    quoted = re.search(r"Error\(\d+, .*, None, (\d+)\)$", str(error))
    number = _WINDOWS_ERRORS.get(int(quoted[1])) if quoted else error.errno
    if number in (errno.EBUSY, errno.EAGAIN):
        return "it is busy. Close the serial monitor or other program that holds it."
    if number == errno.ENOENT:
        return "there is no such port. `rl2mcu boards` lists those that are attached."
    if number == errno.EACCES:
        return "permission is denied. On Linux, join the group that owns it, usually dialout."
    # pyserial wraps the cause in words of its own, which repeat the port's name.
    cause = error.__context__ or error
    if number == errno.ENOTTY or cause.args[:1] in ((errno.ENOTTY,), (errno.EISDIR,)):
        return "it is not a serial port. `rl2mcu boards` lists those that are attached."
    return f"{getattr(cause, 'strerror', None) or cause}."


class Session:
    def __init__(self, port: Port, clock: Callable[[], float]) -> None:
        self.port, self._clock = port, clock
        self.resends = 0
        self.heard_bytes = False
        # A reply that an earlier program left unread must not pass for one of ours.
        self._sequence = random.SystemRandom().getrandbits(16)
        self._is_in_doubt = False
        """Whether the board may or may not have acted on the last request."""
        self._round_trips: dict[Request, float] = {}
        self._frames: deque[bytes] = deque()
        self._unfinished = b""

    def exchange(self, request: Request, data: bytes, patience: float, listen: float = 0) -> Reply:
        """Send for up to `patience` seconds, and then only listen for `listen`."""
        if self._is_in_doubt and request != Request.HELLO:
            raise RestartedError(f"a request to {self.port.name} went unanswered. Open it again.")
        self._sequence = (self._sequence + 1) & 0xFFFF
        self._is_in_doubt, started = True, self._clock()
        try:
            reply = self._send(
                request, encode_frame(bytes(Head(request, 0, self._sequence)) + data), patience
            )
            reply = reply or self._await_reply(request, self._clock() + listen, 0, listen)
        except serial.SerialTimeoutException as error:
            raise UnavailableError(f"{self.port.name} takes no more bytes. Reset the board.") from error
        except OSError as error:
            raise UnavailableError(f"lost {self.port.name}: {error}. Check the cable.") from error
        if not reply:
            advice = "Check its cable and power." if self.port.baudrate else "It may be asleep."
            raise SilentError(f"the board on {self.port.name} stopped answering. {advice}")
        if reply.result == Result.NO_SESSION:
            raise RestartedError(f"the board on {self.port.name} restarted, or another program took it over.")
        self._is_in_doubt, self._round_trips[request] = False, self._clock() - started
        return reply

    def _send(self, request: Request, frame: bytes, patience: float) -> Reply | None:
        sending, answering = self._line_seconds(len(frame)), self._line_seconds(REPLY_PAYLOAD)
        give_up = self._clock() + patience + 4 * (sending + answering)
        shortest = SHORTEST_RETRY_SECONDS if self.port.baudrate else NETWORK_RETRY_SECONDS
        wait = max(shortest, min(2 * self._round_trips.get(request, 0), patience / 4))
        grace = DAMAGE_SECONDS + self._line_seconds(_DAMAGE_BYTES)
        while True:
            sent = self._clock() + sending
            self.port.write(frame)
            resend_at = min(sent + answering + wait, give_up)
            reply = self._await_reply(request, resend_at, sent, grace)
            if reply or self._clock() >= give_up:
                return reply
            self.resends += 1
            if self._clock() < resend_at:
                grace = min(2 * grace, answering + wait / 2)
            else:
                wait = max(wait, min(2 * wait, LONGEST_RETRY_SECONDS))

    def _await_reply(self, request: Request, until: float, sent: float, grace: float) -> Reply | None:
        """A damaged frame, either way, cuts the wait to `grace` from when the request has all gone."""
        while True:
            # Look at the clock before reading, so that a host that was held up still finds its reply.
            is_late = self._clock() >= until
            self._read()
            while self._frames:
                body = decode_frame(self._frames.popleft()) or _DAMAGE_NOTICE
                head = Head.from_buffer_copy(body)
                if body == _DAMAGE_NOTICE:
                    until = min(until, max(self._clock(), sent) + grace)
                elif (head.request, head.sequence) == (request | REPLY_BIT, self._sequence):
                    return Reply(head.result, body[sizeof(Head) :])
            if is_late:
                return None

    def _read(self) -> None:
        """Take what is waiting, up to the end of a frame. A socket tells of only one byte at a time."""
        arrived = self.port.read(self.port.in_waiting or 1)
        while arrived and arrived[-1] and len(arrived) < _LONGEST_REPLY and (waiting := self.port.in_waiting):
            arrived += self.port.read(waiting)
        self.heard_bytes |= bool(arrived)
        *frames, unfinished = (self._unfinished + arrived).split(b"\0")
        self._frames.extend(filter(None, frames))
        self._unfinished = unfinished[:_LONGEST_REPLY]

    def _line_seconds(self, size: int) -> float:
        return size * _BITS_IN_A_BYTE / self.port.baudrate if self.port.baudrate else 0
