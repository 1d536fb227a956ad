"""What a recipe says, for each algorithm. docs/recipes.md explains every key."""

import math
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta

from rl2mcu.envs.randomization import PAIR, Randomization

FORMAT_VERSION = 1

Count = Annotated[int, Meta(ge=1)]
Natural = Annotated[int, Meta(ge=0)]
Positive = Annotated[float, Meta(gt=0, le=1e30)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Finite = Annotated[float, Meta(ge=-1e30, le=1e30)]
Weight = Annotated[float, Meta(ge=0, le=1e30)]
Tau = Annotated[float, Meta(gt=0, le=1)]
PositiveRamp = Positive | Annotated[tuple[Positive, ...], PAIR]
FractionRamp = Fraction | Annotated[tuple[Fraction, ...], PAIR]
Ramp = float | tuple[float, ...]
"""A constant, or the first and last values of a straight line."""
Activation = Literal["relu", "tanh"]
Loss = Literal["huber", "squared"]
TwinTarget = Literal["mean", "min"]
Normalize = Literal["none", "bounds", "running"]
Memory = Literal["none", "gru"]


class Rates(NamedTuple):
    """Adam's learning rates."""

    policy: float
    critic: float


class Columns(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A recipe's [columns] table, for a log whose columns are not named as usual."""

    observation: str | tuple[str, ...] = ()
    action: str | tuple[str, ...] = ()
    reward: str | None = None
    terminated: str | None = None
    episode: str | None = None
    time: str | None = None


class Recipe(msgspec.Struct, frozen=True, kw_only=True, tag_field="algorithm"):
    """Training is a series of cycles, each of which collects some steps and then learns."""

    format_version: Literal[1] = 1
    env: str | None = None
    env_settings: dict[str, Any] = {}
    randomize: Randomization = Randomization()
    episode_steps: Count = 10_000
    copies: Count = 1
    workers: Natural = 0
    seed: Natural = 0
    start_from: str | None = None
    fleet: dict[str, Any] = {}
    """Only a fleet reads this table."""

    hidden: tuple[Count, ...] = (64, 64)
    activation: Activation = "relu"
    normalize: Normalize = "none"
    frames: Annotated[int, Meta(ge=1, le=1000)] = 1

    gamma: Fraction = 0.99
    learning_rate: PositiveRamp = 1e-3
    batch_size: Count = 64

    evaluation_episodes: Count = 20
    stop_at: Finite | None = None
    checkpoints_kept: Count = 3

    @property
    def algorithm(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def cycles(self) -> int:
        raise NotImplementedError

    @property
    def cycles_per_evaluation(self) -> int:
        raise NotImplementedError

    @property
    def transitions_kept(self) -> int:
        raise NotImplementedError

    @property
    def lookahead(self) -> int:
        """How many steps of reward one transition sums."""
        return 1

    @property
    def memory_units(self) -> int:
        return 0

    @property
    def is_offline(self) -> bool:
        return False

    @property
    def counts_iterations(self) -> bool:
        """Whether its progress is told in cycles, and not in environment steps."""
        return False

    def steps_in(self, cycle: int) -> int:
        raise NotImplementedError

    def exploration_after(self, steps: int) -> float:
        return 0

    def rates_in(self, cycle: int) -> Rates:
        critics = getattr(self, "critic_learning_rate", None) or self.learning_rate
        return Rates(*(_ramp(rate, cycle / self.cycles) for rate in (self.learning_rate, critics)))


class _InSteps:
    """For a recipe whose every cycle collects the same number of steps."""

    __slots__ = ()
    steps: int
    collect_steps: int
    evaluate_every: int

    @property
    def cycles(self) -> int:
        return math.ceil(self.steps / self.collect_steps)

    @property
    def cycles_per_evaluation(self) -> int:
        return math.ceil(self.evaluate_every / self.collect_steps)

    def steps_in(self, cycle: int) -> int:
        return self.collect_steps


class OnPolicy(_InSteps, Recipe, frozen=True, kw_only=True):
    """The algorithms that learn from each cycle's own steps, in the order that they were taken."""

    steps: Count = 200_000
    collect_steps: Count = 2048
    epochs: Count = 10
    evaluate_every: Count = 10_000
    memory: Memory = "none"
    memory_size: Annotated[int, Meta(ge=1, le=1024)] = 16
    sequence_steps: Annotated[int, Meta(ge=2, le=256)] = 8

    def __post_init__(self) -> None:
        if self.batch_size > self.collect_steps:
            raise ValueError(
                f"batch_size, {self.batch_size}, must be at most collect_steps, {self.collect_steps}"
            )
        if self.batch_size % self.sequence_length:
            raise ValueError(f"batch_size must be a multiple of sequence_steps, {self.sequence_steps}")

    @property
    def transitions_kept(self) -> int:
        """Only as a sample of what the policy meets."""
        return 10_000

    @property
    def memory_units(self) -> int:
        return self.memory_size * (self.memory != "none")

    @property
    def sequence_length(self) -> int:
        return self.sequence_steps if self.memory_units else 1


class Ppo(OnPolicy, frozen=True, kw_only=True, tag="ppo"):
    critic_hidden: tuple[Count, ...] = (64, 64)
    critic_learning_rate: PositiveRamp | None = None
    gae_lambda: Fraction = 0.95
    clip_range: Positive = 0.2
    entropy_bonus: Weight = 0.0
    initial_sigma: Positive = 0.5
    gradient_clipping: Positive | None = 0.5
    action_mask: str | None = None
    activation: Activation = "tanh"
    normalize: Normalize = "running"
    learning_rate: PositiveRamp = (1e-3, 1e-5)


class OffPolicy(Recipe, frozen=True, kw_only=True):
    """The algorithms that learn from transitions drawn uniformly from a replay."""

    replay_size: Annotated[int, Meta(ge=1, le=10_000_000)] = 100_000

    @property
    def updates_per_cycle(self) -> int:
        raise NotImplementedError

    @property
    def transitions_kept(self) -> int:
        return self.replay_size

    def learns_after(self, steps: int) -> bool:
        return True


class Online(_InSteps, OffPolicy, frozen=True, kw_only=True):
    """The algorithms that learn a little after every few steps, against target networks."""

    steps: Count = 100_000
    warmup_steps: Natural = 1000
    collect_steps: Count = 64
    updates: Count = 32
    evaluate_every: Count = 5000
    n_steps: Count = 1
    target_tau: Tau = 0.01
    target_period: Count = 1
    gradient_clipping: Positive | None = None

    @property
    def updates_per_cycle(self) -> int:
        return self.updates

    @property
    def lookahead(self) -> int:
        return self.n_steps

    def learns_after(self, steps: int) -> bool:
        return steps >= self.warmup_steps


class QLearning(Online, frozen=True, kw_only=True):
    epsilon: FractionRamp = (1.0, 0.05)
    loss: Loss = "huber"
    double_q: bool = True
    exploration_steps: Count = 10_000

    def exploration_after(self, steps: int) -> float:
        return _ramp(self.epsilon, steps / self.exploration_steps)


class Dqn(QLearning, frozen=True, kw_only=True, tag="dqn"):
    action_mask: str | None = None


class StagedDqn(QLearning, frozen=True, kw_only=True, tag="staged-dqn"):
    second_stage: bool = False


class Ddpg(Online, frozen=True, kw_only=True, tag="ddpg"):
    critic_hidden: tuple[Count, ...] = (64, 64)
    critic_learning_rate: PositiveRamp | None = None
    twin_target: TwinTarget = "mean"
    sigma: FractionRamp = (0.3, 0.05)
    noise_damping: Fraction = 0.15
    action_penalty: Weight = 1e-3
    exploration_steps: Count = 10_000

    def exploration_after(self, steps: int) -> float:
        return _ramp(self.sigma, steps / self.exploration_steps)


class Maddpg(Ddpg, frozen=True, kw_only=True, tag="maddpg"):
    pass


class Sac(Online, frozen=True, kw_only=True, tag="sac"):
    critic_hidden: tuple[Count, ...] = (64, 64)
    critic_learning_rate: PositiveRamp | None = None
    initial_temperature: Positive = 0.2
    target_entropy: Finite | None = None
    batch_size: Count = 128
    normalize: Normalize = "running"

    def exploration_after(self, steps: int) -> float:
        """The share of actions that are drawn uniformly."""
        return float(steps < self.warmup_steps and not self.start_from)


class Batched(OffPolicy, frozen=True, kw_only=True):
    """The algorithms that can learn from a log. One cycle is one iteration."""

    log: str | None = None
    columns: Columns = Columns()
    evaluate_every: Count = 50
    normalize: Normalize = "running"

    @property
    def cycles_per_evaluation(self) -> int:
        return self.evaluate_every

    @property
    def is_offline(self) -> bool:
        return bool(self.log)

    @property
    def counts_iterations(self) -> bool:
        return True


class Td3Bc(Batched, frozen=True, kw_only=True, tag="td3-bc"):
    iterations: Count = 100
    updates: Count = 500
    evaluate_every: Count = 10
    critic_hidden: tuple[Count, ...] = (64, 64)
    critic_learning_rate: PositiveRamp | None = None
    alpha: Weight = 2.5
    target_noise: Fraction = 0.2
    target_tau: Tau = 0.01
    target_period: Count = 1
    gradient_clipping: Positive | None = None
    batch_size: Count = 128
    learning_rate: PositiveRamp = (1e-3, 1e-4)

    def __post_init__(self) -> None:
        if not self.log:
            raise ValueError("td3-bc learns from a log, and the key 'log' is missing. Without one, use sac")

    @property
    def cycles(self) -> int:
        return self.iterations

    @property
    def updates_per_cycle(self) -> int:
        return self.updates


class FittedQ(Batched, frozen=True, kw_only=True, tag="fitted-q"):
    """The first iteration of each round collects."""

    rounds: Count = 10
    round_steps: Count = 2000
    iterations: Count | None = None
    regression_steps: Count = 50
    warm_start: bool = False
    constraint_penalty: Finite = 0.0
    epsilon: FractionRamp = (1.0, 0.1)
    exploration_steps: Count = 10_000
    action_mask: str | None = None
    # A new network has only a few dozen steps in which to fit.
    learning_rate: PositiveRamp = 1e-2
    batch_size: Count = 128

    def __post_init__(self) -> None:
        if self.gamma == 1 and self.iterations is None:
            raise ValueError("with gamma = 1, iterations has no default and must be set")

    @property
    def iterations_per_round(self) -> int:
        return self.iterations or round(3 / (1 - self.gamma))

    @property
    def cycles(self) -> int:
        return self.iterations_per_round * (1 if self.log else self.rounds)

    @property
    def updates_per_cycle(self) -> int:
        return self.regression_steps

    def exploration_after(self, steps: int) -> float:
        return _ramp(self.epsilon, steps / self.exploration_steps)

    def steps_in(self, cycle: int) -> int:
        return 0 if cycle % self.iterations_per_round else self.round_steps


_KINDS: list[type[Recipe]] = [Dqn, FittedQ, Ddpg, Maddpg, StagedDqn, Ppo, Sac, Td3Bc]
ALGORITHMS = {str(kind.__struct_config__.tag): kind for kind in _KINDS}


def _ramp(setting: Ramp, progress: float) -> float:
    if not isinstance(setting, tuple):
        return setting
    first, last = setting
    return first + (last - first) * min(progress, 1)
