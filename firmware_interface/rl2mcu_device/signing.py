"""Signed headers: what lets a locked board take an image, or roll one back."""

import re
import time
from ctypes import LittleEndianStructure, c_uint8, c_uint32, sizeof
from pathlib import Path

from rl2mcu_device.errors import InputError
from rl2mcu_device.image import ImageHeader, read_header
from rl2mcu_device.keys import key_id, private_key
from rl2mcu_device.status import Status
from rl2mcu_device.wire import KEY_ID_SIZE, Version

SIGNED_IMAGE_MAGIC = int.from_bytes(b"RLU1", "little")
SIGNED_ROLLBACK_MAGIC = int.from_bytes(b"RLR1", "little")
VERSION_MAGIC = int.from_bytes(b"RLV1", "little")

_CHIP_ID_SIZE = 16
_MOST_SECONDS_AHEAD = 86_400


class SignedHeader(LittleEndianStructure):
    """It holds the image's own signature, so that a device needs only to verify, and never to hash."""

    _fields_ = (
        ("magic", c_uint32),
        ("version", Version),
        ("key_id", c_uint8 * KEY_ID_SIZE),
        ("chip_id_size", c_uint32),
        ("chip_id", c_uint8 * _CHIP_ID_SIZE),
        ("image_header", c_uint8 * sizeof(ImageHeader)),
        ("image_signature", c_uint8 * 64),
        ("signature", c_uint8 * 64),
    )

    @property
    def number(self) -> int:
        return int.from_bytes(self.version, "little")

    @property
    def chip(self) -> str | None:
        return bytes(self.chip_id)[: self.chip_id_size].hex() or None


class VersionRecord(LittleEndianStructure):
    """One unit of flash, which keeps the highest version."""

    _fields_ = (
        ("magic", c_uint32),
        ("version", Version),
        ("signature_start", c_uint8 * 16),
        ("check", c_uint32),
    )


class Signer:
    """With no `version`, each signature has the Unix time."""

    def __init__(self, key: str | Path, version: int | None = None) -> None:
        if version is not None and not (isinstance(version, int) and 0 < version < 2**64):
            raise InputError(f"--version is a whole number from 1 to 2^64 - 1, and cannot be {version}.")
        self._key, self._version = private_key(key), version
        self.key_id = key_id(self._key.public_key().public_bytes_raw().hex())

    def sign_image(self, image: bytes, chip_id: str | None = None, above: int = 0) -> bytes:
        """For the chip with that id, or for any. `above` is the highest version that the chip has had."""
        return self._sign(SIGNED_IMAGE_MAGIC, read_header(image), self._key.sign(image), chip_id, above)

    def sign_rollback(self, status: Status) -> bytes:
        header = ImageHeader(policy_id=status.policy_id.encode())
        return self._sign(SIGNED_ROLLBACK_MAGIC, header, bytes(64), status.chip_id, status.version)

    def _sign(
        self, magic: int, image: ImageHeader, signature: bytes, chip_id: str | None, above: int
    ) -> bytes:
        chip, version = _chip_bytes(chip_id), self._version or _version_above(above)
        header = SignedHeader(magic, Version(version & 0xFFFFFFFF, version >> 32), chip_id_size=len(chip))
        header.key_id[:], header.chip_id[: len(chip)] = bytes.fromhex(self.key_id), chip
        header.image_header[:], header.image_signature[:] = bytes(image), signature
        header.signature[:] = self._key.sign(bytes(header)[: SignedHeader.signature.offset])
        return bytes(header)


def signer_for(key: str | Path | None, version: int | None = None) -> Signer | None:
    if version is not None and not key:
        raise InputError("--version is that of a signature, so it needs --key.")
    return None if key is None else Signer(key, version)


def read_signature(content: bytes, image: bytes, name: str) -> SignedHeader:
    """The signed header of this image, from the file of that name. Only a board can say whether it holds."""
    if content[:3] == b"RLU" and content[3:4] > b"1":
        raise InputError(f"{name} was written by a newer rl2mcu. Upgrade rl2mcu.")
    if len(content) != sizeof(SignedHeader) or content[:4] != b"RLU1":
        raise InputError(f"{name} is damaged, or is not a signature. Run `rl2mcu sign` again.")
    header = SignedHeader.from_buffer_copy(content)
    if bytes(header.image_header) != bytes(read_header(image)):
        raise InputError(f"{name} is the signature of another policy. Run `rl2mcu sign` again.")
    return header


def _version_above(highest: int) -> int:
    """A board's word is not authenticated, so it cannot make us sign away the versions of years to come."""
    now = int(time.time())
    if highest > now + _MOST_SECONDS_AHEAD:
        raise InputError(
            f"the board says that it has had version {highest}, which is beyond the Unix time.\n"
            "  Check this computer's clock, or give a higher --version."
        )
    return max(now, highest + 1)


def _chip_bytes(chip_id: str | None) -> bytes:
    digits = re.sub(r"^0x|[:\- ]", "", (chip_id or "").strip().lower())
    if chip_id is not None and not re.fullmatch(rf"([0-9a-f]{{2}}){{1,{_CHIP_ID_SIZE}}}", digits):
        raise InputError(f"--chip is a chip's id in hex, as `rl2mcu status` prints it, and not {chip_id!r}.")
    return bytes.fromhex(digits)
