"""Where a known set's files come from: NMF_RAW_DIR, an earlier download, or the network."""

import os
import re
import zipfile
from pathlib import Path
from typing import Any

from nmfcli.core import environment
from nmfcli.core.errors import InputError, Unavailable
from nmfcli.core.files import walk
from nmfcli.core.progress import log
from nmfcli.data.known import KnownSet

TIMEOUT = (5, 30)  # seconds to connect, and between bytes


def find(pattern: str, folder: Path | None) -> Path | None:
    """A file below `folder` whose name matches, or else such a folder; the least deep one."""
    if folder is None or not folder.is_dir():
        return None
    rule = re.compile(pattern, re.IGNORECASE)
    files = list(walk(folder))
    folders = {parent for file in files for parent in file.parents if parent.is_relative_to(folder)}
    found = [path for path in (*files, *folders) if rule.fullmatch(path.name)]
    return min(found, key=lambda path: (path in folders, len(path.parts), path), default=None)


def obtain(known: KnownSet) -> Path:
    """The file or folder to read the set from."""
    if found := find(known.finds, environment.raw_dir()):
        return found
    folder = environment.data_dir() / "downloads" / known.name
    paths = {address: folder / address.rsplit("/", 1)[1] for address in known.downloads}
    how = (
        f"Get it from {' and '.join(known.downloads) or known.home}, then put it in the folder that NMF_RAW_DIR "
        f"names{f' or in {folder}' if paths else ''}, or run: nmf prepare {known.name} --from PATH"
    )
    if not paths:
        raise Unavailable(f"{known.name} is not here, and is never downloaded (its terms: {known.terms}).\n{how}")
    for address, path in paths.items():
        if path.exists() and (known.downloads[address] or _is_sound(path, path.suffix)):
            continue
        if environment.offline():
            raise Unavailable(f"{known.name} is not here, and NMF_OFFLINE forbids downloading it.\n{how}")
        try:
            _download(address, known.downloads[address], path)
        except (OSError, ValueError) as error:
            cause = "its checksum is wrong" if "does not match" in str(error) else type(error).__name__
            cause = str(error) if isinstance(error, InputError) else cause
            raise Unavailable(f"{known.name} could not be downloaded ({cause}).\n{how}") from error
    return next(iter(paths.values()))


def _is_sound(path: Path, suffix: str) -> bool:
    """For a file with no known hash. A login page or an error page is often served in its place."""
    with path.open("rb") as file:
        start = file.read(1024)
    kinds = {".zip": zipfile.is_zipfile(path), ".mat": start.startswith(b"MATLAB")}
    return kinds.get(suffix, bool(start) and not re.match(rb"\W*<", start))


def _download(address: str, sha256: str | None, path: Path) -> None:
    """Pooch writes to a temporary name and moves it after the check, so jobs may race."""
    import pooch

    log.info("downloading %s", address)
    pooch.get_logger().setLevel("ERROR")
    path.parent.mkdir(parents=True, exist_ok=True)

    def fetch(url: str, partial: str, caller: Any) -> None:
        os.unlink(partial)  # it is readable by its owner alone, and is made again under the user's umask
        pooch.HTTPDownloader(timeout=TIMEOUT)(url, partial, caller)
        if not sha256 and not _is_sound(Path(partial), path.suffix):
            raise InputError(f"the server sent something that is no {path.suffix} file, such as a web page")

    if path.exists() and not _is_sound(path, path.suffix):
        path.unlink(missing_ok=True)
    pooch.retrieve(address, sha256, path.name, path.parent, downloader=fetch)
