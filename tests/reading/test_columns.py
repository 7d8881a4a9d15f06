"""What the rows and columns of a user's table mean."""

import gzip
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn import datasets

from nmfcli.core.errors import InputError
from nmfcli.data import sources
from nmfcli.data.new_samples import read_new
from nmfcli.options.reading import ReadOptions
from tests.support import labels_of

IDS = np.random.default_rng(0).choice(900_000, 24, replace=False) + 100_000
WAVES = [500 + 2.5 * i for i in range(10)]


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
@pytest.mark.parametrize("form", ["plain", "index", "shuffled", "unlabelled"])
def test_ordinary_tables_ask_nothing(load, name, form):
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
    frame = frame.sample(frac=1, random_state=0) if form == "shuffled" else frame
    X = frame.drop(columns="target")
    (X if form == "unlabelled" else frame).to_csv("t.csv", index=form in ("index", "shuffled"))
    data = load("t.csv")
    assert np.allclose(data.samples, X, rtol=1e-15, atol=0) and data.layout.feature_names == tuple(X)
    assert data.labels is None if form == "unlabelled" else data.labels.tolist() == frame.target.tolist()


def test_numeric_headers_are_no_samples(load, here, trees):
    X, kinds = trees
    X.to_csv("waves.csv", header=WAVES, index=False)
    X.set_axis(range(1, 11), axis=1).set_index(pd.Index(kinds, name="Wood Kind")).to_csv("numbered.csv")
    rows = "".join(f'"s{i}" {" ".join(map(str, row))}\n' for i, row in enumerate(X.to_numpy()))
    (here / "r.txt").write_text(" ".join(f'"{n}"' for n in (7, 3, 9, 1, 2, 8, 5, 4, 6, 10)) + "\n" + rows)
    for name in ("waves.csv", "numbered.csv"):
        assert np.array_equal(load(name).samples, X)
    from_r = load("r.txt", samples="rows")
    assert np.array_equal(from_r.samples, X) and from_r.sample_names[0] == "s0"
    assert labels_of(load("numbered.csv")) == list(kinds)
    assert len(load("waves.csv", header="no")) == 25


def test_a_header_that_cannot_be_told_is_asked_for(load, trees):
    trees[0].to_csv("t.csv", header=IDS[:10].tolist(), index=False)
    with pytest.raises(InputError, match="--header yes or --header no"):
        load("t.csv")
    assert np.array_equal(load("t.csv", header="yes").samples, trees[0])


def test_a_first_label_that_is_a_columns_usual_name_makes_no_header(load, trees):
    trees[0].assign(answer=["no", "yes"] * 12).to_csv("t.csv", header=False, index=False)
    assert labels_of(load("t.csv")) == ["no", "yes"] * 12


@pytest.mark.parametrize("order", [1, -1])
def test_new_rows_under_the_models_numeric_names(load, trees, order):
    X = trees[0].set_axis([3, 1, 0.5, 0.2, 0.9, 0.7, 1.1, 0.3, 0.6, 0.1], axis=1)
    X.assign(label=trees[1]).to_csv("train.csv", index=False)
    X.iloc[:3, ::order].to_csv("new.csv", index=False)
    assert np.array_equal(read_new(["new.csv"], load("train.csv").layout, ReadOptions()).samples, X[:3])


def test_ids_are_names_or_are_asked_about(load, trees):
    X, kinds = trees
    for name in ("ID_Number", "SpecimenID", "id"):
        X.assign(kind=kinds).set_index(pd.Index(IDS, name=name)).to_csv("named.csv")
        assert np.array_equal(load("named.csv").samples, X) and load("named.csv").sample_names[0] == str(IDS[0])
    X.assign(label=kinds).reset_index(names="Unnamed: 0.1").to_csv("twice.csv")
    assert np.array_equal(load("twice.csv").samples, X)
    X.assign(kind=kinds).set_index(IDS).to_csv("bare.data", header=False)
    X.assign(label=kinds, trial=np.arange(24)).to_csv("counter.csv", index=False)
    np.savez("counter.npz", X=np.c_[np.arange(24), X], y=kinds)
    for name, column in (("bare.data", "1"), ("counter.csv", "trial"), ("counter.npz", "1")):
        with pytest.raises(InputError, match=f"looks like an id.*--drop {column}, --names {column}.*--keep {column}"):
            load(name)
        assert np.array_equal(load(name, names=column).samples, X)
        assert np.array_equal(load(name, drop=column).samples, X)
        assert load(name, keep=column).layout.features == 11


def test_a_measurement_named_like_a_number_is_a_feature(load, trees):
    trees[0].assign(NO=IDS // 1000).to_csv("gas.csv", index=False)
    assert load("gas.csv").layout.feature_names[-1] == "NO"


def test_codes_keep_their_zeros_and_their_digits(load, trees):
    codes = [f"{i:03}" if i % 2 else str(10**17 + i) for i in range(24)]
    trees[0].assign(id=codes).to_csv("t.csv", index=False)
    assert list(load("t.csv").sample_names) == codes


def test_a_column_that_is_half_words_is_no_label(load, trees):
    X = trees[0].astype(object)
    X.loc[1::2, "m2"] = X.loc[2, "m2"] = "<LOD"
    X.to_csv("t.csv", index=False)
    for options in ({}, {"missing": "zero"}):
        with pytest.raises(InputError, match=r"row 3, column 3 \('m2'\): '<LOD'.*--drop m2"):
            load("t.csv", **options)
    assert load("t.csv", drop="m2").samples.shape == (24, 9)


def test_gaps_are_zero_on_request_for_new_rows_too(load, here):
    (here / "t.csv").write_text("a,b\n1.5,\nNA,2.5\n")
    with pytest.raises(InputError, match="--missing zero"):
        load("t.csv")
    data = load("t.csv", missing="zero")
    assert data.samples.tolist() == read_new(["t.csv"], data.layout, ReadOptions()).samples.tolist()
    assert data.samples.tolist() == [[1.5, 0], [0, 2.5]]


def test_read_counts(load, here):
    counts = np.random.default_rng(0).poisson(40, (24, 4))
    rows = [
        f"g{i}\t{i % 3 + 1}\t{IDS[i]}\t{IDS[i] + 900}\t{'+-'[i % 2]}\t900\t" + "\t".join(map(str, counts[i]))
        for i in range(24)
    ]
    header = "# a banner\nGeneid\tChr\tStart\tEnd\tStrand\tLength\ta.bam\tb.bam\tc.bam\td.bam\n"
    (here / "t.txt").write_text(header + "\n".join(rows))
    with pytest.raises(InputError, match=r"--samples columns --drop 2-6 .* --samples rows"):
        load("t.txt")
    with pytest.raises(InputError, match="--drop 2,3,4,6"):
        load("t.txt", samples="columns")
    for drop in ("2-6", "Chr-Length", "chr,start,end,length"):
        data = load("t.txt", samples="columns", drop=drop)
        assert np.array_equal(data.samples, counts.T) and data.labels is None
        assert (data.sample_names[0], data.layout.feature_names[0]) == ("a.bam", "g0")
    assert load("t.txt", samples="columns", drop="2-6,g3,d.bam").samples.shape == (3, 23)


def test_numbers_that_look_like_labels_are_asked_about(load, trees):
    classes, pixels = np.repeat([0, 1, 2], 8), np.random.default_rng(0).integers(0, 256, (24, 50))
    np.savetxt("first.csv", np.c_[classes, pixels], "%d", ",")
    np.savetxt("digits.tes", np.c_[pixels, classes], "%d", ",")
    np.savetxt("hot.data", np.c_[pixels, np.eye(3)[classes]], "%d")
    np.save("first.npy", np.c_[classes, pixels])
    for name, columns in (("first.csv", "1"), ("digits.tes", "51"), ("hot.data", "51-53"), ("first.npy", "1")):
        with pytest.raises(InputError, match=f"like labels.*--labels {columns}, or else --labels none"):
            load(name)
        data = load(name, labels=columns)
        assert np.array_equal(data.samples, pixels) and np.array_equal(data.labels, classes)
        assert load(name, labels="none").layout.features > 50 < load(name, keep=columns).layout.features


def test_one_hot_columns_name_their_classes(load, trees):
    X, kinds = trees
    X.join(pd.get_dummies(kinds)).to_csv("t.csv", index=False)
    data = load("t.csv", labels="ash-oak")
    assert labels_of(data) == list(kinds) and np.array_equal(data.samples, X)
    with pytest.raises(InputError, match="do not mark one class"):
        load("t.csv", labels="1-3")
    assert load("t.csv", keep="elm", labels="none").samples[:, -1].tolist() == (kinds == "elm").tolist()


def test_two_columns_name_the_features_of_samples_in_columns(load, trees):
    X, kinds = trees
    X.set_index([pd.Index(kinds, name="Change"), pd.Index(list("abcdefgh") * 3, name="Context")]).to_csv("t.csv")
    data = load("t.csv", samples="columns")
    assert np.array_equal(data.samples, X.T) and data.layout.feature_names[:2] == ("ash a", "ash b")


@pytest.mark.parametrize("named", [False, True])
def test_the_label_count_orients_a_table(load, here, trees, named):
    X, kinds = trees
    X.T.add_prefix("S").to_csv("genes.txt", sep="\t", header=named, index=named)
    for text in ("".join(f"S{i}\t{kind}\n" for i, kind in enumerate(kinds)), "\n".join(kinds)):
        (here / "labels.txt").write_text(text)
        data = load("genes.txt", labels="labels.txt")
        assert np.array_equal(data.samples, X) and labels_of(data) == list(kinds)


@pytest.mark.slow
def test_encodings_and_compression(load, here, trees):
    X, kinds = trees
    for words, encoding, typed in (("crème pâté rösti", "cp1252", None), ("вяз дуб ясень", "cp1251", "windows-1251")):
        labels = np.repeat(words.split(), 8)
        X.assign(label=labels).to_csv("t.csv", sep=";", decimal=",", index=False, encoding=encoding)
        data = load("t.csv", encoding=typed)
        assert np.array_equal(data.samples, X) and labels_of(data) == list(labels)
        assert ("read as cp1252" in data.describe()) == (typed is None)
    X.to_csv("t.tsv.gz", sep="\t", index=False)
    (here / "labels.txt.gz").write_bytes(gzip.compress("\n".join(kinds).encode()))
    data = load("t.tsv.gz", labels="labels.txt.gz")
    assert np.array_equal(data.samples, X) and labels_of(data) == list(kinds)
    (here / "cut.csv.gz").write_bytes((here / "t.tsv.gz").read_bytes()[:200])
    (here / "bomb.csv.gz").write_bytes(gzip.compress(b"0" * 2**24) * 20)
    for name, message in (("cut.csv.gz", "cannot read"), ("bomb.csv.gz", "expands past its limit")):
        with pytest.raises(InputError, match=message):
            load(name)


def test_a_workbooks_error_cell_and_sheets(load, trees):
    with pd.ExcelWriter("t.xlsx") as book:
        trees[0].to_excel(book, sheet_name="good", index=False)
        trees[0].to_excel(book, sheet_name="bad", index=False)
    book = openpyxl.load_workbook("t.xlsx")
    book["bad"]["B3"] = "#DIV/0!"
    book.save("t.xlsx")
    assert np.array_equal(load("t.xlsx", variable="good").samples, trees[0])
    for sheet, message in ((None, "several sheets.*--variable"), ("bad", r"row 3, column 2 \('m1'\): '#DIV/0!'")):
        with pytest.raises(InputError, match=message):
            load("t.xlsx", variable=sheet)


@pytest.mark.slow
def test_what_lies_past_the_first_lines_counts_too(load, here):
    whole = "".join(f"{i % 7};{i % 5 + 10};{'ab'[i % 2]}\n" for i in range(20_000))
    (here / "t.csv").write_text(f"a;b;label\n{whole}0,5;1.234,5;a\n")
    assert load("t.csv").samples[-1].tolist() == [0.5, 1234.5]
    for last, message in (("1;2;a;3", "row 20002, has 4 cells"), ("1;x;a", "row 20002, column 2.*'x'")):
        (here / "t.csv").write_text(f"a;b;label\n{whole}{last}\n")
        with pytest.raises(InputError, match=message):
            load("t.csv")


def test_each_guess_about_a_tables_form_can_be_overridden(load, here):
    (here / "t.csv").write_text("2,3\na,b,c\n1.5,2,3\n4,5.5,6\n5.5,7.5,9\n")
    assert load("t.csv", rows="2-4").samples.tolist() == [[1.5, 2, 3], [4, 5.5, 6]]
    (here / "t.csv").write_text("1,250 2,500\n3,750 4,000\n")
    assert load("t.csv", delimiter="space", decimal="comma").samples.tolist() == [[1.25, 2.5], [3.75, 4]]
    assert load("t.csv", delimiter="space", decimal="point").samples.tolist() == [[1250, 2500], [3750, 4000]]
    np.save("a.npy", np.eye(3))
    with pytest.raises(InputError, match="--header does not apply"):
        load("a.npy", header="yes")


@pytest.mark.parametrize("where", ["column", "file", "array"])
def test_na_means_no_label_wherever_it_stands(load, here, trees, where):
    X, labels = trees[0], ["NA", "EU", "AS", "EU", "AS", ""] * 4
    (X.assign(label=labels) if where == "column" else X).to_csv("t.csv", index=False)
    (here / "l.txt").write_text("".join(f"{label}\n" for label in labels))
    np.save("l.npy", labels)
    source = {"column": None, "file": "l.txt", "array": "l.npy"}[where]
    data = load("t.csv", labels=source)
    assert labels_of(data) == [None, "EU", "AS", "EU", "AS", None] * 4 and "--unlabelled none" in data.describe()
    assert labels_of(load("t.csv", labels=source, unlabelled="none")) == [label or None for label in labels]
    assert load("t.csv", labels=source, unlabelled="EU").class_names == ("AS", "NA")


@pytest.mark.parametrize("other", ["Cat", "cat.", "ｃａｔ"])
def test_one_word_in_two_spellings_is_asked_about(load, trees, other):
    trees[0].assign(label=["cat", other, "dog"] * 8).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match=r"--case ignore .* --case keep"):
        load("t.csv")
    assert [len(load("t.csv", case=case).class_names) for case in ("ignore", "keep")] == [2, 3]


def test_letters_in_two_cases_stay_apart(load, trees):
    trees[0].assign(label=list("aAb") * 8).to_csv("t.csv", index=False)
    assert load("t.csv").class_names == ("A", "a", "b")


def test_a_shuffled_label_file_goes_by_its_ids(load, trees):
    X, kinds = trees
    X.to_csv("bare.csv", index=False)
    X.to_csv("named.csv", index_label="id")
    shuffled = pd.DataFrame({"label": kinds}).sample(frac=1, random_state=0)
    shuffled.to_csv("l.csv", index_label="id")
    with pytest.raises(InputError, match=r"--match ids .* --match order"):
        load("bare.csv", labels="l.csv")
    assert labels_of(load("bare.csv", labels="l.csv", match="ids")) == list(kinds)
    assert labels_of(load("named.csv", labels="l.csv")) == list(kinds)
    assert labels_of(load("named.csv", labels="l.csv", match="order")) == list(shuffled.label)
    shuffled.drop(5).to_csv("l.csv", index_label="id")
    assert labels_of(load("named.csv", labels="l.csv", match="ids"))[4:7] == ["ash", None, "ash"]


def test_a_file_about_the_samples_brings_all_its_columns(load, trees):
    X, kinds = trees
    X.to_csv("t.csv", index_label="id")
    about = pd.DataFrame({"wood": kinds, "plot": np.arange(24) // 2, "site": ["n", "s"] * 12})
    about.to_csv("about.csv", index_label="id")
    with pytest.raises(InputError, match=r"--labels about\.csv:"):
        load("t.csv", labels="about.csv")
    data = load("t.csv", labels="about.csv:wood", groups="plot")
    assert labels_of(data) == list(kinds) and len(data.group_names) == 12


def test_names_with_commas_and_names_from_a_file(load, here, trees):
    trees[0].rename(columns={"m1": "size, cm"}).to_csv("t.csv", index=False)
    assert load("t.csv", drop="size, cm,m5-m9").layout.feature_names == ("m0", "m2", "m3", "m4")
    np.save("a.npy", trees[0])
    words = ["class", "id", "two words", *"abcdefg"]
    (here / "words.txt").write_text("\n".join(words))
    assert list(load("a.npy", feature_names="words.txt").layout.feature_names) == words
    assert load("a.npy", feature_names="words.txt", drop="id").layout.features == 9


def test_a_prepared_table_takes_other_labels_groups_and_features(load, here, trees):
    X, kinds = trees
    X.assign(label=kinds, plot=[f"p{i // 3}" for i in range(24)]).to_csv("t.csv", index=False)
    sources.prepare("mine", here / "t.csv", ReadOptions())
    for options in (
        {"groups": "plot"},
        {"labels": "plot"},
        {"drop": "m0,m3"},
        {"labels": "none"},
        {"unlabelled": "ash"},
    ):
        assert load("mine", **options).digest == load("t.csv", **options).digest != load("mine").digest


def test_a_header_that_lacks_the_first_columns_name(load, here, trees):
    X, kinds = trees
    rows = X.set_index(kinds).to_csv(header=False)
    (here / "t.data").write_text(";;; a remark\n" + ",".join(X) + "\n" + rows)
    data = load("t.data", labels="1")
    assert np.array_equal(data.samples, X) and data.layout.feature_names == tuple(X) and labels_of(data) == list(kinds)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([f"G{i}" for i in range(24)], name="Hugo_Symbol"),
        pd.Index([f"ENSG{i:011}" for i in range(24)]),
        pd.Index(400 + 2.5 * np.arange(24), name="nm"),
    ],
)
def test_rows_that_may_be_measurements_are_asked_about(load, trees, index):
    trees[0].set_index(index).to_csv("t.csv")
    with pytest.raises(InputError, match="--samples columns"):
        load("t.csv")
    data = load("t.csv", samples="columns", drop="1" if index.name == "nm" else None)
    assert np.array_equal(data.samples, trees[0].T) and "names from the header" in data.describe()


def test_a_model_reads_its_own_turned_table_and_one_sample_of_it(load, trees):
    genes = pd.DataFrame({"Geneid": [f"G{i}" for i in range(24)], "Entrez_Gene_Id": IDS, "Length": IDS % 5000})
    table = pd.concat([genes, trees[0]], axis=1)
    table.to_csv("t.csv", index=False)
    table.iloc[:, :4].to_csv("one.csv", index=False)
    with pytest.raises(InputError, match="--drop 3"):
        load("t.csv", samples="columns")
    data = load("t.csv", samples="columns", drop="3")
    assert np.array_equal(data.samples, trees[0].T)
    assert np.array_equal(read_new(["t.csv"], data.layout, ReadOptions()).samples, data.samples)
    assert np.array_equal(read_new(["one.csv"], data.layout, ReadOptions()).samples, data.samples[:1])


def test_new_samples_for_a_prepared_set_that_lost_a_column(load, trees):
    trees[0].to_csv("t.csv", index=False, header=False)
    sources.prepare("mine", Path("t.csv"), ReadOptions())
    data = load("mine", drop="2")
    assert np.array_equal(read_new(["t.csv"], data.layout, ReadOptions()).samples, trees[0].drop(columns="m1"))


def test_summary_rows_are_no_samples(load, trees):
    X = trees[0].rename(index="s{}".format)
    pd.concat([X, X.agg(["mean", "std", "max"])]).to_csv("t.csv", index_label="sample")
    assert np.allclose(load("t.csv").samples, X) and len(load("t.csv", rows="1-28")) == 27


def test_a_flag_divides_the_samples(load, trees):
    trees[0].assign(label=trees[1], is_train=[1, 1, 0] * 8).to_csv("t.csv", index=False)
    data = load("t.csv")
    assert np.array_equal(data.samples, trees[0]) and data.splits["given"][1].tolist() == list(range(2, 24, 3))


def test_a_rising_time_beside_sorted_labels_is_asked_about(load, trees):
    trees[0].assign(label=trees[1], elapsed=np.cumsum(IDS) / 7e5).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match="--drop elapsed"):
        load("t.csv")


def test_the_column_that_the_test_file_lacks_holds_the_labels(load, here, trees):
    (here / "contest").mkdir()
    trees[0].assign(Survived=[0, 1] * 12).to_csv("contest/train.csv", index=False)
    (trees[0][:5] + 1).to_csv("contest/test.csv", index=False)
    data = load("contest")
    assert np.array_equal(data.samples, trees[0]) and labels_of(data) == ["0", "1"] * 12


@pytest.mark.parametrize(
    ("own", "listed"), [("AAC{}T-1", "AAC{}T.1"), ("AAC{}T-1", "AAC{}T"), ("a/{}.png", "D:\\x\\a\\{}.png")]
)
def test_names_as_other_programs_write_them_still_match(load, trees, own, listed):
    trees[0].rename(index=own.format).to_csv("t.csv")
    pd.Series(trees[1], name="label").rename(index=listed.format)[::-1].to_csv("L.csv", index_label="id")
    assert labels_of(load("t.csv", labels="L.csv")) == list(trees[1])


def test_a_label_in_a_merged_cell_holds_for_all_its_rows(load, trees):
    trees[0].set_index([pd.Index(trees[1], name="label"), pd.Index(IDS, name="id")]).to_excel("t.xlsx")
    assert labels_of(load("t.xlsx")) == list(trees[1])


@pytest.mark.parametrize("form", ["%.18e", "%.17g", "%.4f", "%.3e"])
def test_numbers_are_read_to_the_last_bit(load, here, form):
    X = np.random.default_rng(0).random((40, 9)) * (1e-30 if form.endswith("e") else 1)
    np.savetxt("t.csv", X, form, ",")
    assert np.array_equal(load("t.csv").samples, np.loadtxt("t.csv", delimiter=","))
