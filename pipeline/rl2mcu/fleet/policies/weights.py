"""What a policy's folder keeps for a learner: a checkpoint with no replay, or a bare Q-network."""

import dataclasses
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from msgspec.structs import replace

from rl2mcu.envs.flat import Member
from rl2mcu.train.actors import Mlp
from rl2mcu.train.checkpoint import opened, write_checkpoint
from rl2mcu.train.flow import begin_run
from rl2mcu.train.learners import make_learner
from rl2mcu.train.recipe import ALGORITHMS, Dqn, Recipe
from rl2mcu.train.replay import Replay
from rl2mcu.train.run import Run
from rl2mcu.train.start import start_from
from rl2mcu.train.task import Task
from rl2mcu_device.errors import InputError

if TYPE_CHECKING:
    from rl2mcu.train.learners.base import Learner

WEIGHTS, NETWORK = "weights.npz", "network.npz"


def weights_in(folder: Path) -> Path:
    return folder / (NETWORK if (folder / NETWORK).is_file() else WEIGHTS)


def save_weights(run: Run, folder: Path) -> None:
    write_checkpoint(dataclasses.replace(run, replay=Replay(run.task, 1)), folder / WEIGHTS)


def save_network(network: Mlp, path: Path) -> None:
    np.savez(path, *(array for layer in network.layers for array in layer), activation=network.activation)


def load_network(path: Path) -> Mlp:
    with np.load(path) as stored:
        arrays = [stored[f"arr_{n}"] for n in range(len(stored) - 1)]
        return Mlp(list(zip(arrays[::2], arrays[1::2], strict=True)), stored["activation"].item())


def take_weights(run: Run, path: Path) -> None:
    """Raises InputError if the run's networks are of another shape."""
    if path.name != NETWORK:
        start_from(run, path)
        return
    network, recipe = load_network(path), run.recipe
    shape = recipe.algorithm, recipe.hidden, recipe.activation, recipe.normalize, recipe.frames
    if shape != ("dqn", _hidden(network), network.activation, "none", 1):
        raise InputError("its network is of another shape.")
    learner, arrays = learner_for(run), [array for layer in network.layers for array in layer]
    learner.initialise(run.rng)
    weights = {f"{model}.{place}": array for model in ("q", "q_target") for place, array in enumerate(arrays)}
    run.variables = learner.variables() | weights


def restored(folder: Path, members: Sequence[Member]) -> tuple[Run, "Learner"]:
    """Under the recipe that the weights were learnt with, which need not be their device's now."""
    if (path := weights_in(folder)).name == NETWORK:
        network = load_network(path)
        recipe: Recipe = Dqn(hidden=_hidden(network), activation=network.activation, replay_size=1)
    else:
        with opened(path) as (header, _):
            recipe = msgspec.convert(header["recipe"], ALGORITHMS[header["recipe"]["algorithm"]])
    run = begin_run(recipe, members)
    take_weights(run, path)
    learner = learner_for(run)
    learner.load(run.variables)
    return run, learner


def learner_for(run: Run) -> "Learner":
    """Devices of one recipe take turns with one TensorFlow graph, whatever their environments' settings."""
    recipe = replace(
        run.recipe, env_settings={}, fleet={}, **({"log": "any"} if run.recipe.is_offline else {})
    )
    return _learner(recipe.algorithm, msgspec.json.encode(recipe), run.task)


@lru_cache(maxsize=4)
def _learner(algorithm: str, recipe: bytes, task: Task) -> "Learner":
    return make_learner(msgspec.json.decode(recipe, type=ALGORITHMS[algorithm]), task)


def _hidden(network: Mlp) -> tuple[int, ...]:
    return tuple(len(biases) for _, biases in network.layers[:-1])
