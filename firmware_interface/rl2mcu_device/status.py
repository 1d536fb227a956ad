"""What a board says of itself."""

from dataclasses import dataclass

from rl2mcu_device.image import SLOT_OVERHEAD
from rl2mcu_device.wire import KEY_ID_SIZE, Active, ActiveEnd, Greeting, GreetingEnd, kernel_names


@dataclass(frozen=True)
class Status:
    board: str
    chip_id: str | None
    policy_id: str
    streamed: bool
    previous_policy_id: str | None
    """What a rollback returns to. None while the flashed policy answers."""
    flashed_policy_id: str
    layout_digest: int
    layout_pinned: bool
    observation_size: int
    action_size: int
    action_is_float: bool
    state_size: int
    slot_bytes: int
    """0 where nothing can be streamed."""
    outlives_reset: bool
    """Whether a streamed policy does."""
    ram_bytes: int
    """What any policy may take for its state, scratch, observation and action."""
    spare_ram_bytes: int
    """What the active policy leaves of that."""
    kernels: tuple[str, ...]
    """Those that a streamed policy may call."""
    tick_unit: str | None
    ticks_per_second: int
    stack_bytes: int | None
    """The most that has been in use since the start."""
    locked: bool = False
    """Whether it takes only what a trusted key has signed."""
    trusted_keys: tuple[str, ...] = ()
    """Their ids."""
    version: int = 0
    """The highest that it has taken."""
    resumes: bool = False
    received_bytes: int = 0
    """Of a stream that was cut short since its last reset."""


def status_of(greeting: Greeting, lock: GreetingEnd, active: Active, update: ActiveEnd) -> Status:
    key_ids = bytes(lock.key_ids)[: KEY_ID_SIZE * lock.key_count]
    return Status(
        board=printable(greeting.board),
        chip_id=bytes(greeting.chip_id)[: greeting.chip_id_size].hex() or None,
        policy_id=printable(active.policy_id),
        streamed=bool(active.streamed),
        previous_policy_id=printable(active.previous_id) or None,
        flashed_policy_id=printable(active.flashed_id),
        layout_digest=active.layout_digest,
        layout_pinned=bool(greeting.pin_layout),
        observation_size=active.observation_size,
        action_size=active.action_size,
        action_is_float=bool(active.action_is_float),
        state_size=active.state_size,
        slot_bytes=greeting.slot_size,
        outlives_reset=bool(greeting.outlives_reset),
        ram_bytes=greeting.ram_size,
        spare_ram_bytes=greeting.ram_size - active.ram_used,
        kernels=kernel_names(bytes(greeting.kernels)),
        tick_unit=printable(greeting.tick_unit) or None,
        ticks_per_second=greeting.ticks_per_second,
        stack_bytes=active.stack_used or None,
        locked=bool(lock.locked),
        trusted_keys=tuple(key_ids.hex(" ", KEY_ID_SIZE).split()),
        version=int.from_bytes(update.version, "little"),
        resumes=bool(lock.resumes),
        received_bytes=max(update.update_written - SLOT_OVERHEAD, 0),
    )


def printable(text: bytes) -> str:
    """A device's words reach a terminal, so they may hold no control characters."""
    return "".join(letter if letter.isprintable() else "?" for letter in text.decode(errors="replace"))
