"""A flag for each of export's options, which have their defaults there."""

import inspect
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from rl2mcu.cli.flag_groups import env_settings_of, flag_group, numbers
from rl2mcu.cli.options import (
    BoardName,
    Env,
    EnvSettings,
    FallbackAction,
    FirstSeed,
    Name,
    Observations,
    Randomize,
    Tolerance,
    Trust,
)
from rl2mcu.cli.read_options import with_read_options
from rl2mcu.export.options import ExportOptions, PrecisionChoice, Rung
from rl2mcu.readers.options import ReadOptions
from rl2mcu.units import seconds_of

_FLAGS = {
    "board": BoardName,
    "for_firmware": Annotated[
        Path | None,
        Option(metavar="BUNDLE", help="Use only the kernels of the firmware built from this bundle."),
    ],
    "rung": Annotated[Rung | None, Option(case_sensitive=False, help="Try only this rung of the ladder.")],
    "name": Name,
    "env": Env,
    "env_settings": EnvSettings,
    "randomize": Randomize,
    "observations": Observations,
    "expect": Annotated[
        Path | None, Option(metavar="FILE", help="The actions that your trainer took on --observations.")
    ],
    "precision": Annotated[
        PrecisionChoice,
        Option(case_sensitive=False, help="auto takes the smallest that keeps within --tolerance."),
    ],
    "tolerance": Tolerance,
    "deadline": Annotated[
        str | None,
        Option(metavar="TIME", help="Refuse a policy whose step can take longer: such as 2ms, or 500us."),
    ],
    "seed": FirstSeed,
    "fallback_action": FallbackAction,
    "trust": Trust,
    "reading": ReadOptions,
}


def _export_options(**given: Any) -> dict[str, Any]:
    return {
        **given,
        "env_settings": env_settings_of(given["env_settings"]),
        "deadline": None if given["deadline"] is None else seconds_of("--deadline", given["deadline"]),
        "fallback_action": numbers("--fallback-action", given["fallback_action"]),
    }


_export_options.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [
        option.replace(annotation=_FLAGS[name])
        for name, option in inspect.signature(ExportOptions).parameters.items()
    ]
)
with_export_options = flag_group("options", with_read_options(_export_options))
