"""The single-layer pipeline: preprocess, factorize, encode, classify."""

from dataclasses import dataclass, replace

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, Matrix
from nmfcli.core.errors import InputError
from nmfcli.core.serialization import stored
from nmfcli.data.dataset import Dataset, Layout
from nmfcli.learners.classifiers import Classifier, make_classifier
from nmfcli.learners.completion import Completion, MeanFill
from nmfcli.learners.encoders import OwnFit, Robust, basis_encoder
from nmfcli.learners.steps import Preprocessed, through
from nmfcli.learners.units import Units
from nmfcli.methods.guide import NO_GUIDE, Guide
from nmfcli.methods.method import Control, Method
from nmfcli.options.fitting import Recipe, ScoringOptions
from nmfcli.pipelines.base import Fitted, FrontEnd, Seed
from nmfcli.pipelines.representation import represent, stored_image_shape
from nmfcli.solvers.training import Training
from nmfcli.solvers.weights.gaps import weighted_loss, weights_of

RECONSTRUCTION_BYTES_PER_ENTRY = 48  # the memory that must be free for each value of a reconstruction


def entry_weights(data: Dataset) -> Array | None:
    """Return the weights that the data's uncertainties give, if it has any."""
    if data.uncertainty is None:
        return None
    weights: Array = weights_of(data.samples, data.uncertainty)
    return weights


def training_of(data: Dataset) -> Training:
    """Return the data set as the solvers take it. That is made once, so that all fits share what it has computed."""

    def make() -> Training:
        return Training(data.samples, data.labels, weights=entry_weights(data), layout=data.layout)

    return data.once("training", make)


def train_classifier(codes: Matrix, labels: Array | None, scoring: ScoringOptions) -> Classifier | None:
    """Train the classifier that `scoring` names on the labelled samples' codes. Return None if there are no labels."""
    if labels is None:
        return None
    labelled = np.flatnonzero(labels >= 0)
    if len(labelled) < len(labels):
        codes = codes[labelled]
    name = scoring.classifier or "knn"
    neighbours = scoring.knn or 1
    distance = scoring.distance or "euclidean"
    return make_classifier(name, codes, labels[labelled], neighbours, distance)


@dataclass(frozen=True)
class Classifying:
    """The base of the models that predict by encoding the samples and passing the codes to a classifier."""

    classifier: Classifier | None

    def encode(self, data: Dataset) -> Matrix:
        raise NotImplementedError

    def _required_classifier(self) -> Classifier:
        if self.classifier is None:
            raise InputError("this model was fitted without labels, so it can transform but not predict")
        return self.classifier

    def predict_proba(self, data: Dataset) -> Array:
        return self._required_classifier().predict_proba(self.encode(data))

    def predict(self, data: Dataset) -> Array:
        return self._required_classifier().predict(self.encode(data))


@stored("matrix")
@dataclass(frozen=True)
class MatrixModel(Classifying):
    """The model of one factorization or control."""

    basis: Array | None  # rank × features; None for a control
    coefficients: Array | None  # training samples × rank; None for a control
    encoder: Preprocessed  # for a method, the last step is its Completion
    names: tuple[str, ...] = ()  # the first components' names, as their file gave them
    stability: Array | None = None  # each component's, after several random starts
    sample_scales: Array | None = None  # a column of what --normalize divided the training samples by
    left_out: Array | None = None  # rank × features: the components at the features that the steps left out

    def encode(self, data: Dataset) -> Matrix:
        return self.encoder(data.samples, entry_weights(data))

    @property
    def takes_gaps(self) -> bool:
        """Whether it can encode samples with missing values. All can but the controls saved in format 1."""
        return any(isinstance(step, Completion | MeanFill) for step in self.encoder.steps)

    @property
    def completion(self) -> Completion:
        last_step = self.encoder.steps[-1]
        assert isinstance(last_step, Completion)
        return last_step

    @property
    def units(self) -> Units:
        """The preprocessing steps, which convert between the data's units and the fit's."""
        return Units.of(self.encoder.steps[:-1])

    @property
    def components(self) -> Array:
        """The basis over all features, as it is before the steps that only scale or choose features."""
        assert self.basis is not None
        components = self.units.before_linear(self.basis)
        if self.left_out is None:
            return components
        return np.asarray(components + self.left_out)

    def with_encoder(self, name: str, layout: Layout) -> "MatrixModel":
        """Return the model with another encoder, which must need nothing but the basis.

        The classifier is dropped, since it was trained on the codes of the old encoder.
        """
        encoder = basis_encoder(name, self.completion, stored_image_shape(layout))
        return replace(self, classifier=None, encoder=replace(self.encoder, encoder=encoder))

    def mixtures(self, samples: Matrix, weights: Array | None = None) -> Array:
        """Return the non-negative coefficients with which `components` add up to the samples.

        The samples must already have gone through the steps that can't be undone, which are `units.front`.
        """
        encoder = self.encoder.encoder
        if not isinstance(encoder, OwnFit | Robust):
            encoder = OwnFit(self.completion, prunes=False)
        encode = Preprocessed((*self.units.linear, self.completion), encoder)
        return np.asarray(encode(samples, weights) * self.units.sample_scales(samples))

    def reconstruct(self, data: Dataset) -> Array:
        """Return the fitted samples, in the data's units."""
        size = RECONSTRUCTION_BYTES_PER_ENTRY * len(data) * data.layout.features
        limits.require_memory(size, "these reconstructions")

        def fitted(samples: Matrix) -> Array:
            return np.asarray(self.mixtures(samples, entry_weights(data)) @ self.components)

        return through(self.units.front, data.samples, fitted)


def with_units(model: MatrixModel, train: Dataset, guide: Guide = NO_GUIDE) -> MatrixModel:
    """Return the model with its `sample_scales` and `left_out`, which take its factors back to the data's units."""
    units = model.units
    if model.coefficients is None or not (units.scales_samples or units.chooses_features):
        return model
    samples = units.after_front(train.samples)
    scales = units.sample_scales(samples)
    left_out = units.left_out(samples, model.coefficients * scales)
    if left_out is not None and guide.known is not None:  # a known component is also known at the left-out features
        at_kept_features = units.before_linear(units.for_fit(guide.known))
        left_out[: guide.known_count] = guide.known - at_kept_features
    sample_scales = scales if units.scales_samples else None
    return replace(model, sample_scales=sample_scales, left_out=left_out)


def fit_matrix(method: Method | Control, recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    """Fit the recipe's steps and one method or control to the matrix of the training samples."""
    representation = represent(method, recipe, training_of(train), seed)
    guide = recipe.guide or NO_GUIDE

    def predictor(scoring: ScoringOptions) -> MatrixModel:
        classifier = None
        if scoring.classifier and train.labels is not None:
            codes = representation.encoded_training(scoring.encoder, train.layout)
            classifier = train_classifier(codes, train.labels, scoring)
        coefficients = representation.coefficients
        if scoring.encoder == "pruned":
            coefficients = representation.encoded_training(scoring.encoder, train.layout)
        model = MatrixModel(
            classifier,
            representation.basis,
            coefficients,
            representation.encoder(scoring.encoder, train.layout),
            names=guide.names,
            stability=representation.stability,
        )
        return with_units(model, train, guide)

    def reconstruction() -> Array:
        return through(representation.steps[:-1], train.samples, lambda _: representation.reconstruction())

    summary = representation.summary
    if train.uncertainty is not None and isinstance(method, Method):
        summary = replace(summary, weighted_loss=weighted_loss(train.samples, reconstruction(), train.uncertainty))
    return Fitted(summary, predictor, representation.codes, reconstruction)


FRONT_END = FrontEnd(fit_matrix, shape=lambda samples, data: (samples, data.layout.features))
