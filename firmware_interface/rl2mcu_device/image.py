"""policy.img: a Program as data, which the dispatcher on a device checks and runs."""

import struct
import zlib
from ctypes import LittleEndianStructure, c_uint32, sizeof
from dataclasses import astuple, fields
from itertools import islice

from rl2mcu_device.errors import InputError
from rl2mcu_device.kernels import KERNELS, Frame
from rl2mcu_device.program import Call, Program
from rl2mcu_device.wire import KernelSet, PolicyId, kernel_bits

IMAGE_MAGIC = int.from_bytes(b"RLIM", "little")
IMAGE_VERSION = 1
SLOT_MAGIC = int.from_bytes(b"RLS1", "little")
LOCKED_SLOT_MAGIC = int.from_bytes(b"RLL1", "little")


class ImageHeader(LittleEndianStructure):
    """The calls, the weights and the built-in vectors follow it, in that order."""

    _fields_ = (
        ("magic", c_uint32),
        ("version", c_uint32),
        ("size", c_uint32),
        ("digest", c_uint32),
        ("policy_id", PolicyId),
        ("layout_digest", c_uint32),
        ("arena_size", c_uint32),
        *((field.name, c_uint32) for field in fields(Frame)),
        ("calls_size", c_uint32),
        ("weights_size", c_uint32),
        ("vector_count", c_uint32),
        ("kernels", KernelSet),
    )


class CommitRecord(LittleEndianStructure):
    """What a slot begins with. It is one unit of flash, and is written after the image that follows it."""

    _fields_ = (
        ("magic", c_uint32),
        ("generation", c_uint32),
        ("firmware_stamp", c_uint32),
        ("flashed_id", PolicyId),
        ("check", c_uint32),
    )


SLOT_OVERHEAD = sizeof(CommitRecord)
"""An image fits a slot that is this much larger."""

_DIGESTED_FROM = ImageHeader.policy_id.offset


def encode_image(program: Program, observations: bytes, actions: bytes) -> bytes:
    """Pack a program, with the first steps of an episode for the device to repeat before it commits.

    Observations are float32. Actions are as `policy_step` writes them: float32 or int32.
    """
    frame = program.frame
    steps = len(actions) // (4 * frame.action_size)
    assert steps and len(observations) == 4 * steps * frame.observation_size, "an observation for each action"
    words = [
        word for call in program.calls for word in (call.kernel.opcode, call.weights_at, *call.arguments)
    ]
    body = struct.pack(f"<{len(words)}I", *words) + program.weights + observations + actions
    body += bytes(-(sizeof(ImageHeader) + len(body)) % SLOT_OVERHEAD)
    header = ImageHeader(
        IMAGE_MAGIC,
        IMAGE_VERSION,
        sizeof(ImageHeader) + len(body),
        0,
        program.policy_id.encode(),
        program.layout_digest,
        program.arena_bytes,
        *astuple(frame),
        calls_size=4 * len(words),
        weights_size=len(program.weights),
        vector_count=steps,
        kernels=KernelSet.from_buffer_copy(kernel_bits(program.kernels)),
    )
    header.digest = zlib.crc32(body, zlib.crc32(bytes(header)[_DIGESTED_FROM:]))
    return bytes(header) + body


def read_header(image: bytes) -> ImageHeader:
    """The header of an image that is whole, and of a format that we know."""
    header = ImageHeader.from_buffer_copy(image[: sizeof(ImageHeader)].ljust(sizeof(ImageHeader), b"\0"))
    if header.magic == IMAGE_MAGIC and header.version > IMAGE_VERSION:
        raise InputError(
            f"the image has format version {header.version}, and this rl2mcu knows up to {IMAGE_VERSION}. "
            "Upgrade rl2mcu."
        )
    expected = (IMAGE_MAGIC, IMAGE_VERSION, len(image), zlib.crc32(image[_DIGESTED_FROM:]))
    if (header.magic, header.version, header.size, header.digest) != expected:
        raise InputError("the image is damaged or cut short. Export the policy again.")
    return header


def decode_image(image: bytes) -> Program:
    header = read_header(image)
    weights_at = sizeof(header) + header.calls_size
    words = (word for (word,) in struct.iter_unpack("<I", image[sizeof(header) : weights_at]))
    kernels, calls = {kernel.opcode: kernel for kernel in KERNELS.values()}, []
    for opcode in words:
        if opcode not in kernels:
            raise InputError("the image uses a kernel that this rl2mcu does not have. Upgrade rl2mcu.")
        at, *arguments = islice(words, 1 + len(kernels[opcode].signature.arguments))
        calls.append(Call(kernels[opcode], tuple(arguments), at))
    frame = Frame(*(getattr(header, field.name) for field in fields(Frame)))
    weights = image[weights_at : weights_at + header.weights_size]
    return Program(frame, tuple(calls), weights, header.arena_size, header.layout_digest)


def weights_checksum(image: bytes) -> int:
    """What a device that runs this image answers to CHECKSUM."""
    header = read_header(image)
    start = sizeof(ImageHeader) + header.calls_size
    return zlib.crc32(image[start : start + header.weights_size])
