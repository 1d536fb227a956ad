"""The host's side of the wire."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from ctypes import Structure, sizeof
from typing import NamedTuple, Self, TypeVar

import serial

from rl2mcu_device.errors import CheckError, InputError, UnavailableError
from rl2mcu_device.image import SLOT_OVERHEAD, ImageHeader, read_header, weights_checksum
from rl2mcu_device.refusals import explain_refusal
from rl2mcu_device.session import RestartedError, Session, SilentError, open_port
from rl2mcu_device.status import Status, printable, status_of
from rl2mcu_device.wire import WIRE_VERSION, Active, Greeting, Outcome, Request, Result

DEFAULT_BAUD = 115_200
HELLO_SECONDS = 2.5
LOADER_SECONDS = 8.0
"""An Arduino Mega's loader starts the firmware only once the line has been quiet for six or seven seconds."""
REPLY_SECONDS = 10.0
FLASH_SECONDS = 30.0
"""For a request that erases a sector, or reads every weight."""
REOPEN_SECONDS = 0.2
STREAM_ATTEMPTS = 3

_MOST_ACTIONS = 2**20
_Record = TypeVar("_Record", bound=Structure)


class Step(NamedTuple):
    action: bytes
    """As `policy_step` wrote it: float32 or int32."""
    code: int
    ticks: int


class Link:
    """A session with one board. A method that raises UnavailableError has ended it: open another."""

    def __init__(
        self, port: serial.Serial, clock: Callable[[], float] = time.monotonic, *, is_brief: bool = False
    ) -> None:
        """If it `is_brief`, a silent board is not given the time that a boot loader may need."""
        self._session, self._loader_seconds = Session(port, clock), 0 if is_brief else LOADER_SECONDS
        self._greet()

    @classmethod
    def open(
        cls,
        port: str,
        baud: int = DEFAULT_BAUD,
        dtr: bool = True,
        rts: bool = True,
        *,
        appear_seconds: float = 0,
        boot_seconds: float = 0,
        is_brief: bool = False,
    ) -> Self:
        """Open a port, keep quiet for `boot_seconds`, and greet the board.

        After a flash, a USB port may be gone or silent for a while: try again for `appear_seconds`.
        """
        deadline = time.monotonic() + appear_seconds
        while True:
            try:
                with ExitStack() as on_failure:
                    opened = on_failure.enter_context(open_port(port, baud, dtr, rts))
                    time.sleep(boot_seconds)
                    link = cls(opened, is_brief=is_brief)
                    on_failure.pop_all()
                    return link
            except UnavailableError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(REOPEN_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._session.port.close()

    @property
    def resends(self) -> int:
        """How many frames have had to be sent again."""
        return self._session.resends

    def status(self) -> Status:
        self._active = self._record(Active, self._ask(Request.STATUS))
        if self._active.action_size > _MOST_ACTIONS:
            raise self._nonsense()
        return status_of(self._greeting, self._active)

    def reset(self) -> None:
        """Begin an episode. So does the first step after opening, streaming or rolling back."""
        self._ask(Request.RESET)
        self._in_episode = True

    def step(self, observation: bytes) -> Step:
        expected, action_size = 4 * self._active.observation_size, 4 * self._active.action_size
        if len(observation) != expected:
            raise InputError(f"the board's policy takes {expected // 4} inputs, not {len(observation) // 4}.")
        if not self._in_episode:
            self.reset()
        payload = self._greeting.payload_size
        for at in range(0, len(observation) or 1, payload):
            reply = self._ask(Request.STEP, observation[at : at + payload])
        outcome, action = self._record(Outcome, reply), reply[sizeof(Outcome) :]
        while len(action) < action_size and (
            more := self._ask(Request.FETCH, len(action).to_bytes(4, "little"))
        ):
            action += more
        if len(action) != action_size:
            raise self._nonsense()
        return Step(action, outcome.code, outcome.ticks)

    def checksum(self) -> int:
        """The CRC-32 of the active policy's weights, read from the board's flash now."""
        return int.from_bytes(self._ask(Request.CHECKSUM, patience=FLASH_SECONDS)[:4], "little")

    def refusal(self, image: bytes) -> str | None:
        """Why the board would not take this image, if so. Asking changes nothing on it."""
        header = read_header(image)
        result, _ = self._session.exchange(Request.BEGIN, bytes(header), REPLY_SECONDS)
        return explain_refusal(result, header, self._greeting) if result else None

    def stream(self, image: bytes, progress: Callable[[int], object] = lambda sent: None) -> bool:
        """Make an image the active policy, telling `progress` the bytes sent. False if it already was."""
        header = read_header(image)
        if self._runs(header, image):
            return False
        for attempts_left in reversed(range(STREAM_ATTEMPTS)):
            try:
                self._send(header, image, progress)
                self._take_up_policy()
                break
            except (RestartedError, SilentError) as interruption:
                if not attempts_left:
                    raise
                try:
                    self._greet()
                except SilentError:
                    raise interruption from None
                if self._runs(header, image):
                    break
        if self._active.policy_id != header.policy_id:
            raise CheckError(f"the board took the image, but runs {printable(self._active.policy_id)}.")
        return True

    def rollback(self) -> None:
        """Erase the active streamed policy, and return to the one before."""
        self._ask(Request.ROLLBACK, patience=FLASH_SECONDS)
        self._take_up_policy()

    def _greet(self) -> None:
        session = self._session
        try:
            try:
                _, reply = session.exchange(Request.HELLO, b"", HELLO_SECONDS, listen=self._loader_seconds)
            except SilentError:
                _, reply = session.exchange(Request.HELLO, b"", HELLO_SECONDS / 2)
        except SilentError:
            heard = "sends bytes, but no reply" if session.heard_bytes else "is silent"
            raise SilentError(
                f"{session.port.name} {heard} at {session.port.baudrate} baud.\n"
                "  Check the port, the cable and --baud. A board without our firmware needs `rl2mcu flash`."
            ) from None
        if (version := int.from_bytes(reply[:2], "little")) > WIRE_VERSION:
            raise UnavailableError(
                f"the board speaks wire version {version}, and this rl2mcu {WIRE_VERSION}. Upgrade rl2mcu."
            )
        self._greeting = self._record(Greeting, reply)
        if self._greeting.payload_size < sizeof(ImageHeader):
            raise self._nonsense()
        self._take_up_policy()

    def _take_up_policy(self) -> None:
        self._in_episode = False
        self.status()

    def _runs(self, header: ImageHeader, image: bytes) -> bool:
        return self._active.policy_id == header.policy_id and self.checksum() == weights_checksum(image)

    def _send(self, header: ImageHeader, image: bytes, progress: Callable[[int], object]) -> None:
        def send(request: Request, data: bytes, patience: float) -> None:
            result, _ = self._session.exchange(request, data, patience)
            if result:
                reason = explain_refusal(result, header, self._greeting)
                self._take_up_policy()
                kept = f"It still runs {printable(self._active.policy_id)}."
                raise CheckError(f"{printable(self._greeting.board)} refused the policy: {reason}\n  {kept}")

        send(Request.BEGIN, bytes(header), REPLY_SECONDS)
        payload = self._greeting.payload_size // SLOT_OVERHEAD * SLOT_OVERHEAD
        for at in range(0, len(image), payload):
            send(Request.WRITE, image[at : at + payload], REPLY_SECONDS)
            progress(min(at + payload, len(image)))
        send(Request.COMMIT, b"", FLASH_SECONDS)

    def _ask(self, request: Request, data: bytes = b"", patience: float | None = None) -> bytes:
        result, reply = self._session.exchange(request, data, patience or REPLY_SECONDS)
        match result:
            case Result.OK:
                return reply
            case Result.NO_EPISODE:
                raise CheckError(
                    "the board's own firmware stepped the policy in the middle of our episode.\n"
                    "  A recurrent policy has one state: pause the firmware's loop while a host drives it."
                )
            case Result.NOTHING_BEFORE:
                raise CheckError("the board runs its flashed policy, and there is none before that.")
            case Result.FLASH_FAILED:
                raise CheckError("the board could not erase its flash. It may be protected, or worn out.")
        raise self._nonsense()

    def _record(self, record: type[_Record], reply: bytes) -> _Record:
        """A later firmware may add to the end of a record."""
        if len(reply) < sizeof(record):
            raise self._nonsense()
        return record.from_buffer_copy(reply)

    def _nonsense(self) -> UnavailableError:
        return UnavailableError(f"the board on {self._session.port.name} gave a reply that makes no sense.")
