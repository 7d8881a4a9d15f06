"""The files of `nmf reconstruct`."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from nmfcli.core.arrays import Array, dense
from nmfcli.core.files import RECONSTRUCTION_SOFTWARE
from nmfcli.core.text import csv_text, printable
from nmfcli.data.dataset import Dataset, Layout
from nmfcli.outputs import Outputs, require_suffix
from nmfcli.report.model.components import names_or_numbers

MIN_SIDE = 128  # a picture is enlarged to at least this many pixels
DIVIDER_WIDTH = 4  # pixels between an input and its reconstruction
GAP_COLOUR = (230, 90, 60)  # of a missing pixel


def reconstruction_writer(path: Path, layout: Layout, outputs: Outputs) -> Callable[[Dataset, Array], None]:
    """Add the path to `outputs`, and return the function that writes samples and their reconstructions there."""
    if layout.shape and (path.is_dir() or not path.suffix):
        earlier_paths = outputs.add_series(path, "reconstructions")
        return partial(_write_pictures, outputs, path, earlier_paths)
    require_suffix(path, "-o", (".csv", ".npy"))
    outputs.add(path)
    return partial(_write_matrix, outputs, path)


def _write_matrix(outputs: Outputs, path: Path, data: Dataset, values: Array) -> None:
    if path.suffix.lower() == ".npy":
        with outputs.open(path) as file:
            np.save(file, values)
        return
    header = ["sample_id", *names_or_numbers(data.layout.feature_names, data.layout.features)]
    rows = ([name, *row] for name, row in zip(data.sample_names, values.tolist(), strict=True))
    outputs.write(path, csv_text([header, *rows]))


def _write_pictures(outputs: Outputs, folder: Path, earlier_paths: list[Path], data: Dataset, values: Array) -> None:
    """Write each input beside its reconstruction, and remove any further pictures of an earlier run.

    A file is named by its sample's number, and has the sample's name as its PNG title.
    """
    from PIL import Image
    from PIL.PngImagePlugin import PngInfo

    paths = [folder / f"{number:06}.png" for number in range(1, len(data) + 1)]
    for path, name, sample, reconstruction in zip(paths, data.sample_names, dense(data.samples), values, strict=True):
        metadata = PngInfo()
        metadata.add_text("Software", RECONSTRUCTION_SOFTWARE)
        metadata.add_text("Title", printable(name))
        picture = Image.fromarray(_side_by_side(data, sample, reconstruction))
        with outputs.open(path) as file:
            picture.save(file, "PNG", pnginfo=metadata)
    outputs.remove(set(earlier_paths) - set(paths))


def _side_by_side(data: Dataset, sample: Array, reconstruction: Array) -> Array:
    """Return the two images in one 8-bit picture: in grey, or in colour if pixels are missing."""
    low, high = data.extremes
    black = min(low, 0)
    white = high or 1
    if 64 < high <= 255:  # the data looks like 8-bit pixels
        white = 255

    left = _enlarged(sample, data.layout)
    right = _enlarged(reconstruction, data.layout)
    divider = np.full((len(left), DIVIDER_WIDTH), white)
    pair = np.hstack([left, divider, right])
    picture = np.clip(255 * (np.nan_to_num(pair) - black) / (white - black), 0, 255).round()
    is_missing = np.isnan(pair)
    if is_missing.any():
        picture = np.where(is_missing[..., None], GAP_COLOUR, picture[..., None])
    return np.asarray(picture, np.uint8)


def _enlarged(sample: Array, layout: Layout) -> Array:
    """Return the sample as an upright image, with each pixel repeated until the longer side reaches MIN_SIDE."""
    image = sample[layout.pixels]
    zoom = math.ceil(MIN_SIDE / max(image.shape))
    return np.asarray(image.repeat(zoom, axis=0).repeat(zoom, axis=1))
