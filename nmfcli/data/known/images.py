"""Readers of the known image sets. A copy is accepted by its content, however it was packed."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from natsort import natsorted

from nmfcli.core.arrays import Array, dense
from nmfcli.core.errors import InputError
from nmfcli.core.params import pair
from nmfcli.data.dataset import Dataset, Layout, build
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.cells.stored_splits import read_split
from nmfcli.reading.containers import Member, members
from nmfcli.reading.load import read_path
from nmfcli.reading.media import images

# SHA-256 of the uint8 pixels, in numeric order.
PIXELS = {
    "orl": "2e4844a9f4fa4397058f69d6208047170f2e9d399cda18b55c1e8d28f0a83431",
    "orl-crops": "3be446f583ec97543046994280f480cf0dd132ac203f91d61b21e7767011e17c",
    "coil20": "7274cbacb79ea6c57340827c9f9301745a8e9b3173dea4aa828e00b49c42946c",
    "yaleb": "eca87bd8000d5bfd65e26e5ad709740b0bf29caa46addbd92c939989dd0377ae",
    "yale": "ecdb62fa7c5721180ad86f08931d7c81712797dbe89f5abde0d302a8c9c1e5a9",
    "pie": "f89038b4816c31e5cdf4d5d5976a8629a0d2f8671bdf4a75a8a208f77d7c9163",
}
AR_SHOTS = 26
AR_SHAPES = {
    height * width: (height, width) for height, width in ((42, 30), (50, 40), (55, 40), (60, 43), (83, 60), (165, 120))
}
AR_CLEAN = (1, 2, 3, 4, 14, 15, 16, 17)
AR_DISGUISED = {"sunglasses": (8, 9, 10, 21, 22, 23), "scarf": (11, 12, 13, 24, 25, 26)}


def _not_it(name: str, path: Path, why: str) -> InputError:
    return InputError(
        f"{path} is not the {name} set: {why}. Get a fresh copy (see nmf datasets), or prepare this one under a "
        "name of your own."
    )


def _require_pixels(name: str, path: Path, pixels: Array) -> None:
    if hashlib.sha256(np.ascontiguousarray(pixels, np.uint8).data).hexdigest() != PIXELS[name]:
        raise _not_it(name, path, "its pixels differ from the original's")


def _matching(found: list[Member], pattern: str) -> dict[Member, re.Match[str]]:
    matches = {file: re.search(pattern, str(file.name), re.IGNORECASE) for file in found}
    return {
        file: match for file, match in matches.items() if match and file.suffix in images.SUFFIXES and not file.hidden
    }


def _stack(pictures: list[images.Picture]) -> Array:
    return images.stack(pictures, images.white_levels(pictures, {}))


def _image_set(stack: Array, names: Sequence[str], labels: Sequence[str]) -> Dataset:
    layout = Layout(stack[0].size, (stack.shape[1], stack.shape[2]))
    return build(stack.reshape(len(stack), -1), labels, layout=layout, sample_names=tuple(names))


def _exact(name: str, path: Path, pattern: str, count: int, options: ReadOptions) -> Dataset:
    with members(path) as found:
        matches = _matching(found, pattern)
        if len(matches) != count:
            raise _not_it(name, path, f"it has {len(matches)} of its {count} images")
        stack = _stack(images.read_pictures(list(matches), None, skip_damaged=False)[0])
    _require_pixels(name, path, stack)
    data = _image_set(stack, [match[0] for match in matches.values()], [match[1] for match in matches.values()])
    return images.resized(data, options.image_size())


def orl(path: Path, options: ReadOptions) -> Dataset:
    return _exact("orl", path, r"(s\d+)/\d+\.\w+$", 400, options)


def coil20(path: Path, options: ReadOptions) -> Dataset:
    return _exact("coil20", path, r"(obj\d+)__\d+\.\w+$", 1440, options)


def _cai(name: str, path: Path, options: ReadOptions) -> Dataset:
    if path.suffix.lower() != ".mat":
        raise _not_it(name, path, "that is Deng Cai's .mat file")
    data = replace(read_path(path, ReadOptions()), notes=())
    _require_pixels(name, path, dense(data.samples))
    return images.resized(replace(data, samples=data.samples.astype(np.float32)), options.image_size())


orl_crops = partial(_cai, "orl-crops")
yaleb = partial(_cai, "yaleb")
pie = partial(_cai, "pie")


def yale(path: Path, options: ReadOptions) -> Dataset:
    """Folders of stored splits beside the file, such as 2Train, become splits that the set names."""
    data, files = _cai("yale", path, options), natsorted(path.parent.glob("*Train/[0-9]*.mat"), key=str)
    return replace(data, splits={f"{file.parent.name}/{file.stem}": read_split(file, len(data)) for file in files})


def digits(options: ReadOptions) -> Dataset:
    from sklearn.datasets import load_digits

    samples, labels = load_digits(return_X_y=True)
    return images.resized(
        build(samples.astype(np.float32), labels, layout=Layout(64, (8, 8))), options.image_size("8x8")
    )


def ar(path: Path, options: ReadOptions) -> Dataset:
    data, shots = _ar_matrix(path, options) if path.suffix.lower() == ".mat" else _ar_files(path, options)
    train = np.flatnonzero(np.isin(shots, AR_CLEAN))
    splits = {name: (train, np.flatnonzero(np.isin(shots, own))) for name, own in AR_DISGUISED.items()}
    return replace(data, splits={name: sides for name, sides in splits.items() if all(map(len, sides))})


def _ar_files(path: Path, options: ReadOptions) -> tuple[Dataset, Array]:
    with members(path) as found:
        matches = _matching(found, r"(?:^|/)([MW]-\d+|AR\d+)-(\d+)\.\w+$")
        if not matches:
            raise _not_it("ar", path, "no image is named like M-001-01.bmp or AR001-1.tif")
        pictures, damaged = images.read_pictures(list(matches), options.image_size(), options.skip_damaged)
    stack, kept = _stack(pictures), [picture.file for picture in pictures]
    people, shots = [matches[file][1].upper() for file in kept], [int(matches[file][2]) for file in kept]
    (person, shot), copies = Counter(zip(people, shots, strict=True)).most_common(1)[0]
    if copies > 1:
        raise InputError(
            f"{path} has image {shot} of {person} {copies} times, which would leak into the tests; keep one"
        )
    notes = images.skipped_notes(len(found) - len(matches), [file.name for file in damaged], "AR images")
    return replace(_image_set(stack, [file.name.name for file in kept], people), notes=notes), np.array(shots)


def _ar_matrix(path: Path, options: ReadOptions) -> tuple[Dataset, Array]:
    data = read_path(path, ReadOptions(samples=options.samples))
    features, labels = data.layout.features, data.labels
    if (
        labels is None
        or set(np.bincount(labels)) != {AR_SHOTS}
        or (labels != np.repeat(labels[::AR_SHOTS], AR_SHOTS)).any()
    ):
        raise _not_it("ar", path, f"its labels must come {AR_SHOTS} in a row for each person")
    shape = pair(options.shape, "shape") if options.shape else AR_SHAPES.get(features, data.layout.shape)
    if shape is None or shape[0] * shape[1] != features:
        raise InputError(f"the images in {path} have {features:,} pixels; give their shape, such as --shape 42x30")
    data = replace(data, layout=replace(data.layout, shape=shape))
    return images.resized(data, options.image_size()), np.arange(len(data)) % AR_SHOTS + 1
