"""NEDMF_SR, non-negative enhanced discriminant matrix factorization with sparsity regularisation."""

import numpy as np

from nmfcli.core import backend
from nmfcli.core.arrays import Array, squared_row_norms
from nmfcli.core.params import Param
from nmfcli.methods.method import Method
from nmfcli.solvers.epsilons import SINGULAR
from nmfcli.solvers.kullback_leibler import KullbackLeibler
from nmfcli.solvers.penalties import Between, Penalty, Within
from nmfcli.solvers.problem import Problem


def class_statistics(problem: Problem) -> tuple[Array, Array, Array]:
    """Return each class's size, its mean sample, and the sum of its samples' squared lengths, on the host."""
    X = problem.matrix.widened()
    member = backend.to_wide_dtype(problem.classes.member)
    sizes = backend.to_host(problem.classes.sizes).astype(np.float64)
    means = backend.to_host(X.mix(member.T)) / sizes[:, None]
    return sizes, means, backend.to_host(X.squared_lengths() @ member)


def variance_ratios(sizes: Array, means: Array, squares: Array) -> Array:
    """Return the paper's rat: each class's variance in X, scaled to a mean of 1."""
    mean_squares = squared_row_norms(means)
    scatters = squares - sizes * mean_squares
    is_noise = scatters <= SINGULAR * mean_squares.mean() * sizes
    variances = np.where(is_noise, 0, scatters) / np.maximum(sizes - 1, 1)
    if not variances.any():
        return np.ones(len(sizes))
    return np.asarray(variances / variances.mean())


def closeness(means: Array) -> Array:
    """Return the paper's W′, which is larger for closer classes, scaled to a mean of 1 over all pairs."""
    if len(means) == 1:
        return np.zeros((1, 1))
    is_pair = ~np.eye(len(means), dtype=bool)
    mean_squares = squared_row_norms(means)
    distances = mean_squares[:, None] + mean_squares - 2 * means @ means.T
    distances = np.maximum(distances, SINGULAR * mean_squares.mean())
    weights = np.exp(-distances / (distances[is_pair].mean() or 1)) * is_pair
    return np.asarray(weights / weights[is_pair].mean())


def objective(problem: Problem) -> KullbackLeibler:
    classes = problem.classes
    params = problem.params
    sizes, means, squares = class_statistics(problem)
    # Σ_{j≠m}‖h_j − h_m‖² over a class of N samples is 2N·Σ_j‖h_j − μ‖².
    within = 2 * params["gamma"] * variance_ratios(sizes, means, squares) / np.maximum(sizes - 1, 1)
    on_codes: list[Penalty] = [Within(classes, problem.beside(within * (sizes > 1)))]
    if params["delta"]:
        pairs = max(classes.count * (classes.count - 1), 1)
        on_codes.append(Between(classes, problem.beside(params["delta"] * closeness(means) / pairs)))
    return KullbackLeibler(problem, on_codes=on_codes, sparsity=params["lam"])


METHOD = Method(
    name="nedmf",
    aliases=("nedmf-sr",),
    estimator="NEDMF",
    portable=True,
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
    minimises=objective,
    monotone=("emu", "mu"),
    grid=({"gamma": 1.0}, {"gamma": 30.0}),
)
