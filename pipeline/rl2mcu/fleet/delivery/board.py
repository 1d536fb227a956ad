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
from rl2mcu.fleet.delivery.identity import has_same_choices, has_same_sizes, is_foreign, recognise
from rl2mcu.fleet.policies.bundles import bundle_of
from rl2mcu.fleet.store.database import Store
from rl2mcu.fleet.store.records import Device
from rl2mcu.progress import log
from rl2mcu_device.errors import Rl2mcuError, UnavailableError
from rl2mcu_device.link import Link
from rl2mcu_device.mqtt import is_mqtt
from rl2mcu_device.session import RestartedError, SilentError
from rl2mcu_device.signing import Signer

_ASSUMED = (
    "its flashed policy, {}, is not from this fleet but has the same sizes, "
    "so check that its firmware was built with this bundle's constants"
)
_NO_CHIP_ID = (
    "nothing was signed: the board gives no chip id, so the signature would hold on every other board too. "
    "Set chip_id in its rl2mcu_config."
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

    def sync_briefly(
        self, device: Device, open_link: Callable[[], Link], has_reported: bool = False
    ) -> Synced:
        """For a device that sleeps. It has no time for a bench, but runs the image's own vectors."""

        def deliver(store: Store, device: Device) -> Synced:
            with open_link() as link:
                synced = self._deliver(store, device, link, has_reported)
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
        may_sleep = device.port is None or is_mqtt(device.port)
        with closing(Store(self.fleet)) as store:
            try:
                synced = action(store, device)
            except (Rl2mcuError, OSError) as error:
                detail, is_absent = " ".join(str(error).split()), isinstance(error, UnavailableError)
                if may_sleep and isinstance(error, SilentError | RestartedError):
                    return Synced(device.id, "pending", detail)
                synced = Synced(device.id, "unreachable" if is_absent else "failed", detail)
            is_trouble = synced.outcome in ("failed", "unreachable")
            with store.transaction():
                store.update(device, sync_error=synced.detail if is_trouble else None)
        return synced

    def _deliver(self, store: Store, device: Device, link: Link, has_reported: bool = False) -> Synced:
        """A board that `has_reported` as this device cannot be a stranger on a mistyped port."""
        bundle, before = bundle_of(self.fleet, device), link.last_status
        if has_reported and before.locked and self.signer and not before.chip_id:
            return Synced(device.id, "failed", _NO_CHIP_ID)
        is_assumed = False
        if not self.force and is_foreign(store, device, before) and has_same_sizes(before, bundle):
            is_assumed = has_reported or has_same_choices(link, bundle)
        if objection := recognise(store, device.id, before, force=self.force or is_assumed):
            return Synced(device.id, "failed", f"nothing was written: {objection}")
        if is_assumed and has_reported:
            # The stream may end in a later waking.
            log.warning("%s: %s.", device.id, _ASSUMED.format(before.flashed_policy_id))
        signature = self.signer or (signature_of(bundle) if before.locked else None)
        was_sent = link.stream(bundle.image, signature=signature)
        remarks = [_ASSUMED.format(before.flashed_policy_id)] * is_assumed
        remarks += ["its firmware is not locked, so flash it"] * bool(device.trust and not before.locked)
        detail = "; ".join([f"it runs {device.policy_id}", *remarks])
        return Synced(device.id, "updated" if was_sent else "current", detail, before.chip_id)

    def _deliver_and_bench(self, port: str, store: Store, device: Device) -> Synced:
        bundle, connection = bundle_of(self.fleet, device), Connection(port)
        with connection.link(bundle.board) as link:
            if (synced := self._deliver(store, device, link)).outcome == "failed":
                return synced
        _record(store, device, None, device.policy_id)
        if (result := bench_bundle(bundle, port=port)).ok:
            _record(store, device, device.policy_id, device.policy_id)
            return synced
        detail = " ".join(result.problems)
        if result.streamed and result.policy_id == device.policy_id:
            with connection.link(bundle.board) as link:
                link.rollback(self.signer)
            _record(store, device, None, link.last_status.policy_id)
            detail += f" It was rolled back to {link.last_status.policy_id}."
        return Synced(device.id, "failed", detail, synced.chip_id)


def _record(store: Store, device: Device, synced: str | None, running: str | None) -> None:
    with store.transaction():
        store.update(device, synced_policy_id=synced, running_policy_id=running)
