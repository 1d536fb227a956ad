"""manifest.json: what a bundle holds, where it came from, and what was checked."""

import msgspec

from rl2mcu.assemble import Assembly
from rl2mcu.envs.spec import EnvSpec
from rl2mcu.export.distillation import Distillation
from rl2mcu.export.ladder.attempt import Attempt
from rl2mcu.layout import Layout
from rl2mcu.loop.file import LoopFile
from rl2mcu.quantise.verdict import Verdict

FORMAT_VERSION = 1
LOCKED_FORMAT_VERSION = 2
"""Of a bundle with trusted keys, which an rl2mcu that would build it unlocked must refuse."""


class Check(msgspec.Struct, frozen=True, kw_only=True):
    """Something whose actions were found to be those of the policy's Graph."""

    against: str
    steps: int
    inputs: str
    """Where the observations came from."""
    largest_error: float
    """Of any continuous action."""
    excused: int
    """Steps that differ, but only by a near tie, or for integers a rounding, going the other way."""
    ill_conditioned: int = 0
    """Steps beyond the tolerance, but no further from a float64 evaluation than float32 rounding explains."""

    def text(self) -> str:
        details = [f"largest error {self.largest_error:.2g}"] * bool(self.largest_error)
        details += [f"{self.excused:,} near ties fell the other way"] * bool(self.excused)
        details += [
            f"the network is ill-conditioned: {self.ill_conditioned:,} steps are beyond the usual tolerance, "
            "and a float64 evaluation shows that float32 rounding is the cause"
        ] * bool(self.ill_conditioned)
        return "; ".join([f"The graph agrees with {self.against} on {self.steps:,} {self.inputs}", *details])


class Deadline(msgspec.Struct, frozen=True, kw_only=True):
    """The time that a step was allowed, and the most that it can take."""

    seconds: float
    bound_seconds: float | None = None
    """With the wait states of the board's flash. None where the board's CPU has no bound."""
    compiler: str | None = None
    """The bound holds for what this compiler makes at -O2."""


class Provenance(msgspec.Struct, frozen=True, kw_only=True):
    source: str
    """The name of the policy's file, without its folder."""
    rung: str
    """The rung that held. For a file that needs no ladder, its format."""
    attempts: tuple[Attempt, ...] = ()
    verified: tuple[Check, ...] = ()
    notes: tuple[str, ...] = ()
    normalized: bool = False
    """Whether the observation is shifted or scaled before the first layer, as far as can be told."""
    verdict: Verdict | None = None
    """What quantising or distilling cost."""
    distilled: Distillation | None = None
    env: EnvSpec | None = None
    """That which it was checked in or, failing that, trained in."""
    loop: LoopFile | None = None
    """That which is part of the policy. The bundle's loop.toml is its text."""
    deadline: Deadline | None = None
    bound_cycles: int | None = None
    """Under a deadline, the modelled cycles that no step can exceed, with no wait states."""
    trusted_keys: tuple[str, ...] = ()
    """In hex. If there are any, its firmware takes only what one of them has signed."""

    @property
    def format_needed(self) -> int:
        return LOCKED_FORMAT_VERSION if self.trusted_keys else FORMAT_VERSION


class OlderImage(msgspec.Struct, frozen=True, kw_only=True):
    """The same policy, made with only the kernels that the first release's firmware has."""

    policy_id: str
    precision: str
    flash_bytes: int
    ram_bytes: int
    verified: Check
    verdict: Verdict | None


class Manifest(Provenance, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    policy_id: str
    name: str
    """The prefix of the C functions."""
    board: str
    precision: str
    parameters: int | None
    flash_bytes: int
    """Packed constants. For a policy that is served from its model file, that file."""
    ram_bytes: int
    """State and arena."""
    observation: Layout
    action: Layout
    state_size: int
    kernels: tuple[str, ...] = ()
    """Those that it was allowed to use. Firmware that is built from the bundle links at least these."""
    older_image: OlderImage | None = None
    """policy-older.img, which is there only if the first release's firmware cannot run policy.img."""
    served: Assembly | None = None
    """Where there is no C: how the policy is made from the bundle's model file."""


def decode_manifest(text: bytes) -> Manifest:
    manifest: Manifest = msgspec.json.decode(text, type=Manifest)
    if "normalized" in msgspec.json.decode(text):
        return manifest
    # The first release recorded this only in a note.
    is_noted = any(note.startswith("Observations are normalised") for note in manifest.notes)
    return msgspec.structs.replace(manifest, normalized=is_noted)
