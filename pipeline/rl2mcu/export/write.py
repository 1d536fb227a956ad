"""Write the bundle of a Graph, or of a policy that Linux serves from its model file."""

import dataclasses
import hashlib
import shutil
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from rl2mcu.assemble import Policy
from rl2mcu.diagnosis.statistics import FILE_NAME as STATISTICS_FILE
from rl2mcu.diagnosis.statistics import InputStatistics
from rl2mcu.export.bundle import CompiledBundle, OlderForm, ServedBundle, new_bundle, write_common_files
from rl2mcu.export.manifest import Check, Manifest, OlderImage, Provenance
from rl2mcu.export.verify import Sample, verify, verify_each_step, verify_rounded
from rl2mcu.graph.node import Graph
from rl2mcu.layout import Floats
from rl2mcu.lower.c_source import write_c
from rl2mcu.lower.host import HostPolicy, compile_program
from rl2mcu.lower.lowering import lower
from rl2mcu.progress import log
from rl2mcu.quantise.verdict import Verdict
from rl2mcu_device.boards import Board
from rl2mcu_device.errors import CheckError
from rl2mcu_device.image import encode_image
from rl2mcu_device.kernels import FIRST_RELEASE, KernelChoice
from rl2mcu_device.program import Program

Remake = Callable[[KernelChoice], tuple[Graph, Verdict | None]]

_HOST_BUILD = "the host build of policy.c"
_VECTOR_STEPS, _VECTOR_ELEMENTS = 1000, 1 << 18
_IMAGE_STEPS, _IMAGE_ELEMENTS = 4, 256


def export_graph(
    graph: Graph,
    out: Path,
    *,
    board: Board,
    sample: Sample,
    provenance: Provenance,
    original: Graph | None = None,
    name: str = "policy",
    fallback: Sequence[float] | None = None,
    model_file: Path | None = None,
    kernels: KernelChoice | None = None,
    remake: Remake | None = None,
    statistics: InputStatistics | None = None,
    mark: bytes = b"",
) -> CompiledBundle:
    """Lower a simplified Graph, and check its C. `original` is the float Graph that it was made from.

    If it needs newer firmware than the first release's, and `kernels` are not those of a known firmware, a
    second image is made that does not, unless there is a bound for it to break. `remake` quantises the
    policy again for that.
    """
    original, kernels = original or graph, kernels or KernelChoice(board.packings)
    program, precision = (
        dataclasses.replace(lower(graph, kernels, fallback), mark=mark),
        _precision(provenance),
    )
    _check_kernels(program, kernels)
    layouts = graph.observation_layout, graph.action_layout
    statistics = statistics or InputStatistics.of_bounds(graph.observation_layout)
    with new_bundle(out) as folder:
        write_c(
            program, graph, name, folder, source=provenance.source, board=board, known_range=statistics.range
        )
        statistics.save(folder / STATISTICS_FILE)
        host = HostPolicy(folder, name, layouts, program.arena_bytes)
        actions, check = _checked(host, graph, original, sample, provenance)
        older = None
        may_be_slower = provenance.bound_cycles is None
        if board.storage and kernels.linked is None and may_be_slower and _lacking(program, FIRST_RELEASE):
            first = kernels.within(FIRST_RELEASE)
            try:
                remade, verdict = remake(first) if remake else (graph, provenance.verdict)
                judged = replace(provenance, verdict=verdict)
                older = _write_older_image(folder, remade, judged, first, original, sample, fallback)
            except CheckError as error:
                note = f"Boards with the first release's firmware cannot run it: {str(error).splitlines()[0]}"
                log.info(note)
                provenance = replace(provenance, notes=(*provenance.notes, note))
        manifest = Manifest(
            **asdict(replace(provenance, verified=(*provenance.verified, check))),
            format_version=provenance.format_needed,
            policy_id=program.policy_id,
            name=name,
            board=board.name,
            precision=precision,
            parameters=original.parameters,
            flash_bytes=len(program.weights),
            ram_bytes=program.arena_bytes,
            observation=graph.observation_layout,
            action=graph.action_layout,
            state_size=graph.state.size,
            kernels=kernels.names,
            older_image=older,
        )
        (folder / CompiledBundle.IMAGE_FILE).write_bytes(_image(program, sample.observations, actions))
        _write_rest(folder, manifest, board, sample.observations, actions, model_file)
    return CompiledBundle(out, manifest)


def _precision(provenance: Provenance) -> str:
    return provenance.verdict.precision if provenance.verdict else "float32"


def _lacking(program: Program, linked: Collection[str]) -> list[str]:
    return [kernel.name for kernel in program.kernels if kernel.name not in linked]


def _check_kernels(program: Program, kernels: KernelChoice) -> None:
    if lacking := _lacking(program, kernels.names):
        raise CheckError(f"the policy needs {', '.join(lacking)}, which that firmware lacks.")


def _checked(
    host: HostPolicy, graph: Graph, original: Graph, sample: Sample, provenance: Provenance
) -> tuple[Floats, Check]:
    """The host build's actions on the sample, once they are found to be the Graph's."""
    steps = [(host.step(row), host.refused, host.state(graph.state.size)) for row in sample.observations]
    actions, refusals, states = map(np.array, zip(*steps, strict=True))
    taken = np.where(refusals[:, np.newaxis], np.float32(np.nan), actions)
    if _precision(provenance) == "float32" and provenance.loop:
        return actions, verify_each_step(original, sample, taken, states, _HOST_BUILD)
    if _precision(provenance) == "float32":
        return actions, verify(original, sample, taken, _HOST_BUILD)
    return actions, verify_rounded(graph, original, sample, taken, _HOST_BUILD)


def _write_older_image(
    folder: Path,
    graph: Graph,
    provenance: Provenance,
    kernels: KernelChoice,
    original: Graph,
    sample: Sample,
    fallback: Sequence[float] | None,
) -> OlderImage:
    program, precision = lower(graph, kernels, fallback), _precision(provenance)
    _check_kernels(program, kernels)
    host = compile_program(program, graph.observation_layout, graph.action_layout)
    actions, check = _checked(host, graph, original, sample, provenance)
    (folder / OlderForm.IMAGE_FILE).write_bytes(_image(program, sample.observations, actions))
    return OlderImage(
        policy_id=program.policy_id,
        precision=precision,
        flash_bytes=len(program.weights),
        ram_bytes=program.arena_bytes,
        verified=check,
        verdict=provenance.verdict,
    )


def export_served(
    policy: Policy,
    model_file: Path,
    out: Path,
    *,
    board: Board,
    sample: Sample,
    provenance: Provenance,
    name: str,
    statistics: InputStatistics,
) -> ServedBundle:
    assert policy.reference is not None
    content = model_file.read_bytes()
    manifest = Manifest(
        **asdict(provenance),
        policy_id=hashlib.sha256(content + msgspec.json.encode(policy.assembly)).hexdigest()[:16],
        name=name,
        board=board.name,
        precision="float32",
        parameters=None,
        flash_bytes=len(content),
        ram_bytes=0,
        observation=policy.observation,
        action=policy.action,
        state_size=0,
        served=policy.assembly,
    )
    observations = sample.observations[:_VECTOR_STEPS]
    with new_bundle(out) as folder:
        statistics.save(folder / STATISTICS_FILE)
        _write_rest(folder, manifest, board, observations, policy.reference.run(observations), model_file)
    return ServedBundle(out, manifest)


def _write_rest(
    folder: Path,
    manifest: Manifest,
    board: Board,
    observations: Floats,
    actions: Floats,
    model_file: Path | None,
) -> None:
    steps = _steps_that_fit(observations, _VECTOR_STEPS, _VECTOR_ELEMENTS)
    write_common_files(folder, manifest, board, observations[:steps], actions[:steps])
    if model_file:
        shutil.copyfile(model_file, folder / model_file.name)


def _image(program: Program, observations: Floats, actions: Floats) -> bytes:
    steps = _steps_that_fit(observations, _IMAGE_STEPS, _IMAGE_ELEMENTS)
    written = actions[:steps].astype("<f4" if program.frame.action_is_float else "<i4")
    return encode_image(program, observations[:steps].astype("<f4").tobytes(), written.tobytes())


def _steps_that_fit(observations: Floats, most_steps: int, most_elements: int) -> int:
    return max(1, min(most_steps, most_elements // int(observations.shape[1])))
