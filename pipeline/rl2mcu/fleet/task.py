"""A recipe's environment, made for one device, and what it tells a fleet beside its rewards."""

import inspect
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from rl2mcu.envs.code import layers_of
from rl2mcu.envs.flat import SoloEnv
from rl2mcu.envs.make import make_env, maker_of
from rl2mcu.envs.readings import Readings
from rl2mcu.envs.task_files import task_files_among
from rl2mcu.layout import layout_digest
from rl2mcu.train.checkpoint import plain
from rl2mcu.train.recipe import Recipe
from rl2mcu_device.errors import InputError


class Stretches(NamedTuple):
    """Some of a device's readings."""

    device: str
    readings: Readings
    breaks: Sequence[int] = ()
    """The rows that follow readings which were left out."""


class FirmwareSide(NamedTuple):
    """What a policy asks of the firmware around it."""

    constants: str
    """As JSON. A policy is right only in firmware that was built for the same ones."""
    files: dict[str, bytes]


def open_task(recipe: Recipe, stretches: Stretches | None, *, training: bool) -> SoloEnv:
    env_id, given = str(recipe.env), dict[str, Any]()
    if stretches:
        offered = {"device": stretches.device, "breaks": stretches.breaks, "training": training}
        taken = inspect.signature(maker_of(env_id)).parameters
        given = {name: value for name, value in offered.items() if name in taken}
        # An environment may change its arrays.
        given["readings"] = {name: column.copy() for name, column in stretches.readings.items()}
    return SoloEnv(make_env(env_id, recipe.env_settings | given, recipe.randomize))


def offered_by(env: SoloEnv, name: str) -> Any:
    """One of the environment's optional methods, or None."""
    return next((getattr(layer, name) for layer in layers_of(env.source) if hasattr(type(layer), name)), None)


def firmware_side(recipe: Recipe, env: SoloEnv) -> FirmwareSide:
    """Unless the environment says otherwise, its firmware may depend on any of its settings."""
    (member,), own, files = (
        env.members,
        offered_by(env, "firmware_constants"),
        offered_by(env, "firmware_files"),
    )
    constants = (own() if own else recipe.env_settings) | {
        "the environment": str(recipe.env).rpartition(":")[2],
        "the layout": f"{layout_digest(member.observation, member.action):08x}",
    }
    texts = files() if files else {}
    if misnamed := sorted({*texts} - {*task_files_among(texts)}):
        raise InputError(
            f"firmware_files gives {misnamed[0]!r}. Use NAME.h or NAME_node.cpp, and not policy.h."
        )
    # 8 and 8.0 are one setting.
    canonical = json.dumps(json.loads(json.dumps(plain(constants)), parse_int=float), sort_keys=True)
    return FirmwareSide(canonical, {name: text.encode() for name, text in texts.items()})


def differences(built: str, wanted: str) -> str:
    """Between the constants of a firmware and those of a policy, in words."""
    theirs, ours = json.loads(built), json.loads(wanted)
    return "; ".join(
        f"{key} is {theirs.get(key, 'not set')} in its firmware, and {ours.get(key, 'not set')} in its recipe"
        for key in sorted({*theirs, *ours})
        if theirs.get(key) != ours.get(key)
    )
