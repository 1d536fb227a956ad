"""Answer each device as it wakes, on the topic that its report came from."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Lock

from rl2mcu.fleet.delivery.board import Courier
from rl2mcu.fleet.store.database import Store
from rl2mcu.fleet.store.records import Device
from rl2mcu.progress import log
from rl2mcu_device.errors import UnavailableError
from rl2mcu_device.link import Link
from rl2mcu_device.mqtt import Broker, MqttPort

_AT_ONCE = 64
_CHECK_SECONDS = 3600
"""How often a device that is current, or that refused its policy, is asked again."""


class Answering:
    def __init__(self, broker: Broker, courier: Courier) -> None:
        self._broker, self._courier = broker, courier
        self._pool, self._lock = ThreadPoolExecutor(_AT_ONCE), Lock()
        self._woke_again: dict[str, bool] = {}
        """By the topics that are being answered now."""
        self._refused_at: dict[tuple[int, int], float] = {}

    def answer(self, device: Device, topic: str) -> None:
        """It returns at once. When every thread is busy, the device is left until it next wakes."""
        if not self._is_due(device):
            return
        with self._lock:
            if topic in self._woke_again:
                self._woke_again[topic] = True
            elif len(self._woke_again) < _AT_ONCE:
                self._woke_again[topic] = False
                self._pool.submit(self._attend, device.id, topic)

    def close(self) -> None:
        with self._lock:
            self._woke_again = dict.fromkeys(self._woke_again, False)
        self._pool.shutdown()

    def _is_due(self, device: Device) -> bool:
        refused_at = self._refused_at.get((device.number, device.revision), 0)
        if device.policy is None or time.time() < refused_at + _CHECK_SECONDS:
            return False
        return not device.is_delivered or time.time() > (device.checked_at or 0) + _CHECK_SECONDS

    def _attend(self, name: str, topic: str) -> None:
        is_awake = True
        while is_awake:
            try:
                with closing(Store(self._courier.fleet)) as store:
                    device = store.find(name)
                if device and self._is_due(device):
                    self._sync(device, topic)
            except Exception as error:
                log.warning("%s could not be answered: %s", name, error)
            with self._lock:
                if is_awake := self._woke_again.pop(topic):
                    self._woke_again[topic] = False

    def _sync(self, device: Device, topic: str) -> None:
        def open_link() -> Link:
            port = MqttPort(self._broker, topic)
            try:
                return Link(port, is_brief=True)
            except UnavailableError:
                port.close()
                raise

        synced = self._courier.sync_briefly(device._replace(port=None), open_link, has_reported=True)
        if synced.outcome == "failed":
            self._refused_at[device.number, device.revision] = time.time()
        if synced.outcome in ("updated", "failed"):
            log.info("%s: board %s: %s", device.id, synced.outcome, synced.detail)
