"""The bundle in a policy's folder, and the hardware that it is made for."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rl2mcu.envs.flat import Member
from rl2mcu.export.bundle import CompiledBundle, open_compiled
from rl2mcu.export.fit import shortfall
from rl2mcu.export.manifest import Provenance
from rl2mcu.export.samples import seeded_observations
from rl2mcu.export.verify import Sample, verify
from rl2mcu.export.write import export_graph
from rl2mcu.fleet.store.records import Device, Policy
from rl2mcu.fleet.task import FirmwareSide
from rl2mcu.graph.passes import simplify
from rl2mcu.layout import Floats
from rl2mcu.lower.lowering import lower
from rl2mcu.train.actors import BehaviourPolicy
from rl2mcu.train.graphs import graph_of
from rl2mcu.train.task import Task
from rl2mcu.train.view import actions_on
from rl2mcu_device.boards import Board, load_board
from rl2mcu_device.errors import CheckError, InputError
from rl2mcu_device.kernels import FIRST_RELEASE, KernelChoice


class Target(NamedTuple):
    board: Board
    trust: str
    """The keys that its firmware is built to trust."""

    @property
    def key(self) -> str:
        return f"{self.board.name}-{digest(self.board.text, self.trust)}"


def digest(*texts: str) -> str:
    return hashlib.sha256(repr(texts).encode()).hexdigest()[:12]


def target_of(fleet: Path, device: Device) -> Target:
    """A bundle's board file may have been edited, to change the baud rate, say."""
    board = bundle_of(fleet, device).board if device.policy else load_board(fleet / str(device.board_file))
    return Target(board, device.trust)


def bundle_in(folder: Path) -> CompiledBundle:
    return open_compiled(folder / "bundle", "C")


def policy_of(device: Device) -> Policy:
    if device.policy is None:
        raise InputError(
            f"{device.id} has no policy yet. Ingest some readings, and run `rl2mcu fleet train`."
        )
    return device.policy


def bundle_of(fleet: Path, device: Device) -> CompiledBundle:
    return bundle_in(fleet / policy_of(device).folder)


def member_of(bundle: CompiledBundle) -> Member:
    return Member("", bundle.manifest.observation, bundle.manifest.action)


def write_bundle(
    folder: Path,
    actor: BehaviourPolicy,
    task: Task,
    target: Target,
    side: FirmwareSide,
    source: str,
    visited: Floats | None = None,
) -> CompiledBundle:
    """It is checked against the actor, on the observations that were `visited` and on seeded ones.

    Its id depends on the firmware's constants too, so a board's flashed policy says which ones it has.
    """
    # A fleet's boards were flashed at different times, and every firmware has the first release's kernels.
    board, original = target.board, graph_of(actor, task)
    graph, kernels = simplify(original), KernelChoice(board.packings).within(FIRST_RELEASE)
    if lacking := shortfall(lower(graph, kernels), board):
        raise CheckError(f"the recipe's network does not fit {board.name}: {lacking}.")
    sample = Sample(seeded_observations(graph.observation_layout, graph.action_layout), "seeded observations")
    if visited is not None:
        rows, half = sample.observations, len(sample.observations) // 2
        sample = Sample(np.vstack([visited[:half], rows])[: len(rows)], "played and seeded observations")
    check = verify(original, sample, actions_on(sample.observations, actor, task), "the trainer's network")
    bundle = export_graph(
        graph,
        folder / "bundle",
        board=board,
        sample=sample,
        provenance=Provenance(
            source=source, rung="greedy", verified=(check,), trusted_keys=tuple(target.trust.split())
        ),
        original=original,
        kernels=kernels,
        mark=side.constants.encode(),
    )
    add_files(bundle, side.files)
    return bundle


def add_files(bundle: CompiledBundle, files: dict[str, bytes]) -> None:
    with bundle.adding() as folder:
        for name, content in files.items():
            (folder / name).write_bytes(content)
