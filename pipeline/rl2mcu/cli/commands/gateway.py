import sys
from contextlib import suppress
from typing import Annotated, Any

from typer import Option

import rl2mcu
from rl2mcu.cli.line_options import with_line_options


@with_line_options
def command(
    mqtt: Annotated[
        str, Option("--mqtt", metavar="URL", help="mqtt://HOST/TOPIC. Each device goes below it.")
    ],
    port: Annotated[
        list[str],
        Option("--port", metavar="[NAME=]PORT", help="By default named by its chip. May be repeated."),
    ],
    *,
    line: dict[str, Any],
) -> None:
    """Join serial devices to an MQTT broker. When it ends, it prints the reports that it could not send."""
    with suppress(KeyboardInterrupt):
        rl2mcu.run_gateway(mqtt, port, unsent=sys.stdout.buffer, **line)
