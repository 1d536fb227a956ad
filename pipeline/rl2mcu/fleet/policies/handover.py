"""A device's policy as a PolicySaver folder, and the bundle that the ladder makes of it."""

import shutil
from pathlib import Path

import numpy as np

from rl2mcu.export.bundle import Bundle, check_replaceable, is_bundle, open_compiled
from rl2mcu.export.policy import export_policy
from rl2mcu.export.trust import lock_bundle
from rl2mcu.fleet.policies.bundles import add_files, bundle_of, member_of, policy_of
from rl2mcu.fleet.policies.weights import restored
from rl2mcu.fleet.store.database import Store
from rl2mcu.fleet.store.records import Device
from rl2mcu.folders import SAVED_POLICY_FILES, read_checksums, writing
from rl2mcu.layout import layout_digest
from rl2mcu.progress import log
from rl2mcu_device.scratch import scratch_folder


def export_device(store: Store, device: Device, out: Path) -> Bundle:
    check_replaceable(out)
    was_ours = is_bundle(out) and read_checksums(out) is None and Bundle.open(out).manifest.source == "policy"
    policy, current = policy_of(device), bundle_of(store.folder, device)
    run, learner = restored(store.folder / policy.folder, [member_of(current)])
    from rl2mcu.train.learners.saving import saved_order

    observations, actions = current.vectors()
    with scratch_folder() as scratch:
        saved, frames = scratch / "policy", observations[:, None].repeat(run.task.frames, axis=1)
        learner.save(saved, run.encoder, run.task.stacked(frames))
        # The ladder's reading is held to the actions of the policy that the device runs.
        np.save(scratch / "actions.npy", actions[:, saved_order(current.manifest.action)])
        bundle = export_policy(
            saved,
            out,
            board=current.folder / "board.toml",
            observations=saved / "observations.npy",
            expect=scratch / "actions.npy",
        )
        with writing(out / "policy", implied=SAVED_POLICY_FILES * was_ours) as staged:
            shutil.copytree(saved, staged, dirs_exist_ok=True)
    bundle = lock_bundle(open_compiled(bundle, "C"), tuple(device.trust.split()))
    if (
        len({layout_digest(each.manifest.observation, each.manifest.action) for each in (bundle, current)})
        > 1
    ):
        log.warning(
            "TensorFlow sorts a Dict by its keys, so this bundle's layout is not that of the fleet's. "
            "Flash a board of the fleet from %s.",
            current.folder,
        )
        return bundle
    add_files(bundle, current.task_files())
    with store.transaction():
        store.add_exports([(bundle.manifest.policy_id, policy.constants)])
    return bundle
