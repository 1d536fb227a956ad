"""Plan one device's update, and commit what comes of it."""

import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from rl2mcu.fleet.learning.history import History
from rl2mcu.fleet.learning.job import CHECKPOINT, Current, Done, Job, write_files
from rl2mcu.fleet.policies.bundles import target_of
from rl2mcu.fleet.store.database import Store
from rl2mcu.fleet.store.records import Device, Gate, Policy
from rl2mcu_device.scratch import scratch_folder


class Update(msgspec.Struct, frozen=True):
    device: str
    outcome: Literal["replaced", "kept", "skipped", "failed"]
    """What became of the device's policy."""
    reason: str
    policy_id: str | None


@dataclass(frozen=True)
class OwnUpdate:
    store: Store
    device: Device
    """As it was when the update was planned."""
    seed: int

    def plan(self) -> Job | Update:
        device, fleet = self.device, self.store.folder
        if device.pinned:
            return self.skipped("it is pinned")
        if not device.new_readings:
            return self.skipped("nothing is new")
        checkpoint = None
        if device.checkpoint:
            checkpoint = b""
            with suppress(FileNotFoundError):
                checkpoint = (fleet / device.checkpoint).read_bytes()
        return Job(
            device.recipe,
            [History.of(self.store, device)],
            self.seed,
            max(device.new_seconds / 60, device.new_readings),
            checkpoint,
            device.policy and Current.of(fleet, device.policy),
            {"": target_of(fleet, device)},
            f"{device.id}, update {device.updates + 1}",
        )

    def commit(self, done: Done) -> Update:
        """The learner's checkpoint is kept whatever the gate says."""
        store, device, version = self.store, self.device, self.device.updates + 1
        name, policy_id = f"{device.folder}/{version:06}", done.policy_ids.get("")
        with scratch_folder(store.folder) as staging:
            write_files(staging / "update", done.files)
            with store.transaction():
                now = store.find(device.id)
                if now is None or (now.number, now.revision) != (device.number, device.revision):
                    return self.skipped("another command changed it meanwhile")
                move_into_place(staging / "update", store.folder / name)
                if policy_id:
                    store.give_policy(now, Policy(policy_id, name, done.constants))
                    store.add_exports([(policy_id, done.constants)])
                store.add_gate(now, Gate(version, time.time(), policy_id, *done.verdict[:2]))
                store.update(
                    now,
                    revision=now.revision + 1,
                    updates=version,
                    steps=done.steps,
                    checkpoint=f"{name}/{CHECKPOINT}",
                    splits=done.splits[device.id],
                    new_readings=now.new_readings - device.new_readings,
                    new_seconds=max(now.new_seconds - device.new_seconds, 0),
                    training_error=None,
                )
                _tidy(store.folder, now, name)
        return Update(
            device.id, "replaced" if policy_id else "kept", done.reason, policy_id or device.policy_id
        )

    def skipped(self, reason: str) -> Update:
        return Update(self.device.id, "skipped", reason, self.device.policy_id)

    def failed(self, reason: str) -> Update:
        with self.store.transaction():
            self.store.update(self.device, training_error=reason)
        return Update(self.device.id, "failed", reason, self.device.policy_id)


def move_into_place(staged: Path, folder: Path) -> None:
    """Inside a transaction. One that is there was left by a command that was killed before its commit."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.parent.mkdir(parents=True, exist_ok=True)
    staged.rename(folder)


def _tidy(fleet: Path, before: Device, newest: str) -> None:
    """All that the device had `before` stays: the transaction may yet fail, and others may be reading."""
    policies = [fleet / policy.folder for policy in before.policies]
    learners = [fleet / newest, (fleet / (before.checkpoint or newest)).parent]
    for folder in (fleet / before.folder).iterdir():
        if folder in policies and folder not in learners:
            (folder / CHECKPOINT).unlink(missing_ok=True)
        elif folder not in learners:
            shutil.rmtree(folder, ignore_errors=True)
