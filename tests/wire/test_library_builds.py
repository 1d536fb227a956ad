"""The device library, as users' compilers meet it."""

import subprocess

import pytest

from rl2mcu_device.runtime import write_runtime
from support import need
from support.runtime_size import runtime_size
from support.signing import trusting


@pytest.mark.parametrize("board", ["microbit-v2", "microbit-v1"])
def test_runtime_takes_under_6_kib_of_flash_and_1_kib_of_ram(board, tmp_path):
    need("arm-none-eabi-gcc")
    flash, ram, stack = runtime_size(board, tmp_path)
    assert 2048 < flash < 6 * 1024
    assert 512 < ram < ram + stack < 1024
    assert flash < runtime_size(board, tmp_path, resumes=True)[0] < flash + 512


@pytest.mark.parametrize(
    ("streams", "keys"), [(0, ()), (1, ()), (1, trusting(1, 2))], ids=["lean", "open", "locked"]
)
def test_library_is_strict_c99(streams, keys, tmp_path):
    need("clang")
    flags = [
        "-std=c99",
        "-Wall",
        "-Wextra",
        "-Wpedantic",
        "-Wshadow",
        "-Werror",
        f"-DRL2MCU_STREAMS={streams}",
    ]
    write_runtime(tmp_path, (), keys)
    subprocess.run(["clang", "-c", *flags, *tmp_path.glob("*.c")], cwd=tmp_path, check=True)
