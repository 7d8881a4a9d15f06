"""What a model is, and what its components mean."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array, unit_rows
from nmfcli.core.errors import InputError
from nmfcli.core.text import counted
from nmfcli.data.dataset import Layout
from nmfcli.learners.amounts import amounts, shares
from nmfcli.learners.units import kept_features
from nmfcli.learners.variable import FeatureChoice
from nmfcli.models.amounts import component_names, training_amounts
from nmfcli.models.model import About, Model
from nmfcli.options.fitting import Recipe, scaling_description
from nmfcli.options.record import settings_text
from nmfcli.pipelines.given_components import read_named_components
from nmfcli.pipelines.matrix import MatrixModel

Rows = list[list[object]]
AMOUNT_FILES = ("amounts.csv", "profiles.csv")
TINY = 1e-300  # keeps quotients and logarithms finite


def scoring_settings(about: About) -> dict[str, Any]:
    """Return the scoring options that apply to a model.

    A model without labels classifies nothing, so only the encoder of `nmf transform` applies to it.
    """
    if about.class_names:
        return _without_none(about.scoring.values())
    return _without_none({"encoder": about.transform or about.scoring.encoder})


def model_facts(about: About) -> dict[str, str]:
    """Return how a model was made, as a line of text for each topic that applies."""
    recipe = about.recipe
    facts = {"method": _method_text(recipe), "data": f"{about.dataset}, {_sample_text(about.layout)}"}
    if about.class_names:
        facts["classes"] = str(len(about.class_names))
    facts["samples"] = scaling_description(recipe.normalize, recipe.preprocess)
    if recipe.shift:
        facts["samples"] = f"shifted to a least value of 0, {facts['samples']}"
    settings = _other_settings(about)
    if settings:
        facts["settings"] = settings_text(settings)
    if about.seed is not None:
        facts["seed"] = str(about.seed)

    summary = about.summary
    if summary.relative_error is not None:
        iterations = counted(summary.iterations, "iteration")
        ending = "converged" if summary.converged else "stopped at the cap"
        facts["fit"] = f"{iterations}, {ending}, relative error {summary.relative_error:.4f}"
    return facts


def _method_text(recipe: Recipe) -> str:
    text = recipe.method
    if recipe.rank:
        text += f" at rank {recipe.rank}"
    if recipe.auto_rank:
        text += " (auto)"
    return text


def _sample_text(layout: Layout) -> str:
    if not layout.features:
        return "video"
    if layout.shape:
        height, width = layout.shape
        return f"{height} × {width} pixels"
    return counted(layout.features, "feature")


def _other_settings(about: About) -> dict[str, Any]:
    """Return the parameters, and the options that apply and that no other line of `model_facts` shows."""
    recipe = about.recipe
    options = recipe.values()
    if recipe.solving:
        options |= recipe.solving.values()
    options |= scoring_settings(about)
    for name in ("rank", "normalize", "preprocess"):
        del options[name]
    if not options.get("consensus"):
        options["consensus"] = None
    return _without_none(recipe.params | options)


def _without_none(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def names_or_numbers(names: tuple[str, ...], count: int) -> list[str]:
    """Return the names if there are `count` of them, and otherwise the numbers from 1 to `count`."""
    if len(names) == count:
        return list(names)
    return [str(number) for number in range(1, count + 1)]


@dataclass(frozen=True)
class Nearest:
    """For each of a model's components, the most similar one among a file's known components."""

    names: list[str]
    cosines: list[float]


@dataclass(frozen=True, eq=False)
class Components:
    """A model's two factors, with the names of its components, features and samples."""

    model: MatrixModel
    basis: Array  # rank × the features that the fit saw
    coefficients: Array  # samples × rank
    names: list[str]
    all_features: list[str]  # with those that a preprocessing step left out
    samples: list[str]
    nearest: Nearest | None = None

    @classmethod
    def of(cls, model: Model) -> "Components | None":
        """Return a model's components, or None if it is not one factorization of its samples."""
        matrix = model.predictor
        basis = getattr(matrix, "basis", None)
        codes = getattr(matrix, "coefficients", None)
        if basis is None or codes is None:
            return None
        if not isinstance(matrix, MatrixModel):  # a model of video or sequences, whose steps serve as the samples
            matrix = MatrixModel(None, basis, codes, matrix.frames.encoder)  # type: ignore[attr-defined]
        choices = [step for step in matrix.encoder.steps if isinstance(step, FeatureChoice)]
        feature_count = len(choices[0].is_kept) if choices else basis.shape[1]
        features = names_or_numbers(model.about.layout.feature_names, feature_count)
        samples = names_or_numbers(model.about.sample_names, len(codes))
        return cls(matrix, basis, codes, component_names(model, len(basis)), features, samples)

    def compared_with(self, file: str, layout: Layout) -> "Components":
        """Return the components with each one's nearest in this file, by the cosine over the features they cover."""
        components = self.model.components
        covered = kept_features(self.model.units.front, layout.features)
        if components.shape[1] != len(covered):
            raise InputError("this model's components don't lie over the data's features, so they can't be compared")
        known, known_names = read_named_components(file, layout)
        cosines = unit_rows(components) @ unit_rows(known[:, covered]).T
        nearest_names = [known_names[best] or str(best + 1) for best in cosines.argmax(axis=1)]
        nearest_cosines = np.minimum(cosines.max(axis=1), 1)  # rounding can pass 1
        return replace(self, nearest=Nearest(nearest_names, nearest_cosines.tolist()))

    @cached_property
    def features(self) -> list[str]:
        """The names of the features that the fit saw."""
        return [self.all_features[j] for j in kept_features(self.model.encoder.steps, len(self.all_features))]

    def label(self, component: int) -> str:
        """Return a component's own name, or else its number."""
        return self.names[component].removeprefix("component_")

    @cached_property
    def sizes(self) -> Array:
        """Samples × rank: the amounts, or for a model that has none, the same measure in the units of its fit."""
        try:
            return training_amounts(self.model)
        except InputError:
            return amounts(self.coefficients, np.abs(self.model.components))

    @cached_property
    def shares(self) -> Array:
        """Each component's share of the fit's total."""
        totals = self.sizes.sum(axis=0, keepdims=True)
        return shares(totals).ravel()

    @cached_property
    def specificity(self) -> Array:
        """Rank × features: how typical each feature is of each component.

        It is the feature's share of the component, times the log of how much larger that is than its share of the
        whole fit. By weight alone, the features that every sample has would top every list.
        """
        contributions = np.abs(self.basis) * self.coefficients.sum(axis=0)[:, None]  # to each feature's fitted total
        in_component = contributions / np.maximum(contributions.sum(axis=1, keepdims=True), TINY)
        if len(contributions) == 1:
            return np.asarray(in_component)
        in_whole_fit = contributions.sum(axis=0) / contributions.sum()
        ratios = np.maximum(in_component, TINY) / np.maximum(in_whole_fit, TINY)
        return np.asarray(in_component * np.log(ratios))

    def top_features(self, component: int, count: int) -> Array:
        """Return the indices of up to `count` features that are the most specific to this component."""
        return _largest_positive(self.specificity[component], count)

    def top_samples(self, component: int, count: int) -> Array:
        """Return the indices of up to `count` samples with the largest coefficients of this component."""
        return _largest_positive(self.coefficients[:, component], count)

    def json_entries(self, count: int) -> list[dict[str, Any]]:
        """Return what `nmf inspect --json` says of each component."""
        entries = []
        for i, share in enumerate(self.shares):
            entry = {"component": i + 1, "name": self.names[i], "share": float(share)}
            if self.model.stability is not None:
                entry["stability"] = float(self.model.stability[i])
            if self.nearest:
                entry["match"] = self.nearest.names[i]
                entry["cosine"] = self.nearest.cosines[i]
            entry["top"] = [self.features[j] for j in self.top_features(i, count)]
            entry["samples"] = [self.samples[j] for j in self.top_samples(i, count)]
            entries.append(entry)
        return entries

    def text_rows(self, top_features: int, top_samples: int) -> list[list[str]]:
        """Return a header, and a row for each component that occurs in a sample. `top_features` may be 0."""
        columns: dict[str, Callable[[dict[str, Any]], str]] = {
            "component": lambda entry: self.label(entry["component"] - 1),
            "share": lambda entry: f"{entry['share']:.1%}",
        }
        if self.model.stability is not None:
            columns["stability"] = lambda entry: f"{entry['stability']:.3f}"
        if self.nearest:
            columns["cosine"] = lambda entry: f"{entry['cosine']:.3f}"
            columns["nearest"] = lambda entry: entry["match"]
        if top_features:
            columns["most specific features"] = lambda entry: ", ".join(entry["top"][:top_features])
        columns["top samples"] = lambda entry: ", ".join(entry["samples"][:top_samples])
        entries = [entry for entry in self.json_entries(max(top_features, top_samples)) if entry["share"]]
        rows = [list(columns)]
        for entry in entries:
            rows.append([cell_of(entry) for cell_of in columns.values()])
        return rows

    @property
    def absent_note(self) -> str:
        """The sentence on the components that `text_rows` leaves out, if there are any."""
        count = int(np.sum(self.shares == 0))
        if not count:
            return ""
        return f"No sample has any of the other {counted(count, 'component')}."

    def factor_tables(self) -> dict[str, Rows]:
        """Return the two factors with their names, by file name."""
        return {
            "basis.csv": _table("component", self.names, self.features, self.basis),
            "coefficients.csv": _table("sample", self.samples, self.names, self.coefficients),
        }

    def amount_tables(self) -> dict[str, Rows]:
        """Return the factors whose product is the fit in the data's units. Raise with the reason if there are none."""
        return {
            "amounts.csv": _table("sample", self.samples, self.names, training_amounts(self.model)),
            "profiles.csv": _table("component", self.names, self.all_features, shares(self.model.components)),
        }


def _largest_positive(values: Array, count: int) -> Array:
    """Return the indices of up to `count` positive values, the largest first."""
    order = np.argsort(-values, kind="stable")[:count]
    return np.asarray(order[values[order] > 0])


def _table(corner: str, row_names: list[str], column_names: list[str], values: Array) -> Rows:
    """Return the values with a header above them and a name before each row."""
    rows: Rows = [[corner, *column_names]]
    for name, row in zip(row_names, values.tolist(), strict=True):
        rows.append([name, *row])
    return rows
