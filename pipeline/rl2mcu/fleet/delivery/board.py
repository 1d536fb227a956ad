"""Bring one board up to date, or only ask it what it runs."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from rl2mcu.bench.check import bench_bundle
from rl2mcu.device.connection import Connection
from rl2mcu.export.bundle import CompiledBundle
from rl2mcu.fleet.delivery.identity import acts_alike, is_foreign, recognise
from rl2mcu.fleet.policies.bundles import bundle_of
from rl2mcu.fleet.store.database import Store
from rl2mcu.fleet.store.records import Device
from rl2mcu_device.errors import Rl2mcuError, UnavailableError

_BUSY_SECONDS = 0.5
"""Another command may be asking the board."""
_ASSUMED = (
    ". It ran {}, which is not from this fleet but has the same inputs and choices. "
    "Check that its firmware was built with this bundle's constants"
)


class Synced(msgspec.Struct, frozen=True):
    device: str
    outcome: Literal["updated", "current", "pending", "held", "unreachable", "failed"]
    detail: str
    chip_id: str | None = None


@dataclass(frozen=True)
class Courier:
    """Its methods run on any thread. They raise nothing that a board can cause, so none stops the rest."""

    fleet: Path
    force: bool = False

    def sync(self, device: Device) -> Synced:
        if device.policy is None:
            return Synced(device.id, "pending", "it has no policy yet")
        if device.port is None:
            return Synced(
                device.id,
                "pending",
                f"it has no port; its bundle is {self.fleet / device.policy.folder / 'bundle'}",
            )
        with closing(Store(self.fleet)) as store:
            try:
                synced = self._deliver(store, device, bundle_of(self.fleet, device), Connection(device.port))
            except (Rl2mcuError, OSError) as error:
                is_silent = isinstance(error, UnavailableError)
                synced = Synced(
                    device.id, "unreachable" if is_silent else "failed", " ".join(str(error).split())
                )
            with store.transaction():
                store.update(
                    device, sync_error=synced.detail if synced.outcome in ("failed", "unreachable") else None
                )
        return synced

    def ask(self, device: Device) -> None:
        """Nothing is written to the board, and a silent one is not waited for."""
        with closing(Store(self.fleet)) as store:
            try:
                with Connection(device.port).link(bundle_of(self.fleet, device).board, is_brief=True) as link:
                    error = recognise(store, device.id, link.status())
            except (Rl2mcuError, OSError) as failure:
                error = " ".join(str(failure).split())
            with store.transaction():
                store.update(device, sync_error=error)

    def _deliver(
        self, store: Store, device: Device, bundle: CompiledBundle, connection: Connection
    ) -> Synced:
        with connection.link(bundle.board, _BUSY_SECONDS) as link:
            before = link.status()
            is_assumed = not self.force and is_foreign(store, device, before) and acts_alike(link, bundle)
            if objection := recognise(store, device.id, before, force=self.force or is_assumed):
                return Synced(device.id, "failed", f"nothing was written: {objection}")
            was_sent = link.stream(bundle.image)
        _record(store, device, None, device.policy_id)
        result = bench_bundle(bundle, port=connection.port)
        if result.ok:
            _record(store, device, device.policy_id, device.policy_id)
            detail = f"it runs {device.policy_id}" + _ASSUMED.format(before.policy_id) * is_assumed
            return Synced(device.id, "updated" if was_sent else "current", detail, before.chip_id)
        detail = " ".join(result.problems)
        if result.streamed and result.policy_id == device.policy_id:
            with connection.link(bundle.board, _BUSY_SECONDS) as link:
                link.rollback()
                _record(store, device, None, running := link.status().policy_id)
            detail += f" It was rolled back to {running}."
        return Synced(device.id, "failed", detail, before.chip_id)


def _record(store: Store, device: Device, synced: str | None, running: str | None) -> None:
    with store.transaction():
        store.update(device, synced_policy_id=synced, running_policy_id=running)
