"""An environment as a learner meets it.

Frames and memory are part of the observation, and the next memory is part of the action. So an actor keeps no
state, and replay, checkpoints and workers need to know of neither.
"""

import numpy as np

from rl2mcu.envs.flat import FlatEnv, SoloEnv, TimeStep
from rl2mcu.envs.make import make_env
from rl2mcu.envs.play import play
from rl2mcu.envs.team import make_team
from rl2mcu.layout import Floats
from rl2mcu.train.actors import BehaviourPolicy
from rl2mcu.train.recipe import Maddpg, OnPolicy, Recipe
from rl2mcu.train.task import Task


def open_env(recipe: Recipe) -> FlatEnv:
    assert recipe.env is not None
    if isinstance(recipe, Maddpg):
        return view_of(make_team(recipe.env, recipe.env_settings, recipe.randomize), recipe)
    return view_of(SoloEnv(make_env(recipe.env, recipe.env_settings, recipe.randomize)), recipe)


def view_of(env: FlatEnv, recipe: Recipe) -> FlatEnv:
    if recipe.frames == 1 and not isinstance(recipe, OnPolicy):
        return env
    return _View(env, Task(env.members, recipe.frames, recipe.memory_units))


def actions_on(observations: Floats, actor: BehaviourPolicy, task: Task) -> Floats:
    """What an environment would be given, at each step of an episode in which it showed these."""
    recording = _Recording(task, observations)
    play(_View(recording, task), actor.act, 0, len(observations))
    return np.array(recording.actions, np.float32)


class _Recording:
    source: object = None

    def __init__(self, task: Task, observations: Floats) -> None:
        self.members, self._observations = task.members, observations
        self.actions: list[Floats] = []

    def reset(self, seed: int) -> Floats:
        return np.array(self._observations[0])

    def step(self, action: Floats) -> TimeStep:
        self.actions.append(action)
        return TimeStep(self._observations[len(self.actions) % len(self._observations)], (0,), (1,), False)

    def close(self) -> None:
        pass


class _View:
    """An episode's first observation stands in for the frames before it."""

    def __init__(self, env: FlatEnv, task: Task) -> None:
        self._env, self._task = env, task
        self.members, self.source = env.members, env.source
        self._frames = np.zeros(task.frame_columns.shape, np.float32)
        self._low, self._high = task.action.bounds()

    def reset(self, seed: int) -> Floats:
        self._frames[:] = first = self._env.reset(seed)
        return self._seen(first, np.zeros(self._task.memory, np.float32))

    def step(self, action: Floats) -> TimeStep:
        size = len(self._low)
        # An on-policy learner needs its action as it was drawn, which may be out of bounds.
        outcome = self._env.step(np.minimum(np.maximum(action[:size], self._low), self._high))
        return outcome._replace(observation=self._seen(outcome.observation, action[size:]))

    def close(self) -> None:
        self._env.close()

    def _seen(self, observation: Floats, memory: Floats) -> Floats:
        if self._task.frames > 1:
            self._frames[:-1], self._frames[-1] = self._frames[1:], observation
            observation = self._task.stacked(self._frames)
        return np.concatenate([observation, memory]) if len(memory) else observation
