from pathlib import Path
from typing import Annotated, Any

from typer import Option

import rl2mcu
from rl2mcu.cli import options as shared
from rl2mcu.cli.export_options import with_export_options
from rl2mcu.cli.line_options import with_line_options
from rl2mcu.cli.summaries import finish_bench, note_checks


@with_export_options
@with_line_options
def command(
    policy: shared.PolicyPath,
    out: Annotated[Path | None, Option(metavar="BUNDLE", help="By default a folder under build/.")] = None,
    port: shared.OptionalPort = None,
    episodes: shared.Episodes = 100,
    new_layout: shared.NewLayout = False,
    key: shared.Key = None,
    emulator: shared.Emulator = None,
    toolchain: shared.Toolchain = None,
    drive: shared.Drive = None,
    flasher: shared.Flasher = None,
    as_json: shared.Json = False,
    junit: shared.Junit = None,
    report: shared.Report = None,
    *,
    options: dict[str, Any],
    line: dict[str, Any],
) -> None:
    """Export a policy, stream or flash it, and bench it. With no --port, the board is emulated."""
    deployment = rl2mcu.deploy_policy(
        policy,
        out,
        port=port,
        episodes=episodes,
        new_layout=new_layout,
        key=key,
        emulator=emulator,
        toolchain=toolchain,
        drive=drive,
        flasher=flasher,
        **line,
        **options,
    )
    note_checks(deployment.bundle)
    finish_bench(deployment.bundle, deployment.bench, as_json, junit, report)
