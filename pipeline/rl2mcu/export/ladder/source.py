"""Find out what a path holds, and refuse what we can before TensorFlow is started."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rl2mcu.export.ladder.keras_file import keras_generation
from rl2mcu.folders import GRAPH_FILES
from rl2mcu.limits import check_policy_bytes
from rl2mcu.readers.opening import first_bytes
from rl2mcu_device.errors import InputError

_DEPTHS_SEARCHED = ("*", "*/*", "*/*/*")
_LISTED = 20


@dataclass(frozen=True)
class TensorFlowSource:
    path: Path
    keras: Literal[2, 3] | None
    """Which Keras wrote it, or None for a SavedModel."""
    signature: str | None = None
    """The one that the user chose, of a SavedModel."""


def find_source(path: Path, signature: str | None = None) -> TensorFlowSource:
    path = path.absolute()
    if path.name in GRAPH_FILES and path.is_file():
        path = path.parent
    if not path.is_dir():
        return TensorFlowSource(path, keras_generation(path))
    folder = _only_saved_model(path)
    parts = [*folder.glob("saved_model.pb*"), *folder.glob("variables/variables.*")]
    check_policy_bytes(folder.name, sum(part.stat().st_size for part in parts))
    for part in parts:
        if part.stat().st_size:
            first_bytes(part)
    return TensorFlowSource(folder, None, signature)


def _only_saved_model(folder: Path) -> Path:
    if any((folder / name).is_file() for name in GRAPH_FILES):
        return folder
    patterns = [f"{depth}/{name}" for depth in _DEPTHS_SEARCHED for name in GRAPH_FILES]
    found = sorted({graph.parent for pattern in patterns for graph in folder.glob(pattern)})
    if len(found) == 1:
        return found[0]
    if found:
        listed = "".join(f"\n  {each}" for each in found[:_LISTED])
        more = f"\n  and {len(found) - _LISTED} more" if len(found) > _LISTED else ""
        raise InputError(f"{folder.name} holds {len(found)} saved policies. Name one of them:{listed}{more}")
    if any(folder.glob("*.index")):
        raise InputError(
            f"{folder} is a TensorFlow checkpoint, which holds weights but no network.\n"
            "  Restore it, then save the policy whole: PolicySaver(agent.policy).save(FOLDER)"
        )
    raise InputError(
        f"{folder} is a folder with no saved_model.pb in it. Name a policy's own folder or file."
    )
