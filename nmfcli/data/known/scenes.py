"""The reader of the known hyperspectral scene."""

import math
from pathlib import Path

from nmfcli.core.errors import InputError
from nmfcli.data.dataset import Dataset, Layout, Truth, scene_of
from nmfcli.reading.cells.matlab import variables

BANDS = 156
SHAPE = (95, 95)
PIXELS = math.prod(SHAPE)
MATERIALS = 3
ARRAY_SHAPES = {
    "V": (BANDS, PIXELS),  # the scene
    "M": (BANDS, MATERIALS),  # the materials' spectra
    "A": (MATERIALS, PIXELS),  # their shares in each pixel
}


def samson(path: Path) -> Dataset:
    """Return the pixels as samples, column by column, with the reference in end3.mat as their truth."""
    scene = path / "samson_1.mat" if path.is_dir() else path
    reference = scene.with_name("end3.mat")
    for file in (scene, reference):
        if not file.is_file() or file.suffix.lower() != ".mat":
            raise InputError(f"samson is samson_1.mat with end3.mat beside it, and {file} is no such file")
    arrays = variables(reference) | variables(scene)
    for name, shape in ARRAY_SHAPES.items():
        if getattr(arrays.get(name), "shape", None) != shape:
            raise InputError(f"{scene} is not the samson set: with end3.mat it must have {name} of the shape {shape}")
    truth = Truth(arrays["M"].T.copy(), arrays["A"].T.copy())
    return Dataset("", arrays["V"].T.copy(), Layout(BANDS), truth=truth, scene=scene_of(SHAPE, by_columns=True))
