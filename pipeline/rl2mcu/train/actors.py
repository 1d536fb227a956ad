"""Policies in NumPy, which act in a few microseconds and can be sent to a process with no TensorFlow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rl2mcu.layout import Floats
from rl2mcu.train.encoder import Encoder
from rl2mcu.train.recipe import Activation

Forward = Callable[[Floats], Floats]
LOG_SIGMA_RANGE = (-10.0, 2.0)


@dataclass(frozen=True)
class Mlp:
    layers: Sequence[tuple[Floats, Floats]]
    """Weights (inputs by outputs) and biases. The last layer has no activation."""
    activation: Activation

    def __call__(self, x: Floats) -> Floats:
        for weights, biases in self.layers[:-1]:
            x = x.dot(weights) + biases
            x = np.maximum(x, 0) if self.activation == "relu" else np.tanh(x)
        weights, biases = self.layers[-1]
        outputs: Floats = x.dot(weights) + biases
        return outputs


@dataclass(frozen=True)
class Barring:
    """A Q-network, some of whose actions are never to be chosen."""

    network: Forward
    values: Floats
    """What stands in for the value of each barred action, and 0 for the others."""

    def __call__(self, x: Floats) -> Floats:
        return np.where(self.values == 0, self.network(x), self.values)


@dataclass(frozen=True)
class Exploration:
    amount: float
    """Epsilon, or the sigma of the noise."""
    rng: np.random.Generator
    drift: Floats
    """The noise of this episode so far, which an actor updates in place."""


class BehaviourPolicy(Protocol):
    def act(self, observation: Floats, exploration: Exploration | None = None) -> Floats:
        """A flat action for a flat observation."""


@dataclass(frozen=True)
class QActor:
    encoder: Encoder
    network: Forward
    lowest: Floats
    mask: slice | None

    def act(self, observation: Floats, exploration: Exploration | None = None) -> Floats:
        values = self.network(self.encoder(observation))
        allowed = None if self.mask is None else observation[self.mask] != 0
        return self.lowest + _choose(values, exploration, allowed)


@dataclass(frozen=True)
class StagedActor:
    encoder: Encoder
    first: Forward
    branches: Sequence[int]
    second: Forward | None
    lowest: Floats

    def act(self, observation: Floats, exploration: Exploration | None = None) -> Floats:
        inputs = self.encoder(observation)
        branches = np.split(self.first(inputs), np.cumsum(self.branches)[:-1])
        choices = [_choose(values, exploration) for values in branches]
        if self.second is not None:
            made = [np.arange(size) == choice for size, choice in zip(self.branches, choices, strict=True)]
            choices.append(_choose(self.second(np.concatenate([inputs, *made])), exploration))
        return self.lowest + np.array(choices, np.float32)


@dataclass(frozen=True)
class ContinuousActor:
    """Each member's network reads its own span of the inputs. Noise is Ornstein-Uhlenbeck, on -1 to 1."""

    encoder: Encoder
    networks: Sequence[tuple[slice, Forward]]
    bounds: tuple[Floats, Floats]
    damping: float

    def act(self, observation: Floats, exploration: Exploration | None = None) -> Floats:
        inputs = self.encoder(observation)
        action = np.tanh(np.concatenate([network(inputs[span]) for span, network in self.networks]))
        if exploration is not None:
            kick = exploration.rng.normal(0, exploration.amount, action.shape)
            exploration.drift[:] = (1 - self.damping) * exploration.drift + kick
            action += exploration.drift
        return _scaled(action, self.bounds).clip(*self.bounds)


@dataclass(frozen=True)
class Gru:
    """With the gates in PyTorch's order: reset, update, candidate."""

    from_inputs: Mlp
    from_memory: Mlp

    def __call__(self, inputs: Floats, memory: Floats) -> Floats:
        seen, recalled, units = self.from_inputs(inputs), self.from_memory(memory), len(memory)
        gates = 0.5 + 0.5 * np.tanh(0.5 * (seen[:-units] + recalled[:-units]))
        candidate = np.tanh(seen[-units:] + gates[:units] * recalled[-units:])
        following: Floats = candidate + gates[units:] * (memory - candidate)
        return following


@dataclass(frozen=True)
class Categorical:
    """One choice from each branch of scores, which are the logarithms of their odds."""

    branches: Sequence[slice]
    lowest: Floats
    mask: slice | None

    def __call__(self, scores: Floats, observation: Floats, exploration: Exploration | None) -> Floats:
        if exploration is not None:
            scores = scores + exploration.rng.gumbel(size=len(scores))
        if self.mask is not None:
            scores = np.where(observation[self.mask] != 0, scores, -np.inf)
        return self.lowest + np.array([scores[branch].argmax() for branch in self.branches], np.float32)


@dataclass(frozen=True)
class Gaussian:
    """On -1 to 1. What is drawn is not clipped, since its probability is needed."""

    sigma: Floats
    bounds: tuple[Floats, Floats]

    def __call__(self, mean: Floats, observation: Floats, exploration: Exploration | None) -> Floats:
        if exploration is not None:
            mean = mean + self.sigma * exploration.rng.standard_normal(len(mean), np.float32)
        return _scaled(mean, self.bounds)


@dataclass(frozen=True)
class SquashedGaussian:
    """The outputs are means and then logarithms of deviations. `amount` is the share of uniform actions."""

    bounds: tuple[Floats, Floats]

    def __call__(self, outputs: Floats, observation: Floats, exploration: Exploration | None) -> Floats:
        wish, log_sigma = outputs.reshape(2, -1)
        if exploration is not None:
            if exploration.rng.random() < exploration.amount:
                return exploration.rng.uniform(*self.bounds).astype(np.float32)
            sigma = np.exp(log_sigma.clip(*LOG_SIGMA_RANGE))
            wish = wish + sigma * exploration.rng.standard_normal(len(wish), np.float32)
        return _scaled(np.tanh(wish), self.bounds).clip(*self.bounds)


@dataclass(frozen=True)
class StochasticActor:
    """It explores by drawing from a distribution, and otherwise takes the most likely action."""

    encoder: Encoder
    network: Forward
    distribution: Categorical | Gaussian | SquashedGaussian
    gru: Gru | None = None

    def act(self, observation: Floats, exploration: Exploration | None = None) -> Floats:
        inputs = self.encoder(observation)
        if self.gru is None:
            return self.distribution(self.network(inputs), observation, exploration)
        memory = self.gru(inputs, observation[self.encoder.sums.shape[1] :])
        outputs = self.network(np.concatenate([inputs, memory]))
        return np.concatenate([self.distribution(outputs, observation, exploration), memory])


def _scaled(action: Floats, bounds: tuple[Floats, Floats]) -> Floats:
    low, high = bounds
    scaled: Floats = action * ((high - low) / 2) + (high + low) / 2
    return scaled


def _choose(values: Floats, exploration: Exploration | None, allowed: NDArray[Any] | None = None) -> int:
    """Epsilon-greedy. Ties go to the lowest index, as on the device."""
    if exploration is not None and exploration.rng.random() < exploration.amount:
        values = exploration.rng.random(len(values), np.float32)
    return int((values if allowed is None else np.where(allowed, values, -np.inf)).argmax())
