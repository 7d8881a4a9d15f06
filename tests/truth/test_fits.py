"""Fits against a known truth: a quick part of the planted suite, and the cases that once went wrong."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import load_breast_cancer

import nmfcli
from benchmarks.truth import gaps, outliers
from benchmarks.truth.suite import DEVELOPMENT, HELD_OUT, drawn, title
from nmfcli import GNMF, KLNMF, NMF, SemiNMF
from nmfcli.core.errors import InputError
from nmfcli.data.known.planted import Design
from nmfcli.methods import fitting
from nmfcli.solvers.constraints import FixedRows, SumToOne, UnitLength
from nmfcli.solvers.sweeps import Quadratic
from tests.methods.test_contract import BY_NAME, fit
from tests.places import DEVICES
from tests.solvers.test_losses import off

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
THREE = Design("mixtures", 100, 60, 3, "even", 0.005)


def designs(*places):
    return pytest.mark.parametrize("design", [HELD_OUT[place] for place in places], ids=title)


def holed(samples, share, seed=0):
    return np.where(np.random.default_rng(seed).random(samples.shape) < share, np.nan, samples)


def uncertain(seed=0):
    """Features whose sizes span four orders of magnitude, with a tenth of the values far less sure than the rest."""
    rng = np.random.default_rng(seed)
    clean = rng.gamma(1, 1, (60, 3)) @ rng.gamma(1, 1, (3, 12)) * np.logspace(-3, 1, 12)
    deviations = clean * np.where(rng.random(clean.shape) < 0.1, 0.5, 0.03)
    return clean, np.abs(rng.normal(clean, deviations)), deviations


def test_the_suite_has_two_halves_of_distinct_designs():
    assert len({*DEVELOPMENT, *HELD_OUT}) == len(DEVELOPMENT) + len(HELD_OUT) >= 40


@designs(0, 1, 5, 11)
@pytest.mark.parametrize("share", [0.1, 0.3, 0.6])
def test_no_rank_up_to_the_default_spoils_the_gaps(design, share):
    ranks = gaps.spare_ranks(design)
    at_true_rank, *others = gaps.gap_errors(design, share, [ranks[0], ranks[1], ranks[-1]])
    assert at_true_rank < 200 * design.level and max(others) < (3 if share < 0.5 else 4) * at_true_rank


@pytest.mark.parametrize("loss", [None, "kl", "cauchy"])
@pytest.mark.parametrize("rank", [3, 4, 15])
def test_gaps_are_filled_to_about_one_percent(loss, rank):
    planted = drawn(THREE)
    assert gaps.filling_error(holed(planted.samples, 0.1), planted.clean, rank, loss) < 1


@pytest.mark.parametrize(("rank", "most"), [(3, 1), (4, 1), (15, 3)])
def test_the_slow_rule_of_other_divergences_comes_near_that(rank, most):
    planted = drawn(THREE)
    assert gaps.filling_error(holed(planted.samples, 0.1), planted.clean, rank, "beta:1.5") < most


def test_signed_data_has_the_same_protection():
    planted = drawn(THREE)
    samples = holed(planted.samples - 1, 0.1)
    model = SemiNMF(15, missing="ignore").fit(samples)
    is_gap = np.isnan(samples)
    assert off((model.coefficients_ @ model.components_)[is_gap], planted.clean[is_gap] - 1) < 0.01


def test_a_model_of_whole_counts_is_safe_on_new_samples_with_gaps():
    planted = drawn(DEVELOPMENT[2])
    model = KLNMF(10, missing="ignore").fit(planted.samples[:400])
    samples = holed(planted.samples[400:], 0.3)
    is_gap = np.isnan(samples)
    assert off(model.inverse_transform(model.transform(samples))[is_gap], planted.clean[400:][is_gap]) < 0.2


def test_gaps_in_real_measurements():
    truth = load_breast_cancer().data
    truth = truth / truth.std(axis=0)
    assert gaps.filling_error(holed(truth, 0.3), truth, 15) < 13.5


@pytest.mark.parametrize("solver", ["auto", "mu"])
def test_a_weighted_fit_ends_below_the_truth_and_far_below_an_unweighted_one(solver):
    clean, samples, deviations = uncertain()

    def loss(fitted):
        return np.sum(((samples - fitted) / deviations) ** 2)

    weighted = NMF(3, solver=solver, max_iter=2000).fit(samples, uncertainty=deviations)
    plain = NMF(3).fit(samples)
    assert weighted.weighted_loss_ == pytest.approx(loss(weighted.coefficients_ @ weighted.components_), rel=1e-4)
    assert weighted.weighted_loss_ < loss(clean) < loss(plain.coefficients_ @ plain.components_) / 2
    assert loss(weighted.inverse_transform(weighted.transform(samples, uncertainty=deviations))) < loss(clean)


@pytest.mark.parametrize("peak", [1, 1e6])
def test_weights_in_any_unit_give_that_fit_too(peak):
    clean, samples, deviations = uncertain()
    weights = peak * (deviations.min() / deviations) ** 2
    model = NMF(3).fit(samples, weights=weights)
    residual = samples - model.coefficients_ @ model.components_
    assert np.sum(weights * residual**2) < np.sum(weights * (samples - clean) ** 2)


@pytest.mark.parametrize("loss", [None, "huber"])
def test_uncertainties_and_gaps_leave_the_smallest_features_right(loss):
    clean, samples, deviations = uncertain()
    samples = holed(samples, 0.15)
    model = NMF(4, missing="ignore", loss=loss).fit(samples, uncertainty=deviations)
    for codes in (model.coefficients_, model.transform(samples, uncertainty=deviations), model.transform(samples)):
        assert np.median(np.abs(codes @ model.components_ / clean - 1)[:, :3][np.isnan(samples[:, :3])]) < 0.1


def test_a_penalised_method_takes_uncertainties():
    clean, samples, deviations = uncertain()
    model = GNMF(3, lam=1e-6).fit(samples, uncertainty=deviations)
    assert model.weighted_loss_ < np.sum(((samples - clean) / deviations) ** 2)
    assert np.diff(model.objective_).max() < 1e-6 * model.objective_[-1]


@pytest.mark.parametrize("constraint", [UnitLength(), SumToOne(axis=0), FixedRows(np.ones((1, 7)))])
def test_constraints_take_a_gram_matrix_for_each_column(constraint):
    rng = np.random.default_rng(0)
    other = rng.random((3, 9))
    gram, cross, start = other @ other.T, other @ rng.random((9, 7)), constraint.project(rng.random((3, 7)))
    shared, stacked = (constraint.lower(start, Quadratic(G, cross), 3) for G in (gram, np.tile(gram, (7, 1, 1))))
    np.testing.assert_allclose(stacked, shared, atol=1e-9)


@pytest.mark.parametrize("place", DEVICES)
@pytest.mark.parametrize("name", ["nmf", "dsnmf"])
def test_exact_steps_are_the_same_on_a_device(name, place):
    samples = holed(drawn(Design("mixtures", 24, 12, 3, "even", 0.05)).samples, 0.6)
    here, there = (fit(BY_NAME[name], samples, place=own, max_iter=4, dtype="float64") for own in ("numpy", place))
    np.testing.assert_allclose(there.basis, here.basis, atol=1e-8)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [("SemiNMF", {}, "can't take uncertainties"), ("NMF", {"loss": "beta:0.5"}, "own idea of the noise")],
)
def test_what_can_not_weigh_exactly_refuses_uncertainties(name, options, message):
    _, samples, deviations = uncertain()
    with pytest.raises(InputError, match=message):
        getattr(nmfcli, name)(3, **options).fit(samples, uncertainty=deviations)


def test_ratings_with_nine_tenths_unknown():
    planted = drawn(Design("mixtures", 300, 200, 2, "even", 0.02))
    ratings = np.nan_to_num(holed(planted.samples + 1, 0.9))
    model = NMF(5, zeros="missing")
    fitted = model.inverse_transform(model.fit_transform(csr_array(ratings)))
    assert off(fitted[ratings == 0], planted.clean[ratings == 0] + 1) < 0.05


@designs(1, 14, 17, 19)
@pytest.mark.parametrize("loss", ["huber", "cauchy", "correntropy"])
def test_a_robust_loss_keeps_peaks_and_drops_outliers(design, loss):
    plain = outliers.clean_error(design, None, 0)
    assert outliers.clean_error(design, loss, 0) < 1.5 * plain
    assert outliers.clean_error(design, loss, 0.05) < 3 * plain


def test_a_new_sample_keeps_its_peaks_too():
    planted = drawn(Design("counts", 200, 60, 4, "poisson", 3000))
    robust, plain = (NMF(4, loss=loss).fit(planted.samples[:150]) for loss in ("cauchy", None))
    errors = [
        off(m.inverse_transform(m.transform(planted.samples[150:])), planted.clean[150:]) for m in (robust, plain)
    ]
    assert errors[0] < 1.5 * errors[1]


def on_a_baseline():
    planted = drawn(Design("spectra", 150, 200, 5, "even", 0.001))
    return (20 + planted.samples / planted.samples.max()).astype(np.float32)


@pytest.mark.parametrize("seed", range(4))
def test_a_fit_goes_past_the_digits_of_float32(seed):
    samples = on_a_baseline()
    model = NMF(5, random_state=seed).fit(samples)
    assert off(model.coefficients_ @ model.components_, samples) < 1e-4


def test_where_it_can_not_it_does_not_call_itself_converged(monkeypatch):
    monkeypatch.setattr(fitting, "_has_room_for_float64", lambda X: False)
    summary = fit(BY_NAME["nmf"], on_a_baseline(), None, 5, max_iter=300).summary
    assert summary.iterations < 300 and not summary.converged
