"""Build a library board's example for this computer, against the stand-ins in tests/library/stand_ins."""

import csv
import hashlib
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from rl2mcu_device.emulators.line import serial_line
from support import need

STAND_INS = Path(__file__).parents[1] / "library" / "stand_ins"
PROGRAM_END = 0x5_0123
FLASH_BYTES = {"teensy": 8 << 20, "esp32": 4 << 20, "mbed": 1 << 20, "renesas": 4096, "crazyflie": 4096}
CORE_MACROS = {
    "teensy": ("ARDUINO_TEENSY41", "TEENSYDUINO", "__IMXRT1062__", "CLOCK_HZ=600000000"),
    "esp32": ("ESP_PLATFORM", "CLOCK_HZ=240000000", "IDF_MAJOR=5"),
    "mbed": ("ARDUINO_ARCH_MBED", "NRF52840_XXAA", "CLOCK_HZ=64000000"),
    "renesas": ("ARDUINO_ARCH_RENESAS", "CLOCK_HZ=48000000"),
}
_CRAZYFLIE_HEADERS = ("FreeRTOS", "task", "app", "controller", "controller_pid", "param", "uart2")
_STRICT = ("-Wall", "-Wextra", "-Wdouble-promotion", "-Werror")


def partitions(path):
    """By name: the type, the offset and the size."""
    lines = (line for line in path.read_text().splitlines() if not line.startswith("#"))
    rows = csv.reader(lines, skipinitialspace=True)
    return {name: (kind, int(offset, 0), int(size, 0)) for name, kind, _, offset, size, _ in rows}


class Workshop:
    """Keeps each object file, since most packages have the same device library."""

    def __init__(self, folder):
        if sys.platform != "linux":
            pytest.skip("The stand-ins map flash at fixed addresses.")
        need("gcc", "g++")
        self._folder = folder
        for name in _CRAZYFLIE_HEADERS:
            (folder / f"{name}.h").write_text('#include "crazyflie.h"\n')

    def build(self, package, platform, *macros, example="sketch", program_end=PROGRAM_END, table=None):
        examples, source = package.folder / "examples", package.folder / "src"
        objects = [self._object(STAND_INS / "chip.c")]
        for file in source.glob("*.c"):
            objects.append(self._object(file, *["-finstrument-functions"] * (file.stem != "rl2mcu")))
        flags = [f"-I{each}" for each in (source, STAND_INS, self._folder)]
        if platform == "crazyflie":
            objects.append(self._object(STAND_INS / "crazyflie.c"))
            command = ["gcc", "-std=gnu11", *flags, *_STRICT, examples / "crazyflie" / "policy_controller.c"]
        else:
            macros = dict(each.partition("=")[::2] for each in (*CORE_MACROS[platform], *macros))
            macros |= {"ARDUINO": 10819, "PROGRAM_END": program_end}
            if platform == "esp32":
                macros["PARTITIONS"] = ",".join(
                    f'{{"{name}",ESP_PARTITION_TYPE_{kind.upper()},{offset},{size}}}'
                    for name, (kind, offset, size) in (
                        table or partitions(examples / example / "partitions.csv")
                    ).items()
                )
            flags += [f"-D{name}={value or 1}" for name, value in macros.items()]
            sketch = examples / example / f"{example}.ino"
            command = [
                "g++",
                "-std=gnu++11",
                *flags,
                *_STRICT,
                STAND_INS / "arduino.cpp",
                "-x",
                "c++",
                sketch,
                "-x",
                "none",
            ]
        program = package.folder.with_suffix(".elf")
        _run(
            *command,
            *objects,
            "-no-pie",
            "-fno-pie",
            f"-Wl,--defsym=_flashimagelen={program_end}",
            "-o",
            program,
        )
        return program

    def _object(self, file, *flags):
        texts = b"".join(path.read_bytes() for path in sorted(file.parent.glob(f"{file.stem}.[ch]")))
        out = self._folder / f"{hashlib.sha256(texts).hexdigest()}.o"
        if not out.exists():
            _run("gcc", "-c", *flags, file, "-o", out)
        return out


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def used_flash(path, platform):
    """Nothing in it is erased, so any write shows."""
    content = np.random.default_rng(0).integers(255, size=FLASH_BYTES[platform], dtype=np.uint8)
    content.tofile(path)
    return content


@contextmanager
def switched_on(program, flash):
    with serial_line([program, flash], "the example") as line:
        yield line.port
