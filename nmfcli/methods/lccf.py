"""Locally consistent concept factorization."""

from nmfcli.core.params import Param
from nmfcli.methods.gnmf import graph_term
from nmfcli.methods.method import REGRESSION_FIRST, Method
from nmfcli.solvers.concepts import concepts
from nmfcli.solvers.extrapolation import fast_and_plain

METHOD = Method(
    name="lccf",
    estimator="LCCF",
    portable=True,
    title="Locally consistent concept factorization",
    objective="‖X − XWVᵀ‖² + lam·tr(VᵀLV), L from a label-free graph of nearest neighbours, XW's columns of length 1",
    source="Cai, He and Han, IEEE TKDE 23, 2011. Ours: the graph's weights are 0 or 1, and the start is cf's.",
    version=2,
    params=(
        Param("lam", 0.1, "weight of the graph term; 10 in clustering"),
        Param("neighbours", 3, "neighbours of each sample", low=1, high=1000),
    ),
    solvers=fast_and_plain(
        lambda problem, fast: concepts(problem, on_codes=[graph_term(problem)], fast=fast, unit=True)
    ),
    monotone=("hals",),
    encoders=REGRESSION_FIRST,
    for_clustering=lambda data: {"lam": 10.0},
    grid=({"lam": 0.01}, {"lam": 1.0}),
)
