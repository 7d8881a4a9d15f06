"""A model: how it is fitted, saved and loaded, and which new samples it takes."""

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
from nmfcli.core.files import atomic_file, pack_arrays, read_arrays
from nmfcli.core.hashing import digest_path
from nmfcli.core.progress import log
from nmfcli.core.serialization import flatten, restore, stored
from nmfcli.core.text import counted
from nmfcli.data.dataset import Dataset, Layout, Sequences, Videos
from nmfcli.learners.steps import counting_clipped
from nmfcli.methods.fitting import Summary, require_loss_defined
from nmfcli.models.confidence import Calibration, fit_calibration
from nmfcli.models.migrations import MIGRATIONS
from nmfcli.options.fitting import Recipe, ScoringOptions
from nmfcli.options.reading import ReadOptions
from nmfcli.pipelines import catalogue
from nmfcli.pipelines.base import Predictor
from nmfcli.pipelines.maps import basis_layout
from nmfcli.pipelines.matrix import MatrixModel
from nmfcli.selection.candidates import Candidates
from nmfcli.selection.tuning import best_settings

FORMAT = 5  # of the model files that this version writes


@stored("about")
@dataclass(frozen=True)
class About:
    """What a model was fitted on, and how."""

    dataset: str
    layout: Layout  # of a sample, or of a sequence's step
    class_names: tuple[str, ...]
    recipe: Recipe
    scoring: ScoringOptions
    summary: Summary
    signed: bool  # whether it takes negative values
    masks: bool  # whether its clips were silhouettes
    sample_names: tuple[str, ...] = ()  # of the rows of its coefficients
    inputs: tuple[str, ...] = ()  # `digest_path` each file that its data was read from
    seed: int | None = None
    transform: str | None = None  # the encoder of `nmf transform`, if that is not the classifier's
    part_names: tuple[str, ...] = ()  # the classes of a sequence's steps
    scene: Array | None = None  # the data's `Dataset.scene`


def describe_fit(data: Dataset, recipe: Recipe, scoring: ScoringOptions, summary: Summary) -> About:
    """Return the description of a fit of this data. It names files without their folders."""
    part_names = data.rows.class_names if isinstance(data, Sequences) else ()
    return About(
        dataset=data.title,
        layout=data.rows.layout,
        class_names=data.class_names,
        recipe=recipe.without_files(os.path.basename),
        scoring=scoring,
        summary=summary,
        signed=catalogue.takes_negatives(recipe),
        masks=isinstance(data, Videos) and data.has_masks,
        sample_names=data.sample_names,
        inputs=tuple(digest_path(path) for path in data.inputs),
        part_names=part_names,
        scene=data.scene,
    )


@dataclass(frozen=True)
class Model:
    """A fitted predictor, with all that is needed to apply it to new samples."""

    predictor: Predictor
    about: About
    calibration: Calibration | None = None  # only `nmf fit` makes one

    def factorization(self, purpose: str) -> MatrixModel:
        """Return the predictor if it is one factorization of a matrix. Otherwise raise, saying what it can't do."""
        if isinstance(self.predictor, MatrixModel) and self.predictor.basis is not None:
            return self.predictor
        method = self.about.recipe.method
        if self.about.recipe.blocks:
            method += " in blocks"
        raise InputError(f"this model of {method} is not one factorization of a matrix, so it can't {purpose}")

    def with_encoder(self, name: str | None) -> "Model":
        """Return a model that gives codes by this encoder. None stands for the default of `nmf transform`."""
        name = name or self.about.transform
        if not name or name == self.about.scoring.encoder:
            return self
        matrix = self.factorization("change its encoder")
        if name == "regression":
            raise InputError("the regression encoder is learnt from the training samples; give it to nmf fit")
        predictor = matrix.with_encoder(name, basis_layout(matrix, self.about.layout))
        scoring = replace(self.about.scoring, encoder=name)
        return Model(predictor, replace(self.about, scoring=scoring))

    def read(self, inputs: Sequence[str], options: ReadOptions, labelled: bool = False) -> Dataset:
        """Read new samples as the training samples were read. If `labelled`, read any labels that they have too."""
        from nmfcli.data.new_samples import read_new

        return self.checked(read_new(inputs, self.about.layout, options, labelled))

    def checked(self, data: Dataset) -> Dataset:
        """Return the new samples unchanged, or raise if the model can't take them."""
        recipe = self.about.recipe
        if isinstance(data, Videos) and data.has_masks != self.about.masks:
            raise InputError(
                f"the model was fitted on {_clip_kind(self.about.masks)}, so it can't take {_clip_kind(data.has_masks)}"
            )

        is_on_maps = basis_layout(self.predictor, self.about.layout).channels > 1
        takes_gaps = not is_on_maps and isinstance(self.predictor, MatrixModel) and self.predictor.takes_gaps
        if data.rows.has_gaps and not takes_gaps:
            raise InputError("this model can't leave out missing values; fill them in, or use --missing zero")
        if recipe.solving and not is_on_maps:
            require_loss_defined(recipe.solving.loss, data.rows.samples)
        if not (self.about.signed or recipe.shift):
            data.rows.require_non_negative(recipe.method)
        return data

    @contextmanager
    def applying(self) -> Iterator[Predictor]:
        """Yield the predictor. Afterwards, warn if it had to clip any values."""
        with counting_clipped() as counts:
            yield self.predictor
        n_clipped = sum(counts)
        if n_clipped:
            log.warning("%s lay below the training set's minimum, and became 0", counted(n_clipped, "value"))

    def save(self, path: Path) -> None:
        with atomic_file(path) as file:
            self.write(file)

    def write(self, file: BinaryIO) -> None:
        """Write the model's arrays. The predictor is the root, so a single layer's `basis` has that plain name."""
        arrays: dict[str, Array] = {}
        meta: dict[str, Any] = {"nmfcli": __version__, "predictor": flatten(self.predictor, arrays)}
        meta["about"] = flatten(replace(self.about, sample_names=()), arrays, "about")
        meta["calibration"] = flatten(self.calibration, arrays, "calibration")
        if self.about.sample_names:
            arrays["sample_names"] = np.array(self.about.sample_names)
        if self.about.layout.feature_names:
            arrays["feature_names"] = np.array(self.about.layout.feature_names)
        pack_arrays(file, "model", FORMAT, meta, arrays)


def _clip_kind(are_masks: bool) -> str:
    return "silhouette masks" if are_masks else "camera video"


def fit_model(data: Dataset, candidates: Candidates, seed: int, any_encoder: bool = False) -> Model:
    """Tune the settings if asked to, and fit a model to all the samples.

    `any_encoder` says that no encoder was typed. `nmf transform` then gives non-negative codes if the method allows,
    whichever encoder the classifier has.
    """
    if not catalogue.can_be_saved(candidates.recipe):
        raise InputError(f"a model of {candidates.recipe.method} can't be saved; it is for nmf eval and nmf run")
    catalogue.fill_feature_cache(candidates.recipe, data)
    recipe, scoring = best_settings(candidates, data, (seed,))

    method = catalogue.declaration(recipe.method)
    prefers_nnls = any_encoder and method.plain_encoder == "nnls" and scoring.encoder != "pruned"
    if prefers_nnls and data.labels is None and scoring.encoder == "regression":  # which only a classifier would use
        scoring = replace(scoring, encoder="nnls")
    fitted = catalogue.fit(recipe, data, (seed,))
    predictor = fitted.predictor(scoring)

    transform = "nnls" if prefers_nnls and isinstance(predictor, MatrixModel) else None
    description = describe_fit(data, recipe, scoring, fitted.summary)
    return Model(predictor, replace(description, seed=seed, transform=transform))


def with_calibration(model: Model, data: Dataset) -> Model:
    """Return the model with confidences, if it has classes. `data` must be the samples that it was fitted on."""
    if data.labels is None:
        return model
    calibration = fit_calibration(model.predictor, model.about.recipe, model.about.scoring, data, (model.about.seed,))
    return replace(model, calibration=calibration)


def load_model(path: Path) -> Model:
    """Read a model file of this format or of any earlier one."""
    meta, arrays = read_arrays(path, "model", FORMAT)
    try:
        sample_names = tuple(arrays["sample_names"].tolist()) if "sample_names" in arrays else ()
        predictor = restore(meta["predictor"], arrays, MIGRATIONS.get(meta["format"]))
        description = replace(restore(meta["about"], arrays), sample_names=sample_names)
        calibration = restore(meta.get("calibration"), arrays)
        return Model(predictor, description, calibration)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or has parts that this version doesn't know: {error}") from error
