"""Tell what a policy file is from its contents, and hand it to its reader."""

import zipfile
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Literal

from rl2mcu.folders import GRAPH_FILES
from rl2mcu.readers.checkpoints import read_checkpoint, read_rltools
from rl2mcu.readers.checkpoints.files import holds_weights
from rl2mcu.readers.checkpoints.rltools import is_rltools
from rl2mcu.readers.model import Companion, Model
from rl2mcu.readers.opening import first_bytes, open_archive
from rl2mcu.readers.options import NO_OPTIONS, ReadOptions
from rl2mcu.readers.sb3 import read_sb3
from rl2mcu.readers.sb3.vecnormalize import find_vecnormalize
from rl2mcu.readers.torch import read_pt2, read_torchscript
from rl2mcu_device.errors import InputError

Format = Literal["tensorflow", "tflite", "onnx", "sb3", "checkpoint", "rltools", "torchscript", "pt2"]

_WHAT_WE_READ = (
    "rl2mcu reads trainers' checkpoints; PyTorch, safetensors and Flax weights; TorchScript and .pt2;\n"
    "  Stable-Baselines3 .zip, .onnx, .tflite, .keras and .h5 files; and SavedModel folders."
)


def needs_ladder(path: Path) -> bool:
    """Whether only TensorFlow can load it, so that it must be converted first."""
    return format_of(path) == "tensorflow"


def read_model(path: Path, options: ReadOptions = NO_OPTIONS) -> Model:
    """Read a file that needs no ladder. A reader that brings a runtime is imported only when it is used."""
    match format_of(path):
        case "sb3":
            return read_sb3(path)
        case "checkpoint":
            return read_checkpoint(path, options)
        case "rltools":
            return read_rltools(path, options)
        case "torchscript":
            return read_torchscript(path, options)
        case "pt2":
            return read_pt2(path, options)
        case "onnx":
            from rl2mcu.readers.onnx import read_onnx

            # What was exported from Stable-Baselines3 often still lies beside its normaliser.
            found = find_vecnormalize(path)
            return replace(read_onnx(path), companion=Companion(found, None, is_own=False) if found else None)
        case "tflite":
            from rl2mcu.readers.tflite import read_tflite

            return read_tflite(path, options)
        case "tensorflow":
            raise InputError(f"{path} is a TensorFlow model, which must climb the export ladder first.")


def format_of(path: Path) -> Format:
    if path.is_dir():
        if any((path / name).exists() for name in ("_CHECKPOINT_METADATA", "_METADATA", "manifest.ocdbt")):
            raise InputError(
                f"{path} is an Orbax checkpoint, which we do not read. Load it, and save the parameters with "
                "brax.io.model.save_params or flax.serialization.to_bytes."
            )
        return "tensorflow"
    start = first_bytes(path)
    if path.name in GRAPH_FILES:
        return "tensorflow"
    if start.startswith(b"\x89HDF"):
        return "rltools" if is_rltools(path) else "tensorflow"
    if start[4:8] == b"TFL3":
        return "tflite"
    if start.startswith(b"PK"):
        with open_archive(path) as archive:
            return _archive_format(path, archive)
    if holds_weights(start):
        return "checkpoint"
    # ONNX has no magic number. Its first field is the IR version, which is small.
    if start[0] == 0x08 and start[1:2] < b"\x20":
        return "onnx"
    if start.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise InputError(f"{path} is a web page, not a policy. Download the raw file instead.")
    if path.suffix.lower() == ".onnx":
        return "onnx"
    raise InputError(f"{path} is damaged, or is not a policy.\n  {_WHAT_WE_READ}")


def _archive_format(path: Path, archive: zipfile.ZipFile) -> Format:
    names = {PurePosixPath(name).name for name in archive.namelist()}
    if "policy.pth" in names:
        return "sb3"
    if "config.json" in names and any(name.startswith("model.weights") for name in names):
        return "tensorflow"
    if names & {"archive_format", "serialized_exported_program.json"}:
        return "pt2"
    has_code = any("/code/" in name for name in archive.namelist())
    if {"data.pkl", "constants.pkl"} <= names or ("model.json" in names and has_code):
        return "torchscript"
    if "data.pkl" in names:
        return "checkpoint"
    if {"data", "parameters"} <= names:
        raise InputError(f"{path} is from Stable Baselines 2 (TensorFlow 1); we read Stable-Baselines3.")
    if policies := sorted(name for name in names if name.endswith((".zip", ".onnx", ".tflite", ".pb"))):
        raise InputError(f"{path} is not itself a policy, but holds {policies[0]}. Unpack it first.")
    raise InputError(f"{path} is a zip, but not a policy: it has no policy.pth.\n  {_WHAT_WE_READ}")
