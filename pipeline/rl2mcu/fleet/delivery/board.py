"""Bring one board up to date, or only ask it what it runs."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec

from rl2mcu.bench.check import bench_bundle
from rl2mcu.device.connection import Connection
from rl2mcu.export.trust import signature_of
from rl2mcu.fleet.delivery.identity import acts_alike, is_foreign, recognise
from rl2mcu.fleet.policies.bundles import bundle_of
from rl2mcu.fleet.store.database import Store
from rl2mcu.fleet.store.records import Device
from rl2mcu_device.errors import Rl2mcuError, UnavailableError
from rl2mcu_device.link import Link
from rl2mcu_device.mqtt import is_mqtt
from rl2mcu_device.session import RestartedError, SilentError
from rl2mcu_device.signing import Signer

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
    signer: Signer | None = None

    def sync(self, device: Device) -> Synced:
        if device.policy is None:
            return Synced(device.id, "pending", "it has no policy yet")
        if (port := device.port) is None:
            bundle = self.fleet / device.policy.folder / "bundle"
            return Synced(device.id, "pending", f"it has no port; its bundle is {bundle}")
        if is_mqtt(port):
            return self.sync_briefly(device, Connection(port).link)
        return self._recorded(device, partial(self._deliver_and_bench, port))

    def sync_briefly(self, device: Device, open_link: Callable[[], Link]) -> Synced:
        """For a device that sleeps. It has no time for a bench, but runs the image's own vectors."""

        def deliver(store: Store, device: Device) -> Synced:
            with open_link() as link:
                synced = self._deliver(store, device, link, may_probe=False)
            if synced.outcome != "failed":
                _record(store, device, device.policy_id, device.policy_id)
            return synced

        return self._recorded(device, deliver)

    def ask(self, device: Device) -> None:
        """Nothing is written to the board, and a silent one is not waited for."""

        def look(store: Store, device: Device) -> Synced:
            with Connection(device.port).link(bundle_of(self.fleet, device).board, is_brief=True) as link:
                objection = recognise(store, device.id, link.last_status)
            return Synced(device.id, "failed" if objection else "current", objection or "")

        self._recorded(device, look)

    def _recorded(self, device: Device, action: Callable[[Store, Device], Synced]) -> Synced:
        with closing(Store(self.fleet)) as store:
            try:
                synced = action(store, device)
            except (Rl2mcuError, OSError) as error:
                detail = " ".join(str(error).split())
                if isinstance(error, SilentError | RestartedError) and (
                    device.port is None or is_mqtt(device.port)
                ):
                    return Synced(device.id, "pending", detail)
                synced = Synced(
                    device.id, "unreachable" if isinstance(error, UnavailableError) else "failed", detail
                )
            with store.transaction():
                store.update(
                    device, sync_error=synced.detail if synced.outcome in ("failed", "unreachable") else None
                )
        return synced

    def _deliver(self, store: Store, device: Device, link: Link, may_probe: bool) -> Synced:
        bundle, before = bundle_of(self.fleet, device), link.last_status
        is_assumed = (
            may_probe and not self.force and is_foreign(store, device, before) and acts_alike(link, bundle)
        )
        if objection := recognise(store, device.id, before, force=self.force or is_assumed):
            return Synced(device.id, "failed", f"nothing was written: {objection}")
        was_sent = link.stream(
            bundle.image, signature=self.signer or (signature_of(bundle) if before.locked else None)
        )
        detail = f"it runs {device.policy_id}" + _ASSUMED.format(before.policy_id) * is_assumed
        detail += ". Its firmware is not locked: flash it from its bundle" * bool(
            device.trust and not before.locked
        )
        return Synced(device.id, "updated" if was_sent else "current", detail, before.chip_id)

    def _deliver_and_bench(self, port: str, store: Store, device: Device) -> Synced:
        bundle, connection = bundle_of(self.fleet, device), Connection(port)
        with connection.link(bundle.board, _BUSY_SECONDS) as link:
            if (synced := self._deliver(store, device, link, may_probe=True)).outcome == "failed":
                return synced
        _record(store, device, None, device.policy_id)
        if (result := bench_bundle(bundle, port=port)).ok:
            _record(store, device, device.policy_id, device.policy_id)
            return synced
        detail = " ".join(result.problems)
        if result.streamed and result.policy_id == device.policy_id:
            with connection.link(bundle.board, _BUSY_SECONDS) as link:
                link.rollback(self.signer)
            _record(store, device, None, link.last_status.policy_id)
            detail += f" It was rolled back to {link.last_status.policy_id}."
        return Synced(device.id, "failed", detail, synced.chip_id)


def _record(store: Store, device: Device, synced: str | None, running: str | None) -> None:
    with store.transaction():
        store.update(device, synced_policy_id=synced, running_policy_id=running)
