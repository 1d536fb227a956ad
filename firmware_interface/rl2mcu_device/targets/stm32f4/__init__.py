"""ST's STM32F4s with one bank of flash, which share a port."""

from rl2mcu_device.bare_metal import MHZ
from rl2mcu_device.emulators.start import Emulator, Qemu, Unicorn
from rl2mcu_device.flashers import Drive, Flasher, OpenOcd
from rl2mcu_device.targets.stm32 import FLASH_START, DfuUtil, StLinkDrive, Stm32, Stm32flash

_SMALL_SECTOR_BYTES = 16 * 1024


def _up_to(mhz: int) -> range:
    return range(24 * MHZ, mhz * MHZ + 1, MHZ)


class OnUnicorn(Unicorn):
    chip = f"{__name__}.model:Stm32f4"


class Netduino(Qemu):
    # The port times a step with the DWT, which QEMU does not have.
    first_uart, counts = 1, None


class Stm32f4(Stm32):
    """The F405 and F407. A slower F4 works as one too, if its board file keeps within its limits."""

    name, cpus, clocks = "stm32f4", ("cortex-m4f",), _up_to(168)
    flash = range(FLASH_START, 0x0810_0000)
    emulators: tuple[type[Emulator], ...] = (OnUnicorn, Netduino)
    flashers: tuple[type[Flasher], ...] = (Stm32flash, OpenOcd, Drive, DfuUtil)

    def nearest_baud(self) -> float:
        return self.divided(self.board.clock_hz / (4 if self.board.clock_hz > 84 * MHZ else 2), 16, 65535)

    def flash_plan(self) -> dict[str, int]:
        """Two sectors of 128 KiB could not be spared, so the code starts at 64 KiB, after two small ones."""
        if not (self.is_locked and self.board.flash_start == FLASH_START):
            return super().flash_plan()
        return {
            "CODE_ALIGNMENT": 4 * _SMALL_SECTOR_BYTES,
            "SLOTS_END": FLASH_START + (self.board.flash_bytes or 0),
            "VERSIONS_START": FLASH_START + _SMALL_SECTOR_BYTES,
            "VERSION_SECTOR_BYTES": _SMALL_SECTOR_BYTES,
        }

    def flash_timing(self) -> dict[str, int | str]:
        # RM0090, from 2.7 V: a wait state for each 30 MHz, and 64 lines of 128 bits for code and 8 for data.
        return {
            "flash_wait_states": (self.board.clock_hz // MHZ - 1) // 30,
            "flash_line_bytes": 16,
            "instruction_cache_bytes": 1024,
            "data_cache": "separate",
        }


class _HalfMegabyte(Stm32f4):
    flash = range(FLASH_START, 0x0808_0000)
    emulators, flashers = (OnUnicorn,), (Stm32flash, OpenOcd, StLinkDrive, DfuUtil)


class Stm32f401(_HalfMegabyte):
    name, clocks, uarts = "stm32f401", _up_to(84), (1, 2)


class Stm32f411(_HalfMegabyte):
    name, clocks, uarts = "stm32f411", _up_to(100), (1, 2)


class Stm32f446(_HalfMegabyte):
    name, clocks = "stm32f446", _up_to(180)


TARGETS = (Stm32f4, Stm32f401, Stm32f411, Stm32f446)
