"""The C that a task adds to a bundle: NAME.h for the firmware, and perhaps NAME_node.cpp for an example."""

import re
from collections.abc import Iterable
from pathlib import Path

from rl2mcu.envs.send_interval import firmware

NODE = "_node.cpp"
FIRST_HEADERS = (firmware.HEADER,)
"""All that the first release could add."""


def task_files_among(names: Iterable[str]) -> list[str]:
    pattern = rf"(?!policy\.h|board\.h|keys\.h|pico\.h)[a-z]\w*(\.h|{NODE})"
    return [name for name in names if re.fullmatch(pattern, name, re.ASCII)]


def unlisted_task_files(bundle: Path) -> list[str]:
    """Those of a bundle from before there were lists of checksums, when there was one task."""
    header = bundle / firmware.HEADER
    return [header.name] * (header.is_file() and firmware.is_header(header.read_bytes()))


def with_examples(files: dict[str, bytes]) -> dict[str, bytes]:
    """The first release kept its one task's example out of the bundle."""
    is_older = firmware.is_header(files.get(firmware.HEADER, b""))
    return ({firmware.NODE: firmware.node_text().encode()} if is_older else {}) | files
