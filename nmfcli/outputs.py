"""Writes the files that a command makes for its user, and refuses any that would destroy something.

An output never replaces an input or another output. It replaces an existing file only if the same command wrote that
file and it is unchanged since, or under --force. Nothing but such files is ever deleted.
"""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from nmfcli.core import output_records
from nmfcli.core.errors import InputError
from nmfcli.core.files import atomic_path, require_folder, walk_files
from nmfcli.core.hashing import digest_path

# The suffixes that name a file format, each with advice on the command that writes that format, if any does.
FORMATS = {
    ".npz": "nmf fit -o writes a model as .npz",
    **dict.fromkeys((".csv", ".npy", ".h5ad"), "nmf transform MODEL DATA -o writes codes as .csv, .npy or .h5ad"),
    **dict.fromkeys((".png", ".pdf", ".svg"), "nmf fit --plot draws a model as .png, .pdf or .svg"),
    **dict.fromkeys((".html", ".md", ".tex"), "nmf report --format writes html, md and tex"),
    ".json": "--json prints JSON",
    **dict.fromkeys((".txt", ".tsv", ".xlsx", ".xls", ".mat", ".mtx", ".h5", ".pkl", ".gz", ".yaml", ".jpg"), ""),
}


def require_suffix(path: Path, option: str, suffixes: tuple[str, ...], free: bool = False) -> None:
    """Raise unless the path ends in one of `suffixes`. With `free`, a suffix that names no format is allowed too."""
    suffix = path.suffix.lower()
    if suffix in suffixes or (free and suffix not in FORMATS):
        return
    advice = f" ({FORMATS[suffix]})" if FORMATS.get(suffix) else ""
    actual = suffix or "nothing"
    raise InputError(f"{option} must end in {' or '.join(suffixes)} here, not in {actual}{advice}")


@dataclass
class Outputs:
    """The files that one command writes. It names them with `add`, calls `require_harmless`, and later writes them."""

    command: str
    force: bool = False
    paths: dict[str, Path] = field(default_factory=dict)  # by the hash of the real path
    is_recording: bool = True  # whether outputs are entered in the record, which stops after the first failure

    def add(self, path: Path) -> None:
        """Name an output, and refuse at once what can't be written."""
        if path.is_dir():
            raise InputError(f"{path} is a folder; name a file")
        if os.path.lexists(os.path.realpath(path)) and not path.is_file():  # in this order, since a file may appear
            raise InputError(
                f"{path} is no ordinary file, but something like a device, a pipe or a loop of links; name a file"
            )
        if digest_path(path) in self.paths:
            raise InputError(f"{path} is named for two outputs; give each its own name")
        require_folder(path.parent)
        self.paths[digest_path(path)] = path

    def add_series(self, folder: Path, kind: str) -> list[Path]:
        """Name a folder that gets numbered files, and return those of an earlier run."""
        require_folder(folder)
        present = sorted(folder.glob("[!.]*"))
        numbered = [path for path in present if path.stem.isdigit() and path.is_file()]
        earlier = [path for path in numbered if output_records.is_unchanged_output(self.command, path)]
        foreign = sorted(set(present) - set(earlier))
        if foreign and not self.force:
            raise InputError(
                f"{folder} holds files that are not {kind} of an earlier run, such as {foreign[0].name}; choose "
                "another output folder, or use --force, which replaces files of the same names and keeps the rest"
            )
        for path in numbered:
            self.add(path)
        return earlier

    def require_harmless(self, inputs: Iterable[str | Path] = (), sources: Collection[str] = ()) -> None:
        """Refuse any output that would destroy something.

        Args:
            inputs: The files and folders that the command reads.
            sources: The hashed paths of the files that its model was fitted on.
        """
        existing = {path_hash: path for path_hash, path in self.paths.items() if path.exists()}
        if existing:
            existing_inputs = [Path(path) for path in inputs if os.path.exists(path)]
            _refuse_inputs(existing.values(), existing_inputs)
        for path_hash, path in existing.items():
            if path_hash in sources and not self.force:
                raise _refusal(path, "the model was fitted on it")
            self._require_replaceable(path)

    def _require_replaceable(self, path: Path) -> None:
        """Raise if writing to `path` would lose something. An empty file, as mktemp makes, holds nothing to lose."""
        if self.force or not path.exists() or not path.stat().st_size:
            return
        if not output_records.is_unchanged_output(self.command, path):
            raise _refusal(path, f"nmf {self.command} did not write it, or it has been edited")

    @contextmanager
    def open(self, path: Path) -> Iterator[BinaryIO]:
        """Yield a file that becomes `path` once it is whole.

        The file at `path` is checked again then, since the user may have saved one there while the command worked. The
        record comes before the move, so that another command never sees the file without it.
        """
        with atomic_path(path) as draft:
            with draft.open("xb") as file:
                yield file
            self._require_replaceable(path)
            if self.is_recording:
                self.is_recording = output_records.record(self.command, path, draft)

    def write(self, path: Path, content: str | bytes) -> None:
        """Write a whole file. A page or a script gets a seal."""
        data = content.encode() if isinstance(content, str) else content
        if path.suffix in output_records.COMMENT_FORMATS:
            data = output_records.with_seal(data, path.suffix)
        with self.open(path) as file:
            file.write(data)

    def remove(self, paths: Iterable[Path]) -> None:
        """Delete those of an earlier run's files that are still unchanged."""
        for path in paths:
            if output_records.is_unchanged_output(self.command, path):
                path.unlink(missing_ok=True)


def _refusal(path: Path, reason: str) -> InputError:
    return InputError(f"{path} exists, and {reason}; choose another name, or replace it with --force")


def _refuse_inputs(outputs: Iterable[Path], inputs: list[Path]) -> None:
    """Raise for an output that is an input file, or an image or a video in an input folder."""
    input_files = set(map(_identity, inputs))
    files_in_folders = set()
    for folder in filter(Path.is_dir, inputs):
        files_in_folders |= {_identity(file) for file in walk_files(folder) if file.exists()}
    for path in outputs:
        identity = _identity(path)
        if identity in input_files or (identity in files_in_folders and _is_sample(path)):
            raise InputError(f"{path} is also an input, and would be overwritten; choose another name")


def _is_sample(path: Path) -> bool:
    from nmfcli.reading.media.collection import is_sample

    return is_sample(path)


def _identity(path: Path) -> tuple[int, int]:
    """Return what is the same for a file under any name or link."""
    state = path.stat()
    return state.st_dev, state.st_ino
