from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.stats
from sklearn.datasets import make_moons
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.svm import SVC

from nmfcli.evaluation import statistics
from nmfcli.evaluation.results import Result
from nmfcli.options.protocol import ProtocolOptions
from nmfcli.report.rows import Row
from nmfcli.report.tables.significance import standings


@pytest.mark.slow
def test_the_corrected_t_test_gives_the_figures_of_scikit_learns_worked_example():
    """In "Statistical comparison of models using grid search", t is 0.750 and the one-sided p is 0.227."""
    X, y = make_moons(noise=0.352, random_state=1, n_samples=100)
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    rbf, linear = (
        cross_val_score(SVC(kernel=kernel), X, y, cv=folds, scoring="roc_auc") for kernel in ("rbf", "linear")
    )
    assert (rbf - linear).mean() / statistics.corrected_error(rbf - linear, 1 / 9) == pytest.approx(0.750, abs=5e-4)
    assert statistics.corrected_t_test(rbf - linear, 1 / 9) / 2 == pytest.approx(0.227, abs=5e-4)


def test_without_overlap_it_is_the_plain_t_test():
    values = np.array([1.0, 3, -1, 2, 4])
    plain = scipy.stats.ttest_1samp(values, 0)
    assert statistics.corrected_t_test(values, 0) == pytest.approx(plain.pvalue)
    assert values.mean() + statistics.corrected_half_width(values, 0) == pytest.approx(plain.confidence_interval().high)
    assert (statistics.corrected_t_test(np.zeros(5), 1), statistics.corrected_t_test(np.ones(5), 1)) == (1, 0)


def test_mcnemar():
    first, second = (
        np.repeat([True, True, False, False], [59, 6, 16, 80]),
        np.repeat([True, False, True, False], [59, 6, 16, 80]),
    )
    assert statistics.mcnemar(first, second) == pytest.approx(scipy.stats.binomtest(6, 22).pvalue)
    assert statistics.mcnemar(first, first) == 1


def test_holm():
    assert statistics.holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


def test_the_sign_flip_test_is_scipys_exact_one():
    for differences in (np.random.default_rng(0).normal(0.5, 1, 11), np.array([3.0, 1, 1, -1, 0, 2, 2]), np.ones(3)):
        exact = scipy.stats.permutation_test((differences,), np.sum, permutation_type="samples", n_resamples=np.inf)
        assert statistics.sign_flip(differences) == pytest.approx(exact.pvalue)
    assert statistics.sign_flip(np.zeros(10)) == 1
    many = np.repeat([1.0, -1.0], [30, 20])
    assert statistics.sign_flip(many) == pytest.approx(scipy.stats.binomtest(30, 50).pvalue, abs=0.015)


def test_places():
    scores = [90, 95, 90, 70]
    assert statistics.ranks(scores).tolist() == scipy.stats.rankdata(np.negative(scores)).tolist()


TRIALS = 1000
MOST_ALARMS = scipy.stats.binom.ppf(0.99, TRIALS, statistics.SIGNIFICANCE_LEVEL)


def as_row(splits, kind):
    """From each split's test samples: whether they were right, and their groups."""
    results = [
        Result(
            task="",
            trained=len(right),
            tested=len(right),
            group=i,
            truth=np.ones(len(right), bool),
            predictions=right,
            groups=groups,
            scores={"accuracy": 100 * right.mean()},
        )
        for i, (right, groups) in enumerate(splits)
    ]
    row = Row(SimpleNamespace(protocol=ProtocolOptions(kind=kind), splits=["known"]), None, "accuracy", results, None)
    vars(row)["details"] = lambda most=None: results[:most]
    return row


def over_random_halves(rng, methods):
    """Nearest-mean classifiers, each on its own equally telling features of one data set."""
    y = np.arange(60) % 2
    X = rng.normal(0.5 * y[:, None, None], 1, (60, methods, 4))
    splits = []
    for train, test in (rng.permutation(30).reshape(2, 15) for _ in range(20)):
        rows, means = np.append(2 * test, 2 * test + 1), np.stack([X[2 * train + i].mean(axis=0) for i in (0, 1)])
        splits.append(((X[rows, None] - means) ** 2).sum(axis=3).argmin(axis=1) == y[rows, None])
    return [as_row([(right[:, i], ()) for right in splits], "random") for i in range(methods)]


def in_groups(rng, methods, count, kind, spread=0.15):
    """Each method has its own good and bad groups."""
    sizes = rng.integers(4, 40, count)
    own = [[rng.random(size) < rng.normal(0.7, spread) for size in sizes] for _ in range(methods)]
    groups = np.repeat(np.arange(count), sizes).tolist() if spread else ()
    return [
        as_row([(r, ()) for r in right] if kind == "groups" else [(np.concatenate(right), groups)], kind)
        for right in own
    ]


DESIGNS = {
    "random halves": (over_random_halves, statistics.CORRECTED_T),
    "6 groups": (partial(in_groups, count=6, kind="groups"), statistics.OVER_GROUPS),
    "10 groups": (partial(in_groups, count=10, kind="groups"), statistics.OVER_GROUPS),
    "25 groups": (partial(in_groups, count=25, kind="groups"), statistics.OVER_GROUPS),
    "one split": (partial(in_groups, count=10, kind="named", spread=0), statistics.MCNEMAR),
    "one split with groups": (partial(in_groups, count=10, kind="named"), statistics.OVER_TESTED_GROUPS),
}


@pytest.mark.slow
@pytest.mark.parametrize("methods", [2, 4])
@pytest.mark.parametrize("name", DESIGNS)
def test_a_method_as_good_as_any_is_marked_worse_in_at_most_5_percent_of_trials(name, methods):
    (simulate, test), rng, alarms, least = DESIGNS[name], np.random.default_rng(0), 0, 1
    for _ in range(TRIALS):
        rows = simulate(rng, methods)
        found = standings(rows)
        assert {own.test for own in found.values()} == {None, test}
        alarms += any(own.is_worse for own in found.values()) if methods == 2 else found[rows[0]].is_worse
        least = min(least, *(own.p for own in found.values() if own.test))
    assert alarms <= MOST_ALARMS and least < 0.1
