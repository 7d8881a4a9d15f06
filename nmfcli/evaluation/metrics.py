"""Metrics. Most are computed from stored predictions, so a new one also scores earlier results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.evaluation import recovery
from nmfcli.selection.held_out import relative_error

Score = Callable[[Array, Array], float]


@dataclass(frozen=True)
class Metric:
    """A way to score a result, and how reports show the score."""

    title: str
    tasks: Sequence[str]  # the values of --task that it scores
    # It returns the score as a fraction. It is a `Score`, or for --task recover a function of a `recovery.Match`.
    function: Callable[..., float]
    sign: int = 1  # −1 where lower is better
    has_tables: bool = True  # whether it gets tables, besides a field in the JSON and CSV output
    has_charts: bool = True  # whether its tables get curves and diagrams
    scores_parts: bool = False  # whether it scores the steps of sequences, and so needs labelled steps
    needs_true_codes: bool = False

    def __call__(self, *outcome: Array | recovery.Match) -> float:
        """Return the score in percent."""
        return 100 * float(self.function(*outcome))


# A task's first metric here is its main one.
METRICS: dict[str, Metric] = {}


def metric(
    title: str,
    tasks: Sequence[str] = ("classify", "cluster"),
    has_tables: bool = True,
    sign: int = 1,
    has_charts: bool = True,
) -> Callable[[Score], Score]:
    """Return a decorator that registers a function as a metric, under the function's name.

    The function takes the true and the predicted class index of each test sample. It returns a score of at most 1,
    where higher is better unless `sign` is −1.
    """

    def register(score: Score) -> Score:
        METRICS[score.__name__] = Metric(title, tasks, score, sign=sign, has_tables=has_tables, has_charts=has_charts)
        return score

    return register


def metrics_of(task: str, parts: bool = False, codes: bool = False) -> dict[str, Metric]:
    """Return the task's metrics by name, given whether the data has labelled `parts` and true `codes`."""
    metrics = {}
    for name, metric in METRICS.items():
        lacks_parts = metric.scores_parts and not parts
        lacks_codes = metric.needs_true_codes and not codes
        if task in metric.tasks and not lacks_parts and not lacks_codes:
            metrics[name] = metric
    return metrics


def main_metric(task: str) -> str:
    """Return the name of the task's first metric."""
    return next(iter(metrics_of(task)))


@metric("accuracy")
def accuracy(truth: Array, predicted: Array) -> float:
    return float(np.mean(truth == predicted))


METRICS["part_accuracy"] = Metric("accuracy of parts", ["classify"], accuracy, has_charts=False, scores_parts=True)


@metric("balanced accuracy", has_tables=False)
def balanced_accuracy(truth: Array, predicted: Array) -> float:
    """Return the mean recall of the classes that occur in `truth`."""
    class_sizes = np.bincount(truth)
    correct_counts = np.bincount(truth, truth == predicted)
    is_present = class_sizes > 0
    return float(np.mean(correct_counts[is_present] / class_sizes[is_present]))


@metric("NMI", tasks=["cluster"])
def nmi(truth: Array, predicted: Array) -> float:
    from sklearn.metrics import normalized_mutual_info_score

    return float(normalized_mutual_info_score(truth, predicted, average_method="max"))


@metric("ARI", tasks=["cluster"], has_charts=False)
def ari(truth: Array, predicted: Array) -> float:
    from sklearn.metrics import adjusted_rand_score

    return float(adjusted_rand_score(truth, predicted))


@metric("purity", tasks=["cluster"], has_charts=False)
def purity(truth: Array, predicted: Array) -> float:
    """Return the share of samples that belong to the commonest class of their cluster."""
    majority_sizes = [np.bincount(truth[predicted == cluster]).max() for cluster in np.unique(predicted)]
    return float(sum(majority_sizes) / len(truth))


@metric("F-score", tasks=["cluster"], has_charts=False)
def f_score(truth: Array, predicted: Array) -> float:
    """Return the harmonic mean of precision and recall, over the pairs of samples that share a cluster or a class."""
    from sklearn.metrics import pair_confusion_matrix

    (_, wrongly_joined), (wrongly_parted, rightly_joined) = pair_confusion_matrix(truth, predicted)
    if rightly_joined == 0:
        return 0.0
    return float(2 * rightly_joined / (2 * rightly_joined + wrongly_joined + wrongly_parted))


@metric("error", tasks=["reconstruct", "rank"], sign=-1)
def error(squared_lengths: Array, squared_errors: Array) -> float:
    """Return the relative error. In place of classes, these tasks store each sample's squared length and error."""
    return relative_error(squared_lengths, squared_errors)


METRICS["cosine"] = Metric("cosine", ["recover"], recovery.cosine)
METRICS["angle"] = Metric("spectral angle", ["recover"], recovery.angle, sign=-1, has_charts=False)
METRICS["misassigned"] = Metric(
    "misassigned share", ["recover"], recovery.misassigned, sign=-1, has_charts=False, needs_true_codes=True
)
