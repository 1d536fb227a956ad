"""Export: from a policy's file to a checked bundle."""

import dataclasses
import inspect
import shlex
import shutil
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from rl2mcu.envs.play import open_environment
from rl2mcu.envs.seeds import check_seed
from rl2mcu.export.bundle import AnyBundle, Bundle, ServedBundle, check_replaceable
from rl2mcu.export.deadline import Timer, check_deadline, meet_deadline, warn_of_period, with_deadline
from rl2mcu.export.fit import shortfall, way_to_fit
from rl2mcu.export.for_firmware import board_and_kernels
from rl2mcu.export.options import ExportOptions
from rl2mcu.export.source import Source, read_source
from rl2mcu.export.speedup import speedup_note
from rl2mcu.export.trust import keys_for
from rl2mcu.export.write import export_graph, export_served
from rl2mcu.graph.node import Graph
from rl2mcu.graph.passes import simplify
from rl2mcu.lower.c_source import check_c_name
from rl2mcu.lower.lowering import lower
from rl2mcu.progress import log
from rl2mcu.quantise.choose import choose_precision
from rl2mcu.quantise.verdict import Verdict
from rl2mcu_device.boards import Board
from rl2mcu_device.errors import CheckError, InputError
from rl2mcu_device.kernels import KernelChoice
from rl2mcu_device.scratch import scratch_folder
from rl2mcu_device.toolchain import ToolchainName


def export_policy(policy: str | Path, out: str | Path, **options: Any) -> Bundle:
    """Read a policy, check it against its own runtime and `expect`, and write its bundle to `out`."""
    return export(Path(policy), Path(out), ExportOptions(**options))


_own, _options = inspect.signature(export_policy), inspect.signature(ExportOptions)
export_policy.__signature__ = _own.replace(  # type: ignore[attr-defined]
    parameters=[*[*_own.parameters.values()][:-1], *_options.parameters.values()]
)


def export(
    path: Path,
    out: Path,
    options: ExportOptions,
    linked: Collection[str] | None = None,
    toolchain: ToolchainName | None = None,
) -> AnyBundle:
    """`linked` are the kernels of the firmware that it will be streamed to, where a board has said.

    `toolchain` is the one that will build it, which a deadline depends on.
    """
    (board, kernels), precision = board_and_kernels(options), options.precision
    kernels = kernels if linked is None else kernels.within({*linked} & {*kernels.names})
    check_request(path, out, options)
    timer = Timer(board, toolchain, options.fallback_action)
    if options.deadline:
        check_deadline(timer, kernels)
    keys = keys_for(board, options.trust)
    must_lower = board.storage != "files" or precision != "float32" or options.fallback_action is not None
    with scratch_folder() as scratch:
        source = read_source(path, scratch, options, must_lower=must_lower or bool(keys))
        if options.deadline:
            source = dataclasses.replace(
                source, provenance=with_deadline(source.provenance, options.deadline, board)
            )
        if source.policy.graph is None:
            return _export_unlowered(source, path, scratch, out, board, options.name)
        simple = simplify(source.policy.graph)
        graph, verdict = _at_precision(simple, source, path, options, kernels)
        _check_fit(graph, simple, board, kernels, path)
        if precision == "float32" and (note := speedup_note(simple, source.sample.observations, board)):
            log.info(note)
        provenance = replace(source.provenance, verdict=verdict, trusted_keys=keys)
        if not options.deadline:
            warn_of_period(timer, graph, kernels)
        elif timer.is_able:
            bound = meet_deadline(
                options.deadline, timer, graph, kernels, simple=simple, precision=precision, path=path
            )
            kernels, provenance = bound.kernels, timer.record(provenance, options.deadline, bound)
        return export_graph(
            graph,
            out,
            board=board,
            sample=source.sample,
            provenance=provenance,
            original=source.policy.graph,
            name=options.name,
            fallback=options.fallback_action,
            model_file=source.model_file,
            kernels=kernels,
            remake=partial(_at_precision, simple, source, path, options),
            statistics=source.statistics,
        )


def _at_precision(
    graph: Graph, source: Source, path: Path, options: ExportOptions, kernels: KernelChoice
) -> tuple[Graph, Verdict | None]:
    if options.precision == "float32":
        return graph, source.provenance.verdict
    with open_environment(source.env, graph.observation_layout, graph.action_layout) as environment:
        choice = choose_precision(
            graph,
            options.precision,
            options.tolerance,
            packings=kernels,
            environment=environment,
            observations=source.sample.observations if options.observations else None,
            policy_path=path,
            first_seed=options.seed,
        )
    return choice.graph, choice.verdict


def check_request(path: Path, out: Path, options: ExportOptions) -> None:
    """Refuse at once what would otherwise be refused after the slow part."""
    check_c_name(options.name)
    check_replaceable(out)
    if path.exists() and path.resolve().is_relative_to(out.resolve()):
        raise InputError(f"{path} lies in {out}, whose files are replaced. Give --out another folder.")
    check_seed(options.seed)


def _check_fit(graph: Graph, simple: Graph, board: Board, kernels: KernelChoice, path: Path) -> None:
    if lacking := shortfall(lower(graph, kernels), board):
        advice = way_to_fit(simple, board, shlex.quote(str(path)))
        raise CheckError(f"{path.name} does not fit {board.name}: {lacking}.\n  {advice}")


def _export_unlowered(
    source: Source, path: Path, scratch: Path, out: Path, board: Board, name: str
) -> ServedBundle:
    model_file = source.model_file or scratch / f"model.{source.provenance.rung}"
    if source.model_file is None and model_file.suffix == ".onnx":
        import onnx

        # Loading and saving brings external data into the one file.
        onnx.save(onnx.load(path, "protobuf"), model_file)
    elif source.model_file is None:
        shutil.copyfile(path, model_file)
    blockers = "; ".join(source.policy.blockers)
    note = f"It cannot be lowered to C, so it is served from {model_file.name}: {blockers}."
    log.info(note)
    provenance = replace(source.provenance, notes=(*source.provenance.notes, note))
    return export_served(
        source.policy,
        model_file,
        out,
        board=board,
        sample=source.sample,
        provenance=provenance,
        name=name,
        statistics=source.statistics,
    )
