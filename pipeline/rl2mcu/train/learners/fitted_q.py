"""Fitted Q iteration: freeze the Bellman targets, regress a network onto them, and repeat."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import tensorflow as tf

from rl2mcu.layout import Floats
from rl2mcu.train.actors import Barring, QActor
from rl2mcu.train.encoder import Encoder
from rl2mcu.train.learners import NetworkFactory
from rl2mcu.train.learners.base import Batch, Losses, Tensor, descend, each_minibatch, value_of
from rl2mcu.train.learners.greedy import GreedyLearner, best_action
from rl2mcu.train.learners.saving import Decide
from rl2mcu.train.recipe import FittedQ, Rates
from rl2mcu.train.replay import Transitions
from rl2mcu.train.task import Task

_UNTRIED = -1e30
"""Below any value, and above what a mask forbids."""


class FittedQLearner(GreedyLearner):
    """Q is `centre + spread * network`, so that the network always fits targets of unit size.

    A new network could not otherwise reach values in the hundreds within one iteration. Both start at
    zero, and so does Q. Neither changes the best action, so the saved policy leaves them out.

    Nothing trains the value of an action that a log lacks, so it is neither chosen nor bootstrapped from.
    """

    def __init__(self, recipe: FittedQ, task: Task, factory: NetworkFactory | None) -> None:
        super().__init__(recipe, task, factory)
        self._penalty, self._warm_start = recipe.constraint_penalty, recipe.warm_start
        self._centre, self._spread = tf.Variable(0.0, trainable=False), tf.Variable(0.0, trainable=False)
        self.keep_network("q", self.q)
        self.keep_counters("units", [self._centre, self._spread])
        self._optimizer = self.adam("adam", self.q.model.trainable_weights)
        actions = task.action.bounds()[0] + np.arange(task.choices[0])
        self._is_tried = np.isin(actions, task.logged_actions or actions)

    def actor(self, encoder: Encoder) -> QActor:
        actor = super().actor(encoder)
        if self._is_tried.all():
            return actor
        return replace(
            actor, network=Barring(actor.network, np.where(self._is_tried, 0, _UNTRIED).astype(np.float32))
        )

    def decisions(self) -> Sequence[Decide]:
        return [Decide([self.q.model], lambda inputs, allowed: self._best(self.q.model(inputs), allowed))]

    def draw(self, batches: Transitions, rng: np.random.Generator) -> list[Floats] | None:
        return None if self._warm_start else self.q.draw(rng)

    def learn(
        self, batches: Transitions, encoder: Encoder, rates: Rates, rng: np.random.Generator
    ) -> dict[str, float]:
        penalised = batches._replace(reward=batches.reward + self._penalty * batches.constraint)
        return super().learn(penalised, encoder, rates, rng)

    def update(self, batches: Batch, fresh: list[Tensor] | None) -> Losses:
        actions = batches.action[..., 0]
        following = self._values(batches.next_inputs)
        future = value_of(following, self._best(following, batches.next_allowed))
        targets = batches.reward[..., 0] + batches.discount[..., 0] * future
        residual = tf.reduce_mean(tf.square(targets - value_of(self._values(batches.inputs), actions)))

        if fresh is not None:
            for variable, weights in zip(self.q.model.weights, fresh, strict=True):
                variable.assign(weights)
            for variable in self._optimizer.variables:
                variable.assign(tf.zeros_like(variable))
        centre, spread = tf.reduce_mean(targets), tf.math.reduce_std(targets)
        self._centre.assign(centre)
        self._spread.assign(spread)
        standard = tf.math.divide_no_nan(targets - centre, spread)
        losses = each_minibatch((batches.inputs, actions, standard), ["regression_loss"], self._regress)
        return {"bellman_residual": residual, "regression_loss": losses["regression_loss"] * spread**2}

    def _best(self, values: Tensor, allowed: Tensor) -> Tensor:
        if self._is_tried.all():
            return best_action(values, allowed)
        if allowed is not None:
            return best_action(tf.where(self._is_tried, values, _UNTRIED), allowed)
        tried = np.flatnonzero(self._is_tried).astype(np.int32)
        return tf.gather(tried, best_action(tf.gather(values, tried, axis=-1)))

    def _values(self, stack: Tensor) -> Tensor:
        outputs = self.q.model(tf.reshape(stack, (-1, self.input_size)))
        return self._centre + self._spread * tf.reshape(outputs, (*stack.shape[:-1], -1))

    def _regress(self, batch: tuple[Tensor, Tensor, Tensor]) -> list[Tensor]:
        inputs, actions, targets = batch

        def loss() -> Tensor:
            return tf.reduce_mean(tf.square(targets - value_of(self.q.model(inputs, training=True), actions)))

        return [descend(self._optimizer, self.q.model.trainable_weights, loss)]
