"""Finds a known set's files, and calls the reader for that set."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from nmfcli.core.errors import InputError
from nmfcli.data.dataset import Dataset
from nmfcli.data.known import KNOWN, PLANTED, fetch, handwritten, images, planted, scenes, videos
from nmfcli.options.reading import ReadOptions
from nmfcli.options.record import flag
from nmfcli.reading.load import read_path

# The sets that take no reading options. Nor do the planted sets.
TABLE_READERS: dict[str, Callable[[Path], Dataset]] = {
    "samson": scenes.samson,
    **{name: partial(handwritten.read_views, name) for name in handwritten.VIEWS},
}
READERS: dict[str, Callable[[Path, ReadOptions], Dataset]] = {
    "orl": images.orl,
    "orl-crops": partial(images.read_cai_file, "orl-crops"),
    "coil20": images.coil20,
    "yaleb": partial(images.read_cai_file, "yaleb"),
    "yale": images.yale,
    "pie": partial(images.read_cai_file, "pie"),
    "ar": images.ar,
    "weizmann": videos.weizmann,
    "kth": videos.kth,
    "ut-interaction": videos.ut_interaction,
    "cad120": lambda path, _: read_path(path, ReadOptions(groups="subject")),
}


def read(name: str, source: Path | None, options: ReadOptions) -> Dataset:
    """Return a known set, read from `source` or else from the files that `fetch.obtain` gives."""
    if options.specified and (name in PLANTED or name in TABLE_READERS):
        option = next(iter(options.specified))
        raise InputError(f"{name} is a table of fixed size, so it takes no {flag(option)}")
    if name in PLANTED:
        if source:
            raise InputError(f"{name} is made up here; prepare your own data under another name")
        return planted.first_draw(name)
    if name == "digits":
        if source:
            raise InputError("digits is embedded; prepare your own data under another name")
        return images.digits(options)

    path = source or fetch.obtain(KNOWN[name])
    if name in TABLE_READERS:
        return TABLE_READERS[name](path)
    return READERS[name](path, options)
