"""NEDMF_SR, non-negative enhanced discriminant matrix factorization with sparsity regularisation."""

import numpy as np

from nmfcli.core.arrays import Array, squared_row_norms
from nmfcli.core.params import Param
from nmfcli.methods.method import Method
from nmfcli.solvers.kullback_leibler import KullbackLeibler
from nmfcli.solvers.penalties import Between, Within
from nmfcli.solvers.problem import Problem


def class_weights(problem: Problem) -> tuple[Array, Array]:
    """rat, each class's variance in X, and W′, which is larger for closer classes. Both have mean 1."""
    classes = problem.classes
    member, sizes = classes.member.astype(np.float64), classes.sizes.astype(np.float64)
    means = np.asarray(member.T @ problem.X) / sizes[:, None]
    lengths = squared_row_norms(means)
    scatter = squared_row_norms(problem.X) @ member - sizes * lengths
    noise = 1e-10 * lengths.mean()
    variances = np.where(scatter > noise * sizes, scatter, 0) / np.maximum(sizes - 1, 1)
    rat = variances / variances.mean() if variances.any() else np.ones(classes.count)
    others = ~np.eye(classes.count, dtype=bool)
    if not others.any():
        return rat, np.zeros((1, 1))
    gaps = np.maximum(lengths[:, None] + lengths - 2 * means @ means.T, noise)
    closeness = np.exp(-gaps / (gaps[others].mean() or 1)) * others
    return rat, closeness / closeness[others].mean()


def objective(problem: Problem) -> KullbackLeibler:
    classes, dtype = problem.classes, problem.X.dtype
    gamma, delta, lam = (problem.params[name] for name in ("gamma", "delta", "lam"))
    rat, closeness = class_weights(problem)
    # Σ_{j≠m}‖h_j − h_m‖² is 2N·Σ_j‖h_j − μ‖².
    within = np.where(classes.sizes > 1, 2 * gamma * rat / np.maximum(classes.sizes - 1, 1), 0)
    between = delta * closeness / max(classes.count * (classes.count - 1), 1)
    apart = [Between(classes, between.astype(dtype))] if delta else []
    return KullbackLeibler(problem, on_codes=[Within(classes, within.astype(dtype)), *apart], sparsity=lam)


METHOD = Method(
    name="nedmf",
    aliases=("nedmf-sr",),
    estimator="NEDMF",
    title="Enhanced discriminant factorization with sparsity, NEDMF_SR",
    objective=(
        "KL(X ‖ ZH) + gamma·Σ_r rat_r/(N_r(N_r−1))·Σ_{j≠m in r}‖h_j − h_m‖² "
        "− delta/(c(c−1))·Σ_{i≠r} W′_ir‖μ_i − μ_r‖² + lam·√m·Σ_k‖z_k‖·Σ(row k of H)"
    ),
    source=(
        "Tong, Bu, Zhao, Xi and Li, Neural Computing and Applications 31, 2019, doi 10.1007/s00521-017-3258-3. "
        "Ours: rat, W′, Z's columns summing to 1, their lengths in the sparsity term, and a cap on H."
    ),
    params=(
        Param("gamma", 3.0, "weight of the within-class term"),
        Param("delta", 0.01, "weight of the between-class term"),
        Param("lam", 0.01, "weight of the sparsity term", version=2),
    ),
    supervised=True,
    loss="kl",
    weighted=True,
    solvers={"emu": lambda p: objective(p).extrapolated(), "mu": lambda p: objective(p).multiplicative()},
    monotone=("emu", "mu"),
    grid=({"gamma": 1.0}, {"gamma": 30.0}),
)
