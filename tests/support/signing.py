"""Keys that are the same in every run, and so no secret."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from rl2mcu_device.keys import trusted_keys
from rl2mcu_device.signing import Signer


@cache
def key_file(number):
    folder, key = Path(tempfile.mkdtemp()), Ed25519PrivateKey.from_private_bytes(bytes([number]) * 32)
    atexit.register(shutil.rmtree, folder)
    (folder / "key").write_bytes(
        key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    )
    (folder / "key.pub").write_bytes(
        key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
    )
    return folder / "key"


def trusting(*numbers):
    return trusted_keys([f"{key_file(number)}.pub" for number in numbers])


@cache
def signer(version=None, key=1):
    return Signer(key_file(key), version)
