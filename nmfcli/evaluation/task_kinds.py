"""What `--task` names: what a fit sees, and how its codes become predictions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, Matrix, dense
from nmfcli.core.errors import FitError, InputError
from nmfcli.core.hashing import stream
from nmfcli.data.dataset import HIDDEN, Dataset, Sequences
from nmfcli.evaluation import corruptions, recovery, splitters
from nmfcli.evaluation.metrics import metrics_of, nmi
from nmfcli.evaluation.sampling import hide_labels
from nmfcli.learners.clusters import kmeans
from nmfcli.methods.method import Control, Method
from nmfcli.options.fitting import AUTO, INITS, Recipe, ScoringOptions
from nmfcli.options.protocol import ProtocolOptions
from nmfcli.options.record import flag
from nmfcli.pipelines import catalogue
from nmfcli.pipelines.base import Fitted, Pipeline, Predictor, Seed
from nmfcli.pipelines.catalogue import declaration
from nmfcli.pipelines.maps import steps_in
from nmfcli.pipelines.matrix import MatrixModel
from nmfcli.pipelines.video.clips import ClipModel, parts_of
from nmfcli.selection.defaults import Candidates, choose, require_rank_choice
from nmfcli.selection.held_out import HeldOut
from nmfcli.selection.tuning import tuned

Sets = tuple[Dataset, Array]  # what the fit sees, and the indices that are scored


Choice = tuple[Recipe, ScoringOptions]


class Staged(NamedTuple):
    data: Dataset  # all samples, after --corrupt
    seen: Dataset  # what the fit gets
    train: Array  # the indices of those
    test: Array
    validation: Array  # in clustering: those whose labels tuning sees


@dataclass(frozen=True)
class Trial:
    """A finished fit, and what it is to be tested on."""

    fitted: Fitted
    predictor: Callable[[], Predictor]
    recipe: Recipe
    clean: Dataset
    data: Dataset  # after --corrupt
    train: Array
    test: Array
    protocol: ProtocolOptions
    seed: Seed


class Classify:
    usual_methods: tuple[str, ...] = ("raw", "nmf", "dsnmf")
    needs_labels = True
    encodes = True  # whether it scores samples that the fit has not seen
    keeps_models = False  # of every split, and not of the first alone

    def with_splitter(self, data: Dataset, protocol: ProtocolOptions) -> ProtocolOptions:
        return splitters.with_splitter(data, protocol)

    def candidates(
        self, method: str, typed: Mapping[str, Any], params: Mapping[str, Any], data: Dataset, samples: int
    ) -> Candidates:
        return choose(method, typed, params, data, samples)

    def sets(self, data: Dataset, sides: splitters.Sides, protocol: ProtocolOptions, seed: Seed) -> Sets:
        return hide_labels(data.training_part(*sides), protocol.labelled, stream("labelled", *seed)), sides[1]

    def tuned(self, candidates: Candidates, stage: Staged, protocol: ProtocolOptions, seed: Seed) -> Choice:
        return tuned(candidates, stage.seen, seed)

    def outcome(self, trial: Trial) -> tuple[Array, Array]:
        """For each test sample, the truth and the prediction, from which the task's metrics follow."""
        assert trial.data.labels is not None
        queries = corruptions.queries(trial.data, trial.test, trial.protocol)
        return trial.data.labels[trial.test], trial.predictor().predict(queries)

    def scores(self, trial: Trial, truth: Array, predicted: Array) -> dict[str, float]:
        """Return the task's metrics of this outcome."""
        return {name: metric(truth, predicted) for name, metric in metrics_of(trial.protocol.task).items()}


def parts_outcome(trial: Trial) -> dict[str, list[int]]:
    """A result's fields for the labelled steps of the test sequences. A part that the model lacks counts as wrong."""
    if trial.protocol.task != "classify" or parts_of(trial.data) is None:
        return {}
    tested, predictor = trial.data.take(trial.test), cast(ClipModel, trial.predictor())
    assert isinstance(tested, Sequences) and tested.steps.labels is not None
    truth = tested.steps.labels
    found, names = predictor.name_steps(tested.unlabelled()), tested.steps.class_names
    own = [names.index(name) if name in names else HIDDEN for name in getattr(predictor, "simple_names", names)]
    predicted = np.array(own)[np.concatenate(found)] if found else np.full(len(truth), HIDDEN)
    groups = np.repeat(trial.test if tested.groups is None else tested.groups, tested.lengths)
    fields = {"part_truth": truth, "part_predictions": predicted, "part_groups": groups}
    return {name: values[truth != HIDDEN].tolist() for name, values in fields.items()}


class OnAllSamples(Classify):
    encodes = False
    kind: str  # its splitter
    takes: tuple[str, ...]  # the options of a protocol that it uses
    does: str

    def _refuse(self, idle: list[str], task: str) -> None:
        if idle:
            raise InputError(f"--task {task} {self.does}, so it takes no {flag(idle[0])}")

    def with_splitter(self, data: Dataset, protocol: ProtocolOptions) -> ProtocolOptions:
        usual = ProtocolOptions().values()
        given = (name for name, value in protocol.values().items() if value != usual[name])
        self._refuse([name for name in given if name not in self.takes], protocol.task)
        return replace(protocol, kind=self.kind, split="all")


def _clusters(codes: Matrix, data: Dataset, protocol: ProtocolOptions, seed: Seed) -> Array:
    return kmeans(codes, protocol.classes or len(data.class_names), stream("k-means", *seed))


class Cluster(OnAllSamples):
    usual_methods = ("raw", "nmf", "gnmf")
    kind, takes, does = (
        "all",
        ("task", "seed", "corrupt", "classes", "labelled", "validation"),
        "runs k-means on a fit of all samples",
    )

    def candidates(
        self, method: str, typed: Mapping[str, Any], params: Mapping[str, Any], data: Dataset, samples: int
    ) -> Candidates:
        self._refuse([name for name in ScoringOptions.options() if typed.get(name)], "cluster")
        if typed.get("tune") and typed.get("rank") == AUTO:
            raise InputError("in clustering, --tune can't go with --rank auto")
        if (found := declaration(method)).supervised and typed.get("labelled", 1) == 1:
            raise InputError(
                f"{found.name} is supervised, and --task cluster lets no label reach a fit; give it some with "
                "--labelled 0.1, or try gnmf"
            )
        own = found.for_clustering(data)
        if typed.get("solver", "auto") not in (
            "auto",
            own.get("solver", typed.get("solver")),
        ):  # its settings belong to its solver
            own = {}
        typed = {name: value for name, value in typed.items() if (name, value) != ("solver", "auto")}
        usual_params = {param.name: own[param.name] for param in found.params if param.name in own}
        rank = typed.get("classes") or len(data.class_names)
        chosen = choose(method, {**own, **typed}, params, data, samples, rank, usual_params)
        return replace(chosen, scorings=(ScoringOptions(None, None, None, None),), defaults={**chosen.defaults, **own})

    def sets(self, data: Dataset, sides: splitters.Sides, protocol: ProtocolOptions, seed: Seed) -> Sets:
        """A sample whose label the fit may see is not scored."""
        part = data.take(sides[0]) if protocol.classes else data
        if protocol.labelled == 1:
            return part.unlabelled(), sides[1]
        part = hide_labels(part, protocol.labelled, stream("labelled", *seed))
        return part, np.intersect1d(sides[1], sides[0][part.labels == HIDDEN])

    def tuned(self, candidates: Candidates, stage: Staged, protocol: ProtocolOptions, seed: Seed) -> Choice:
        """Return the candidate whose clusters have the highest NMI on the validation samples."""
        if len(candidates.recipes) == 1:
            return tuned(replace(candidates, tune=False), stage.seen, seed)
        assert stage.data.labels is not None
        labels = stage.data.labels[stage.validation]
        places = np.searchsorted(stage.train, stage.validation)

        def score(recipe: Recipe) -> float:
            try:
                codes = catalogue.fit(recipe, stage.seen, seed).codes()
            except FitError:
                return -np.inf
            return nmi(labels, _clusters(codes, stage.data, protocol, seed)[places])

        return max(candidates.recipes, key=score), candidates.scorings[0]

    def outcome(self, trial: Trial) -> tuple[Array, Array]:
        """The clusters, renamed by their best one-to-one match with the classes."""
        from scipy.optimize import linear_sum_assignment

        assert trial.data.labels is not None
        truth = trial.data.labels[trial.test]
        clusters = _clusters(trial.fitted.codes(), trial.data, trial.protocol, trial.seed)
        clusters = clusters[np.searchsorted(trial.train, trial.test)]
        counts = np.zeros((max(truth.max(), clusters.max()) + 1,) * 2)
        np.add.at(counts, (clusters, truth), 1)
        return truth, np.asarray(linear_sum_assignment(counts, maximize=True)[1][clusters])


def _step_names(typed: Mapping[str, Any]) -> list[str]:
    return str(typed.get("preprocess", "")).split("+")


class Reconstruct(OnAllSamples):
    """A result's truth and predictions hold, for each sample, its squared length and its squared error."""

    usual_methods: tuple[str, ...] = ("raw", "pca", "nmf")
    needs_labels, is_dense = False, True
    kind, does = "whole", "fits all samples"
    takes: tuple[str, ...] = ("task", "seed", "corrupt")
    also_takes: tuple[str, ...] = ()  # of the options for scoring

    def candidates(
        self, method: str, typed: Mapping[str, Any], params: Mapping[str, Any], data: Dataset, samples: int
    ) -> Candidates:
        idle = [name for name in ("tune", "blocks", *ScoringOptions.options()) if name not in self.also_takes]
        self._refuse([name for name in idle if typed.get(name)], typed["task"])
        if isinstance(found := declaration(method), Pipeline) or not data.layout.features:
            raise InputError(
                f"--task {typed['task']} needs one factorization of a matrix, not {found.name} on {data.kind}"
            )
        if self.is_dense and (steps := steps_in(typed.get("preprocess"))):
            raise InputError(f"the step {steps[0].name} can't be undone, so nothing can be reconstructed")
        if self.is_dense and {"variable", "view"} & set(_step_names(typed)):
            raise InputError("a step such as variable leaves features out, so their reconstruction can't be scored")
        limits.require_memory(32 * len(data) * data.layout.features * self.is_dense, f"reconstructing {data.name}")
        encoder = "nnls" if "nnls" in found.encoders else next(iter(found.encoders), None)
        chosen = choose(method, typed, params, data, samples, rank=self.usual_rank(data))
        if "encoder" in self.also_takes and chosen.scorings[0].encoder == "pruned":
            encoder = "pruned"
        return replace(chosen, scorings=(ScoringOptions(encoder, None, None, None),))

    def usual_rank(self, data: Dataset) -> int | None:
        """Return the default rank, if the task has its own."""
        return None

    def sets(self, data: Dataset, sides: splitters.Sides, protocol: ProtocolOptions, seed: Seed) -> Sets:
        return data, sides[1]

    def outcome(self, trial: Trial) -> tuple[Array, Array]:
        """Over the entries that the corruption hid, if it hid any."""
        assert trial.fitted.reconstruction
        clean, seen = dense(trial.clean.samples).astype(np.float64), dense(trial.data.samples)
        scored = hid if (hid := np.isnan(seen) & ~np.isnan(clean)).any() else ~np.isnan(clean)
        sizes, errors = (np.sum(own**2, axis=1, where=scored) for own in (clean, clean - trial.fitted.reconstruction()))
        return sizes, errors


class Rank(Reconstruct):
    """One start of `nmf rank`: a fit of all entries, whose model is kept, and one with some held out."""

    usual_methods = ("nmf",)
    keeps_models, is_dense = True, False
    kind, takes = "entries", ("task", "seed")

    def candidates(
        self, method: str, typed: Mapping[str, Any], params: Mapping[str, Any], data: Dataset, samples: int
    ) -> Candidates:
        require_rank_choice(declaration(method), data)
        if typed.get("basis") or typed.get("init", "random") not in INITS or typed.get("consensus"):
            raise InputError("a rank is chosen from plain starts, with no --basis, --consensus or --init FILE")
        return super().candidates(method, typed, params, data, samples)

    def outcome(self, trial: Trial) -> tuple[Array, Array]:
        method = declaration(trial.recipe.method)
        assert isinstance(method, Method)
        return HeldOut(trial.recipe, trial.data, trial.seed).errors(method)


class Recover(Reconstruct):
    """Compares a fit's components with the true ones. A result holds its scores, and no predictions."""

    usual_methods = ("kmeans", "purest", "ica", "nmf")
    is_dense = False
    also_takes = ("encoder",)

    def with_splitter(self, data: Dataset, protocol: ProtocolOptions) -> ProtocolOptions:
        if not data.truth:
            raise InputError(
                f"--task recover needs the true components, and {data.name} has none; give them with --true-basis, "
                "or try --data planted-mixtures"
            )
        protocol = super().with_splitter(data, protocol)
        return replace(protocol, kind="draws") if data.truth.design else protocol

    def candidates(
        self, method: str, typed: Mapping[str, Any], params: Mapping[str, Any], data: Dataset, samples: int
    ) -> Candidates:
        found = declaration(method)
        if isinstance(found, Control) and not found.has_components:
            raise InputError(f"{found.name} has no components to score; kmeans, purest and ica have")
        map_steps = steps_in(typed.get("preprocess"))
        if map_steps:
            raise InputError(f"the step {map_steps[0].name} can't be undone, so its components can't be compared")
        if "variable" in _step_names(typed) and "log1p" in _step_names(typed)[_step_names(typed).index("variable") :]:
            raise InputError("the features that variable leaves out can't be compared after log1p; put log1p first")
        if typed.get("encoder", "nnls") not in ("nnls", "pruned"):
            raise InputError("--task recover scores the fit's own coefficients, or those of --encoder pruned")
        return super().candidates(method, typed, params, data, samples)

    def usual_rank(self, data: Dataset) -> int:
        assert data.truth
        return len(data.truth.basis)

    def outcome(self, trial: Trial) -> tuple[Array, Array]:
        return np.zeros(0), np.zeros(0)

    def scores(self, trial: Trial, truth: Array, predicted: Array) -> dict[str, float]:
        data = trial.data
        assert data.truth
        match = recovery.matched(data.truth, *recovery.components_of(cast(MatrixModel, trial.predictor()), data))
        metrics = metrics_of("recover", codes=data.truth.codes is not None)
        return {name: metric(match) for name, metric in metrics.items()}


TASKS = {
    "classify": Classify(),
    "cluster": Cluster(),
    "reconstruct": Reconstruct(),
    "recover": Recover(),
    "rank": Rank(),
}
