"""A device's recipe: a training recipe whose environment takes readings, and its [fleet] table."""

import inspect
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from rl2mcu.envs.make import maker_of
from rl2mcu.train.recipe import ALGORITHMS, Count, Maddpg, Positive, Recipe
from rl2mcu.train.recipe_file import load_recipe
from rl2mcu_device.errors import InputError, check_among, fault_and_place

DEFAULT_RECIPE = "send_interval_dqn"


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """A recipe's [fleet] table."""

    columns: tuple[Annotated[str, Meta(min_length=1)], ...] = ()
    """If there are any, no others are taken."""
    one_quantity: bool = False
    """Whether the task follows one column, whatever that is called."""
    limits: dict[str, tuple[float, float]] = {}
    earliest: date = date(2001, 1, 1)
    """A clock that has lost its power starts again in 1970, 1980 or 2000."""
    history_days: Count = 28
    stale_hours: Positive = 24

    def __post_init__(self) -> None:
        if backwards := [name for name, (low, high) in self.limits.items() if not low <= high]:
            raise ValueError(f"the limits of {backwards[0]} are the lowest value, and then the highest")


def load_fleet_recipe(source: str | Path) -> str:
    """As the database keeps it. The environment's own `fleet_settings` fill in its [fleet] table."""
    recipe = load_recipe(source)
    if isinstance(recipe, Maddpg) or not recipe.env:
        raise InputError("a fleet's recipe has an env, and an algorithm for one agent.")
    parameters = inspect.signature(maker_of(recipe.env)).parameters.values()
    if not any(each.name == "readings" or each.kind is each.VAR_KEYWORD for each in parameters):
        raise InputError(f"a fleet's recipe has an env that takes readings=, and {recipe.env} does not.")
    if recipe.stop_at is not None or recipe.workers:
        raise InputError("a fleet's recipe has no stop_at or workers. `fleet train --ray` uses a cluster.")
    # Later commands may be run from another folder.
    paths: dict[str, Any] = {key: getattr(recipe, key, None) for key in ("log", "start_from")}
    text = encode_recipe(replace(recipe, **{key: str(Path(at).resolve()) for key, at in paths.items() if at}))
    try:
        check_among("key", recipe_in(text).fleet, Settings.__struct_fields__)
        settings_in(text)
    except (ValueError, msgspec.ValidationError) as error:
        fault, place = fault_and_place(error)
        raise InputError(
            f"in [fleet] of {source}: {f'{place}: ' * bool(place)}{fault.rstrip('.')}."
        ) from error
    return text


def encode_recipe(recipe: Recipe) -> str:
    own = getattr(maker_of(str(recipe.env)), "fleet_settings", {})
    table = own | recipe.fleet
    if all(isinstance(each.get("limits"), dict) for each in (own, recipe.fleet)):
        table["limits"] = own["limits"] | recipe.fleet["limits"]
    if isinstance(limits := table.get("limits"), dict):
        # JSON has no infinity.
        table["limits"] = {name: _finite(pair) for name, pair in limits.items()}
    return msgspec.json.encode(replace(recipe, fleet=table), order="sorted").decode()


@lru_cache(maxsize=256)
def recipe_in(text: str) -> Recipe:
    keys = msgspec.json.decode(text)
    return msgspec.convert(keys, ALGORITHMS[keys["algorithm"]])


@lru_cache(maxsize=256)
def settings_in(text: str) -> Settings:
    return msgspec.convert(recipe_in(text).fleet, Settings, strict=False)


def _finite(pair: Any) -> Any:
    if not isinstance(pair, list | tuple):
        return pair
    return [min(max(end, -1e300), 1e300) if isinstance(end, float) else end for end in pair]
