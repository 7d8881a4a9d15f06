"""From the options that a user typed, and the data, to a checked and fully resolved configuration."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import product
from typing import Any

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, is_sparse
from nmfcli.core.errors import InputError, unknown
from nmfcli.core.hashing import digest_arrays
from nmfcli.core.params import pair
from nmfcli.core.progress import log
from nmfcli.core.text import counted
from nmfcli.data.dataset import Dataset, Layout
from nmfcli.learners.steps import VIEW
from nmfcli.learners.variable import COUNT
from nmfcli.methods import plugins
from nmfcli.methods.fitting import (
    NUMERICS,
    require_gaps_allowed,
    require_loss_defined,
    require_uncertainty_allowed,
    settled,
)
from nmfcli.methods.guide import guided_rank
from nmfcli.methods.method import Control, Declaration, Method
from nmfcli.options.fitting import AUTO, CONSENSUS_RESTARTS, Recipe, ScoringOptions, SolverOptions, usual_rank
from nmfcli.options.record import flag
from nmfcli.pipelines.base import Pipeline
from nmfcli.pipelines.blocks import WHOLE, regions
from nmfcli.pipelines.catalogue import CODES, CONTROLS, FRONT_ENDS, declaration, is_control, map_step
from nmfcli.pipelines.given_components import guide_of, require_guide_taken
from nmfcli.pipelines.maps import params_in
from nmfcli.selection.grids import settings_to_try

# The robust encoder is slow and costs accuracy on clean images, so tuning on them would never gain by it.
TUNED_ENCODERS = ("pinv", "regression")
TUNED_DISTANCES = ("euclidean", "cosine")
# The regression encoder needs all the principal axes, which past these sizes would cost more than the fit.
REGRESSION_SIDE, REGRESSION_ENTRIES = 2000, 2e7
BYTES_PER_FACTOR_ENTRY = 28


@dataclass(frozen=True)
class Candidates:
    """The first recipe and scoring are the defaults; any others are for `--tune` to choose among."""

    recipes: tuple[Recipe, ...]
    scorings: tuple[ScoringOptions, ...]
    tune: bool
    version: tuple[object, ...]  # of all else that the numbers depend on: numerics, weights, a plug-in's source
    reference: str  # the method's name or file, by which another process finds it
    defaults: Mapping[str, Any] = field(default_factory=dict)  # those of the method's that the task has replaced
    codes: Array | None = field(default=None, compare=False)  # that stand in for the samples, under --method codes:FILE

    @property
    def recipe(self) -> Recipe:
        return self.recipes[0]

    def unused(self, typed: Mapping[str, Any]) -> list[str]:
        """The typed options that this method, classifier or kind of data has no use for."""
        solver = self.recipe.solving.values() if self.recipe.solving else dict.fromkeys(SolverOptions.options())
        values = self.recipe.values() | self.scorings[0].values() | solver
        values |= {"loss": self.recipe.solving, "rank": self.recipe.rank or self.recipe.auto_rank or None}
        return [name for name in typed if values.get(name, "") is None and str(typed[name]) not in ("none", "0.0")]

    def load_method(self) -> None:
        """For a worker that was not forked, and so reads a plug-in anew."""
        plugin = plugins.LOADED.get(declaration(self.reference).name)
        if plugin and plugin.digest != self.version[-1]:
            raise InputError(f"{plugin.file} was edited during the run; run the command again")


def require_used(chosen: Sequence[tuple[Mapping[str, Any], Candidates]]) -> None:
    """Of a typed option that no configuration uses: refuse it if another one rules it out, and otherwise say so."""
    used = {name for typed, own in chosen for name in typed if name not in own.unused(typed)}
    idle = {name: (typed, own) for typed, own in chosen for name in own.unused(typed) if name not in used}
    for name, (typed, own) in idle.items():
        if name in ("knn", "distance") and own.scorings[0].classifier:
            raise InputError(f"{flag(name)} is for --classifier knn, not for {typed['classifier']}")
        log.warning("%s has no effect on %s with this data", flag(name), own.recipe.method)


def choose(
    reference: str,
    typed: Mapping[str, Any],
    params: Mapping[str, Any],
    data: Dataset,
    samples: int,
    rank: int | None = None,
    usual_params: Mapping[str, Any] | None = None,
) -> Candidates:
    """`typed` holds the parsed options that were given, and `samples` is the size of the smallest training set.

    `rank` and `usual_params` replace the usual defaults.
    """
    method = declaration(reference)
    if method is CONTROLS:
        raise InputError("--method controls stands for several methods, so it is for nmf eval and nmf run")
    if reference.startswith(CODES):
        return _on_given_codes(reference, typed, data, samples)
    tune = bool(typed.get("tune"))
    front_end = FRONT_ENDS[type(data)]
    grid = dict(typed.get("grid", ()))
    _require_fitting_data(method, data)
    preprocess = None if typed.get("preprocess") == "none" else typed.get("preprocess")
    of_steps = params_in(preprocess, with_maps=not getattr(method, "maps", None))
    defaults: dict[str, Any] = {name: param.default for name, param in of_steps.items()}

    def resolved(given: Mapping[str, Any]) -> dict[str, Any]:
        given = {**(usual_params or {}), **given}
        own = method.resolve({name: value for name, value in given.items() if name not in of_steps})
        return own | {name: param.parse(given.get(name, param.default)) for name, param in of_steps.items()}

    step = map_step(Recipe(method.name, params=resolved(params), preprocess=preprocess))
    if not (method.signed or step or _shifts(data)):
        data.rows.require_non_negative(method.name)
    if method.only_clusters and typed.get("task") != "cluster":
        raise InputError(f"{method.name} only clusters the samples that it is fitted on; use nmf eval --task cluster")
    if method.rank == "classes" and data.labels is not None:
        rank = typed.get("classes") or len(data.class_names)
    if tune and data.labels is None:
        raise InputError(f"--tune needs labels, and {data.name} has none")
    blocks = _blocks(typed.get("blocks"), data)
    (rows, features), layout = front_end.shape(samples, data), step.layout(data) if step else data.layout
    features = min(map(np.size, regions(layout, blocks))) if blocks else layout.features or features
    defaults |= {"tol": data.defaults["tol"]} if "tol" in data.defaults and typed.get("solver") != "mu" else {}
    defaults |= (
        {"encoder": _usual_encoder(method, data, samples)} if method.encoders and not data.layout.features else {}
    )
    if COUNT.name in of_steps:
        if data.kind != "matrices":
            raise InputError(f"the step variable is for tables of counts, and {data.name} holds {data.kind}")
        features = min(features, resolved(params)[COUNT.name])
    solving = SolverOptions.of({**defaults, "restarts": CONSENSUS_RESTARTS if typed.get("consensus") else 1, **typed})
    auto = typed.get("rank") == AUTO and method.rank != "none"
    guide = (
        None
        if isinstance(method, Control) or is_control(method)
        else guide_of(method, typed.get("basis"), solving.init, data)
    )
    if auto and (guide or solving.consensus):
        raise InputError("--rank auto can't go with --basis, --consensus or a file to start from; give a rank")
    if guide:
        rank = guided_rank(guide, typed.get("rank"), rows, features)
        limits.require_memory(BYTES_PER_FACTOR_ENTRY * rank * (rows + features), f"rank {rank:,} on {data.name}")
    elif not auto:
        rank = _rank(method, typed.get("rank"), data, rows, features, rank)
    if guide and guide.known_count:
        defaults["encoder"] = "pruned" if data.holds_counts and "pruned" in method.encoders else "nnls"
    if auto and blocks:
        raise InputError("--rank auto is for whole samples; give --blocks a rank")
    if auto:
        require_rank_choice(method, data)
    recipe = Recipe.of(
        {name: value for name, value in data.defaults.items() if value is not None} | dict(typed),
        method=method.name,
        rank=None if auto else rank,
        basis=typed.get("basis") if guide else None,
        guide=guide,
        auto_rank=auto,
        preprocess=preprocess,
        params=resolved(params),
        solving=settled(method, solving) if method.solver_names else None,
        blocks=blocks,
        saliency=data.defaults.get("saliency") and typed.get("saliency", True),
        fps=typed.get("fps", usual) or None if (usual := data.defaults.get("fps")) else None,
        shift=_shifts(data),
    )
    _check(method, recipe, features)
    if guide:
        require_guide_taken(recipe, has_maps=step is not None)
    if data.uncertainty is not None and not isinstance(method, Control) and not is_control(method):
        _require_uncertainty_taken(method, recipe)
    if recipe.solving and not step:
        require_loss_defined(recipe.solving.loss, data.rows.samples)
    _require_steps_fit(recipe, data)
    if data.rows.has_gaps:
        require_gaps_taken(recipe)
    if "log1p" in ((step.before if step else recipe).preprocess or "") and not recipe.shift:
        data.rows.require_non_negative("log1p")
    recipes: list[Recipe] = []
    for settings in settings_to_try(method, grid, recipe.params) if tune else [{}]:
        other = replace(recipe, params=resolved({**params, **settings} if grid else {**settings, **params}))
        try:
            _check(method, other, features)
        except InputError:
            if grid:
                raise
            continue  # it clashes with a typed parameter
        if other not in recipes:
            recipes.append(other)
    layer, outside = None, plugin.digest if (plugin := plugins.LOADED.get(method.name)) else None
    if isinstance(method, Pipeline):
        layer, outside = method.layer and method.layer.version, method.fingerprint and method.fingerprint(recipe)
    weights = {p.name: p.version for p in method.params if p.version > 1 and any(r.params[p.name] for r in recipes)}
    loss = recipe.solving.loss if recipe.solving else None
    if isinstance(method, Method) and loss and loss in method.becomes:
        layer = method.becomes[loss].version
    version = (
        NUMERICS,
        [method.version, weights] if weights else method.version,
        layer,
        step.step.version(step.mapper) if step else front_end.version(recipe, data),
        *([digest_arrays(guide.known, guide.basis)] if guide else []),
        outside,
    )
    encoder = defaults.get("encoder") or (_usual_encoder(method, data, samples) if method.encoders else None)
    return Candidates(
        tuple(recipes), _scorings(method, typed, data, samples, tune, encoder), tune, version, reference, defaults
    )


def _on_given_codes(reference: str, typed: Mapping[str, Any], data: Dataset, samples: int) -> Candidates:
    from nmfcli.data.companion_files import read_components

    damages = [name for name in ("corrupt", "occlude", "disguise") if typed.get(name) not in (None, "none", 0)]
    if damages or typed.get("task", "classify") not in ("classify", "cluster"):
        raise InputError(f"{reference} holds codes of the clean samples, so it can only classify or cluster those")
    table = read_components(reference.removeprefix(CODES), len(data), data.sample_names, "samples")
    codes = np.ascontiguousarray(table.samples.T)
    name = declaration(reference).name
    scoring = {key: value for key, value in typed.items() if key in ("task", "tune", *ScoringOptions.options())}
    chosen = choose("raw", scoring, {}, with_codes(data, codes), samples)
    recipes = (replace(chosen.recipe, method=name),)
    return replace(chosen, recipes=recipes, reference=name, codes=codes, version=(NUMERICS, digest_arrays(codes)))


def with_codes(data: Dataset, codes: Array) -> Dataset:
    """Return a plain table that has the data's labels, groups and splits, and these codes as its samples."""
    facts: dict[str, Any] = {fact.name: getattr(data, fact.name) for fact in fields(Dataset)}
    facts.update(samples=codes, layout=Layout(codes.shape[1]), uncertainty=None, truth=None)
    return Dataset(**facts)


def _require_steps_fit(recipe: Recipe, data: Dataset) -> None:
    """Raise for a step that needs images or views, where the data has none."""
    for name in (recipe.preprocess or "").split("+"):
        if name in ("median", "interpolate") and data.kind != "images":
            raise InputError(f"the step {name} needs images, and {data.name} has none; see --shape")
        if name in ("views", "view") and not data.layout.views:
            raise InputError(f"the step {name} needs several views, and {data.name} has none; see --variable")
    view = recipe.params.get(VIEW.name, VIEW.default)
    if view not in (VIEW.default, *data.layout.view_columns):
        raise unknown("view", view, data.layout.view_columns)


def _shifts(data: Dataset) -> bool:
    return bool(data.rows.layout.reading.get("negatives") == "shift")


def require_gaps_taken(recipe: Recipe) -> None:
    if (recipe.preprocess or "").startswith(("interpolate", "impute")) and not recipe.blocks:
        return
    if recipe.blocks:
        raise InputError("--blocks can't leave out missing values; fit whole samples, or use --missing zero")
    if step := map_step(recipe):
        raise InputError(f"{step.step.name} features can't leave out missing values; use --missing zero")
    require_gaps_allowed(declaration(recipe.method))


def _require_uncertainty_taken(method: Declaration, recipe: Recipe) -> None:
    require_uncertainty_allowed(method, recipe.solving.loss if recipe.solving else None)
    if recipe.blocks or recipe.preprocess or recipe.normalize != "none":
        raise InputError(
            "uncertainties are in the data's own units, and already even out its samples and features; "
            "use --normalize none, and neither --preprocess nor --blocks"
        )


def require_rank_choice(method: Declaration, data: Dataset) -> None:
    if not (isinstance(method, Method) and method.takes_gaps and method.rank == "fixed" and data.layout.features):
        raise InputError(
            f"a rank is chosen by leaving entries of a matrix out of a factorization, which {method.name} on "
            f"{data.kind} can't do; nmf, kl-nmf, gnmf and dsnmf can"
        )


def _check(method: Declaration, recipe: Recipe, features: int) -> None:
    if method.check:
        method.check(recipe.params, recipe.solving.solver if recipe.solving else None, features)


def _require_fitting_data(method: Declaration, data: Dataset) -> None:
    if method.supervised and data.labels is None:
        raise InputError(
            f"{method.name} is supervised, but {data.name} has no labels; give --labels, or use --method nmf"
        )
    if isinstance(method, Pipeline) and data.kind not in method.takes:
        raise InputError(f"{method.name} takes {' or '.join(method.takes)}, and {data.name} holds {data.kind}")
    if is_sparse(data.samples) and not method.sparse:
        raise InputError(f"{method.name} needs dense data, and {data.name} is sparse")
    if data.rows.layout.features and data.rows.extremes == (0, 0):
        raise InputError(f"every value in {data.name} is 0")


def _blocks(typed: str | None, data: Dataset) -> str | None:
    if typed is None or typed.lower() == "none":
        return None
    rows, columns = pair(typed.removesuffix(WHOLE), "blocks")
    return f"{rows}x{columns}" + (WHOLE if typed.endswith(WHOLE) else "")


def _rank(
    method: Declaration, typed: int | None, data: Dataset, samples: int, features: int, usual: int | None
) -> int | None:
    if method.rank == "none":
        return None
    limit = samples if method.only_clusters else min(samples, features)  # a graph's rank is that of its samples
    rank = typed or min(
        limit, usual or data.defaults.get("rank") or usual_rank(samples, features, data.kind == "images")
    )
    if rank > limit:
        raise InputError(
            f"rank {rank} is impossible for {data.name}: a fit has {counted(samples, 'sample')} of "
            f"{counted(features, 'feature')}, "
            f"so the limit is {limit:,}"
        )
    limits.require_memory(BYTES_PER_FACTOR_ENTRY * rank * (samples + features), f"rank {rank:,} on {data.name}")
    return rank


def _usual_encoder(method: Declaration, data: Dataset, samples: int) -> str:
    own, stable, side = method.encoders[0], data.defaults.get("encoder"), min(samples, data.layout.features)
    if stable == "regression" and (side > REGRESSION_SIDE or samples * side > REGRESSION_ENTRIES):
        stable = "nnls"
    replaced = own == "pinv" or not (data.layout.features or method.supervised)
    return stable if replaced and stable in method.encoders else own


def _scorings(
    method: Declaration, typed: Mapping[str, Any], data: Dataset, samples: int, tune: bool, usual_encoder: str | None
) -> tuple[ScoringOptions, ...]:
    def options(name: str, default: str, others: tuple[str, ...]) -> list[str]:
        if name in typed or not tune:
            return [typed.get(name, default)]
        return list(dict.fromkeys([default, *others]))

    encoders: list[Any] = [None]
    if usual_encoder:
        encoders = options("encoder", usual_encoder, tuple(e for e in TUNED_ENCODERS if e in method.encoders))
        if encoders[0] not in method.encoders:
            raise InputError(f"{method.name} has no encoder {encoders[0]}; it has {', '.join(method.encoders)}")
    usual = "knn" if "knn" in typed or "distance" in typed else data.defaults.get("classifier", "knn")
    first = ScoringOptions.of({"classifier": usual, **typed})
    if isinstance(method, Pipeline) and method.classifies:
        first = replace(first, classifier=None)
    if first.classifier != "knn":
        return tuple(replace(first, encoder=encoder, knn=None, distance=None) for encoder in encoders)
    if (first.knn or 1) > samples:
        raise InputError(f"--knn {first.knn} is more than the {samples:,} training samples")
    pairs = product(encoders, options("distance", method.distance, TUNED_DISTANCES))
    return tuple(replace(first, encoder=encoder, distance=distance) for encoder, distance in pairs)
