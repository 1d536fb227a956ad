"""The rows of a fleet's database."""

import json
from typing import NamedTuple

from rl2mcu.fleet.recipe import Settings, settings_in
from rl2mcu.fleet.store.names import folder_name

LATEST_SECONDS = 86_400
"""How far ahead of this computer's clock a reading may be. One with no time zone can be 14 hours ahead."""


class Policy(NamedTuple):
    policy_id: str
    folder: str
    """In the fleet's folder, as every path here is."""
    constants: str


class Newcomer(NamedTuple):
    """What a device starts with."""

    board: str
    board_file: str
    trust: str
    recipe: str
    policy: Policy | None


class Device(NamedTuple):
    number: int
    id: str
    board: str
    board_file: str | None
    """None in a migrated device, whose bundle has one."""
    trust: str
    """The public keys that its firmware is built to trust, in hex, with spaces between."""
    recipe: str
    """As JSON."""
    revision: int
    """Rises whenever an update that was planned before would now be wrong."""

    policy_id: str | None
    policy_folder: str | None
    constants: str | None
    earlier: str
    """As JSON, the Policies that a rollback goes through, with the latest last."""
    pinned: int

    columns: str
    """As JSON, in the order that they first came."""
    readings: int
    """How many times have a value."""
    set_aside: int
    new_readings: int
    new_seconds: float
    """About how long the new readings last."""
    last_arrival: int | None
    """The millisecond of the reading that came last."""
    last_reading: int | None
    """The millisecond of the newest one."""

    updates: int
    steps: int
    checkpoint: str | None
    splits: str
    """As JSON: which times are kept for the gate."""
    training_error: str | None

    port: str | None
    chip_id: str | None
    firmware_id: str | None
    """The flashed policy that its board last had."""
    firmware_constants: str | None
    synced_policy_id: str | None
    """The last one that was delivered."""
    running_policy_id: str | None
    """What its board said at `checked_at`."""
    checked_at: float | None
    sync_error: str | None

    @property
    def policy(self) -> Policy | None:
        if self.policy_id is None or self.policy_folder is None or self.constants is None:
            return None
        return Policy(self.policy_id, self.policy_folder, self.constants)

    @property
    def earlier_policies(self) -> list[Policy]:
        return [Policy(*each) for each in json.loads(self.earlier)]

    @property
    def policies(self) -> list[Policy]:
        """The earlier ones, then the one that it has now."""
        return [*self.earlier_policies, *filter(None, [self.policy])]

    @property
    def column_names(self) -> list[str]:
        names: list[str] = json.loads(self.columns)
        return names

    @property
    def settings(self) -> Settings:
        return settings_in(self.recipe)

    @property
    def folder(self) -> str:
        return f"devices/{folder_name(self.id, self.number)}"

    @property
    def has_own_policy(self) -> bool:
        return (self.policy_folder or "").startswith("devices/")

    @property
    def is_delivered(self) -> bool:
        """Whether its board was last seen with its policy, in firmware that suits it."""
        seen = self.synced_policy_id, self.running_policy_id, self.firmware_constants
        return self.policy_id is not None and seen == (self.policy_id, self.policy_id, self.constants)


class Gate(NamedTuple):
    """One update, as the gate judged it."""

    update: int
    time: float | None
    """None in a migrated fleet."""
    policy_id: str | None
    """None if it was turned down."""
    mean_return: float
    return_before: float | None
