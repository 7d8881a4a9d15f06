"""From the options that a user typed, and the data, to a checked and fully resolved configuration."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.core.hashing import digest_arrays
from nmfcli.core.params import Param, parse_pair
from nmfcli.core.text import counted
from nmfcli.data.dataset import Dataset, Layout
from nmfcli.learners.variable import COUNT
from nmfcli.methods import plugins
from nmfcli.methods.fitting import NUMERICS, settled
from nmfcli.methods.guide import Guide, guided_rank
from nmfcli.methods.method import Declaration, Method
from nmfcli.options.fitting import AUTO, CONSENSUS_RESTARTS, Recipe, ScoringOptions, SolverOptions, default_rank
from nmfcli.pipelines.base import Pipeline
from nmfcli.pipelines.blocks import WHOLE_IMAGE_SUFFIX, regions
from nmfcli.pipelines.catalogue import CODES_PREFIX, CONTROLS, FRONT_ENDS, declaration, map_step
from nmfcli.pipelines.given_components import read_guide
from nmfcli.pipelines.maps import DividedRecipe, params_in
from nmfcli.selection import requirements
from nmfcli.selection.candidates import Candidates
from nmfcli.selection.grids import settings_to_try
from nmfcli.selection.scorings import scorings_to_try, usual_encoder

BYTES_PER_FACTOR_ENTRY = 28  # of a fit's memory, for the factors and the solver's copies of them


class _Shape(NamedTuple):
    """The size of the matrix that is factorized."""

    samples: int
    features: int


@dataclass(frozen=True)
class _Request:
    """A method, the options that were typed for it, and the data that it is to be fitted to."""

    method: Declaration
    typed: Mapping[str, Any]
    typed_params: Mapping[str, Any]  # from --set
    data: Dataset
    n_samples: int  # in the smallest training set
    task_rank: int | None  # the task's own default, if it has one
    task_params: Mapping[str, Any]  # likewise

    @property
    def preprocess(self) -> str | None:
        steps = self.typed.get("preprocess")
        return None if steps == "none" else steps

    @property
    def is_shifted(self) -> bool:
        return bool(self.data.rows.layout.reading.get("negatives") == "shift")

    @cached_property
    def step_params(self) -> dict[str, Param]:
        """The parameters of the preprocessing steps. A method that is built on a map step has that step's already."""
        is_built_on_maps = bool(getattr(self.method, "maps", None))
        return params_in(self.preprocess, with_maps=not is_built_on_maps)

    @cached_property
    def params(self) -> dict[str, Any]:
        """The value of every parameter, before any tuning."""
        return self.resolve(self.typed_params)

    def resolve(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return every parameter of the method and of the steps, from these settings or else from its default."""
        settings = {**self.task_params, **settings}
        method_settings = {name: value for name, value in settings.items() if name not in self.step_params}
        values = self.method.resolve(method_settings)
        for name, param in self.step_params.items():
            values[name] = param.parse(settings.get(name, param.default))
        return values


def choose_candidates(
    reference: str,
    typed: Mapping[str, Any],
    params: Mapping[str, Any],
    data: Dataset,
    samples: int,
    rank: int | None = None,
    usual_params: Mapping[str, Any] | None = None,
) -> Candidates:
    """Return the settings to fit a method with: the typed ones, completed by defaults. Raise if they can't be fitted.

    `reference` is the method's name or file. `typed` holds the parsed options that were given, and `params` the values
    of --set. `samples` is the size of the smallest training set. With `rank` and `usual_params`, a task replaces the
    usual defaults.
    """
    method = declaration(reference)
    if method is CONTROLS:
        raise InputError("--method controls stands for several methods, so it is for nmf eval and nmf run")
    if reference.startswith(CODES_PREFIX):
        return _choose_for_codes(reference, typed, data, samples)

    requirements.require_suitable_data(method, data)
    request = _Request(method, typed, params, data, samples, rank, usual_params or {})
    mapping = map_step(Recipe(method.name, params=request.params, preprocess=request.preprocess))
    if not (method.signed or mapping or request.is_shifted):
        data.rows.require_non_negative(method.name)
    requirements.require_possible_task(method, typed, data)

    blocks = _parse_blocks(typed.get("blocks"))
    shape = _matrix_shape(request, mapping, blocks)
    recipe = _default_recipe(request, blocks, shape)
    requirements.require_compatible_params(method, recipe, shape.features)
    requirements.require_fittable(method, recipe, data, mapping)

    recipes = _recipes_to_try(request, recipe, shape)
    version = _version(request, recipe, recipes, mapping)
    defaults = _replaced_defaults(request, recipe.guide)
    encoder = defaults.get("encoder") or usual_encoder(method, data, samples)
    scorings = scorings_to_try(method, typed, data, samples, encoder)
    return Candidates(recipes, scorings, bool(typed.get("tune")), version, reference, defaults)


def _choose_for_codes(reference: str, typed: Mapping[str, Any], data: Dataset, n_samples: int) -> Candidates:
    """Return the settings for --method codes:FILE, which is the method `raw` on the file's codes."""
    from nmfcli.data.companion_files import read_components

    is_corrupted = any(typed.get(name) not in (None, "none", 0) for name in ("corrupt", "occlude", "disguise"))
    if is_corrupted or typed.get("task", "classify") not in ("classify", "cluster"):
        raise InputError(
            f"{reference} holds codes of the clean samples, so it can only classify or cluster those samples; "
            "use --task classify or cluster, without --corrupt, --occlude or --disguise"
        )
    table = read_components(reference.removeprefix(CODES_PREFIX), len(data), data.sample_names, "samples")
    codes = np.ascontiguousarray(table.samples.T)

    applicable = ("task", "tune", *ScoringOptions.options())
    options = {name: value for name, value in typed.items() if name in applicable}
    raw = choose_candidates("raw", options, {}, with_codes(data, codes), n_samples)
    method_name = declaration(reference).name
    recipe = replace(raw.recipe, method=method_name)
    version = (NUMERICS, digest_arrays(codes))
    return replace(raw, recipes=(recipe,), reference=method_name, codes=codes, version=version)


def with_codes(data: Dataset, codes: Array) -> Dataset:
    """Return a plain table that has the data's labels, groups and splits, and these codes as its samples."""
    values: dict[str, Any] = {field.name: getattr(data, field.name) for field in fields(Dataset)}
    values.update(samples=codes, layout=Layout(codes.shape[1]), uncertainty=None, truth=None)
    return Dataset(**values)


def _parse_blocks(text: str | None) -> str | None:
    """Return the value of --blocks in its standard spelling, or None for whole samples."""
    if text is None or text.lower() == "none":
        return None
    rows, columns = parse_pair(text.removesuffix(WHOLE_IMAGE_SUFFIX), "blocks")
    suffix = WHOLE_IMAGE_SUFFIX if text.endswith(WHOLE_IMAGE_SUFFIX) else ""
    return f"{rows}x{columns}{suffix}"


def _matrix_shape(request: _Request, mapping: DividedRecipe | None, blocks: str | None) -> _Shape:
    """Return the shape of the smallest matrix that is factorized, after any maps, blocks and choice of features."""
    data = request.data
    n_rows, n_features = FRONT_ENDS[type(data)].shape(request.n_samples, data)
    layout = mapping.layout(data) if mapping else data.layout
    if blocks:
        n_features = min(region.size for region in regions(layout, blocks))
    elif layout.features:
        n_features = layout.features

    if COUNT.name in request.step_params:
        if data.kind != "matrices":
            raise InputError(f"--preprocess variable is for tables of counts, and {data.name} holds {data.kind}")
        n_features = min(n_features, request.params[COUNT.name])
    return _Shape(n_rows, n_features)


def _default_recipe(request: _Request, blocks: str | None, shape: _Shape) -> Recipe:
    """Return the recipe that is fitted unless --tune finds a better one."""
    method = request.method
    typed = request.typed
    data = request.data

    restarts = CONSENSUS_RESTARTS if typed.get("consensus") else 1
    solving = SolverOptions.of({**_solver_defaults(request), "restarts": restarts, **typed})
    guide = None
    if requirements.is_factorization(method):
        guide = read_guide(method, typed.get("basis"), solving.init, data)

    is_rank_auto = typed.get("rank") == AUTO and method.rank != "none"
    if is_rank_auto:
        if guide or solving.consensus:
            raise InputError("--rank auto can't go with --basis, --consensus or a file to start from; give a rank")
        if blocks:
            raise InputError("--rank auto is for whole samples; give --blocks a rank")
        requirements.require_rank_choosable(method, data)
        rank = None
    else:
        rank = _fixed_rank(request, guide, shape)

    data_defaults = {name: value for name, value in data.defaults.items() if value is not None}
    basis_file = typed.get("basis") if guide else None
    method_solving = settled(method, solving) if method.solver_names else None
    return Recipe.of(
        {**data_defaults, **typed},
        method=method.name,
        rank=rank,
        basis=basis_file,
        guide=guide,
        auto_rank=is_rank_auto,
        preprocess=request.preprocess,
        params=request.params,
        solving=method_solving,
        blocks=blocks,
        shift=request.is_shifted,
        **_video_options(typed, data),
    )


def _solver_defaults(request: _Request) -> dict[str, Any]:
    """Return the tolerance that the kind of data sets, if any. The papers' multiplicative rule keeps the usual one."""
    if "tol" in request.data.defaults and request.typed.get("solver") != "mu":
        return {"tol": request.data.defaults["tol"]}
    return {}


def _video_options(typed: Mapping[str, Any], data: Dataset) -> dict[str, Any]:
    """Return the values of --saliency and --fps. Both are None unless the data is camera video."""
    options: dict[str, Any] = {"saliency": None, "fps": None}
    if data.defaults.get("saliency"):
        options["saliency"] = typed.get("saliency", True)
    if data.defaults.get("fps"):
        fps = typed.get("fps", data.defaults["fps"])
        options["fps"] = fps or None  # 0 takes the frames as they come
    return options


def _fixed_rank(request: _Request, guide: Guide | None, shape: _Shape) -> int | None:
    """Return the typed or default rank, or None for a method without one. Raise if it is too large."""
    name = request.data.name
    typed_rank = request.typed.get("rank")
    if guide:
        rank = guided_rank(guide, typed_rank, shape.samples, shape.features)
    elif request.method.rank == "none":
        return None
    else:
        # A method that only clusters factorizes a graph, which has a row and a column for each sample.
        limit = shape.samples if request.method.only_clusters else min(shape)
        rank = typed_rank or min(limit, _default_rank(request, shape))
        if rank > limit:
            size = f"{counted(shape.samples, 'sample')} of {counted(shape.features, 'feature')}"
            raise InputError(f"rank {rank} is impossible for {name}: a fit has {size}, so the limit is {limit:,}")

    factor_entries = rank * (shape.samples + shape.features)
    limits.require_memory(BYTES_PER_FACTOR_ENTRY * factor_entries, f"rank {rank:,} on {name}")
    return rank


def _default_rank(request: _Request, shape: _Shape) -> int:
    """Return the rank that the method or the task sets, or else the one for the data's kind or size."""
    data = request.data
    rank = request.task_rank
    if request.method.rank == "classes" and data.labels is not None:
        rank = request.typed.get("classes") or len(data.class_names)
    return rank or data.defaults.get("rank") or default_rank(shape.samples, shape.features, data.kind == "images")


def _recipes_to_try(request: _Request, default: Recipe, shape: _Shape) -> tuple[Recipe, ...]:
    """Return the distinct recipes that --tune chooses among, or only the default one without --tune.

    A typed --grid overrides the typed parameters, and those override the method's own grid.
    """
    if not request.typed.get("tune"):
        return (default,)
    typed_grid = dict(request.typed.get("grid", ()))
    recipes: list[Recipe] = []
    for settings in settings_to_try(request.method, typed_grid, default.params):
        if typed_grid:
            params = request.resolve({**request.typed_params, **settings})
        else:
            params = request.resolve({**settings, **request.typed_params})
        recipe = replace(default, params=params)
        try:
            requirements.require_compatible_params(request.method, recipe, shape.features)
        except InputError:
            if typed_grid:
                raise
            continue  # this setting of the method's grid clashes with a typed parameter
        if recipe not in recipes:
            recipes.append(recipe)
    return tuple(recipes)


def _replaced_defaults(request: _Request, guide: Guide | None) -> dict[str, Any]:
    """Return the defaults that the steps, the kind of data and any known components add to the method's, or replace."""
    method = request.method
    data = request.data
    defaults: dict[str, Any] = {name: param.default for name, param in request.step_params.items()}
    defaults |= _solver_defaults(request)
    if guide and guide.known_count:
        can_prune = data.holds_counts and "pruned" in method.encoders
        defaults["encoder"] = "pruned" if can_prune else "nnls"
    elif method.encoders and not data.layout.features:  # video or sequences
        defaults["encoder"] = usual_encoder(method, data, request.n_samples)
    return defaults


def _version(
    request: _Request, default: Recipe, recipes: Sequence[Recipe], mapping: DividedRecipe | None
) -> tuple[object, ...]:
    """Return the versions and digests of all that the results depend on, besides the options and the data.

    They enter each task's hash, so their order and form must stay as they are.
    """
    method = request.method
    outside_digest = _outside_digest(method, default)
    if mapping:
        features_version = mapping.step.version(mapping.mapper)
    else:
        features_version = FRONT_ENDS[type(request.data)].version(default, request.data)

    version = [NUMERICS, _method_version(method, recipes), _inner_version(method, default), features_version]
    if default.guide:
        version.append(digest_arrays(default.guide.known, default.guide.basis))
    version.append(outside_digest)
    return tuple(version)


def _method_version(method: Declaration, recipes: Sequence[Recipe]) -> object:
    """Return the method's version, with those of any revised parameters that a recipe switches on."""
    param_versions = {}
    for param in method.params:
        if param.version > 1 and any(recipe.params[param.name] for recipe in recipes):
            param_versions[param.name] = param.version
    if param_versions:
        return [method.version, param_versions]
    return method.version


def _inner_version(method: Declaration, recipe: Recipe) -> int | None:
    """Return the version of a pipeline's matrix method, or of the method that this one becomes under its loss."""
    if isinstance(method, Pipeline) and method.layer:
        return method.layer.version
    loss = recipe.solving.loss if recipe.solving else None
    if isinstance(method, Method) and loss and loss in method.becomes:
        return method.becomes[loss].version
    return None


def _outside_digest(method: Declaration, recipe: Recipe) -> str | None:
    """Return the digest of what a pipeline draws on outside the data, or of a plug-in's source."""
    if isinstance(method, Pipeline):
        return method.fingerprint(recipe) if method.fingerprint else None
    plugin = plugins.LOADED.get(method.name)
    return plugin.digest if plugin else None
