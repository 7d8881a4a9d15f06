"""A scikit-learn estimator for every matrix method, made from its declaration.

`Factorizer` has all the behaviour, and `estimator_for` makes a subclass of it with one method's parameters. A fit
leaves a `Completion`: the basis, with the loss and whatever else it takes to encode new samples.
"""

import math
import numbers
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from inspect import Parameter, Signature
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from nmfcli.core import backend, devices
from nmfcli.core.arrays import Matrix, unit_rows
from nmfcli.core.backend import Array
from nmfcli.core.blocks import apply_by_blocks
from nmfcli.core.errors import InputError
from nmfcli.core.hashing import random_stream
from nmfcli.core.params import Param
from nmfcli.core.threads import threads_for_fit
from nmfcli.estimator_input import (
    attach_weights,
    checked_samples,
    guide_for,
    like_input,
    read_components,
    tensor_to_numpy,
    using_device,
    zeros_as_gaps,
)
from nmfcli.learners.amounts import amounts, require_additive, shares
from nmfcli.learners.completion import Completion
from nmfcli.learners.encoders import Encoder, OwnFit, basis_encoder, regression_encoder
from nmfcli.methods import plugins, registry
from nmfcli.methods.fitting import Summary, factorize, require_loss_defined, require_portable
from nmfcli.methods.guide import Guide, guided_rank
from nmfcli.methods.method import Declaration, Method
from nmfcli.options.fitting import AUTO, CUSTOM, DEFAULT_RANK, INITS, SolverOptions, default_rank
from nmfcli.solvers.coding import total_loss
from nmfcli.solvers.matrices import DataMatrix
from nmfcli.solvers.online import Online
from nmfcli.solvers.problem import Problem
from nmfcli.solvers.training import Training
from nmfcli.solvers.weights.gaps import weighted_loss, without_gaps

RANK = Param("n_components", None, low=1, kind=int)
INIT = Param("init", "random", "The start; custom takes it from the arguments of fit.", choices=(*INITS, CUSTOM))
MISSING = Param("missing", None, "ignore leaves NaN out of fits and codes", choices=("ignore",), kind=str)
ZEROS = Param("zeros", None, "missing leaves zeros out, stored or not", choices=("missing", "keep"), kind=str)
FIRST_BATCH_TOL = 0.01  # the first batch only gives `partial_fit` a start
# These describe a fit of all the samples at once, so `partial_fit` removes them.
WHOLE_FIT_ATTRIBUTES = ("coefficients_", "objective_", "reconstruction_err_", "n_iter_", "weighted_loss_", "stability_")
DOCSTRING = """{method.title}.

Minimises {method.objective}.

X is samples × features and is not normalised. `components_` is the basis, rank × features. `coefficients_`
holds the solver's own codes, while `transform` and `fit_transform` both go through `encoder`.

{method.source}

Parameters
----------
n_components : int or None
    {rank}
{params}encoder : str
    As the command's option of this name.
random_state : int, tuple of int, RandomState or None
    An int n starts as `nmf fit --seed n` does, and (n, i) as split i of `nmf eval --seed n`.
device : str or None
    Where to fit and encode: cpu, cuda, cuda:N or mps. None is where X lies. The fitted attributes are NumPy arrays.
"""


KNOWN_BASIS_DOC = """known_basis : array or DataFrame, components × features
    Held fixed. The rank is then their number, and a larger n_components adds free ones.
"""


def _dtype_name(dtype: Any) -> Any:
    """Return the name of a type such as `np.float32`, and anything else as it is."""
    if isinstance(dtype, type | np.dtype):
        return np.dtype(dtype).name
    return dtype


class Factorizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The base of the estimators."""

    method: ClassVar[Method]
    # Defaults, for a method that lacks the parameter and for an estimator that was pickled before it existed.
    device: str | None = None
    zeros: str | None = None
    known_basis: Any = None
    _names: tuple[str, ...] = ()  # of the components that were given

    def __init__(self, n_components: int | None = None, **params: Any) -> None:
        raise TypeError("use an estimator such as nmfcli.NMF, or make one with nmfcli.estimators.estimator_for")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = not self.method.signed
        tags.input_tags.allow_nan = self._ignores_gaps
        tags.input_tags.sparse = self.method.sparse
        tags.target_tags.required = self.method.supervised
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _ignores_gaps(self) -> bool:
        return bool(getattr(self, "missing", None) == "ignore")

    @property
    def _ignores_zeros(self) -> bool:
        return bool(ZEROS.parse(self.zeros) == "missing")

    def _rng(self) -> np.random.Generator:
        """Return the generator of the random start, which is the commands' own for the same seed."""
        if isinstance(self.random_state, tuple):
            seeds = self.random_state
        elif isinstance(self.random_state, numbers.Integral):
            seeds = (self.random_state,)
        else:
            seeds = (check_random_state(self.random_state).randint(2**31 - 1),)
        return random_stream("start", *map(int, seeds))

    def _solver_options(self) -> SolverOptions:
        INIT.parse(self.init)  # raises for an unknown start
        return SolverOptions.of(vars(self) | {"dtype": _dtype_name(self.dtype)})

    def _method_params(self) -> dict[str, Any]:
        return {param.name: getattr(self, param.name) for param in self.method.params}

    def _encoder_name(self, completion: Completion) -> str:
        """Return the encoder that `auto` means for this fit, or the one that is named."""
        param = Param("encoder", "", choices=(AUTO, *self.method.encoders))
        name = str(param.parse(self.encoder))
        if name != AUTO:
            return name
        if self.known_basis is not None and completion.is_of_counts and "pruned" in self.method.encoders:
            return "pruned"
        return str(self.method.plain_encoder)

    def fit(
        self, X: Any, y: Any = None, weights: Any = None, uncertainty: Any = None, W: Any = None, H: Any = None
    ) -> Self:
        """Fit X, samples × features. A supervised method needs a class for each sample in `y`; the others ignore it.

        `weights` has X's shape, and says how much each entry counts. Or `uncertainty` gives each entry's standard
        deviation σ, which weighs it by 1/σ². Under `init="custom"` the fit starts from the basis `H`, rank × features,
        and from the codes `W`, samples × rank, which may be left out.
        """
        with using_device(self.device, X) as device:
            training = self._training(X, y, weights, uncertainty, device)
            self._fit(training, uncertainty, guide_for(self, training, W, H))
        return self

    def fit_transform(
        self, X: Any, y: Any = None, weights: Any = None, uncertainty: Any = None, W: Any = None, H: Any = None
    ) -> Array:
        """Run `fit`, and then `transform`."""
        with using_device(self.device, X) as device:
            training = self._training(X, y, weights, uncertainty, device)
            self._fit(training, uncertainty, guide_for(self, training, W, H))
            return like_input(X, self._codes(training, self.completion_))

    def transform(self, X: Any, weights: Any = None, uncertainty: Any = None) -> Array:
        """Return the codes, samples × rank, of X, samples × features. For a tensor they are a tensor."""
        completion = self._completion()
        with using_device(self.device, X) as device:
            data = self._new_samples(X, weights, uncertainty, device)
            return like_input(X, self._codes(data, completion))

    def amounts(self, X: Any, weights: Any = None, uncertainty: Any = None) -> Array:
        """Return how much of each component the samples have, in X's units. A row adds up to its fitted total."""
        completion = self._completion()
        require_additive(completion.basis, self._encoder_name(completion))
        codes = tensor_to_numpy(self.transform(X, weights, uncertainty))
        return like_input(X, amounts(codes, completion.basis))

    def shares(self, X: Any, weights: Any = None, uncertainty: Any = None) -> Array:
        """Return each sample's amounts over their sum."""
        sample_amounts = tensor_to_numpy(self.amounts(X, weights, uncertainty))
        return like_input(X, shares(sample_amounts))

    def score(self, X: Any, y: Any = None, weights: Any = None, uncertainty: Any = None) -> float:
        """Return minus the mean loss of a sample of X under its own codes, so that higher is better.

        More components always fit better, so this can't choose the rank; `nmf rank` can.
        """
        completion = self._completion()
        with using_device(self.device, X) as device:
            data = _for_encoders(self._new_samples(X, weights, uncertainty, device))
            codes = self._codes(data, completion)
            loss = total_loss(data.matrix, data.weights, codes, completion)
        return -loss / data.matrix.shape[0]

    def inverse_transform(self, X: Any) -> Array:
        """Return the reconstructions, samples × features, of the codes X, samples × rank."""
        check_is_fitted(self)
        codes = check_array(tensor_to_numpy(X), accept_sparse="csr")
        basis = np.asarray(tensor_to_numpy(self.components_))
        return like_input(X, codes @ basis)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the components' names. A known component has the name that it was given."""
        names = super().get_feature_names_out(input_features)
        if self._is_from_fit(self._completion()):
            for index, name in enumerate(self._names):
                if name:
                    names[index] = name
        return names

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _completion(self) -> Completion:
        """Return the fit's completion, or one for `components_` if that has been set or changed since."""
        check_is_fitted(self, "components_")
        fitted: Completion | None = vars(self).get("completion_")
        components = self.components_
        if fitted and isinstance(components, np.ndarray):
            is_unchanged = np.array_equal(components, fitted.basis.astype(components.dtype))
            if is_unchanged:
                return fitted
        basis, _ = read_components(self, components, "components_")
        if fitted:
            return replace(fitted, basis=basis, ridge=None)
        loss = self._solver_options().loss or self.method.loss
        return Completion(basis, loss, sums_to_one=self.method.sums_to_one)

    def _is_from_fit(self, completion: Completion) -> bool:
        """Return whether the fit left this completion, rather than a caller who set `components_`."""
        return completion is vars(self).get("completion_")

    def _new_samples(self, X: Any, weights: Any, uncertainty: Any, device: devices.Device) -> Training:
        """Return the checked samples to encode, with their weights."""
        samples = self._samples(X, device, reset=False)
        samples, weights = attach_weights(samples, weights, uncertainty)
        completion = self._completion()
        if samples.shape[1] != completion.basis.shape[1]:
            raise InputError(f"X has {samples.shape[1]} features, but components_ has {completion.basis.shape[1]}")
        require_loss_defined(completion.loss, samples)
        return Training(samples, weights=weights)

    def _samples(self, X: Any, device: devices.Device, reset: bool) -> Matrix:
        """Return X checked and on the device. With `reset`, its features become those that the estimator expects."""
        samples = checked_samples(self, X, device, reset)
        return zeros_as_gaps(samples) if self._ignores_zeros else samples

    def _training(self, X: Any, y: Any, weights: Any, uncertainty: Any, device: devices.Device) -> Training:
        """Return the checked samples to fit, with their labels and weights. A supervised method gets `classes_`."""
        require_portable(self.method, device.name)
        MISSING.parse(getattr(self, "missing", None))  # raises for an unknown value
        labels = None
        if self.method.supervised:
            y = validate_data(self, y=tensor_to_numpy(y))
            check_classification_targets(y)
            self.classes_, labels = np.unique(y, return_inverse=True)
        samples = self._samples(X, device, reset=True)
        if labels is not None:
            check_consistent_length(range(samples.shape[0]), labels)
        samples, weights = attach_weights(samples, weights, uncertainty)
        return Training(samples, labels, weights=weights)

    def _fit(self, training: Training, uncertainty: Any, guide: Guide) -> None:
        """Factorize the samples, and set all the fitted attributes."""
        X = training.matrix
        rank = self._rank(guide, *X.shape)
        solving = self._solver_options()
        work_on_cpu = X.entries * rank if backend.is_on_host(X.like) else 0
        with threads_for_fit(work_on_cpu):
            fit = factorize(self.method, training, rank, self._method_params(), solving, self._rng(), guide)
            may_prune = guide.known is not None or self.encoder == "pruned"
            is_of_counts = may_prune and training.holds_counts
            self._set_basis(replace(fit.completion, is_of_counts=is_of_counts), X)
            encoder = self._encoder_name(self.completion_)
            codes = fit.coefficients
            if encoder == "pruned":
                codes = self._codes(training, self.completion_)
            elif encoder == "regression":
                self.encoder_ = self._learn_regression_encoder(training, codes)
        self.coefficients_: Array = backend.to_host(backend.cast(codes, X.like.dtype))
        self.stability_ = fit.stability
        self._names = guide.names
        self.__dict__.pop("_online", None)
        self._set_summary(fit.summary, training)
        self.__dict__.pop("weighted_loss_", None)
        if uncertainty is not None:
            fitted = backend.to_host(fit.coefficients) @ fit.completion.basis
            self.weighted_loss_ = weighted_loss(X.to_host(), fitted, np.asarray(tensor_to_numpy(uncertainty)))
        if solving.tol and not fit.summary.converged:
            message = f"{type(self).__name__} stopped at max_iter={solving.max_iter}"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _rank(self, guide: Guide, samples: int, features: int) -> int:
        """Return `n_components`, or else the default rank for this guide and a matrix of this shape."""
        requested: int | None = RANK.parse(self.n_components)
        if guide.count:
            return guided_rank(guide, requested, samples, features)
        default = len(self.classes_) if self.method.rank == "classes" else default_rank(samples, features)
        rank = requested or min(default, samples, features)
        if rank > min(samples, features):
            raise InputError(
                f"n_components={rank} is more than X allows, with n_samples={samples} and n_features={features}"
            )
        return rank

    def _set_basis(self, completion: Completion, X: DataMatrix) -> None:
        """Set the basis, in X's dtype, and the encoder if that needs nothing but the basis."""
        is_float32 = X.like.dtype == backend.namespace(X.like).float32
        dtype = np.float32 if is_float32 else np.float64
        self.completion_ = completion
        self.components_: Array = completion.basis.astype(dtype)
        self.n_components_: int = len(completion.basis)
        encoder = self._encoder_name(completion)
        if encoder != "regression":
            self.encoder_ = basis_encoder(encoder, completion)

    def _learn_regression_encoder(self, training: Training, codes: Array) -> Encoder:
        """Return the regression from the training samples, with any gaps filled in, to their codes."""
        training = _for_encoders(training)
        filled = self.completion_(training.samples, training.weights)
        if filled is not training.samples:
            training = Training(filled)
        return regression_encoder(training, codes)

    def _set_summary(self, summary: Summary, training: Training) -> None:
        """Set the attributes that tell how the fit went."""
        self.n_iter_ = summary.iterations
        self.objective_ = np.array(summary.objective)
        # The summary's error is relative to the weighted norm of the known entries.
        squares, unit = training.lengths
        if training.weights is not None or training.has_gaps:
            squares = backend.to_wide_dtype(without_gaps(training.matrix.values)) ** 2
            unit = 1
        if training.weights is not None:
            squares = squares * training.weights
        relative_error = summary.relative_error or 0.0
        self.reconstruction_err_ = relative_error * math.sqrt(backend.total(squares)) * unit

    def _encoder_for(self, completion: Completion) -> Encoder:
        name = self._encoder_name(completion)
        if name in ("nnls", "pruned"):
            return OwnFit(completion, prunes=name == "pruned")
        if self._is_from_fit(completion):
            return self.encoder_
        if name == "regression":
            raise InputError('components_ has changed since the regression encoder was learnt; set encoder="nnls"')
        return basis_encoder(name, completion)

    def _codes(self, data: Training, completion: Completion) -> Array:
        """Return the samples' codes, in the samples' dtype."""
        data = _for_encoders(data)
        encoder = self._encoder_for(completion)

        def encode(rows: Matrix) -> Array:
            if isinstance(encoder, OwnFit):  # it handles gaps and weights itself
                codes = encoder(rows, data.weights)
            else:
                codes = encoder(completion(rows, data.weights))
            return backend.cast(codes, data.matrix.like.dtype)

        if data.weights is None:
            return apply_by_blocks(encode, data.samples)
        return encode(data.samples)

    @available_if(lambda self: self.method.name == "nmf")  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Improve the basis with one more batch, samples × features. Memory does not grow with the batches.

        It goes on from an earlier `fit` or `partial_fit`, and takes neither weights, gaps nor another loss.
        """
        solving = self._solver_options()
        self._require_partial_fit_allowed(solving)
        is_first = not hasattr(self, "components_")
        with using_device(self.device, X) as device:
            training = Training(checked_samples(self, X, device, reset=is_first))
            rank = self._online_rank(is_first, *training.matrix.shape)
            self._update_online(training, rank, solving)
        for name in WHOLE_FIT_ATTRIBUTES:
            self.__dict__.pop(name, None)
        return self

    def _require_partial_fit_allowed(self, solving: SolverOptions) -> None:
        has_other_loss = solving.loss not in (None, "frobenius")
        if has_other_loss or self._ignores_gaps or self._ignores_zeros or self.encoder == "regression":
            raise InputError(
                "partial_fit takes no other loss than frobenius, no missing values, and not the regression encoder; "
                "use fit for these"
            )
        if self.known_basis is not None or solving.init == CUSTOM or solving.consensus:
            raise InputError("partial_fit takes no known basis, no custom start and no consensus; use fit for these")
        if hasattr(self, "components_") and not self._is_from_fit(self._completion()):
            raise InputError('partial_fit can\'t go on from components_ that were set; fit with init="custom" first')

    def _online_rank(self, is_first: bool, samples: int, features: int) -> int:
        """Return the rank for a batch of this shape. The first batch settles it, and it may exceed the batch's size."""
        if is_first:
            rank: int = RANK.parse(self.n_components) or default_rank(samples, features)
        else:
            rank = self.n_components_
        if rank > features:
            raise InputError(f"n_components={rank} is more than X allows, with n_features={features}")
        return rank

    def _update_online(self, training: Training, rank: int, solving: SolverOptions) -> None:
        """Take one batch into the online solver's state, and set the basis that results."""
        if not hasattr(self, "_online"):
            if hasattr(self, "coefficients_"):
                self._online, self._scale = self._online_from_fit()
            else:
                self._online, self._scale = self._online_from_batch(training, rank, solving)
        batch = training.matrix
        xp = backend.namespace(batch.like)
        scaled = batch.divided(self._scale, getattr(xp, solving.dtype))
        params = self.method.resolve(self._method_params())
        problem = Problem(training, scaled, rank, params, solving.init, self._rng())
        assert self.method.minimises
        with threads_for_fit(batch.entries * rank):
            self._online = self._online.updated(self.method.minimises(problem))
        self._set_basis(Completion(unit_rows(self._online.basis), "frobenius"), batch)

    def _online_from_fit(self) -> tuple[Online, float]:
        """Return the online solver's state after an earlier `fit`, and the scale of the fitted samples."""
        basis = self.components_
        codes = self.coefficients_.astype(np.float64)
        squared_lengths = np.sum(codes @ (basis @ basis.T) * codes, axis=1)
        scale = float(np.sqrt(np.mean(squared_lengths)))
        gram = codes.T @ codes / scale**2
        return Online(basis, gram, gram @ basis, len(codes)), scale

    def _online_from_batch(self, training: Training, rank: int, solving: SolverOptions) -> tuple[Online, float]:
        """Return a first state of the online solver, from a rough fit of this batch, and the batch's scale."""
        rng = self._rng()
        samples, features = training.matrix.shape
        basis = unit_rows(rng.random((rank, features)))
        if samples >= rank:
            rough_solving = replace(solving, tol=FIRST_BATCH_TOL)
            rough_fit = factorize(self.method, training, rank, self._method_params(), rough_solving, rng)
            fitted = rough_fit.completion.basis
            is_nonzero = fitted.any(axis=1, keepdims=True)
            basis = np.where(is_nonzero, fitted, basis)
        return Online(basis, np.zeros((rank, rank)), np.zeros_like(basis), 0), training.scale("norm")


def _for_encoders(data: Training) -> Training:
    """Return the samples where the encoders run, which is where they lie unless that device has no float64."""
    if backend.has_float64(data.matrix.like):
        return data
    weights = None if data.weights is None else backend.to_host(data.weights)
    return replace(data, samples=data.matrix.to_host(), weights=weights)


@cache
def estimator_for(method: Method) -> type[Factorizer]:
    """Return the estimator class of a method, also of one that another package declares."""
    solver_params = SolverOptions.options() | {"init": INIT}
    params = [*method.params, *solver_params.values()]
    if method.takes_gaps:
        params += [MISSING, ZEROS]
    members = {
        "method": method,
        "__init__": _make_constructor(_keyword_defaults(method, params)),
        "__doc__": _class_docstring(method, params),
        "__module__": "nmfcli",
    }
    return type(method.estimator, (Factorizer,), members)


def _keyword_defaults(method: Method, params: list[Param]) -> dict[str, Any]:
    """Return the default of each keyword argument of the method's estimator."""
    defaults = {param.name: param.default for param in params}
    if method.minimises:
        defaults["encoder"] = AUTO
        defaults["known_basis"] = None
    else:
        defaults["encoder"] = method.plain_encoder
    defaults["random_state"] = 0
    defaults["device"] = None
    return defaults


def _make_constructor(keyword_defaults: dict[str, Any]) -> Callable[..., None]:
    """Return an `__init__` that stores its arguments. scikit-learn learns their names from its signature."""
    parameters = [
        Parameter("self", Parameter.POSITIONAL_OR_KEYWORD),
        Parameter("n_components", Parameter.POSITIONAL_OR_KEYWORD, default=None),
    ]
    for name, default in keyword_defaults.items():
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default))
    signature = Signature(parameters)

    def initialise(self: Factorizer, *args: Any, **kwargs: Any) -> None:
        bound = signature.bind(self, *args, **kwargs)
        bound.apply_defaults()
        for name, value in bound.arguments.items():
            if name != "self":
                setattr(self, name, value)

    initialise.__signature__ = signature  # type: ignore[attr-defined]
    return initialise


def _class_docstring(method: Method, params: list[Param]) -> str:
    if method.rank == "classes":
        rank_doc = "None takes the number of classes, and there is never more than one component for each class."
    else:
        rank_doc = f"The rank. None takes {DEFAULT_RANK}, or well below full rank where X is small."
    params_doc = ""
    for param in params:
        params_doc += f"{param.name} : {param.allowed}, default={param.default!r}\n    {param.help}\n"
    if method.minimises:
        params_doc += KNOWN_BASIS_DOC
    return DOCSTRING.format(method=method, params=params_doc, rank=rank_doc)


def estimator_named(name: str) -> type[Factorizer] | None:
    """Return the estimator class of this name. Plug-ins are loaded only if no built-in method has it."""
    method = _method_of_estimator(name, registry.METHODS)
    if method is None:
        plugin_methods = (plugin.method for plugin in plugins.installed())
        method = _method_of_estimator(name, plugin_methods)
    if method is None:
        return None
    return estimator_for(method)


def _method_of_estimator(name: str, methods: Iterable[Declaration]) -> Method | None:
    for method in methods:
        if isinstance(method, Method) and method.estimator == name:
            return method
    return None
