"""`train_policy`: a recipe in, a folder with a saved policy out."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from rl2mcu.cluster import cluster
from rl2mcu.envs.code import code_digests
from rl2mcu.envs.flat import FlatEnv, Member
from rl2mcu.envs.seeds import check_seed
from rl2mcu.envs.spec import EnvSpec, save_env
from rl2mcu.files import seal
from rl2mcu.folders import SAVED_POLICY_FILES, adopt, is_vacant, read_checksums, writing
from rl2mcu.layout import Floats
from rl2mcu.progress import log, progress_bar
from rl2mcu.readers.columns import SavedColumns, save_columns
from rl2mcu.tensorflow_setup import require_tensorflow
from rl2mcu.train.actors import BehaviourPolicy
from rl2mcu.train.charts import draw_curve, summaries
from rl2mcu.train.checkpoint import checkpoints_in, keep_checkpoint, latest_run
from rl2mcu.train.collect import Collector, Experience
from rl2mcu.train.evaluate import Score, evaluate, visits
from rl2mcu.train.learners import NetworkFactory, choose_training_runtime, make_learner
from rl2mcu.train.logs import read_log
from rl2mcu.train.loop import DivergedError, advance
from rl2mcu.train.recipe import Batched, FittedQ, Recipe
from rl2mcu.train.recipe_file import load_recipe
from rl2mcu.train.run import Run
from rl2mcu.train.start import start_from
from rl2mcu.train.task import task_for
from rl2mcu.train.view import open_env
from rl2mcu.train.workers import Workers
from rl2mcu_device.errors import CheckError, InputError

if TYPE_CHECKING:
    from rl2mcu.train.learners.base import Learner

CALIBRATION_ROWS = 2000
_RUN_OF_STEPS = 100
_CURVE = "learning_curve.png"


@dataclass(frozen=True)
class Training:
    policy: Path
    """A PolicySaver folder. For a team, a folder that holds one for each agent."""
    steps: int
    """Environment steps taken, over all the sittings of this run."""
    mean_return: float | None
    """The saved policy's, on the seeds that chose it. None where there was no environment."""


def train_policy(
    recipe: str | Path | Mapping[str, Any],
    out: str | Path,
    *,
    seed: int | None = None,
    network: NetworkFactory | None = None,
    ray_address: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Training:
    """Train into the folder `out`, carrying on from its last checkpoint if it has one.

    `recipe` is a TOML file, the name of a shipped one, or its keys. `network(inputs, outputs)` builds a
    Keras model to use in place of the recipe's dense layers. A recipe's workers run on the Ray cluster at
    `ray_address`, or else on a local one. `overrides` replace keys of the recipe, such as "env_settings.g".
    """
    settings, out = load_recipe(recipe, overrides), Path(out)
    if seed is not None:
        check_seed(seed)
        settings = replace(settings, seed=seed)
    if ray_address and not settings.workers:
        raise InputError("a Ray cluster runs the recipe's workers, and it has none. Add workers = N.")
    if network and settings.workers:
        raise InputError("workers run only the recipe's dense layers. With your own network, use copies.")
    require_tensorflow("Training")
    choose_training_runtime()
    with closing(ExitStack()) as stack:
        env = stack.enter_context(closing(open_env(settings))) if settings.env else None
        run = _resumed(begin_run(settings, env.members if env else ()), out / "checkpoints")
        _claim_policy_folder(run, out / "policy")
        _note_edits(run, code_digests(env.source, settings.env) if env and settings.env else {}, out)
        experience = stack.enter_context(_experience(settings, ray_address))
        learner = make_learner(run.recipe, run.task, network)
        try:
            _train(run, learner, experience, partial(evaluate, env, settings) if env else None, out)
        except DivergedError as error:
            advice = '  Try a lower learning_rate, gradient_clipping, or normalize = "running".'
            kept = _salvage(run, learner, env, out)
            raise CheckError("\n".join(filter(None, [str(error), kept and f"  {kept}", advice]))) from error
        except KeyboardInterrupt:
            kept = _salvage(run, learner, env, out)
            log.warning(
                f"Stopped. {kept} The same command carries on."
                if kept
                else "Stopped before the first checkpoint."
            )
            raise
        return _save(run, learner, env, out)


def begin_run(recipe: Recipe, members: Sequence[Member]) -> Run:
    """With no `members`, the recipe's log says what is seen and done."""
    task = task_for(recipe, members) if members else None
    if not (isinstance(recipe, Batched) and recipe.is_offline):
        assert task is not None
        return Run.begin(recipe, task)
    member, transitions = read_log(recipe, task.members[0] if task else None)
    task = task_for(recipe, [member])
    if task.action.is_discrete:
        task = dataclasses.replace(task, logged_actions=tuple(map(int, np.unique(transitions.action))))
    run = Run.begin(replace(recipe, replay_size=transitions.rows), task)
    run.remember(transitions)
    return run


def _resumed(new: Run, folder: Path) -> Run:
    run = latest_run(folder, new.recipe, new.task) or new
    if new.recipe.is_offline and not all(map(np.array_equal, run.replay.contents(), new.replay.contents())):
        raise InputError(f"the checkpoints in {folder} are from a different log. Train into another folder.")
    if run is new and new.recipe.start_from:
        start_from(run, Path(new.recipe.start_from))
    return run


def _claim_policy_folder(run: Run, folder: Path) -> None:
    if is_vacant(folder) or (run.history and read_checksums(folder) is not None):
        return
    names = [Path(member.name, name).as_posix() for member in run.task.members for name in SAVED_POLICY_FILES]
    # Only a checkpoint from before there were lists of checksums implies a saved policy without one.
    if not (run.cycle and run.env_code is None and (folder / names[0]).is_file()):
        raise InputError(f"{folder} exists, and was not trained here. Train into another folder.")
    adopt(folder, names)
    if (curve := folder.with_name(_CURVE)).is_file():
        seal(curve)


def _note_edits(run: Run, code: dict[str, str], out: Path) -> None:
    if edited := [name for name, digest in (run.env_code or {}).items() if code.get(name, digest) != digest]:
        log.warning(
            f"Warning: the environment's code ({', '.join(edited)}) has changed since the run in {out} was "
            "trained, so what it learnt is for the old code. To start afresh, train into another folder."
        )
    run.env_code = code


@contextmanager
def _experience(recipe: Recipe, ray_address: str | None) -> Iterator[Experience | None]:
    if recipe.is_offline:
        yield None
    elif recipe.workers:
        with cluster(ray_address) as ray, closing(Workers(ray, recipe)) as workers:
            yield workers
    else:
        envs = [open_env(recipe) for _ in range(recipe.copies)]
        with closing(Collector(envs, recipe, recipe.seed)) as collector:
            yield collector


def _train(
    run: Run,
    learner: "Learner",
    experience: Experience | None,
    score: Callable[[BehaviourPolicy], Score] | None,
    out: Path,
) -> None:
    if run.history:
        state = "is finished" if run.is_finished else f"resumes at {run.cycle / run.recipe.cycles:.0%}"
        log.info("The run in %s %s.", out, state)
    (out / "checkpoints").mkdir(parents=True, exist_ok=True)
    with (
        summaries(run.recipe, out / "tensorboard") as summarise,
        progress_bar(run.recipe.algorithm, run.recipe.cycles) as show,
    ):
        for evaluation in advance(run, learner, experience, score):
            if evaluation is not None:
                keep_checkpoint(run, out / "checkpoints")
                summarise(evaluation)
            best = run.best_return
            show(run.cycle, "" if best is None else f"{run.steps:,} steps, best return {best:.1f}")


def _save(run: Run, learner: "Learner", env: FlatEnv | None, out: Path) -> Training:
    assert run.best is not None
    recipe, (first, *_) = run.recipe, run.task.members
    learner.load(run.best.variables)
    with writing(out / "policy") as staged:
        learner.save(staged, run.best.encoder, _observed(run, learner.actor(run.best.encoder), env))
        for member in run.task.members if recipe.env else ():
            spec = EnvSpec(str(recipe.env), dict(recipe.env_settings), ranges=recipe.randomize or None)
            save_env(staged / member.name, spec)
        if any(columns := [side.fields[0].columns for side in (first.observation, first.action)]):
            save_columns(staged, SavedColumns(observation=columns[0], action=columns[1]))
    if (
        isinstance(recipe, FittedQ)
        and recipe.constraint_penalty
        and not run.replay.contents().constraint.any()
    ):
        log.warning('constraint_penalty had no effect: no transition had a "constraint" other than 0.')
    draw_curve(run, out / _CURVE)
    return Training(out / "policy", run.steps, run.best_return)


def _observed(run: Run, actor: BehaviourPolicy, env: FlatEnv | None) -> Floats:
    """What an integer policy is calibrated on. One that has state needs its steps in order."""
    visited = run.replay.contents().observation
    if len(visited) and run.task.frames == 1 and not run.task.memory:
        return visited.take(
            np.linspace(0, len(visited) - 1, min(len(visited), CALIBRATION_ROWS), dtype=int), 0
        )
    if env:
        return visits(env, run.recipe, actor, CALIBRATION_ROWS)
    firsts = np.linspace(0, len(visited) - _RUN_OF_STEPS, CALIBRATION_ROWS // _RUN_OF_STEPS, dtype=int)
    rows: NDArray[np.intp] = np.unique((firsts[:, None] + np.arange(_RUN_OF_STEPS)).clip(0, len(visited) - 1))
    return visited.take(rows, 0)


def _salvage(run: Run, learner: "Learner", env: FlatEnv | None, out: Path) -> str:
    """Save the best policy of a run that has stopped short, and say where."""
    if not (run.best and (checkpoints := checkpoints_in(out / "checkpoints"))):
        return ""
    policy = _save(run, learner, env, out).policy
    return f"The last good checkpoint is {checkpoints[-1]}, and the best policy so far is {policy}."
