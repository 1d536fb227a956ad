from pathlib import Path
from typing import Annotated

from typer import Option

import rl2mcu
from rl2mcu.cli.options import BundlePath, Json, Trust
from rl2mcu.cli.printing import print_json

Out = Annotated[Path, Option("--out", metavar="DIR", help="The folder to write.")]
Wire = Annotated[
    bool, Option("--wire/--no-wire", help="Include the device side of the wire, for stream and bench.")
]


def command(bundle: BundlePath, out: Out, wire: Wire = True, trust: Trust = None, json: Json = False) -> None:
    """Write a library for Arduino, PlatformIO and CMake, with an example for each."""
    package = rl2mcu.package_bundle(bundle, out, wire=wire, trust=trust)
    if json:
        print_json(package)
    else:
        print(f"{package.folder} is the library {package.name}. Include {' and '.join(package.headers)}.")
