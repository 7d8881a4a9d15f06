"""Tables whose rows are steps in time."""

import json
from dataclasses import replace

import numpy as np
import pytest

from nmfcli.core.errors import InputError
from nmfcli.data import sources
from nmfcli.evaluation.sampling import hide_labels
from nmfcli.options.reading import ReadOptions
from tests.support import arrays_of, scored, steps_table

TABLE = steps_table()


def read(tmp_path, table, **options):
    table.to_csv(tmp_path / "steps.csv", index=False)
    return sources.find(str(tmp_path / "steps.csv"), ReadOptions(**{"groups": "subject"} | options))


def test_columns_and_arrays_of_the_usual_names_need_no_option(tmp_path):
    data = read(tmp_path, TABLE)
    assert (data.kind, len(data), data.class_names) == ("sequences", 24, ("drop-lift", "lift-drop"))
    assert data.steps.class_names == ("drop", "lift") and data.steps.layout.features == 6
    np.testing.assert_allclose(data.take([1]).steps.samples, TABLE[TABLE.sequence == "take1"].filter(like="f"))
    others = {name: TABLE[name].to_numpy(str) for name in ("sequence", "part", "label", "subject")}
    np.savez(tmp_path / "steps.npz", X=data.steps.samples, **others)
    assert sources.find(str(tmp_path / "steps.npz"), ReadOptions(groups="subject")).digest == data.digest
    np.savez(tmp_path / "timed.npz", X=data.steps.samples, time=np.r_[np.nan, 1 : len(TABLE)], **others)
    with pytest.raises(InputError, match="row 1: time orders the steps"):
        sources.find(str(tmp_path / "timed.npz"), ReadOptions(groups="subject"))
    assert sources.find(str(tmp_path / "timed.npz"), ReadOptions(groups="subject", drop="time")).digest == data.digest


TIMED = TABLE.assign(frame=TABLE.groupby("sequence").cumcount())
DRESSES = {
    "other names": (TABLE.rename(columns={"sequence": "clip", "part": "verb"}), {"sequences": "clip", "parts": "verb"}),
    "capitals": (TABLE.rename(columns={"sequence": "Sequence ID", "part": "Part"}), {}),
    "numbered": (TABLE.assign(sequence=TABLE.sequence.str[4:].astype(int)), {}),
    "numbered for each subject": (TABLE.assign(sequence=TABLE.sequence.str[4:].astype(int) % 6), {}),
    "interleaved": (TABLE.loc[TIMED.sort_values("frame", kind="stable").index], {}),
    "a time column": (TIMED.assign(frame=TIMED.frame / 8).rename(columns={"frame": "time"}), {}),
    "backwards": (TIMED.groupby("sequence", sort=False, group_keys=False)[TIMED.columns].apply(lambda t: t[::-1]), {}),
    "a time column with a gap": (TIMED.assign(frame=["-", *TIMED.frame[1:]]), {"drop": "frame"}),
    "labels on first rows": (TABLE.assign(label=TABLE.label.where(TIMED.frame == 0)), {}),
}


@pytest.mark.parametrize("dress", DRESSES)
def test_any_way_to_write_them_gives_the_same_sequences(tmp_path, dress):
    table, options = DRESSES[dress]
    assert read(tmp_path, table, **options).digest == read(tmp_path, TABLE).digest


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE.assign(label=TABLE.part), {}, "label changes within sequence 'take0'.*--parts label"),
        (TABLE.assign(sequence=TABLE.sequence.shift()), {}, "row 1 .* in no sequence"),
        (TIMED.assign(frame=TIMED.frame // 2), {}, "two rows for one time"),
        *(
            (TIMED.assign(frame=[cell, *TIMED.frame[1:]]), {}, "row 2, .*frame orders the steps.*--drop frame")
            for cell in ("", "-", "NaN", "inf", "0 s")
        ),
        (TABLE.drop(columns="sequence"), {"parts": "part"}, "--sequences"),
        (TABLE, {"sequences": "sequense"}, "sequence"),
    ],
)
def test_what_is_ambiguous_is_asked_about(tmp_path, table, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, table, **options)


def test_rows_stay_samples_where_nothing_repeats_or_the_user_says_so(tmp_path):
    peptides = TABLE.assign(sequence=[f"AC{'G' * i}" for i in range(len(TABLE))]).drop(columns="part")
    assert read(tmp_path, peptides).kind == read(tmp_path, TABLE, sequences="none").kind == "matrices"


def test_a_division_and_hidden_labels_take_whole_sequences(tmp_path):
    data = read(tmp_path, TABLE.assign(split=np.where(TABLE.subject == "p3", "test", "train")))
    assert [list(side) for side in data.splits["given"]] == [list(range(18)), list(range(18, 24))]
    few = hide_labels(data, 0.5, np.random.default_rng(0))
    assert np.array_equal(few.steps.labels < 0, np.repeat(few.labels < 0, few.lengths)) and (few.labels < 0).sum() == 12


@pytest.mark.slow
@pytest.mark.parametrize("method", ["raw", "nmf", "dsnmf", "deep-dmnmf", "ptl-ltm"])
def test_activities_and_parts_are_scored_and_the_test_person_reaches_no_fit(tmp_path, request, method):
    params = {"steps": 40} if method == "ptl-ltm" and request.getfixturevalue("torch") else {}
    data = read(tmp_path, TABLE)
    own = (TABLE.subject == "p0").to_numpy()
    steps = replace(data.steps, samples=data.steps.samples + own[:, None], labels=np.where(own, 0, data.steps.labels))
    before, after = (scored(own, method, params)[0] for own in (data, replace(data, steps=steps)))
    assert before.result.scores["accuracy"] == 100 and len(before.result.part_truth) == own.sum()
    assert before.result.scores["part_accuracy"] > (40 if method == "dsnmf" else 90)
    assert after.result.scores["part_accuracy"] < 70
    one, other = arrays_of(before.model), arrays_of(after.model)
    assert all(np.array_equal(one[name], other[name]) for name in one)


@pytest.mark.slow
def test_the_commands_take_signed_sequences_without_the_video_extra(nmf, tmp_path):
    signed = TABLE.assign(f0=TABLE.f0 - 1).rename(columns={"sequence": "clip"})
    signed[signed.subject != "p3"].to_csv(tmp_path / "train.csv", index=False)
    signed[signed.subject == "p3"].to_csv(tmp_path / "new.csv", index=False)
    signed[signed["clip"] == "take21"].filter(like="f").to_csv(tmp_path / "one.csv", index=False)
    for name in ("cv2", "av"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    nmf("prepare", "mine", "--from", "train.csv", "--sequences", "clip", "--groups", "subject")
    assert "--negatives" in nmf("fit", "--data", "mine", code=2).stderr
    nmf("fit", "--data", "mine", "--negatives", "shift", "--method", "dmnmf", "-o", "m.npz", "--plot", "m.png")
    found = json.loads(nmf("predict", "m.npz", "new.csv", "--json").stdout)
    assert found["accuracy"] == 100 and [own["sample"] for own in found["predictions"]][:2] == ["take18", "take19"]
    assert [span["action"] for span in found["predictions"][0]["timeline"]] == ["lift", "drop"]
    assert nmf("predict", "m.npz", "one.csv").stdout.startswith("1\tdrop-lift\n  steps 1-")
    assert len(json.loads(nmf("transform", "m.npz", "new.csv", "--json").stdout)["codes"]) == 6
    rows = json.loads(nmf("eval", "--data", "mine", "--negatives", "shift", "--json").stdout)["results"]
    assert [row["metric"] for row in rows] == ["accuracy", "part_accuracy"] * 3
    nmf("report", "--format", "md")
    assert "Accuracy and accuracy of parts on mine" in (tmp_path / "results/report/report.md").read_text()


def test_cad120(raw):
    data = sources.find("cad120", ReadOptions())
    assert (len(data), len(data.steps), len(data.group_names), len(data.steps.class_names)) == (124, 1186, 4, 10)
