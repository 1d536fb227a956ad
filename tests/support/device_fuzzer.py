"""Build the device library under libFuzzer and the sanitisers, and start it from valid input."""

import os
import struct
import subprocess
from functools import cache
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from rl2mcu.graph import layers
from rl2mcu.lower.lowering import lower
from rl2mcu_device.image import encode_image
from rl2mcu_device.kernels import KERNELS, PACKINGS
from rl2mcu_device.runtime import write_runtime
from rl2mcu_device.signing import SIGNED_IMAGE_MAGIC, SIGNED_ROLLBACK_MAGIC, SignedHeader
from rl2mcu_device.wire import Request
from support.graphs import graph_of, tangle
from support.nor_board import dense, recurrent
from support.signing import trusting

PARSERS = ("frames", "image", "calls", "locked", "verifier")
_SOURCE = Path(__file__).parents[1] / "fuzz" / "device.c"
_SANITISE = ("-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all")


@cache
def build(folder, program):
    """The program is "device", "locked" or "verifier"."""
    (own := folder / f"{program}-build").mkdir(exist_ok=True)
    write_runtime(
        own, PACKINGS if program == "device" else (), trusting(1) * (program != "device"), resumes=True
    )
    (own / "seed.inc").write_text(", ".join(map(str, next(_signatures()))))
    source, fuzzer = _SOURCE.with_stem(program.replace("locked", "device")), folder / f"{program}-fuzzer"
    subprocess.run(
        ["clang", "-O1", "-gline-tables-only", *_SANITISE, f"-I{own}", source, "-o", fuzzer], check=True
    )
    return fuzzer


def command(folder, parser, *flags):
    """The arguments of `subprocess.run`. The corpus and any finding are kept in the folder."""
    fuzzer, corpus = build(folder, parser if parser in ("locked", "verifier") else "device"), folder / parser
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(_SEEDS[parser]()):
        (corpus / f"seed-{number}").write_bytes(seed)
    # The peak resident size that libFuzzer would watch is inherited from whatever started it.
    memory = "-rss_limit_mb=0", "-malloc_limit_mb=1024"
    limits = f"-max_len={128 if parser == 'calls' else 4000}", "-timeout=60", *memory
    return {
        "args": [fuzzer, corpus, *limits, f"-artifact_prefix={corpus}-", "-print_final_stats=1", *flags],
        "env": os.environ
        | {"FUZZ_PARSER": parser.replace("locked", "frames"), "ASAN_OPTIONS": "quarantine_size_mb=16"},
    }


def _images():
    graphs = [graph_of(3, layers.relu), *(tangle(seed, operators=3) for seed in range(30))]
    for number, graph in enumerate(graphs):
        program = lower(graph, PACKINGS if number % 2 else ())
        yield encode_image(
            program, bytes(4 * program.frame.observation_size), bytes(4 * program.frame.action_size)
        )


def _event(kind, detail, data=b""):
    return struct.pack("<BBH", kind, detail, len(data)) + data


def _sessions():
    asked = [
        _event(1, request) for request in (Request.HELLO, Request.STATUS, Request.RESET, Request.CHECKSUM)
    ]
    flashed_step = [_event(1, Request.STEP, bytes(400))] * 2 + [
        _event(1, Request.FETCH, struct.pack("<I", 120))
    ]
    streams = [_event(4, 0, sample.image) for sample in (dense(4, 3, 2), recurrent())]
    step = [_event(1, Request.RESET), _event(1, Request.STEP, bytes(16)), _event(2, Request.STEP)]
    for settings in (b"\0", b"\2", b"\x08"):
        yield settings + b"".join(asked + flashed_step)
        yield settings + b"".join(asked + [_event(1, Request.STEP, bytes(512))] * 2)
        yield settings + b"".join(
            [*asked, *streams, *step, _event(7, 0), *asked, _event(1, Request.ROLLBACK)]
        )


def _calls():
    for kernel in KERNELS.values():
        places = [40 * span for span in range(len(kernel.signature.spans))]
        yield bytes([kernel.opcode, *places]) + bytes(40)


def _locked_sessions():
    first, second = dense(4, 12, 2).image, recurrent().image
    header = SignedHeader(SIGNED_IMAGE_MAGIC, (9, 0))
    header.image_header[:], header.image_signature[0], header.signature[0] = first[:112], 1, 1
    begun = [
        _event(1, Request.HELLO),
        _event(1, Request.BEGIN, bytes(header)),
        _event(1, Request.WRITE, first[:512]),
    ]
    rest = [_event(1, Request.WRITE, first[480:]), _event(1, Request.COMMIT), _event(1, Request.STATUS)]
    resumed = [_event(7, 0), _event(1, Request.HELLO), _event(1, Request.SURVEY, struct.pack("<2I", 0, 1024))]
    resumed.append(_event(1, Request.RESUME, struct.pack("<I", 512) + bytes(header)))
    header.magic, header.version[0] = SIGNED_ROLLBACK_MAGIC, 20
    steps = [
        _event(4, 43, second),
        _event(1, Request.RESET),
        _event(1, Request.STEP, bytes(16)),
        _event(5, 0),
    ]
    yield b"\0" + b"".join(
        [*begun, *resumed, *rest, _event(1, Request.ROLLBACK, bytes(header)), _event(4, 127, second)]
    )
    yield b"\0" + b"".join([begun[0], _event(4, 7, first), *steps, *resumed])
    yield from _sessions()


def _signatures():
    key, message = Ed25519PrivateKey.from_private_bytes(bytes(32)), bytes(range(130))
    yield key.public_key().public_bytes_raw() + key.sign(message) + message


_SEEDS = {
    "frames": _sessions,
    "image": _images,
    "calls": _calls,
    "locked": _locked_sessions,
    "verifier": _signatures,
}
