"""The files of `nmf reconstruct`."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from nmfcli.core.arrays import Array, dense
from nmfcli.core.files import NPY_MARK, atomic, write_npy, write_text
from nmfcli.core.outputs import Outputs, marked, require_suffix, starts_with
from nmfcli.core.text import csv_text, printable
from nmfcli.data.dataset import Dataset, Layout
from nmfcli.report.components import numbered

# A table of the user's own has the same features, so only this name shows that nmf wrote one.
CORNER = "sample_id"
SIDE = 128  # a picture is enlarged to at least this many pixels
GAP = (230, 90, 60)  # the colour of a missing pixel
PAIR = "nmfcli reconstruction"


def destination(path: Path, layout: Layout, outputs: Outputs) -> Callable[[Dataset, Array], None]:
    """What writes samples and their reconstructions there. The path is added to `outputs`."""
    if layout.shape and (path.is_dir() or not path.suffix):
        return partial(_write_pictures, path, outputs.series(path, marked(PAIR), "reconstructions"))
    require_suffix(path, "-o", (".csv", ".npy"))
    if path.suffix.lower() == ".npy":
        outputs.add(path, marked(NPY_MARK))
        return lambda data, values: write_npy(path, values)
    header = [CORNER, *numbered(layout.feature_names, layout.features)]
    outputs.add(path, starts_with(re.escape(csv_text([header])[:500])))

    def write(data: Dataset, values: Array) -> None:
        rows = ([name, *row] for name, row in zip(data.sample_names, values.tolist(), strict=True))
        write_text(path, csv_text([header, *rows]))

    return write


def _write_pictures(folder: Path, earlier: list[Path], data: Dataset, values: Array) -> None:
    """Each input beside its reconstruction, under the sample's number and with its name in the file's title."""
    from PIL import Image
    from PIL.PngImagePlugin import PngInfo

    (low, high), pixels = data.extremes, data.layout.pixels
    black, white = min(low, 0), 255 if 64 < high <= 255 else high or 1
    zoom, written = -(-SIDE // max(pixels.shape)), set()
    for i, (name, *both) in enumerate(zip(data.sample_names, dense(data.samples), values, strict=True), 1):
        given, fitted = (own[pixels].repeat(zoom, 0).repeat(zoom, 1) for own in both)
        pair = np.hstack([given, np.full((len(given), 4), white), fitted])
        grey = np.clip(255 * (np.nan_to_num(pair) - black) / (white - black), 0, 255).round()
        note = PngInfo()
        note.add_text("Software", PAIR)
        note.add_text("Title", printable(name))
        written.add(path := folder / f"{i:06}.png")
        with atomic(path) as file:
            picture = np.where(np.isnan(pair)[..., None], GAP, grey[..., None]) if np.isnan(pair).any() else grey
            Image.fromarray(picture.astype(np.uint8)).save(file, "PNG", pnginfo=note)
    for path in set(earlier) - written:
        path.unlink()
