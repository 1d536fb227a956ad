"""A Run as one .npz file: a JSON header and arrays, none of them pickled."""

import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from rl2mcu.files import whole
from rl2mcu.progress import log
from rl2mcu.readers.columns import with_columns
from rl2mcu.train.recipe import ALGORITHMS, Recipe, Td3Bc
from rl2mcu.train.replay import Transitions
from rl2mcu.train.run import Best, Evaluation, Run, Variables
from rl2mcu.train.task import Task
from rl2mcu_device.errors import InputError

FORMAT_VERSION = 1

# These say how long to train and where files are, so a run can carry on with other values.
_MAY_CHANGE = ("steps", "rounds", "stop_at", "checkpoints_kept", "log", "fleet")


class DamagedCheckpointError(InputError):
    pass


def write_checkpoint(run: Run, path: Path) -> None:
    header = {
        "format_version": FORMAT_VERSION,
        "recipe": run.recipe,
        "spaces": _spaces(run.task),
        "rng": run.rng.bit_generator.state,
        "experience": run.experience,
        "cycle": run.cycle,
        "steps": run.steps,
        "transitions": run.replay.added,
        "history": run.history,
        "best": run.best and run.best.evaluation,
        "env_code": run.env_code,
    }
    groups: dict[str, Mapping[str, Any]] = {
        "replay": run.replay.contents()._asdict(),
        "latest": {**run.variables, "encoder": run.encoder.sums},
        "best": {**run.best.variables, "encoder": run.best.encoder.sums} if run.best else {},
    }
    arrays = {
        f"{group}/{name}": array for group, members in groups.items() for name, array in members.items()
    }
    with whole(path) as staged, staged.open("wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps(plain(header)).encode(), np.uint8), **arrays)
        file.flush()
        os.fsync(file.fileno())


def read_checkpoint(path: Path, recipe: Recipe, task: Task) -> Run:
    """The run that `path` holds, to be carried on under `recipe`."""
    with opened(path) as (header, archive):
        _check_header(path, header, recipe, task)
        return _restore(Run.begin(recipe, task), header, archive)


@contextmanager
def opened(path: Path) -> Iterator[tuple[dict[str, Any], Any]]:
    """Its header and its arrays. A key that its recipe lacks is newer than it, and so at its default."""
    try:
        with path.open("rb") as file, np.load(file) as archive:
            header = json.loads(archive["header"].tobytes())
            if (version := header["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"the checkpoint {path} has format {version}, newer than this rl2mcu reads. Upgrade it."
                )
            keys = msgspec.structs.fields(ALGORITHMS[header["recipe"]["algorithm"]])
            defaults = {
                key.name: key.default_factory() if key.default is msgspec.NODEFAULT else key.default
                for key in keys
            }
            yield header | {"recipe": plain(defaults) | header["recipe"]}, archive
    except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise DamagedCheckpointError(f"the checkpoint {path} is damaged.") from error


def group_of(archive: Any, name: str) -> Variables:
    return {key.removeprefix(f"{name}/"): archive[key] for key in archive if key.startswith(f"{name}/")}


def keep_checkpoint(run: Run, folder: Path) -> None:
    """Add one to a folder, and drop all but the last few."""
    write_checkpoint(run, folder / f"{run.cycle:09}.npz")
    # A later one can only be a damaged one that the run has gone back from.
    earlier = [path for path in checkpoints_in(folder) if int(path.stem) <= run.cycle]
    for path in earlier[: -run.recipe.checkpoints_kept]:
        path.unlink()


def latest_run(folder: Path, recipe: Recipe, task: Task) -> Run | None:
    """From the newest checkpoint in a folder that is whole."""
    paths = checkpoints_in(folder)
    for path in reversed(paths):
        try:
            return read_checkpoint(path, recipe, task)
        except DamagedCheckpointError as error:
            if path == paths[0]:
                raise InputError(
                    f"{error}\n  There is no earlier one. Delete {folder} to start again."
                ) from error
            log.warning("The checkpoint %s is damaged, so the one before it is used.", path)
    return None


def checkpoints_in(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{'[0-9]' * 9}.npz"))


def _check_header(path: Path, header: dict[str, Any], recipe: Recipe, task: Task) -> None:
    then, now = header["recipe"], plain(recipe)
    keys = ["algorithm"] if then["algorithm"] != now["algorithm"] else then.keys() & now.keys()
    changes = [
        f"{key} was {json.dumps(then[key])} and is {json.dumps(now[key])}"
        for key in sorted(keys)
        if then[key] != now[key] and not _may_change(key, then[key], now[key], recipe)
    ]
    if not changes and header["spaces"] != _spaces(task):
        changes = ["the observations or actions were of another shape"]
    if changes:
        raise InputError(
            f"the checkpoint {path} is from a different recipe: {'; '.join(changes)}.\n"
            "  Train into another folder, or delete this one."
        )


def _may_change(key: str, then: Any, now: Any, recipe: Recipe) -> bool:
    if key == "start_from":
        return Path(then or "").name == Path(now or "").name
    return key in _MAY_CHANGE or (key == "iterations" and isinstance(recipe, Td3Bc))


def _restore(run: Run, header: dict[str, Any], archive: Any) -> Run:
    run.rng.bit_generator.state = header["rng"]
    run.experience, run.cycle, run.steps = header["experience"], header["cycle"], header["steps"]
    run.env_code = header.get("env_code")
    run.history = msgspec.convert(header["history"], list[Evaluation])
    run.replay.restore(Transitions(**group_of(archive, "replay")), header["transitions"])
    run.variables = group_of(archive, "latest")
    run.encoder = replace(run.encoder, sums=run.variables.pop("encoder"))
    if header["best"]:
        variables = group_of(archive, "best")
        encoder = replace(run.encoder, sums=variables.pop("encoder"))
        run.best = Best(msgspec.convert(header["best"], Evaluation), variables, encoder)
    return run


def _spaces(task: Task) -> Any:
    """A log's columns may be renamed."""
    return plain(
        [
            (each.name, *(with_columns(side, ()) for side in (each.observation, each.action)))
            for each in task.members
        ]
    )


def plain(value: object) -> Any:
    """As it will be when read back. A setting that JSON cannot hold is known by its type alone."""
    return json.loads(json.dumps(msgspec.to_builtins(value, enc_hook=_describe, str_keys=True)))


def _describe(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else type(value).__name__
