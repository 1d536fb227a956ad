import ctypes
import hashlib
import random

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from hypothesis import given, settings
from hypothesis import strategies as st

from rl2mcu_device.toolchain import load_host_library
from support import need
from support.verifier import cost_on, holds, write_verifier

P, L = 2**255 - 19, 2**252 + 27742317777372353535851937790883648493
D = -121665 * pow(121666, -1, P) % P

RFC_8032 = {
    "TEST 1": (
        "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a",
        b"",
        "e5564300c360ac729086e2cc806e828a84877f1eb8e5d974d873e06522490155"
        "5fb8821590a33bacc61e39701cf9b46bd25bf5f0595bbe24655141438e7a100b",
    ),
    "TEST 2": (
        "3d4017c3e843895a92b70aa74d1b7ebc9c982ccf2ec4968cc0cd55f12af4660c",
        b"\x72",
        "92a009a9f0d4cab8720e820b5f642540a2b27b5416503f8fb3762223ebdb69da"
        "085ac1e43e15996e458f3613d0f11d8c387b2eaeb4302aeeb00d291612bb0c00",
    ),
    "TEST 3": (
        "fc51cd8e6218a1a38da47ed00230f0580816ed13ba3303ac5deb911548908025",
        b"\xaf\x82",
        "6291d657deec24024827e69c3abe01a30ce548a284743a445e3680d7db5ac3ac"
        "18ff9b538d16f290ae67f760984dc6594a7c15e9716ed28dc027beceea1ec40a",
    ),
    "TEST SHA(abc)": (
        "ec172b93ad5e563bf4932c70e1245034c35467ef2efd4d64ebf819683467e2bf",
        hashlib.sha512(b"abc").digest(),
        "dc2a4459e7369633a52b1bf277839a00201009a3efbf3ecb69bea2186c26b589"
        "09351fc9ac90b3ecfdfbc7c66431e0303dca179c138ac17ad9bef1177331a704",
    ),
}


def little(number):
    return number.to_bytes(32, "little")


def add(a, b):
    twist = D * a[0] * b[0] * a[1] * b[1]
    x, y = a[0] * b[1] + a[1] * b[0], a[1] * b[1] + a[0] * b[0]
    return x * pow(1 + twist, -1, P) % P, y * pow(1 - twist, -1, P) % P


def times(count, point):
    half = times(count // 2, add(point, point)) if count > 1 else (0, 1)
    return add(half, point) if count % 2 else half


def point_at(y):
    square = (y * y - 1) * pow(D * y * y + 1, -1, P) % P
    root = pow(square, (P + 3) // 8, P)
    roots = [x for x in (root, root * pow(2, (P - 1) // 4, P) % P) if x * x % P == square]
    return (roots[0] if roots[0] % 2 == 0 else P - roots[0], y) if roots else None


def encoded(point):
    return little(point[1] | point[0] % 2 << 255)


def challenge(r, key, message):
    return int.from_bytes(hashlib.sha512(r + key + message).digest(), "little") % L


BASE = point_at(4 * pow(5, -1, P) % P)
OF_ORDER_8 = next(
    each for y in range(2, 99) if point_at(y) and times(4, each := times(L, point_at(y))) != (0, 1)
)
SMALL = [times(count, OF_ORDER_8) for count in range(8)]


def spellings(point):
    """The canonical one, then those with y + p, or with a sign for an x that is 0."""
    ys = [y for y in (point[1], point[1] + P) if y < 2**255]
    return [little(y | sign << 255) for y in ys for sign in ([point[0] % 2] if point[0] else [0, 1])]


def cryptography_accepts(key, signature, message):
    try:
        Ed25519PublicKey.from_public_bytes(key).verify(signature, message)
    except InvalidSignature:
        return False
    return True


@pytest.mark.parametrize("name", RFC_8032)
def test_a_vector_of_rfc_8032_holds_and_not_with_the_order_added_to_s(name):
    key, message, signature = (
        part if isinstance(part, bytes) else bytes.fromhex(part) for part in RFC_8032[name]
    )
    assert holds(key, signature, message) and not holds(key, signature, message + b"\0")
    assert not holds(key, signature[:32] + little(int.from_bytes(signature[32:], "little") + L), message)


def test_it_agrees_with_cryptography_on_seeded_and_mutated_signatures():
    rng = random.Random(0)
    for size in [*range(260), 1023, 70_000]:
        private, message = Ed25519PrivateKey.from_private_bytes(rng.randbytes(32)), rng.randbytes(size)
        given = [private.public_key().public_bytes_raw(), private.sign(message), message]
        assert holds(*given)
        part = rng.randrange(3 if size else 2)
        changed = bytearray(given[part])
        changed[rng.randrange(len(changed))] ^= 1 << rng.randrange(8)
        given[part] = bytes(changed)
        assert holds(*given) == cryptography_accepts(*given)


def test_a_key_of_small_order_is_refused_though_the_equation_holds():
    """With such a key anyone can sign: k A is the identity for one message in eight or more."""
    r, keys = encoded(times(5, BASE)), [key for point in SMALL for key in spellings(point)]
    assert len(set(keys)) == 14
    for key in keys:
        message = next(text for n in range(999) if challenge(r, key, text := b"%d" % n) % 8 == 0)
        assert not holds(key, r + little(5), message)


def test_an_r_of_small_order_is_refused_though_the_equation_holds():
    key = encoded(times(7, BASE))
    for r in spellings((0, 1)):
        assert not holds(key, r + little(7 * challenge(r, key, b"") % L), b"")
    r = encoded(times(3, BASE))
    assert holds(key, r + little((3 + 7 * challenge(r, key, b"")) % L), b"")


def test_a_key_of_mixed_order_is_judged_as_cryptography_judges_it():
    key, r, verdicts = encoded(add(times(7, BASE), OF_ORDER_8)), encoded(times(3, BASE)), set()
    for message in (b"%d" % n for n in range(32)):
        signature = r + little((3 + 7 * challenge(r, key, message)) % L)
        verdicts.add(verdict := holds(key, signature, message))
        assert verdict == cryptography_accepts(key, signature, message)
    assert verdicts == {True, False}


@pytest.fixture(scope="module")
def insides(tmp_path_factory):
    source = write_verifier(tmp_path_factory.mktemp("insides"))
    exposed = "".join(
        f"void try_{name}(number *r, number *a, number *b) {{ {name}(r, a, b); reduce(r); }}\n"
        for name in ("add", "subtract", "multiply")
    )
    source.write_text(
        f"{source.read_text()}{exposed}int decodes(uint8_t *y) {{ point a; return decode(&a, y); }}\n"
    )
    return load_host_library([source])


def test_a_y_that_is_not_reduced_is_no_point(insides):
    points = [y for y in range(2, 19) if point_at(y)]
    assert points and [y for y in range(2, 19) if insides.decodes(little(y))] == points
    assert not any(insides.decodes(little(y + P)) for y in range(19))


WORDS = st.sampled_from([0, 1, 2**31, 2**31 - 1, 2**32 - 1, 2**32 - 19, 2**32 - 38]) | st.integers(
    0, 2**32 - 1
)
NUMBERS = st.lists(WORDS, min_size=8, max_size=8).map(
    lambda words: sum(w << 32 * n for n, w in enumerate(words))
)


@settings(max_examples=500)
@given(
    *[NUMBERS | st.integers(2**256 - 99, 2**256 - 1) | st.integers(P - 40, P + 40) | st.integers(0, 99)] * 2
)
def test_no_carry_is_lost(insides, a, b):
    for name, expected in (("add", a + b), ("subtract", a - b), ("multiply", a * b)):
        getattr(insides, f"try_{name}")(result := ctypes.create_string_buffer(32), little(a), little(b))
        assert result.raw == little(expected % P)


def test_it_takes_under_8_kib_of_flash_and_2_kib_of_stack_on_a_cortex_m4(tmp_path):
    need("arm-none-eabi-gcc")
    flash, (count,) = cost_on("microbit-v2", tmp_path, [212])
    assert 2048 < flash < 8192 and 512 < count.stack_bytes < 1536
