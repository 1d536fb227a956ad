"""The wire's requests, results and records. The device library's C declarations are made from these."""

import zlib
from collections.abc import Iterable
from ctypes import LittleEndianStructure, c_char, c_int32, c_uint8, c_uint16, c_uint32, sizeof
from enum import IntEnum

from rl2mcu_device.kernels import KERNELS, Kernel

WIRE_VERSION = 1
REPLY_BIT = 0x80
REPLY_PAYLOAD = 128
"""The most data in a reply. It keeps a reply to one COBS block, which the device encodes in place."""

KEY_ID_SIZE, MOST_KEYS = 4, 2
"""A key's id is the start of it. It only says which key to try."""

PolicyId = c_char * 16
Version = c_uint32 * 2
"""64 bits, which may lie at any multiple of 4."""
KernelSet = c_uint8 * 32
"""A bit for each opcode, lowest first."""


class Request(IntEnum):
    HELLO = 1
    STATUS = 2
    RESET = 3
    STEP = 4
    FETCH = 5
    CHECKSUM = 6
    BEGIN = 7
    WRITE = 8
    COMMIT = 9
    ROLLBACK = 10
    RESUME = 11
    SURVEY = 12


class Result(IntEnum):
    OK = 0
    DAMAGED_FRAME = 1
    NO_SESSION = 2
    UNKNOWN_REQUEST = 3
    BAD_REQUEST = 4
    NO_EPISODE = 5
    NO_SLOTS = 6
    OTHER_FORMAT = 7
    TOO_BIG_FOR_SLOT = 8
    TOO_BIG_FOR_RAM = 9
    MISSING_KERNEL = 10
    LAYOUT_IS_PINNED = 11
    BAD_DIGEST = 12
    BAD_IMAGE = 13
    WRONG_ACTION = 14
    FLASH_FAILED = 15
    NOTHING_BEFORE = 16
    UNSIGNED = 17
    OTHER_KEY = 18
    BAD_SIGNATURE = 19
    OTHER_CHIP = 20
    OLD_VERSION = 21
    OTHER_POLICY = 22


class Head(LittleEndianStructure):
    """What every frame begins with."""

    _fields_ = (("request", c_uint8), ("result", c_uint8), ("sequence", c_uint16))


class Greeting(LittleEndianStructure):
    """The reply to HELLO: what stays the same until the board is flashed."""

    _fields_ = (
        ("wire_version", c_uint16),
        ("payload_size", c_uint16),
        ("image_version", c_uint8),
        ("outlives_reset", c_uint8),
        ("pin_layout", c_uint8),
        ("chip_id_size", c_uint8),
        ("slot_size", c_uint32),
        ("ram_size", c_uint32),
        ("ticks_per_second", c_uint32),
        ("tick_unit", c_char * 12),
        ("board", c_char * 32),
        ("chip_id", c_uint8 * 16),
        ("kernels", KernelSet),
    )


class GreetingEnd(LittleEndianStructure):
    """What a firmware that can resume a stream adds to its Greeting."""

    _fields_ = (
        ("sector_size", c_uint32),
        ("resumes", c_uint16),
        ("locked", c_uint8),
        ("key_count", c_uint8),
        ("key_ids", c_uint8 * (KEY_ID_SIZE * MOST_KEYS)),
    )


class Active(LittleEndianStructure):
    """The reply to STATUS: the policy that answers now."""

    _fields_ = (
        ("policy_id", PolicyId),
        ("previous_id", PolicyId),
        ("flashed_id", PolicyId),
        ("layout_digest", c_uint32),
        ("observation_size", c_uint32),
        ("action_size", c_uint32),
        ("state_size", c_uint32),
        ("ram_used", c_uint32),
        ("stack_used", c_uint32),
        ("action_is_float", c_uint16),
        ("streamed", c_uint16),
    )


class ActiveEnd(LittleEndianStructure):
    """What a firmware that can resume a stream adds to its Active."""

    _fields_ = (("update_written", c_uint32), ("update_crc", c_uint32), ("version", Version))


class Outcome(LittleEndianStructure):
    """The reply to the STEP that completes an observation. The start of the action follows it."""

    _fields_ = (("code", c_int32), ("ticks", c_uint32))


def kernel_bits(kernels: Iterable[Kernel]) -> bytes:
    return sum({1 << kernel.opcode for kernel in kernels}).to_bytes(sizeof(KernelSet), "little")


def kernel_names(bits: bytes) -> tuple[str, ...]:
    names = {kernel.opcode: kernel.name for kernel in KERNELS.values()}
    opcodes = [opcode for opcode in range(8 * len(bits)) if bits[opcode // 8] >> opcode % 8 & 1]
    return tuple(names.get(opcode, f"opcode {opcode}") for opcode in opcodes)


def encode_frame(body: bytes) -> bytes:
    """The first zero ends whatever noise came before."""
    return b"\0" + cobs_encode(body + zlib.crc32(body).to_bytes(4, "little")) + b"\0"


def decode_frame(encoded: bytes) -> bytes | None:
    """The head and data of what lay between two zeros, or None if it is damaged."""
    frame = cobs_decode(encoded) or b""
    body = frame[:-4]
    return body if len(body) >= 4 and zlib.crc32(body).to_bytes(4, "little") == frame[-4:] else None


def cobs_encode(content: bytes) -> bytes:
    """Each run between zeros follows a byte that counts it. The `cobs` package would need a C compiler."""
    encoded = bytearray()
    for run in content.split(b"\0"):
        for at in range(0, len(run) + 1, 254):
            block = run[at : at + 254]
            encoded += bytes([len(block) + 1]) + block
    # A full block has no zero after it, so at the very end it needs no empty one.
    return bytes(encoded[:-1] if run and not block else encoded)


def cobs_decode(encoded: bytes) -> bytes | None:
    """None if a count runs past the end."""
    content, at = bytearray(), 0
    while at < len(encoded):
        count = encoded[at]
        if not count or at + count > len(encoded):
            return None
        content += encoded[at + 1 : at + count]
        at += count
        if count < 255 and at < len(encoded):
            content.append(0)
    return bytes(content)
