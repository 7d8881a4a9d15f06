import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse

from nmfcli.core.arrays import dense, is_sparse
from nmfcli.core.errors import InputError
from nmfcli.data import sources
from nmfcli.data.new_samples import read_new
from nmfcli.options.reading import ReadOptions
from tests.support import pictures, save_images

X = np.arange(30.0).reshape(6, 5) % 7
Y = np.array([1, 1, 2, 2, 10, 10])
SPARSE = scipy.sparse.csc_array(X)


def load(path, **options):
    return sources.find(str(path), ReadOptions(**options))


def save_v73(path, matrix):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["gnd"] = Y[None].astype(float)
        if is_sparse(matrix):
            group = file.create_group("fea")
            group.attrs["MATLAB_sparse"] = matrix.shape[0]
            group["data"], group["ir"], group["jc"] = (
                matrix.data,
                matrix.indices.astype("u8"),
                matrix.indptr.astype("u8"),
            )
        else:
            file["fea"] = matrix.T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


WRITERS = {
    "fea.mat": lambda path: scipy.io.savemat(path, {"fea": X, "gnd": Y[:, None]}),
    "columns.MAT": lambda path: scipy.io.savemat(path, {"DATA": X.T.astype(np.uint8), "Label": Y}, appendmat=False),
    "sparse.mat": lambda path: scipy.io.savemat(path, {"X": SPARSE.T, "Y": Y}),
    "cells.mat": lambda path: scipy.io.savemat(path, {"mine": X, "labels": Y.astype(str).astype(object)}),
    "v73.mat": lambda path: save_v73(path, X),
    "sparse-v73.mat": lambda path: save_v73(path, SPARSE),
    "plain.npz": lambda path: np.savez(path, X=X.astype(np.int8), y=Y),
    "sparse.npz": lambda path: scipy.sparse.save_npz(path, SPARSE),
    "columns.npy": lambda path: np.save(path, X.T),
    "sparse.mtx": lambda path: scipy.io.mmwrite(path, SPARSE),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_form_is_the_same_data_set(tmp_path, name):
    WRITERS[name](tmp_path / name)
    np.save(tmp_path / "y.npy", Y)
    outside = name in ("sparse.npz", "columns.npy", "sparse.mtx")
    data = load(tmp_path / name, labels=str(tmp_path / "y.npy") if outside else None)
    assert np.array_equal(dense(data.samples), X) and data.samples.dtype.kind == "f"
    assert is_sparse(data.samples) == name.startswith("sparse")
    assert data.class_names == ("1", "2", "10") and data.labels.tolist() == [0, 0, 1, 1, 2, 2]


def test_an_orientation_that_no_label_count_gives_is_asked_for(tmp_path):
    for content in ({"X": X}, {"X": X[:5], "Y": Y[:5]}):
        scipy.io.savemat(tmp_path / "a.mat", content)
        with pytest.raises(InputError, match="--samples"):
            load(tmp_path / "a.mat")
        assert np.array_equal(load(tmp_path / "a.mat", samples="columns").samples, content["X"].T)


def test_faults_are_named(tmp_path):
    np.save(tmp_path / "nan.npy", np.where(X == 6, np.nan, X))
    np.save(tmp_path / "objects.npy", np.array([{"a": 1}]))
    np.savez(tmp_path / "two.npz", a=X, b=X)
    (tmp_path / "cut.mat").write_bytes(b"MATLAB")
    (tmp_path / "huge.mtx").write_text("%%MatrixMarket matrix coordinate real general\n9999999999999 9 1\n1 1 1\n")
    with (tmp_path / "huge.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**7)})
    messages = {
        "nan.npy": "row 2, column 2",
        "objects.npy": "pickle",
        "two.npz": "which array.*--variable a",
        "cut.mat": "cannot read",
        "huge.mtx": "the limit is",
        "huge.npy": "the limit is",
        "gone.npy": "no such file",
    }
    for name, message in messages.items():
        with pytest.raises(InputError, match=message):
            load(tmp_path / name)


@pytest.mark.parametrize(("shape", "typed"), [((8, 8), None), ((12, 10), "12x10")])
def test_matlab_images_are_upright_and_meet_image_files(tmp_path, shape, typed):
    toy = pictures(shape=shape)
    images = toy.samples.astype(np.uint8).reshape(-1, *shape)
    scipy.io.savemat(tmp_path / "a.mat", {"fea": images.transpose(0, 2, 1).reshape(32, -1), "gnd": toy.labels})
    matrix, files = (load(tmp_path / "a.mat", shape=typed), load(save_images(tmp_path / "files", toy), size="native"))
    assert np.array_equal(matrix.samples[:, matrix.layout.pixels], images)
    assert np.array_equal(read_new([str(tmp_path / "files")], matrix.layout, ReadOptions()).samples, matrix.samples)
    assert np.array_equal(read_new([str(tmp_path / "a.mat")], files.layout, ReadOptions()).samples, files.samples)
    smaller = load(tmp_path / "a.mat", shape=typed, size="6x5")
    assert np.array_equal(read_new([str(tmp_path / "a.mat")], smaller.layout, ReadOptions()).samples, smaller.samples)
