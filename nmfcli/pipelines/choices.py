"""From the options that a user typed, and the data, to a checked and fully resolved configuration."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import is_sparse
from nmfcli.core.errors import InputError
from nmfcli.core.params import Param, pair
from nmfcli.data.dataset import Dataset
from nmfcli.features.descriptors import LENGTH
from nmfcli.methods.fitting import DEFAULT_RANK, NUMERICS, SOLVING, Solving, solver_of
from nmfcli.methods.method import Declaration
from nmfcli.pipelines import clips
from nmfcli.pipelines.blocks import WHOLE, regions
from nmfcli.pipelines.catalogue import declaration
from nmfcli.pipelines.parts import Pipeline, Recipe, Scoring
from nmfcli.solvers.classifiers import CLASSIFIERS
from nmfcli.solvers.encoders import ENCODERS
from nmfcli.solvers.neighbours import DISTANCES

SCORING = (
    Param("encoder", None, choices=ENCODERS, kind=str),
    Param("classifier", None, choices=CLASSIFIERS, kind=str),
    Param("knn", None, low=1, kind=int),
    Param("distance", None, choices=DISTANCES, kind=str),
)
FITTING = (
    Param("rank", None, low=1, kind=int),
    Param("normalize", "l2", choices=("l2", "none")),
    Param("blocks", None, kind=str),
    Param("saliency", True),
    Param("tune", False),
    Param("seed", 0, high=2**53),
    *SOLVING,
    *SCORING,
)
# The robust encoder is slow and costs accuracy on clean images, so tuning on them would never gain by it.
TUNED_ENCODERS = ("pinv", "regression")


@dataclass(frozen=True)
class Choice:
    """The first recipe and scoring are the defaults; any others are for `--tune` to choose among."""

    recipes: tuple[Recipe, ...]
    scorings: tuple[Scoring, ...]
    tune: bool
    version: tuple[object, ...]  # of all else that the numbers depend on: numerics, weights, a second data set

    @property
    def recipe(self) -> Recipe:
        return self.recipes[0]


def choose(
    name: str, typed: Mapping[str, Any], params: Mapping[str, Any], data: Dataset, samples: int, cluster: bool = False
) -> Choice:
    """`typed` holds the parsed options that were given, and `samples` is the size of the smallest training set."""
    method, tune = declaration(name), bool(typed.get("tune"))
    _require_fitting_data(method, data, cluster)
    if tune and data.labels is None:
        raise InputError(f"--tune needs labels, and {data.name} has none")
    blocks = _blocks(typed.get("blocks"), data)
    features = (
        LENGTH if data.clips else min(map(np.size, regions(data.layout, blocks))) if blocks else data.layout.features
    )
    solving = None
    if method.solver_names:
        solving = Solving(**{param.name: typed.get(param.name, param.default) for param in SOLVING})
        solving = replace(solving, solver=solver_of(method, solving.solver))
    recipe = Recipe(
        method.name,
        _rank(method, typed.get("rank"), data, samples, features, cluster),
        method.resolve(params),
        solving,
        typed.get("normalize", "none" if data.clips else "l2"),  # a frame's length says how much moves
        blocks,
        typed.get("saliency", True) if data.clips and not data.clips[0].mask else None,
    )
    _check(method, recipe, features)
    recipes = [recipe]
    for more in method.grid if tune else ():
        other = replace(recipe, params=method.resolve({**more, **params}))
        try:
            _check(method, other, features)
        except InputError:
            continue  # it clashes with a typed parameter
        if other not in recipes:
            recipes.append(other)
    scorings = (Scoring(None, None, None, None),) if cluster else _scorings(method, typed, data, samples, tune)
    outside = method.fingerprint(recipe.params) if isinstance(method, Pipeline) and method.fingerprint else None
    layer = method.layer.version if isinstance(method, Pipeline) and method.layer else None
    version = (NUMERICS, method.version, layer, clips.VERSION if data.clips else None, outside)
    return Choice(tuple(recipes), scorings, tune, version)


def _check(method: Declaration, recipe: Recipe, features: int) -> None:
    if method.check:
        method.check(recipe.params, recipe.solving.solver if recipe.solving else None, features)


def _require_fitting_data(method: Declaration, data: Dataset, cluster: bool) -> None:
    if method.supervised and cluster:
        raise InputError(f"{method.name} is supervised, and --task cluster lets no label reach a fit; try gnmf")
    if method.supervised and data.labels is None:
        raise InputError(
            f"{method.name} is supervised, but {data.name} has no labels; give --labels, or use --method nmf"
        )
    kind = "video" if data.clips else "images" if data.layout.shape else "matrices"
    if isinstance(method, Pipeline) and method.takes != kind and (method.takes != "matrices" or data.clips):
        takes = "images or matrices" if method.takes == "matrices" else method.takes
        raise InputError(f"{method.name} takes {takes}, and {data.name} holds {kind}")
    if is_sparse(data.samples) and not method.sparse:
        raise InputError(f"{method.name} needs dense data, and {data.name} is sparse")
    if not method.signed:
        data.require_non_negative(method.name)
    if not data.clips and data.extremes == (0, 0):
        raise InputError(f"every value in {data.name} is 0")


def _blocks(typed: str | None, data: Dataset) -> str | None:
    if typed is None or typed.lower() == "none":
        return None
    rows, columns = pair(typed.removesuffix(WHOLE), "blocks")
    return f"{rows}x{columns}" + (WHOLE if typed.endswith(WHOLE) else "")


def _rank(
    method: Declaration, typed: int | None, data: Dataset, samples: int, features: int, cluster: bool
) -> int | None:
    if method.rank == "none":
        return None
    limit = features if data.clips else min(samples, features)
    by_classes = (cluster or method.rank == "classes") and data.labels is not None
    rank = typed or min(limit, len(data.class_names) if by_classes else DEFAULT_RANK)
    if rank > limit:
        raise InputError(
            f"rank {rank} is impossible for {data.name}: a fit has {samples:,} samples of {features:,} features, "
            f"so the limit is {limit:,}"
        )
    limits.require_memory(48 * rank * (samples + features), f"rank {rank:,} on {data.name}")
    return rank


def _scorings(
    method: Declaration, typed: Mapping[str, Any], data: Dataset, samples: int, tune: bool
) -> tuple[Scoring, ...]:
    def options(name: str, default: str, others: tuple[str, ...]) -> list[str]:
        if name in typed or not tune:
            return [typed.get(name, default)]
        return list(dict.fromkeys([default, *others]))

    encoders: list[Any] = [None]
    if method.encoders:
        encoders = options("encoder", method.encoders[0], tuple(e for e in TUNED_ENCODERS if e in method.encoders))
        if encoders[0] not in method.encoders:
            raise InputError(f"{method.name} has no encoder {encoders[0]}; it has {', '.join(method.encoders)}")
    if isinstance(method, Pipeline) and method.classifies:
        return tuple(Scoring(encoder, None, None, None) for encoder in encoders)
    asks_for_knn = "knn" in typed or "distance" in typed
    if typed.get("classifier", "logistic" if data.clips and not asks_for_knn else "knn") == "logistic":
        return tuple(Scoring(encoder, "logistic", None, None) for encoder in encoders)
    if (k := typed.get("knn", 1)) > samples:
        raise InputError(f"--knn {k} is more than the {samples:,} training samples")
    distances = options("distance", method.distance, DISTANCES)
    return tuple(Scoring(encoder, "knn", k, distance) for encoder, distance in product(encoders, distances))
