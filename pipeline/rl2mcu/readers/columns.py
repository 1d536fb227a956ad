"""columns.json in a saved policy: what the log that it was trained from calls its inputs and actions."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from rl2mcu.folders import GRAPH_FILES
from rl2mcu.layout import Layout
from rl2mcu_device.errors import InputError

FILE = "columns.json"
FORMAT_VERSION = 1


class SavedColumns(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    observation: tuple[str, ...] = ()
    action: tuple[str, ...] = ()


def save_columns(policy: Path, columns: SavedColumns) -> None:
    (policy / FILE).write_bytes(msgspec.json.format(msgspec.json.encode(columns)) + b"\n")


def saved_columns(policy: Path) -> SavedColumns:
    path = (policy.parent if policy.name in GRAPH_FILES else policy) / FILE
    if not path.is_file():
        return SavedColumns()
    try:
        columns: SavedColumns = msgspec.json.decode(path.read_bytes(), type=SavedColumns)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged: {error}. Delete it, or run `rl2mcu train` again.") from error
    if columns.format_version > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer rl2mcu. Upgrade rl2mcu.")
    return columns


def with_columns(layout: Layout, columns: tuple[str, ...]) -> Layout:
    """A layout of several parts has names of its own."""
    if len(layout.fields) > 1 or len(columns) not in (0, layout.size):
        return layout
    return replace(layout, fields=(replace(layout.fields[0], columns=columns),))
