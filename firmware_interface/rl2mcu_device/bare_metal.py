"""A Target for a microcontroller whose port needs no vendor's SDK."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path

from rl2mcu_device.board import BAUD_TOLERANCE
from rl2mcu_device.elf import Elf, intel_hex, read_elf
from rl2mcu_device.errors import check_among
from rl2mcu_device.target import Footprint, Target
from rl2mcu_device.toolchain import Toolchain

MHZ = 1_000_000

_LEAST_STACK_BYTES = 128
_VERIFIER_STACK_BYTES = 1536
_MEMORY = ("flash_start", "flash_bytes", "ram_start", "ram_bytes")


class BareMetal(Target, ABC):
    """It starts in bare.c, and firmware.ld lays it out. A family's folder may have its own of either."""

    clocks: range
    """The rates that the port can run the CPU at."""
    flash = range(2**32)
    """The addresses that the port can use."""
    uarts: tuple[int, ...] = (0,)
    pins: tuple[str, ...] = ()
    """The pins' names, in the order that the port numbers them. Empty where the UART fixes its pins."""

    @abstractmethod
    def nearest_baud(self) -> float:
        """The rate that the port's UART really runs at."""

    def divided(self, hz: float, least: int, most: int) -> float:
        """`nearest_baud`, for a UART that divides its clock by a whole number."""
        return hz / min(most, max(least, round(hz / self.board.baud)))

    def check(self, keys: Collection[str]) -> None:
        super().check(keys)
        board, clocks, flash = self.board, self.clocks, self.flash
        needed = ["clock_hz", "flash_bytes", "ram_bytes", *(("tx_pin", "rx_pin") if self.pins else ())]
        if missing := [key for key in needed if key not in keys]:
            raise ValueError(f"a board of the {self.name} family needs {', '.join(missing)}.")
        self.check_memory(keys)
        if board.stack_bytes < _LEAST_STACK_BYTES:
            raise ValueError(f"stack_bytes must be at least {_LEAST_STACK_BYTES}.")
        if board.clock_hz not in clocks:
            more = f" to {clocks[-1]:_} in steps of {clocks.step:_}" if clocks[1:] else ""
            raise ValueError(f"clock_hz must be {clocks[0]:_}{more} in the {self.name} family.")
        if board.flash_start not in flash or board.flash_start + (board.flash_bytes or 0) - 1 not in flash:
            raise ValueError(f"flash_start and flash_bytes must lie within {flash[0]:#x} to {flash[-1]:#x}.")
        check_among(f"{self.name} uart", [str(board.uart)], [str(uart) for uart in self.uarts])
        self.check_pins()
        if abs((nearest := self.nearest_baud()) / board.baud - 1) > BAUD_TOLERANCE:
            raise ValueError(f"the nearest that this UART comes to baud = {board.baud} is {nearest:.0f}.")

    def check_memory(self, keys: Collection[str]) -> None:
        if "ram_start" not in keys:
            raise ValueError(f"a board of the {self.name} family needs ram_start.")
        for key, multiple in (dict.fromkeys(_MEMORY, 1024) | {"stack_bytes": 8}).items():
            if getattr(self.board, key) % multiple:
                raise ValueError(f"{key} must be a multiple of {multiple}.")

    def check_pins(self) -> None:
        pins, given = self.pins, (self.board.tx_pin, self.board.rx_pin)
        if not pins and any(given):
            raise ValueError(f"the {self.name} family's UART has fixed pins. Leave tx_pin and rx_pin out.")
        if pins and (wrong := [pin for pin in given if pin not in pins]):
            raise ValueError(
                f"there is no pin {wrong[0]!r}. The {self.name} family's are {pins[0]} to {pins[-1]}."
            )
        if pins and given[0] == given[1]:
            raise ValueError("tx_pin and rx_pin are the same pin.")

    def settings(self) -> dict[str, int]:
        numbers = {key: getattr(self.board, key) for key in (*_MEMORY, "stack_bytes", "uart", "baud")}
        numbers |= {
            key: self.pins.index(getattr(self.board, key)) for key in ("tx_pin", "rx_pin") if self.pins
        }
        numbers["stack_bytes"] += _VERIFIER_STACK_BYTES * self.is_locked
        own = {f"BOARD_{key.upper()}": number for key, number in numbers.items()}
        return super().settings() | own | self.flash_plan()

    def flash_plan(self) -> dict[str, int]:
        """A locked firmware keeps its version in the last two sectors, which stay put when it grows."""
        end = self.board.flash_start + (self.board.flash_bytes or 0)
        if not self.is_locked:
            return {"CODE_ALIGNMENT": 1, "SLOTS_END": end}
        end -= end % self.page_bytes + 2 * self.page_bytes
        return {
            "CODE_ALIGNMENT": 1,
            "SLOTS_END": end,
            "VERSIONS_START": end,
            "VERSION_SECTOR_BYTES": self.page_bytes,
        }

    def build(self, toolchain: Toolchain, sources: Path, out: Path) -> Footprint:
        startup = ("bare", "cortex_m") if toolchain.cpu.architecture == "arm" else ("bare",)
        settings = "".join(f"{name} = {value:#x};\n" for name, value in self.settings().items())
        (script := sources / "board.ld").write_text(settings + (sources / "firmware.ld").read_text())
        objects = self.compile(toolchain, sources, *startup)
        program, size = self.link(
            toolchain, objects, out, self.board.ram_start, "-T", str(script), "-Wl,-e,reset"
        )
        half = max(0, program.symbols["flash_end"] - program.symbols["free_flash_start"]) // 2
        return size._replace(slot_bytes=half - half % self.page_bytes) if self.storage == "flash" else size

    def seal(self, elf: Path) -> None:
        """Add what a boot ROM wants and a linker cannot work out, such as a checksum."""

    def link(
        self, toolchain: Toolchain, objects: list[Path], out: Path, ram_start: int, *placement: str
    ) -> tuple[Elf, Footprint]:
        """Write the ELF, and its flash as firmware.bin and firmware.hex. `ram_start` is as the ELF counts."""
        toolchain.link(objects, out / "firmware.elf", [*placement, "-Wl,-u,firmware_stamp"])
        self.seal(out / "firmware.elf")
        program, start = read_elf(out / "firmware.elf"), self.board.flash_start
        (out / "firmware.bin").write_bytes(image := program.flash_image(start))
        (out / "firmware.hex").write_text(intel_hex(image, start), newline="\n")
        variables = sum(
            segment.memory_bytes for segment in program.segments if segment.run_address >= ram_start
        )
        return program, Footprint(len(image), variables + self.settings()["BOARD_STACK_BYTES"])
