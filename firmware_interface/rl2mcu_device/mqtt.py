"""The wire over MQTT. Under a device's topic, frames go to `down` and `up`, and reports to `report`."""

import os
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event, Lock
from typing import TYPE_CHECKING, Any, NamedTuple, Self
from urllib.parse import quote, unquote, urlsplit

from rl2mcu_device.errors import InputError, UnavailableError

if TYPE_CHECKING:
    from paho.mqtt.client import Client, MQTTMessage

DOWN, UP, REPORT = "down", "up", "report"
CONNECT_ATTEMPTS, CONNECT_SECONDS = 3, 5.0
OUTAGE_SECONDS = 600.0
"""How long a broker that was lost is tried again for."""

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_READ_SECONDS = 0.02
_LONGEST_RECONNECT_SECONDS = 10

Listener = Callable[["MQTTMessage"], None]


def is_mqtt(port: str | None) -> bool:
    return (port or "").lower().startswith(tuple(f"{scheme}://" for scheme in _PORTS))


def device_topic(prefix: str, name: str) -> str:
    """One level below the prefix, whatever the name holds."""
    return f"{prefix}/{quote(name, safe=':')}"


def device_of(report_topic: str) -> str:
    return unquote(report_topic.split("/")[-2])


class Address(NamedTuple):
    scheme: str
    host: str
    port: int
    topic: str

    @classmethod
    def of(cls, url: str, *, may_match_many: bool = False) -> "Address":
        try:
            parts = urlsplit(url, allow_fragments=False)
            host, port = parts.hostname, parts.port
        except ValueError:
            host = None
        if host and parts.username is not None:
            raise InputError(
                "a broker's address gets stored and printed, so it holds no login. "
                "Set RL2MCU_MQTT_USERNAME and RL2MCU_MQTT_PASSWORD."
            )
        if not (is_mqtt(url) and host and parts.path.strip("/")) or parts.query:
            raise InputError("a broker's address is mqtt://HOST[:PORT]/TOPIC, or mqtts:// for TLS.")
        address = cls(parts.scheme, host, port or _PORTS[parts.scheme], parts.path[1:].rstrip("/"))
        *upper, _ = levels = address.topic.split("/")
        is_misplaced = "#" in upper or any(len(level) > 1 and {*level} & {*"+#"} for level in levels)
        if address.is_filter and (is_misplaced or not may_match_many):
            raise InputError(f"the topic {address.topic} cannot have a + or a # there.")
        return address

    @property
    def is_filter(self) -> bool:
        return bool({*self.topic} & {*"+#"})

    @property
    def broker(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


class Broker:
    """A connection that comes back by itself, with its subscriptions. Listeners are called on its own thread.

    With a `session` name, the broker keeps our messages while we are away, and until each is acknowledged.
    """

    def __init__(
        self, address: Address, listeners: dict[str, Listener] | None = None, session: str = ""
    ) -> None:
        from paho.mqtt.client import Client
        from paho.mqtt.enums import CallbackAPIVersion

        self.name, self._lock, self._answered = address.broker, Lock(), Event()
        self._subscriptions: dict[str, int] = {}
        self._granted: dict[int, bool] = {}
        self._refusal: str | None = None
        self._lost_at: float | None = None
        self.client = client = Client(
            CallbackAPIVersion.VERSION2, session, clean_session=not session, manual_ack=bool(session)
        )
        client.on_connect, client.on_disconnect, client.on_subscribe = (
            self._joined,
            self._left,
            self._subscribed,
        )
        client.reconnect_delay_set(1, _LONGEST_RECONNECT_SECONDS)
        client.connect_timeout = CONNECT_SECONDS
        _log_in(client, address)
        # A session's messages may come before we subscribe again.
        for topic, listener in (listeners or {}).items():
            self._route(topic, listener)
        self._connect(address)
        try:
            for topic, listener in (listeners or {}).items():
                self.subscribe(topic, listener, qos=int(bool(session)))
        except UnavailableError:
            self.close()
            raise

    def subscribe(self, topic: str, listener: Listener, qos: int = 0) -> None:
        """It returns once the broker has agreed, so that no answer to what we send next is missed."""
        self._route(topic, listener)
        with self._lock:
            self._subscriptions[topic] = qos
        _, number = self.client.subscribe(topic, qos)
        deadline = time.monotonic() + CONNECT_SECONDS
        while number is not None and number not in self._granted and time.monotonic() < deadline:
            time.sleep(0.002)
        if number is not None and not self._granted.pop(number, True):
            raise UnavailableError(f"the broker at {self.name} does not let us subscribe to {topic}.")

    def unsubscribe(self, topic: str) -> None:
        with self._lock:
            self._subscriptions.pop(topic, None)
        self.client.message_callback_remove(topic)
        self.client.unsubscribe(topic)

    def check(self) -> None:
        """Raise UnavailableError if it has been away too long."""
        if (lost_at := self._lost_at) is not None and time.monotonic() - lost_at > OUTAGE_SECONDS:
            why = self._refusal or "does not answer"
            raise UnavailableError(f"the broker at {self.name} {why}, after {OUTAGE_SECONDS:g} s of trying.")

    def close(self) -> None:
        self.client.disconnect()
        self.client.loop_stop()

    def _route(self, topic: str, listener: Listener) -> None:
        self.client.message_callback_add(topic, lambda client, data, message: listener(message))

    def _connect(self, address: Address) -> None:
        for attempts_left in reversed(range(CONNECT_ATTEMPTS)):
            try:
                self.client.connect(address.host, address.port, keepalive=30)
                break
            except (OSError, UnicodeError) as error:
                if not attempts_left or isinstance(error, ssl.SSLError):
                    why = getattr(error, "strerror", None) or error
                    raise UnavailableError(f"cannot reach the broker at {self.name}: {why}.") from error
                time.sleep(0.5)
        self.client.loop_start()
        if not self._answered.wait(CONNECT_SECONDS) or self._refusal or self._lost_at:
            self.close()
            why = self._refusal or "does not answer in MQTT. If it needs TLS, use mqtts://"
            raise UnavailableError(f"the broker at {self.name} {why}.")

    def _joined(self, client: "Client", data: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self._refusal = f"refuses us ({reason}). Check RL2MCU_MQTT_USERNAME and RL2MCU_MQTT_PASSWORD"
        else:
            self._refusal = self._lost_at = None
            with self._lock:
                subscriptions = list(self._subscriptions.items())
            if subscriptions:
                client.subscribe(subscriptions)
        self._answered.set()

    def _left(self, *details: Any) -> None:
        self._lost_at = self._lost_at or time.monotonic()
        self._answered.set()

    def _subscribed(
        self, client: "Client", data: Any, number: int, reasons: list[Any], properties: Any
    ) -> None:
        self._granted[number] = not any(reason.is_failure for reason in reasons)


class MqttPort:
    """A device's topic, as a port. Frames go at QoS 0, since the wire sends again what is lost."""

    baudrate = 0

    def __init__(self, broker: Broker, topic: str, *, owns_broker: bool = False) -> None:
        self.name, self._broker, self._topic, self._owns_broker = (
            f"{broker.name}/{topic}",
            broker,
            topic,
            owns_broker,
        )
        self._messages: SimpleQueue[bytes] = SimpleQueue()
        self._unread = b""
        broker.subscribe(f"{topic}/{UP}", self._hear)

    @classmethod
    def open(cls, url: str) -> Self:
        address = Address.of(url)
        return cls(Broker(address), address.topic, owns_broker=True)

    @property
    def in_waiting(self) -> int:
        return len(self._unread)

    def read(self, size: int) -> bytes:
        with suppress(Empty):
            self._unread = self._unread or self._messages.get(timeout=_READ_SECONDS)
        content, self._unread = self._unread[:size], self._unread[size:]
        return content

    def write(self, content: bytes) -> None:
        self._broker.client.publish(f"{self._topic}/{DOWN}", content)

    def close(self) -> None:
        if self._owns_broker:
            self._broker.close()
        else:
            self._broker.unsubscribe(f"{self._topic}/{UP}")

    def _hear(self, message: "MQTTMessage") -> None:
        if not message.retain:
            self._messages.put(message.payload)


def _log_in(client: "Client", address: Address) -> None:
    username, password, authority, certificate, key = (
        os.environ.get(f"RL2MCU_MQTT_{name}") or None
        for name in ("USERNAME", "PASSWORD", "CA", "CERT", "KEY")
    )
    if username:
        client.username_pw_set(username, password)
    if address.scheme == "mqtts" or authority or certificate:
        try:
            client.tls_set(authority, certificate, key)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot use the files in RL2MCU_MQTT_CA, _CERT and _KEY: {error}.") from error
