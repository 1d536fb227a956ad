"""Write into a folder that a user shares with us. A list of checksums there says which files are ours."""

import hashlib
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rl2mcu.files import set_aside, whole
from rl2mcu_device.errors import InputError
from rl2mcu_device.scratch import scratch_folder

CHECKSUMS = "rl2mcu.sha256"
FORMAT_VERSION = 1

GRAPH_FILES = ("saved_model.pb", "saved_model.pbtxt")
"""A user may name a SavedModel by one of these, in place of its folder."""

SAVED_POLICY_FILES = (
    *("saved_model.pb", "fingerprint.pb", "policy_specs.pbtxt", "observations.npy"),
    *("variables/variables.index", "variables/variables.data-00000-of-00001"),
)
"""What a saved policy held before it had a list of checksums."""

_TITLE = "# Files that rl2mcu wrote, for sha256sum -c. Format"
_TEXT = (".c", ".h", ".hex", ".json", ".toml")
_OF_THE_SYSTEM = ("lost+found", "System Volume Information")


def read_checksums(folder: Path) -> dict[str, str] | None:
    """None for a folder that has no list, as those from before there were lists."""
    if not (folder / CHECKSUMS).is_file():
        return None
    text = (folder / CHECKSUMS).read_text(encoding="utf-8", errors="replace")
    if (version := re.match(rf"{_TITLE} (\d+)", text)) and int(version[1]) > FORMAT_VERSION:
        raise InputError(f"{folder} was written by a newer rl2mcu. Upgrade rl2mcu.")
    rows = re.findall(r"^([0-9a-f]{64})  (\w.*)$", text, re.MULTILINE)
    return {name: digest for digest, name in rows if ".." not in Path(name).parts and ":" not in name}


def checksum_of(path: Path) -> str | None:
    if not path.is_file():
        return None
    content = path.read_bytes()
    # Git on Windows changes the line ends of a bundle that is checked in.
    return hashlib.sha256(content.replace(b"\r\n", b"\n") if path.suffix in _TEXT else content).hexdigest()


def is_vacant(folder: Path) -> bool:
    """Whether it is absent or as good as empty, as a new mount point or repository is."""
    if not folder.is_dir():
        return not folder.exists()
    return all(path.name.startswith(".") or path.name in _OF_THE_SYSTEM for path in folder.iterdir())


def adopt(folder: Path, implied: Iterable[str]) -> None:
    """Give a list to a folder from before there were lists, in which we know `implied` to be ours."""
    if read_checksums(folder) is None:
        _write_checksums(folder, _checksums(folder, implied))


@contextmanager
def writing(out: Path, *, implied: Iterable[str] = (), adding: bool = False) -> Iterator[Path]:
    """Give an empty folder, whose files go to `out` if the block ends well.

    They replace all of our files there or, if `adding`, only their namesakes. A file that the user made or
    changed is never replaced. `implied` is as for `adopt`.
    """
    is_new = not out.exists()
    home = out.resolve().parent if is_new else out
    home.mkdir(parents=True, exist_ok=True)
    with scratch_folder(home) as scratch:
        (staged := scratch / "new").mkdir()
        yield staged
        paths = sorted(path.relative_to(staged).as_posix() for path in staged.rglob("*"))
        new = _checksums(staged, paths)
        if is_new:
            _write_checksums(staged, new)
            staged.rename(out.resolve())
            return
        adopt(out, implied)
        old = read_checksums(out) or {}
        kept = {name: digest for name, digest in old.items() if adding and name not in new}
        # Written first, as it is the last step that needs room on the disk.
        _write_checksums(staged, kept | new)
        for name in sorted({*old, *new} - {*kept}):
            _clear(out, name, old.get(name))
        for name in [*paths, CHECKSUMS]:
            if (staged / name).is_dir():
                (out / name).mkdir(exist_ok=True)
            else:
                shutil.move(staged / name, out / name)


def _clear(folder: Path, name: str, written: str | None) -> None:
    path = folder / name
    if not (path.exists() or path.is_symlink()):
        return
    if written is None or checksum_of(path) != written:
        set_aside(path)
        return
    path.unlink()
    with suppress(OSError):
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()


def _checksums(folder: Path, names: Iterable[str]) -> dict[str, str]:
    return {name: digest for name in names if (digest := checksum_of(folder / name))}


def _write_checksums(folder: Path, checksums: dict[str, str]) -> None:
    rows = [f"{_TITLE} {FORMAT_VERSION}.", *(f"{checksums[name]}  {name}" for name in sorted(checksums))]
    with whole(folder / CHECKSUMS) as staged:
        staged.write_text("\n".join(rows) + "\n", encoding="utf-8", newline="\n")
