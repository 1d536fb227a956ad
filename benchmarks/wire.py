"""The wire's figures in full: the library's size, the verifier, line rate, noise and power cuts."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from rl2mcu.cli.printing import print_table
from rl2mcu_device.boards import load_board
from support.chip_board import ChipBoard
from support.noise import noisy_line, share_of_line_rate
from support.nor_board import NorBoard, dense, recurrent
from support.power_cuts import CHANGES, FLASHED, IN_PLACE, ONE_VERSION_SECTOR, RECORD_FIRST, cut_everywhere
from support.runtime_size import runtime_size
from support.signing import trusting
from support.verifier import cost_on

NOISY_STEPS = 10_000
CHIPS = ("nucleo-h743zi", "blackpill-f411", "nrf52840-dk", "pico", "pico2")


def power_cuts():
    yield "power cuts in", "cuts", "old policy", "new policy", "neither"
    runs = {name: (change, {"tears": 1 if change.streamed else 200}) for name, change in CHANGES.items()}
    runs |= {
        f"{name}, signed": (replace(change, is_signed=True), options)
        for name, (change, options) in runs.items()
    }
    naive_lock = {"edits": ONE_VERSION_SECTOR, "recut_every": 0}
    runs["a naive lock, with one sector for its version"] = runs["second stream, signed"][0], naive_lock
    for name, edits in (("in place", IN_PLACE), ("record first", RECORD_FIRST)):
        runs[f"a naive updater, {name}"] = (
            CHANGES["stream over an old slot"],
            {"edits": edits, "recut_every": 0},
        )
    for name, (change, options) in runs.items():
        tally = cut_everywhere(change, **options)
        yield name, tally.cuts, tally.old, tally.new, len(tally.failures)


def power_cuts_on_chips():
    yield "power cuts on", "cuts", "old policy", "new policy", "neither"
    for name in CHIPS:
        tallies = [
            cut_everywhere(change, board=ChipBoard(name, FLASHED), tears=2, recut_every=1000)
            for change in CHANGES.values()
        ]
        counts = [(tally.cuts, tally.old, tally.new, len(tally.failures)) for tally in tallies]
        yield name, *map(sum, zip(*counts, strict=True))


def verifier():
    yield "verifier on", "flash", "stack", "message bytes", "cycles", "slowest, in cycles", "seconds"
    for name in ("microbit-v2", "nrf52840-dk", "microbit-v1"):
        board, sizes = load_board(name), (212, 18_720, load_board(name).free_flash_bytes // 2)
        with tempfile.TemporaryDirectory() as folder:
            flash, counts = cost_on(name, Path(folder), sizes)
        for size, count in zip(sizes, counts, strict=True):
            seconds = f"{count.slow_cycles / board.clock_hz:.2f}"
            yield name, flash, count.stack_bytes, size, count.cycles, count.slow_cycles, seconds


def noise():
    yield "1 byte in 1,000 spoilt", "faults", "frames resent", "right", "seconds on the line"
    board, sample = NorBoard(recurrent()), dense(4, 64, 64, 2)
    for name, run in (
        (f"{NOISY_STEPS:,} recurrent steps", lambda link: board.flashed.answers_on(link, NOISY_STEPS)),
        (
            f"a stream of {len(sample.image):,} bytes",
            lambda link: link.stream(sample.image) and sample.answers_on(link),
        ),
    ):
        line = noisy_line(board, seed=1)
        link = line.link()
        right = run(link)
        yield name, line.outward.faults + line.inward.faults, link.resends, right, f"{line.seconds:.1f}"


def line_rate():
    yield "image bytes", "share of the line, 2 ms a request", "2 ms each way"
    for hidden in (16, 64, 256):
        image = dense(4, hidden, hidden, 2).image
        yield f"{len(image):,}", *(f"{share_of_line_rate(image, turnarounds):.1%}" for turnarounds in (1, 2))


def size():
    yield "library on", "flash", "RAM", "stack"
    for board in ("microbit-v2", "microbit-v1", "mps3-an547"):
        for name, options in {
            "plain": {},
            "resuming": {"resumes": True},
            "locked": {"trusted_keys": trusting(1)},
        }.items():
            with tempfile.TemporaryDirectory() as folder:
                yield f"{board}, {name}", *runtime_size(board, Path(folder), **options)


if __name__ == "__main__":
    tables = {
        each.__name__: each for each in (size, verifier, line_rate, noise, power_cuts, power_cuts_on_chips)
    }
    for name in sys.argv[1:] or tables:
        print_table(tables[name]())
        print(flush=True)
