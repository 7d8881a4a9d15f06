"""What a model is, and what its components mean."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.text import counted
from nmfcli.options.fitting import scaling
from nmfcli.options.record import settings_text
from nmfcli.pipelines.model import About, Model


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


@dataclass(frozen=True, eq=False)
class Components:
    basis: Array  # rank × features
    coefficients: Array  # samples × rank
    features: list[str]
    samples: list[str]

    @classmethod
    def of(cls, model: Model) -> "Components | None":
        """None for a model that is not one factorization of its samples."""
        basis, codes = (getattr(model.predictor, name, None) for name in ("basis", "coefficients"))
        if basis is None or codes is None:
            return None
        names = (
            numbered(model.about.layout.feature_names, basis.shape[1]),
            numbered(model.about.sample_names, len(codes)),
        )
        return cls(basis, codes, *names)

    @cached_property
    def parts(self) -> Array:
        """Rank × features: how much of each feature's fitted total each component gives."""
        return np.asarray(np.abs(self.basis) * self.coefficients.sum(axis=0)[:, None])

    @cached_property
    def shares(self) -> Array:
        return np.asarray(self.parts.sum(axis=1) / self.parts.sum())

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
        return [
            {
                "component": i + 1,
                "share": float(share),
                "top": [self.features[j] for j in self.top_features(i, count)],
                "samples": [self.samples[j] for j in self.top_samples(i, count)],
            }
            for i, share in enumerate(self.shares)
        ]

    def tables(self) -> dict[str, list[list[object]]]:
        """The two factors with their names, by file name."""
        names = [f"component_{i}" for i in range(1, len(self.basis) + 1)]

        def table(corner: str, rows: list[str], columns: list[str], values: Array) -> list[list[object]]:
            return [[corner, *columns], *([name, *row] for name, row in zip(rows, values.tolist(), strict=True))]

        return {
            "basis.csv": table("component", names, self.features, self.basis),
            "coefficients.csv": table("sample", self.samples, names, self.coefficients),
        }
