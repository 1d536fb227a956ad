"""Carry the wire and the reports of serial devices to and from a broker."""

import json
from collections.abc import Mapping, Sequence
from threading import Event
from typing import BinaryIO

from rl2mcu.device.connection import Connection
from rl2mcu.progress import log
from rl2mcu_device.errors import InputError
from rl2mcu_device.gateway import bridge
from rl2mcu_device.mqtt import Address


def run_gateway(
    url: str,
    ports: Mapping[str, str] | Sequence[str],
    *,
    stop: Event | None = None,
    unsent: BinaryIO | None = None,
    baud: int | None = None,
    dtr: bool | None = None,
    rts: bool | None = None,
) -> None:
    """Until interrupted, or `stop` is set. Each port gets the topic of its name, below that of `url`.

    In a list, a port is NAME=PORT, or else it takes its chip's id as its name. At the end, the reports that
    the broker has not taken are written to `unsent`, as lines that `Fleet.serve` reads.
    """
    Address.of(url)
    given = ports.items() if isinstance(ports, Mapping) else map(_name_and_port, ports)
    connections = [(name, Connection(port, baud, dtr, rts)) for name, port in given]
    lines = {name or _chip_id(connection): connection.line(None) for name, connection in connections}
    if not lines or len(lines) < len(connections):
        raise InputError("give each device once, as --port NAME=PORT.")
    left: list[tuple[str, bytes]] = []
    try:
        bridge(url, lines, stop or Event(), left)
    finally:
        if left:
            log.warning("The broker has not taken %d reports.", len(left))
        if unsent:
            unsent.writelines(_with_device(name, report) + b"\n" for name, report in left)


def _name_and_port(text: str) -> tuple[str, str]:
    name, _, port = text.partition("=")
    return (name.strip(), port.strip()) if port and "://" not in name else ("", text)


def _chip_id(connection: Connection) -> str:
    with connection.link() as link:
        if (chip_id := link.last_status.chip_id) is None:
            raise InputError(
                f"the chip on {connection.port} has no id. Name it: --port NAME={connection.port}"
            )
    return chip_id


def _with_device(name: str, report: bytes) -> bytes:
    """Away from its topic, a report must say whose it is."""
    try:
        content = json.loads(report)
        reports = content if isinstance(content, list) else [content]
        return json.dumps([{"device": name} | each for each in reports]).encode()
    except (ValueError, TypeError, RecursionError):
        return report
