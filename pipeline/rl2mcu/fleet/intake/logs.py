"""Store a log: all of it, or none."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat
from pathlib import Path

from rl2mcu.envs.readings import Columns, read_log
from rl2mcu.fleet.intake.columns import expected_columns, take_columns
from rl2mcu.fleet.intake.storing import Taken, store_values
from rl2mcu.fleet.store.database import Store
from rl2mcu.fleet.store.names import device_id, device_key
from rl2mcu.fleet.store.records import Device
from rl2mcu.progress import log
from rl2mcu_device.errors import InputError


def read_devices(
    path: Path,
    columns: Sequence[str],
    usual: Sequence[str],
    device_column: str | None = None,
    wanted: str | None = None,
) -> dict[str, Columns]:
    """By the first spelling of each device's name."""
    spellings: dict[str, str] = {}

    def identify(cell: str) -> str:
        return spellings.setdefault(device_key(cell), device_id(cell))

    def is_wanted(cell: str) -> bool:
        with suppress(InputError):
            return device_key(cell) == device_key(str(wanted))
        return False

    return read_log(
        path,
        columns,
        usual=usual,
        device_column=device_column,
        identify=identify,
        is_wanted=is_wanted if wanted else None,
    )


def read_own(path: Path, device: Device, columns: Sequence[str], device_column: str | None = None) -> Columns:
    """Of a log that names several devices, only this one's rows."""
    logs = read_devices(path, columns, expected_columns(device), device_column, device.id)
    if len(logs) == 1 and not device_column:
        ((name, own),) = logs.items()
        if name and device_key(name) != device_key(device.id):
            log.warning("%s calls its device %s. It is taken to be %s.", path.name, name, device.id)
        return own
    if not (found := [each for name, each in logs.items() if device_key(name) == device_key(device.id)]):
        raise InputError(
            f"{path.name} has rows for {', '.join([*logs][:10])}, and none for {device.id}.\n"
            "  `rl2mcu fleet import` stores each device's rows."
        )
    log.info("%s: only the rows of %s are read. `fleet import` reads every device's.", path.name, device.id)
    return found[0]


def store_log(store: Store, device: Device, columns: Columns) -> Taken:
    """Inside a transaction."""
    names = take_columns(store, device, [*columns])
    if absent := [name for name in expected_columns(store.device(device.id)) if name not in names]:
        log.info("%s: this log has no %s.", device.id, ", ".join(absent))
    values = [
        value
        for name, series in zip(names, columns.values(), strict=True)
        for value in zip(series.milliseconds.tolist(), repeat(name), series.values.tolist())
    ]
    taken = store_values(store, device, values)
    if taken.set_aside:
        log.warning(
            f"{device.id}: {taken.set_aside:,} of its readings are set aside, for a time or a value "
            "outside the limits in the recipe's [fleet] table."
        )
    return taken
