"""A scikit-learn estimator for every matrix method, made from its declaration."""

import inspect
import math
import numbers
import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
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
from nmfcli.core.blocks import by_blocks
from nmfcli.core.errors import InputError
from nmfcli.core.hashing import stream
from nmfcli.core.params import Param
from nmfcli.core.threads import threads
from nmfcli.estimator_input import (
    checked,
    components_in,
    guide_for,
    in_kind_of,
    on_host,
    with_weights,
    without_zeros,
    working_on,
)
from nmfcli.learners.amounts import amounts, require_additive, shares
from nmfcli.learners.completion import Completion
from nmfcli.learners.encoders import Encoder, OwnFit, basis_encoder, regression_encoder
from nmfcli.methods import plugins, registry
from nmfcli.methods.fitting import Summary, factorize, require_loss_defined, require_portable
from nmfcli.methods.guide import Guide, guided_rank
from nmfcli.methods.method import Declaration, Method
from nmfcli.options.fitting import AUTO, CUSTOM, DEFAULT_RANK, INITS, SolverOptions, usual_rank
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


KNOWN_BASIS = """known_basis : array or DataFrame, components × features
    Held fixed. The rank is then their number, and a larger n_components adds free ones.
"""


def _dtype_name(dtype: Any) -> Any:
    return np.dtype(dtype).name if isinstance(dtype, type | np.dtype) else dtype


class Factorizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The base of the estimators."""

    method: ClassVar[Method]
    device: str | None = None  # also for an estimator that was pickled without one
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

    def _stream(self) -> np.random.Generator:
        state = self.random_state
        if not isinstance(state, numbers.Integral | tuple):
            state = check_random_state(state).randint(2**31 - 1)
        seeds = state if isinstance(state, tuple) else (state,)
        return stream("start", *map(int, seeds))

    def _solving(self) -> SolverOptions:
        INIT.parse(self.init)
        return SolverOptions.of(vars(self) | {"dtype": _dtype_name(self.dtype)})

    def _params(self) -> dict[str, Any]:
        return {param.name: getattr(self, param.name) for param in self.method.params}

    def _encoder_name(self, completion: Completion) -> str:
        """Return the encoder that `auto` means for this fit, or the one that is named."""
        name = str(Param("encoder", "", choices=(AUTO, *self.method.encoders)).parse(self.encoder))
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
        with working_on(self.device, X) as device:
            training = self._training(X, y, weights, uncertainty, device)
            self._fit(training, uncertainty, guide_for(self, training, W, H))
        return self

    def fit_transform(
        self, X: Any, y: Any = None, weights: Any = None, uncertainty: Any = None, W: Any = None, H: Any = None
    ) -> Array:
        """Run `fit`, and then `transform`."""
        with working_on(self.device, X) as device:
            training = self._training(X, y, weights, uncertainty, device)
            self._fit(training, uncertainty, guide_for(self, training, W, H))
            return in_kind_of(X, self._codes(training, self.completion_))

    def transform(self, X: Any, weights: Any = None, uncertainty: Any = None) -> Array:
        """Return the codes, samples × rank, of X, samples × features. For a tensor they are a tensor."""
        completion = self._completion()
        with working_on(self.device, X) as device:
            return in_kind_of(X, self._codes(self._new_samples(X, weights, uncertainty, device), completion))

    def amounts(self, X: Any, weights: Any = None, uncertainty: Any = None) -> Array:
        """Return how much of each component the samples have, in X's units. A row adds up to its fitted total."""
        completion = self._completion()
        require_additive(completion.basis, self._encoder_name(completion))
        return in_kind_of(X, amounts(on_host(self.transform(X, weights, uncertainty)), completion.basis))

    def shares(self, X: Any, weights: Any = None, uncertainty: Any = None) -> Array:
        """Return each sample's amounts over their sum."""
        return in_kind_of(X, shares(on_host(self.amounts(X, weights, uncertainty))))

    def score(self, X: Any, y: Any = None, weights: Any = None, uncertainty: Any = None) -> float:
        """Return minus the mean loss of a sample of X under its own codes, so that higher is better.

        More components always fit better, so this can't choose the rank; `nmf rank` can.
        """
        completion = self._completion()
        with working_on(self.device, X) as device:
            given = _for_encoders(self._new_samples(X, weights, uncertainty, device))
            loss = total_loss(given.matrix, given.weights, self._codes(given, completion), completion)
        return -loss / given.matrix.shape[0]

    def inverse_transform(self, X: Any) -> Array:
        """Return the reconstructions, samples × features, of the codes X, samples × rank."""
        check_is_fitted(self)
        return in_kind_of(X, check_array(on_host(X), accept_sparse="csr") @ np.asarray(on_host(self.components_)))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the components' names. A known component has the name that it was given."""
        names = super().get_feature_names_out(input_features)
        for place, name in enumerate(self._names if self._completion() is vars(self).get("completion_") else ()):
            names[place] = name or names[place]
        return names

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _completion(self) -> Completion:
        """Return the fit's completion, or one for `components_` if that has been set or changed since."""
        check_is_fitted(self, "components_")
        fitted: Completion | None = vars(self).get("completion_")
        given = self.components_
        if fitted and isinstance(given, np.ndarray) and np.array_equal(given, fitted.basis.astype(given.dtype)):
            return fitted
        basis, _ = components_in(self, given, "components_")
        if fitted:
            return replace(fitted, basis=basis, ridge=None)
        return Completion(basis, self._solving().loss or self.method.loss, sums_to_one=self.method.sums_to_one)

    def _new_samples(self, X: Any, weights: Any, uncertainty: Any, device: devices.Device) -> Training:
        samples, weights = with_weights(self._samples(X, device, reset=False), weights, uncertainty)
        completion = self._completion()
        if samples.shape[1] != completion.basis.shape[1]:
            raise InputError(f"X has {samples.shape[1]} features, but components_ has {completion.basis.shape[1]}")
        require_loss_defined(completion.loss, samples)
        return Training(samples, weights=weights)

    def _samples(self, X: Any, device: devices.Device, reset: bool) -> Matrix:
        samples = checked(self, X, device, reset)
        return without_zeros(samples) if self._ignores_zeros else samples

    def _training(self, X: Any, y: Any, weights: Any, uncertainty: Any, device: devices.Device) -> Training:
        require_portable(self.method, device.name)
        MISSING.parse(getattr(self, "missing", None))
        labels = None
        if self.method.supervised:
            y = validate_data(self, y=on_host(y))
            check_classification_targets(y)
            self.classes_, labels = np.unique(y, return_inverse=True)
        samples = self._samples(X, device, reset=True)
        if labels is not None:
            check_consistent_length(range(samples.shape[0]), labels)
        samples, weights = with_weights(samples, weights, uncertainty)
        return Training(samples, labels, weights=weights)

    def _fit(self, training: Training, uncertainty: Any, guide: Guide) -> None:
        X = training.matrix
        rank = guided_rank(guide, RANK.parse(self.n_components), *X.shape) if guide.count else self._rank(*X.shape)
        solving = self._solving()
        with threads(X.entries * rank if backend.on_host(X.like) else 0):
            fit = factorize(self.method, training, rank, self._params(), solving, self._stream(), guide)
            may_prune = guide.known is not None or self.encoder == "pruned"
            self._keep(replace(fit.completion, is_of_counts=may_prune and training.holds_counts), X)
            encoder = self._encoder_name(self.completion_)
            codes = self._codes(training, self.completion_) if encoder == "pruned" else fit.coefficients
            if encoder == "regression":
                given = _for_encoders(training)
                whole = self.completion_(given.samples, given.weights)
                completed = given if whole is given.samples else Training(whole)
                self.encoder_ = regression_encoder(completed, fit.coefficients)
        self.coefficients_: Array = backend.to_host(backend.cast(codes, X.like.dtype))
        self.stability_ = fit.stability
        self._names = guide.names
        self.__dict__.pop("_online", None)
        self._keep_summary(fit.summary, training)
        self.__dict__.pop("weighted_loss_", None)
        if uncertainty is not None:
            fitted = backend.to_host(fit.coefficients) @ fit.completion.basis
            self.weighted_loss_ = weighted_loss(X.to_host(), fitted, np.asarray(on_host(uncertainty)))
        if solving.tol and not fit.summary.converged:
            message = f"{type(self).__name__} stopped at max_iter={solving.max_iter}"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _rank(self, samples: int, features: int) -> int:
        usual = len(self.classes_) if self.method.rank == "classes" else usual_rank(samples, features)
        rank: int = RANK.parse(self.n_components) or min(usual, samples, features)
        if rank > min(samples, features):
            raise InputError(
                f"n_components={rank} is more than X allows, with n_samples={samples} and n_features={features}"
            )
        return rank

    def _keep(self, completion: Completion, X: DataMatrix) -> None:
        """Keep the basis, in X's dtype, and the encoder that needs nothing else."""
        dtype = np.float32 if X.like.dtype == backend.namespace(X.like).float32 else np.float64
        self.completion_ = completion
        self.components_: Array = completion.basis.astype(dtype)
        self.n_components_: int = len(completion.basis)
        encoder = self._encoder_name(completion)
        if encoder != "regression":
            self.encoder_ = basis_encoder(encoder, completion)

    def _keep_summary(self, summary: Summary, training: Training) -> None:
        self.n_iter_ = summary.iterations
        self.objective_ = np.array(summary.objective)
        squares, unit = training.lengths
        if training.weights is not None or training.has_gaps:
            squares = backend.widened(without_gaps(training.matrix.values)) ** 2
            unit = 1
        if training.weights is not None:
            squares = squares * training.weights
        self.reconstruction_err_ = (summary.relative_error or 0.0) * math.sqrt(backend.total(squares)) * unit

    def _codes(self, given: Training, completion: Completion) -> Array:
        given = _for_encoders(given)
        name = self._encoder_name(completion)
        if name in ("nnls", "pruned"):
            encoder: Encoder = OwnFit(completion, prunes=name == "pruned")
        elif completion is vars(self).get("completion_"):
            encoder = self.encoder_
        elif name == "regression":
            raise InputError('components_ has changed since the regression encoder was learnt; set encoder="nnls"')
        else:
            encoder = basis_encoder(name, completion)

        def codes(rows: Matrix) -> Array:
            if isinstance(encoder, OwnFit):
                exact = encoder(rows, given.weights)
            else:
                exact = encoder(completion(rows, given.weights))
            return backend.cast(exact, given.matrix.like.dtype)

        return by_blocks(codes, given.samples) if given.weights is None else codes(given.samples)

    @available_if(lambda self: self.method.name == "nmf")  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Improve the basis with one more batch, samples × features. Memory does not grow with the batches.

        It goes on from an earlier `fit` or `partial_fit`, and takes neither weights, gaps nor another loss.
        """
        solving = self._solving()
        if (
            solving.loss not in (None, "frobenius")
            or self._ignores_gaps
            or self._ignores_zeros
            or self.encoder == "regression"
        ):
            raise InputError("partial_fit takes no other loss, no missing values, and not the regression encoder")
        if self.known_basis is not None or solving.init == CUSTOM or solving.consensus:
            raise InputError("partial_fit takes no known basis, no custom start and no consensus")
        if hasattr(self, "components_") and self._completion() is not vars(self).get("completion_"):
            raise InputError('partial_fit can\'t go on from components_ that were set; fit with init="custom" first')
        is_first = not hasattr(self, "components_")
        with working_on(self.device, X) as device:
            training = Training(checked(self, X, device, reset=is_first))
            samples, features = training.matrix.shape
            rank = (RANK.parse(self.n_components) or usual_rank(samples, features)) if is_first else self.n_components_
            if rank > features:
                raise InputError(f"n_components={rank} is more than X allows, with n_features={features}")
            self._update(training, rank, solving)
        for name in WHOLE_FIT_ATTRIBUTES:
            self.__dict__.pop(name, None)
        return self

    def _update(self, training: Training, rank: int, solving: SolverOptions) -> None:
        if not hasattr(self, "_online"):
            self._online, self._scale = self._first_online(training, rank, solving)
        batch = training.matrix
        xp = backend.namespace(batch.like)
        scaled = batch.divided(self._scale, getattr(xp, solving.dtype))
        problem = Problem(training, scaled, rank, self.method.resolve(self._params()), solving.init, self._stream())
        assert self.method.minimises
        with threads(batch.entries * rank):
            self._online = self._online.updated(self.method.minimises(problem))
        self._keep(Completion(unit_rows(self._online.basis), "frobenius"), batch)

    def _first_online(self, training: Training, rank: int, solving: SolverOptions) -> tuple[Online, float]:
        """Return the state after an earlier fit, or else after a rough one of this batch, and the data's scale."""
        if hasattr(self, "coefficients_"):
            basis = self.components_
            codes = self.coefficients_.astype(np.float64)
            scale = float(np.sqrt(np.mean(np.sum(codes @ (basis @ basis.T) * codes, axis=1))))
            gram = codes.T @ codes / scale**2
            return Online(basis, gram, gram @ basis, len(codes)), scale
        rng = self._stream()
        samples, features = training.matrix.shape
        basis = unit_rows(rng.random((rank, features)))
        if samples >= rank:
            rough = factorize(self.method, training, rank, self._params(), replace(solving, tol=FIRST_BATCH_TOL), rng)
            fitted = rough.completion.basis
            basis = np.where(fitted.any(axis=1, keepdims=True), fitted, basis)
        return Online(basis, np.zeros((rank, rank)), np.zeros_like(basis), 0), training.scale("norm")


def _for_encoders(given: Training) -> Training:
    """Return the samples where the encoders run, which is where they lie unless that device has no float64."""
    if backend.has_float64(given.matrix.like):
        return given
    weights = None if given.weights is None else backend.to_host(given.weights)
    return replace(given, samples=given.matrix.to_host(), weights=weights)


@cache
def estimator_for(method: Method) -> type[Factorizer]:
    """Return the estimator class of a method, also of one that another package declares."""
    declared = [*method.params, *(SolverOptions.options() | {"init": INIT}).values()]
    if method.takes_gaps:
        declared += [MISSING, ZEROS]
    defaults = {param.name: param.default for param in declared}
    defaults["encoder"] = method.plain_encoder
    if method.minimises:
        defaults |= {"encoder": AUTO, "known_basis": None}
    defaults |= {"random_state": 0, "device": None}
    Parameter = inspect.Parameter
    signature = inspect.Signature(
        [
            Parameter("self", Parameter.POSITIONAL_OR_KEYWORD),
            Parameter("n_components", Parameter.POSITIONAL_OR_KEYWORD, default=None),
            *(Parameter(name, Parameter.KEYWORD_ONLY, default=default) for name, default in defaults.items()),
        ]
    )

    def initialise(self: Factorizer, *args: Any, **kwargs: Any) -> None:
        bound = signature.bind(self, *args, **kwargs)
        bound.apply_defaults()
        for name, value in list(bound.arguments.items())[1:]:
            setattr(self, name, value)

    initialise.__signature__ = signature  # type: ignore[attr-defined]
    params = "".join(f"{p.name} : {p.allowed}, default={p.default!r}\n    {p.help}\n" for p in declared)
    rank = f"The rank. None takes {DEFAULT_RANK}, or well below full rank where X is small."
    if method.rank == "classes":
        rank = "None takes the number of classes, and there is never more than one component for each class."
    if method.minimises:
        params += KNOWN_BASIS
    doc = DOCSTRING.format(method=method, params=params, rank=rank)
    members = {"method": method, "__init__": initialise, "__doc__": doc, "__module__": "nmfcli"}
    return type(method.estimator, (Factorizer,), members)


def estimator_named(name: str) -> type[Factorizer] | None:
    """Return the estimator class of this name. Plug-ins are loaded only if no built-in method has it."""

    def among(methods: Iterable[Declaration]) -> Method | None:
        return next((m for m in methods if isinstance(m, Method) and m.estimator == name), None)

    method = among(registry.METHODS) or among(plugin.method for plugin in plugins.installed())
    return estimator_for(method) if method else None
