"""Write a bundle as one library that Arduino, PlatformIO and CMake all accept."""

import re
import shutil
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from rl2mcu.deploy.library_board import board_files, memory_of
from rl2mcu.envs.task_files import FIRST_HEADERS, NODE, with_examples
from rl2mcu.export.bundle import Bundle, open_compiled
from rl2mcu.export.trust import keys_for
from rl2mcu.folders import is_vacant, read_checksums, writing
from rl2mcu.templating import templates_of
from rl2mcu_device.errors import CheckError, InputError
from rl2mcu_device.image import SLOT_OVERHEAD, read_header
from rl2mcu_device.keys import KeyFiles
from rl2mcu_device.platforms import PLATFORMS
from rl2mcu_device.runtime import KEYS, VERIFIER, write_runtime

_TEMPLATES = templates_of("rl2mcu.deploy")
_FILES = {
    "library.properties": "library.properties",
    "library.json": "library.json",
    "CMakeLists.txt": "library.cmake",
    "zephyr/module.yml": "module.yml",
    "examples/sketch/sketch.ino": "sketch.cpp",
    "examples/platformio/platformio.ini": "platformio.ini",
    "examples/platformio/src/main.cpp": "sketch.cpp",
    "examples/cmake/CMakeLists.txt": "example.cmake",
    "examples/cmake/main.c": "example.c",
}
_WIRE_FILES = {
    "pico/rl2mcu_pico.h": "rl2mcu_pico.h",
    "pico/rl2mcu_pico.c": "rl2mcu_pico.c",
    "examples/pico/CMakeLists.txt": "pico_example.cmake",
    "examples/pico/main.c": "pico_example.c",
    "examples/mqtt/CMakeLists.txt": "mqtt_example.cmake",
    "examples/mqtt/main.c": "mqtt_example.c",
}
"""For a package with the wire."""
_MARK = "Written by `rl2mcu package`"
_MOST_EXAMPLE_SLOT_BYTES = 32 * 1024
_EXAMPLE_PERIOD = 0.02
"""In seconds, where no loop file gives one."""


@dataclass(frozen=True)
class Package:
    folder: Path
    name: str
    """Of the library, and of its CMake target."""
    headers: tuple[str, ...]


def package_bundle(
    bundle: Bundle | Path | str, out: Path | str, *, wire: bool = True, trust: KeyFiles = None
) -> Package:
    """Write the policy, the device side of the wire unless `wire` is false, and an example for each tool.

    The wire is locked to the public keys in `trust`, or else to those that the bundle was exported with.
    """
    bundle, out = open_compiled(bundle, "C to package", CheckError), Path(out)
    image, board = bundle.image, bundle.board
    if not (is_vacant(out) or _old_name(out) or "library.properties" in (read_checksums(out) or {})):
        raise InputError(f"{out} is not a package of ours, so it was left alone. Give --out a new folder.")
    if trust and not wire:
        raise InputError("--trust locks the wire, and --no-wire leaves that out. Give one of them.")
    name, keys = bundle.manifest.name, (keys_for(board, trust) or bundle.manifest.trusted_keys) * wire
    stem = _stem(name)
    stems = (stem, "rl2mcu") if wire else (stem,)
    task = with_examples(bundle.task_files())
    task_headers = {f"rl2mcu_{file}": text for file, text in task.items() if not file.endswith(NODE)}
    nodes = {Path(file).stem: text.decode() for file, text in task.items() if file.endswith(NODE)}
    package = Package(
        out, f"rl2mcu_{name}", (*(f"{stem}.h" for stem in stems), *[KEYS] * bool(keys), *task_headers)
    )
    values: dict[str, object] = {
        "mark": _MARK,
        "version": version("rl2mcu"),
        "package": package,
        "sources": " ".join([*(f"src/{stem}.c" for stem in stems), *[f"src/{VERIFIER}"] * bool(keys)]),
        "locked": bool(keys),
        "name": name,
        "NAME": name.upper(),
        "policy_id": read_header(image).policy_id.decode(),
        "wire": wire,
        "pico_board": "pico2" if board.family_name == "rp2350" else "pico",
        "board": board,
        "platformio": board.platform and PLATFORMS[board.platform].platformio,
        "stems": stems,
        "nodes": nodes,
        "period_us": round(1e6 * (bundle.manifest.observation.period or _EXAMPLE_PERIOD)),
        "baud": board.baud,
        "image_bytes": len(image),
        "slot_bytes": min(len(image) + SLOT_OVERHEAD, _MOST_EXAMPLE_SLOT_BYTES),
    }
    files = _FILES | (_WIRE_FILES if wire else {})
    files |= {f"examples/{node}/{node}.ino": "task_node.cpp" for node in nodes}
    preface = b""
    if board.platform:
        files = board_files(files, board.platform, stems)
        values |= {"memory": (memory := memory_of(bundle))}
        preface = _render("teensy_weights.c", values) * memory.keeps_weights_out_of_dtcm
    texts = {path: _render(template, values | {"path": Path(path)}) for path, template in files.items()}
    with writing(out, implied=_implied(out, texts)) as folder:
        (source := folder / "src").mkdir()
        shutil.copyfile((c_folder := bundle.c_folder) / "policy.h", source / f"{stem}.h")
        text = (c_folder / "policy.c").read_bytes()
        (source / f"{stem}.c").write_bytes(preface + text.replace(b'"policy.h"', f'"{stem}.h"'.encode(), 1))
        if wire:
            write_runtime(source, board.packings, keys, resumes=True)
        for header, content in task_headers.items():
            (source / header).write_bytes(content)
        for path, content in texts.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
    return package


def _render(template: str, values: dict[str, object]) -> bytes:
    return _TEMPLATES.get_template(f"{template}.jinja").render(values).encode()


def _old_name(out: Path) -> str | None:
    """Of the policy in the package that is there, if one is."""
    properties = out / "library.properties"
    text = properties.read_text(encoding="utf-8", errors="replace") if properties.is_file() else ""
    found = re.search(r"^name=rl2mcu_(\w+)", text, re.MULTILINE)
    return found[1] if found and _MARK in text else None


def _implied(out: Path, texts: dict[str, bytes]) -> list[str]:
    """Our files in a package with no list of checksums. Any text that differs may be the user's work."""
    if (name := _old_name(out)) is None:
        return []
    sources = [f"src/{stem}{suffix}" for stem in (_stem(name), "rl2mcu") for suffix in (".c", ".h")]
    same = [
        path for path, text in texts.items() if (out / path).is_file() and (out / path).read_bytes() == text
    ]
    headers = [f"src/rl2mcu_{name}" for name in FIRST_HEADERS]
    return [*sources, *headers, *same, "library.properties", "library.json"]


def _stem(name: str) -> str:
    """Two packages may share an include path, and a policy may be called math."""
    return name if name == "policy" else f"{name}_policy"
