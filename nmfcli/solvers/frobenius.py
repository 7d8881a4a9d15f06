"""A least-squares factorization with penalties: the objective that two solvers share."""

from collections.abc import Sequence
from dataclasses import dataclass

from nmfcli.core.arrays import Array
from nmfcli.solvers.penalties import Sweepable
from nmfcli.solvers.problem import Problem, inner
from nmfcli.solvers.scatter import CodeScatter, DataScatter


@dataclass(frozen=True)
class Frobenius:
    """‖X − HᵀW‖² plus penalties on W and H; with `unit`, W's rows have length 1."""

    problem: Problem
    on_basis: Sequence[Sweepable] = ()
    on_codes: Sequence[Sweepable] = ()
    data_scatter: DataScatter | None = None
    code_scatter: CodeScatter | None = None
    unit: bool = False

    @property
    def plain(self) -> bool:
        return not (self.on_basis or self.on_codes or self.data_scatter or self.code_scatter)

    def terms(self, W: Array, H: Array, projected: Array, gram: Array) -> tuple[float, ...]:
        """The objective's terms from WXᵀ and WWᵀ, which costs no product with X."""
        terms = [squared_error(self.problem, H, projected, gram)]
        terms += [penalty.value(W) for penalty in self.on_basis]
        terms += [penalty.value(H) for penalty in self.on_codes]
        if self.data_scatter:
            terms.append(self.data_scatter.value(projected))
        if self.code_scatter:
            terms.append(inner(gram @ H, self.code_scatter.contrast(H)))
        return tuple(terms)


def squared_error(problem: Problem, H: Array, projected: Array, gram: Array) -> float:
    """‖X − HᵀW‖² from WXᵀ and WWᵀ."""
    return max(problem.squared_norm - 2 * inner(projected, H) + inner(gram @ H, H), 0.0)
