"""What the device library takes on Arm, beside its kernels and the policy."""

import re

from elftools.elf.elffile import ELFFile

from rl2mcu_device.boards import load_board
from rl2mcu_device.kernels import kernel_source, kernels_for
from rl2mcu_device.runtime import write_runtime
from rl2mcu_device.toolchain import find_toolchain

_CALLERS_RAM = "rl2mcu_device device; rl2mcu_config config;\n"


def runtime_size(board_name, folder, **options):
    """Flash, RAM with the caller's two structs, and stack, built as a board's firmware is.

    The kernels' bodies are made external. Their tables, bounds rules and dispatcher all count.
    """
    board = load_board(board_name)
    source, kernels = write_runtime(folder, board.packings, **options), kernels_for(board.packings)
    declared = "".join(f"void rl_{kernel.name}(const void *, rl_rom, uint8_t *);\n" for kernel in kernels)
    source.write_text(
        source.read_text().replace(kernel_source(kernels), kernel_source(()) + declared) + _CALLERS_RAM
    )
    find_toolchain(board.cpu, "gcc").run("-c", "-fcallgraph-info=su", source, "-o", folder / "rl2mcu.o")
    with (folder / "rl2mcu.o").open("rb") as stream:
        sizes = {s.name: s["sh_size"] for s in ELFFile(stream).iter_sections() if s["sh_flags"] & 2}
    return sum(sizes.values()) - sizes[".bss"], sizes[".bss"] + sizes[".data"], _stack(folder / "rl2mcu.ci")


def _stack(call_graph):
    """The deepest chain of the library's own frames. A kernel or a callback adds its own."""
    text = call_graph.read_text()
    frames = {
        name: int(size) for name, size in re.findall(r'title: "([^"]+)" label: "[^"]*?(\d+) bytes', text)
    }
    calls = re.findall(r'sourcename: "([^"]+)" targetname: "([^"]+)"', text)

    def deepest(function):
        return frames.get(function, 0) + max((deepest(to) for at, to in calls if at == function), default=0)

    return max(map(deepest, frames))
