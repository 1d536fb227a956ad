"""Carry out many updates, here or on a Ray cluster. Only this process touches the fleet's folder."""

from collections.abc import Iterable, Iterator
from typing import Any

from rl2mcu.fleet.learning.job import Done, Job, do_job, in_words
from rl2mcu.fleet.learning.shared import SharedUpdate
from rl2mcu.fleet.learning.updates import OwnUpdate, Update
from rl2mcu.tensorflow_setup import require_tensorflow
from rl2mcu_device.errors import Rl2mcuError

Planned = OwnUpdate | SharedUpdate
_Result = Done | str | None
"""Text says why it failed."""

_TRIES_AFTER_A_WORKER_DIES = 3


def carry_out(updates: Iterable[Planned], ray: Any = None) -> Iterator[Update]:
    """One device's failure does not stop the others."""
    jobs = ((update, _planned(update)) for update in updates)
    for update, result in _work_here(jobs) if ray is None else _work_on_cluster(jobs, ray):
        if isinstance(result, Update):
            yield result
        elif result is None:
            yield update.skipped("there are too few readings to keep some for the gate")
        else:
            yield update.failed(result) if isinstance(result, str) else update.commit(result)


def _planned(update: Planned) -> Job | Update:
    try:
        return update.plan()
    except (Rl2mcuError, OSError) as error:
        return update.failed(in_words(error))


def _work(job: Job) -> _Result:
    """The environment is the user's code, and may raise anything."""
    try:
        return do_job(job)
    except Exception as error:
        return in_words(error)


def _work_here(jobs: Iterable[tuple[Planned, Job | Update]]) -> Iterator[tuple[Planned, _Result | Update]]:
    for update, job in jobs:
        result = _work(job) if isinstance(job, Job) else job
        if isinstance(result, str):
            # With no TensorFlow, the fault is not this device's.
            require_tensorflow("Training")
        yield update, result


def _work_on_cluster(
    jobs: Iterable[tuple[Planned, Job | Update]], ray: Any
) -> Iterator[tuple[Planned, _Result | Update]]:
    """A job carries its readings and checkpoint, and gives back files, so workers need no shared disk."""
    task = ray.remote(num_cpus=1, max_retries=_TRIES_AFTER_A_WORKER_DIES)(_work)
    running, most_running = dict[Any, Planned](), 2 * ray.cluster_resources().get("CPU", 1)

    def first_done() -> tuple[Planned, _Result]:
        (done,), _ = ray.wait(list(running))
        try:
            return running[done], ray.get(done)
        except ray.exceptions.RayError as error:
            return running[done], f"its worker failed: {str(error).strip().splitlines()[-1]}"
        finally:
            del running[done]

    for update, job in jobs:
        if isinstance(job, Update):
            yield update, job
            continue
        running[task.remote(job)] = update
        while len(running) > most_running:
            yield first_done()
    while running:
        yield first_done()
