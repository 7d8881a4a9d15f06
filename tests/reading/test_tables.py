import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmfcli.core.errors import InputError
from nmfcli.data import sources
from nmfcli.data.new_samples import read_new
from nmfcli.options.reading import ReadOptions

CLEAN = "id,a,b,c,label\ns1,1.5,2,0.25,x\ns2,3,4.5,6,猫\ns3,7,8,9.125,x\ns4,0,1,2,猫\n"
VALUES = [[1.5, 2, 0.25], [3, 4.5, 6], [7, 8, 9.125], [0, 1, 2]]
BODY = CLEAN.split("\n", 1)[1]


@pytest.fixture
def read(tmp_path):
    def run(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return sources.find(str(tmp_path / name), ReadOptions(**options))

    return run


def workbook(**options):
    pd.read_csv(io.StringIO(CLEAN)).to_excel(file := io.BytesIO(), **options)
    return file.getvalue()


SAME = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Results, May 2024\n\n" + CLEAN,
    "padded title": "Results,,,,\n,,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\ns3", "\n\n,,,,\ns3") + "\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "aligned": CLEAN.replace(",", "   "),
    "upper case": CLEAN.replace("label", "CLASS"),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "no header": BODY,
    "row names of R": CLEAN.removeprefix("id,"),
    "index of pandas": CLEAN.removeprefix("id"),
    "commented header": "# " + CLEAN,
    "remarks": CLEAN.replace("label", "label,remark").replace("0.25,x", "0.25,x,checked"),
    "padding": CLEAN.replace("0.25,x", "0.25,x\0"),
    "total": CLEAN + "Total,11.5,15.5,17.375,\n",
    "another label name": CLEAN.replace("label", "species"),
    "footer": CLEAN + "\nSource: the lab\n# checked, twice\n",
    "utf-16, high byte first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "xlsx": workbook(index=False),
    "xlsx with margins": workbook(index=False, startrow=2, startcol=1),
}


@pytest.mark.parametrize("form", SAME)
def test_a_table_as_users_save_it(read, form):
    data = read(SAME[form], "table.xlsx" if "xlsx" in form else "table.csv")
    assert data.samples.tolist() == VALUES and data.sample_names == ("s1", "s2", "s3", "s4")
    assert [data.class_names[i] for i in data.labels] == ["x", "猫", "x", "猫"]
    assert data.layout.feature_names == (() if form == "no header" else ("a", "b", "c"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("4.5", ""), r"row 3, column 3 \('b'\): the cell is empty"),
        (CLEAN.replace("4.5", "NaN"), "row 3, column 3.*'NaN'"),
        (CLEAN.replace("4.5", "inf"), "row 3, column 3.*'inf'"),
        (CLEAN.replace("4.5", "4_5"), "row 3, column 3.*'4_5'"),
        (BODY.replace("1.5", ""), "row 1, column 2: the cell is empty"),
        (BODY.replace("1.5", "1.5x"), "row 1, column 2.*may not be a header"),
        (CLEAN.replace("4.5", '"4,5"'), "row 3, column 3.*decimals or thousands"),
        ('a,b\n"1,234",2\n3,4\n', "decimals or thousands"),
        ("a,subject,label\n0.5,ann,x\n0.1,ann,y\n0.2,bo,y\n", "--groups subject"),
        (CLEAN.replace("s2,3,", "s2,3,5,"), "row 3, has 6 cells where others have 5"),
        (CLEAN.replace("s2,3,", 's2,"3,'), "quotation mark is never closed"),
        ("a,b,label\n$1,2,x\n$3,4,y\n$5,6,x\n", r"'\$1' is not a finite number"),
        ("a,b,class,label\n1,2,x,y\n3,4,x,z\n", "could each be the labels"),
        ("0.5,0.25,1\n0.1,0.75,2\n0.3,0.5,1\n0.9,0.5,2\n", "'3' looks like labels"),
        ("a,subject,label\n0.5,1,x\n0.1,2,y\n0.2,2,y\n", "'subject' looks like groups"),
        (b"a,b,label\n1,2,\x81\x8d\n", "not text in UTF-8 or cp1252.*--encoding"),
        (b"\xd0\xcf\x11\xe0\x01\x02,\x03\n", "no format that nmf knows"),
        ("", "is empty"),
        ("a,b,label\n", "no samples"),
    ],
)
def test_an_ambiguous_or_faulty_table_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_its_mark_needs_its_name(read, encoding):
    with pytest.raises(InputError, match=r"--encoding.*utf-16"):
        read(CLEAN.encode(encoding))
    data = read(CLEAN.encode(encoding), encoding=encoding)
    assert data.samples.tolist() == VALUES and data.class_names == ("x", "猫")


@given(st.lists(st.text("µ°±é½€ß™×Ãa", min_size=2, max_size=6), min_size=2, max_size=2, unique_by=str.casefold))
def test_utf_8_is_never_taken_for_a_code_page(tmp_path_factory, labels):
    path = tmp_path_factory.mktemp("text") / "t.csv"
    path.write_bytes(CLEAN.replace("x", labels[0]).replace("猫", labels[1]).encode())
    assert set(sources.find(str(path), ReadOptions(case="keep")).class_names) == set(labels)


def test_numeric_ids_and_labels_are_never_features(read):
    rows = "".join(f"{i + 1},{i / 4},{i % 3}.5,{i % 2}\n" for i in range(6))
    for header in ("patient_id,a,b,Label\n", "n,a,b,target\n"):
        data = read(header + rows)
        assert data.samples.shape == (6, 2) and data.sample_names[0] == "1" and data.class_names == ("0", "1")
    assert read(rows, labels="4").samples.shape == (6, 2) and read(rows, labels="none").samples.shape == (6, 3)


@pytest.mark.parametrize("text", ['"1,272.25","2,000"\n0.5,3', "1.272,25;2.000\n0,5;3", "1\xa0272,25;2 000\n0,5;3"])
def test_grouped_thousands(read, text):
    assert read(text).samples.tolist() == [[1272.25, 2000], [0.5, 3]]


def test_a_label_column_is_no_feature_even_when_it_is_not_wanted(read):
    data = read("a,b,label\n0.5,1.5,0\n2.5,3.5,1\n", labels="none")
    assert data.samples.shape == (2, 2) and data.labels is None


def test_the_default_header_of_pandas_is_no_sample(read):
    for index in (True, False):
        assert read(pd.DataFrame(VALUES).to_csv(index=index)).samples.tolist() == VALUES


def test_samples_in_columns(read):
    data = read(pd.read_csv(io.StringIO(CLEAN)).T.to_csv(header=False), samples="columns")
    assert (
        data.samples.tolist() == VALUES and data.layout.feature_names == ("a", "b", "c") and len(data.class_names) == 2
    )


@pytest.mark.parametrize(
    "text",
    [
        "b\na\na\nb\n",
        "label\nb\na\na\nb",
        "kind\nb\na\na\nb",
        "b,a,a,b",
        "id,class\ns4,b\ns3,a\ns2,a\ns1,b\ns9,c\n",
        "b\r\na\r\na\r\nb\r\n\0\0",
    ],
)
def test_labels_and_groups_from_a_second_file(read, tmp_path, text):
    (tmp_path / "more.csv").write_text(text)
    assert read(
        CLEAN.replace(",label", "").replace(",x", "").replace(",猫", ""), labels=str(tmp_path / "more.csv")
    ).labels.tolist() == [1, 0, 0, 1]
    assert read(CLEAN, groups=r"s(\d)").group_names == ("1", "2", "3", "4")


def test_a_label_file_that_does_not_match_is_refused(read, tmp_path):
    for text, message in (("a\nb\n", "2 labels for 4 samples"), ("id,label\ns1,a\ns2,a\ns3,b\ns5,b\n", "'s4'")):
        (tmp_path / "more.csv").write_text(text)
        with pytest.raises(InputError, match=message):
            read(CLEAN, labels=str(tmp_path / "more.csv"))


def test_new_rows_are_matched_to_a_models_features_by_name(read, tmp_path):
    layout = read(CLEAN).layout
    for text in ("c,id,a,b\n3,new,1,2\n", "a,b,c,label\n1,2,3,\n", "1,2,3\n"):
        (tmp_path / "new.csv").write_text(text)
        assert read_new([str(tmp_path / "new.csv")], layout, ReadOptions()).samples.tolist() == [[1, 2, 3]]
    (tmp_path / "new.csv").write_text("a,b,d\n1,2,3\n")
    with pytest.raises(InputError, match="lacks 1 of the 3 features, such as 'c'"):
        read_new([str(tmp_path / "new.csv")], layout, ReadOptions())


def test_a_prepared_table_is_matched_by_name_too(read, tmp_path):
    (tmp_path / "new.csv").write_text("c,a,b\n3,1,2\n")
    sources.prepare("reordered", tmp_path / "new.csv", ReadOptions())
    assert read_new(["reordered"], read(CLEAN).layout, ReadOptions()).samples.tolist() == [[1, 2, 3]]


def test_new_rows_without_a_header_have_their_labels_where_the_models_had_them(read, tmp_path):
    layout = read("1,7,8\n2,9,9\n", labels="1").layout
    for text in ("2,5,6\n", "5,6\n"):
        (tmp_path / "new.csv").write_text(text)
        assert read_new([str(tmp_path / "new.csv")], layout, ReadOptions()).samples.tolist() == [[5, 6]]


def test_negatives_are_clipped_in_new_rows_too_and_a_format_1_model_keeps_its_shift(read, tmp_path):
    (tmp_path / "new.csv").write_text("a,b\n-5,1\n")
    data = read("a,b\n-2,1.5\n3,4\n", negatives="clip")
    assert data.samples.tolist() == [[0, 1.5], [3, 4]]
    for layout, new in ((data.layout, [[0, 1]]), (replace(data.layout, reading={"shift": 2}), [[0, 3]])):
        assert read_new([str(tmp_path / "new.csv")], layout, ReadOptions()).samples.tolist() == new


def test_the_leukaemia_table(raw):
    data = sources.find(
        str(raw / "text/ALL_AML_data.txt"), ReadOptions(samples="columns", labels=str(raw / "text/ALL_AML_samples.txt"))
    )
    assert (
        np.array_equal(data.samples, np.loadtxt(raw / "text/ALL_AML_data.txt").T)
        and data.class_names[data.labels[-1]] == "AML_7"
    )
