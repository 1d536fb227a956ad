from pathlib import Path
from typing import Annotated

from typer import Option

import rl2mcu
from rl2mcu.cli.options import Json
from rl2mcu.cli.printing import print_json


def command(
    out: Annotated[
        Path, Option("--out", metavar="KEY", help="The private key's file. KEY.pub goes beside it.")
    ],
    json: Json = False,
) -> None:
    """Make a pair of Ed25519 keys, to sign policies with and to lock boards to."""
    public = rl2mcu.generate_key(out)
    if json:
        print_json({"key": out, "public_key": public})
    else:
        print(f"Wrote {public}, for --trust, and {out}, for --key. Keep that one secret, and keep a copy.")
