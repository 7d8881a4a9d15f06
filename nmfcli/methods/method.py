"""The declaration of a method. Its options, help, estimator, docs and contract tests all follow from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from nmfcli.core.errors import unknown
from nmfcli.core.params import Param
from nmfcli.data.dataset import Dataset
from nmfcli.learners.encoders import Encoder
from nmfcli.options.fitting import ENCODERS
from nmfcli.options.losses import ROBUST
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.problem import Problem, Solver, Training

REGRESSION_FIRST = ("regression", "pinv", "nnls", "robust")


@dataclass(frozen=True, kw_only=True, eq=False)
class Declaration:
    """Anything that `--method` can name."""

    name: str
    title: str
    objective: str
    source: str  # the reference, and what in the method is our reconstruction
    params: tuple[Param, ...] = ()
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
        """The first is what `auto` takes."""
        return ()

    @property
    def takes_gaps(self) -> bool:
        return False

    @property
    def losses(self) -> tuple[str, ...]:
        """The first is its own."""
        return ()

    @property
    def plain_encoder(self) -> str | None:
        """For codes that people read: non-negative ones, unless the method lives on its regression."""
        return (
            "nnls" if "nnls" in self.encoders and self.encoders[0] != "regression" else next(iter(self.encoders), None)
        )

    def param(self, name: str) -> Param:
        for param in self.params:
            if param.name == name:
                return param
        raise unknown(f"parameter of {self.name}", name, (param.name for param in self.params))

    def facts(self) -> dict[str, Any]:
        plain = (
            "name",
            "aliases",
            "title",
            "objective",
            "source",
            "supervised",
            "signed",
            "encoders",
            "distance",
            "grid",
            "losses",
            "takes_gaps",
        )
        params = [{"name": p.name, "default": p.default, "allowed": p.allowed, "help": p.help} for p in self.params]
        return {name: getattr(self, name) for name in plain} | {"solvers": self.solver_names, "params": params}

    def resolve(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Every parameter's checked value."""
        values = {param.name: param.default for param in self.params}
        return values | {name: self.param(name).parse(value) for name, value in given.items()}


@dataclass(frozen=True, kw_only=True, eq=False)
class Method(Declaration):
    """A factorization."""

    estimator: str  # the name of its scikit-learn class
    solvers: Mapping[str, Solver] = field(default_factory=dict)  # the first is what `auto` takes
    monotone: tuple[str, ...] = ()  # the solvers whose objective never rises, in theory
    loss: str = "frobenius"  # in `solvers.losses.LOSSES`; it decides how X is scaled and samples are encoded
    # Whether it takes missing values and, under least squares, the robust losses. A least-squares solver of your own
    # does if it gets all that depends on X from the problem in each iteration, and starts with the squared error.
    weighted: bool = False
    # Its penalties in a `Frobenius`. With this it takes any β-divergence in place of the squared error.
    penalised: Callable[[Problem], Frobenius] | None = None
    # Its solvers, but for mu, see X through `mix` and `project` alone, and start with the squared error. So a large X
    # needs no scaled copy.
    by_products: bool = False
    signed_basis: bool = False
    # Whether to scale the final basis rows to length 1. Off where the coefficients' own scale has a meaning.
    unit_basis: bool = True

    @property
    def solver_names(self) -> tuple[str, ...]:
        return tuple(self.solvers)

    @property
    def takes_gaps(self) -> bool:
        return self.weighted

    @property
    def losses(self) -> tuple[str, ...]:
        robust = ROBUST if self.weighted and self.loss == "frobenius" else ()
        return (self.loss, *(("kl", "is", "beta") if self.penalised else ()), *robust)


@dataclass(frozen=True, kw_only=True, eq=False)
class Control(Declaration):
    """A representation with no NMF in it, which shows what a factorization adds."""

    fit: Callable[[Training, int, Mapping[str, Any]], Encoder]  # from the samples, the rank and the parameters
    encoders: tuple[str, ...] = ()
    signed: bool = True
    rank: str = "none"

    @property
    def takes_gaps(self) -> bool:
        return True


def widths(text: str) -> list[int]:
    """Layer widths from text such as 128-64; none for `auto`."""
    return [] if text == "auto" else [int(width) for width in text.split("-")]


def widths_param(help: str) -> Param:
    return Param("widths", "auto", help, pattern=r"auto|[1-9]\d{0,3}(-[1-9]\d{0,3}){0,7}", example="128-64")
