"""The suggested rank, where the true one is known."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from benchmarks.truth import ranks, signatures
from benchmarks.truth.suite import HELD_OUT, drawn, title
from nmfcli.data.dataset import build_dataset
from nmfcli.data.known.planted import Design
from nmfcli.selection.defaults import choose_candidates
from nmfcli.selection.held_out import HeldOut, HiddenEntries, relative_error
from nmfcli.selection.rank_choice import assess_ranks
from nmfcli.solvers.training import Training
from nmfcli.solvers.weights import noise as evening

HALVING = Design("mixtures", 80, 60, 5, "even", 0.01, decay=0.5)
ONE = Design("mixtures", 60, 40, 1, "proportional", 0.05)


@pytest.mark.slow
@pytest.mark.parametrize("design", [HALVING, ONE, HELD_OUT[12], HELD_OUT[17], HELD_OUT[19]], ids=title)
def test_a_planted_rank(design):
    assert ranks.suggestion(drawn(design).samples, restarts=3) == design.rank


@pytest.mark.parametrize(("count", "method"), [(8, "nmf"), (15, "nmf"), (8, "kl-nmf"), (15, "kl-nmf")])
def test_mutational_signatures(raw, count, method):
    data = replace(build_dataset(signatures.tumours(count, seed=0).samples), name="tumours")
    recipe = choose_candidates(method, {}, {}, data, len(data)).recipe

    def errors(rank):
        held_out_sets = (HeldOut(replace(recipe, rank=rank), data, (start,)) for start in range(3))
        return [100 * relative_error(*own.errors(ranks.declaration(method))) for own in held_out_sets]

    tried = {rank: errors(rank) for rank in (3, count - 1, count, count + 1)}
    assert assess_ranks(tried, [100.0], HeldOut(recipe, data, (0,)).noise_share).rank == count


def test_noise_has_no_structure_and_starts_that_are_the_same_have_no_stability(nmf, tmp_path):
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).random((40, 30)))
    command = ("rank", "--data", "noise.npy", "--rank", "1-3", "--restarts", 4, "--jobs", 1, "--init", "nndsvd")
    found = json.loads(nmf(*command, "--json", "-o", "rank").stdout)
    assert (found["suggested"], found["clear"], found["structure"]) == (1, False, False)
    assert "no structure beyond the mean" in found["verdict"]
    assert {line[name] for line in found["ranks"] for name in ("stability", "cophenetic", "dispersion")} == {None}
    assert (tmp_path / "rank/rank.html").read_text().count("<img") == 1


@pytest.mark.parametrize(
    ("errors", "rank", "is_clear"),
    [
        ({1: 5.0, 2: 5.02, 3: 5.05}, 1, True),
        ({1: 40, 2: 25, 3: 5, 4: 5.01, 5: 5.03}, 3, True),
        ({1: 40, 2: 30, 3: 26, 4: 24.5, 5: 24, 6: 23.8, 7: 23.7}, 5, False),  # it levels off slowly
        ({1: 40, 2: 25, 3: 5}, 3, False),  # nothing higher was tried
        ({2: 25, 4: 5, 8: 5.1}, 4, False),  # nor was 3
    ],
)
def test_when_a_rank_is_evident(errors, rank, is_clear):
    found = assess_ranks({tried: [error] * 3 for tried, error in errors.items()}, [60.0] * 3, noise_share=0.04)
    assert (found.rank, found.is_clear, found.has_structure) == (rank, is_clear, True)


@pytest.mark.parametrize("most_rows", [1000, 50])
def test_uneven_noise_is_measured(monkeypatch, most_rows):
    monkeypatch.setattr(evening, "MAX_SIDE", most_rows)
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(0, 0.7, 300), rng.lognormal(0, 0.7, 150)
    samples = np.outer(*sizes) * (10 * rng.random((300, 3)) @ rng.random((3, 150)) + rng.standard_normal((300, 150)))
    for found, true in zip(evening.noise_sizes(samples), sizes, strict=True):
        assert np.std(np.log(found / true)) < 0.2


def test_a_start_whose_hidden_entries_are_hard_does_not_hide_a_small_gain():
    hardness = np.array([0.9, 0.95, 1, 1.05, 1.1])
    errors = {2: 50 * hardness, 3: 49.9 * hardness, 4: 49.9 * hardness}
    errors[3][2] = 50.1  # the middle start ended in a poor minimum
    assert assess_ranks(errors, 60 * hardness, noise_share=0.001).rank == 3


@pytest.mark.slow
def test_large_sparse_counts_need_few_hidden_entries():
    samples = csr_array(drawn(Design("cells", 1500, 1400, 5, "poisson", 150)).samples)
    entries = HiddenEntries(Training(samples), (0,))
    is_hidden = np.isnan(entries.visible_entries().samples.toarray())
    assert 0.04 < is_hidden.mean() < 0.06

    whole = samples.toarray()
    noise = np.outer(*evening.noise_sizes(samples))
    means = np.mean(whole, axis=0, where=~is_hidden)
    sizes, errors = entries.errors_of_means()
    np.testing.assert_allclose(sizes, np.sum((whole / noise) ** 2, axis=1, where=is_hidden), rtol=1e-5)
    np.testing.assert_allclose(errors, np.sum(((whole - means) / noise) ** 2, axis=1, where=is_hidden), rtol=1e-5)
    assert ranks.suggestion(samples, restarts=3) == 5
