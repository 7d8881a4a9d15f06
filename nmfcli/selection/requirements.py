"""Checks that refuse, before any work is done, a method, options and data that can't go together."""

from collections.abc import Mapping
from typing import Any

from nmfcli.core.arrays import is_sparse
from nmfcli.core.errors import InputError, unknown_name_error
from nmfcli.data.dataset import Dataset
from nmfcli.learners.steps import VIEW
from nmfcli.methods.fitting import require_gaps_allowed, require_loss_defined, require_uncertainty_allowed
from nmfcli.methods.method import Control, Declaration, Method
from nmfcli.options.fitting import Recipe
from nmfcli.pipelines.base import Pipeline
from nmfcli.pipelines.catalogue import declaration, is_control, map_step
from nmfcli.pipelines.given_components import require_guide_allowed
from nmfcli.pipelines.maps import DividedRecipe


def is_factorization(method: Declaration) -> bool:
    """Return whether the method is built on our factorizations, unlike a control or someone's transformer."""
    return not isinstance(method, Control) and not is_control(method)


def require_suitable_data(method: Declaration, data: Dataset) -> None:
    """Raise if the method can't take this data, whatever the options."""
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


def require_possible_task(method: Declaration, typed: Mapping[str, Any], data: Dataset) -> None:
    """Raise if the method can't do the typed task, or if --tune has no labels to score by."""
    if method.only_clusters and typed.get("task") != "cluster":
        raise InputError(f"{method.name} only clusters the samples that it is fitted on; use nmf eval --task cluster")
    if typed.get("tune") and data.labels is None:
        raise InputError(f"--tune needs labels, and {data.name} has none")


def require_rank_choosable(method: Declaration, data: Dataset) -> None:
    """Raise unless held-out entries can choose this method's rank on this data."""
    if isinstance(method, Method) and method.takes_gaps and method.rank == "fixed" and data.layout.features:
        return
    raise InputError(
        f"a rank is chosen by leaving entries of a matrix out of a factorization, which {method.name} on "
        f"{data.kind} can't do; nmf, kl-nmf, gnmf and dsnmf can"
    )


def require_compatible_params(method: Declaration, recipe: Recipe, n_features: int) -> None:
    """Raise if the method's own check refuses the recipe's parameters."""
    if method.check:
        solver = recipe.solving.solver if recipe.solving else None
        method.check(recipe.params, solver, n_features)


def require_fittable(method: Declaration, recipe: Recipe, data: Dataset, mapping: DividedRecipe | None) -> None:
    """Raise if the recipe can't be fitted to this data. `mapping` is the recipe's map step, if it has one."""
    if recipe.guide:
        require_guide_allowed(recipe, has_maps=mapping is not None)
    if data.uncertainty is not None and is_factorization(method):
        _require_uncertainty_supported(method, recipe)
    if recipe.solving and not mapping:
        require_loss_defined(recipe.solving.loss, data.rows.samples)
    _require_data_for_steps(recipe, data)
    if data.rows.has_gaps:
        require_gaps_supported(recipe)

    steps_on_samples = mapping.before.preprocess if mapping else recipe.preprocess
    if "log1p" in (steps_on_samples or "") and not recipe.shift:
        data.rows.require_non_negative("log1p")


def require_gaps_supported(recipe: Recipe) -> None:
    """Raise unless the recipe fills in missing values first, or can leave them out of the fit."""
    if recipe.blocks:
        raise InputError("--blocks can't leave out missing values; fit whole samples, or use --missing zero")
    if (recipe.preprocess or "").startswith(("interpolate", "impute")):
        return
    mapping = map_step(recipe)
    if mapping:
        raise InputError(f"{mapping.step.name} features can't leave out missing values; use --missing zero")
    require_gaps_allowed(declaration(recipe.method))


def _require_uncertainty_supported(method: Declaration, recipe: Recipe) -> None:
    loss = recipe.solving.loss if recipe.solving else None
    require_uncertainty_allowed(method, loss)
    if recipe.blocks or recipe.preprocess or recipe.normalize != "none":
        raise InputError(
            "uncertainties are in the data's own units, and already even out its samples and features; "
            "use --normalize none, and neither --preprocess nor --blocks"
        )


def _require_data_for_steps(recipe: Recipe, data: Dataset) -> None:
    """Raise if a preprocessing step needs images or views, and the data has none."""
    for name in (recipe.preprocess or "").split("+"):
        if name in ("median", "interpolate") and data.kind != "images":
            raise InputError(f"the step {name} needs images, and {data.name} has none; see --shape")
        if name in ("views", "view") and not data.layout.views:
            raise InputError(f"the step {name} needs several views, and {data.name} has none; see --variable")
    view = recipe.params.get(VIEW.name, VIEW.default)
    if view != VIEW.default and view not in data.layout.view_columns:
        raise unknown_name_error("view", view, data.layout.view_columns)
