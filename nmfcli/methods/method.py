"""The declaration of a method. Its options, help, estimator, docs and contract tests all follow from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from nmfcli.core.errors import unknown_name_error
from nmfcli.core.params import Param, unchecked_param
from nmfcli.data.dataset import Dataset
from nmfcli.learners.encoders import Encoder
from nmfcli.options.fitting import ENCODERS
from nmfcli.solvers.algorithms import Minimised, kullback_leibler_solvers, least_squares_solvers
from nmfcli.solvers.losses import ROBUST_LOSSES
from nmfcli.solvers.problem import Factors, Problem, Solver
from nmfcli.solvers.training import Training

REGRESSION_FIRST = ("regression", "pinv", "nnls", "robust", "pruned")
SHOWN_FIELDS = (
    *("name", "aliases", "title", "objective", "source"),
    *("supervised", "signed", "encoders", "distance", "grid", "losses", "takes_gaps"),
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Declaration:
    """Anything that `--method` can name."""

    name: str
    title: str
    objective: str
    source: str  # the reference, and what in the method is our reconstruction
    params: tuple[Param, ...] = ()
    takes_any_param: bool = False  # beside `params`, as a plug-in's function with **params does
    aliases: tuple[str, ...] = ()
    version: int = 1  # raise it whenever results change, so that stored ones are not reused
    supervised: bool = False
    only_clusters: bool = False  # its codes serve --task cluster alone
    signed: bool = False  # takes negative data
    sparse: bool = True  # takes a sparse matrix, and keeps it sparse
    # Its default number of components: `fixed` (36, less for small data), one per `classes`, or `none` for no rank.
    rank: str = "fixed"
    encoders: tuple[str, ...] = ENCODERS  # the first is the default
    distance: str = "euclidean"
    grid: tuple[Mapping[str, Any], ...] = ()  # the settings that `--tune` tries beside the defaults
    # Given the data: the parameters and solver options whose defaults are others in clustering.
    for_clustering: Callable[[Dataset], Mapping[str, Any]] = lambda data: {}
    # Raises InputError for parameters that can't go together; also given the solver and the number of features.
    check: Callable[[Mapping[str, Any], str | None, int], None] | None = None

    @property
    def solver_names(self) -> tuple[str, ...]:
        """Its solvers. The first is what `auto` takes."""
        return ()

    @property
    def takes_gaps(self) -> bool:
        return False

    @property
    def losses(self) -> tuple[str, ...]:
        """The losses that it takes. The first is its own."""
        return ()

    @property
    def plain_encoder(self) -> str | None:
        """The encoder for codes that people read: `nnls` if the method has it, unless its default is `regression`."""
        if not self.encoders:
            return None
        if "nnls" in self.encoders and self.encoders[0] != "regression":
            return "nnls"
        return self.encoders[0]

    def param(self, name: str) -> Param:
        """Return the parameter of this name. Raise if the method takes no such parameter."""
        for param in self.params:
            if param.name == name:
                return param
        if self.takes_any_param:
            return unchecked_param(name)
        raise unknown_name_error(f"parameter of {self.name}", name, (param.name for param in self.params))

    def facts(self) -> dict[str, Any]:
        """Return what `nmf methods` shows, as plain values."""
        facts = {name: getattr(self, name) for name in SHOWN_FIELDS}
        facts["solvers"] = self.solver_names
        facts["params"] = [
            {"name": param.name, "default": param.default, "allowed": param.allowed, "help": param.help}
            for param in self.params
        ]
        return facts

    def resolve(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return every parameter's value: the checked one from `settings`, or else its default."""
        defaults = {param.name: param.default for param in self.params}
        return defaults | {name: self.param(name).parse(value) for name, value in settings.items()}


@dataclass(frozen=True, kw_only=True, eq=False)
class Method(Declaration):
    """A factorization."""

    estimator: str  # the name of its scikit-learn class
    # Gives its objective, a `Frobenius` or a `KullbackLeibler`. Its solvers, its losses and gaps follow from that.
    minimises: Minimised | None = None
    # Its own rules, for a method with no `minimises`, or in place of the solvers that follow from it. The first is
    # what `auto` takes.
    solvers: Mapping[str, Solver] = field(default_factory=dict)
    # Whether its own rules take gaps and the robust losses. A least-squares rule does if it gets all that depends on
    # X from the problem in each iteration, and if its first term is the squared error.
    weighted: bool = False
    monotone: tuple[str, ...] = ()  # the solvers whose objective never rises, in theory
    loss: str = "frobenius"  # or "kl". It decides how X is scaled and how samples are encoded
    # For some other losses, the method that this one becomes under them. It has the same parameters.
    becomes: Mapping[str, "Method"] = field(default_factory=dict)
    portable: bool = False  # whether all its code is written on the array API, so that it runs on a GPU
    signed_basis: bool = False
    # Whether to scale the final basis rows to length 1. Off where the factors' own scale has a meaning.
    unit_basis: bool = True
    units_in_basis: bool = False  # whether the basis takes the data's units, so that the codes keep a constraint
    sums_to_one: bool = False  # whether the codes of new samples must, as the fit's do
    start: Callable[[Problem], Factors] | None = None  # its own random start

    def __post_init__(self) -> None:
        if self.minimises and not self.solvers:
            solvers_of = kullback_leibler_solvers if self.loss == "kl" else least_squares_solvers
            object.__setattr__(self, "solvers", solvers_of(self.minimises))

    @property
    def solver_names(self) -> tuple[str, ...]:
        return tuple(self.solvers)

    @property
    def takes_gaps(self) -> bool:
        return self.weighted or self.minimises is not None

    @property
    def losses(self) -> tuple[str, ...]:
        losses = [self.loss]
        if self.loss == "frobenius" and self.minimises:
            losses += ["kl", "is", "beta"]
        if self.loss == "frobenius" and self.takes_gaps:
            losses += ROBUST_LOSSES
        return tuple(losses)


@dataclass(frozen=True, kw_only=True, eq=False)
class Control(Declaration):
    """A representation with no NMF in it, which shows what a factorization adds."""

    fit: Callable[[Training, int, Mapping[str, Any]], Encoder]  # from the samples, the rank and the parameters
    encoders: tuple[str, ...] = ()
    signed: bool = True
    rank: str = "none"
    has_components: bool = False  # whether its encoder is a `NonNegative`, whose basis --task recover can score
    # Someone's transformer, and so no control unless the user says so. Its parameters gain `random_state`.
    is_outside: bool = False

    @property
    def takes_gaps(self) -> bool:
        return True


def widths(text: str) -> list[int]:
    """Return the layer widths in text such as 128-64, or none for `auto`."""
    return [] if text == "auto" else [int(width) for width in text.split("-")]


def widths_param(help: str) -> Param:
    return Param("widths", "auto", help, pattern=r"auto|[1-9]\d{0,3}(-[1-9]\d{0,3}){0,7}", example="128-64")
