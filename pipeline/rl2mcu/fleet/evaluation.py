"""Run a device's exported policy on a log, beside what it might have had instead."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from rl2mcu.envs.flat import Member
from rl2mcu.envs.readings import Columns, aligned
from rl2mcu.files import sealed
from rl2mcu.fleet.intake.columns import expected_columns, match_columns
from rl2mcu.fleet.learning.gate import compiled_player, paired_returns, player
from rl2mcu.fleet.learning.history import History
from rl2mcu.fleet.policies.bundles import bundle_in, bundle_of
from rl2mcu.fleet.recipe import recipe_in
from rl2mcu.fleet.store.database import Store
from rl2mcu.fleet.store.records import Device
from rl2mcu.fleet.task import Stretches, offered_by, open_task
from rl2mcu.layout import Floats
from rl2mcu_device.errors import InputError


class Returns(msgspec.Struct, frozen=True):
    policy_id: str
    episodes: int
    returns: dict[str, float]
    """The mean return of the "policy", of the "shared" one, and of each of the task's baselines."""

    def rows(self) -> list[tuple[object, ...]]:
        return [("", "mean return"), *((name, f"{mean:.5g}") for name, mean in self.returns.items())]


def evaluate_device(store: Store, device: Device, log: Path, given: Columns, plot: Path | None) -> Any:
    """Returns, unless the environment has an `evaluation` of its own."""
    recipe, bundle = recipe_in(device.recipe), bundle_of(store.folder, device)
    named = dict(zip(match_columns(device, [*given]), given.values(), strict=True))
    if absent := [name for name in device.settings.columns if name not in named]:
        raise InputError(f"{log.name} has no {', '.join(absent)}, which the recipe needs.")
    in_order = {name: named[name] for name in expected_columns(device) if name in named} | named
    with closing(open_task(recipe, Stretches(device.id, aligned(in_order)[0]), training=False)) as env:
        host = bundle.host_build()
        if evaluation := offered_by(env, "evaluation"):
            if not (ingested := History.of(store, device).whole([])):
                raise InputError(f"{device.id} has no readings to tune the baselines on. Ingest a log first.")
            with closing(open_task(recipe, ingested, training=False)) as tuning:
                own = offered_by(tuning, "evaluation").__self__
                return evaluation(bundle.manifest.policy_id, host.step, own, plot)
        players, (member,) = {"policy": compiled_player(env, recipe, host)}, env.members
        for shared in [*store.shared(device.recipe).values()][:1]:
            players["shared"] = compiled_player(
                env, recipe, bundle_in(store.folder / shared.folder).host_build()
            )
        for name, act in (offered_by(env, "baselines") or dict)().items():
            players[name] = player(env, recipe, partial(_flat_action, member, act))
        returns = paired_returns([*players.values()])
    result = Returns(
        bundle.manifest.policy_id, len(returns), dict(zip(players, returns.mean(0).tolist(), strict=True))
    )
    if plot:
        _draw(plot, result)
    return result


def _flat_action(member: Member, act: Callable[[Any], Any], observation: Floats) -> Floats:
    return member.action.flatten(act(member.observation.restore(observation)))


def _draw(path: Path, result: Returns) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1 + 0.5 * len(result.returns)), layout="constrained")
    axes = figure.add_subplot(xlabel="mean return")
    axes.bar_label(axes.barh([*result.returns][::-1], [*result.returns.values()][::-1]), fmt="%.4g")
    with sealed(path) as staged:
        figure.savefig(staged)
