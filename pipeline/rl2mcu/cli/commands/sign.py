from pathlib import Path
from typing import Annotated

from typer import Option

import rl2mcu
from rl2mcu.cli.options import BundlePath, Json, SignedVersion
from rl2mcu.cli.printing import print_json


def command(
    bundle: BundlePath,
    key: Annotated[Path, Option("--key", metavar="KEY", help="The private key.")],
    version: SignedVersion = None,
    chip: Annotated[str | None, Option(metavar="ID", help="Sign for this chip alone.")] = None,
    json: Json = False,
) -> None:
    """Write a bundle's policy.sig, so that `stream` needs no key."""
    signed = rl2mcu.sign_bundle(bundle, key, version=version, chip=chip)
    if json:
        print_json(signed)
    else:
        chips = f"the chip {signed.chip_id}" if signed.chip_id else "any chip"
        print(f"Wrote {signed.file}: version {signed.version}, by the key {signed.key_id}, for {chips}.")
