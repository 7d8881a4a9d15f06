"""Concept factorization."""

from nmfcli.methods.method import REGRESSION_FIRST, Method
from nmfcli.solvers.concepts import concepts
from nmfcli.solvers.extrapolation import fast_and_plain

METHOD = Method(
    name="cf",
    estimator="CF",
    portable=True,
    title="Concept factorization: each basis vector is a mixture of samples",
    objective="‖X − XWVᵀ‖²",
    source="Xu and Gong, SIGIR 2004.",
    solvers=fast_and_plain(concepts),
    monotone=("hals", "mu"),
    encoders=REGRESSION_FIRST,
)
