"""A fleet's folder, and all that can be done with it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import Any, Self

from rl2mcu.cluster import cluster
from rl2mcu.envs.seeds import check_seed
from rl2mcu.export.bundle import Bundle
from rl2mcu.export.trust import keys_for
from rl2mcu.fleet import devices as operations
from rl2mcu.fleet.delivery.board import Courier, Synced
from rl2mcu.fleet.delivery.rollout import roll_out, visit
from rl2mcu.fleet.evaluation import evaluate_device
from rl2mcu.fleet.intake.logs import read_devices, read_own, store_log
from rl2mcu.fleet.intake.reports import Reports, Served
from rl2mcu.fleet.intake.storing import Moment, forget_values
from rl2mcu.fleet.learning.shared import SharedUpdate
from rl2mcu.fleet.learning.updates import OwnUpdate, Update
from rl2mcu.fleet.learning.workers import Planned, carry_out
from rl2mcu.fleet.live import retraining, serve_broker, serve_lines
from rl2mcu.fleet.page import write_fleet_page
from rl2mcu.fleet.policies.bundles import Target, policy_of, target_of
from rl2mcu.fleet.policies.handover import export_device
from rl2mcu.fleet.policies.starters import newcomer, usual_recipe
from rl2mcu.fleet.recipe import DEFAULT_RECIPE, load_fleet_recipe, settings_in
from rl2mcu.fleet.status import DeviceStatus, statuses
from rl2mcu.fleet.store.database import Store
from rl2mcu.fleet.store.names import device_id
from rl2mcu.fleet.store.records import Newcomer
from rl2mcu.progress import progress_bar
from rl2mcu_device.boards import DEFAULT_BOARD, load_board
from rl2mcu_device.errors import InputError
from rl2mcu_device.keys import KeyFiles
from rl2mcu_device.mqtt import Address, is_mqtt
from rl2mcu_device.signing import signer_for

Key = str | Path | None
Names = str | Sequence[str] | None

_GATES_IN_A_LIST = 10


class Fleet:
    """Any number of these, in any processes, may use one folder at once. Each is for one thread."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if store := vars(self).pop("_store", None):
            store.close()

    def add(
        self,
        device: str,
        *,
        board: str | Path | None = None,
        port: str | None = None,
        recipe: str | Path | None = None,
        new_chip: bool = False,
        trust: KeyFiles = None,
    ) -> DeviceStatus:
        """Register a device. For a known one, change its recipe, its chip or its port; "" clears that.

        With the public keys in `trust`, its bundles build locked firmware.
        """
        if port and is_mqtt(port):
            Address.of(port)
        name, hardware = device_id(device), load_board(board or DEFAULT_BOARD)
        text = load_fleet_recipe(recipe) if recipe else None
        keys = " ".join(keys_for(hardware, trust))
        store = self._created_store()
        if (known := store.find(name)) is None:
            start = newcomer(store, Target(hardware, keys), text or usual_recipe(store))
            with store.transaction():
                known = store.find(name) or store.insert(name, start)
        if board and known.board != hardware.name:
            raise InputError(f"{name} has another board, {known.board}. To change that, remove it first.")
        if text and text != known.recipe:
            operations.change_recipe(store, known, text)
        if keys and keys != known.trust:
            keys_for(target_of(self.folder, known := store.device(name)).board, trust)
            operations.change_trust(store, known, keys)
        with store.transaction():
            if port is not None:
                store.update(known, port=port or None, sync_error=None)
            if new_chip:
                store.update(known, **operations.FORGOTTEN_CHIP)
        return self._status_of(name)

    def remove(self, device: str) -> None:
        """Forget a device, with its readings and its policies."""
        operations.remove(self._store, device)

    def ingest(
        self, device: str, log: str | Path, *, column: Names = None, device_column: str | None = None
    ) -> int:
        """Store all of a log's readings or none, and say how many were new. `column` may be several."""
        columns = read_own(Path(log), self._store.device(device), _listed(column), device_column)
        with self._store.transaction():
            return store_log(self._store, self._store.device(device), columns).stored

    def import_log(
        self,
        log: str | Path,
        *,
        column: Names = None,
        device_column: str | None = None,
        board: str | Path | None = None,
        recipe: str | Path | None = None,
    ) -> dict[str, int]:
        """Ingest a log of many devices, all or none, and say how many readings of each were new.

        `board` and `recipe` are for the devices that are new.
        """
        start = self._newcomer(board, recipe)
        store, known = self._store, self._store.devices("columns != '[]' AND recipe = ?", start.recipe)
        usual = settings_in(start.recipe).columns or (known[0].column_names if known else ())
        logs = read_devices(Path(log), _listed(column), usual, device_column)
        if "" in logs:
            raise InputError(f"say which column of {Path(log).name} names the devices, with --device-column.")
        with store.transaction():
            found = {name: store.find(name) or store.insert(name, start) for name in logs}
            return {each.id: store_log(store, each, logs[name]).stored for name, each in found.items()}

    def forget(self, device: str, *, since: Moment = None, until: Moment = None, column: Names = None) -> int:
        """Remove the readings from `since` until just before `until`, set aside or not, and count them."""
        with self._store.transaction():
            return forget_values(self._store, self._store.device(device), since, until, _listed(column))

    def train(
        self, devices: Sequence[str] = (), *, seed: int = 0, ray: bool | str = False, shared: bool = False
    ) -> list[Update]:
        """Update these devices, or all. `ray` is True for a local cluster, or the address of one.

        With `shared`, learn one policy from all those of each recipe instead.
        """
        check_seed(seed)
        store, chosen = self._store, self._store.chosen(devices)
        planned: list[Planned] = [OwnUpdate(store, device, seed) for device in chosen]
        if shared:
            recipes = dict.fromkeys(device.recipe for device in chosen)
            planned = [
                SharedUpdate(store, text, [d for d in chosen if d.recipe == text], seed) for text in recipes
            ]
        updates = []
        with (
            cluster(None if ray is True else ray) if ray else nullcontext() as workers,
            progress_bar("Training", len(planned)) as advance,
        ):
            for update in carry_out(planned, workers):
                updates.append(update)
                advance(len(updates), update.device)
        return sorted(updates, key=lambda update: update.device)

    def evaluate(
        self,
        device: str,
        log: str | Path,
        *,
        column: Names = None,
        device_column: str | None = None,
        plot: str | Path | None = None,
    ) -> Any:
        """Run the device's exported policy on a log, beside the shared policy and its task's baselines."""
        known = self._store.device(device)
        columns = read_own(Path(log), known, _listed(column), device_column)
        return evaluate_device(self._store, known, Path(log), columns, Path(plot) if plot else None)

    def sync(
        self, devices: Sequence[str] = (), *, stage: float | None = None, force: bool = False, key: Key = None
    ) -> list[Synced]:
        """Stream to the boards of these devices, or of all, and bench them.

        With `stage`, that share of those that are due goes first, and a failure stops the rest.
        `key` signs for locked boards, and each signature is for one chip.
        """
        if stage is not None and not 0 < stage <= 1:
            raise InputError(
                f"--stage is a share of the devices, such as 10% or 0.1, and cannot be {stage:g}."
            )
        courier, chosen = Courier(self.folder, force, signer_for(key)), self._store.chosen(devices)
        return roll_out(courier, chosen, stage) if stage else visit(chosen, courier.sync)

    def rollback(self, device: str, *, pin: bool = False, key: Key = None) -> Synced:
        """Give a device the policy that it had before, and stream that to its board if it has a port."""
        courier = Courier(self.folder, signer=signer_for(key))
        operations.roll_back(self._store, self._store.device(device), pin)
        return courier.sync(self._store.device(device))

    def pin(self, device: str) -> DeviceStatus:
        """Keep a device on its policy. Its readings are still stored, but it is not trained."""
        return self._set_pin(device, True)

    def unpin(self, device: str) -> DeviceStatus:
        return self._set_pin(device, False)

    def status(
        self, devices: Sequence[str] = (), *, offline: bool = False, report: str | Path | None = None
    ) -> list[DeviceStatus]:
        """Of these devices, or all. Unless `offline`, a board is asked before it is called current."""
        store = self._store
        if not offline:
            delivered = [
                d for d in store.chosen(devices) if d.policy_id and d.synced_policy_id == d.policy_id
            ]
            visit([d for d in delivered if d.port and not is_mqtt(d.port)], Courier(self.folder).ask)
        listed = statuses(store, store.chosen(devices), 2**31 if devices else _GATES_IN_A_LIST)
        if report:
            write_fleet_page(Path(report), self.folder.resolve().name, listed)
        return listed

    def serve(
        self,
        lines: Iterable[str],
        *,
        board: str | Path = DEFAULT_BOARD,
        recipe: str | Path = DEFAULT_RECIPE,
        retrain_minutes: int = 360,
        column: Names = None,
        fields: Mapping[str, str] | None = None,
        key: Key = None,
        mqtt: str | None = None,
        stop: Event | None = None,
    ) -> Served:
        """Store reports, in JSON, one to a line, while another process retrains and streams.

        `board` and `recipe` are for devices that are new. `fields` gives the dotted path to the "device", the
        "time", an object of "values" or any one column. Once the lines end, updates that are due finish.

        With `mqtt`, it then takes reports from that broker, and answers each device that wakes, until it is
        interrupted or `stop` is set. `key` signs for locked boards.
        """
        courier = Courier(self.folder, signer=signer_for(key))
        address = Address.of(mqtt, may_match_many=True) if mqtt else None
        start = self._newcomer(board, None if recipe == DEFAULT_RECIPE else recipe)
        reports = Reports(self._store, start, fields or {}, _listed(column))
        with retraining(self._store, reports, retrain_minutes, key):
            serve_lines(self._store, reports, lines)
            if address:
                serve_broker(self._store, reports, address, courier, stop or Event())
        return reports.served

    def export(self, device: str, out: str | Path) -> Bundle:
        """Write the device's policy to `out`/policy as PolicySaver does, and take that down the ladder."""
        return export_device(self._store, self._store.device(device), Path(out))

    @cached_property
    def _store(self) -> Store:
        return Store(self.folder)

    def _created_store(self) -> Store:
        Store(self.folder, create=True).close()
        return self._store

    def _newcomer(self, board: str | Path | None, recipe: str | Path | None) -> Newcomer:
        target, text = (
            Target(load_board(board or DEFAULT_BOARD), ""),
            load_fleet_recipe(recipe) if recipe else None,
        )
        store = self._created_store()
        return newcomer(store, target, text or usual_recipe(store))

    def _set_pin(self, name: str, is_pinned: bool) -> DeviceStatus:
        with self._store.transaction():
            device = self._store.device(name)
            policy_of(device)
            self._store.update(device, pinned=is_pinned, revision=device.revision + 1)
        return self._status_of(name)

    def _status_of(self, name: str) -> DeviceStatus:
        return self.status([name], offline=True)[0]


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())
