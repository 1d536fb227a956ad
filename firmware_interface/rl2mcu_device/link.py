"""The host's side of the wire."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from ctypes import Structure, sizeof
from functools import partial
from typing import NamedTuple, Self, TypeVar

from rl2mcu_device.errors import CheckError, InputError, UnavailableError
from rl2mcu_device.image import SLOT_OVERHEAD, ImageHeader, read_header, weights_checksum
from rl2mcu_device.refusals import explain_lock, explain_refusal
from rl2mcu_device.resuming import resume_offset
from rl2mcu_device.session import Port, RestartedError, Session, SilentError, open_line
from rl2mcu_device.signing import Signer
from rl2mcu_device.status import Status, printable, status_of
from rl2mcu_device.wire import (
    WIRE_VERSION,
    Active,
    ActiveEnd,
    Greeting,
    GreetingEnd,
    Outcome,
    Request,
    Result,
)

DEFAULT_BAUD = 115_200
HELLO_SECONDS = 2.5
LOADER_SECONDS = 8.0
"""An Arduino Mega's loader starts the firmware only once the line has been quiet for six or seven seconds."""
REPLY_SECONDS = 10.0
FLASH_SECONDS = 30.0
"""For a request that erases a sector, or reads every weight."""
BRIEF_SECONDS = 3.0
REOPEN_SECONDS = 0.2
STREAM_ATTEMPTS = 3

Signature = Signer | bytes | None
"""What signs an image now, or the signed header that was made for it earlier."""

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
        self, port: Port, clock: Callable[[], float] = time.monotonic, *, is_brief: bool = False
    ) -> None:
        """If it `is_brief`, a silent board is soon given up, as one that is asleep."""
        self._session, self._is_brief = Session(port, clock), is_brief
        self._reply_seconds = BRIEF_SECONDS if is_brief else REPLY_SECONDS
        self._flash_seconds = 2 * BRIEF_SECONDS if is_brief else FLASH_SECONDS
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
                    opened = on_failure.enter_context(closing(open_line(port, baud, dtr, rts)))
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
        reply = self._ask(Request.STATUS)
        self._active, self._update = self._record(Active, reply), _end_of(Active, ActiveEnd, reply)
        if self._active.action_size > _MOST_ACTIONS:
            raise self._nonsense()
        self.last_status = status_of(self._greeting, self._lock, self._active, self._update)
        """It costs no request, of which a device that sleeps has few."""
        return self.last_status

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
        return int.from_bytes(self._ask(Request.CHECKSUM, patience=self._flash_seconds)[:4], "little")

    def refusal(self, image: bytes, signature: Signature = None) -> str | None:
        """Why the board would not take this image, if so. Asking changes nothing in its flash."""
        opening = self._opening(image, signature)
        result, _ = self._session.exchange(Request.BEGIN, opening, self._flash_seconds)
        return self._explain(result, image, opening) if result else None

    def stream(
        self, image: bytes, progress: Callable[[int], object] = lambda sent: None, signature: Signature = None
    ) -> bool:
        """Make an image the active policy, telling `progress` the bytes sent. False if it already was."""
        header, furthest, attempts_left = read_header(image), 0, STREAM_ATTEMPTS
        if self._runs(header, image):
            return False

        def advance(sent: int) -> None:
            nonlocal furthest, attempts_left
            # An attempt that got further than any before is not held against a board that can resume.
            if sent > furthest and self.last_status.resumes:
                furthest, attempts_left = sent, STREAM_ATTEMPTS
            progress(sent)

        while True:
            try:
                self._send(image, self._opening(image, signature), advance)
                self._take_up_policy()
                break
            except (RestartedError, SilentError) as interruption:
                attempts_left -= 1
                if not attempts_left or (self._is_brief and isinstance(interruption, SilentError)):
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

    def rollback(self, signer: Signer | None = None) -> None:
        """Erase the active streamed policy, and return to the one before. A locked board needs a `signer`."""
        status = self.status() if self.last_status.locked else self.last_status
        command = signer.sign_rollback(status) if signer and status.locked else b""
        self._ask(Request.ROLLBACK, command, self._flash_seconds)
        self._take_up_policy()

    def _greet(self) -> None:
        session = self._session
        try:
            try:
                listen = 0 if self._is_brief else LOADER_SECONDS
                _, reply = session.exchange(Request.HELLO, b"", HELLO_SECONDS, listen)
            except SilentError:
                _, reply = session.exchange(Request.HELLO, b"", HELLO_SECONDS / 2)
        except SilentError:
            heard = "sends bytes, but no reply" if session.heard_bytes else "is silent"
            if not session.port.baudrate:
                raise SilentError(f"{session.port.name} {heard}. Its device may be asleep.") from None
            raise SilentError(
                f"{session.port.name} {heard} at {session.port.baudrate} baud.\n"
                "  Check the port, the cable and --baud. A board without our firmware needs `rl2mcu flash`."
            ) from None
        if (version := int.from_bytes(reply[:2], "little")) > WIRE_VERSION:
            raise UnavailableError(
                f"the board speaks wire version {version}, and this rl2mcu {WIRE_VERSION}. Upgrade rl2mcu."
            )
        self._greeting, self._lock = self._record(Greeting, reply), _end_of(Greeting, GreetingEnd, reply)
        if self._greeting.payload_size < sizeof(ImageHeader):
            raise self._nonsense()
        self._take_up_policy()

    def _take_up_policy(self) -> None:
        self._in_episode = False
        self.status()

    def _runs(self, header: ImageHeader, image: bytes) -> bool:
        return self._active.policy_id == header.policy_id and self.checksum() == weights_checksum(image)

    def _opening(self, image: bytes, signature: Signature) -> bytes:
        """What BEGIN carries. A signature that is made now is for this chip alone."""
        status = self.last_status
        if not (signature and status.locked):
            return bytes(read_header(image))
        if isinstance(signature, bytes):
            return signature
        return signature.sign_image(image, status.chip_id, status.version)

    def _send(self, image: bytes, opening: bytes, progress: Callable[[int], object]) -> None:
        def send(request: Request, data: bytes, patience: float) -> int:
            result, _ = self._session.exchange(request, data, patience)
            if result and (request, result) != (Request.RESUME, Result.BAD_REQUEST):
                self._take_up_policy()
                board, reason = self.last_status, self._explain(result, image, opening)
                raise CheckError(
                    f"{board.board} refused the policy: {reason}\n  It still runs {board.policy_id}."
                )
            return result

        survey = partial(self._ask, Request.SURVEY, patience=self._flash_seconds)
        offset = resume_offset(image, self._update, self._lock.sector_size, survey)
        self._update = ActiveEnd()
        if not offset or send(Request.RESUME, offset.to_bytes(4, "little") + opening, self._flash_seconds):
            offset = SLOT_OVERHEAD
            send(Request.BEGIN, opening, self._flash_seconds)
        payload = self._greeting.payload_size // SLOT_OVERHEAD * SLOT_OVERHEAD
        for at in range(offset - SLOT_OVERHEAD, len(image), payload):
            send(Request.WRITE, image[at : at + payload], self._reply_seconds)
            progress(min(at + payload, len(image)))
        send(Request.COMMIT, b"", self._flash_seconds)

    def _explain(self, result: int, image: bytes, opening: bytes) -> str:
        reason = explain_refusal(result, read_header(image), self._greeting)
        return reason or explain_lock(result, opening, self.last_status)

    def _ask(self, request: Request, data: bytes = b"", patience: float | None = None) -> bytes:
        result, reply = self._session.exchange(request, data, patience or self._reply_seconds)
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
        if request == Request.ROLLBACK and self.last_status.locked:
            raise CheckError(
                f"the board refused the rollback: {explain_lock(result, data, self.last_status)}"
            )
        raise self._nonsense()

    def _record(self, record: type[_Record], reply: bytes) -> _Record:
        """A later firmware may add to the end of a record."""
        if len(reply) < sizeof(record):
            raise self._nonsense()
        return record.from_buffer_copy(reply)

    def _nonsense(self) -> UnavailableError:
        return UnavailableError(f"the board on {self._session.port.name} gave a reply that makes no sense.")


def _end_of(record: type[Structure], end: type[_Record], reply: bytes) -> _Record:
    """All zeros, from a firmware that does not add it."""
    return end.from_buffer_copy(reply[sizeof(record) :].ljust(sizeof(end), b"\0"))
