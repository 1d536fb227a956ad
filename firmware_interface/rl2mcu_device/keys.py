"""Ed25519 keys, in PEM files as OpenSSL and MCUboot's imgtool write them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rl2mcu_device.errors import InputError
from rl2mcu_device.wire import KEY_ID_SIZE, MOST_KEYS

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

KeyFiles = str | Path | Sequence[str | Path] | None

_LONGEST_FILE = 1 << 16
_MAKE_ONE = "Make a pair with: rl2mcu keygen --out KEY"


def generate_key(out: str | Path) -> Path:
    """Write a new private key to `out`, for its owner alone, and give the path of the public one."""
    from cryptography.hazmat.primitives import serialization as pem
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    key, private, public = Ed25519PrivateKey.generate(), Path(out), Path(f"{out}.pub")
    if taken := [path for path in (private, public) if path.exists() or path.is_symlink()]:
        raise InputError(
            f"{taken[0]} exists, and boards may trust it, so it was left alone. Give another --out."
        )
    private.parent.mkdir(parents=True, exist_ok=True)
    with open(private, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()))
    public.write_bytes(key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo))
    return public


def private_key(path: str | Path) -> "Ed25519PrivateKey":
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    content = _read(path, "--key")
    if b"PUBLIC KEY" in content:
        raise InputError(f"{path} is a public key. --key signs, so it takes the private one, with no .pub.")
    try:
        key = load_pem_private_key(content, None)
    except TypeError:
        raise InputError(f"{path} has a passphrase. Give --key a copy with none.") from None
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"{path} is not an Ed25519 private key in PEM form.\n  {_MAKE_ONE}")
    return key


def trusted_keys(paths: KeyFiles) -> tuple[str, ...]:
    """Public keys, in hex, in an order that does not depend on the one given."""
    keys = sorted({_public_key(path) for path in ([paths] if isinstance(paths, str | Path) else paths or ())})
    if len(keys) > MOST_KEYS:
        raise InputError(f"a firmware trusts at most {MOST_KEYS} keys, and --trust gives {len(keys)}.")
    if len({*map(key_id, keys)}) < len(keys):
        raise InputError("those two keys begin alike, so a board could not tell them apart. Make another.")
    return tuple(keys)


def key_id(public_key: str) -> str:
    return public_key[: 2 * KEY_ID_SIZE]


def _public_key(path: str | Path) -> str:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
    from cryptography.hazmat.primitives.serialization import load_pem_public_key

    content = _read(path, "--trust")
    if b"PRIVATE KEY" in content:
        raise InputError(f"{path} is a private key. --trust takes the public one, such as {path}.pub.")
    try:
        key = load_pem_public_key(content)
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise InputError(f"{path} is not an Ed25519 public key in PEM form.\n  {_MAKE_ONE}")
    return key.public_bytes_raw().hex()


def _read(path: str | Path, flag: str) -> bytes:
    # A key that was given in place of its file's name must not reach a log.
    if "-----" in str(path) or "\n" in str(path):
        raise InputError(f"{flag} takes the name of a key's file, and not the key itself.")
    try:
        with Path(path).open("rb") as file:
            return file.read(_LONGEST_FILE)
    except OSError as error:
        raise InputError(f"cannot read the key {path}: {error.strerror}.") from error
