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
from nmfcli.options.fitting import scaling
from nmfcli.options.record import settings_text
from nmfcli.pipelines.given_components import named_components
from nmfcli.pipelines.matrix import MatrixModel

Rows = list[list[object]]
AMOUNT_FILES = ("amounts.csv", "profiles.csv")


def scoring_of(about: About) -> dict[str, Any]:
    """The settings that apply. Without labels nothing is classified, and only `transform`'s encoder is used."""
    own = about.scoring.values() if about.class_names else {"encoder": about.transform or about.scoring.encoder}
    return {name: value for name, value in own.items() if value is not None}


def facts_of(about: About) -> dict[str, str]:
    """How it was made, in words."""
    recipe, summary, shape = about.recipe, about.summary, about.layout.shape
    size = "{} × {} pixels".format(*shape) if shape else counted(about.layout.features, "feature")
    options = recipe.values() | (recipe.solving.values() if recipe.solving else {}) | scoring_of(about)
    shown = {name: value for name, value in options.items() if name not in ("rank", "normalize", "preprocess")}
    if not shown.get("consensus"):
        shown["consensus"] = None
    ending = f"{counted(summary.iterations, 'iteration')}, {'converged' if summary.converged else 'stopped at the cap'}"
    facts = {
        "method": recipe.method + (f" at rank {recipe.rank}" if recipe.rank else "") + " (auto)" * recipe.auto_rank,
        "data": f"{about.dataset}, {size if about.layout.features else 'video'}",
        "classes": str(len(about.class_names) or ""),
        "samples": "shifted to a least value of 0, " * recipe.shift + scaling(recipe.normalize, recipe.preprocess),
        "settings": settings_text({k: v for k, v in (recipe.params | shown).items() if v is not None}),
        "seed": "" if about.seed is None else str(about.seed),
        "fit": "" if summary.relative_error is None else f"{ending}, relative error {summary.relative_error:.4f}",
    }
    return {name: text for name, text in facts.items() if text}


def numbered(names: tuple[str, ...], count: int) -> list[str]:
    return list(names) if len(names) == count else [str(i) for i in range(1, count + 1)]


@dataclass(frozen=True)
class Nearest:
    """For each of a model's components, the one of a file that is most like it."""

    names: list[str]
    cosines: list[float]


@dataclass(frozen=True, eq=False)
class Components:
    model: MatrixModel
    basis: Array  # rank × the features that the fit saw
    coefficients: Array  # samples × rank
    names: list[str]
    all_features: list[str]
    samples: list[str]
    nearest: Nearest | None = None

    @classmethod
    def of(cls, model: Model) -> "Components | None":
        """Return None for a model that is not one factorization of its samples."""
        matrix = model.predictor
        basis = getattr(matrix, "basis", None)
        codes = getattr(matrix, "coefficients", None)
        if basis is None or codes is None:
            return None
        if not isinstance(matrix, MatrixModel):  # one of steps in time, which are here taken as its samples
            matrix = MatrixModel(None, basis, codes, matrix.frames.encoder)  # type: ignore[attr-defined]
        choices = [step for step in matrix.encoder.steps if isinstance(step, FeatureChoice)]
        feature_count = len(choices[0].is_kept) if choices else basis.shape[1]
        features = numbered(model.about.layout.feature_names, feature_count)
        samples = numbered(model.about.sample_names, len(codes))
        return cls(matrix, basis, codes, component_names(model, len(basis)), features, samples)

    def compared_with(self, text: str, layout: Layout) -> "Components":
        """Return them with each one's nearest in this file, by the cosine over the features that they lie over."""
        components = self.model.components
        places = kept_features(self.model.units.front, layout.features)
        if components.shape[1] != len(places):
            raise InputError("this model's components don't lie over the data's features, so they can't be compared")
        known, names = named_components(text, layout)
        cosines = unit_rows(components) @ unit_rows(known[:, places]).T
        nearest_names = [names[best] or str(best + 1) for best in cosines.argmax(axis=1)]
        return replace(self, nearest=Nearest(nearest_names, np.minimum(cosines.max(axis=1), 1).tolist()))

    @cached_property
    def features(self) -> list[str]:
        """The names of the features that the fit saw."""
        return [self.all_features[j] for j in kept_features(self.model.encoder.steps, len(self.all_features))]

    def label(self, component: int) -> str:
        """Return a component's own name, or else its number."""
        return self.names[component].removeprefix("component_")

    @cached_property
    def sizes(self) -> Array:
        """Samples × rank: the amounts, or where a model has none, their likes in the units of its fit."""
        try:
            return training_amounts(self.model)
        except InputError:
            return amounts(self.coefficients, np.abs(self.model.components))

    @cached_property
    def parts(self) -> Array:
        """Rank × features: how much of each feature's fitted total each component gives."""
        return np.asarray(np.abs(self.basis) * self.coefficients.sum(axis=0)[:, None])

    @cached_property
    def shares(self) -> Array:
        return shares(self.sizes.sum(axis=0)[None, :]).ravel()

    @cached_property
    def specificity(self) -> Array:
        """A feature's part of a component, times the log of how much larger that is than its part of the whole fit.

        By weight alone, the features that every sample has would top every list.
        """
        own = self.parts / np.maximum(self.parts.sum(axis=1, keepdims=True), 1e-300)
        overall = self.parts.sum(axis=0) / self.parts.sum()
        return own if len(own) == 1 else np.asarray(own * np.log(np.maximum(own, 1e-300) / np.maximum(overall, 1e-300)))

    def top_features(self, component: int, count: int) -> Array:
        order = np.argsort(-self.specificity[component], kind="stable")[:count]
        return np.asarray(order[self.specificity[component, order] > 0])

    def top_samples(self, component: int, count: int) -> Array:
        order = np.argsort(-self.coefficients[:, component], kind="stable")[:count]
        return np.asarray(order[self.coefficients[order, component] > 0])

    def listed(self, count: int) -> list[dict[str, Any]]:
        """Return what `nmf inspect --json` says of each component."""
        entries = []
        for i, share in enumerate(self.shares):
            entry = {"component": i + 1, "name": self.names[i], "share": float(share)}
            if self.model.stability is not None:
                entry["stability"] = float(self.model.stability[i])
            if self.nearest:
                entry |= {"match": self.nearest.names[i], "cosine": self.nearest.cosines[i]}
            entry["top"] = [self.features[j] for j in self.top_features(i, count)]
            entry["samples"] = [self.samples[j] for j in self.top_samples(i, count)]
            entries.append(entry)
        return entries

    def text_rows(self, top_features: int, top_samples: int) -> list[list[str]]:
        """Return a header, and a row for each component that a sample has. With no `top_features` none are listed."""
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
        entries = [entry for entry in self.listed(max(top_features, top_samples)) if entry["share"]]
        return [list(columns), *([text(entry) for text in columns.values()] for entry in entries)]

    @property
    def absent_note(self) -> str:
        """The sentence on the components that `text_rows` leaves out, if there are any."""
        count = int(np.sum(self.shares == 0))
        return f"No sample has any of the other {counted(count, 'component')}." if count else ""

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


def _table(corner: str, rows: list[str], columns: list[str], values: Array) -> Rows:
    return [[corner, *columns], *([name, *row] for name, row in zip(rows, values.tolist(), strict=True))]
