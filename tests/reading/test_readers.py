"""The formats of other tools."""

import gzip
import shutil
import struct

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

from nmfcli.core.arrays import dense, is_sparse
from nmfcli.core.errors import InputError
from nmfcli.data.new_samples import read_new
from nmfcli.options.reading import ReadOptions
from tests.support import labels_of

CLASSES = np.repeat([1, 2, 3], 8)


@pytest.mark.parametrize("sparse", [False, True])
def test_arff(load, here, trees, sparse):
    X, kinds = trees
    head = "% a comment\n@RELATION trees\n@attribute tag string\n@attribute seen date yyyy-MM\n"
    head += (
        "".join(f"@attribute {name} numeric\n" for name in X) + "@attribute 'the wood' {ash,elm,oak} % last\n@data\n"
    )
    rows = [[f"t{i}", "2020-01", *row, kinds[i]] for i, row in enumerate(X.to_numpy().tolist())]
    lines = [
        f"{{{','.join(f'{i} {cell}' for i, cell in enumerate(row))}}}" if sparse else ",".join(map(str, row))
        for row in rows
    ]
    (here / "t.arff").write_text(head + "\n".join(lines))
    data = load("t.arff")
    assert np.array_equal(data.samples, X) and labels_of(data) == list(kinds)
    assert data.layout.feature_names == tuple(X) and data.sample_names[1] == "t1"


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_and_new_rows_that_end_early(load, trees, zero_based):
    X = np.where(trees[0] > 0.9, trees[0], 0) + np.eye(24, 10)
    dump_svmlight_file(X, CLASSES, "trees", zero_based=zero_based)
    data = load("trees")
    assert is_sparse(data.samples) and np.allclose(dense(data.samples), X) and data.class_names == ("1", "2", "3")
    new = np.eye(10)[[3, 5]]
    dump_svmlight_file(new, [0, 0], "new.txt", zero_based=zero_based)
    assert np.array_equal(dense(read_new(["new.txt"], data.layout, ReadOptions()).samples), new)


def write_idx(path, array):
    head = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(head + array.astype(np.uint8).tobytes()))


def test_idx_files_find_their_labels_and_their_division(load, here):
    images = np.random.default_rng(0).integers(0, 256, (24, 6, 5))
    for side, rows in (("train", slice(0, None, 2)), ("t10k", slice(1, None, 2))):
        write_idx(here / f"set/{side}-images-idx3-ubyte.gz", images[rows])
        write_idx(here / f"set/{side}-labels-idx1-ubyte.gz", CLASSES[rows])
    one, both = load("set/train-images-idx3-ubyte.gz"), load("set")
    assert np.array_equal(one.samples[:, one.layout.pixels], images[::2]) and len(one.class_names) == 3
    assert np.array_equal(both.samples[both.splits["given"][1]], images[1::2].reshape(12, 30))
    assert labels_of(both) == labels_of(one) * 2


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_gct_with_its_cls(load, here, trees, version):
    X, kinds = trees
    table = X.T.add_prefix("S").astype(object)
    if version == "1.3":
        table = pd.concat([pd.DataFrame([kinds], ["class"], table.columns), table])
    table.insert(0, "Description", "na")
    counts = "10\t24" + ("\t1\t1" if version == "1.3" else "")
    text = f"#{version}\n{counts}\n" + table.to_csv(sep="\t", index_label="Name")
    (here / "t.gct").write_text(text)
    (here / "t.cls").write_text("24 3 1\n# ash elm oak\n" + " ".join(map(str, CLASSES - 1)))
    data = load("t.gct", labels="t.cls" if version == "1.2" else None)
    assert np.array_equal(data.samples, X) and labels_of(data) == list(kinds)
    assert data.layout.feature_names == tuple(X) and data.sample_names[-1] == "S23"
    (here / "t.gct").write_text(text[: text.rindex("m9")])
    with pytest.raises(InputError, match="declares 10 genes"):
        load("t.gct")


def test_a_10x_folder_has_cells_as_samples(load, here):
    counts = np.random.default_rng(0).poisson(1, (10, 24))
    (folder := here / "tenx").mkdir()
    with gzip.open(folder / "matrix.mtx.gz", "wb") as file:
        scipy.io.mmwrite(file, scipy.sparse.coo_array(counts))
    (folder / "features.tsv.gz").write_bytes(gzip.compress("".join(f"E{i}\tID{i}\tGene\n" for i in range(10)).encode()))
    (folder / "barcodes.tsv").write_text("".join(f"C{i}-1\n" for i in range(24)))
    for path in (folder, folder / "matrix.mtx.gz", shutil.make_archive("packed", "gztar", here, "tenx")):
        data = load(path)
        assert np.array_equal(dense(data.samples), counts.T) and is_sparse(data.samples)
        assert (data.sample_names[1], data.layout.feature_names[1]) == ("C1-1", "ID1")
    assert load(folder / "matrix.mtx.gz", samples="rows").samples.shape == (10, 24)


def test_h5ad(load, trees):
    import anndata

    X, kinds = trees
    obs = pd.DataFrame(
        {"wood": pd.Categorical([None, *kinds[1:]]), "plot": np.arange(24) // 2}, [f"c{i}" for i in range(24)]
    )
    content = anndata.AnnData(X.to_numpy(), obs, pd.DataFrame(index=X.columns), layers={"counts": 2 * X.to_numpy()})
    content.raw = content.copy()
    with anndata.settings.override(allow_write_nullable_strings=True):
        content[:, :4].copy().write_h5ad("t.h5ad")
    data = load("t.h5ad", labels="wood", groups="plot", variable="raw")
    assert np.array_equal(data.samples, X) and labels_of(data) == [None, *kinds[1:]] and len(data.group_names) == 12
    assert data.sample_names[0] == "c0" and data.layout.feature_names == tuple(X)
    assert np.array_equal(read_new(["t.h5ad"], data.layout, ReadOptions()).samples, X)
    assert np.array_equal(load("t.h5ad", variable="counts").samples, 2 * X.iloc[:, :4])
    with pytest.raises(InputError, match="--variable from: X, counts, raw"):
        load("t.h5ad", variable="spliced")


@pytest.mark.slow
def test_the_applied_sets(load, raw):
    cells = load(raw / "applied/pbmc3k", labels=str(raw / "applied/pbmc3k/cell_types.tsv"))
    assert cells.samples.shape == (2700, 13714) and labels_of(cells).count(None) == 62 and len(cells.class_names) == 9
    reduced = load(raw / "applied/pbmc68k_reduced.h5ad", variable="raw", labels="bulk_labels")
    assert reduced.samples.shape == (700, 765) and reduced.extremes[0] == 0 and len(reduced.class_names) == 10
    assert load(raw / "applied/Swimmer.mat", samples="columns").samples.shape == (256, 220)
    assert load(raw / "applied/piano_Mary.mat", samples="columns").samples.shape == (586, 129)


@pytest.mark.parametrize(
    ("name", "options", "digest"),
    [
        ("att_faces.zip", {}, "ddf61a95ff01e8dd8221302eb13ccdd9"),
        ("cad120.npz", {"sequences": "none"}, "d222d35a373d2cce9ddf10afd371ace0"),
        ("highway.zip", {}, "ea721482e791cfbd31e8bc582e1983e9"),
        ("kth", {}, "89ef5f3a0afad8f279c3638ec99e0a2d"),
        ("mat/TDT2.mat", {}, "8cfad3140dd5ed252ea0bbff4f76d494"),
        ("mat/variants/orl_transposed.mat", {}, "0d0cd662dcdb001e9bc8a869081ff8b1"),
        ("mat/variants/orl_v73.mat", {}, "30208e69fc47f5308c57ce0cc2d5edb5"),
        ("text/ALL_AML_data.txt", {}, "469039beb213d2d7ff90f581fbea0e97"),
        ("text/ALL_AML_data.txt", {"samples": "columns"}, "0e76bf5e7b8829c5de0ca616b7005458"),
    ],
)
def test_real_files_have_the_content_hashes_of_the_first_release(load, raw, name, options, digest):
    assert load(raw / name, **options).digest == digest


def test_any_variable_view_or_field_of_a_mat_file(load, trees):
    X = trees[0].to_numpy()
    views = np.empty((2, 1), object)
    views[0, 0], views[1, 0] = X, X[:, :4]
    scipy.io.savemat("views.mat", {"X": views, "y": CLASSES})
    with pytest.raises(InputError, match=r"X:1 \(24 × 10\), X:2 \(24 × 4\).*--variable"):
        load("views.mat")
    data = load("views.mat", variable="X:2")
    assert np.array_equal(data.samples, X[:, :4]) and len(data.class_names) == 3
    assert np.array_equal(read_new(["views.mat"], data.layout, ReadOptions()).samples, X[:, :4])
    scipy.io.savemat("struct.mat", {"study": {"X": X.T, "gnd": CLASSES, "note": "text"}})
    assert np.array_equal(load("struct.mat").samples, X) and len(load("struct.mat").class_names) == 3


def element(kind, content):
    return struct.pack("<II", kind, len(content)) + content + b"\0" * (-len(content) % 8)


def with_object(path, version, name, X):
    """A MATLAB string array, as MATLAB stores one: six numbers that point into a store of its own."""
    pointer = np.array([[3707764736, 2, 1, 1, 1, 1]], np.uint32)
    arrays = {"X": X} | ({} if name == "Y" else {"Y": np.array([[0.0, 1, 0, 1, 0, 1]])})
    if version == 7:
        scipy.io.savemat(path, arrays)
        flags, shape = element(6, struct.pack("<II", 13, 0)), element(5, struct.pack("<ii", 6, 1))
        inner = element(14, flags + shape + element(1, b"") + element(6, pointer.tobytes()))
        names = b"".join(element(1, text) for text in (name.encode(), b"MCOS", b"string"))
        with open(path, "ab") as file:
            file.write(element(14, element(6, struct.pack("<II", 17, 0)) + names + inner))
        return
    with h5py.File(path, "w", userblock_size=512) as file:
        file.update({own: array.T for own, array in arrays.items()} | {name: pointer})
        file[name].attrs.update(MATLAB_class=np.bytes_("string"), MATLAB_object_decode=3)
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


@pytest.mark.parametrize("version", [7, 7.3])
def test_matlab_objects_are_skipped_or_explained(load, trees, version):
    X = trees[0].to_numpy()[:6]
    with_object("unused.mat", version, "title", X)
    assert np.array_equal(load("unused.mat").samples, X) and load("unused.mat").labels.tolist() == [0, 1] * 3
    with_object("labels.mat", version, "Y", X)
    with pytest.raises(InputError, match=r"Y in labels\.mat is a MATLAB string.*cellstr\(Y\)"):
        load("labels.mat")
    assert np.array_equal(load("labels.mat", labels="none", samples="rows").samples, X)


def test_text_labels_in_a_cell_array_of_version_7_3(load, trees):
    X, kinds = trees
    with h5py.File("t.mat", "w", userblock_size=512) as file:
        file["fea"] = X.to_numpy().T
        cells = file.create_dataset("gnd", (1, 24), h5py.ref_dtype)
        for i, kind in enumerate(kinds):
            text = file.create_dataset(f"#refs#/{i}", data=np.frombuffer(kind.encode("utf-16-le"), "u2")[:, None])
            text.attrs["MATLAB_class"], cells[0, i] = np.bytes_("char"), text.ref
    with open("t.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    assert labels_of(load("t.mat")) == list(kinds)


def test_a_square_matrix_of_new_samples_is_asked_about(load, trees):
    X = trees[0].to_numpy()
    scipy.io.savemat("train.mat", {"fea": X, "gnd": CLASSES})
    scipy.io.savemat("new.mat", {"fea": X[:10].T})
    layout = load("train.mat").layout
    with pytest.raises(InputError, match="--samples rows or --samples columns"):
        read_new(["new.mat"], layout, ReadOptions())
    assert np.array_equal(read_new(["new.mat"], layout, ReadOptions(samples="columns")).samples, X[:10])


def test_a_cube_is_images_or_spectra(load):
    cube = np.random.default_rng(0).random((12, 15, 40))
    np.save("cube.npy", cube)
    np.save("map.npy", cube.argmax(axis=2) % 3)
    assert load("cube.npy").layout.shape == (15, 40) and "--samples pixels" in load("cube.npy").describe()
    for options in ({"samples": "pixels"}, {"shape": "none"}, {"labels": "map.npy"}):
        data = load("cube.npy", **options)
        assert np.array_equal(data.samples, cube.reshape(180, 40)) and data.layout.shape is None
    assert np.array_equal(data.labels, cube.argmax(axis=2).ravel() % 3)
    assert len(read_new(["cube.npy"], data.layout, ReadOptions())) == 180
    np.save("colour.npy", np.repeat(cube[..., None], 3, axis=3))
    assert np.allclose(load("colour.npy").samples, cube.reshape(12, -1))


def test_a_square_number_of_features_need_not_be_an_image(load):
    scipy.io.savemat("a.mat", {"X": np.random.default_rng(0).random((24, 100)), "Y": CLASSES})
    assert (load("a.mat").layout.shape, load("a.mat", shape="none").layout.shape) == ((10, 10), None)
