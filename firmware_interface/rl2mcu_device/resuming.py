"""Where a stream that was cut short can carry on."""

import struct
import zlib
from collections.abc import Callable

from rl2mcu_device.image import SLOT_OVERHEAD
from rl2mcu_device.wire import REPLY_PAYLOAD, ActiveEnd


def resume_offset(image: bytes, update: ActiveEnd, sector: int, survey: Callable[[bytes], bytes]) -> int:
    """In the spare slot, or 0 to start afresh. `survey` sends that request, and gives its reply."""
    received = update.update_written - SLOT_OVERHEAD
    if 0 < received <= len(image) and zlib.crc32(image[:received]) == update.update_crc:
        return int(update.update_written)
    size = SLOT_OVERHEAD + len(image)
    if not sector or size <= sector or received > 0:
        return 0
    # The commit record must still be erased. Flash reads as ones then, and a file as zeros.
    slots, offset = [bytes([erased]) * SLOT_OVERHEAD + image for erased in (0xFF, 0)], 0
    # The last sector is always sent again, so that a slot is never taken to be complete.
    while crcs := survey(struct.pack("<2I", offset, size - 1)):
        for (crc,) in struct.iter_unpack("<I", crcs[: len(crcs) // 4 * 4]):
            if offset + sector >= size or all(
                zlib.crc32(slot[offset : offset + sector]) != crc for slot in slots
            ):
                return offset
            offset += sector
        if len(crcs) < REPLY_PAYLOAD:
            break
    return offset
