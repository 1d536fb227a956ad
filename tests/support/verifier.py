"""Our Ed25519 verifier, on this computer and on an emulated chip."""

import ctypes
import tempfile
from functools import cache
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from rl2mcu_device.boards import load_board
from rl2mcu_device.elf import read_elf
from rl2mcu_device.emulators.machine import Machine
from rl2mcu_device.runtime import VERIFIER, write_runtime
from rl2mcu_device.toolchain import link_bare, load_host_library
from support.signing import trusting


def write_verifier(folder):
    return write_runtime(folder, (), trusting(1)).with_name(VERIFIER)


@cache
def _library():
    with tempfile.TemporaryDirectory() as folder:
        return load_host_library([write_verifier(Path(folder))])


def holds(key, signature, message):
    assert (len(key), len(signature)) == (32, 64)
    return not _library().rl2mcu_ed25519_verify(None, key, signature, message, ctypes.c_size_t(len(message)))


_CALLER = """#include "rl2mcu.h"
uint8_t given[96 + %d];
int check(size_t size) { return rl2mcu_ed25519_verify(NULL, given, given + 32, given + 96, size); }
"""


def cost_on(board, folder, sizes):
    """Its bytes of flash, with all that it links, and a Count for a message of each size."""
    cpu, key = load_board(board).cpu, Ed25519PrivateKey.from_private_bytes(bytes(32))
    (folder / "caller.c").write_text(_CALLER % max(sizes))
    sources = [write_verifier(folder), folder / "caller.c"]
    elf = link_bare(sources, cpu, folder / "verifier.elf", ["check", "given"], ["-Os"], toolchain="gcc")
    machine, counts = Machine(elf, cpu, in_cycles=True), []
    for size in sizes:
        message = (bytes(range(251)) * (size // 251 + 1))[:size]
        machine.write("given", key.public_key().public_bytes_raw() + key.sign(message) + message)
        counts.append(machine.call("check", size))
        assert counts[-1].result == 0
    return sum(len(segment.content) for segment in read_elf(elf).segments), counts
