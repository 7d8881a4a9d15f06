import json
from dataclasses import replace

import numpy as np
import pytest

from nmfcli.core.errors import InputError
from nmfcli.data import sources
from nmfcli.options.reading import ReadOptions
from nmfcli.pipelines import catalogue
from nmfcli.pipelines.video import descriptors
from tests.support import accuracy, action_frames, arrays_of, scored, write_video

SMALL = {"rank": 8, "max_iter": 30}
MATRIX = [method.name for method in catalogue.BUILT_IN if not hasattr(method, "takes")]


@pytest.fixture(scope="module")
def simple(videos):
    return sources.prepare("simple", videos, ReadOptions())


@pytest.fixture(scope="module")
def chains(tmp_path_factory):
    """Two classes that differ in their order alone."""
    folder = tmp_path_factory.mktemp("chains")
    for order in (("hop", "sway"), ("sway", "hop")):
        for person in range(4):
            frames = np.concatenate([action_frames(action, person) for action in order])
            write_video(folder / "-".join(order) / f"v_chain_g0{person}_c01.avi", frames)
    return folder


@pytest.mark.parametrize("method", [name for name in MATRIX if not catalogue.declaration(name).only_clusters])
def test_any_matrix_method_or_control_classifies_clips(simple, method):
    assert accuracy(simple, method, **SMALL) > 80


def test_descriptors_are_computed_once(simple, monkeypatch):
    first = descriptors.descriptors(simple.clips, True)
    monkeypatch.delattr(descriptors, "compute_descriptors")
    assert np.array_equal(descriptors.descriptors(simple.clips, True), first)


def same(first, second):
    a, b = arrays_of(first.model), arrays_of(second.model)
    return all(np.array_equal(a[key], b[key]) for key in a)


def swapped(data, group, others):
    """With other clips, and other labels, for one person."""
    clips = tuple(
        others[i] if g == group else clip for i, (clip, g) in enumerate(zip(data.clips, data.groups, strict=True))
    )
    return replace(data, clips=clips, labels=np.where(data.groups == group, np.roll(data.labels, 4), data.labels))


@pytest.mark.slow
@pytest.mark.parametrize(("method", "params"), [("deep-dmnmf", {}), ("ptl-ltm", {"steps": 5})])
def test_the_group_left_out_reaches_no_fit(torch, simple, chains, method, params):
    others = sources.find(str(chains), ReadOptions()).clips * 2
    before, after = (scored(data, method, params, **SMALL) for data in (simple, swapped(simple, 0, others)))
    assert same(before[0], after[0]) and not same(before[1], after[1])


@pytest.mark.slow
def test_the_person_left_out_is_removed_from_the_simple_actions_too(torch, simple, chains, monkeypatch):
    data, params = sources.find(str(chains), ReadOptions()), {"simple": "simple", "steps": 5}
    before = scored(data, "ptl-ltm", params, **SMALL)
    monkeypatch.setattr(sources, "find", lambda *args: swapped(simple, 0, data.clips * 2))
    after = scored(data, "ptl-ltm", params, **SMALL)
    assert same(before[0], after[0]) and not same(before[1], after[1])
    with pytest.raises(InputError, match="every person"):
        scored(replace(data, splits={"all": (np.arange(4), np.arange(4, 8))}), "ptl-ltm", params, split="all", **SMALL)


@pytest.mark.slow
def test_memory_reads_the_order_that_pooling_cannot(torch, simple, chains):
    data = sources.find(str(chains), ReadOptions())
    assert accuracy(data, "ptl-ltm", {"simple": "simple", "steps": 40}, **SMALL) == 100
    blind = scored(data, "ptl-ltm", {"simple": "simple", "memory": "none", "inputs": "probabilities"}, **SMALL)[
        0
    ].model.predictor.memory
    sequence = np.random.default_rng(0).random((9, 3))
    assert np.allclose(*blind.predict_proba([sequence, sequence[::-1]]))


@pytest.mark.slow
@pytest.mark.parametrize("rank", [["--rank", 8], []])
def test_predict_prints_the_action_and_a_timeline(torch, nmf, simple, chains, tmp_path, rank):
    """The fit has seen the people 0 to 3."""
    settings = ("--set", "simple=simple", "--set", "steps=40", *rank)
    nmf("fit", "--data", chains, "--method", "ptl-ltm", *settings, "-o", "model.npz")
    clip = write_video(tmp_path / "new.avi", np.concatenate([action_frames(action, 5) for action in ("sway", "hop")]))
    (found,) = json.loads(nmf("predict", "model.npz", clip, "--json").stdout)["predictions"]
    spans = found["timeline"]
    assert (found["label"], spans[0]["action"], spans[-1]["action"]) == ("sway-hop", "sway", "hop")
    assert [frame for span in spans for frame in range(span["first"], span["last"] + 1)] == list(range(1, 49))
    assert rank or (len(spans) == 2 and abs(spans[0]["last"] - 24) <= 4)


@pytest.mark.slow
def test_eval_and_report_on_video(torch, nmf, simple, tmp_path):
    rows = json.loads(
        nmf("eval", "--data", "simple", "--method", "raw,ptl-ltm", "--set", "steps=20", "--rank", 8, "--json").stdout
    )["results"]
    assert [(row["n"], row["protocol"]["split"]) for row in rows] == [(4, "groups")] * 2 and rows[0][
        "classifier"
    ] == "logistic"
    nmf("report", "--format", "md")
    assert "sign-flip test over the groups" in (tmp_path / "results/report/report.md").read_text()
    assert {"eval-saliency-1.png", "eval-timeline-1.png"} <= {
        path.name for path in (tmp_path / "results/report/figures").iterdir()
    }


@pytest.mark.slow
def test_weizmann_masks(raw):
    assert accuracy(sources.find("weizmann", ReadOptions()), "raw") > 96
