"""What a device may be called."""

import re
import unicodedata

from rl2mcu_device.errors import InputError

_LONGEST = 128
_PART_OF_WORDS = dict.fromkeys(map(ord, "\u00a0\u200c\u200d\u3000"))
"""Spaces and joiners that Python does not call printable."""
_SEPARATORS = re.compile(r"^eui-|[:.\- ]")
_ADDRESS = re.compile(r"[0-9a-f]{12}|[0-9a-f]{16}")


def device_id(typed: str) -> str:
    """A MAC address or an EUI as lower-case hex digits, however it was written. Other names stay."""
    name = unicodedata.normalize("NFC", typed.strip())
    if _ADDRESS.fullmatch(digits := _SEPARATORS.sub("", name.lower())):
        return digits
    if not (0 < len(name) <= _LONGEST and name.translate(_PART_OF_WORDS).isprintable()):
        raise InputError(
            f"{typed[:60]!r} is no name for a device, which is 1 to {_LONGEST} printable characters."
        )
    return name


def device_key(typed: str) -> str:
    """Names that differ only in the case or the width of their letters are one device."""
    return unicodedata.normalize("NFKC", device_id(typed)).casefold()


def folder_name(name: str, number: int) -> str:
    """One that is safe on every file system, and is no other device's."""
    return name if _ADDRESS.fullmatch(name) else f"{re.sub('[^a-z0-9]+', '_', name.lower())[:40]}-{number}"
