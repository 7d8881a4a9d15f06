"""The matrices that the least-squares solver is raced on. Its constants are chosen on DEVELOPMENT alone."""

import sysconfig
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image
from scipy.io import loadmat
from sklearn import datasets
from sklearn.feature_extraction.image import extract_patches_2d
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.common import load_dataset, load_samples, raw_file
from nmfcli.core.arrays import Array, Matrix, unit_rows
from nmfcli.core.hashing import random_stream
from nmfcli.data import sources
from nmfcli.data.known.planted import Design, draw
from nmfcli.options.reading import ReadOptions

PATCH_COUNT = 30_000


class Case(NamedTuple):
    title: str
    read: Callable[[], Matrix]  # gives samples × features
    rank: int

    def samples(self) -> Matrix:
        """Return the samples in float64, row by row."""
        X = self.read().astype(np.float64)
        return np.ascontiguousarray(X) if isinstance(X, np.ndarray) else X


def mat_variable(file: str, name: str) -> Array:
    return np.asarray(loadmat(raw_file(file))[name])


def text_table(file: str, separator: str, name_columns: int) -> Array:
    """Return the numbers in a table's complete rows, without its first columns, which hold names."""
    cells = pd.read_csv(raw_file(file), sep=separator).dropna()
    return np.asarray(cells.iloc[:, name_columns:])


def planted(design: Design) -> Array:
    return draw(design, random_stream("race", repr(design))).samples


def patches(photograph: str) -> Array:
    """Return patches of 5 × 5 colour pixels from one of scikit-learn's two photographs."""
    image = datasets.load_sample_image(photograph)
    squares = extract_patches_2d(image, (5, 5), max_patches=PATCH_COUNT, random_state=0)
    return np.asarray(squares).reshape(len(squares), -1)


def highway_frames() -> Array:
    """Return the frames in grey, at half their width and height."""
    with zipfile.ZipFile(raw_file("highway.zip")) as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".jpg"))
        frames = [Image.open(archive.open(name)).convert("L").reduce(2) for name in names]
    return np.array([np.ravel(frame) for frame in frames])


def python_sources() -> Matrix:
    """Return the TF-IDF weights of the words in each file of Python's own library."""
    library = Path(sysconfig.get_path("stdlib"))
    files = sorted(path for path in library.rglob("*.py") if "site-packages" not in path.parts)
    words = TfidfVectorizer(input="filename", decode_error="ignore", token_pattern="[a-z]{3,}", min_df=2)
    return words.fit_transform(files)


def blood_cells() -> Matrix:
    return unit_rows(load_dataset("pbmc3k").samples.log1p())


def sorted_blood_cells() -> Matrix:
    path = raw_file("pbmc68k_reduced.h5ad")
    return sources.find(str(path), ReadOptions(variable="raw")).samples


DEVELOPMENT = (
    Case("ORL", partial(load_samples, "orl"), 40),
    Case("ORL", partial(load_samples, "orl"), 100),
    Case("ORL, full size", partial(load_samples, "orl", "native"), 10),
    Case("COIL-20", partial(load_samples, "coil20"), 36),
    Case("PIE", partial(load_samples, "pie"), 68),
    Case("Fashion-MNIST", partial(load_samples, "fashion"), 32),
    Case("digits", lambda: datasets.load_digits().data, 16),
    Case("breast cancer", lambda: datasets.load_breast_cancer().data, 5),
    Case("handwritten pixels", partial(mat_variable, "handwritten.mat", "pixel"), 10),
    Case("handwritten pixels", partial(mat_variable, "handwritten.mat", "pixel"), 30),
    Case("patches of a flower", partial(patches, "flower.jpg"), 8),
    Case("made-up mixtures", partial(planted, Design("mixtures", 20_000, 40, 8, "even", 0.1)), 8),
    Case("made-up spectra", partial(planted, Design("spectra", 1500, 300, 5, "even", 0.02, overlap=0.4)), 5),
    Case("made-up counts", partial(planted, Design("counts", 2000, 96, 10, "poisson", 3000)), 10),
    Case("pbmc3k", blood_cells, 12),
    Case("TDT2", partial(load_samples, "TDT2.mat"), 30),
)

SET_ASIDE = (
    Case("Yale B (faces)", partial(load_samples, "yaleb"), 38),
    Case("highway (video frames)", highway_frames, 6),
    Case("patches of a temple", partial(patches, "china.jpg"), 16),
    Case("handwritten profiles", partial(mat_variable, "handwritten.mat", "profile"), 20),
    Case("Samson (spectra)", lambda: mat_variable("samson_1.mat", "V").T, 5),
    Case("piano (spectra)", lambda: mat_variable("piano_Mary.mat", "X").T, 6),
    Case("Baltimore (air samples)", partial(text_table, "Dataset-Baltimore_con.txt", "\t", 1), 7),
    Case("tumours (counts)", lambda: text_table("ground.truth.syn.catalog.csv", ",", 2).T, 4),
    Case("ALL/AML (genes)", lambda: np.loadtxt(raw_file("ALL_AML_data.txt")).T, 4),
    Case("pbmc68k (cells)", sorted_blood_cells, 10),
    Case("CAD-120 (binary)", lambda: np.load(raw_file("cad120.npz"))["X"], 20),
    Case("Python's library (text)", python_sources, 20),
)
