"""One round of training, which carries on from a checkpoint or starts from a policy's weights."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from rl2mcu.envs.flat import FlatEnv
from rl2mcu.fleet.policies.weights import learner_for, take_weights
from rl2mcu.train.actors import BehaviourPolicy
from rl2mcu.train.checkpoint import read_checkpoint
from rl2mcu.train.collect import Collector
from rl2mcu.train.flow import begin_run
from rl2mcu.train.loop import advance
from rl2mcu.train.recipe import FittedQ, Online, OnPolicy, Recipe
from rl2mcu.train.run import Run
from rl2mcu.train.start import start_from
from rl2mcu.train.view import view_of
from rl2mcu_device.errors import InputError

_STEPS_FOR_EACH_NEW_MINUTE = 10
_FEWEST_STEPS = 2000


def resume(
    recipe: Recipe, env: FlatEnv, checkpoint: Path | None, weights: Path | None, notes: list[str]
) -> Run:
    """From the first that will do: the checkpoint, a trained policy, `start_from`, or nothing."""
    run = begin_run(recipe, env.members)
    if checkpoint and not recipe.is_offline:
        try:
            return read_checkpoint(checkpoint, recipe, run.task)
        except (InputError, FileNotFoundError):
            notes.append(
                "its checkpoint was missing, damaged or of another shape, so it started from its policy"
            )
    if weights:
        with suppress(InputError):
            take_weights(run, weights)
    if recipe.start_from and not run.variables:
        start_from(run, Path(recipe.start_from))
    return run


def learn(run: Run, envs: Sequence[FlatEnv], new_minutes: float, seed: int) -> BehaviourPolicy:
    """Gives the last policy. Picking the best on a few days' readings picks one that has learnt those."""
    recipe, learner = run.recipe, learner_for(run)
    run.rng, run.cycle = np.random.default_rng([seed, run.steps, 1]), 0
    run.recipe = schedule_for(recipe, new_minutes) if run.variables else recipe
    views = [view_of(env, recipe) for env in envs]
    collector = None if recipe.is_offline else Collector(views, recipe, [seed, run.steps])
    for _ in advance(run, learner, collector, evaluate=None):
        pass
    # The next update has other readings and a schedule of its own.
    run.recipe, run.best, run.history, run.experience = recipe, None, [], None
    return learner.actor(run.encoder)


def schedule_for(recipe: Recipe, new_minutes: float) -> Recipe:
    """The recipe's length is the most that one update takes. A shorter one starts at a gentler rate."""
    wanted = max(_STEPS_FOR_EACH_NEW_MINUTE * new_minutes, _FEWEST_STEPS)
    if isinstance(recipe, FittedQ) and not recipe.is_offline:
        return replace(recipe, rounds=math.ceil(min(wanted / recipe.round_steps, recipe.rounds)))
    if not isinstance(recipe, Online | OnPolicy):
        return recipe
    steps, rate = round(min(wanted, recipe.steps)), recipe.learning_rate
    if isinstance(rate, tuple):
        first, last = rate
        rate = (last + (first - last) * math.sqrt(steps / recipe.steps), last)
    return replace(recipe, steps=steps, learning_rate=rate)
