from typing import Annotated, Any

from typer import Option

import rl2mcu
from rl2mcu.cli.line_options import with_line_options
from rl2mcu.cli.options import BundlePath, Json, Key, NewLayout, Port, SignedVersion
from rl2mcu.cli.printing import print_json


@with_line_options
def command(
    bundle: BundlePath,
    port: Port,
    new_layout: NewLayout = False,
    key: Key = None,
    version: SignedVersion = None,
    wait: Annotated[float, Option(min=0, metavar="SECONDS", help="Keep trying a board that sleeps.")] = 0,
    json: Json = False,
    *,
    line: dict[str, Any],
) -> None:
    """Give a running board a new policy, with no reflash. A stream that was cut short carries on."""
    streamed = rl2mcu.stream_bundle(
        bundle, port, new_layout=new_layout, key=key, version=version, wait=wait, **line
    )
    status = streamed.status
    if json:
        print_json({"sent": streamed.sent, **vars(status)})
    else:
        print(f"{status.board} {'now' if streamed.sent else 'already'} runs {status.policy_id}.")
