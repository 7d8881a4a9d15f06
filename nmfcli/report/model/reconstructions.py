"""The files of `nmf reconstruct`."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from nmfcli.core.arrays import Array, dense
from nmfcli.core.files import PICTURE_PAIR
from nmfcli.core.text import csv_text, printable
from nmfcli.data.dataset import Dataset, Layout
from nmfcli.outputs import Outputs, require_suffix
from nmfcli.report.model.components import numbered

SIDE = 128  # a picture is enlarged to at least this many pixels
DIVIDER = 4  # pixels between an input and its reconstruction
GAP = (230, 90, 60)  # the colour of a missing pixel


def destination(path: Path, layout: Layout, outputs: Outputs) -> Callable[[Dataset, Array], None]:
    """Add the path to `outputs`, and return the function that writes samples and their reconstructions there."""
    if layout.shape and (path.is_dir() or not path.suffix):
        return partial(_write_pictures, outputs, path, outputs.add_series(path, "reconstructions"))
    require_suffix(path, "-o", (".csv", ".npy"))
    outputs.add(path)
    return partial(_write_matrix, outputs, path)


def _write_matrix(outputs: Outputs, path: Path, data: Dataset, values: Array) -> None:
    if path.suffix.lower() == ".npy":
        with outputs.open(path) as file:
            np.save(file, values)
        return
    header = ["sample_id", *numbered(data.layout.feature_names, data.layout.features)]
    rows = ([name, *row] for name, row in zip(data.sample_names, values.tolist(), strict=True))
    outputs.write(path, csv_text([header, *rows]))


def _write_pictures(outputs: Outputs, folder: Path, earlier: list[Path], data: Dataset, values: Array) -> None:
    """Write each input beside its reconstruction, under the sample's number and with its name in the file's title."""
    from PIL import Image
    from PIL.PngImagePlugin import PngInfo

    paths = [folder / f"{number:06}.png" for number in range(1, len(data) + 1)]
    for path, name, given, fitted in zip(paths, data.sample_names, dense(data.samples), values, strict=True):
        note = PngInfo()
        note.add_text("Software", PICTURE_PAIR)
        note.add_text("Title", printable(name))
        with outputs.open(path) as file:
            Image.fromarray(_pair(data, given, fitted)).save(file, "PNG", pnginfo=note)
    outputs.remove(set(earlier) - set(paths))


def _pair(data: Dataset, given: Array, fitted: Array) -> Array:
    """Return the two images side by side: in grey, or in colour if pixels are missing."""
    low, high = data.extremes
    black = min(low, 0)
    white = 255 if 64 < high <= 255 else high or 1
    pixels = data.layout.pixels
    zoom = math.ceil(SIDE / max(pixels.shape))
    left, right = (image[pixels].repeat(zoom, 0).repeat(zoom, 1) for image in (given, fitted))
    pair = np.hstack([left, np.full((len(left), DIVIDER), white), right])
    picture = np.clip(255 * (np.nan_to_num(pair) - black) / (white - black), 0, 255).round()
    if np.isnan(pair).any():
        picture = np.where(np.isnan(pair)[..., None], GAP, picture[..., None])
    return np.asarray(picture, np.uint8)
