"""All the work of an update: train, gate and export. Plain data goes in and out, so any machine can do it."""

import math
import re
import traceback
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from rl2mcu.envs.flat import SoloEnv
from rl2mcu.fleet.learning.agent import learn, resume
from rl2mcu.fleet.learning.gate import Player, Verdict, compiled_player, judge, player
from rl2mcu.fleet.learning.history import DAY_SECONDS, History, Split
from rl2mcu.fleet.policies.bundles import Target, bundle_in, write_bundle
from rl2mcu.fleet.policies.weights import save_weights, weights_in
from rl2mcu.fleet.recipe import recipe_in
from rl2mcu.fleet.store.records import Policy
from rl2mcu.fleet.task import Stretches, firmware_side, open_task
from rl2mcu.lower.host import compile_program
from rl2mcu.train.actors import BehaviourPolicy
from rl2mcu.train.checkpoint import write_checkpoint
from rl2mcu.train.learners import choose_training_runtime
from rl2mcu.train.recipe import Batched, Recipe
from rl2mcu.train.view import view_of
from rl2mcu_device.errors import InputError, Rl2mcuError
from rl2mcu_device.image import decode_image
from rl2mcu_device.scratch import scratch_folder

CHECKPOINT = "checkpoint.npz"
_MOST_NOTES = 4

Files = dict[str, bytes]


class Current(NamedTuple):
    """The policy to start from, and to beat."""

    image: bytes
    constants: str
    weights: Files
    is_trained: bool
    """False for a task's own starter, which the recipe's `start_from` comes before."""

    @classmethod
    def of(cls, fleet: Path, policy: Policy) -> "Current":
        path = weights_in(fleet / policy.folder)
        weights = {path.name: path.read_bytes()} if path.is_file() else {}
        image = bundle_in(fleet / policy.folder).image
        return cls(image, policy.constants, weights, not policy.folder.startswith("starters/"))


@dataclass(frozen=True)
class Job:
    recipe: str
    histories: Sequence[History]
    """One, or several for a shared policy."""
    seed: int
    new_minutes: float
    checkpoint: bytes | None
    """Empty if it is lost, and None if there was none."""
    current: Current | None
    targets: Mapping[str, Target]
    """By the subfolder that each one's policy goes in."""
    source: str


@dataclass(frozen=True)
class Done:
    verdict: Verdict
    reason: str
    files: Files
    policy_ids: dict[str, str]
    """By subfolder. Empty if the gate turned it down."""
    constants: str
    steps: int
    splits: dict[str, str]
    """By device."""


class _DeviceEnvs(NamedTuple):
    split: Split
    training: list[SoloEnv]
    judging: SoloEnv


def do_job(job: Job) -> Done | None:
    """None if there are too few readings."""
    # Before an environment can import TensorFlow.
    choose_training_runtime()
    with scratch_folder() as scratch, ExitStack() as stack:
        recipe, current, out, notes = _own_recipe(job), job.current, scratch / "out", list[str]()
        if not (devices := _open_environments(job, recipe, stack, notes)):
            return None
        envs = [env for device in devices for env in device.training]
        side = firmware_side(recipe, envs[0])
        if current and current.constants != side.constants:
            current = None
            notes.append("the environment's constants have changed, so its board must be flashed again")
        has_start = current and (current.is_trained or not recipe.start_from)
        weights = _write(scratch, current.weights) if current and has_start else None
        checkpoint = None if job.checkpoint is None else _write(scratch, {CHECKPOINT: job.checkpoint})
        run = resume(recipe, envs[0], checkpoint, weights, notes)
        actor = learn(run, envs, job.new_minutes, job.seed)
        write_checkpoint(run, out / CHECKPOINT)

        players = _players([device.judging for device in devices], recipe, actor, current)
        verdict, policy_ids = judge(players), {}
        if verdict.passes:
            visited = run.task.newest(players[0][0](0).observations)
            for name, target in job.targets.items():
                bundle = write_bundle(out / name, actor, run.task, target, side, job.source, visited)
                save_weights(run, out / name)
                policy_ids[name] = bundle.manifest.policy_id
        files = {
            path.relative_to(out).as_posix(): path.read_bytes() for path in out.rglob("*") if path.is_file()
        }
    splits = [device.split for device in devices]
    reason = "; ".join([f"{_held_out(splits)} {verdict}", *list(dict.fromkeys(notes))[:_MOST_NOTES]])
    kept = {split.training.device: split.splits for split in splits}
    return Done(verdict, reason, files, policy_ids, side.constants, run.steps, kept)


def _open_environments(job: Job, recipe: Recipe, stack: ExitStack, notes: list[str]) -> list[_DeviceEnvs]:
    """Among several devices, one that cannot be used is left out."""

    def opened(stretches: Stretches, training: bool) -> SoloEnv:
        return stack.enter_context(closing(open_task(recipe, stretches, training=training)))

    devices, errors, copies = [], [], math.ceil(recipe.copies / len(job.histories))
    for history in job.histories:
        try:
            if split := history.split(notes):
                training = [opened(split.training, True) for _ in range(copies)]
                devices.append(_DeviceEnvs(split, training, opened(split.held_out, False)))
        except Exception as error:
            errors.append(error)
            notes.insert(0, f"{history.device} was left out ({in_words(error)})")
    if errors and not devices:
        raise errors[0]
    if len({env.members for device in devices for env in device.training}) > 1:
        raise InputError("the devices' environments have different spaces, so one policy cannot serve them.")
    return devices


def _players(
    envs: Sequence[SoloEnv], recipe: Recipe, actor: BehaviourPolicy, current: Current | None
) -> list[list[Player]]:
    """The current policy is played as its board runs it, so it may be of any recipe."""
    new = [player(view_of(env, recipe), recipe, actor.act) for env in envs]
    if current is None:
        return [[each] for each in new]
    (member,) = envs[0].members
    compiled = compile_program(decode_image(current.image), member.observation, member.action)
    return [[each, compiled_player(env, recipe, compiled)] for each, env in zip(new, envs, strict=True)]


def in_words(error: Exception) -> str:
    if isinstance(error, Rl2mcuError):
        return " ".join(str(error).split())
    *_, place = traceback.extract_tb(error.__traceback__)
    return f"{type(error).__name__} at line {place.lineno} of {Path(place.filename).name}: {error}"


def write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def _write(folder: Path, files: Files) -> Path | None:
    """Gives the first."""
    write_files(folder, files)
    return next((folder / name for name in files), None)


def _own_recipe(job: Job) -> Recipe:
    recipe = recipe_in(job.recipe)
    if not (isinstance(recipe, Batched) and recipe.log and "{device}" in recipe.log):
        return recipe
    if len(job.histories) > 1:
        raise InputError("a shared policy learns from one log, so the recipe's cannot hold {device}.")
    return replace(recipe, log=recipe.log.replace("{device}", re.sub(r"[/\\]", "_", job.histories[0].device)))


def _held_out(splits: Sequence[Split]) -> str:
    time = np.concatenate([split.held_out.readings["time"] for split in splits])
    days = len(np.unique(time // DAY_SECONDS))
    return f"on {len(time):,} readings from {days} day{'s' * (days > 1)}"
