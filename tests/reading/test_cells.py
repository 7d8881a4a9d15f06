"""Each format gives what its own tools read, or a refusal that names the cause."""

import bz2
import gzip
import lzma
import pickle
import zipfile
from datetime import date

import h5py
import numpy as np
import openpyxl
import pytest
import scipy.io
import scipy.sparse
import xlwt

from nmfcli.core.arrays import dense, is_sparse
from nmfcli.core.errors import InputError
from nmfcli.data.new_samples import read_new
from nmfcli.options.reading import ReadOptions
from tests.support import labels_of

RNG = np.random.default_rng(0)
X = RNG.random((12, 20))
CLASSES = np.repeat([1.0, 2, 3], 4)


def cells(*arrays):
    cell_array = np.empty((1, len(arrays)), object)
    cell_array[0, :] = list(arrays)
    return cell_array


@pytest.mark.parametrize(
    ("arrays", "variable"),
    [
        ({"allfeatures": X, "alllabels": CLASSES[:, None]}, None),
        ({"spectra": X.T, "who": CLASSES, "bands": np.arange(20), "weight": RNG.random(12)}, None),
        ({"data": cells(X.T, X.T[:15]), "truelabel": cells(CLASSES, CLASSES)}, "data:1"),
    ],
)
def test_the_one_array_of_class_numbers_is_the_labels(load, arrays, variable):
    scipy.io.savemat("t.mat", arrays)
    data = load("t.mat", variable=variable)
    assert np.array_equal(data.samples, X) and labels_of(data) == list("111122223333")


def test_two_arrays_of_class_numbers_are_asked_about(load):
    np.savez("t.npz", X=X, wood=CLASSES, site=[0, 1] * 6, subject=np.arange(12) // 2)
    with pytest.raises(InputError, match="--labels wood or --labels site, or --labels none"):
        load("t.npz")
    assert load("t.npz", labels="none").labels is None
    data = load("t.npz", groups="site")
    assert labels_of(data) == list("111122223333")
    assert np.array_equal(read_new(["t.npz"], data.layout, ReadOptions()).samples, X)


def test_a_bag_of_words(load, here):
    (here / "docword.toy.txt").write_text("3\n4\n4\n1 1 4\n1 3 1\n2 2 7\n3 3 2\n")
    data = load("docword.toy.txt")
    assert is_sparse(data.samples) and dense(data.samples).tolist() == [[4, 0, 1, 0], [0, 7, 0, 0], [0, 0, 2, 0]]
    (here / "cut.txt").write_text("3\n4\n4\n1 1 4\n1 3 1\n")
    with pytest.raises(InputError, match="declares 4 entries"):
        load("cut.txt")


def test_libsvm_with_several_labels_or_none(load, here):
    (here / "multi.svm").write_text(" 1:1 2:1\n2 1:2\n1 2:4\n2,3 1:2\n")
    with pytest.raises(InputError, match=r"sample 4 several labels.*not read.*--labels none"):
        load("multi.svm")
    assert load("multi.svm", labels="none").samples.tolist() == [[1, 1], [2, 0], [0, 4], [2, 0]]
    (here / "ap.dat").write_text("2 0:1 3:2\n1 1:5\n3 0:1 1:1 2:4\n2 2:1 3:1\n")
    assert load("ap.dat").labels is None


def test_layouts_that_are_not_read_are_refused_as_that(load, here):
    with h5py.File("other.h5", "w") as file:
        file["values"] = X
    with zipfile.ZipFile("t.ods", "w") as archive:
        archive.writestr("content.xml", "<office/>")
    contents = {
        "t.cls": b"#numeric\n#g\n1.5 2.5 3 4\n",
        "t.pkl": pickle.dumps(X),
        "t.rds": gzip.compress(b"X\n\0\0\0\3" + X.tobytes()),
        "t.parquet": b"PAR1\x15\x04\x15" + X.tobytes(),
        "t.json": b"[\n[1, 2],\n[3, 4]\n]",
        "t.xlsb": (here / "t.ods").read_bytes(),
        "sized.dat": b"3 4\n1 2.5 3 4\n5 6 7.5 8\n9 1 2 3.5\n",
        "counted.svm": b"2 3 2\n0,1 0:1 2:1\n1 1:2\n",
    }
    for name, content in contents.items():
        (here / name).write_bytes(content)
    np.save("x.npy", X[:4])
    readings = [(name, None) for name in (*contents, "other.h5", "t.ods")] + [("x.npy", "t.cls"), ("x.npy", "t.pkl")]
    for name, labels in readings:
        with pytest.raises(InputError, match=r"layout.* is not read") as refusal:
            load(name, labels=labels)
        assert "UTF" not in str(refusal.value) and "encoding" not in str(refusal.value)


COUNTS = RNG.poisson(1, (8, 24))
NAMES = ["G0", "G1", "G2", "G3", "G4", "CD3", "CD3", "CD4"]
TYPES = ["Gene Expression"] * 6 + ["Antibody Capture"] * 2
BARCODES = [f"AC{i}-1" for i in range(24)]


def write_matrix_group(group, counts):
    matrix = scipy.sparse.csc_array(counts)
    group.update(data=matrix.data.astype("i4"), indices=matrix.indices, indptr=matrix.indptr, shape=counts.shape)
    group["barcodes"] = np.array(BARCODES, "S")


@pytest.fixture(params=["folder", "h5"])
def cite_seq(request, here):
    if request.param == "h5":
        with h5py.File("cells.h5", "w") as file:
            write_matrix_group(file.create_group("matrix"), COUNTS)
            file["matrix/features/name"] = np.array(NAMES, "S")
            file["matrix/features/feature_type"] = np.array(TYPES, "S")
        return "cells.h5"
    (here / "cells").mkdir()
    scipy.io.mmwrite("cells/matrix.mtx", scipy.sparse.coo_array(COUNTS))
    (here / "cells/barcodes.tsv").write_text("\n".join(BARCODES))
    lines = [f"E{i}\t{name}\t{kind}\n" for i, (name, kind) in enumerate(zip(NAMES, TYPES, strict=True))]
    (here / "cells/features.tsv").write_text("".join(lines))
    return "cells"


@pytest.mark.parametrize(
    ("variable", "rows"), [(None, slice(6)), ("Antibody Capture", slice(6, None)), ("all", slice(None))]
)
def test_10x_gives_the_genes_or_the_types_that_are_named(load, cite_seq, variable, rows):
    data = load(cite_seq, variable=variable)
    assert is_sparse(data.samples) and np.array_equal(dense(data.samples), COUNTS[rows].T)
    assert (list(data.layout.feature_names), list(data.sample_names)) == (NAMES[rows], BARCODES)
    assert ("--variable" in data.describe()) == (variable != "all")
    assert np.array_equal(dense(read_new([cite_seq], data.layout, ReadOptions()).samples), COUNTS[rows].T)


def test_a_model_that_was_fitted_on_all_types_unasked_still_gets_them(load, cite_seq):
    layout = load(cite_seq, variable="all").layout
    del layout.reading["variable"]
    assert np.array_equal(dense(read_new([cite_seq], layout, ReadOptions()).samples), COUNTS.T)


def test_an_old_10x_file_has_a_matrix_for_each_genome(load):
    for genomes in (["hg19"], ["hg19", "mm10"]):
        with h5py.File("cells.h5", "w") as file:
            for i, genome in enumerate(genomes):
                write_matrix_group(file.create_group(genome), COUNTS + i)
                file[genome]["gene_names"] = np.array(NAMES, "S")
        data = load("cells.h5", variable="mm10" if "mm10" in genomes else None)
        assert np.array_equal(dense(data.samples), COUNTS.T + len(genomes) - 1)
    with pytest.raises(InputError, match=r"hg19, mm10.*--variable"):
        load("cells.h5")


def write_workbook(name, rows):
    if name.endswith(".xlsx"):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
    else:
        book = xlwt.Workbook()
        sheet = book.add_sheet("Sheet")
        for i, row in enumerate(rows):
            for j, cell in enumerate(row):
                sheet.write(
                    i, j, cell, xlwt.easyxf(num_format_str="YYYY-MM-DD" if isinstance(cell, date) else "General")
                )
    book.save(name)


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls"])
@pytest.mark.parametrize(("text", "decimal"), [(3.5, None), (3.5, "comma"), ("3,5", None), ("3,5", "comma")])
def test_a_number_cell_keeps_its_value(load, name, text, decimal):
    values = [[1.234, 2], [2.345, text], [3.456, 1e-20], [0.1 + 0.7, 1234]]
    write_workbook(name, [["a", "b", "class"], *([*row, kind] for row, kind in zip(values, "xyxy", strict=True))])
    data = load(name, decimal=decimal)
    assert data.samples.tolist() == [[1.234, 2], [2.345, 3.5], [3.456, 1e-20], [0.1 + 0.7, 1234]]
    assert labels_of(data) == list("xyxy")


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls"])
def test_a_workbook_has_dates_and_serves_as_a_label_file(load, name):
    write_workbook(name, [["when", "a", "b"], *([date(2020, 1, i + 1), *X[i, :2].round(3)] for i in range(12))])
    write_workbook(f"labels-{name}", [["label"], *([kind] for kind in CLASSES)])
    data = load(name, labels=f"labels-{name}")
    assert np.array_equal(data.samples, X[:, :2].round(3)) and labels_of(data) == list("111122223333")
    assert load(name).sample_names[1].startswith("2020-01-02")


def test_an_old_workbooks_merged_and_error_cells(load):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sheet")
    for i, row in enumerate([["a", "b"], *X[:4, :2].tolist()]):
        sheet.write(i, 0, row[0])
        sheet.write(i, 1, row[1])
    sheet.write(0, 2, "label")
    sheet.write_merge(1, 2, 2, 2, "ash")
    sheet.write_merge(3, 4, 2, 2, "oak")
    book.save("t.xls")
    assert labels_of(load("t.xls")) == ["ash", "ash", "oak", "oak"]
    sheet.write(5, 0, 1.5)
    sheet.row(5).set_cell_error(1, "#DIV/0!")
    book.save("t.xls")
    with pytest.raises(InputError, match=r"row 6, column 2.*#DIV/0!"):
        load("t.xls")


def test_text_under_the_suffix_of_a_workbook_is_text(load, here):
    (here / "t.xls").write_text("a\tb\n1.5\t2\n3\t4.5\n")
    assert load("t.xls").samples.tolist() == [[1.5, 2], [3, 4.5]]


HEAD = "@relation r\n@attribute a numeric\n@attribute b numeric\n@attribute class {x,y}\n@data\n"
BODY = "1.9,2,x\n3,0,y\n0,1,x\n7,9,y\n"
ARFFS = {
    "integer": HEAD.replace("a numeric", "a INTEGER [0,9]") + BODY,
    "brackets in a name": HEAD.replace("a numeric", "'a real [cm] 5%' numeric") + BODY,
    "comments": HEAD.replace("@attribute a numeric", "  @attribute a numeric % c") + BODY.replace("x\n", "x % one\n"),
    "no space": HEAD.replace("class {", "class{") + BODY,
    "spaces": HEAD + BODY.replace(",", " "),
    "tabs": HEAD.replace(" ", "\t") + BODY.replace(",", "\t"),
    "trailing commas": HEAD + BODY.replace("\n", ",\n"),
    "quotes": HEAD.replace("{x,y}", "{ 'x' , \"y\" }") + BODY.replace("x", '"x"').replace("1.9", "'1.9'"),
    "weights": HEAD + BODY.replace("x\n", "x,{5}\n"),
    "sparse with weights": HEAD + "{0 1.9,1 2},{5}\n{0 3,2 y}\n{1 1}\n{0 7, 1 9, 2 y}\n",
    "windows": ("\ufeff" + HEAD + BODY).replace("\n", "\r\n"),
}


@pytest.mark.parametrize("form", ARFFS)
def test_arff_is_read_as_weka_reads_it(load, here, form):
    (here / "t.arff").write_bytes(ARFFS[form].encode())
    data = load("t.arff")
    assert dense(data.samples).tolist() == [[1.9, 2], [3, 0], [0, 1], [7, 9]] and labels_of(data) == list("xyxy")
    assert data.layout.feature_names == ("a real [cm] 5%" if "brackets" in form else "a", "b")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "1,2\n", "line 6: it has 2 values for 3 attributes"),
        (HEAD + BODY + "1,two,x\n", "line 10: 'two' is not a number"),
        (HEAD + "1,2,z\n", "line 6: 'z' is not among the declared values"),
        (HEAD + "{0 1, 3 2}\n", "line 6: the index 3 is past"),
        (HEAD + "{0 1, 1}\n", "line 6: a sparse row needs pairs"),
        (HEAD + "1,?,x\n3,4,y\n", "row 6, column 2.*--missing"),
        (HEAD.replace("b numeric", "b relational"), "line 3: 'b' is relational"),
        (HEAD.replace("b numeric", "leaf size numeric"), "line 3.*needs quotation marks"),
        ("a,b\n1,2\n", "line 1: expected @attribute"),
    ],
)
def test_a_faulty_arff_is_refused_by_its_line(load, here, text, message):
    (here / "t.arff").write_text(text)
    with pytest.raises(InputError, match=message):
        load("t.arff")


def test_an_arff_with_classes_cannot_be_turned(load, here):
    (here / "t.arff").write_text(HEAD + BODY)
    with pytest.raises(InputError, match="--samples columns does not fit"):
        load("t.arff", samples="columns")


def test_sparse_arff_stays_sparse(load, here):
    words = ["class" if i == 7 else f"w{i}" for i in range(50)]
    head = (
        "@relation r\n" + "".join(f"@attribute {word} numeric\n" for word in words) + "@attribute topic {x,y}\n@data\n"
    )
    (here / "t.arff").write_text(head + "".join(f"{{{i} 2, {i + 20} 1{', 50 y' * (i % 2)}}}\n" for i in range(20)))
    data = load("t.arff")
    assert is_sparse(data.samples) and np.array_equal(dense(data.samples), 2 * np.eye(20, 50) + np.eye(20, 50, 20))
    assert labels_of(data) == list("xy" * 10) and list(data.layout.feature_names) == words


@pytest.mark.parametrize(("suffix", "packer"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_any_compression_of_any_format(load, here, suffix, packer):
    scipy.io.mmwrite("t.mtx", X, precision=17)
    np.save("t.npy", X)
    np.savez("t.npz", X=X)
    scipy.io.savemat("t.mat", {"X": X, "Y": CLASSES})
    write_workbook("t.xlsx", X.tolist())
    for name in ("t.mtx", "t.npy", "t.npz", "t.mat", "t.xlsx"):
        (here / f"{name}.{suffix}").write_bytes(packer.compress((here / name).read_bytes()))
        assert load(f"{name}.{suffix}").digest == load(name).digest
