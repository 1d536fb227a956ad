"""Play policies on the same readings from the same seeds, and compare their returns."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rl2mcu.envs.flat import FlatEnv
from rl2mcu.envs.play import LONGEST_EPISODE, Actor, Episode, play
from rl2mcu.envs.seeds import FIRST_TUNING_SEED
from rl2mcu.layout import Floats
from rl2mcu.train.recipe import Recipe
from rl2mcu_device.errors import InputError

Player = Callable[[int], Episode]
"""Plays the episode of a seed."""

_EPISODES = range(4, 65)
_ENOUGH_STEPS = 8000


class Verdict(NamedTuple):
    mean_return: float
    return_before: float | None
    """None where there was no policy to beat."""
    standard_error: float
    """Of the paired difference."""

    @property
    def passes(self) -> bool:
        return self.return_before is None or self.mean_return >= self.return_before

    def __str__(self) -> str:
        if self.return_before is None:
            return f"its first policy returns {self.mean_return:.4g}"
        return (
            f"the new one returns {self.mean_return:.4g}, against {self.return_before:.4g} "
            f"(standard error {self.standard_error:.2g})"
        )


def player(
    env: FlatEnv, recipe: Recipe, act: Callable[[Floats], Floats], reset: Callable[[], None] = lambda: None
) -> Player:
    """Where steps differ in length, a count of them is unfair, so only the environment ends an episode."""
    info = env.step(act(env.reset(FIRST_TUNING_SEED))).info or {}
    most_steps = LONGEST_EPISODE if "discount_steps" in info else recipe.episode_steps

    def play_from(seed: int) -> Episode:
        reset()
        return play(env, act, seed, most_steps)

    return play_from


def compiled_player(env: FlatEnv, recipe: Recipe, policy: Actor) -> Player:
    return player(env, recipe, policy.step, policy.reset)


def paired_returns(players: Sequence[Player], share: float = 1) -> NDArray[np.float64]:
    """[episodes, players]. Short episodes are played more often. `share` scales how many."""
    returns: list[list[float]] = []
    steps = 0
    while len(returns) < share * _EPISODES[0] or (
        len(returns) < share * _EPISODES[-1] and steps < share * _ENOUGH_STEPS
    ):
        episodes = [each(FIRST_TUNING_SEED + len(returns)) for each in players]
        returns.append([episode.total_reward for episode in episodes])
        steps += max(len(episode.actions) for episode in episodes)
    if not np.isfinite(returns).all():
        raise InputError("the environment gave a reward that is not finite.")
    return np.array(returns)


def judge(devices: Sequence[Sequence[Player]]) -> Verdict:
    """For each device, the new policy and then the current one, if there is one. Devices count equally."""
    returns = [paired_returns(players, 1 / math.sqrt(len(devices))) for players in devices]
    new, *old = np.mean([each.mean(axis=0) for each in returns], axis=0).tolist()
    gains = np.concatenate([each[:, 0] - each[:, -1] for each in returns])
    return Verdict(new, old[0] if old else None, float(gains.std(ddof=1) / math.sqrt(len(gains))))
