"""The live loop's other process: retrain the devices that are due, and stream to their boards."""

import logging
import math
import os
import signal
import sys
import time
from pathlib import Path
from threading import Event, Thread

from rl2mcu.fleet.delivery.board import Courier
from rl2mcu.fleet.learning.updates import OwnUpdate
from rl2mcu.fleet.learning.workers import carry_out
from rl2mcu.fleet.store.database import Store
from rl2mcu.fleet.store.records import Device
from rl2mcu_device.errors import UnavailableError
from rl2mcu_device.mqtt import is_mqtt
from rl2mcu_device.signing import signer_for

_POLL_SECONDS = 1
_RETRY_SECONDS = 60
_TRIES_IN_A_PERIOD = 4

_log = logging.getLogger(__name__)


class _Keeper:
    def __init__(self, fleet: Path, retrain_minutes: int, key: str | None) -> None:
        self._store, self._period = Store(fleet), 60 * retrain_minutes
        self._courier = Courier(fleet, signer=signer_for(key))
        self._train_from: dict[tuple[int, int], float] = {}
        """The new seconds that a device needs before an update that came to nothing is tried again."""
        self._sync_from: dict[tuple[int, str | None, str | None], float] = {}
        self._can_train = True

    def tend(self, is_last_time: bool) -> None:
        for listed in self._store.devices("(new_seconds >= ? AND NOT pinned) OR port NOTNULL", self._period):
            if (
                self._can_train
                and self._is_due(listed, is_last_time)
                and (device := self._store.find(listed.id))
            ):
                self._retrain(device)
            if listed.port and not is_mqtt(listed.port) and (device := self._store.find(listed.id)):
                self._sync(device)

    def _is_due(self, device: Device, is_last_time: bool) -> bool:
        needed = (
            self._period
            if is_last_time
            else self._train_from.get((device.number, device.revision), self._period)
        )
        return not device.pinned and device.new_seconds >= needed

    def _retrain(self, device: Device) -> None:
        try:
            (update,) = carry_out([OwnUpdate(self._store, device, seed=0)])
        except UnavailableError as error:
            _log.warning("No device will be retrained, though reports are still stored: %s", error)
            self._can_train = False
            return
        if update.outcome in ("skipped", "failed"):
            self._train_from[device.number, device.revision] = (
                device.new_seconds + self._period / _TRIES_IN_A_PERIOD
            )
        if update.outcome != "skipped":
            _log.info("%s: policy %s: %s.", device.id, update.outcome, update.reason.rstrip("."))

    def _sync(self, device: Device) -> None:
        attempt = device.number, device.policy_id, device.port
        if (
            not device.policy
            or device.is_delivered
            or time.monotonic() < self._sync_from.get(attempt, -math.inf)
        ):
            return
        synced = self._courier.sync(device)
        _log.info("%s: board %s: %s", device.id, synced.outcome, synced.detail)
        # Only a board that is silent is tried again: a refused policy would wear its flash for nothing.
        self._sync_from[attempt] = (
            math.inf if synced.outcome == "failed" else time.monotonic() + _RETRY_SECONDS
        )


def main(fleet: Path, retrain_minutes: int, key: str | None = None) -> None:
    """Runs until a line arrives on standard input. If that closes first, the foreground has died."""
    _log.addHandler(logging.StreamHandler())
    _log.setLevel(logging.INFO)
    _log.propagate = False
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    keeper, finishing = _Keeper(fleet, retrain_minutes, key), Event()

    def listen() -> None:
        if not os.read(0, 64):
            os._exit(1)
        finishing.set()

    Thread(target=listen, daemon=True).start()
    while not finishing.wait(_POLL_SECONDS):
        keeper.tend(is_last_time=False)
    keeper.tend(is_last_time=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:])
