"""The live loop's foreground: read reports, and store them."""

import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from queue import Queue
from threading import Thread
from typing import TypeVar

from rl2mcu.fleet.intake.reports import Reports
from rl2mcu.fleet.store.database import Store
from rl2mcu_device.errors import UnavailableError

_MOST_IN_A_COMMIT = 2000
_Item = TypeVar("_Item")


@contextmanager
def retraining(store: Store, reports: Reports, retrain_minutes: int) -> Iterator[None]:
    """In another process, while the block runs. If the block ends well, updates that are due are finished."""
    command = [sys.executable, "-m", "rl2mcu.fleet.background", str(store.folder), str(retrain_minutes)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as background:
        yield
        background.communicate(b"finish\n")
    if background.returncode:
        stored = reports.served.stored
        raise UnavailableError(f"all {stored:,} new reports were stored, but retraining had stopped.")


def serve_lines(store: Store, reports: Reports, lines: Iterable[str]) -> None:
    for batch in batches((number, line) for number, line in enumerate(lines, 1) if line.strip()):
        with store.transaction():
            for number, line in batch:
                reports.take(f"line {number}", line)


def batches(items: Iterable[_Item]) -> Iterator[list[_Item]]:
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
