"""A scikit-learn estimator for every matrix method, made from its declaration."""

import inspect
import numbers
import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from nmfcli.core.arrays import Array, Matrix, is_sparse, stored_values, unit_rows
from nmfcli.core.blocks import by_blocks
from nmfcli.core.errors import InputError
from nmfcli.core.hashing import stream
from nmfcli.core.params import Param
from nmfcli.core.threads import threads
from nmfcli.learners.completion import Completion
from nmfcli.learners.encoders import basis_encoder, regression_encoder
from nmfcli.methods import plugins, registry
from nmfcli.methods.fitting import factorize, require_loss_defined
from nmfcli.methods.method import Declaration, Method
from nmfcli.options.fitting import DEFAULT_RANK, SolverOptions, usual_rank
from nmfcli.solvers.gaps import weighed
from nmfcli.solvers.matrices import as_matrix
from nmfcli.solvers.online import Online
from nmfcli.solvers.problem import Problem
from nmfcli.solvers.training import Training

RANK = Param("n_components", None, low=1, kind=int)
MISSING = Param("missing", None, "ignore leaves NaN out of fits and codes", choices=("ignore",), kind=str)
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
"""


def _dtype_name(dtype: Any) -> Any:
    return np.dtype(dtype).name if isinstance(dtype, type | np.dtype) else dtype


class Factorizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The base of the estimators."""

    method: ClassVar[Method]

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

    def _weighed(self, X: Matrix, weights: Any) -> tuple[Matrix, Array | None]:
        if weights is None:
            return X, None
        weights = check_array(weights, input_name="weights")
        if weights.shape != X.shape or weights.min() < 0 or weights.max() > 1:
            raise InputError(f"weights must have X's shape, {X.shape}, and lie between 0 and 1")
        return weighed(X, weights)

    def _checked(self, X: Any, y: Any = "no_validation", reset: bool = False) -> tuple[Matrix, Any]:
        from scipy.sparse import csr_array

        sparse = "csr" if self.method.sparse else False
        checked = validate_data(
            self,
            X,
            y,
            reset=reset,
            accept_sparse=sparse,
            dtype=[np.float64, np.float32],
            order="C",
            ensure_all_finite="allow-nan" if self._ignores_gaps else True,
        )
        X, y = checked if isinstance(checked, tuple) else (checked, None)
        if is_sparse(X):
            X = csr_array(X, copy=not X.has_canonical_format)
            X.sum_duplicates()
        if not self.method.signed:
            check_non_negative(
                np.nan_to_num(stored_values(X)) if self._ignores_gaps else X, f"{type(self).__name__} (input X)"
            )
        return X, y

    def _stream(self) -> np.random.Generator:
        state = self.random_state
        if not isinstance(state, numbers.Integral | tuple):
            state = check_random_state(state).randint(2**31 - 1)
        return stream("start", *map(int, state if isinstance(state, tuple) else [state]))

    def fit(self, X: Any, y: Any = None, weights: Any = None) -> Self:
        """X is samples × features. A supervised method needs a class for each sample in `y`; the others ignore it.

        `weights` has X's shape, and says from 0 to 1 how much each entry counts.
        """
        method, labels = self.method, None
        MISSING.parse(getattr(self, "missing", None))
        X, y = self._checked(X, y if method.supervised else "no_validation", reset=True)
        if method.supervised:
            check_classification_targets(y)
            self.classes_, labels = np.unique(y, return_inverse=True)
        usual = len(self.classes_) if method.rank == "classes" else usual_rank(*X.shape)
        rank = RANK.parse(self.n_components) or min(usual, *X.shape)
        if rank > min(X.shape):
            raise InputError(
                f"n_components={rank} is more than X allows, with n_samples={X.shape[0]} and n_features={X.shape[1]}"
            )
        encoder = Param("encoder", "", choices=method.encoders).parse(self.encoder)
        solving, (X, weights) = self._solving(), self._weighed(X, weights)
        training = Training(X, labels, weights=weights)
        with threads(stored_values(X).size * rank):
            found = factorize(method, training, rank, self._params(), solving, self._stream())
            self._keep(found.completion, X.dtype)
            if encoder == "regression":
                whole = self.completion_(X, weights)
                self.encoder_ = regression_encoder(training if whole is X else Training(whole), found.coefficients)
        summary = found.summary
        self.__dict__.pop("_online", None)
        if solving.tol and not summary.converged:
            warnings.warn(
                f"{type(self).__name__} stopped at max_iter={solving.max_iter}", ConvergenceWarning, stacklevel=2
            )
        self.coefficients_: Array = found.coefficients.astype(X.dtype)
        self.n_iter_, self.objective_ = summary.iterations, np.array(summary.objective)
        squares, unit = training.lengths
        if weights is not None or np.isnan(squares).any():
            squares, unit = stored_values(X).astype(np.float64) ** 2 * (1 if weights is None else weights), 1
        self.reconstruction_err_ = (summary.relative_error or 0.0) * float(np.sqrt(np.nansum(squares))) * unit
        return self

    @available_if(lambda self: self.method.name == "nmf")  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Improve the basis with one more batch, samples × features. Memory does not grow with the batches.

        It goes on from an earlier `fit` or `partial_fit`, and takes neither weights, gaps nor another loss.
        """
        solving, first = self._solving(), not hasattr(self, "components_")
        if solving.loss not in (None, "frobenius") or self._ignores_gaps or self.encoder == "regression":
            raise InputError("partial_fit takes no other loss, no missing values, and not the regression encoder")
        X, rng = self._checked(X, reset=first)[0], self._stream()
        rank = RANK.parse(self.n_components) or usual_rank(*X.shape) if first else self.n_components_
        if rank > X.shape[1]:
            raise InputError(f"n_components={rank} is more than X allows, with n_features={X.shape[1]}")
        training = Training(X)
        if not hasattr(self, "_online"):
            self._online, self._scale = self._first_online(training, rank, solving)
        scaled = as_matrix(X).divided(self._scale, solving.dtype)
        assert self.method.minimises
        problem = Problem(training, scaled, rank, self.method.resolve(self._params()), solving.init, rng)
        with threads(stored_values(X).size * rank):
            self._online = self._online.updated(self.method.minimises(problem))
        self._keep(Completion(unit_rows(self._online.basis), "frobenius"), X.dtype)
        for name in ("coefficients_", "objective_", "reconstruction_err_", "n_iter_"):  # those of a whole fit
            self.__dict__.pop(name, None)
        return self

    def _first_online(self, training: Training, rank: int, solving: SolverOptions) -> tuple[Online, float]:
        """From an earlier fit, or else from a rough one of this batch. Its scale serves all later batches."""
        if hasattr(self, "coefficients_"):
            basis, codes = self.components_, self.coefficients_.astype(np.float64)
            scale = float(np.sqrt(np.mean(np.sum(codes @ (basis @ basis.T) * codes, axis=1))))
            gram, basis = (codes.T @ codes / scale**2).astype(solving.dtype), basis.astype(solving.dtype)
            return Online(basis, gram, gram @ basis, len(codes)), scale
        basis = unit_rows((rng := self._stream()).random((rank, training.samples.shape[1]))).astype(solving.dtype)
        if training.samples.shape[0] >= rank:
            found = factorize(self.method, training, rank, self._params(), replace(solving, tol=0.01), rng).basis
            basis = np.where(found.any(axis=1, keepdims=True), found, basis)
        return Online(basis, np.zeros((rank, rank), basis.dtype), 0 * basis, 0), training.scale("norm")

    def _solving(self) -> SolverOptions:
        return SolverOptions.of(vars(self) | {"dtype": _dtype_name(self.dtype)})

    def _params(self) -> dict[str, Any]:
        return {param.name: getattr(self, param.name) for param in self.method.params}

    def _keep(self, completion: Completion, dtype: Any) -> None:
        self.completion_ = completion
        self.components_: Array = completion.basis.astype(dtype)
        self.n_components_: int = len(completion.basis)
        self._n_features_out = self.n_components_
        if (encoder := Param("encoder", "", choices=self.method.encoders).parse(self.encoder)) != "regression":
            self.encoder_ = basis_encoder(encoder, completion.basis, completion.loss)

    def transform(self, X: Any, weights: Any = None) -> Array:
        """The codes, samples × rank, of X, samples × features."""
        check_is_fitted(self)
        X, weights = self._weighed(self._checked(X)[0], weights)
        require_loss_defined(self.completion_.loss, X)

        def codes(rows: Matrix) -> Array:
            if self.encoder == "nnls":
                return np.asarray(self.completion_.codes(rows, weights), X.dtype)
            return np.asarray(self.encoder_(self.completion_(rows, weights)), X.dtype)

        return np.asarray(by_blocks(codes, X) if weights is None else codes(X))

    def fit_transform(self, X: Any, y: Any = None, weights: Any = None) -> Array:
        """`fit`, and then `transform`."""
        return self.fit(X, y, weights).transform(X, weights)

    def inverse_transform(self, X: Any) -> Array:
        """The reconstructions, samples × features, of the codes X, samples × rank."""
        check_is_fitted(self)
        return np.asarray(check_array(X, accept_sparse="csr") @ self.components_)


@cache
def estimator_for(method: Method) -> type[Factorizer]:
    """The estimator class of a method, also of one that another package declares."""
    declared = (*method.params, *SolverOptions.options().values(), *[MISSING] * method.takes_gaps)
    defaults = {p.name: p.default for p in declared} | {"encoder": method.plain_encoder, "random_state": 0}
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
    doc = DOCSTRING.format(method=method, params=params, rank=rank)
    return type(
        method.estimator,
        (Factorizer,),
        {"method": method, "__init__": initialise, "__doc__": doc, "__module__": "nmfcli"},
    )


def estimator_named(name: str) -> type[Factorizer] | None:
    def among(methods: Iterable[Declaration]) -> Method | None:
        return next((m for m in methods if isinstance(m, Method) and m.estimator == name), None)

    method = among(registry.METHODS) or among(plugin.method for plugin in plugins.installed())
    return estimator_for(method) if method else None
