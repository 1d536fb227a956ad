from typing import Any

import rl2mcu
from rl2mcu.cli.line_options import with_line_options
from rl2mcu.cli.options import Json, Key, Port, SignedVersion
from rl2mcu.cli.printing import print_json


@with_line_options
def command(
    port: Port, key: Key = None, version: SignedVersion = None, json: Json = False, *, line: dict[str, Any]
) -> None:
    """Return a board to the policy before the last one streamed."""
    status = rl2mcu.roll_back(port, key=key, version=version, **line)
    if json:
        print_json(status)
    else:
        print(f"{status.board} now runs {status.policy_id} ({'streamed' if status.streamed else 'flashed'}).")
