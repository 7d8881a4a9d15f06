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
    title: str
    tasks: Sequence[str]
    tabled: bool  # it has tables of its own, and is not only a field of the JSON and CSV output
    share: Callable[..., float]  # a `Score`, or for --task recover a function of a `Match`
    sign: int = 1  # −1 where lower is better
    charted: bool = True  # its tables get curves and diagrams
    of_parts: bool = False  # it scores the steps of sequences, where those are labelled
    of_codes: bool = False  # it scores coefficients, where the true ones are known

    def __call__(self, *outcome: Array | recovery.Match) -> float:
        """Return the score in percent."""
        return 100 * float(self.share(*outcome))


METRICS: dict[str, Metric] = {}


def metric(
    title: str, tasks: Sequence[str] = ("classify", "cluster"), tabled: bool = True, sign: int = 1, charted: bool = True
) -> Callable[[Score], Score]:
    """Register a function under its own name. It takes the true and the predicted class index of each test sample,
    and gives a score of at most 1, where higher is better unless `sign` is −1."""

    def register(score: Score) -> Score:
        METRICS[score.__name__] = Metric(title, tasks, tabled, score, sign, charted)
        return score

    return register


def metrics_of(task: str, parts: bool = False, codes: bool = False) -> dict[str, Metric]:
    """Return the task's metrics, given whether the data has labelled `parts` and true `codes`."""
    return {
        name: metric
        for name, metric in METRICS.items()
        if task in metric.tasks and (parts or not metric.of_parts) and (codes or not metric.of_codes)
    }


def main_metric(task: str) -> str:
    return next(iter(metrics_of(task)))


@metric("accuracy")
def accuracy(truth: Array, predicted: Array) -> float:
    return float(np.mean(truth == predicted))


METRICS["part_accuracy"] = Metric("accuracy of parts", ["classify"], True, accuracy, charted=False, of_parts=True)


@metric("balanced accuracy", tabled=False)
def balanced_accuracy(truth: Array, predicted: Array) -> float:
    """The mean recall of the classes that occur in `truth`."""
    sizes = np.bincount(truth)
    return float(np.mean(np.bincount(truth, truth == predicted)[sizes > 0] / sizes[sizes > 0]))


@metric("NMI", tasks=["cluster"])
def nmi(truth: Array, predicted: Array) -> float:
    from sklearn.metrics import normalized_mutual_info_score

    return float(normalized_mutual_info_score(truth, predicted, average_method="max"))


@metric("ARI", tasks=["cluster"], charted=False)
def ari(truth: Array, predicted: Array) -> float:
    from sklearn.metrics import adjusted_rand_score

    return float(adjusted_rand_score(truth, predicted))


@metric("purity", tasks=["cluster"], charted=False)
def purity(truth: Array, predicted: Array) -> float:
    """The share of samples that are of their cluster's commonest class."""
    return float(sum(np.bincount(truth[predicted == own]).max() for own in np.unique(predicted)) / len(truth))


@metric("F-score", tasks=["cluster"], charted=False)
def f_score(truth: Array, predicted: Array) -> float:
    """The harmonic mean of precision and recall, over the pairs of samples that share a cluster or a class."""
    from sklearn.metrics import pair_confusion_matrix

    (_, wrongly_joined), (wrongly_parted, joined) = pair_confusion_matrix(truth, predicted)
    return float(2 * joined / ((2 * joined + wrongly_joined + wrongly_parted) or 1))


@metric("error", tasks=["reconstruct", "rank"], sign=-1)
def error(sizes: Array, errors: Array) -> float:
    """These tasks give each sample's squared length and squared error in place of classes."""
    return relative_error(sizes, errors)


METRICS["cosine"] = Metric("cosine", ["recover"], True, recovery.cosine)
METRICS["angle"] = Metric("spectral angle", ["recover"], True, recovery.angle, sign=-1, charted=False)
METRICS["misassigned"] = Metric(
    "misassigned share", ["recover"], True, recovery.misassigned, sign=-1, charted=False, of_codes=True
)
