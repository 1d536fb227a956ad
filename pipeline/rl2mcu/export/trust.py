"""Whom a bundle's firmware trusts, and the signature that lets such a firmware take a bundle."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from rl2mcu.export.bundle import Bundle, CompiledBundle, open_compiled, write_manifest
from rl2mcu_device.boards import Board
from rl2mcu_device.errors import CheckError, InputError
from rl2mcu_device.keys import KeyFiles, trusted_keys
from rl2mcu_device.keys import generate_key as generate_key
from rl2mcu_device.signing import Signer, read_signature

SIGNATURE_FILE = "policy.sig"


@dataclass(frozen=True)
class Signed:
    file: Path
    policy_id: str
    key_id: str
    version: int
    chip_id: str | None
    """None if it is for any chip."""


def keys_for(board: Board, trust: KeyFiles) -> tuple[str, ...]:
    """On a board with no firmware of ours, the user's own says where the version is kept."""
    keys = trusted_keys(trust)
    if keys and (board.family_name or board.platform) and board.storage not in ("flash", "files"):
        raise InputError(
            f"{board.name} cannot be locked with --trust: it has no flash for us to keep a version in, "
            "so a withdrawn policy could be sent to it again."
        )
    return keys


def lock_bundle(bundle: CompiledBundle, keys: tuple[str, ...]) -> CompiledBundle:
    """Its firmware will be built again, when it is next needed."""
    manifest = replace(bundle.manifest, trusted_keys=keys)
    manifest = replace(manifest, format_version=manifest.format_needed)
    with bundle.adding() as folder:
        write_manifest(folder, manifest)
    return CompiledBundle(bundle.folder, manifest)


def sign_bundle(
    bundle: Bundle | Path | str, key: str | Path, *, version: int | None = None, chip: str | None = None
) -> Signed:
    """Write the bundle's policy.sig, which `stream_bundle` sends. The version is by default the Unix time."""
    bundle, signer = open_compiled(bundle, "image to sign", CheckError), Signer(key, version)
    content = signer.sign_image(bundle.image, chip)
    with bundle.adding() as folder:
        (folder / SIGNATURE_FILE).write_bytes(content)
    header = read_signature(content, bundle.image, SIGNATURE_FILE)
    return Signed(
        bundle.folder / SIGNATURE_FILE, bundle.manifest.policy_id, signer.key_id, header.number, header.chip
    )


def signature_of(bundle: CompiledBundle) -> bytes | None:
    """It may have been made elsewhere and copied in, so the list of checksums need not know it."""
    if not (path := bundle.folder / SIGNATURE_FILE).is_file():
        return None
    return bytes(read_signature(path.read_bytes(), bundle.image, str(path)))
