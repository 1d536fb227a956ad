"""Learn one policy from all the devices of a recipe, for new devices to start from."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from rl2mcu.fleet.learning.history import History
from rl2mcu.fleet.learning.job import CHECKPOINT, Current, Done, Job, write_files
from rl2mcu.fleet.learning.updates import Update, move_into_place
from rl2mcu.fleet.policies.bundles import Target, digest, target_of
from rl2mcu.fleet.recipe import recipe_in
from rl2mcu.fleet.store.database import Store
from rl2mcu.fleet.store.records import Device, Policy
from rl2mcu_device.scratch import scratch_folder

_MOST_DEVICES = 128
"""Each is an environment in memory. A larger fleet is sampled."""


@dataclass(frozen=True)
class SharedUpdate:
    store: Store
    recipe: str
    devices: Sequence[Device]
    seed: int

    def plan(self) -> Job | Update:
        if not (devices := [device for device in self.devices if device.readings]):
            return self.skipped("no device has readings")
        if len(devices) > _MOST_DEVICES:
            devices = random.Random(self.seed).sample(devices, _MOST_DEVICES)
        current = self._policy and Current.of(self.store.folder, self._policy)
        histories = [History.of(self.store, device) for device in devices]
        targets = {target.key: target for target in self._targets.values()}
        return Job(self.recipe, histories, self.seed, math.inf, None, current, targets, "the shared policy")

    def commit(self, done: Done) -> Update:
        """Devices that have no policy of their own take it up too."""
        store, policies = self.store, {}
        with scratch_folder(store.folder) as staging:
            write_files(
                staging / "update", {name: each for name, each in done.files.items() if name != CHECKPOINT}
            )
            with store.transaction():
                if done.policy_ids:
                    names = (f"shared/{digest(self.recipe)}/{version:06}" for version in count(1))
                    name = next(name for name in names if not (store.folder / name).exists())
                    move_into_place(staging / "update", store.folder / name)
                    policies = {
                        key: Policy(policy_id, f"{name}/{key}", done.constants)
                        for key, policy_id in done.policy_ids.items()
                    }
                    store.share(self.recipe, policies)
                    store.add_exports((policy.policy_id, done.constants) for policy in policies.values())
                planned = {device.number: device for device in self.devices}
                for device in store.devices("recipe = ?", self.recipe):
                    if (
                        device.id in done.splits
                        and device.splits == planned.get(device.number, device).splits
                    ):
                        store.update(device, splits=done.splits[device.id], revision=device.revision + 1)
                    target = self._targets.get(_hardware(device))
                    if policies and target and not (device.has_own_policy or device.pinned):
                        store.give_policy(device, policies[target.key])
        reason = f"learnt from {len(done.splits):,} devices; {done.reason}"
        if not policies:
            return Update(self._name, "kept", reason, self._policy and self._policy.policy_id)
        return Update(self._name, "replaced", reason, next(iter(policies.values())).policy_id)

    def skipped(self, reason: str) -> Update:
        return Update(self._name, "skipped", reason, self._policy and self._policy.policy_id)

    def failed(self, reason: str) -> Update:
        return Update(self._name, "failed", reason, self._policy and self._policy.policy_id)

    @property
    def _name(self) -> str:
        return f"shared ({recipe_in(self.recipe).env})"

    @cached_property
    def _policy(self) -> Policy | None:
        """What a new device would start from now."""
        starters = (device.policy for device in self.devices if not device.has_own_policy)
        return next(iter(self.store.shared(self.recipe).values()), None) or next(starters, None)

    @cached_property
    def _targets(self) -> dict[tuple[str | None, ...], Target]:
        examples = {_hardware(device): device for device in self.store.devices("recipe = ?", self.recipe)}
        return {hardware: target_of(self.store.folder, device) for hardware, device in examples.items()}


def _hardware(device: Device) -> tuple[str | None, ...]:
    return device.board, device.board_file, device.trust
