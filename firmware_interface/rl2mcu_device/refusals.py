"""Why a board would not take an image, in words."""

from ctypes import sizeof

from rl2mcu_device.image import SLOT_OVERHEAD, ImageHeader
from rl2mcu_device.signing import SignedHeader
from rl2mcu_device.status import Status
from rl2mcu_device.wire import Greeting, Result, kernel_names

_FLASH_IT = "Use `rl2mcu flash` instead."


def explain_refusal(result: int, header: ImageHeader, greeting: Greeting) -> str | None:
    match result:
        case Result.NO_SLOTS:
            return f"its firmware has no slots to stream to. {_FLASH_IT}"
        case Result.OTHER_FORMAT:
            versions = f"image format {greeting.image_version}, and this is format {header.version}"
            return f"its firmware runs {versions}. {_FLASH_IT}"
        case Result.TOO_BIG_FOR_SLOT:
            return _too_big(header.size + SLOT_OVERHEAD, greeting.slot_size, "of a slot")
        case Result.TOO_BIG_FOR_RAM:
            needed = header.arena_size + 4 * (header.observation_size + header.action_size)
            return _too_big(needed, greeting.ram_size, "of RAM")
        case Result.MISSING_KERNEL:
            missing = bytes(ours & ~its for ours, its in zip(header.kernels, greeting.kernels, strict=True))
            return (
                f"its firmware lacks {', '.join(kernel_names(missing))}. Export for this board, with "
                "--for-firmware and the bundle that it was flashed from; or flash it."
            )
        case Result.LAYOUT_IS_PINNED:
            return "its firmware pins the layout of inputs and actions, and this policy has another."
        case Result.BAD_DIGEST:
            return "the image was damaged once it had arrived. Try again."
        case Result.BAD_IMAGE:
            return "the image reaches outside its own memory. Export the policy again."
        case Result.WRONG_ACTION:
            return "it ran the image's built-in vectors and got other actions. Was it built with -ffast-math?"
        case Result.FLASH_FAILED:
            return "its flash could not be erased or written. It may be protected, or worn out."
    return None


def explain_lock(result: int, signed: bytes, status: Status) -> str:
    """Why a locked board would not obey a signed header, or something sent in place of one."""
    header = SignedHeader.from_buffer_copy(signed.ljust(sizeof(SignedHeader), b"\0"))
    match result:
        case Result.UNSIGNED:
            return "it is locked, and this is not signed. Add --key KEY, or use `rl2mcu sign`."
        case Result.OTHER_KEY:
            trusted = " and ".join(status.trusted_keys)
            return f"it trusts {trusted}, and this is signed by the key {bytes(header.key_id).hex()}."
        case Result.BAD_SIGNATURE:
            return "the signature does not hold: it or the image has been changed."
        case Result.OTHER_CHIP:
            return f"this is signed for the chip {header.chip}, and its id is {status.chip_id or 'unknown'}."
        case Result.OLD_VERSION:
            return f"it has had version {status.version}, and this is {header.number}. Sign a higher one."
        case Result.OTHER_POLICY:
            return "the rollback names a policy that it no longer runs."
    return f"it gave result {result}, which this rl2mcu does not expect."


def _too_big(needed: int, room: int, what: str) -> str:
    return f"the policy needs {needed:,} bytes {what} and there are {room:,}: {needed - room:,} too few."
