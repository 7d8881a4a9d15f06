"""One data set, written in many ways, gives that data set or a question. It never gives other numbers."""

import csv
import gzip
import io
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmfcli.core.errors import InputError
from nmfcli.data import sources
from nmfcli.options.reading import ReadOptions
from tests.support import labels_of

DRESSES = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 10**6),
        "samples": st.sampled_from([12, 30, 90]),
        "features": st.sampled_from([4, 9, 25]),
        "values": st.sampled_from(["fractions", "counts", "large"]),
        "sorted": st.booleans(),
        "header": st.sampled_from([None, "words", "from 0", "from 1", "wavelengths", "masses"]),
        "ids": st.sampled_from([None, "text", "counter", "codes"]),
        "id name": st.sampled_from(["id", "", "Specimen", "Accession no"]),
        "groups": st.sampled_from([None, None, "text", "numbers"]),
        "labels": st.sampled_from(["words", "numbers"]),
        "label name": st.sampled_from(["label", "Class", "target", "species"]),
        "labels first": st.booleans(),
        "turned": st.booleans(),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "delimiter": st.sampled_from(",;\t| "),
        "decimal comma": st.booleans(),
        "newline": st.sampled_from(["\n", "\r\n"]),
        "title": st.booleans(),
        "gzip": st.booleans(),
    }
)


def dressed(dress):
    """The samples, their labels, the file's bytes, and the options that leave nothing to guess."""
    rng, count, width = np.random.default_rng(dress["seed"]), dress["samples"], dress["features"]
    order = np.arange(count) if dress["sorted"] else rng.permutation(count)
    classes, groups = (np.arange(count) * 3 // count)[order], (np.arange(count) // 2)[order]
    means = rng.uniform(0.5, 2, (3, width))[classes] * rng.uniform(0.5, 1.5, (count, width))
    X = {"fractions": means.round(4), "counts": rng.poisson(40 * means), "large": (900 * means).round(2)}[
        dress["values"]
    ]
    labels = [["frêne", "orme", "chêne"][c] if dress["labels"] == "words" else str(c + 1) for c in classes]
    names = {
        "from 0": range(width),
        "from 1": range(1, width + 1),
        "wavelengths": 400 + 2.5 * np.arange(width),
        "masses": 50 + np.cumsum(rng.uniform(1, 30, width)).round(2),
    }.get(dress["header"], [f"f{i}" for i in range(width)])
    comma = dress["decimal comma"] and dress["delimiter"] in ";\t"
    columns = [
        [str(cell).replace(".", "," if comma else ".") for cell in (name, *own)]
        for name, own in zip(names, X.T, strict=True)
    ]
    more = {"labels": [dress["label name"], *labels]}
    if dress["groups"]:
        more["groups"] = ["subject", *(f"p{g}" if dress["groups"] == "text" else g + 101 for g in groups)]
    columns = [*more.values(), *columns] if dress["labels first"] else [*columns, *more.values()]
    if dress["ids"]:
        codes = rng.choice(800_000, count, replace=False) + 100_000
        ids = {"text": [f"s{i}" for i in range(count)], "counter": range(1, count + 1), "codes": codes}[dress["ids"]]
        columns.insert(0, more.setdefault("names", [dress["id name"], *ids]))
    headed = dress["header"] is not None
    rows = [own[not headed :] for own in columns]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=dress["delimiter"], lineterminator=dress["newline"])
    writer.writerows([["Measured in May"], []] if dress["title"] else [])
    writer.writerows(
        [
            [cell if cell != "" or dress["delimiter"] != " " else "id" for cell in row]
            for row in (rows if dress["turned"] else zip(*rows, strict=True))
        ]
    )
    content = text.getvalue().encode(dress["encoding"])
    places = {role: next(i for i, column in enumerate(columns, 1) if column is own) for role, own in more.items()}
    if dress["turned"]:  # a row is counted in the file, title and all
        options = {role: f"row{place + 2 * dress['title']}" for role, place in places.items()}
        options |= {"samples": "columns", "header": "no", "drop" if headed else "keep": "1"}
    else:
        options = {role: f"column{place}" for role, place in places.items()} | {"header": "yes" if headed else "no"}
    return X, labels, gzip.compress(content) if dress["gzip"] else content, options


@pytest.mark.slow
def test_a_dressed_table_is_read_rightly_or_asked_about(tmp_path):
    outcomes = Counter()

    @settings(max_examples=400)
    @given(DRESSES)
    def check(dress):
        X, labels, content, complete = dressed(dress)
        (path := tmp_path / ("t.csv.gz" if dress["gzip"] else "t.csv")).write_bytes(content)
        try:
            data = sources.find(str(path), ReadOptions(samples=complete.get("samples")))
            outcomes["read"] += 1
        except InputError as error:
            remedies = "header|labels|groups|drop|keep|names|decimal"
            looks_like_genes = (dress["labels"], dress["label name"], dress["ids"]) == ("numbers", "species", "text")
            if looks_like_genes and not dress["turned"]:
                remedies += "|samples"
            assert re.search(rf"--({remedies})\b", str(error))
            assert "not a finite number" not in str(error)
            outcomes["asked"] += 1
            data = sources.find(str(path), ReadOptions(**complete))
        assert np.array_equal(data.samples, X) and labels_of(data) == labels

    check()
    assert outcomes["read"] > outcomes.total() / 4 and outcomes["asked"]
