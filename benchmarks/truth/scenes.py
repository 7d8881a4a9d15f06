"""Hyperspectral scenes whose pure spectra are known."""

import contextlib
from collections.abc import Iterator

import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_filter1d

from nmfcli.core.arrays import Array
from nmfcli.core.errors import Unavailable
from nmfcli.core.hashing import random_stream
from nmfcli.data import sources
from nmfcli.options.reading import ReadOptions

SIDE = 60
BANDS = 180


def _smooth_curves(count: int, width: float, rng: np.random.Generator) -> Array:
    curves = gaussian_filter1d(rng.normal(size=(count, BANDS)), width, axis=1)
    return curves / curves.std(axis=1, keepdims=True)


def scene(materials: int, purity: float, shade: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the pixels and the pure spectra. The first material is dark, as water is, and the last is rare.

    Args:
        purity: The higher it is, the more pixels are nearly pure.
        shade: The deviation of the logarithm of each material's brightness in a pixel.
    """
    spectra = np.exp(0.6 * _smooth_curves(materials, 12, rng)) * rng.uniform(0.6, 1.4, (materials, 1))
    spectra[0] *= 0.15
    fields = gaussian_filter(rng.normal(size=(materials, SIDE, SIDE)), (0, 4, 4))
    fields /= fields.std()
    fields[-1] -= 0.7
    abundances = np.exp(purity * fields.reshape(materials, -1).T)
    abundances /= abundances.sum(axis=1, keepdims=True)
    pixels = (abundances * rng.lognormal(0, shade, abundances.shape)) @ spectra
    pixels *= 1 + 0.03 * _smooth_curves(len(pixels), 10, rng)  # no two patches of one material are quite alike
    return np.maximum(rng.normal(pixels, 0.015 * pixels.mean()), 0), spectra


def scenes() -> Iterator[tuple[str, Array, Array]]:
    """Yield Samson, which the defaults were chosen on, and made-up scenes in draws that they were not."""
    with contextlib.suppress(Unavailable):
        samson = sources.find("samson", ReadOptions())
        yield "Samson", samson.samples, samson.truth.basis
    designs = {
        "4 materials, many pure pixels": (4, 3, 0.1),
        "4 materials, no pure pixel": (4, 0.8, 0.02),
        "6 materials": (6, 2, 0.05),
        "5 materials, deep shade": (5, 2, 0.25),
    }
    for title, design in designs.items():
        yield title, *scene(*design, random_stream("scene", title))
