"""The saved model."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from nmfcli import __version__
from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.core.files import atomic, pack_arrays, read_arrays
from nmfcli.core.hashing import place_of
from nmfcli.core.progress import log
from nmfcli.core.serialization import flatten, restore, stored
from nmfcli.core.text import counted
from nmfcli.data.dataset import Dataset, Layout, Sequences, Videos
from nmfcli.learners.steps import counting_clipped
from nmfcli.methods.fitting import Summary, require_loss_defined
from nmfcli.models.confidence import Calibration, calibrated
from nmfcli.models.migrations import MIGRATIONS
from nmfcli.options.fitting import Recipe, ScoringOptions
from nmfcli.options.reading import ReadOptions
from nmfcli.pipelines import catalogue
from nmfcli.pipelines.base import Predictor
from nmfcli.pipelines.maps import fitted_layout
from nmfcli.pipelines.matrix import MatrixModel
from nmfcli.selection.defaults import Candidates
from nmfcli.selection.tuning import tuned

FORMAT = 5


@stored("about")
@dataclass(frozen=True)
class About:
    dataset: str
    layout: Layout  # of a sample, or of a sequence's step
    class_names: tuple[str, ...]
    recipe: Recipe
    scoring: ScoringOptions
    summary: Summary
    signed: bool  # it takes negative values
    masks: bool  # its clips were silhouettes
    sample_names: tuple[str, ...] = ()  # of the rows of its coefficients
    inputs: tuple[str, ...] = ()  # `place_of` each file that its data was read from
    seed: int | None = None
    transform: str | None = None  # the encoder of `nmf transform`, if that is not the classifier's
    part_names: tuple[str, ...] = ()
    scene: Array | None = None  # as its data's


def about(data: Dataset, recipe: Recipe, scoring: ScoringOptions, summary: Summary) -> About:
    signed, masks = catalogue.takes_negatives(recipe), isinstance(data, Videos) and data.masks
    origins = data.sample_names, tuple(map(place_of, data.inputs))
    recipe = recipe.without_files(os.path.basename)
    facts = About(
        data.title,
        data.rows.layout,
        data.class_names,
        recipe,
        scoring,
        summary,
        signed,
        masks,
        *origins,
        scene=data.scene,
    )
    return replace(facts, part_names=data.rows.class_names) if isinstance(data, Sequences) else facts


@dataclass(frozen=True)
class Model:
    predictor: Predictor
    about: About
    calibration: Calibration | None = None  # only `nmf fit` makes one

    def factorization(self, purpose: str) -> MatrixModel:
        if not isinstance(self.predictor, MatrixModel) or self.predictor.basis is None:
            what = self.about.recipe.method + " in blocks" * bool(self.about.recipe.blocks)
            raise InputError(f"this model of {what} is not one factorization of a matrix, so it can't {purpose}")
        return self.predictor

    def with_encoder(self, name: str | None) -> "Model":
        """For giving codes. None takes the one that it has for that."""
        if not (name := name or self.about.transform) or name == self.about.scoring.encoder:
            return self
        matrix = self.factorization("change its encoder")
        if name == "regression":
            raise InputError("the regression encoder is learnt from the training samples; give it to nmf fit")
        facts = replace(self.about, scoring=replace(self.about.scoring, encoder=name))
        return Model(matrix.with_encoder(name, fitted_layout(matrix, self.about.layout)), facts)

    def read(self, inputs: Sequence[str], options: ReadOptions, labelled: bool = False) -> Dataset:
        """New samples, read as the model's own were; if `labelled`, with any labels that they have."""
        from nmfcli.data.new_samples import read_new

        return self.checked(read_new(inputs, self.about.layout, options, labelled))

    def checked(self, data: Dataset) -> Dataset:
        """Return new samples in the model's form, or raise if it can't take them."""
        if isinstance(data, Videos) and data.masks != self.about.masks:
            kinds = ("camera video", "silhouette masks")
            raise InputError(
                f"the model was fitted on {kinds[self.about.masks]}, so it can't take {kinds[not self.about.masks]}"
            )
        mapped = fitted_layout(self.predictor, self.about.layout).channels > 1
        if data.rows.has_gaps and (
            mapped or not (isinstance(self.predictor, MatrixModel) and self.predictor.takes_gaps)
        ):
            raise InputError("this model can't leave out missing values; fill them in, or use --missing zero")
        if self.about.recipe.solving and not mapped:
            require_loss_defined(self.about.recipe.solving.loss, data.rows.samples)
        if not (self.about.signed or self.about.recipe.shift):
            data.rows.require_non_negative(self.about.recipe.method)
        return data

    @contextmanager
    def applying(self) -> Iterator[Predictor]:
        """The predictor, and at the end a message on the values that it clipped."""
        with counting_clipped() as counts:
            yield self.predictor
        if sum(counts):
            log.warning("%s lay below the least that the model was fitted on, and got 0", counted(sum(counts), "value"))

    def save(self, path: Path) -> None:
        with atomic(path) as file:
            self.write(file)

    def write(self, file: BinaryIO) -> None:
        """Write the model's arrays. The predictor is the root, so a single layer's `basis` has that plain name."""
        arrays: dict[str, Array] = {}
        meta: dict[str, Any] = {"nmfcli": __version__, "predictor": flatten(self.predictor, arrays)}
        meta["about"] = flatten(replace(self.about, sample_names=()), arrays, "about")
        meta["calibration"] = flatten(self.calibration, arrays, "calibration")
        names = {"sample_names": self.about.sample_names, "feature_names": self.about.layout.feature_names}
        arrays |= {name: np.array(values) for name, values in names.items() if values}
        pack_arrays(file, "model", FORMAT, meta, arrays)


def fit_model(data: Dataset, candidates: Candidates, seed: int, any_encoder: bool = False) -> Model:
    """A fit of all the samples. With `any_encoder`, as when none was typed, its codes for users are non-negative."""
    if not catalogue.can_be_saved(candidates.recipe):
        raise InputError(f"a model of {candidates.recipe.method} can't be saved; it is for nmf eval and nmf run")
    catalogue.warm(candidates.recipe, data)
    recipe, scoring = tuned(candidates, data, (seed,))
    plain = any_encoder and catalogue.declaration(recipe.method).plain_encoder == "nnls" and scoring.encoder != "pruned"
    if plain and data.labels is None and scoring.encoder == "regression":  # which only a classifier would use
        scoring = replace(scoring, encoder="nnls")
    fitted = catalogue.fit(recipe, data, (seed,))
    predictor = fitted.predictor(scoring)
    plain = plain and isinstance(predictor, MatrixModel)
    facts = replace(about(data, recipe, scoring, fitted.summary), seed=seed, transform="nnls" if plain else None)
    return Model(predictor, facts)


def with_calibration(model: Model, data: Dataset) -> Model:
    """Of the samples that it was fitted on."""
    if data.labels is None:
        return model
    facts = model.about
    return replace(model, calibration=calibrated(model.predictor, facts.recipe, facts.scoring, data, (facts.seed,)))


def load_model(path: Path) -> Model:
    meta, arrays = read_arrays(path, "model", FORMAT)
    try:
        names = tuple(arrays["sample_names"].tolist()) if "sample_names" in arrays else ()
        predictor = restore(meta["predictor"], arrays, MIGRATIONS.get(meta["format"]))
        facts = replace(restore(meta["about"], arrays), sample_names=names)
        return Model(predictor, facts, restore(meta.get("calibration"), arrays))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or has parts that this version doesn't know: {error}") from error
