"""Local NMF."""

from collections.abc import Iterator

import numpy as np

from nmfcli.methods.method import Method
from nmfcli.solvers.kullback_leibler import Ratio, sum_to_one
from nmfcli.solvers.multiplicative import floored
from nmfcli.solvers.orthogonal import parts_start
from nmfcli.solvers.problem import Iterate, Problem


def solve(problem: Problem) -> Iterator[Iterate]:
    """The paper's H is the root of a KL step, and so does not fit X. The step itself does, and gives the codes."""
    ratio, (W, H) = Ratio(problem), parts_start(problem)
    W, H = sum_to_one(W), np.sqrt(H * W.sum(axis=1, keepdims=True))
    while True:
        codes = floored(H * ratio.for_codes(W, H))
        H = np.sqrt(codes)
        yield Iterate(W, codes, (ratio.for_basis(W, codes)[1],), (H,))
        W = sum_to_one(W * ratio.for_basis(W, H)[0])


METHOD = Method(
    name="lnmf",
    estimator="LNMF",
    title="Local NMF",
    objective="KL(X ‖ WH) + α·ΣWᵀW − β·tr(HHᵀ) by the paper's rule, in which α and β drop out; KL alone is reported",
    source="Li, Hou, Zhang and Cheng, CVPR 2001. Ours: it starts from a short orthogonal fit.",
    solvers={"mu": solve},
    loss="kl",
)
