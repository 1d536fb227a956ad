"""Cut the power at every flash operation of an update, and again at every one of the recovery."""

from dataclasses import dataclass, field
from itertools import count

from rl2mcu_device.errors import UnavailableError
from support.nor_board import NorBoard, dense
from support.signing import signer, trusting

SLOT_BYTES = 1024
FLASHED, FIRST, SECOND, THIRD = dense(4, 3, 2), dense(2, 1), dense(3, 2, seed=1), dense(4, 12, 2)
"""The last takes two frames and three sectors."""

IN_PLACE = (("device->spare = !newest;", "device->spare = images[newest] ? newest : 0;"),)
"""A naive updater, which writes over the policy that is running."""
RECORD_FIRST = (
    (
        "    if (rl_program(device->config, device->spare, offset, data, size)) return RL_FLASH_FAILED;\n",
        "    if (rl_program(device->config, device->spare, offset, data, size)) return RL_FLASH_FAILED;\n"
        "    if (offset == sizeof(rl_commit_record)) {\n"
        "        rl_commit_record early;\n"
        "        rl_make_record(device->config, device->spare, rl_record_in(device->config, !device->spare)\n"
        "                       ->generation + 1, &early);\n"
        "        rl_program(device->config, device->spare, 0, &early, sizeof early);\n"
        "    }\n",
    ),
    ("        result = rl_program(config, slot, 0, record, sizeof *record);\n", ""),
    ("!= image->digest) return RL_BAD_DIGEST;", "== 0) return RL_BAD_DIGEST;"),
)
"""Another, which commits before it writes, and trusts its commit record."""
ONE_VERSION_SECTOR = (("side = (const uint8_t *)highest == config->versions[0];", "side = 0;"),)
"""A naive lock, which erases the only copy of its version."""


@dataclass(frozen=True)
class Change:
    """The policies streamed so far, and what comes next: another stream, or with None a rollback."""

    history: tuple
    streamed: object = None
    is_signed: bool = False
    """If so, the nth change has version n. A rollback that is tried again is signed again."""

    @property
    def old(self):
        return (FLASHED, *self.history)[-1]

    @property
    def new(self):
        return self.streamed or (FLASHED, *self.history)[-2]

    def signer(self, changes_before):
        return signer(changes_before + 1) if self.is_signed else None

    def finish(self, board):
        """What a user does until it has worked: switch on, look, and try again."""
        if not board.switch_on():
            return False
        try:
            link = board.link()
            if self.streamed:
                link.stream(self.streamed.image, signature=self.signer(len(self.history)))
            elif link.status().policy_id == self.old.id:
                link.rollback(self.signer(link.last_status.version))
        except UnavailableError:
            return False
        return True


CHANGES = {
    "first stream": Change((), FIRST),
    "second stream": Change((FIRST,), SECOND),
    "stream over an old slot": Change((FIRST, SECOND), THIRD),
    "rollback to a streamed policy": Change((FIRST, SECOND)),
    "rollback to the flashed policy": Change((FIRST,)),
}


@dataclass
class Tally:
    cuts: int = 0
    old: int = 0
    new: int = 0
    failures: list = field(default_factory=list)


def cut_everywhere(change, *, recut_every=1, tears=1, edits=(), board=None, every=1):
    """Cut cleanly, and torn in `tears` ways. Every `recut_every`th is cut again as it recovers.

    `board` is a ChipBoard that runs FLASHED. With `every`, only one operation in so many is cut.
    """
    locked = {"keys": trusting(1), "slot_size": SLOT_BYTES + 256} if change.is_signed else {}
    board, tally = board or NorBoard(FLASHED, edits=edits, **{"slot_size": SLOT_BYTES} | locked), Tally()
    for number, sample in enumerate(change.history):
        board.link().stream(sample.image, signature=change.signer(number))

    def cut_from(flash, is_recovery):
        for operation in count(1, every):
            for torn in range(1 + (1 if is_recovery else tears)):
                board.write_flash(flash)
                board.operations, board.cut_at, board.torn = 0, operation, torn
                if change.finish(board):
                    if not change.new.answers_on(board.link()):
                        tally.failures.append("an update that ended well did not leave the new policy")
                    return
                tally.cuts += 1
                left = board.read_flash()
                _judge(board, change, tally, f"operation {operation}, torn {torn}, in recovery {is_recovery}")
                if not is_recovery and recut_every and (operation - 1) % recut_every == 0:
                    cut_from(left, is_recovery=True)

    cut_from(board.read_flash(), is_recovery=False)
    if board.broken_rules:
        tally.failures.append("flash was programmed without being erased, or outside a slot")
    return tally


def _judge(board, change, tally, where):
    board.cut_at = 0
    board.switch_on()
    link = board.link()
    runs = change.new if link.status().policy_id == change.new.id else change.old
    # The version never falls, and has risen by the time that the change shows.
    least_version = (len(change.history) + (runs is change.new)) * change.is_signed
    if link.last_status.version < least_version:
        tally.failures.append(f"{where}: the version is {link.last_status.version}")
    elif not (runs.answers_on(link) and link.checksum() == runs.program.checksum):
        tally.failures.append(where)
    elif runs is change.new:
        tally.new += 1
    else:
        tally.old += 1
