"""What restarts agree on."""

import numpy as np
import pytest

import nmfcli
from nmfcli.core.arrays import unit_rows
from nmfcli.data import sources
from nmfcli.evaluation import recovery
from nmfcli.evaluation.tasks import prepare_split
from nmfcli.options.reading import ReadOptions
from nmfcli.solvers import consensus
from tests.count_tables import COUNTS, DRAW, read, write
from tests.support import scored, tasks_of


def test_the_median_ignores_the_starts_order_and_a_stray_start():
    rng = np.random.default_rng(0)
    truth = unit_rows(DRAW.basis)
    bases = [truth[rng.permutation(4)] for _ in range(4)]
    stray = truth.copy()
    stray[2] = np.eye(40)[truth[2].argmin()]
    np.testing.assert_allclose(consensus.median_basis([*bases, stray], stray), truth)
    # Of the ten pairs of starts, the four with the stray one have nothing in common there.
    np.testing.assert_allclose(consensus.stabilities([*bases, stray], truth), [1, 1, 0.6, 1], atol=1e-3)


def test_true_components_are_stable_and_spare_ones_are_not():
    samples = np.maximum(np.random.default_rng(0).normal(DRAW.codes.astype(bool) @ DRAW.basis, 0.005), 0)
    right, spare = (nmfcli.NMF(rank, restarts=6).fit(samples).stability_ for rank in (4, 10))
    assert right.min() > 0.999 and spare.min() < 0.9


def test_starts_that_can_not_differ_have_no_stability_and_no_consensus():
    assert nmfcli.NMF(4).fit(DRAW.samples).stability_ is None
    assert nmfcli.NMF(4, restarts=3, init="nndsvd").fit(DRAW.samples).stability_ is None
    for options in ({"restarts": 1}, {"restarts": 3, "init": "nndsvd"}):
        with pytest.raises(ValueError, match="several random starts"):
            nmfcli.NMF(4, consensus=True, **options).fit(DRAW.samples)


def test_the_codes_of_a_consensus_are_fitted_to_its_basis():
    best, agreed = (nmfcli.NMF(7, restarts=5, consensus=flag).fit(DRAW.samples) for flag in (False, True))
    assert not np.allclose(best.components_, agreed.components_, atol=0.01)
    np.testing.assert_allclose(np.linalg.norm(agreed.components_, axis=1), 1)
    errors = [
        np.linalg.norm(DRAW.samples - agreed.inverse_transform(codes))
        for codes in (agreed.coefficients_, agreed.transform(DRAW.samples))
    ]
    assert errors == pytest.approx([agreed.reconstruction_err_] * 2, rel=1e-3)


@pytest.mark.slow
def test_the_synthetic_tumours_by_consensus(raw):
    folder = raw / "applied/signatures"
    options = ReadOptions(samples="columns", true_basis=str(folder / "ground.truth.syn.sigs.csv"))
    data = sources.find(str(folder / "ground.truth.syn.catalog.csv"), options)
    (outcome,) = scored(data, "nmf", task="recover", consensus=True)
    assert outcome.model.about.recipe.solving.restarts == 20 and outcome.result.scores["cosine"] >= 99.5


def test_every_program_of_the_planted_cells_is_found_with_its_usage():
    data = sources.find("planted-cells", ReadOptions())
    typed = {"preprocess": "variable+scale", "consensus": True, "restarts": 8}
    (outcome,) = scored(data, "nmf", {"variable.count": 400}, task="recover", **typed)
    (task,) = tasks_of(data, "nmf", task="recover")
    drawn = prepare_split(data, task.config.protocol, task.split).data
    match = recovery.match_components(drawn.truth, *recovery.components_of(outcome.model.predictor, drawn))
    correlations = [np.corrcoef(pair)[0, 1] for pair in zip(match.true_shares.T, match.found_shares.T, strict=True)]
    assert np.mean(correlations) >= 0.97 and correlations[-2] >= 0.97 and match.cosines.min() > 0.95


@pytest.mark.slow
def test_rank_writes_its_consensus_matrices_and_takes_away_earlier_ones(nmf, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write()
    for ranks in ("2,4", "4"):
        nmf("rank", "--data", "x.csv", "--rank", ranks, "--restarts", 4, "--jobs", 1, "-o", "rank")
    assert [path.name for path in tmp_path.glob("rank/consensus*")] == ["consensus_4.csv"]
    matrix = read("rank/consensus_4.csv")
    clusters = read("rank/clusters.csv")["4"].values
    assert list(matrix) == list(matrix.index) == list(COUNTS.index)
    assert np.mean(matrix.values == (clusters[:, None] == clusters)) > 0.97
