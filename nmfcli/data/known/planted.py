"""Made-up matrices whose true components and coefficients are known. A design and a random stream give one draw."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.hashing import random_stream
from nmfcli.data.dataset import Dataset, Layout, Truth

GAMMA_SHAPE = 0.5  # of a mixture's factors. Below 1, many entries are near 0, which makes the factors identifiable
PEAKS = 4  # in a spectrum
PEAK_WIDTHS = (0.008, 0.03)  # as shares of the axis
BASELINE = 0.05  # of a spectrum's highest peak
SIGNATURE_CONCENTRATION = 0.2  # of a Dirichlet distribution. It gives a few high peaks, as mutational signatures have
COMPONENTS_PER_SAMPLE = 3  # of counts, at most
TOTALS_RATIO = 100  # of the largest sample's total count to the smallest's
RAREST_TYPE = 0.03  # of the cells
MARKER_SHARE = 0.1  # of the genes: those that a program raises
MARKER_LOG_FOLD = (2.0, 0.5)  # the mean and the deviation of the logarithm of that rise
LIBRARY_LOG_SPREAD = 0.4  # the deviation of the logarithm of a cell's total count
SHARED_USAGE = (0.1, 0.6)  # the shared program's part in a cell that runs it
DISPERSION = 0.1  # of over-dispersed counts, whose variance is mean + this·mean²


@dataclass(frozen=True)
class Design:
    """One kind of planted problem."""

    kind: str  # a key of KINDS
    samples: int
    features: int
    rank: int
    noise: str  # a key of NOISES
    # For even and proportional noise, its deviation over the values' root mean square, or over each value. For counts,
    # a typical sample's total.
    level: float
    overlap: float = 0  # the share of each component that is the mean of them all
    decay: float = 1  # each component's size over that of the one before


@dataclass(frozen=True)
class Draw:
    """One random instance of a design: the samples, and the factors that they were made from."""

    samples: Array  # samples × features, with noise
    basis: Array  # rank × features. Each row sums to 1
    codes: Array  # samples × rank

    @property
    def clean(self) -> Array:
        """The samples without noise."""
        return self.codes @ self.basis


def mixtures(design: Design, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return a basis and codes whose entries are gamma-distributed."""
    basis = rng.gamma(GAMMA_SHAPE, size=(design.rank, design.features))
    codes = rng.gamma(GAMMA_SHAPE, size=(design.samples, design.rank))
    return basis, codes


def spectra(design: Design, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return Gaussian peaks on a sloping baseline, and shares of them that sum to 1."""
    axis = np.linspace(0, 1, design.features)
    each_peak = (design.rank, PEAKS, 1)
    centres = rng.uniform(0.05, 0.95, each_peak)
    widths = rng.uniform(*PEAK_WIDTHS, each_peak)
    heights = rng.uniform(0.3, 1, each_peak)
    peaks = np.sum(heights * np.exp(-(((axis - centres) / widths) ** 2) / 2), axis=1)
    slopes = rng.uniform(-1, 1, (design.rank, 1))
    basis = peaks + BASELINE * (1 + slopes * (axis - 0.5))
    return basis, rng.dirichlet(np.full(design.rank, GAMMA_SHAPE), design.samples)


def counts(design: Design, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return peaked components, and `exposures` to them."""
    basis = rng.dirichlet(np.full(design.features, SIGNATURE_CONCENTRATION), design.rank)
    return basis, exposures(design.samples, design.rank, rng)


def exposures(samples: int, rank: int, rng: np.random.Generator) -> Array:
    """Return codes in which each sample has few of the components. Their totals lie around 1, and differ widely."""
    present_counts = rng.integers(1, min(rank, COMPONENTS_PER_SAMPLE), (samples, 1), endpoint=True)
    is_present = rng.permuted(np.arange(rank) < present_counts, axis=1)
    shares = is_present * rng.exponential(size=(samples, rank))
    shares /= shares.sum(axis=1, keepdims=True)
    return np.asarray(shares * TOTALS_RATIO ** rng.uniform(-0.5, 0.5, (samples, 1)))


def cells(design: Design, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return gene programs and their usage: one for each type of cell, and a last one that half of the types share."""
    expression = rng.lognormal(size=design.features)
    is_marker = rng.random((design.rank, design.features)) < MARKER_SHARE
    fold_changes = rng.lognormal(*MARKER_LOG_FOLD, is_marker.shape)
    basis = expression * np.where(is_marker, fold_changes, 1)

    type_count = design.rank - 1
    surplus = np.linspace(1, 0, type_count) ** 2
    frequencies = RAREST_TYPE + (1 - RAREST_TYPE * type_count) * surplus / surplus.sum()
    types = rng.choice(type_count, design.samples, p=frequencies)
    runs_shared = (types % 2 == 0) & (rng.random(design.samples) < 0.5)
    shared_usage = runs_shared * rng.uniform(*SHARED_USAGE, design.samples)
    type_usage = np.eye(type_count)[types] * (1 - shared_usage[:, None])
    usage = np.column_stack([type_usage, shared_usage])
    library_sizes = rng.lognormal(0, LIBRARY_LOG_SPREAD, (design.samples, 1))
    return basis, usage * library_sizes


def even(clean: Array, level: float, rng: np.random.Generator) -> Array:
    """Add Gaussian noise of one size. What would be negative is 0."""
    deviation = level * np.sqrt(np.mean(clean**2))
    return np.asarray(np.maximum(rng.normal(clean, deviation), 0))


def proportional(clean: Array, level: float, rng: np.random.Generator) -> Array:
    """Multiply each value by gamma-distributed noise with mean 1 and deviation `level`."""
    return clean * rng.gamma(level**-2, level**2, clean.shape)


def poisson(clean: Array, level: float, rng: np.random.Generator) -> Array:
    """Draw Poisson counts. `level` has already set the totals of `clean`."""
    return rng.poisson(clean).astype(np.float64)


def overdispersed(clean: Array, level: float, rng: np.random.Generator) -> Array:
    """Draw negative binomial counts."""
    return poisson(proportional(clean, DISPERSION**0.5, rng), level, rng)


KINDS = {"mixtures": mixtures, "spectra": spectra, "counts": counts, "cells": cells}
NOISES: dict[str, Callable[[Array, float, np.random.Generator], Array]] = {
    "even": even,
    "proportional": proportional,
    "poisson": poisson,
    "overdispersed": overdispersed,
}
COUNTING_NOISES = ("poisson", "overdispersed")


def draw(design: Design, rng: np.random.Generator) -> Draw:
    """Return random factors of the design's kind, and their product with the design's noise."""
    basis, codes = KINDS[design.kind](design, rng)
    basis /= basis.sum(axis=1, keepdims=True)
    basis = (1 - design.overlap) * basis + design.overlap * basis.mean(axis=0)
    codes *= design.decay ** np.arange(design.rank)
    typical_total = design.level if design.noise in COUNTING_NOISES else design.features
    codes *= typical_total / np.median(codes.sum(axis=1))
    add_noise = NOISES[design.noise]
    samples = add_noise(codes @ basis, design.level, rng)
    return Draw(samples, basis, codes)


# The designs of the known sets.
DESIGNS = {
    "planted-mixtures": Design("mixtures", 300, 100, 6, "even", 0.05),
    "planted-spectra": Design("spectra", 200, 400, 4, "even", 0.02),
    "planted-counts": Design("counts", 400, 96, 6, "poisson", 3000),
    "planted-cells": Design("cells", 1000, 600, 7, "overdispersed", 2000),
}


def first_draw(name: str) -> Dataset:
    """Return a known set's first draw."""
    design = DESIGNS[name]
    without_samples = Dataset(name, np.zeros((0, design.features)), Layout(design.features))
    return redrawn(without_samples, name, seed=())


def redrawn(data: Dataset, name: str, seed: tuple[object, ...]) -> Dataset:
    """Return the data with the samples and the truth of another draw of the known set `name`."""
    planted = draw(DESIGNS[name], random_stream("planted", name, *seed))
    return replace(data, samples=planted.samples, truth=Truth(planted.basis, planted.codes, name))
