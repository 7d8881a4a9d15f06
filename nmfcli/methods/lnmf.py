"""Local NMF."""

from collections.abc import Iterator

from nmfcli.core.backend import namespace, row_sums
from nmfcli.methods.method import Method
from nmfcli.solvers.gradients import KLGradients
from nmfcli.solvers.kullback_leibler import ROWS_SUM_TO_ONE
from nmfcli.solvers.multiplicative import floored
from nmfcli.solvers.orthogonal import parts_start
from nmfcli.solvers.problem import Iterate, Problem


def solve(problem: Problem) -> Iterator[Iterate]:
    """Run the paper's rule.

    Its H is the square root of a KL step, and does not fit X. So the step itself, which does, gives the codes.
    """
    xp = namespace(problem.like)
    gradients = KLGradients(problem)
    # The start's penalty is stated for samples of length 1, and these have a sum of 1.
    length = float(problem.squared_norm / problem.shape[0]) ** 0.5
    W, H = parts_start(problem.of(problem.matrix.divided(length, problem.like.dtype), problem.rank))
    H = xp.sqrt(length * H * row_sums(W))
    W = ROWS_SUM_TO_ONE.rescale(W)
    while True:
        pull, _ = gradients.for_codes(W, H)
        codes = floored(H * pull)
        H = xp.sqrt(codes)
        _, _, divergence = gradients.for_basis(W, codes)
        yield Iterate(W, codes, (divergence,), inner=(H,))
        pull, _, _ = gradients.for_basis(W, H)
        W = ROWS_SUM_TO_ONE.rescale(W * pull)


METHOD = Method(
    name="lnmf",
    estimator="LNMF",
    portable=True,
    title="Local NMF",
    objective="KL(X ‖ WH) + α·ΣWᵀW − β·tr(HHᵀ) by the paper's rule, in which α and β drop out; KL alone is reported",
    source="Li, Hou, Zhang and Cheng, CVPR 2001. Ours: it starts from a short orthogonal fit.",
    version=2,
    solvers={"mu": solve},
    loss="kl",
)
