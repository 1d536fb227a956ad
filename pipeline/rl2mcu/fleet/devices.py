"""What an operator changes about one device."""

import json
import shutil
from contextlib import closing

from msgspec.structs import replace

from rl2mcu.export.trust import lock_bundle
from rl2mcu.fleet.intake.storing import judge_again, learn_afresh
from rl2mcu.fleet.learning.history import History
from rl2mcu.fleet.policies.bundles import bundle_in, policy_of, target_of
from rl2mcu.fleet.policies.starters import newcomer
from rl2mcu.fleet.recipe import recipe_in, settings_in
from rl2mcu.fleet.store.database import Store
from rl2mcu.fleet.store.records import Device
from rl2mcu.fleet.task import firmware_side, open_task
from rl2mcu.progress import log
from rl2mcu.tables.table import name_key
from rl2mcu_device.errors import InputError

FORGOTTEN_CHIP = dict.fromkeys(
    (
        "chip_id",
        "firmware_id",
        "firmware_constants",
        "synced_policy_id",
        "running_policy_id",
        "checked_at",
        "sync_error",
    )
)


def change_recipe(store: Store, device: Device, recipe: str) -> None:
    """Its readings stay. So does its policy, unless the firmware's constants change."""
    target = target_of(store.folder, device)
    start, keeps_policy = newcomer(store, target, recipe), _keeps_constants(store, device, recipe)
    with store.transaction():
        now = store.device(device.id)
        if now.pinned and not keeps_policy:
            raise InputError(
                f"{now.id} is pinned to a policy that does not suit this recipe. Unpin it first."
            )
        store.update(now, recipe=recipe, board_file=start.board_file, revision=now.revision + 1)
        # Or a migrated device, which learnt from all of its readings, would have none for the gate.
        store.update(now, splits=json.dumps([each for each in json.loads(now.splits) if each[2]]))
        _respell_columns(store, now, recipe)
        if not keeps_policy:
            store.give_policy(now, start.policy)
        before, after = (replace(recipe_in(text), fleet={}) for text in (now.recipe, recipe))
        judge_again(store, store.device(now.id))
        if before != after or store.device(now.id).set_aside != now.set_aside:
            learn_afresh(store, store.device(now.id))
    if device.policy and not keeps_policy:
        log.warning(
            "%s: the firmware's constants change with this recipe, so flash its board again.", device.id
        )


def change_trust(store: Store, device: Device, trust: str) -> None:
    """Its bundles then build firmware that is locked to these keys. Its board must still be flashed."""
    start = newcomer(store, target_of(store.folder, device)._replace(trust=trust), device.recipe)
    with store.transaction():
        now = store.device(device.id)
        # A starter's folder serves other devices too, so the new target has one of its own.
        own = [policy for policy in now.policies if policy.folder.startswith(f"{now.folder}/")]
        for policy in own:
            lock_bundle(bundle_in(store.folder / policy.folder), tuple(trust.split()))
        policies = [*filter(None, [start.policy]), *own]
        store.update(now, trust=trust, board_file=start.board_file)
        store.give_policy(now, policies[-1] if policies else None, policies[:-1])


def roll_back(store: Store, device: Device, pin: bool) -> None:
    with store.transaction():
        now = store.device(device.id)
        if not now.earlier_policies:
            raise InputError(
                f"{now.id} has had no policy before {policy_of(now).policy_id} that suits its recipe."
            )
        *earlier, policy = now.earlier_policies
        store.give_policy(now, policy, earlier)
        # The next update starts from the policy that was trusted, and not from the one that was withdrawn.
        store.update(now, checkpoint=None, synced_policy_id=None, pinned=now.pinned or pin)


def remove(store: Store, name: str) -> None:
    with store.transaction():
        device = store.device(name)
        store.delete(device)
    with store.transaction():
        if (again := store.find(name)) is None or again.folder != device.folder:
            shutil.rmtree(store.folder / device.folder, ignore_errors=True)


def _keeps_constants(store: Store, device: Device, text: str) -> bool:
    if device.policy is None:
        return False
    recipe, before = recipe_in(text), recipe_in(device.recipe)
    if (recipe.env, recipe.env_settings) == (before.env, before.env_settings):
        return True
    if recipe.env != before.env:
        return False
    with closing(open_task(recipe, History.of(store, device).whole([]), training=False)) as env:
        return firmware_side(recipe, env).constants == device.constants


def _respell_columns(store: Store, device: Device, recipe: str) -> None:
    """As the new recipe spells them."""
    spellings = {name_key(name): name for name in settings_in(recipe).columns}
    names = [spellings.get(name_key(name), name) for name in device.column_names]
    for old, new in zip(device.column_names, names, strict=True):
        if old != new:
            store.readings.rename(device, old, new)
    store.update(device, columns=json.dumps(names))
