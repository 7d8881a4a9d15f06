"""What `--task` names: what a fit sees, and how its codes become predictions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, Matrix, dense
from nmfcli.core.errors import FitError, InputError
from nmfcli.core.hashing import random_stream
from nmfcli.data.dataset import Dataset, Sequences
from nmfcli.data.labels import HIDDEN
from nmfcli.evaluation import corruptions, recovery, splitters
from nmfcli.evaluation.metrics import metrics_of, nmi
from nmfcli.evaluation.sampling import hide_labels
from nmfcli.evaluation.splitters import SplitIndices
from nmfcli.learners.clusters import kmeans
from nmfcli.methods.method import Control, Method
from nmfcli.options.fitting import AUTO, INITS, Recipe, ScoringOptions
from nmfcli.options.protocol import ProtocolOptions
from nmfcli.options.record import flag
from nmfcli.pipelines import catalogue
from nmfcli.pipelines.base import Fitted, Pipeline, Predictor, Seed
from nmfcli.pipelines.catalogue import declaration
from nmfcli.pipelines.maps import map_steps_in
from nmfcli.pipelines.matrix import MatrixModel
from nmfcli.pipelines.video.clips import ClipModel, step_labels_of
from nmfcli.selection.candidates import Candidates
from nmfcli.selection.defaults import choose_candidates
from nmfcli.selection.held_out import HeldOut
from nmfcli.selection.requirements import require_rank_choosable
from nmfcli.selection.tuning import best_settings

RECONSTRUCTION_BYTES_PER_ENTRY = 32  # room for four dense copies of the data in float64

Choice = tuple[Recipe, ScoringOptions]  # how to fit, and how to score the fit


class SplitData(NamedTuple):
    """A data set as one split divides it."""

    data: Dataset  # all samples, after --corrupt
    training_set: Dataset  # the training set, as the fit gets it
    train: Array  # the indices of the training samples
    test: Array  # the indices of the samples that are scored
    validation: Array  # in clustering: the indices of the samples whose labels tuning sees


@dataclass(frozen=True)
class Trial:
    """A finished fit, and what it is to be tested on."""

    fitted: Fitted
    predictor: Callable[[], Predictor]  # it trains the encoder and the classifier when it is first called
    recipe: Recipe
    clean: Dataset  # all samples, before --corrupt
    data: Dataset  # all samples, after --corrupt
    train: Array
    test: Array
    protocol: ProtocolOptions
    seed: Seed


class TaskKind(ABC):
    """A value of --task.

    A run calls its methods in the order in which they stand here: the first two while it plans, and the others on each
    split.
    """

    usual_methods: tuple[str, ...]  # the default of --method
    needs_labels = True
    scores_new_samples = False  # whether it scores samples that the fit has not seen
    keeps_every_model = False  # otherwise only the first split's model is saved
    compares_methods = True  # whether a report should say which method is best

    @abstractmethod
    def with_splitter(self, data: Dataset, protocol: ProtocolOptions) -> ProtocolOptions:
        """Return the protocol with the kind of splitter that it needs. Raise for options that don't apply."""

    @abstractmethod
    def candidates(
        self, method: str, typed: Mapping[str, Any], params: Mapping[str, Any], data: Dataset, samples: int
    ) -> Candidates:
        """Return the settings to fit and score the method with. Raise if it can't do this task.

        `typed` holds the parsed options that the user gave, and `samples` is the size of the smallest training set.
        """

    @abstractmethod
    def divide(
        self, data: Dataset, sides: SplitIndices, protocol: ProtocolOptions, seed: Seed
    ) -> tuple[Dataset, Array]:
        """Return the training set as the fit may see it, and the indices of the samples that are scored."""

    def tune(self, candidates: Candidates, stage: SplitData, protocol: ProtocolOptions, seed: Seed) -> Choice:
        """Return the candidate to use on this split."""
        return best_settings(candidates, stage.training_set, seed)

    @abstractmethod
    def outcome(self, trial: Trial) -> tuple[Array, Array]:
        """Return the truth and the prediction for each test sample."""

    def scores(self, trial: Trial, truth: Array, predicted: Array) -> dict[str, float]:
        """Return the task's metrics of this outcome."""
        return {name: metric(truth, predicted) for name, metric in metrics_of(trial.protocol.task).items()}


class Classify(TaskKind):
    """Fit the training samples, and predict the labels of the test samples."""

    usual_methods = ("raw", "nmf", "dsnmf")
    scores_new_samples = True

    def with_splitter(self, data: Dataset, protocol: ProtocolOptions) -> ProtocolOptions:
        return splitters.with_splitter(data, protocol)

    def candidates(
        self, method: str, typed: Mapping[str, Any], params: Mapping[str, Any], data: Dataset, samples: int
    ) -> Candidates:
        return choose_candidates(method, typed, params, data, samples)

    def divide(
        self, data: Dataset, sides: SplitIndices, protocol: ProtocolOptions, seed: Seed
    ) -> tuple[Dataset, Array]:
        train, test = sides
        training_set = data.training_part(train, test)
        return hide_labels(training_set, protocol.labelled, random_stream("labelled", *seed)), test

    def outcome(self, trial: Trial) -> tuple[Array, Array]:
        assert trial.data.labels is not None
        queries = corruptions.corrupted_queries(trial.data, trial.test, trial.protocol)
        return trial.data.labels[trial.test], trial.predictor().predict(queries)


def parts_outcome(trial: Trial) -> dict[str, list[int]]:
    """Return a result's fields for the labelled steps of the test sequences, or nothing if there are no such steps.

    The class of a step is called its part. A part that the model lacks counts as wrong.
    """
    if trial.protocol.task != "classify" or step_labels_of(trial.data) is None:
        return {}
    test_set = trial.data.take(trial.test)
    assert isinstance(test_set, Sequences)
    assert test_set.steps.labels is not None
    truth = test_set.steps.labels
    predicted = _predicted_parts(cast(ClipModel, trial.predictor()), test_set)
    # Where the data has no groups, each sequence is one.
    sequence_groups = trial.test if test_set.groups is None else test_set.groups
    groups = np.repeat(sequence_groups, test_set.lengths)
    is_labelled = truth != HIDDEN
    return {
        "part_truth": truth[is_labelled].tolist(),
        "part_predictions": predicted[is_labelled].tolist(),
        "part_groups": groups[is_labelled].tolist(),
    }


def _predicted_parts(model: ClipModel, sequences: Sequences) -> Array:
    """Return the model's part for each step, as an index into the parts of the sequences, or else as HIDDEN."""
    predictions = model.name_steps(sequences.unlabelled())
    if not predictions:
        return np.full(len(sequences.steps), HIDDEN)
    part_names = sequences.steps.class_names
    model_part_names = getattr(model, "simple_names", part_names)
    index_in_data = np.full(len(model_part_names), HIDDEN)
    for index_in_model, name in enumerate(model_part_names):
        if name in part_names:
            index_in_data[index_in_model] = part_names.index(name)
    return np.asarray(index_in_data[np.concatenate(predictions)])


class OnAllSamples(TaskKind):
    """A task that fits the very samples that it scores."""

    splitter_kind: str  # a key of SPLITTERS
    protocol_options: tuple[str, ...]  # the options of a protocol that it takes
    wording: str  # what it does, to follow "--task NAME" in an error

    def with_splitter(self, data: Dataset, protocol: ProtocolOptions) -> ProtocolOptions:
        defaults = ProtocolOptions().values()
        for name, value in protocol.values().items():
            if value != defaults[name] and name not in self.protocol_options:
                raise self._option_error(protocol.task, name)
        return replace(protocol, kind=self.splitter_kind, split="all")

    def _refuse_options(self, task: str, names: Iterable[str], typed: Mapping[str, Any]) -> None:
        """Raise if the user gave any of the options with these names."""
        for name in names:
            if typed.get(name):
                raise self._option_error(task, name)

    def _option_error(self, task: str, name: str) -> InputError:
        return InputError(f"--task {task} {self.wording}, so it takes no {flag(name)}")


class Cluster(OnAllSamples):
    """Fit all samples, run k-means on their codes, and compare the clusters with the classes."""

    usual_methods = ("raw", "nmf", "gnmf")
    splitter_kind = "all"
    protocol_options = ("task", "seed", "corrupt", "classes", "labelled", "validation")
    wording = "runs k-means on a fit of all samples"

    def candidates(
        self, method: str, typed: Mapping[str, Any], params: Mapping[str, Any], data: Dataset, samples: int
    ) -> Candidates:
        self._refuse_options("cluster", ScoringOptions.options(), typed)
        if typed.get("tune") and typed.get("rank") == AUTO:
            raise InputError("in clustering, --tune can't go with --rank auto")
        declared = declaration(method)
        if declared.supervised and typed.get("labelled", 1) == 1:
            raise InputError(
                f"{declared.name} is supervised, and --task cluster lets no label reach a fit; allow some labels "
                "with --labelled 0.1, or try gnmf"
            )

        # A method's defaults for clustering belong to one solver, so they are dropped if the user asks for another.
        defaults = declared.for_clustering(data)
        options = dict(typed)
        if options.get("solver") == "auto":
            del options["solver"]
        if "solver" in options and "solver" in defaults and options["solver"] != defaults["solver"]:
            defaults = {}

        default_params = {param.name: defaults[param.name] for param in declared.params if param.name in defaults}
        default_rank = typed.get("classes") or len(data.class_names)
        candidates = choose_candidates(
            method, {**defaults, **options}, params, data, samples, default_rank, default_params
        )
        no_scoring = ScoringOptions(encoder=None, classifier=None, knn=None, distance=None)
        return replace(candidates, scorings=(no_scoring,), defaults={**candidates.defaults, **defaults})

    def divide(
        self, data: Dataset, sides: SplitIndices, protocol: ProtocolOptions, seed: Seed
    ) -> tuple[Dataset, Array]:
        train, test = sides
        training_set = data.take(train) if protocol.classes else data
        if protocol.labelled == 1:  # in clustering, this default means that the fit sees no label
            return training_set.unlabelled(), test
        training_set = hide_labels(training_set, protocol.labelled, random_stream("labelled", *seed))
        # A sample whose label the fit may see is not scored.
        unlabelled = train[training_set.labels == HIDDEN]
        return training_set, np.intersect1d(test, unlabelled)

    def tune(self, candidates: Candidates, stage: SplitData, protocol: ProtocolOptions, seed: Seed) -> Choice:
        """Return the candidate whose clusters have the highest NMI on the validation samples."""
        if len(candidates.recipes) == 1:
            return best_settings(replace(candidates, tune=False), stage.training_set, seed)
        assert stage.data.labels is not None
        validation_labels = stage.data.labels[stage.validation]
        validation_rows = np.searchsorted(stage.train, stage.validation)  # within the training set

        def validation_nmi(recipe: Recipe) -> float:
            try:
                codes = catalogue.fit(recipe, stage.training_set, seed).codes()
            except FitError:
                return -np.inf
            clusters = _cluster_codes(codes, stage.data, protocol, seed)
            return nmi(validation_labels, clusters[validation_rows])

        return max(candidates.recipes, key=validation_nmi), candidates.scorings[0]

    def outcome(self, trial: Trial) -> tuple[Array, Array]:
        """Return the classes and the clusters. The clusters are renamed by their best one-to-one match with classes."""
        from scipy.optimize import linear_sum_assignment

        assert trial.data.labels is not None
        truth = trial.data.labels[trial.test]
        all_clusters = _cluster_codes(trial.fitted.codes(), trial.data, trial.protocol, trial.seed)
        clusters = all_clusters[np.searchsorted(trial.train, trial.test)]

        size = max(truth.max(), clusters.max()) + 1
        overlaps = np.zeros((size, size))
        np.add.at(overlaps, (clusters, truth), 1)
        _, class_of_cluster = linear_sum_assignment(overlaps, maximize=True)
        return truth, np.asarray(class_of_cluster[clusters])


def _cluster_codes(codes: Matrix, data: Dataset, protocol: ProtocolOptions, seed: Seed) -> Array:
    """Return each code's cluster under k-means, with as many clusters as there are classes."""
    cluster_count = protocol.classes or len(data.class_names)
    return kmeans(codes, cluster_count, random_stream("k-means", *seed))


class OnOneFactorization(OnAllSamples):
    """A task that scores one factorization of the whole matrix, and needs no labels."""

    needs_labels = False
    splitter_kind = "whole"
    protocol_options: tuple[str, ...] = ("task", "seed", "corrupt")
    wording = "fits all samples"
    scoring_options: tuple[str, ...] = ()  # the options of `ScoringOptions` that it takes

    def candidates(
        self, method: str, typed: Mapping[str, Any], params: Mapping[str, Any], data: Dataset, samples: int
    ) -> Candidates:
        task = typed["task"]
        unused_scoring_options = [name for name in ScoringOptions.options() if name not in self.scoring_options]
        self._refuse_options(task, ["tune", "blocks", *unused_scoring_options], typed)
        declared = declaration(method)
        if isinstance(declared, Pipeline) or not data.layout.features:
            raise InputError(f"--task {task} needs one factorization of a matrix, not {declared.name} on {data.kind}")
        self.require_scorable(typed, data)

        candidates = choose_candidates(method, typed, params, data, samples, rank=self.default_rank(data))
        encoder: str | None
        if "encoder" in self.scoring_options and candidates.scorings[0].encoder == "pruned":
            encoder = "pruned"
        elif "nnls" in declared.encoders:
            encoder = "nnls"
        else:
            encoder = next(iter(declared.encoders), None)
        scoring = ScoringOptions(encoder=encoder, classifier=None, knn=None, distance=None)
        return replace(candidates, scorings=(scoring,))

    def require_scorable(self, typed: Mapping[str, Any], data: Dataset) -> None:
        """Raise if a fit of the data under these options could not be scored. By default, any fit can be."""

    def default_rank(self, data: Dataset) -> int | None:
        """Return the task's default rank, or None to take the usual one."""
        return None

    def divide(
        self, data: Dataset, sides: SplitIndices, protocol: ProtocolOptions, seed: Seed
    ) -> tuple[Dataset, Array]:
        _, test = sides
        return data, test


def _step_names(typed: Mapping[str, Any]) -> list[str]:
    """Return the names of the steps in --preprocess."""
    return str(typed.get("preprocess", "")).split("+")


class Reconstruct(OnOneFactorization):
    """Compare a fit's reconstruction with the undamaged data.

    In place of the truth and the prediction, a result holds each sample's squared length and its squared error.
    """

    usual_methods = ("raw", "pca", "nmf")

    def require_scorable(self, typed: Mapping[str, Any], data: Dataset) -> None:
        map_steps = map_steps_in(typed.get("preprocess"))
        if map_steps:
            raise InputError(f"the step {map_steps[0].name} can't be undone, so nothing can be reconstructed")
        step_names = _step_names(typed)
        if "variable" in step_names or "view" in step_names:
            raise InputError("the steps variable and view leave features out, so the reconstruction can't be scored")
        entries = len(data) * data.layout.features
        limits.require_memory(RECONSTRUCTION_BYTES_PER_ENTRY * entries, f"reconstructing {data.name}")

    def outcome(self, trial: Trial) -> tuple[Array, Array]:
        """Return each sample's squared length and squared error. If --corrupt hid entries, only those count."""
        assert trial.fitted.reconstruction
        clean = dense(trial.clean.samples).astype(np.float64)
        is_known = ~np.isnan(clean)
        was_hidden = np.isnan(dense(trial.data.samples)) & is_known
        is_scored = was_hidden if was_hidden.any() else is_known
        residuals = clean - trial.fitted.reconstruction()
        squared_lengths = np.sum(clean**2, axis=1, where=is_scored)
        squared_errors = np.sum(residuals**2, axis=1, where=is_scored)
        return squared_lengths, squared_errors


class Rank(OnOneFactorization):
    """One start of `nmf rank`: a fit of all entries, whose model is kept, and a fit with some entries held out.

    A result holds each sample's squared length and squared error, over the held-out entries.
    """

    usual_methods = ("nmf",)
    keeps_every_model = True
    compares_methods = False
    splitter_kind = "entries"
    protocol_options = ("task", "seed")

    def candidates(
        self, method: str, typed: Mapping[str, Any], params: Mapping[str, Any], data: Dataset, samples: int
    ) -> Candidates:
        require_rank_choosable(declaration(method), data)
        starts_from_file = typed.get("init", "random") not in INITS
        if typed.get("basis") or starts_from_file or typed.get("consensus"):
            raise InputError("a rank is chosen from plain starts, with no --basis, --consensus or --init FILE")
        return super().candidates(method, typed, params, data, samples)

    def outcome(self, trial: Trial) -> tuple[Array, Array]:
        method = declaration(trial.recipe.method)
        assert isinstance(method, Method)
        return HeldOut(trial.recipe, trial.data, trial.seed).errors(method)


class Recover(OnOneFactorization):
    """Compare a fit's components with the true ones. A result holds its scores, and no predictions."""

    usual_methods = ("kmeans", "purest", "ica", "nmf")
    scoring_options = ("encoder",)

    def with_splitter(self, data: Dataset, protocol: ProtocolOptions) -> ProtocolOptions:
        if not data.truth:
            raise InputError(
                f"--task recover needs the true components, and {data.name} has none; give them with --true-basis, "
                "or try --data planted-mixtures"
            )
        protocol = super().with_splitter(data, protocol)
        if data.truth.design:  # a planted set, which each repeat can draw anew
            return replace(protocol, kind="draws")
        return protocol

    def candidates(
        self, method: str, typed: Mapping[str, Any], params: Mapping[str, Any], data: Dataset, samples: int
    ) -> Candidates:
        declared = declaration(method)
        if isinstance(declared, Control) and not declared.has_components:
            raise InputError(
                f"{declared.name} has no components to score; use a control that has, such as kmeans, purest or ica"
            )
        map_steps = map_steps_in(typed.get("preprocess"))
        if map_steps:
            raise InputError(f"the step {map_steps[0].name} can't be undone, so its components can't be compared")
        step_names = _step_names(typed)
        if "variable" in step_names:
            later_steps = step_names[step_names.index("variable") :]
            if "log1p" in later_steps:
                raise InputError(
                    "the features that the step variable leaves out can't be compared after log1p; put log1p first"
                )
        if typed.get("encoder", "nnls") not in ("nnls", "pruned"):
            raise InputError("--task recover scores the fit's own coefficients, or those of --encoder pruned")
        return super().candidates(method, typed, params, data, samples)

    def default_rank(self, data: Dataset) -> int:
        assert data.truth
        return len(data.truth.basis)

    def outcome(self, trial: Trial) -> tuple[Array, Array]:
        return np.zeros(0), np.zeros(0)

    def scores(self, trial: Trial, truth: Array, predicted: Array) -> dict[str, float]:
        data = trial.data
        assert data.truth
        model = cast(MatrixModel, trial.predictor())
        basis, codes = recovery.components_of(model, data)
        match = recovery.match_components(data.truth, basis, codes)
        metrics = metrics_of("recover", codes=data.truth.codes is not None)
        return {name: metric(match) for name, metric in metrics.items()}


TASKS: dict[str, TaskKind] = {
    "classify": Classify(),
    "cluster": Cluster(),
    "reconstruct": Reconstruct(),
    "recover": Recover(),
    "rank": Rank(),
}
