"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

PolicyPath = Annotated[
    Path,
    Argument(metavar="POLICY", help="A SavedModel folder, or a .zip, .onnx, .tflite, .keras or .h5 file."),
]
BundlePath = Annotated[Path, Argument(metavar="BUNDLE", help="A folder that export wrote.")]
BundleOut = Annotated[Path, Option("--out", metavar="BUNDLE", help="The folder to write.")]
BoardName = Annotated[
    str, Option("--board", help="A name from `rl2mcu boards`, or the path of a board file.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Report = Annotated[Path | None, Option("--report", metavar="FILE", help="Also write an HTML report.")]

Trust = Annotated[
    list[Path] | None,
    Option("--trust", metavar="KEY.pub", help="Lock the firmware to this key. Give two for a rotation."),
]
Key = Annotated[
    Path | None, Option("--key", metavar="KEY", help="The private key that signs for a locked board.")
]
SignedVersion = Annotated[
    int | None, Option("--version", metavar="N", help="Of the signature. By default the Unix time.")
]

_PORT_HELP = "A serial port, mqtt://HOST/TOPIC, or any URL that pyserial opens."
Port = Annotated[str, Option("--port", help=_PORT_HELP)]
OptionalPort = Annotated[str | None, Option("--port", help=_PORT_HELP)]
Drive = Annotated[Path | None, Option("--drive", metavar="DIR", help="Where the board's drive is mounted.")]
Flasher = Annotated[str | None, Option("--flasher", help="By default the board's first that is at hand.")]
Toolchain = Annotated[
    Literal["gcc", "zig"] | None, Option("--toolchain", help="By default GCC if it is on PATH, else zig.")
]
Emulator = Annotated[str | None, Option("--emulator", help="By default the first in the board's file.")]
NewLayout = Annotated[
    bool,
    Option("--new-layout", help="Accept a loop whose joints, units or period differ from the board's."),
]

Env = Annotated[
    str | None, Option("--env", metavar="ID", help="A Gymnasium id; module:Id looks in this folder too.")
]
EnvSettings = Annotated[
    list[str] | None,
    Option(
        "--env-setting",
        metavar="KEY=VALUE",
        help="An argument of --env, over the policy's own. May be repeated.",
    ),
]
Randomize = Annotated[
    bool, Option("--randomize", help="Play under the ranges of the [randomize] that it was trained with.")
]
Episodes = Annotated[int, Option("--episodes", min=1, help="How many episodes of --env to play.")]
FirstSeed = Annotated[int, Option("--seed", min=0, help="The first episode's seed.")]
Observations = Annotated[
    Path | None,
    Option("--observations", metavar="FILE", help="Consecutive steps of one episode: .npy, .csv or .npz."),
]
Tolerance = Annotated[float, Option("--tolerance", min=0, help="The share of the return that may be lost.")]
FallbackAction = Annotated[
    str | None,
    Option("--fallback-action", metavar="N[,N...]", help="The safe action, given on NaN or infinity."),
]
Name = Annotated[str, Option("--name", help="The prefix of the C functions and macros.")]
Junit = Annotated[Path | None, Option("--junit", metavar="FILE", help="Also write the result as JUnit XML.")]
