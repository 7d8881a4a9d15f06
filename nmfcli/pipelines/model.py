"""The saved model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli import __version__
from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.core.files import read_arrays, write_arrays
from nmfcli.core.outputs import place_of
from nmfcli.core.progress import log
from nmfcli.core.serialization import flatten, restore, stored
from nmfcli.data.dataset import Dataset, Layout, Videos
from nmfcli.learners.encoders import NON_NEGATIVE
from nmfcli.learners.steps import counting_clipped
from nmfcli.methods.fitting import Summary
from nmfcli.options.fitting import Recipe, ScoringOptions
from nmfcli.options.reading import ReadOptions
from nmfcli.pipelines import catalogue
from nmfcli.pipelines.candidates import Candidates
from nmfcli.pipelines.interface import Predictor
from nmfcli.pipelines.migrations import from_format_1
from nmfcli.pipelines.tuning import tuned

FORMAT = 2


@stored("about")
@dataclass(frozen=True)
class About:
    dataset: str
    layout: Layout
    class_names: tuple[str, ...]
    recipe: Recipe
    scoring: ScoringOptions
    summary: Summary
    signed: bool  # it takes negative values
    masks: bool  # its clips were silhouettes
    sample_names: tuple[str, ...] = ()  # of the rows of its coefficients
    inputs: tuple[str, ...] = ()  # `outputs.place_of` each file that its data was read from


def about(data: Dataset, recipe: Recipe, scoring: ScoringOptions, summary: Summary) -> About:
    signed, masks = catalogue.declaration(recipe.method).signed, isinstance(data, Videos) and data.masks
    origins = data.sample_names, tuple(map(place_of, data.inputs))
    return About(data.title, data.layout, data.class_names, recipe, scoring, summary, signed, masks, *origins)


@dataclass(frozen=True)
class Model:
    predictor: Predictor
    about: About

    @property
    def non_negative(self) -> bool:
        """Whether its codes always are."""
        return self.about.scoring.encoder in NON_NEGATIVE

    @property
    def offers_nnls(self) -> bool:
        return any(m.name == self.about.recipe.method and "nnls" in m.encoders for m in catalogue.BUILT_IN)

    def read(self, inputs: Sequence[str], options: ReadOptions) -> Dataset:
        """New samples, with the preprocessing that the model's own had."""
        from nmfcli.data.new_samples import read_new

        data = read_new(inputs, self.about.layout, options)
        if isinstance(data, Videos) and data.masks != self.about.masks:
            kinds = ("camera video", "silhouette masks")
            raise InputError(
                f"the model was fitted on {kinds[self.about.masks]}, so it can't take {kinds[not self.about.masks]}"
            )
        if not (self.about.signed or self.about.recipe.shift):
            data.require_non_negative(self.about.recipe.method)
        return data

    @contextmanager
    def applying(self) -> Iterator[Predictor]:
        """The predictor, and at the end a message on the values that it clipped."""
        with counting_clipped() as counts:
            yield self.predictor
        if sum(counts):
            log.warning("%d value(s) lay below the least that the model was fitted on, and got 0", sum(counts))

    def save(self, path: Path) -> None:
        """The predictor is the root, so a single layer's `basis` and `coefficients` get those plain names."""
        arrays: dict[str, Array] = {}
        meta: dict[str, Any] = {"nmfcli": __version__, "predictor": flatten(self.predictor, arrays)}
        meta["about"] = flatten(replace(self.about, sample_names=()), arrays, "about")
        names = {"sample_names": self.about.sample_names, "feature_names": self.about.layout.feature_names}
        arrays |= {name: np.array(values) for name, values in names.items() if values}
        write_arrays(path, "model", FORMAT, meta, arrays)


def fit_model(data: Dataset, candidates: Candidates, seed: int) -> Model:
    """A fit of all the samples."""
    catalogue.warm(candidates.recipe, data)
    recipe, scoring = tuned(candidates, data, (seed,))
    fitted = catalogue.fit(recipe, data, (seed,))
    return Model(fitted.predictor(scoring), about(data, recipe, scoring, fitted.summary))


def load_model(path: Path) -> Model:
    meta, arrays = read_arrays(path, "model", FORMAT)
    try:
        names = tuple(arrays["sample_names"].tolist()) if "sample_names" in arrays else ()
        predictor = restore(meta["predictor"], arrays, from_format_1 if meta["format"] == 1 else None)
        return Model(predictor, replace(restore(meta["about"], arrays), sample_names=names))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or has parts that this version doesn't know: {error}") from error
