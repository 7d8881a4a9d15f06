"""Checks an estimator's arguments, puts them on a device, and returns results as the same kind of array."""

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
def using_device(wanted: Any, X: Any) -> Iterator[devices.Device]:
    """Make the wanted device current, or if that is None, the one that X lies on."""
    if wanted is None and backend.is_tensor(X):
        wanted = X.device if X.is_cuda else X.device.type
    name = DEVICE.parse(wanted) or CPU
    with devices.using(name) as device:
        yield device


def checked_samples(estimator: Any, X: Any, device: devices.Device, reset: bool) -> Matrix:
    """Return X on the device, once it has passed scikit-learn's checks for this estimator's tags.

    On a GPU the values are checked after the copy, where that costs next to nothing.
    """
    tags = estimator.__sklearn_tags__().input_tags
    if device.is_host:
        samples = _from_tensor(X, device) if backend.is_tensor(X) else X
        return _checked_on_host(estimator, samples, tags, reset, check_values=True)
    if backend.is_tensor(X):
        samples = _from_tensor(X, device)
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    else:
        samples = _checked_on_host(estimator, X, tags, reset, check_values=False)
        samples = placed(samples, device.like)
    _require_valid_values(estimator, samples, tags)
    return samples


def _checked_on_host(estimator: Any, X: Any, tags: Any, reset: bool, check_values: bool) -> Matrix:
    """Return X as a float array or a CSR matrix. With `check_values`, raise for a value that the tags forbid."""
    from scipy.sparse import csr_array

    ensure_all_finite: bool | str = check_values
    if check_values and tags.allow_nan:
        ensure_all_finite = "allow-nan"
    accept_sparse = "csr" if tags.sparse else False
    X = validate_data(
        estimator,
        X,
        reset=reset,
        accept_sparse=accept_sparse,
        dtype=[np.float64, np.float32],
        order="C",
        ensure_all_finite=ensure_all_finite,
    )
    if is_sparse(X):
        X = csr_array(X, copy=not X.has_canonical_format)
        X.sum_duplicates()
    if check_values and tags.positive_only:
        values = np.nan_to_num(stored_values(X)) if tags.allow_nan else X
        check_non_negative(values, f"{type(estimator).__name__} (input X)")
    return X


def _from_tensor(tensor: Any, device: devices.Device) -> Matrix:
    """Return a tensor as a matrix of floats on the device. For the CPU that is NumPy's or SciPy's, which are faster."""
    import torch

    from nmfcli.solvers.matrices.sparse_tensor import SparseTensor

    if tensor.ndim != 2 or 0 in tensor.shape or tensor.is_complex():
        raise InputError(f"X must be a real matrix of samples × features, not a tensor of shape {tuple(tensor.shape)}")
    dtype = torch.float32
    if tensor.dtype == torch.float64 and backend.has_float64(device.like):
        dtype = torch.float64
    tensor = tensor.detach().to(device.name, dtype)
    is_dense = tensor.layout == torch.strided
    X = as_matrix(tensor.contiguous()) if is_dense else SparseTensor.from_torch(tensor)
    return X.to_host() if device.is_host else X.raw


def _require_valid_values(estimator: Any, samples: Matrix, tags: Any) -> None:
    """Raise if samples on a device hold a value that the tags forbid, as scikit-learn would on the host."""
    X = as_matrix(samples)
    if not X.entries:
        return
    xp = backend.namespace(X.like)
    values = without_gaps(X.values) if tags.allow_nan else X.values
    lowest, highest = backend.to_floats([xp.min(values), xp.max(values)])
    if math.isnan(lowest):
        raise InputError(
            'Input X contains NaN. If the method accepts missing values, missing="ignore" leaves them out.'
        )
    if math.isinf(lowest) or math.isinf(highest):
        raise InputError("Input X contains infinity.")
    if lowest < 0 and tags.positive_only:
        raise InputError(f"Negative values in data passed to {type(estimator).__name__} (input X).")


def tensor_to_numpy(values: Any) -> Any:
    """Return a tensor as a NumPy array, and anything else as it is."""
    return backend.to_host(values.detach()) if backend.is_tensor(values) else values


def zeros_as_gaps(X: Matrix) -> Array:
    """Return X as a dense array with NaN for each zero."""
    matrix = as_matrix(X)
    matrix.require_memory(BYTES_PER_ENTRY * math.prod(matrix.shape), 'zeros="missing"')
    values = matrix.dense()
    return backend.namespace(values).where(values == 0, np.nan, values)


def _weights_of_uncertainty(X: Matrix, uncertainty: Any) -> Array:
    """Return the weights of X's entries, given their standard deviations."""
    samples = backend.to_host(as_matrix(X).dense())
    deviations = check_array(
        tensor_to_numpy(uncertainty), dtype=np.float64, ensure_all_finite="allow-nan", input_name="uncertainty"
    )
    if deviations.shape != samples.shape or not np.all((deviations > 0) | np.isnan(samples)):
        raise InputError(f"uncertainty must have X's shape, {samples.shape}, and be above 0 at every known value")
    return weights_of(samples, deviations)


def attach_weights(X: Matrix, weights: Any, uncertainty: Any = None) -> tuple[Matrix, Array | None]:
    """Return X with NaN at weight 0, and the checked weights at its entries."""
    if uncertainty is not None:
        if weights is not None:
            raise InputError("give weights or uncertainty, not both")
        weights = _weights_of_uncertainty(X, uncertainty)
    if weights is None:
        return X, None
    weights = check_array(tensor_to_numpy(weights), dtype=[np.float64, np.float32], input_name="weights")
    if weights.shape != tuple(X.shape) or weights.min() < 0:
        raise InputError(f"weights must have X's shape, {tuple(X.shape)}, and none may be negative")
    if weights.max() > 1:  # then even the zeros of a sparse matrix nearly all need a weight stored
        X = as_matrix(X).dense()
    return weighed(X, weights)


def read_components(estimator: Any, components: Any, name: str) -> tuple[Array, tuple[str, ...]]:
    """Return the components in an array or a DataFrame as rows, and their names, which are empty if they have none.

    `name` is the argument that held them, for an error message.
    """
    names: tuple[str, ...] = ()
    if hasattr(components, "columns"):
        features = list(getattr(estimator, "feature_names_in_", ()))
        if features:
            components = _match_features(components, features, name)
        names = tuple(map(_component_name, components.index))
    rows = dense(check_array(tensor_to_numpy(components), accept_sparse=True, dtype=np.float64, input_name=name))
    feature_count = getattr(estimator, "n_features_in_", rows.shape[1])
    if rows.shape[1] != feature_count:
        raise InputError(f"{name} must be components × features, with X's {feature_count:,} features, not {rows.shape}")
    if not names:
        names = ("",) * len(rows)
    return rows, names


def _match_features(frame: Any, features: list[str], name: str) -> Any:
    """Return a DataFrame with X's features as its columns, if it names its features. They may be its rows."""
    if set(features) <= set(frame.index) and not set(features) <= set(frame.columns):
        frame = frame.T
    if not all(isinstance(column, str) for column in frame.columns):
        return frame
    absent = [feature for feature in features if feature not in frame.columns]
    if absent:
        raise InputError(f"{name} lacks {len(absent):,} of X's features, such as {absent[0]!r}")
    return frame[features]


def _component_name(label: object) -> str:
    """Return a DataFrame's row label as a name. A label that is no text, such as a row number, gives none."""
    return label if isinstance(label, str) else ""


def guide_for(estimator: Any, training: Training, W: Any, H: Any) -> Guide:
    """Return the estimator's `known_basis` and a custom start as a `Guide`. As in scikit-learn, H is the basis."""
    is_custom = str(estimator.init).lower() == CUSTOM
    if is_custom and H is None:
        raise InputError('init="custom" needs the basis to start from, as in fit(X, H=basis)')
    if not is_custom and (W is not None or H is not None):
        raise InputError('W and H are starting factors, and need init="custom"')
    guide = Guide()
    if estimator.known_basis is not None:
        require_guidable(estimator.method, "known_basis")
        rows, names = read_components(estimator, estimator.known_basis, "known_basis")
        require_components(rows, "known_basis")
        guide = replace(guide, known=rows, names=names)
    if H is not None:
        require_guidable(estimator.method, "a custom start")
        rows, names = read_components(estimator, H, "H")
        require_components(rows, "H")
        guide = replace(guide, basis=rows, names=guide.names + names)
    if W is None:
        return guide
    codes = check_array(tensor_to_numpy(W), dtype=np.float64, input_name="W")
    shape = (training.matrix.shape[0], guide.count)
    if codes.shape != shape or codes.min() < 0 or estimator.n_components not in (None, guide.count):
        raise InputError(f"W must be non-negative and samples × rank, {shape}, and n_components must be that rank")
    return replace(guide, codes=codes)


def like_input(X: Any, result: Array) -> Array:
    """Return the result as a tensor on X's device if X is a tensor, and as a NumPy array otherwise."""
    if not backend.is_tensor(X):
        return np.asarray(backend.to_host(result))
    import torch

    return torch.as_tensor(result).to(X.device)
