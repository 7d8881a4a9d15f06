"""What an estimator is given: checking it, putting it on a device, and giving results back in the same kind."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import check_non_negative, validate_data

from nmfcli.core import backend, devices
from nmfcli.core.arrays import Matrix, dense, is_sparse, stored_values
from nmfcli.core.backend import Array
from nmfcli.core.errors import InputError
from nmfcli.methods.guide import Guide, require_components, require_guidable
from nmfcli.options.device import CPU, DEVICE
from nmfcli.options.fitting import CUSTOM
from nmfcli.solvers.matrices import as_matrix
from nmfcli.solvers.placing import placed
from nmfcli.solvers.training import Training
from nmfcli.solvers.weights.gaps import BYTES_PER_ENTRY, weighed, weights_of, without_gaps


@contextmanager
def working_on(wanted: Any, X: Any) -> Iterator[devices.Device]:
    """Make the wanted device current, or if that is None, the one that X lies on."""
    if wanted is None and backend.is_tensor(X):
        wanted = X.device if X.is_cuda else X.device.type
    with devices.using(DEVICE.parse(wanted) or CPU) as device:
        yield device


def checked(estimator: Any, X: Any, device: devices.Device, reset: bool) -> Matrix:
    """Return X on the device, once it has passed scikit-learn's checks for this estimator's tags.

    On a GPU the values are checked after the copy, where that costs next to nothing.
    """
    tags = estimator.__sklearn_tags__().input_tags
    if device.is_host:
        samples = _from_tensor(X, device) if backend.is_tensor(X) else X
        return _checked_on_host(estimator, samples, tags, reset, with_values=True)
    if backend.is_tensor(X):
        samples = _from_tensor(X, device)
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    else:
        samples = placed(_checked_on_host(estimator, X, tags, reset, with_values=False), device.like)
    _require_valid_values(estimator, samples, tags)
    return samples


def _checked_on_host(estimator: Any, X: Any, tags: Any, reset: bool, with_values: bool) -> Matrix:
    from scipy.sparse import csr_array

    finite = "allow-nan" if tags.allow_nan else True
    X = validate_data(
        estimator,
        X,
        reset=reset,
        accept_sparse="csr" if tags.sparse else False,
        dtype=[np.float64, np.float32],
        order="C",
        ensure_all_finite=finite if with_values else False,
    )
    if is_sparse(X):
        X = csr_array(X, copy=not X.has_canonical_format)
        X.sum_duplicates()
    if with_values and tags.positive_only:
        values = np.nan_to_num(stored_values(X)) if tags.allow_nan else X
        check_non_negative(values, f"{type(estimator).__name__} (input X)")
    return X


def _from_tensor(tensor: Any, device: devices.Device) -> Matrix:
    """Return a tensor as a matrix of floats on the device. For the CPU that is NumPy's or SciPy's, which are faster."""
    import torch

    from nmfcli.solvers.matrices.sparse_tensor import SparseTensor

    if tensor.ndim != 2 or 0 in tensor.shape or tensor.is_complex():
        raise InputError(f"X must be a real matrix of samples × features, not a tensor of shape {tuple(tensor.shape)}")
    dtype = tensor.dtype if tensor.dtype == torch.float64 and backend.has_float64(device.like) else torch.float32
    tensor = tensor.detach().to(device.name, dtype)
    X = as_matrix(tensor.contiguous()) if tensor.layout == torch.strided else SparseTensor.from_torch(tensor)
    return X.to_host() if device.is_host else X.raw


def _require_valid_values(estimator: Any, samples: Matrix, tags: Any) -> None:
    X = as_matrix(samples)
    if not X.entries:
        return
    xp = backend.namespace(X.like)
    values = without_gaps(X.values) if tags.allow_nan else X.values
    least, most = backend.to_floats([xp.min(values), xp.max(values)])
    if math.isnan(least):
        raise InputError('Input X contains NaN. Where the method takes gaps, missing="ignore" leaves them out.')
    if math.isinf(least) or math.isinf(most):
        raise InputError("Input X contains infinity.")
    if least < 0 and tags.positive_only:
        raise InputError(f"Negative values in data passed to {type(estimator).__name__} (input X).")


def on_host(values: Any) -> Any:
    """Return a tensor as a NumPy array, and anything else as it is."""
    return backend.to_host(values.detach()) if backend.is_tensor(values) else values


def without_zeros(X: Matrix) -> Array:
    """Return X as a dense array with NaN for each zero."""
    matrix = as_matrix(X)
    matrix.require_memory(BYTES_PER_ENTRY * math.prod(matrix.shape), 'zeros="missing"')
    values = matrix.dense()
    return backend.namespace(values).where(values == 0, np.nan, values)


def _weights_of_uncertainty(X: Matrix, uncertainty: Any) -> Array:
    samples = backend.to_host(as_matrix(X).dense())
    deviations = check_array(
        on_host(uncertainty), dtype=np.float64, ensure_all_finite="allow-nan", input_name="uncertainty"
    )
    if deviations.shape != samples.shape or not np.all((deviations > 0) | np.isnan(samples)):
        raise InputError(f"uncertainty must have X's shape, {samples.shape}, and be above 0 at every known value")
    return weights_of(samples, deviations)


def with_weights(X: Matrix, weights: Any, uncertainty: Any = None) -> tuple[Matrix, Array | None]:
    """Return X with NaN at weight 0, and the checked weights at its entries."""
    if uncertainty is not None:
        if weights is not None:
            raise InputError("give weights or uncertainty, not both")
        weights = _weights_of_uncertainty(X, uncertainty)
    if weights is None:
        return X, None
    weights = check_array(on_host(weights), dtype=[np.float64, np.float32], input_name="weights")
    if weights.shape != tuple(X.shape) or weights.min() < 0:
        raise InputError(f"weights must have X's shape, {tuple(X.shape)}, and none may be negative")
    if weights.max() > 1:  # the places that a sparse matrix omits would be nearly all listed anyway
        X = as_matrix(X).dense()
    return weighed(X, weights)


def components_in(estimator: Any, given: Any, name: str) -> tuple[Array, tuple[str, ...]]:
    """Return the components in an array or a DataFrame as rows, and their names, which are empty if they have none.

    Where both they and X have named features, those are matched by name, and may lie either way round.
    """
    features = list(getattr(estimator, "feature_names_in_", ()))
    names: tuple[str, ...] = ()
    if hasattr(given, "columns"):
        if features and set(features) <= set(given.index) and not set(features) <= set(given.columns):
            given = given.T
        if features and all(isinstance(column, str) for column in given.columns):
            absent = [feature for feature in features if feature not in given.columns]
            if absent:
                raise InputError(f"{name} lacks {len(absent):,} of X's features, such as {absent[0]!r}")
            given = given[features]
        names = tuple(label if isinstance(label, str) else "" for label in given.index)
    rows = dense(check_array(on_host(given), accept_sparse=True, dtype=np.float64, input_name=name))
    width = getattr(estimator, "n_features_in_", rows.shape[1])
    if rows.shape[1] != width:
        raise InputError(f"{name} must be components × features, with X's {width:,} features, not {rows.shape}")
    return rows, names or ("",) * len(rows)


def guide_for(estimator: Any, training: Training, W: Any, H: Any) -> Guide:
    """Return what an estimator's `known_basis` and its custom start give a fit."""
    is_custom = str(estimator.init).lower() == CUSTOM
    if is_custom and H is None:
        raise InputError('init="custom" needs the basis to start from, as in fit(X, H=basis)')
    if not is_custom and (W is not None or H is not None):
        raise InputError('W and H are a start, and need init="custom"')
    guide = Guide()
    for role, name, given in (("known", "known_basis", estimator.known_basis), ("basis", "H", H)):
        if given is not None:
            require_guidable(estimator.method, "a custom start" if role == "basis" else name)
            rows, names = components_in(estimator, given, name)
            require_components(rows, name)
            guide = replace(guide, names=guide.names + names, **{role: rows})
    if W is None:
        return guide
    codes = check_array(on_host(W), dtype=np.float64, input_name="W")
    shape = (training.matrix.shape[0], guide.count)
    if codes.shape != shape or codes.min() < 0 or estimator.n_components not in (None, guide.count):
        raise InputError(f"W must be non-negative and samples × rank, {shape}, and n_components must be that rank")
    return replace(guide, codes=codes)


def in_kind_of(given: Any, result: Array) -> Array:
    """Return the result as a tensor beside `given` if that is a tensor, and as a NumPy array otherwise."""
    if not backend.is_tensor(given):
        return np.asarray(backend.to_host(result))
    import torch

    return torch.as_tensor(result).to(given.device)
