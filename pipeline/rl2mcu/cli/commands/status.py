from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import rl2mcu
from rl2mcu.cli.line_options import with_line_options
from rl2mcu.cli.options import Json, Port
from rl2mcu.cli.printing import print_json, print_table
from rl2mcu.units import size_text

if TYPE_CHECKING:
    from rl2mcu_device.status import Status


@with_line_options
def command(port: Port, json: Json = False, *, line: dict[str, Any]) -> None:
    """Ask a board what it is, and what it runs."""
    status = rl2mcu.board_status(port, **line)
    if json:
        print_json(status)
    else:
        print_table(_rows(status))


def _rows(status: "Status") -> Iterator[tuple[str, str]]:
    yield "board", status.board
    if status.chip_id:
        yield "chip id", status.chip_id
    yield "policy", f"{status.policy_id} ({'streamed' if status.streamed else 'flashed'})"
    if previous := status.previous_policy_id:
        yield "before it", previous + " (flashed)" * (previous == status.flashed_policy_id)
    sizes = f"{status.observation_size} in, {status.action_size} out, {status.state_size} of state"
    yield "layout", f"{status.layout_digest:08x}{' (pinned)' * status.layout_pinned}: {sizes}"
    if status.slot_bytes:
        kept = "outlives a reset" if status.outlives_reset else "is lost at a reset"
        yield "slots", f"two of {size_text(status.slot_bytes)}; a streamed policy {kept}"
        yield "spare RAM", f"{size_text(status.spare_ram_bytes)} of {size_text(status.ram_bytes)}"
        yield "kernels", f"{len(status.kernels)} linked (--json names them)"
    else:
        yield "slots", "none: a policy cannot be streamed"
    if status.locked:
        yield (
            "locked",
            f"to the keys {' and '.join(status.trusted_keys) or 'none'}, at version {status.version}",
        )
    if status.received_bytes:
        yield "stream", f"cut short after {size_text(status.received_bytes)}; `rl2mcu stream` carries on"
    if status.tick_unit:
        yield "clock", f"{status.ticks_per_second:,} {status.tick_unit} a second"
    if status.stack_bytes:
        yield "stack used", size_text(status.stack_bytes)
