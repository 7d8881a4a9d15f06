"""A table is read by its structure, and where that leaves two readings, each option that is offered gives one."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

from nmfcli.core.errors import InputError
from nmfcli.data import sources
from nmfcli.data.new_samples import read_new
from nmfcli.options.reading import ReadOptions
from tests.support import labels_of, save_noise

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(30, (24, 6))
TUMOURS = [f"T{i}" for i in range(1, 7)]
SPECTRA = RNG.random((10, 30)).round(3)
WAVES = (900 + 24.15 * np.arange(30)).round(2)
WORDS = ["apple", "boat", "class", "group", "id", "label", "moss", "person", "sequence", "subject", "type", "wind"]


def offered(load, path, **options):
    """The sets of options that the question about this file offers."""
    with pytest.raises(InputError) as question:
        load(path, **options)
    value = r"(?:'[^']*'|\S*[^\s,.])"
    phrases = re.findall(rf"--\w+ {value}(?: --\w+ {value})*", str(question.value))
    answers = map(shlex.split, phrases)
    return [options | {name[2:]: text for name, text in zip(a[::2], a[1::2], strict=True)} for a in answers]


@pytest.mark.parametrize(
    ("heading", "name"),
    [
        ("miRNA_Name", "hsa-miR-{}-3p"),
        ("Type", "DEL.C.{}.1"),
        ("Name", "tx{}"),
        ("", "AC>G{}"),
        (False, "AC>G{}"),
        ("gene_id", "g{}"),
        ("Lipid", "PC 3{}:1"),
        ("Label", "peak {}"),
        ("Entrez ID", "7{}3"),
    ],
)
def test_names_down_the_side_and_along_the_top_are_asked_about(load, heading, name):
    names = [name.format(i) for i in RNG.permutation(24)]
    pd.DataFrame(COUNTS, names, TUMOURS).to_csv("t.tsv", sep="\t", index_label=heading)
    columns, rows = offered(load, "t.tsv")
    turned = load("t.tsv", **columns)
    assert np.array_equal(turned.samples, COUNTS.T) and turned.labels is None
    assert (list(turned.sample_names), list(turned.layout.feature_names)) == (TUMOURS, names)
    assert np.array_equal(load("t.tsv", **rows).samples, COUNTS)
    assert np.array_equal(read_new(["t.tsv"], turned.layout, ReadOptions()).samples, COUNTS.T)


@pytest.mark.parametrize("top", [["Sample_1", "Sample_2", "Sample_3", "day 4", "day 5", "day 6"], [0, 2, 4, 8, 12, 24]])
def test_headings_along_the_top_do_not_make_the_rows_samples(load, top):
    pd.DataFrame(COUNTS, [f"g{i}" for i in range(24)], top).to_csv("t.csv", index_label="x", header=True)
    assert np.array_equal(load("t.csv", **offered(load, "t.csv", header="yes")[0]).samples, COUNTS.T)


@pytest.mark.parametrize("position", [0, 6])
def test_a_column_that_describes_genes_is_not_taken_for_labels(load, position):
    table = pd.DataFrame(COUNTS, [f"g{i}" for i in range(24)], TUMOURS)
    table.insert(position, "biotype", ["coding", "lnc"] * 12)
    table.to_csv("t.csv", index_label="symbol")
    assert np.array_equal(load("t.csv", **offered(load, "t.csv")[0]).samples, COUNTS.T)
    assert labels_of(load("t.csv", labels="biotype")) == ["coding", "lnc"] * 12


def test_lengths_and_numbers_among_the_names_are_no_samples(load):
    table = pd.DataFrame(COUNTS, [f"tx{i}" for i in range(24)], TUMOURS)
    table.insert(0, "EffectiveLength", 900.5 + 7 * COUNTS[:, 0])
    table.insert(0, "symbol", [f"G{i}" for i in range(24)])
    table.insert(0, "gc", RNG.random(24).round(2))
    table.to_csv("quant.sf", sep="\t", index_label="Name")
    assert np.array_equal(load("quant.sf", **offered(load, "quant.sf")[0]).samples, COUNTS.T)
    assert [answer.get("drop") for answer in offered(load, "quant.sf", samples="columns")] == ["2,4", None]


@pytest.mark.parametrize(
    "side",
    [
        pd.Index([f"a{i}" for i in range(24)], name="sample"),
        pd.Index([f"a{i}" for i in range(24)], name="ID"),
        pd.Index([f"a{i}" for i in range(24)], name="#SampleID"),
        pd.Index([f"a{i}" for i in range(24)], name="Patient No"),
        pd.Index([f"note{i}.txt" for i in range(24)]),
        pd.date_range("2020-01-01", periods=24),
        pd.date_range("2020-01-01", periods=24, freq="7h"),
        pd.date_range("2020-01-01", periods=24).strftime("%d.%m.%Y").rename("Datum"),
        pd.date_range("2020-01-01", periods=24).strftime("%m/%d/%y").rename("taken"),
        pd.date_range("2020-01-01", periods=24).strftime("%d-%b-%Y"),
    ],
)
def test_a_side_that_names_samples_asks_nothing(load, side):
    pd.DataFrame(COUNTS, side, TUMOURS).to_csv("t.csv")
    data = load("t.csv")
    assert np.array_equal(data.samples, COUNTS) and len(set(data.sample_names)) == 24


def test_named_rows_under_an_axis_are_spectra(load):
    pd.DataFrame(SPECTRA, [f"vial{i}" for i in range(10)], WAVES).to_csv("t.csv", index_label="name")
    assert np.array_equal(load("t.csv").samples, SPECTRA)


def test_a_row_of_labels_is_asked_about_even_under_id(load):
    table = pd.DataFrame(COUNTS, [f"g{i}" for i in range(24)], TUMOURS)
    table.loc["class"] = [0, 0, 0, 1, 1, 1]
    table.to_csv("t.csv", index_label="id")
    data = load("t.csv", **offered(load, "t.csv")[0])
    assert np.array_equal(data.samples, COUNTS.T) and labels_of(data) == list("000111")


def test_a_bare_matrix_keeps_its_samples_in_rows(load):
    np.savetxt("t.txt", COUNTS, "%d")
    assert np.array_equal(load("t.txt").samples, COUNTS)


@pytest.mark.parametrize("axis", [WAVES, WAVES[::-1], np.arange(400, 430), 0.1 * np.arange(30), 1e7 / WAVES])
@pytest.mark.parametrize("index", [True, False])
def test_a_row_number_is_no_feature_and_no_sample(load, axis, index):
    table = pd.DataFrame(SPECTRA.T)
    table.insert(0, "Wavelength (nm)", axis)
    table.to_csv("t.csv", index=index)
    data = load("t.csv", **offered(load, "t.csv")[0])
    assert np.array_equal(data.samples, SPECTRA) and np.allclose(np.array(data.layout.feature_names, float), axis)
    assert np.array_equal(read_new(["t.csv"], data.layout, ReadOptions()).samples, SPECTRA)


@pytest.mark.parametrize("options", [{}, {"labels": "none"}, {"groups": "none"}, {"labels": "none", "groups": "none"}])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_column_of_numbers_amid_its_likes_is_a_feature(load, options, weighted):
    counts = RNG.poisson(1.3, (12, len(WORDS))) * (RNG.random(len(WORDS)).round(2) + 0.013 if weighted else 1)
    pd.DataFrame(counts, [f"note{i}.txt" for i in range(12)], WORDS).to_csv("t.csv")
    data = load("t.csv", **options)
    assert np.array_equal(data.samples, counts) and list(data.layout.feature_names) == WORDS
    assert data.labels is None and data.groups is None and data.kind == "matrices"
    assert np.array_equal(read_new(["t.csv"], data.layout, ReadOptions()).samples, counts)


def test_labels_are_found_at_the_edge_or_among_other_numbers(load, trees):
    classes = [0, 1, 2] * 8
    counts = pd.DataFrame(RNG.poisson(1.3, (24, 3)), columns=["boat", "person", "wind"])
    counts.assign(label=classes).to_csv("edge.csv", index=False)
    measured = trees[0].copy()
    measured.insert(4, "class", classes)
    measured.to_csv("amid.csv", index=False)
    for name, features in (("edge.csv", counts), ("amid.csv", trees[0])):
        assert np.array_equal(load(name).samples, features) and load(name).labels.tolist() == classes


def test_ids_and_sorted_classes_stand_out_among_counts(load):
    counts = pd.DataFrame(RNG.integers(0, 4, (24, 4)), columns=list("abcd"))
    table = counts.copy()
    table.insert(1, "id", RNG.permutation(24) // 2)
    table.insert(3, "class", np.arange(24) // 8)
    table.to_csv("t.csv", index=False)
    data = load("t.csv")
    assert np.array_equal(data.samples, counts) and data.labels.tolist() == table["class"].tolist()


def test_a_measurement_in_whole_minutes_is_no_class(load):
    minutes = np.random.default_rng(0).normal(70, 8, 272).round()
    pd.DataFrame({"eruption": RNG.random(272), "waiting": minutes}).to_csv("t.csv", index=False)
    assert load("t.csv").samples[:, 1].tolist() == minutes.tolist()


def test_a_column_that_gets_no_role_is_not_dropped_for_its_name(load, trees):
    X, kinds = trees
    X.assign(wood=kinds, **{"class": [1, 2] * 12}).to_csv("t.csv", index=False)
    drop, keep = offered(load, "t.csv", labels="wood")
    assert load("t.csv", **drop).layout.feature_names == tuple(X)
    assert load("t.csv", **keep).layout.feature_names == (*X, "class")


def test_words_among_numeric_headings_are_not_on_the_axis(load):
    table = pd.DataFrame(SPECTRA, columns=WAVES)
    table.insert(0, "Hardness", RNG.random(10).round(2))
    table.insert(0, "Sugar", RNG.random(10).round(2))
    table.to_csv("t.csv")
    drop, keep = offered(load, "t.csv")
    assert np.array_equal(load("t.csv", **drop).samples, SPECTRA) and load("t.csv", **keep).layout.features == 32


@pytest.mark.parametrize("second", [(1e7 / WAVES).round(1), (WAVES / 1000).round(5), ["AU"] * 30, ["-"] * 30])
def test_a_second_header_row_is_no_sample(load, second):
    header = pd.MultiIndex.from_arrays([WAVES, second], names=["Sample/nm", "Sample/other"])
    pd.DataFrame(SPECTRA, [f"jar {i}" for i in range(10)], header).to_csv("t.csv", sep=";")
    skipping, below, *as_sample = offered(load, "t.csv", header="yes")
    assert np.array_equal(load("t.csv", **skipping).samples, SPECTRA)
    assert np.array_equal(load("t.csv", **below).samples, SPECTRA)
    assert [options["rows"] for options in as_sample] == ([] if isinstance(second, list) else ["1-"])


def test_a_second_axis_column_is_no_sample(load):
    side = pd.MultiIndex.from_arrays([WAVES, (1e7 / WAVES).round(1)], names=["nm", "cm-1"])
    pd.DataFrame(SPECTRA.T, side).add_prefix("jar").to_csv("t.csv")
    drop, keep = offered(load, "t.csv", samples="columns")
    assert np.array_equal(load("t.csv", **drop).samples, SPECTRA) and len(load("t.csv", **keep)) == 11


def test_a_row_of_sums_under_any_name_is_asked_about(load):
    table = pd.DataFrame(COUNTS, [f"a{i}" for i in range(24)], TUMOURS)
    table.loc["Summe"] = table.sum()
    table.to_csv("t.csv", index_label="sample")
    without, whole = offered(load, "t.csv")
    assert np.array_equal(load("t.csv", **without).samples, COUNTS) and len(load("t.csv", **whole)) == 25


def test_doubled_tabs_raise_only_the_question_of_labels(load, here, trees):
    rows = [[*map(str, row), str(i // 8)] for i, row in enumerate(trees[0].to_numpy())]
    for row in rows[3::8]:
        row.insert(2, "")
    (here / "t.txt").write_text("".join("\t".join(row) + "\n" for row in rows))
    data = load("t.txt", **offered(load, "t.txt")[0])
    assert np.array_equal(data.samples, trees[0]) and len(data.class_names) == 3


def test_an_empty_cell_between_tabs_stays_a_gap(load, here):
    (here / "t.txt").write_text("a\tb\tc\n1.5\t\t3\n\t2.5\t4\n5\t6.5\n")
    assert load("t.txt", missing="zero").samples.tolist() == [[1.5, 0, 3], [0, 2.5, 4], [5, 6.5, 0]]


def test_a_files_name_is_never_a_missing_value(load, here):
    for person in ("BO", "NA", "null"):
        for i in range(3):
            save_noise(here / f"flat/{person}.{i}.png")
            save_noise(here / f"nested/{person}/{i}.png")
    sources.prepare("mine", here / "nested", ReadOptions())
    for data in (load("flat", labels=r"^(\w+)\."), load("nested"), load("mine", case="ignore")):
        assert labels_of(data) == ["BO"] * 3 + ["NA"] * 3 + ["null"] * 3
    assert labels_of(load("nested", unlabelled="NA")).count(None) == 3


@pytest.mark.slow
def test_a_late_word_does_not_make_text_of_the_numbers_before_it(load, here):
    """pandas parses a long file in pieces, so this column is numbers at first and text at the end."""
    (here / "t.csv").write_text("a;b\n" + "1,234;0,5\n" * 300_000 + "NA;0,5\n")
    assert np.unique(load("t.csv", missing="zero").samples[:, 0]).tolist() == [0, 1.234]


def described(**columns):
    """Counts of 24 proteins in six tumours, after the columns given."""
    names = pd.DataFrame({"protein": [f"P{i}" for i in range(24)], **columns})
    return pd.concat([names, pd.DataFrame(COUNTS, columns=TUMOURS)], axis=1)


def test_the_advised_options_keep_the_samples_between_describing_columns(load):
    table = described(peptides=RNG.integers(1, 30, 24), weight=RNG.random(24) * 90)
    table.assign(reverse=["+", *[""] * 23], id=range(24)).to_csv("t.tsv", sep="\t", index=False)
    as_columns = offered(load, "t.tsv")[0]
    data = load("t.tsv", **offered(load, "t.tsv", **as_columns)[0])
    assert data.sample_names == tuple(TUMOURS)
    assert np.array_equal(data.samples, COUNTS.T)


@pytest.mark.parametrize(("answer", "samples"), [("drop", TUMOURS), ("keep", ["mean", *TUMOURS])])
def test_a_model_remembers_which_columns_are_samples(load, answer, samples):
    described(mean=COUNTS.mean(axis=1)).to_csv("t.csv", index=False)
    assert len(offered(load, "t.csv", samples="columns")) == 2
    layout = load("t.csv", samples="columns", **{answer: "mean"}).layout
    assert read_new(["t.csv"], layout, ReadOptions()).sample_names == tuple(samples)


def test_a_sample_that_a_fit_left_out_is_still_a_new_sample(load):
    described().to_csv("t.csv", index=False)
    layout = load("t.csv", samples="columns", drop="T6").layout
    assert read_new(["t.csv"], layout, ReadOptions()).sample_names == tuple(TUMOURS)


def test_an_axis_before_each_spectrum_is_no_sample(load):
    pairs = [pd.DataFrame({f"nm{i}": 400 + 2 * np.arange(30), f"s{i}": SPECTRA[i]}) for i in range(4)]
    pd.concat(pairs, axis=1).to_csv("t.csv", index=False)
    assert np.allclose(load("t.csv", **offered(load, "t.csv")[0]).samples, SPECTRA[:4])


def test_places_on_chromosomes_are_asked_about(load):
    places = {"chr": ["chr1"] * 12 + ["chr2"] * 12, "start": np.arange(24) ** 2, "end": np.arange(24) ** 2 + 50}
    described(**places).drop(columns="protein").to_csv("t.csv", index=False)
    assert np.array_equal(load("t.csv", **offered(load, "t.csv")[0]).samples, COUNTS.T)


@pytest.mark.parametrize("heading", ["X{}", "wl_{}", "NIR.{} nm"])
def test_targets_before_a_prefixed_axis_are_asked_about(load, heading):
    table = pd.DataFrame(SPECTRA, columns=[heading.format(400 + 2 * i) for i in range(30)])
    table.insert(0, "Protein", RNG.random(10) * 12)
    table.to_csv("t.csv", index=False)
    assert np.allclose(load("t.csv", **offered(load, "t.csv")[0]).samples, SPECTRA)


def test_a_word_before_counted_features_is_a_feature(load):
    table = pd.DataFrame(SPECTRA).add_prefix("x")
    table.insert(0, "age", RNG.random(10) * 80)
    table.to_csv("t.csv", index=False)
    assert load("t.csv").layout.features == 31


def test_the_first_word_of_a_vocabulary_is_a_word(load):
    words = ["class", "data", "group", "label", "moss", "person", "wind"]
    pd.DataFrame(RNG.poisson(1, (60, 7)), columns=words).to_csv("t.csv", index=False)
    data = load("t.csv")
    assert data.layout.feature_names == tuple(words)
    assert data.labels is None


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_a_row_of_units_can_be_skipped(load, name):
    rows = pd.DataFrame([["sample", "Cu", "Zn", "Pb"], ["", *["mg/kg"] * 3]])
    rows = pd.concat([rows, pd.DataFrame([[f"s{i}", *SPECTRA[i, :3]] for i in range(10)])])
    (rows.to_csv if name == "t.csv" else rows.to_excel)(name, header=False, index=False)
    data = load(name, **offered(load, name)[0])
    assert data.layout.feature_names == ("Cu", "Zn", "Pb")
    assert np.allclose(data.samples, SPECTRA[:, :3])
