"""Whether an output may be written. Every command asks here, before it writes anything.

An output never replaces an input or another output. It replaces an existing file only if that file's content shows
that nmf wrote it, or under --force. Nothing but such files is ever deleted.
"""

import json
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from nmfcli.core.errors import InputError
from nmfcli.core.files import walk
from nmfcli.core.hashing import digest

# In the metadata of pictures.
FIGURE = "nmfcli figure"
MASK = "nmfcli mask"
# Release 0.1.0 marked no picture. Its plots and previews are known by their unusual sizes.
UNMARKED_PLOT = r'IHDR\x00\x00\x04\xfb\x00\x00\x02X.{,40}Matplotlib|\[ 0 0 612 288 \]|width="612pt" height="288pt"'
UNMARKED_PREVIEW = r"IHDR\x00\x00\x04\x1a.{,40}Matplotlib"
SEAL = re.compile(r"\n[^\n]*Written by nmfcli, checksum ([0-9a-f]{8})[^\n]*\n")
# A suffix that promises a format, and what gives that format.
FORMATS = {
    ".npz": "nmf fit -o writes a model as .npz",
    **dict.fromkeys((".csv", ".npy"), "nmf transform MODEL DATA -o writes codes as .csv or .npy"),
    **dict.fromkeys((".png", ".pdf", ".svg"), "nmf fit --plot draws a model as .png, .pdf or .svg"),
    **dict.fromkeys((".html", ".md", ".tex"), "nmf report --format writes html, md and tex"),
    ".json": "--json prints JSON",
    **dict.fromkeys(
        (".txt", ".tsv", ".xlsx", ".xls", ".mat", ".mtx", ".h5", ".h5ad", ".pkl", ".gz", ".yaml", ".jpg"), ""
    ),
}
IsOwn = Callable[[Path], bool]


def require_suffix(path: Path, option: str, suffixes: tuple[str, ...], free: bool = False) -> None:
    """Refuse a name that promises another format. With `free`, a name that promises none will do."""
    suffix = path.suffix.lower()
    if suffix not in suffixes and (suffix in FORMATS or not free):
        other = f" ({FORMATS[suffix]})" if FORMATS.get(suffix) else ""
        raise InputError(f"{option} must end in {' or '.join(suffixes)} here, not in {suffix or 'nothing'}{other}")


def place_of(path: str | Path) -> str:
    """A hash of where a file lies, which a model can hold without giving the path away."""
    return digest(os.path.realpath(path))


@dataclass
class Outputs:
    """The files that one command is going to write."""

    force: bool = False
    files: dict[str, tuple[Path, IsOwn]] = field(default_factory=dict)

    def add(self, path: Path, is_own: IsOwn) -> None:
        """Refuse at once what can't be written. `is_own` tells whether nmf wrote the file that may be there."""
        if path.is_dir():
            raise InputError(f"{path} is a folder; name a file")
        if not path.is_file() and os.path.lexists(os.path.realpath(path)):
            raise InputError(f"{path} is no ordinary file; name one")
        if place_of(path) in self.files:
            raise InputError(f"{path} is named for two outputs; give each its own name")
        require_folder(path.parent)
        self.files[place_of(path)] = path, is_own

    def series(self, folder: Path, is_own: IsOwn, kind: str) -> list[Path]:
        """Add a folder that gets numbered files, and return an earlier run's, which are all that may be deleted."""
        require_folder(folder)
        found = sorted(path for path in folder.iterdir() if not path.name.startswith(".")) if folder.exists() else []
        numbered = [path for path in found if path.stem.isdigit() and path.is_file()]
        own = [path for path in numbered if path.stat().st_size and written_by_nmf(path, is_own)]
        if not self.force and (others := sorted(set(found) - set(own))):
            raise InputError(
                f"{folder} holds files that are not {kind} of an earlier run, such as {others[0].name}; choose another "
                "output folder, or use --force, which replaces files of the same names and keeps the rest"
            )
        for path in numbered:
            self.add(path, is_own)
        return own

    def require(self, inputs: Iterable[str | Path] = (), sources: Collection[str] = ()) -> None:
        """Refuse any output that would destroy something.

        Args:
            inputs: The files and folders that the command reads.
            sources: `place_of` the files that its model was fitted on.
        """
        read = [Path(path).resolve() for path in inputs if os.path.exists(path)]
        files, folders = set(map(_identity, read)), [path for path in read if path.is_dir()]
        for place, (path, is_own) in self.files.items():
            if not path.exists():
                continue
            own = written_by_nmf(path, is_own)
            inside = (_identity(file) for folder in folders for file in walk(folder) if file.exists())
            if _identity(path) in files or (not own and _identity(path) in inside):
                raise InputError(f"{path} is also an input, and would be overwritten; choose another name")
            if not self.force and (not own or place in sources):
                why = "the model was fitted on it" if own else "nmf did not write it, or it has been edited"
                raise InputError(f"{path} exists, and {why}; choose another name, or replace it with --force")


def _identity(path: Path) -> tuple[int, int]:
    """The same under any name or link."""
    state = path.stat()
    return state.st_dev, state.st_ino


def require_folder(path: Path) -> None:
    """Refuse a folder that can't be made or written to."""
    nearest = next(folder for folder in (path.absolute(), *path.absolute().parents) if folder.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, not a folder to write into")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write into {path}: {nearest} is not a folder that you can write to")


def written_by_nmf(path: Path, is_own: IsOwn) -> bool:
    """An empty file, as mktemp makes, holds nothing to lose."""
    try:
        return not path.stat().st_size or is_own(path)
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
        return False


def starts_with(pattern: str) -> IsOwn:
    """For a text whose opening, as a regular expression, only nmf writes."""

    def is_own(path: Path) -> bool:
        with path.open("rb") as file:
            return bool(re.match(pattern.encode(), file.read(4096), re.DOTALL))

    return is_own


def sealed(text: str, comment: str) -> str:
    """With a last line that shows later whether it was edited. `comment` is such as "% {}"."""
    return f"{text}\n{comment.format(f'Written by nmfcli, checksum {zlib.crc32(text.encode()):08x}')}\n"


def unedited(pattern: str) -> IsOwn:
    """For a text that opens like this, and that agrees with its seal if it has one."""

    def is_own(path: Path) -> bool:
        text = path.read_text("utf-8")
        seal = SEAL.search(text)
        if seal:
            return int(seal[1], 16) == zlib.crc32(text[: seal.start()].encode()) and not text[seal.end() :].strip()
        return bool(re.match(pattern, text, re.DOTALL))

    return is_own


def marked(pattern: str) -> IsOwn:
    """For a picture or an array that has this, as a regular expression, near its start or its end."""

    def is_own(path: Path) -> bool:
        with path.open("rb") as file:
            start = file.read(2048)
            file.seek(max(0, path.stat().st_size - 2**16))
            return bool(re.search(pattern.encode(), start + file.read(), re.DOTALL))

    return is_own


def is_model(path: Path) -> bool:
    import numpy as np

    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
        return bool(json.loads(str(stored["meta"]))["kind"] == "model")


def own_page(title: str) -> IsOwn:
    return unedited(f"<!doctype html>.{{,400}}<title>{title}</title>")
