"""Ask a running board what it runs, stream it another policy, or roll that back."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rl2mcu.device.connection import Connection
from rl2mcu.progress import log, progress_bar
from rl2mcu.units import size_text
from rl2mcu_device.errors import CheckError
from rl2mcu_device.link import Link, Signature
from rl2mcu_device.session import RestartedError, SilentError
from rl2mcu_device.signing import signer_for
from rl2mcu_device.status import Status

if TYPE_CHECKING:
    from rl2mcu.export.bundle import Bundle


@dataclass(frozen=True)
class Streamed:
    sent: bool
    """False if the board was running the policy already."""
    status: Status


def stream_bundle(
    bundle: "Bundle | Path | str",
    port: str,
    *,
    new_layout: bool = False,
    key: str | Path | None = None,
    version: int | None = None,
    wait: float = 0,
    baud: int | None = None,
    dtr: bool | None = None,
    rts: bool | None = None,
) -> Streamed:
    """Give a running board a new policy. The old one answers until the new one is checked and committed.

    A policy with a loop file must have the layout that the board runs now, unless `new_layout` is set.
    For a locked board, `key` signs it. Without one, the bundle's policy.sig is sent.
    A board that is asleep, or falls asleep, is tried again for `wait` seconds.
    """
    # Reading a manifest loads NumPy and the readers, which status and rollback do without.
    from rl2mcu.export.bundle import open_compiled
    from rl2mcu.export.trust import signature_of

    compiled, signer = open_compiled(bundle, "image to stream", CheckError), signer_for(key, version)
    connection, image, deadline = Connection(port, baud, dtr, rts), compiled.image, time.monotonic() + wait
    status = None
    while True:
        try:
            with connection.link(compiled.board) as link:
                status = link.last_status
                if not new_layout:
                    check_layout(compiled, status)
                if (runnable := compiled.runnable_with(status.kernels)) is not compiled:
                    log.info(
                        "Its firmware is older, so it gets policy-older.img, which takes longer over a step."
                    )
                    image = runnable.image
                return stream_image(
                    link, image, signer or (signature_of(compiled) if status.locked else None)
                )
        except (SilentError, RestartedError) as error:
            if time.monotonic() < deadline:
                continue
            if status and status.resumes:
                raise type(error)(
                    f"{error}\n  The same command will carry on from where this one stopped."
                ) from error
            raise


def check_layout(bundle: "Bundle", status: Status) -> None:
    """Only a loop file says which joint each number is, so only its policies are held to the board's."""
    from rl2mcu.layout import layout_digest

    observation, action = bundle.manifest.observation, bundle.manifest.action
    if bundle.manifest.loop is None or layout_digest(observation, action) == status.layout_digest:
        return
    difference = (
        "Their sizes agree, so the order, a name, a unit or the period differs."
        if (observation.size, action.size) == (status.observation_size, status.action_size)
        else f"It takes {observation.size} numbers and gives {action.size}, "
        f"and the board's takes {status.observation_size} and gives {status.action_size}."
    )
    raise CheckError(
        f"this policy's inputs and actions are not laid out as those of the one that {status.board} runs, "
        f"so the board was left as it is.\n  {difference}\n"
        "  Compare the loop.toml of the two bundles. If the change is meant, add --new-layout."
    )


def stream_image(link: Link, image: bytes, signature: Signature = None) -> Streamed:
    before = link.last_status
    if signature and not before.locked:
        log.warning("This board is not locked, so it checks no signature. Flash it with --trust to lock it.")
    with progress_bar("Streaming", len(image)) as advance:
        sent = link.stream(image, lambda done: advance(done, size_text(done)), signature)
        advance(len(image), size_text(len(image)) if sent else "already there")
    status = link.last_status
    if link.resends:
        log.info("%d frames were sent again.", link.resends)
    if status.layout_digest != before.layout_digest:
        log.warning("Its inputs or actions are laid out differently from those of the policy before.")
    if status.streamed and not status.outlives_reset:
        log.warning("%s keeps a streamed policy in RAM: a reset brings the flashed one back.", status.board)
    return Streamed(sent, status)


def board_status(
    port: str, *, baud: int | None = None, dtr: bool | None = None, rts: bool | None = None
) -> Status:
    """What the board on a port is, and what it runs."""
    with Connection(port, baud, dtr, rts).link() as link:
        return link.last_status


def roll_back(
    port: str,
    *,
    key: str | Path | None = None,
    version: int | None = None,
    baud: int | None = None,
    dtr: bool | None = None,
    rts: bool | None = None,
) -> Status:
    """Erase the streamed policy that a board runs. It returns to the one before, or to the flashed one.

    For a locked board, `key` signs the command.
    """
    signer = signer_for(key, version)
    with Connection(port, baud, dtr, rts).link() as link:
        link.rollback(signer)
        return link.last_status
