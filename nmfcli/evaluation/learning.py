"""What `--task` names: what a fit sees, and how its codes become predictions."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array, Matrix, peak
from nmfcli.core.errors import InputError
from nmfcli.core.hashing import stream
from nmfcli.data.dataset import Dataset
from nmfcli.evaluation import corruptions, splitters
from nmfcli.evaluation.sampling import hide_labels
from nmfcli.options.fitting import ScoringOptions
from nmfcli.options.protocol import ProtocolOptions
from nmfcli.options.record import flag
from nmfcli.pipelines.candidates import Candidates, choose
from nmfcli.pipelines.catalogue import declaration
from nmfcli.pipelines.interface import Fitted, Predictor, Seed

KMEANS_RESTARTS = 20


@dataclass(frozen=True)
class Trial:
    """A finished fit, and what it is to be tested on."""

    fitted: Fitted
    predictor: Callable[[], Predictor]
    data: Dataset
    test: Array
    protocol: ProtocolOptions
    seed: Seed


class Classify:
    usual_methods = ("raw", "nmf", "dsnmf")

    def with_splitter(self, data: Dataset, protocol: ProtocolOptions) -> ProtocolOptions:
        return splitters.with_splitter(data, protocol)

    def candidates(
        self, method: str, typed: Mapping[str, Any], params: Mapping[str, Any], data: Dataset, samples: int
    ) -> Candidates:
        return choose(method, typed, params, data, samples)

    def training_set(self, data: Dataset, sides: splitters.Sides, protocol: ProtocolOptions, seed: Seed) -> Dataset:
        return hide_labels(data.training_part(*sides), protocol.labelled, stream("labelled", *seed))

    def predict(self, trial: Trial) -> Array:
        """A class for each test sample."""
        return trial.predictor().predict(corruptions.queries(trial.data, trial.test, trial.protocol))


class Cluster(Classify):
    usual_methods = ("raw", "nmf", "gnmf")

    def _refuse(self, idle: list[str]) -> None:
        if idle:
            raise InputError(f"--task cluster runs k-means on a fit of all samples, so it takes no {flag(idle[0])}")

    def with_splitter(self, data: Dataset, protocol: ProtocolOptions) -> ProtocolOptions:
        usual = ProtocolOptions(task=protocol.task, seed=protocol.seed).values()
        self._refuse([name for name, value in protocol.values().items() if value != usual[name]])
        return replace(protocol, kind="all", split="all")

    def candidates(
        self, method: str, typed: Mapping[str, Any], params: Mapping[str, Any], data: Dataset, samples: int
    ) -> Candidates:
        self._refuse([name for name in ("tune", *ScoringOptions.options()) if typed.get(name)])
        if (found := declaration(method)).supervised:
            raise InputError(f"{found.name} is supervised, and --task cluster lets no label reach a fit; try gnmf")
        own = found.for_clustering(data)
        if typed.get("solver", "auto") not in (
            "auto",
            own.get("solver", typed.get("solver")),
        ):  # its settings belong to its solver
            own = {}
        typed = {name: value for name, value in typed.items() if (name, value) != ("solver", "auto")}
        params = {param.name: own[param.name] for param in found.params if param.name in own} | dict(params)
        chosen = choose(method, {**own, **typed}, params, data, samples, rank=len(data.class_names))
        return replace(chosen, scorings=(ScoringOptions(None, None, None, None),), defaults=own)

    def training_set(self, data: Dataset, sides: splitters.Sides, protocol: ProtocolOptions, seed: Seed) -> Dataset:
        return data.unlabelled()

    def predict(self, trial: Trial) -> Array:
        """The clusters, renamed by their best one-to-one match with the classes."""
        from scipy.optimize import linear_sum_assignment

        assert trial.data.labels is not None
        count, truth = len(trial.data.class_names), trial.data.labels[trial.test]
        clusters = kmeans(trial.fitted.codes(), count, stream("k-means", *trial.seed))[trial.test]
        counts = np.zeros((max(truth.max(), clusters.max()) + 1,) * 2)
        np.add.at(counts, (clusters, truth), 1)
        return np.asarray(linear_sum_assignment(counts, maximize=True)[1][clusters])


TASKS = {"classify": Classify(), "cluster": Cluster()}


def kmeans(codes: Matrix, clusters: int, rng: np.random.Generator) -> Array:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    codes, seed = codes / (peak(codes) or 1), int(rng.integers(2**31))
    if hasattr(codes, "indptr"):  # scikit-learn takes 32-bit indices only
        codes.indices, codes.indptr = codes.indices.astype(np.int32), codes.indptr.astype(np.int32)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # fewer distinct codes than clusters
        return np.asarray(KMeans(clusters, n_init=KMEANS_RESTARTS, random_state=seed).fit_predict(codes))
