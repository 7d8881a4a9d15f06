import numpy as np
import pytest
import scipy.stats
from sklearn.datasets import make_moons
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.svm import SVC

from nmfcli.evaluation import statistics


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
    assert values.mean() + statistics.corrected_interval(values, 0) == pytest.approx(plain.confidence_interval().high)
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


def test_the_bootstrap_over_groups():
    # One group in ten differs, so a draw shows no difference when it misses that group: 0.9 to the power of 10.
    assert statistics.group_bootstrap(np.eye(10)[0], np.full(10, 6)) == pytest.approx(2 * 0.9**10, abs=0.03)
    assert statistics.group_bootstrap(np.zeros(10), np.full(10, 6)) == 1
    assert statistics.group_bootstrap(np.ones(3), np.full(3, 6)) == 0.25


def test_places():
    scores = [90, 95, 90, 70]
    assert statistics.ranks(scores).tolist() == scipy.stats.rankdata(np.negative(scores)).tolist()
