"""A device's recent readings, split into those that are learnt from and those that the gate keeps."""

import json
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rl2mcu.envs.readings import Doubles, aligned
from rl2mcu.fleet.intake.columns import expected_columns
from rl2mcu.fleet.intake.storing import SILENCE_SECONDS
from rl2mcu.fleet.store.database import Store
from rl2mcu.fleet.store.readings import columns_in
from rl2mcu.fleet.store.records import Device
from rl2mcu.fleet.task import Stretches
from rl2mcu_device.errors import InputError

DAY_SECONDS = 86_400
_ONE_IN = 5
_FEWEST_KEPT = 3
_FEWEST_SECONDS, _FEWEST_READINGS = 2 * 3600, 120
"""A device needs one or the other."""


class Split(NamedTuple):
    training: Stretches
    held_out: Stretches
    splits: str
    """For the device's row."""


@dataclass(frozen=True)
class History:
    """It can be sent to another machine."""

    device: str
    columns: tuple[str, ...]
    needs_all: bool
    snapshot: bytes
    splits: str

    @classmethod
    def of(cls, store: Store, device: Device) -> "History":
        columns, snapshot = tuple(expected_columns(device)), store.readings.snapshot(device)
        return cls(device.id, columns, bool(device.settings.columns), snapshot, device.splits)

    def whole(self, notes: list[str]) -> Stretches | None:
        """None if there are no readings. What had to be left out or filled in is added to `notes`."""
        if not (columns := columns_in(self.snapshot, self.columns)):
            return None
        if absent := ", ".join(name for name in self.columns if name not in columns):
            if self.needs_all:
                raise InputError(f"{self.device} has no recent readings of {absent}, which its recipe needs.")
            notes.append(f"there are no recent readings of {absent}")
        readings, filled = aligned(columns)
        notes += [f"gaps filled with the value before: {filled:,}"] * bool(filled)
        if early := max(
            np.searchsorted(each.milliseconds, round(1000 * readings["time"][0])) for each in columns.values()
        ):
            notes.append(f"unused readings, from before every column had begun: {early:,}")
        return Stretches(self.device, readings)

    def split(self, notes: list[str]) -> Split | None:
        """None if there are too few.

        Time is cut into blocks, and every fifth is held out. The splits record the length of block that each
        span of time was first given, so a reading that the gate has used is never learnt from later.
        """
        if (whole := self.whole(notes)) is None:
            return None
        time, splits = whole.readings["time"], json.loads(self.splits)
        if len(time) < _FEWEST_READINGS and _covered(time) < _FEWEST_SECONDS:
            return None
        block, first, last = _block(time[_blocks(time, splits) != 0]), time[0], time[-1]
        if splits and splits[-1][2] == block:
            first, last = min(first, splits[-1][0]), max(last, splits.pop()[1])
        blocks = _blocks(time, splits := [*splits, [first, last, block]])
        is_held = (blocks > 0) & (time // np.where(blocks > 0, blocks, 1) % _ONE_IN == 0)
        if min(is_held.sum(), (~is_held).sum()) < 2:
            return None
        return Split(_part(whole, ~is_held), _part(whole, is_held), json.dumps(splits))


def _blocks(time: Doubles, splits: list[list[float]]) -> Doubles:
    """The length of each reading's block: NaN if it has none yet, and 0 if it was learnt from before any."""
    blocks = np.full(len(time), np.nan)
    for first, last, block in reversed(splits):
        blocks[(first <= time) & (time <= last)] = block
    return blocks


def _block(time: Doubles) -> float:
    """A whole day if there are enough days, and else a quarter of one, or of that."""
    block, covered = float(DAY_SECONDS), _covered(time)
    while covered and covered < _FEWEST_KEPT * _ONE_IN * block:
        block /= 4
    return block


def _covered(time: Doubles) -> float:
    gaps = np.diff(time)
    return float(np.minimum(gaps, max(SILENCE_SECONDS, 3 * np.median(gaps))).sum()) if len(gaps) else 0


def _part(whole: Stretches, is_kept: NDArray[np.bool_]) -> Stretches:
    breaks = np.flatnonzero(np.diff(np.flatnonzero(is_kept)) > 1) + 1
    readings = {name: column[is_kept] for name, column in whole.readings.items()}
    return Stretches(whole.device, readings, tuple(breaks.tolist()))
