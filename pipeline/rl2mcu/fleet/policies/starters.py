"""What a new device starts with: the policy that its recipe's devices share, its task's own, or none."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from rl2mcu.envs.make import maker_of
from rl2mcu.files import whole
from rl2mcu.fleet.policies.bundles import Target, bundle_in, digest, member_of, write_bundle
from rl2mcu.fleet.policies.weights import NETWORK, load_network, restored, save_network, save_weights
from rl2mcu.fleet.recipe import DEFAULT_RECIPE, load_fleet_recipe, recipe_in
from rl2mcu.fleet.store.database import Store
from rl2mcu.fleet.store.records import Newcomer, Policy
from rl2mcu.fleet.task import FirmwareSide, firmware_side, open_task
from rl2mcu.train.actors import Mlp, QActor
from rl2mcu.train.encoder import Encoder
from rl2mcu.train.task import Task
from rl2mcu_device.errors import InputError
from rl2mcu_device.scratch import scratch_folder


def usual_recipe(store: Store) -> str:
    """For a new device that is given none: the one that has a shared policy, or the fleet's one task's."""
    recipes, shipped = store.recipes(), load_fleet_recipe(DEFAULT_RECIPE)
    if len(shared := [text for text in recipes if store.shared(text)]) == 1:
        return shared[0]
    if not recipes or any(recipe_in(text).env == recipe_in(shipped).env for text in recipes):
        return shipped
    if len(recipes) > 1:
        raise InputError(f"the devices of {store.folder} have several recipes. Choose one with --recipe.")
    return recipes[0]


def newcomer(store: Store, target: Target, recipe: str) -> Newcomer:
    """A starter is exported once, for all the devices of one target and settings."""
    board_file = f"boards/{target.key}.toml"
    if not (store.folder / board_file).is_file():
        with whole(store.folder / board_file) as staged:
            staged.write_bytes(target.board.text.encode())
    policy = _shared(store, target, recipe) or _shipped(store, target, recipe)
    return Newcomer(target.board.name, board_file, target.trust, recipe, policy)


def _exported_again(store: Store, policy: Policy, target: Target, folder: str) -> Policy:
    """The same weights, for other hardware."""

    def write(staged: Path) -> None:
        bundle = bundle_in(store.folder / policy.folder)
        run, learner = restored(store.folder / policy.folder, [member_of(bundle)])
        side, (visited, _) = FirmwareSide(policy.constants, bundle.task_files()), bundle.vectors()
        write_bundle(
            staged, learner.actor(run.encoder), run.task, target, side, bundle.manifest.source, visited
        )
        save_weights(run, staged)

    return _written_once(store, folder, policy.constants, write)


def _shared(store: Store, target: Target, recipe: str) -> Policy | None:
    if not (policies := store.shared(recipe)) or target.key in policies:
        return policies.get(target.key)
    first = next(iter(policies.values()))
    policy = _exported_again(store, first, target, Path(first.folder).with_name(target.key).as_posix())
    with store.transaction():
        if first in (now := store.shared(recipe)).values():
            store.share(recipe, now | {target.key: policy})
    return policy


def _shipped(store: Store, target: Target, text: str) -> Policy | None:
    recipe = recipe_in(text)
    if not (path := getattr(maker_of(str(recipe.env)), "starting_network", None)):
        return None
    with closing(open_task(recipe, None, training=False)) as env:
        side, task = firmware_side(recipe, env), Task(env.members)

    def write(staged: Path) -> None:
        network, encoder = load_network(path), Encoder.of(task.observation, "none")
        (weights, biases), *later = network.layers
        # It ignores any inputs that the settings add after its own.
        weights = np.pad(weights, [(0, task.observation.size - len(weights)), (0, 0)])
        network = Mlp([(weights, biases), *later], network.activation)
        write_bundle(
            staged, QActor(encoder, network, task.action.bounds()[0], None), task, target, side, path.name
        )
        save_network(network, staged / NETWORK)

    return _written_once(store, f"starters/{target.key}-{digest(side.constants)}", side.constants, write)


def _written_once(store: Store, name: str, constants: str, write: Callable[[Path], None]) -> Policy:
    if not (folder := store.folder / name).exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(store.folder) as staging:
            write(staging / folder.name)
            try:
                (staging / folder.name).rename(folder)
            except OSError:
                # Another command may have made the same folder meanwhile.
                if not folder.exists():
                    raise
    policy = Policy(bundle_in(folder).manifest.policy_id, name, constants)
    with store.transaction():
        store.add_exports([(policy.policy_id, constants)])
    return policy
