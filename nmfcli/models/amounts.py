"""How much of each component a sample holds: as an amount in the data's units, or as a share of the sample."""

import numpy as np

from nmfcli.core.arrays import Array, dense
from nmfcli.core.errors import InputError
from nmfcli.data.dataset import Dataset
from nmfcli.learners.amounts import amounts, require_additive, shares
from nmfcli.learners.steps import step_name
from nmfcli.models.model import Model
from nmfcli.pipelines.matrix import MatrixModel, entry_weights


def require_own_units(matrix: MatrixModel) -> None:
    """Raise unless the components add up in the data's own units."""
    if matrix.units.front:
        name = step_name(matrix.units.front[-1])
        raise InputError(
            f"this model's components add up only after the step {name}, so they have no amounts in the data's units; "
            "use --units shares, for shares of that step's output, or fit without the step"
        )


def in_units(model: Model, data: Dataset, units: str, encoder: str | None = None) -> tuple[Array, str | None]:
    """Return the samples' codes, amounts or shares, and the name of the encoder that gave them.

    Without an `encoder`, codes come from the model's encoder, and amounts and shares from a non-negative one.
    """
    model = model.with_encoder(encoder)
    encoder_name = model.about.scoring.encoder
    if units == "codes":
        with model.applying() as predictor:
            return predictor.encode(data), encoder_name

    matrix = model.factorization(f"give {units}")
    require_additive(matrix.components, encoder)
    if units == "amounts":
        require_own_units(matrix)
    with model.applying():
        mixtures = matrix.mixtures(matrix.units.after_front(data.samples), entry_weights(data))
    values = amounts(dense(mixtures), matrix.components)
    if units != "amounts":
        values = shares(values)
    if encoder_name not in ("pruned", "robust"):  # `mixtures` replaces any other
        encoder_name = "nnls"
    return values, encoder_name


def training_amounts(matrix: MatrixModel) -> Array:
    """Return the amounts in the samples that the model was fitted on. Raise with the reason if it has none."""
    assert matrix.coefficients is not None
    require_additive(matrix.components, encoder=None)
    require_own_units(matrix)
    if not matrix.units.scales_samples:
        return amounts(matrix.coefficients, matrix.components)
    if matrix.sample_scales is None:
        raise InputError("this model is too old to know its samples' sizes; nmf transform --units amounts gives them")
    return np.asarray(amounts(matrix.coefficients, matrix.components) * matrix.sample_scales)


def component_names(model: Model, count: int, noun: str = "component") -> list[str]:
    """Return the names that the components were given, and for the others the noun and a number."""
    names = list(getattr(model.predictor, "names", ()))
    names += [""] * (count - len(names))
    return [name or f"{noun}_{number}" for number, name in enumerate(names, 1)]
