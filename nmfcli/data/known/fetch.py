"""Gets a known set's files from NMF_RAW_DIR, from an earlier download, or from the network."""

import os
import re
import zipfile
from pathlib import Path
from typing import Any

from nmfcli.core import environment
from nmfcli.core.errors import InputError, Unavailable
from nmfcli.core.files import walk_files
from nmfcli.core.progress import log
from nmfcli.data.known import KnownSet

TIMEOUT = (5, 30)  # seconds to connect, and between bytes


def find(pattern: str, folder: Path | None) -> Path | None:
    """Return the least deep file below `folder` whose name matches, or else such a folder, or else None."""
    if folder is None or not folder.is_dir():
        return None
    files = list(walk_files(folder))
    subfolders: set[Path] = set()
    for file in files:
        subfolders |= {parent for parent in file.parents if parent.is_relative_to(folder)}
    for candidates in (files, subfolders):
        matches = [path for path in candidates if re.fullmatch(pattern, path.name, re.IGNORECASE)]
        if matches:
            return min(matches, key=lambda path: (len(path.parts), path))
    return None


def obtain(known: KnownSet) -> Path:
    """Return the file or folder to read the set from, and download the set first if it is not here."""
    local_copy = find(known.finds, environment.raw_dir())
    if local_copy:
        return local_copy
    folder = environment.data_dir() / "downloads" / known.name
    advice = _how_to_get(known, folder)
    if not known.downloads:
        raise Unavailable(f"{known.name} is not here, and is never downloaded (its terms: {known.terms}).\n{advice}")

    paths = []
    for address, sha256 in known.downloads.items():
        path = folder / address.rsplit("/", 1)[1]
        paths.append(path)
        if path.exists() and (sha256 or _looks_genuine(path, path.suffix)):
            continue
        if environment.is_offline():
            raise Unavailable(f"{known.name} is not here, and NMF_OFFLINE forbids downloading it.\n{advice}")
        try:
            _download(address, sha256, path)
        except (OSError, ValueError) as error:
            raise Unavailable(f"{known.name} could not be downloaded ({_cause(error)}).\n{advice}") from error
    return paths[0]


def _how_to_get(known: KnownSet, download_folder: Path) -> str:
    """Return the sentence that says where the user can get the set, and where to put it."""
    origin = known.home
    destination = "the folder that NMF_RAW_DIR names"
    if known.downloads:
        origin = " and ".join(known.downloads)
        destination += f" or in {download_folder}"
    return f"Get it from {origin}, then put it in {destination}, or run: nmf prepare {known.name} --from PATH"


def _cause(error: Exception) -> str:
    """Return a few words on why a download failed."""
    if isinstance(error, InputError):
        return str(error)
    if "does not match" in str(error):
        return "its checksum is wrong"
    return type(error).__name__


def _looks_genuine(path: Path, suffix: str) -> bool:
    """Tell whether a file looks like one with this suffix.

    This is the check for a file with no known hash. A login page or an error page is often served in its place.
    """
    with path.open("rb") as file:
        start = file.read(1024)
    if suffix == ".zip":
        return zipfile.is_zipfile(path)
    if suffix == ".mat":
        return start.startswith(b"MATLAB")
    is_web_page = re.match(rb"\W*<", start) is not None
    return bool(start) and not is_web_page


def _download(address: str, sha256: str | None, path: Path) -> None:
    """Download a file and check it.

    Pooch writes to a temporary name and moves the file after the check, so several jobs may do this at once.
    """
    import pooch

    log.info("downloading %s", address)
    pooch.get_logger().setLevel("ERROR")
    path.parent.mkdir(parents=True, exist_ok=True)

    def fetch(url: str, temporary: str, caller: Any) -> None:
        os.unlink(temporary)  # it is readable by its owner alone, and is made again under the user's umask
        pooch.HTTPDownloader(timeout=TIMEOUT)(url, temporary, caller)
        if not sha256 and not _looks_genuine(Path(temporary), path.suffix):
            raise InputError(f"the server sent something that is not a {path.suffix} file, such as a web page")

    if path.exists() and not _looks_genuine(path, path.suffix):
        path.unlink(missing_ok=True)
    pooch.retrieve(address, sha256, path.name, path.parent, downloader=fetch)
