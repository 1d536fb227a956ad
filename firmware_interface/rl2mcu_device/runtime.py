"""Write the device library, rl2mcu.h and rl2mcu.c, for the kernels that a board links."""

import re
from collections.abc import Collection, Iterator, Sequence
from ctypes import Array, c_char, c_int32, c_uint8, c_uint16, c_uint32
from importlib.resources import files
from pathlib import Path

from rl2mcu_device import image, signing, wire
from rl2mcu_device.dispatch_table import dispatch_table
from rl2mcu_device.kernels import kernel_source, kernels_for

VERIFIER, KEYS = "rl2mcu_ed25519.c", "rl2mcu_keys.h"

_FOLDER = files("rl2mcu_device") / "firmware" / "runtime"
_PART = re.compile(r'^#include "(?!rl2mcu\.h)(.+)"\n', re.MULTILINE)
_C_TYPES = {
    c_char: "char",
    c_uint8: "uint8_t",
    c_uint16: "uint16_t",
    c_uint32: "uint32_t",
    c_int32: "int32_t",
}
_RECORDS = {
    "head": wire.Head,
    "greeting": wire.Greeting,
    "greeting_end": wire.GreetingEnd,
    "active": wire.Active,
    "active_end": wire.ActiveEnd,
    "outcome": wire.Outcome,
    "image": image.ImageHeader,
    "commit_record": image.CommitRecord,
    "signed_header": signing.SignedHeader,
    "version_record": signing.VersionRecord,
}
_CONSTANTS = {
    "WIRE_VERSION": wire.WIRE_VERSION,
    "REPLY_BIT": wire.REPLY_BIT,
    "REPLY_PAYLOAD": wire.REPLY_PAYLOAD,
    "IMAGE_MAGIC": image.IMAGE_MAGIC,
    "IMAGE_VERSION": image.IMAGE_VERSION,
    "SLOT_MAGIC": image.SLOT_MAGIC,
    "LOCKED_SLOT_MAGIC": image.LOCKED_SLOT_MAGIC,
    "SIGNED_IMAGE_MAGIC": signing.SIGNED_IMAGE_MAGIC,
    "SIGNED_ROLLBACK_MAGIC": signing.SIGNED_ROLLBACK_MAGIC,
    "VERSION_MAGIC": signing.VERSION_MAGIC,
    "KEY_ID_SIZE": wire.KEY_ID_SIZE,
}


def write_runtime(
    folder: Path, packings: Collection[str], trusted_keys: Sequence[str] = (), *, resumes: bool = False
) -> Path:
    """Write its files, and give the path of rl2mcu.c."""
    for name, content in runtime_files(packings, trusted_keys, resumes=resumes).items():
        (folder / name).write_bytes(content)
    return folder / "rl2mcu.c"


def runtime_files(
    packings: Collection[str], trusted_keys: Sequence[str] = (), *, resumes: bool = False
) -> dict[str, bytes]:
    """rl2mcu.h and rl2mcu.c, which need no other file. With keys, it is locked, and has two more."""
    kernels = kernels_for(packings)
    generated = {
        "formats.h": "\n".join(_formats()),
        "kernels.h": kernel_source(kernels),
        "kernel_table.h": "\n".join(dispatch_table(kernels)),
    }

    def inline(name: str) -> str:
        text = generated.get(name) or (_FOLDER / name).read_text(encoding="utf-8")
        return _PART.sub(lambda include: inline(include[1]) + "\n", text)

    texts = {name: inline(name) for name in ("rl2mcu.h", "rl2mcu.c", *[VERIFIER] * bool(trusted_keys))}
    if resumes:
        texts["rl2mcu.h"] = texts["rl2mcu.h"].replace(
            "RL2MCU_RESUMES RL2MCU_SIGNED", "RL2MCU_RESUMES RL2MCU_STREAMS"
        )
    if trusted_keys:
        # Not left to a compiler's flag, which could be lost without a word.
        texts["rl2mcu.h"] = "#undef RL2MCU_SIGNED\n#define RL2MCU_SIGNED 1\n" + texts["rl2mcu.h"]
        rows = (", ".join(f"0x{byte:02x}" for byte in bytes.fromhex(key)) for key in trusted_keys)
        template = (_FOLDER / KEYS).read_text(encoding="utf-8")
        texts[KEYS] = template.replace("TRUSTED_KEY_BYTES", ",\n    ".join(rows))
    return {name: text.encode("ascii") for name, text in texts.items()}


def _formats() -> Iterator[str]:
    yield from (f"#define RL_{name} {value:#x}u" for name, value in _CONSTANTS.items())
    for codes in (wire.Request, wire.Result):
        yield from ("enum {", *(f"    RL_{code.name} = {code.value}," for code in codes), "};")
    for name, record in _RECORDS.items():
        yield "typedef struct RL_RECORD {"
        for member, kind, *_ in record._fields_:
            if issubclass(kind, Array):
                yield f"    {_C_TYPES[kind()._type_]} {member}[{len(kind())}];"
            else:
                yield f"    {_C_TYPES[kind]} {member};"
        yield f"}} rl_{name};"
