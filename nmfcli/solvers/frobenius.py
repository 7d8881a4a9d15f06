"""The least-squares loss."""

from collections.abc import Iterator

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.solvers.multiplicative import added, floored, update
from nmfcli.solvers.objective import Loss
from nmfcli.solvers.problem import Iterate, Problem, inner
from nmfcli.solvers.starts import start


class Frobenius(Loss):
    """‖X − HᵀW‖² plus penalties. Both `multiplicative` and `hals` solve it."""

    scaled_by = "norm"

    def terms(self, W: Array, H: Array, projected: Array, gram: Array) -> tuple[float, ...]:
        """The objective's terms from WXᵀ and WWᵀ, which costs no product with X."""
        return squared_error(self.problem, H, projected, gram), *self.penalties(W, H, projected, gram)

    def penalties(self, W: Array, H: Array, projected: Array, gram: Array) -> tuple[float, ...]:
        return (
            *(penalty.value(W) for penalty in self.on_basis),
            *(penalty.value(H) for penalty in self.on_codes),
            *(penalty.value(H, projected, gram) for penalty in self.on_both),
        )

    def multiplicative(self, factors: tuple[Array, Array] | None = None) -> Iterator[Iterate]:
        """Lee and Seung's. Under `unit`, W is normalised after its step."""
        problem = self.problem
        W, H = factors or start(problem)
        while True:
            pull, push = added(problem.mix(H), H @ H.T @ W, (penalty.split_basis(W, H) for penalty in self.on_both))
            W = update(W, pull, push, self.on_basis)
            if self.unit:
                W = floored(W / np.sqrt(np.vecdot(W, W))[:, None])
            projected, gram = problem.project(W), W @ W.T
            pull, push = added(projected, gram @ H, (penalty.split_codes(H, gram) for penalty in self.on_both))
            H = update(H, pull, push, self.on_codes)
            yield Iterate(W, H, self.terms(W, H, projected, gram))


def squared_error(problem: Problem, H: Array, projected: Array, gram: Array) -> float:
    """‖X − HᵀW‖², from H (rank × samples), `projected` = WXᵀ (rank × samples) and `gram` = WWᵀ (rank × rank)."""
    return max(problem.squared_norm - 2 * inner(projected, H) + inner(gram @ H, H), 0.0)
