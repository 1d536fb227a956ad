"""What a user may ask of an export. `export_policy`, `deploy_policy` and their commands all take these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from rl2mcu.readers.options import ReadOptions
from rl2mcu_device.errors import InputError

if TYPE_CHECKING:
    from rl2mcu.envs.spec import EnvRequest

Rung = Literal["tflite", "tflite-flex", "onnx", "greedy"]
PrecisionChoice = Literal["float32", "int16", "int8", "auto"]


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    board: str | Path = "microbit-v2"
    for_firmware: str | Path | None = None
    """The bundle that a board was flashed from. The policy uses only the kernels of that firmware."""
    rung: Rung | None = None
    name: str = "policy"
    env: str | None = None
    env_settings: Mapping[str, Any] | None = None
    """Arguments of `env`, over those that a saved policy was trained with."""
    randomize: bool | Mapping[str, Any] = False
    """Judge it under the ranges that it was trained under, or under these keys of a [randomize] table."""
    observations: str | Path | None = None
    expect: str | Path | None = None
    precision: PrecisionChoice = "float32"
    tolerance: float = 0.02
    deadline: float | None = None
    """The seconds that a step may take, on any input."""
    seed: int = 0
    fallback_action: Sequence[float] | None = None
    trust: str | Path | Sequence[str | Path] | None = None
    """One or two public keys. The firmware then takes only images that one of them has signed."""
    reading: ReadOptions | None = None

    @property
    def env_request(self) -> "EnvRequest":
        from rl2mcu.envs.spec import EnvRequest

        return EnvRequest(self.env, self.env_settings, self.randomize)

    def __post_init__(self) -> None:
        if self.precision not in (choices := get_args(PrecisionChoice)):
            raise InputError(f"there is no precision {self.precision!r}. Choose from {', '.join(choices)}.")
        if not self.tolerance >= 0:
            raise InputError(
                f"--tolerance is a share of the return, such as 0.02, and cannot be {self.tolerance}."
            )
        if self.deadline is not None and not (isinstance(self.deadline, Real) and 0 < self.deadline < inf):
            raise InputError(f"--deadline must be a number of seconds above zero, not {self.deadline!r}.")
        if self.fallback_action is not None and self.reading and self.reading.loop:
            raise InputError(
                "--fallback-action cannot go with --loop. Give fallback under [action] in the loop file."
            )
        if self.expect and not self.observations:
            raise InputError("--expect needs the --observations that those actions were taken on.")
