"""An actor as a Graph, from raw observation to final action. It needs no converter, and no TensorFlow."""

from collections.abc import Sequence

import numpy as np

from rl2mcu.graph import layers, ops
from rl2mcu.graph.functions import clip
from rl2mcu.graph.node import Graph, Node
from rl2mcu.layout import Floats, Layout
from rl2mcu.readers.discrete import choose, encode
from rl2mcu.train.actors import (
    Barring,
    BehaviourPolicy,
    Categorical,
    ContinuousActor,
    Forward,
    Gaussian,
    Mlp,
    QActor,
    StagedActor,
    StochasticActor,
)
from rl2mcu.train.encoder import RUNNING_CLIP, Encoder
from rl2mcu.train.task import Task


def graph_of(actor: BehaviourPolicy, task: Task) -> Graph:
    """The state is the earlier frames, whether there are any yet, and the memory."""
    assert isinstance(actor, QActor | StagedActor | ContinuousActor | StochasticActor)
    (member,) = task.members
    observation = ops.placeholder("observation", [member.observation.size])
    inputs, mask = _encoded(actor.encoder.part(member.observation, task.frame_columns[-1]), observation)
    width = inputs.size
    kept = (task.frames - 1) * width
    state, following = ops.placeholder("state", [kept + bool(kept) + task.memory]), []
    if kept:
        earlier, has_begun = (ops.slice_axis(state, 0, part) for part in (slice(kept), slice(kept, kept + 1)))
        inputs = ops.concat(
            [ops.select(has_begun, earlier, ops.concat([inputs] * (task.frames - 1))), inputs]
        )
        following += [ops.slice_axis(inputs, 0, slice(width, None)), ops.as_node([1])]
    if isinstance(actor, StochasticActor) and actor.gru:
        memory = ops.slice_axis(state, 0, slice(state.size - task.memory, None))
        sums = _forward(actor.gru.from_inputs, inputs), _forward(actor.gru.from_memory, memory)
        following.append(layers.gru_cell(*sums, memory))
        inputs = ops.concat([inputs, following[-1]])
    action = ops.reshape(_action(actor, task, inputs, mask), [member.action.size])
    next_state = ops.concat(following) if following else state
    return Graph(member.observation, member.action, observation, action, state, next_state)


def _encoded(encoder: Encoder, observation: Node) -> tuple[Node, Node | None]:
    """The network's inputs, and the mask."""
    parts = [(field, ops.slice_axis(observation, 0, span)) for field, span in encoder.layout.spans()]
    inputs = ops.concat([encode(field, part) for field, part in parts if not field.is_mask])
    if encoder.normalize != "none":
        shift, scale = encoder.shift_and_scale
        inputs = ops.mul(ops.sub(inputs, shift), scale)
    if encoder.normalize == "running":
        inputs = clip(inputs, -RUNNING_CLIP, RUNNING_CLIP)
    return inputs, next((part for field, part in parts if field.is_mask), None)


def _action(
    actor: QActor | StagedActor | ContinuousActor | StochasticActor,
    task: Task,
    inputs: Node,
    mask: Node | None,
) -> Node:
    match actor:
        case QActor() | StochasticActor(distribution=Categorical()):
            return _counted(choose(_forward(actor.network, inputs), task.choices, mask), task.action)
        case StagedActor():
            return _counted(_staged(actor.first, actor.branches, actor.second, inputs), task.action)
        case ContinuousActor():
            wish = layers.tanh(_forward(actor.networks[0][1], inputs))
        case StochasticActor(distribution=Gaussian()):
            wish = _forward(actor.network, inputs)
        case _:
            wish = layers.tanh(ops.slice_axis(_forward(actor.network, inputs), 0, slice(task.action.size)))
    low, high = task.action.bounds()
    return clip(ops.add(ops.mul(wish, (high - low) / 2), (high + low) / 2), low, high)


def _staged(first: Forward, branches: Sequence[int], second: Forward | None, inputs: Node) -> Node:
    choices = choose(_forward(first, inputs), branches, None)
    if second is None:
        return choices
    made = [
        ops.binary("equal", choice, np.arange(size))
        for choice, size in zip(layers.split(choices, [1] * len(branches)), branches, strict=True)
    ]
    return ops.concat([choices, ops.reshape(ops.argmax(_forward(second, ops.concat([inputs, *made]))), [1])])


def _counted(choices: Node, action: Layout) -> Node:
    lowest: Floats = action.bounds()[0]
    return ops.add(choices, lowest) if lowest.any() else choices


def _forward(network: Forward, x: Node) -> Node:
    if isinstance(network, Barring):
        return ops.select(network.values == 0, _forward(network.network, x), network.values)
    assert isinstance(network, Mlp)
    for weights, biases in network.layers[:-1]:
        x = ops.unary(network.activation, ops.dense(x, weights, biases))
    return ops.dense(x, *network.layers[-1])
