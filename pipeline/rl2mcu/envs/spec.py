"""Which environment is meant: its id, and the settings that it is made with."""

import json
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from rl2mcu.envs.randomization import Randomization, randomization_of
from rl2mcu.folders import GRAPH_FILES
from rl2mcu.progress import log
from rl2mcu_device.errors import InputError

FILE = "environment.json"
FORMAT_VERSION = 1


class EnvSpec(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    settings: dict[str, Any] = {}
    unsaved: tuple[str, ...] = ()
    """The settings whose values no file can hold, such as a Python object."""
    ranges: Randomization | None = None
    """Those that the policy was trained under. They travel with it, whether or not they are in force."""
    is_randomized: bool = False

    def __str__(self) -> str:
        listed = ", ".join(f"{key}={value!r}" for key, value in self.settings.items())
        return (
            self.id + f" with {listed}" * bool(listed) + f", randomised ({self.ranges})" * self.is_randomized
        )

    @property
    def randomization(self) -> Randomization | None:
        return self.ranges if self.is_randomized else None

    def under(self, ranges: Randomization | None) -> "EnvSpec":
        return replace(self, ranges=ranges, is_randomized=bool(ranges))

    def storable(self) -> "EnvSpec":
        kept = {}
        for key, value in self.settings.items():
            with suppress(TypeError, ValueError, AttributeError):
                kept[key] = json.loads(json.dumps(value, allow_nan=False, default=lambda x: x.tolist()))
        unsaved = (*self.unsaved, *(key for key in self.settings if key not in kept))
        return replace(self, settings=kept, unsaved=unsaved)


class _Saved(msgspec.Struct):
    format_version: int
    env: EnvSpec


class EnvRequest(NamedTuple):
    """What a user says of an environment."""

    id: str | None
    settings: Mapping[str, Any] | None = None
    randomize: bool | Mapping[str, Any] = False
    """True for the ranges that the policy was trained under, or the keys of a [randomize] table."""


def choose_env(asked: EnvRequest, remembered: EnvSpec | None, keeper: str) -> EnvSpec | None:
    """The user's settings, over those that `keeper` remembers for this environment. It says which."""
    env, given = asked.id, dict(asked.settings or {})
    ranges = _ranges(asked, remembered, keeper)
    # A file never chooses a module to import.
    if not env and asked.randomize and remembered and ":" not in remembered.id:
        env = remembered.id
    if not env and asked.randomize:
        raise InputError(
            f"--randomize needs an environment: add --env {remembered.id if remembered else 'ID'}."
        )
    if not env:
        if given:
            raise InputError("--env-setting is a setting of an environment: name that with --env.")
        return None
    inherited: dict[str, Any] = {}
    if remembered and _name(remembered.id) == _name(env):
        if missing := [key for key in remembered.unsaved if key not in given]:
            raise InputError(
                f"{keeper} was made for {env} with a {missing[0]} that could not be saved.\n"
                f"  Give it again, with --env-setting {missing[0]}=VALUE or env_settings."
            )
        inherited = {key: value for key, value in remembered.settings.items() if key not in given}
    elif remembered:
        log.warning(f"Warning: {keeper} was made for {remembered}, and is now judged on {env}.")
    spec = EnvSpec(env, inherited | given, ranges=ranges, is_randomized=bool(asked.randomize))
    if ranges and not asked.randomize:
        log.info(f"It was trained under {ranges}. To judge it under those too, add --randomize.")
    if spec.settings or spec.is_randomized:
        origin = f"; {', '.join(inherited)} as {keeper} has it" if inherited else ""
        log.info(f"The environment is {spec}{origin}.")
    return spec


def _ranges(asked: EnvRequest, remembered: EnvSpec | None, keeper: str) -> Randomization | None:
    if isinstance(asked.randomize, Mapping):
        try:
            return randomization_of(asked.randomize)
        except ValueError as error:
            raise InputError(str(error)) from error
    ranges = remembered.ranges if remembered else None
    if asked.randomize and not ranges:
        raise InputError(
            f"--randomize uses the ranges that a policy was trained under, and {keeper} has none.\n"
            "  Add a [randomize] table to its recipe, and train it again."
        )
    return ranges


def save_env(policy: Path, env: EnvSpec) -> None:
    text = msgspec.json.format(msgspec.json.encode(_Saved(FORMAT_VERSION, env.storable())))
    (policy / FILE).write_bytes(text + b"\n")


def saved_env(policy: Path) -> EnvSpec | None:
    """That which a saved policy was trained in, if we trained it."""
    folder = policy if policy.is_dir() else policy.parent if policy.name in GRAPH_FILES else None
    if folder is None or not (folder / FILE).is_file():
        return _of_checkpoint(folder) if folder else None
    try:
        saved: _Saved = msgspec.json.decode((folder / FILE).read_bytes(), type=_Saved)
    except msgspec.DecodeError as error:
        raise InputError(f"{folder / FILE} is damaged: {error}. Run `rl2mcu train` again.") from error
    if saved.format_version > FORMAT_VERSION:
        raise InputError(f"{folder / FILE} was written by a newer rl2mcu. Upgrade rl2mcu.")
    return saved.env


def _of_checkpoint(policy: Path) -> EnvSpec | None:
    """A policy from before it kept its environment may still lie beside its run's checkpoints."""
    for path in sorted(policy.resolve().parent.glob("checkpoints/*.npz")) * (
        policy.resolve().name == "policy"
    ):
        with (
            suppress(zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError),
            np.load(path) as archive,
        ):
            recipe = json.loads(archive["header"].tobytes())["recipe"]
            return EnvSpec(recipe["env"], recipe["env_settings"]).storable() if recipe["env"] else None
    return None


def _name(env_id: str) -> str:
    """Without the module that registers it, or its version."""
    name = env_id.rpartition(":")[2]
    stem, _, version = name.rpartition("-v")
    return stem if stem and version.isdecimal() else name
