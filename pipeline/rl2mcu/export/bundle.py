"""The folder that export writes, and that every later command starts from."""

import zlib
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import cast

import msgspec
import numpy as np

from rl2mcu.diagnosis.statistics import FILE_NAME as STATISTICS_FILE
from rl2mcu.diagnosis.statistics import InputStatistics
from rl2mcu.envs.task_files import task_files_among, unlisted_task_files
from rl2mcu.export.manifest import FORMAT_VERSION, LOCKED_FORMAT_VERSION, Manifest, decode_manifest
from rl2mcu.folders import checksum_of, is_vacant, read_checksums, writing
from rl2mcu.layout import Floats
from rl2mcu.lower.host import HostPolicy, compile_program
from rl2mcu_device.boards import Board, load_board
from rl2mcu_device.errors import InputError, Rl2mcuError
from rl2mcu_device.image import decode_image, read_header, weights_checksum
from rl2mcu_device.wire import kernel_names


class _Mark(msgspec.Struct):
    """What the manifest of every format has."""

    format_version: int
    policy_id: str
    trusted_keys: tuple[str, ...] = ()


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    def __new__(cls, folder: Path | None = None, manifest: Manifest | None = None) -> "Bundle":
        """The manifest says which kind of bundle it is."""
        return super().__new__(
            cls if manifest is None else ServedBundle if manifest.served else CompiledBundle
        )

    @classmethod
    def open(cls, folder: "Bundle | Path | str") -> "Bundle":
        if isinstance(folder, Bundle):
            return folder
        folder = Path(folder)
        if not (folder / "manifest.json").is_file():
            problem = "is not a bundle: it has no manifest.json" if folder.exists() else "does not exist"
            raise InputError(f"{folder} {problem}.\n  Make a bundle with: rl2mcu export POLICY --out BUNDLE")
        text = (folder / "manifest.json").read_bytes()
        try:
            mark: _Mark = msgspec.json.decode(text, type=_Mark)
            if (version := mark.format_version) > (
                known := LOCKED_FORMAT_VERSION if mark.trusted_keys else FORMAT_VERSION
            ):
                raise InputError(
                    f"{folder} has bundle format {version}, and this rl2mcu reads up to {known}. "
                    "Upgrade rl2mcu."
                )
            bundle = cls(folder, decode_manifest(text))
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{folder / 'manifest.json'} is damaged: {error}. Export again.") from error
        bundle._file("manifest.json")
        return bundle

    @cached_property
    def board(self) -> Board:
        """Its file may be edited, to change the baud rate, say."""
        board = load_board(self._file("board.toml", may_be_edited=True))
        if board.name != self.manifest.board:
            raise self._not_its_own("board.toml")
        return board

    @property
    def image(self) -> bytes | None:
        """None for a policy that is served from its model file."""
        return None

    @property
    def model_file(self) -> Path | None:
        names = [name for name in self._names() if name.startswith("model.")]
        return self._file(names[0]) if names else None

    def vectors(self) -> tuple[Floats, Floats]:
        """One episode's observations, and the actions that a device must give for them.

        They may be replaced by the user's own, since wrong ones can only fail a bench.
        """
        try:
            observations, actions = (
                np.load(self._file(name, may_be_edited=True)) for name in ("observations.npy", "actions.npy")
            )
        except (ValueError, EOFError) as error:
            raise InputError(f"the vectors in {self.folder} are damaged: {error}. Export again.") from error
        sizes = self.manifest.observation.size, self.manifest.action.size
        if not actions.size or (observations.shape, actions.shape) != tuple((len(actions), n) for n in sizes):
            raise InputError(f"the vectors in {self.folder} do not suit its manifest. Export again.")
        return observations.astype(np.float32), actions.astype(np.float32)

    def _file(self, name: str, *, may_be_edited: bool = False) -> Path:
        """One of its files, once it is known to be the one that export wrote."""
        path, checksums = self.folder / name, read_checksums(self.folder)
        if not path.is_file():
            lost = "model file" if name.startswith("model.") else name
            raise InputError(f"the bundle {self.folder} has lost its {lost}. Export again.")
        if checksums is not None and not may_be_edited and checksum_of(path) != checksums.get(name):
            raise self._not_its_own(name)
        return path

    def _names(self) -> list[str]:
        """Of the files that we wrote: those in its list of checksums, or else those its manifest implies."""
        if (checksums := read_checksums(self.folder)) is not None:
            return list(checksums)
        manifest = self.manifest
        names = ["manifest.json", "board.toml", "actions.npy", STATISTICS_FILE]
        with suppress(InputError):
            # A user's log may have taken the place of the vectors.
            names += ["observations.npy"] * bool(self.vectors())
        if not manifest.served:
            names += ["policy.h", "policy.c", "policy.img", "firmware.elf", "firmware.hex", "firmware.bin"]
        was_converted = any(attempt.ok and attempt.reason != "read as it is" for attempt in manifest.attempts)
        if manifest.served or (was_converted and manifest.rung != "greedy" and not manifest.distilled):
            names.append("model.onnx" if manifest.rung == "onnx" else "model.tflite")
        return [name for name in names + unlisted_task_files(self.folder) if (self.folder / name).is_file()]

    def _not_its_own(self, name: str) -> InputError:
        return InputError(
            f"{self.folder / name} is not the file that was exported: it is damaged, edited or another "
            "bundle's.\n  Export again, or copy the whole bundle again."
        )


class CompiledBundle(Bundle):
    """The policy is C, and an image."""

    IMAGE_FILE = "policy.img"

    @property
    def image(self) -> bytes:
        image = self._file(self.IMAGE_FILE).read_bytes()
        if read_header(image).policy_id != self.manifest.policy_id.encode():
            raise self._not_its_own(self.IMAGE_FILE)
        return image

    @property
    def older(self) -> "CompiledBundle | None":
        """The bundle as a board with older firmware runs it, if that differs."""
        if (older := self.manifest.older_image) is None:
            return None
        own = msgspec.structs.asdict(older) | {"verified": (older.verified,), "older_image": None}
        return OlderForm(self.folder, msgspec.structs.replace(self.manifest, **own))

    def runnable_with(self, kernels: Collection[str]) -> "CompiledBundle":
        """The form that a board with these kernels can run. If there is none, the board will say why."""
        for form in filter(None, (self, self.older)):
            if set(kernel_names(bytes(read_header(form.image).kernels))) <= set(kernels):
                return form
        return self

    @property
    def c_folder(self) -> Path:
        """Where policy.c and policy.h are."""
        if read_checksums(self.folder) is None:
            self.host_build()
        return self._c_folder()

    def task_files(self) -> dict[str, bytes]:
        """The C that a fleet's task added, by name."""
        names = task_files_among(self._names())
        return {name: self._file(name, may_be_edited=True).read_bytes() for name in names}

    def adding(self) -> AbstractContextManager[Path]:
        """An empty folder, whose files join the bundle if the block ends well."""
        return writing(self.folder, implied=self._names(), adding=True)

    def holds(self, names: Iterable[str]) -> bool:
        """Whether these files are there, just as we wrote them."""
        checksums = read_checksums(self.folder) or {}
        return all(name in checksums and checksum_of(self.folder / name) == checksums[name] for name in names)

    def checksum(self) -> int:
        """What a board that holds the whole policy says of its weights."""
        return weights_checksum(self.image)

    def host_build(self) -> HostPolicy:
        manifest = self.manifest
        layouts = manifest.observation, manifest.action
        try:
            policy = HostPolicy(self._c_folder(), manifest.name, layouts, manifest.ram_bytes)
        except AttributeError as error:
            # It compiled, but a function is missing.
            raise self._not_its_own("policy.c") from error
        # With no list of checksums, this is all that ties policy.c to the rest.
        if read_checksums(self.folder) is None and policy.checksum() != self.checksum():
            raise self._not_its_own("policy.c")
        return policy

    def _c_folder(self) -> Path:
        if self.manifest.policy_id.encode() not in self._file("policy.h").read_bytes():
            raise self._not_its_own("policy.h")
        return self._file("policy.c").parent


class OlderForm(CompiledBundle):
    """Its integer actions may differ from policy.c's in their last bits, so it is judged by its own build."""

    IMAGE_FILE = "policy-older.img"

    def __new__(cls, folder: Path | None = None, manifest: Manifest | None = None) -> "OlderForm":
        return object.__new__(cls)

    def vectors(self) -> tuple[Floats, Floats]:
        observations, _ = super().vectors()
        return observations, self.host_build().run(observations)

    def host_build(self) -> HostPolicy:
        return compile_program(decode_image(self.image), self.manifest.observation, self.manifest.action)


class ServedBundle(Bundle):
    """The policy could not be lowered to C, so a Linux board runs its model file."""

    @property
    def model_file(self) -> Path:
        if (found := super().model_file) is None:
            raise InputError(f"the bundle {self.folder} has lost its model file. Export again.")
        return found

    def checksum(self) -> int:
        return zlib.crc32(self.model_file.read_bytes())


AnyBundle = CompiledBundle | ServedBundle


def open_bundle(folder: Bundle | Path | str) -> AnyBundle:
    return cast("AnyBundle", Bundle.open(folder))


def open_compiled(
    folder: Bundle | Path | str, need: str, error: type[Rl2mcuError] = InputError
) -> CompiledBundle:
    """`need` is what a served bundle lacks, such as "C to build"."""
    if isinstance(bundle := open_bundle(folder), ServedBundle):
        raise error(
            f"{bundle.folder} has no {need}. On the board, `rl2mcu serve` answers from its model file."
        )
    return bundle


def statistics_of(bundle: Bundle) -> InputStatistics:
    """A bundle of the first release has none but its bounds."""
    if STATISTICS_FILE not in bundle._names():
        return InputStatistics.of_bounds(bundle.manifest.observation)
    statistics = InputStatistics.load(bundle._file(STATISTICS_FILE))
    if len(statistics.low) != bundle.manifest.observation.size:
        raise bundle._not_its_own(STATISTICS_FILE)
    return statistics


def is_bundle(folder: Path) -> bool:
    try:
        msgspec.json.decode((folder / "manifest.json").read_bytes(), type=_Mark)
    except (OSError, ValueError, msgspec.DecodeError):
        return False
    return True


def check_replaceable(out: Path) -> None:
    if not (is_vacant(out) or is_bundle(out) or "manifest.json" in (read_checksums(out) or {})):
        kind = "holds files that are not a bundle" if out.is_dir() else "is a file"
        raise InputError(f"{out} {kind}, so it was left alone. Give --out a new or an empty folder.")


def new_bundle(out: Path) -> AbstractContextManager[Path]:
    """An empty folder, whose files replace those of the bundle in `out` if the block ends well."""
    check_replaceable(out)
    try:
        implied = Bundle.open(out)._names()
    except InputError:
        implied = []
    return writing(out, implied=implied)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    (folder / "manifest.json").write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def write_common_files(
    folder: Path, manifest: Manifest, board: Board, observations: Floats, actions: Floats
) -> None:
    write_manifest(folder, manifest)
    (folder / "board.toml").write_bytes(board.text.encode())
    if manifest.loop:
        (folder / "loop.toml").write_bytes(manifest.loop.text.encode())
    np.save(folder / "observations.npy", np.ascontiguousarray(observations, "<f4"))
    np.save(folder / "actions.npy", np.ascontiguousarray(actions, "<f4"))
