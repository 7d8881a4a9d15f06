"""Readers of the known image sets. A copy is accepted by its content, however it was packed."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from natsort import natsorted

from nmfcli.core.arrays import Array, dense
from nmfcli.core.errors import InputError
from nmfcli.core.params import parse_pair
from nmfcli.data.dataset import Dataset, Layout, build_dataset
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.cells.stored_splits import read_split
from nmfcli.reading.containers import Member, members
from nmfcli.reading.load import read_path
from nmfcli.reading.media import images

# SHA-256 of the uint8 pixels, in numeric order.
PIXEL_HASHES = {
    "orl": "2e4844a9f4fa4397058f69d6208047170f2e9d399cda18b55c1e8d28f0a83431",
    "orl-crops": "3be446f583ec97543046994280f480cf0dd132ac203f91d61b21e7767011e17c",
    "coil20": "7274cbacb79ea6c57340827c9f9301745a8e9b3173dea4aa828e00b49c42946c",
    "yaleb": "eca87bd8000d5bfd65e26e5ad709740b0bf29caa46addbd92c939989dd0377ae",
    "yale": "ecdb62fa7c5721180ad86f08931d7c81712797dbe89f5abde0d302a8c9c1e5a9",
    "pie": "f89038b4816c31e5cdf4d5d5976a8629a0d2f8671bdf4a75a8a208f77d7c9163",
}
AR_SHOTS = 26  # photographs of each person, numbered from 1
AR_CLEAN_SHOTS = (1, 2, 3, 4, 14, 15, 16, 17)
AR_DISGUISED_SHOTS = {"sunglasses": (8, 9, 10, 21, 22, 23), "scarf": (11, 12, 13, 24, 25, 26)}
# The shapes of the usual copies. A .mat file gives only the number of pixels.
AR_SHAPES = ((42, 30), (50, 40), (55, 40), (60, 43), (83, 60), (165, 120))
AR_SHAPE_BY_PIXELS = {height * width: (height, width) for height, width in AR_SHAPES}


def orl(path: Path, options: ReadOptions) -> Dataset:
    return _read_exact_copy("orl", path, r"(s\d+)/\d+\.\w+$", 400, options)


def coil20(path: Path, options: ReadOptions) -> Dataset:
    return _read_exact_copy("coil20", path, r"(obj\d+)__\d+\.\w+$", 1440, options)


def _read_exact_copy(name: str, path: Path, pattern: str, count: int, options: ReadOptions) -> Dataset:
    """Read the `count` images whose names match, and raise unless they have the original's pixels.

    The pattern's first group is an image's class.
    """
    with members(path) as files:
        matches = _matching_images(files, pattern)
        if len(matches) != count:
            raise _wrong_set_error(name, path, f"it has {len(matches)} of its {count} images")
        pictures, _ = images.read_pictures(list(matches), None, skip_damaged=False)
        stack = _stack(pictures)
    _require_original_pixels(name, path, stack)
    sample_names = [match[0] for match in matches.values()]
    labels = [match[1] for match in matches.values()]
    return images.resized(_image_set(stack, sample_names, labels), options.image_size())


def read_cai_file(name: str, path: Path, options: ReadOptions) -> Dataset:
    """Read one of the .mat files that Deng Cai prepared, and raise unless it has the original's pixels."""
    if path.suffix.lower() != ".mat":
        raise _wrong_set_error(name, path, "it is not a .mat file, as Deng Cai's copy is")
    data = read_path(path, ReadOptions())
    _require_original_pixels(name, path, dense(data.samples))
    data = replace(data, samples=data.samples.astype(np.float32), notes=())
    return images.resized(data, options.image_size())


def yale(path: Path, options: ReadOptions) -> Dataset:
    """Read the Yale faces, with the stored splits in any folders beside the file, such as 2Train."""
    data = read_cai_file("yale", path, options)
    splits = {}
    for file in natsorted(path.parent.glob("*Train/[0-9]*.mat"), key=str):
        splits[f"{file.parent.name}/{file.stem}"] = read_split(file, len(data))
    return replace(data, splits=splits)


def digits(options: ReadOptions) -> Dataset:
    """Return scikit-learn's copy of the 8 × 8 digits."""
    from sklearn.datasets import load_digits

    samples, labels = load_digits(return_X_y=True)
    data = build_dataset(samples.astype(np.float32), labels, layout=Layout(64, (8, 8)))
    return images.resized(data, options.image_size("8x8"))


def ar(path: Path, options: ReadOptions) -> Dataset:
    """Read the AR faces. For each disguise, a split trains on the clean shots and tests on the disguised ones."""
    if path.suffix.lower() == ".mat":
        data, shots = _read_ar_matrix(path, options)
    else:
        data, shots = _read_ar_files(path, options)
    train = np.flatnonzero(np.isin(shots, AR_CLEAN_SHOTS))
    splits = {}
    for disguise, disguised_shots in AR_DISGUISED_SHOTS.items():
        test = np.flatnonzero(np.isin(shots, disguised_shots))
        if len(train) and len(test):
            splits[disguise] = (train, test)
    return replace(data, splits=splits)


def _read_ar_files(path: Path, options: ReadOptions) -> tuple[Dataset, Array]:
    """Return the images in a folder or archive, and each image's shot number."""
    with members(path) as files:
        matches = _matching_images(files, r"(?:^|/)([MW]-\d+|AR\d+)-(\d+)\.\w+$")
        if not matches:
            raise _wrong_set_error("ar", path, "no image is named like M-001-01.bmp or AR001-1.tif")
        pictures, damaged = images.read_pictures(list(matches), options.image_size(), options.skip_damaged)
    stack = _stack(pictures)
    read_files = [picture.file for picture in pictures]
    people = [matches[file][1].upper() for file in read_files]
    shots = [int(matches[file][2]) for file in read_files]

    copy_counts = Counter(zip(people, shots, strict=True))
    (person, shot), copies = copy_counts.most_common(1)[0]
    if copies > 1:
        raise InputError(
            f"{path} has image {shot} of {person} {copies} times, which would leak into the tests; keep one"
        )
    data = _image_set(stack, [file.name.name for file in read_files], people)
    notes = images.skipped_notes(len(files) - len(matches), [file.name for file in damaged], "AR images")
    return replace(data, notes=notes), np.array(shots)


def _read_ar_matrix(path: Path, options: ReadOptions) -> tuple[Dataset, Array]:
    """Return the images in a .mat file, and each image's shot number."""
    data = read_path(path, ReadOptions(samples=options.samples))
    if data.labels is None or not _come_person_by_person(data.labels):
        raise _wrong_set_error("ar", path, f"its labels must come {AR_SHOTS} in a row for each person")
    features = data.layout.features
    shape = AR_SHAPE_BY_PIXELS.get(features, data.layout.shape)
    if options.shape:
        shape = parse_pair(options.shape, "shape")
    if shape is None or shape[0] * shape[1] != features:
        raise InputError(f"the images in {path} have {features:,} pixels; give their shape, such as --shape 42x30")
    data = replace(data, layout=replace(data.layout, shape=shape))
    shots = np.arange(len(data)) % AR_SHOTS + 1
    return images.resized(data, options.image_size()), shots


def _come_person_by_person(labels: Array) -> bool:
    """Tell whether each label comes exactly AR_SHOTS times, all in a row."""
    if set(np.bincount(labels)) != {AR_SHOTS}:
        return False
    return np.array_equal(labels, np.repeat(labels[::AR_SHOTS], AR_SHOTS))


def _matching_images(files: list[Member], pattern: str) -> dict[Member, re.Match[str]]:
    """Return the image files whose names contain the pattern, each with its match."""
    matches = {}
    for file in files:
        match = re.search(pattern, str(file.name), re.IGNORECASE)
        if match and file.suffix in images.SUFFIXES and not file.hidden:
            matches[file] = match
    return matches


def _stack(pictures: list[images.Picture]) -> Array:
    """Return images × height × width."""
    return images.stack(pictures, images.white_levels(pictures, {}))


def _image_set(stack: Array, names: Sequence[str], labels: Sequence[str]) -> Dataset:
    count, height, width = stack.shape
    layout = Layout(height * width, (height, width))
    return build_dataset(stack.reshape(count, -1), labels, layout=layout, sample_names=tuple(names))


def _require_original_pixels(name: str, path: Path, pixels: Array) -> None:
    content = np.ascontiguousarray(pixels, np.uint8).data
    if hashlib.sha256(content).hexdigest() != PIXEL_HASHES[name]:
        raise _wrong_set_error(name, path, "its pixels differ from the original's")


def _wrong_set_error(name: str, path: Path, reason: str) -> InputError:
    return InputError(
        f"{path} is not the {name} set: {reason}. Get a fresh copy (see nmf datasets), or prepare this one under a "
        "name of your own."
    )
