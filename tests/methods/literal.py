"""Each objective and multiplicative rule as its paper writes it: X is features × samples, and all is dense and slow."""

from itertools import permutations

import numpy as np
from numpy.linalg import norm, pinv
from scipy.optimize import brentq
from scipy.special import xlogy


def plus(A):
    return np.maximum(A, 0)


def knn(X, k, y=None):
    S = np.zeros((X.shape[1],) * 2)
    for j in range(len(S)):
        others = [i for i in range(len(S)) if i != j and (y is None or y[i] == y[j] >= 0)]
        for i in sorted(others, key=lambda i: norm(X[:, i] - X[:, j]))[:k]:
            S[i, j] = S[j, i] = 1
    return S


def degrees(S):
    return np.diag(S.sum(axis=1))


def smoothness(H, S):
    return sum(S[i, j] * norm(H[:, i] - H[:, j]) ** 2 for i, j in permutations(range(len(S)), 2)) / 2


def means(X, y):
    return [X[:, y == r].mean(axis=1) for r in range(y.max() + 1)]


def scatters(X, y):
    mu, centre = means(X, y), X[:, y >= 0].mean(axis=1)
    within = sum(np.outer(X[:, j] - mu[r], X[:, j] - mu[r]) for j, r in enumerate(y) if r >= 0)
    return within, sum((y == r).sum() * np.outer(m - centre, m - centre) for r, m in enumerate(mu))


def kl(X, Y):
    return np.sum(xlogy(X, X / Y) - X + Y)


def unit(W):
    return W / norm(W, axis=0)


class Plain:
    """`J` and `step` take the basis, the coefficients and the inner factors in the solver's own layout."""

    def __init__(self, X, y, rank, params):
        self.X, self.y, self.rank = X, y, rank
        vars(self).update(params)

    def J(self, W, H, inner):
        return norm(self.X - W @ H) ** 2 + self.penalty(W, H, inner)

    def penalty(self, W, H, inner):
        return 0


class Nmf(Plain):
    def penalty(self, W, H, inner):
        (m, r), n = W.shape, H.shape[1]
        return self.l1 * (n / (r * m**0.5) * W.sum() + H.sum()) + self.l2 * (n / r * norm(W) ** 2 + norm(H) ** 2)

    def step(self, W, H, inner):
        (m, r), n = W.shape, H.shape[1]
        W = W * (self.X @ H.T) / (W @ H @ H.T + n / r * (self.l1 / (2 * m**0.5) + self.l2 * W))
        W = unit(W) if self.l1 else W
        return W, H * (W.T @ self.X) / (W.T @ W @ H + self.l1 / 2 + self.l2 * H)


class MinVol(Plain):
    @property
    def weight(self):
        values = np.linalg.svd(self.X - self.X.mean(axis=1, keepdims=True), compute_uv=False)
        return self.lam * min(values[self.rank - 1] ** 2, values[0] ** 2 / 20)

    def penalty(self, W, H, inner):
        return self.weight * np.log(np.linalg.det(np.eye(self.rank) + W.T @ W / self.delta))

    def step(self, W, H, inner):
        Y = self.weight * np.linalg.inv(W.T @ W + self.delta * np.eye(self.rank))
        W = W * (self.X @ H.T + W @ plus(-Y)) / (W @ H @ H.T + W @ plus(Y))
        pull, push = W.T @ self.X, W.T @ W @ H
        H = H * (pull + (H * push).sum(axis=0)) / (push + (H * pull).sum(axis=0))
        return W, H / H.sum(axis=0)


class Gnmf(Plain):
    def penalty(self, W, H, inner):
        return self.lam * smoothness(H, knn(self.X, self.neighbours))

    def step(self, W, H, inner):
        S = knn(self.X, self.neighbours)
        W = W * (self.X @ H.T) / (W @ H @ H.T)
        return W, H * (W.T @ self.X + self.lam * H @ S) / (W.T @ W @ H + self.lam * H @ degrees(S))


class Ndmf(Plain):
    def penalty(self, W, H, inner):
        within, between = scatters(H, self.y)
        return self.beta * np.trace(W @ (within - between) @ W.T)

    def matrices(self):
        y, n = self.y, len(self.y)
        P = (y[:, None] == y) / np.bincount(y)[y]
        return 2 * self.beta * P, (1 + self.beta) * np.eye(n) + self.beta / n

    def step(self, W, H, inner):
        P, G = self.matrices()
        W = W * (self.X @ H.T + W @ H @ P @ H.T) / (W @ H @ G @ H.T)
        return W, H * (W.T @ self.X + W.T @ W @ H @ P) / (W.T @ W @ H @ G)


class Dsnmf(Ndmf):
    def sparsity(self, H):
        return norm(H, axis=1).sum(), H / (2 * norm(H, axis=1, keepdims=True) + 1e-300)

    def weighted_scatters(self):
        within, between = scatters(self.X, self.y)
        weight = self.beta * np.linalg.svd(self.X)[1][self.rank - 1] ** 2 / np.linalg.eigvalsh(between)[-1]
        return weight * within, weight * between

    def penalty(self, W, H, inner):
        within, between = self.weighted_scatters()
        fisher = np.trace(W.T @ (within - between) @ W) if self.scatter == "data" else super().penalty(W, H, inner)
        return self.lam * smoothness(H, knn(self.X, self.neighbours, self.y)) + fisher + self.mu * self.sparsity(H)[0]

    def step(self, W, H, inner):
        X, S, (within, between), (P, G) = (
            self.X,
            knn(self.X, self.neighbours, self.y),
            self.weighted_scatters(),
            self.matrices(),
        )
        if self.scatter == "data":
            P, G = 0 * P, np.eye(len(G))
        else:
            within, between = 0 * within, 0 * between
        W = unit(
            W
            * (X @ H.T + W @ H @ P @ H.T + (plus(-within) + plus(between)) @ W)
            / (W @ H @ G @ H.T + (plus(within) + plus(-between)) @ W)
        )
        top = W.T @ X + W.T @ W @ H @ P + self.lam * H @ S
        return W, H * top / (W.T @ W @ H @ G + self.lam * H @ degrees(S) + self.mu * self.sparsity(H)[1])


class DsnmfL1(Dsnmf):
    def sparsity(self, H):
        return H.sum(), 0.5


def on_simplex(p, c):
    """The z that sums to 1 and minimises −Σ p·log z + c·‖z‖²/2."""

    def z(lam):
        return (np.sqrt(lam**2 + 4 * c * p) - lam) / (2 * c)

    return z(brentq(lambda lam: z(lam).sum() - 1, -2 * c, 2 * p.sum())) if c else p / p.sum()


class KlNmf(Plain):
    cap = np.inf

    def J(self, W, H, inner):
        return kl(self.X, W @ H) + self.penalty(W, H, inner) + self.prices(W) @ H.sum(axis=1)

    def prices(self, W):
        return vars(self).get("l1", vars(self).get("lam", 0)) * len(W) ** 0.5 * norm(W, axis=0)

    def penalty(self, W, H, inner):
        return self.l2 * norm(H) ** 2

    def a_and_b(self, H, j):
        return 2 * self.l2, np.ones(len(H))

    def step(self, Z, H, inner):
        X = self.X
        curvatures = self.prices(Z) * H.sum(axis=1) / norm(Z, axis=0) ** 2
        Z = np.transpose([on_simplex(p, c) for p, c in zip((Z * ((X / (Z @ H)) @ H.T)).T, curvatures, strict=True)])
        p, new = H * (Z.T @ (X / (Z @ H))), H.copy()
        for j in range(H.shape[1]):
            a, b = self.a_and_b(H, j)
            for k in range(len(H)):
                root = np.roots([a, b[k] + self.prices(Z)[k], -p[k, j]]).real.max()
                new[k, j] = min(root if root > 0 else np.inf, self.cap * X[:, j].sum())
        return Z, new


class Nedmf(KlNmf):
    cap = 1

    def weights(self):
        mu, c = means(self.X, self.y), self.y.max() + 1
        variance = np.array([self.X[:, self.y == r].var(axis=1, ddof=1).sum() for r in range(c)])
        d = {(i, r): norm(mu[i] - mu[r]) ** 2 for i, r in permutations(range(c), 2)}
        w = {pair: np.exp(-value / np.mean([*d.values()])) for pair, value in d.items()}
        return (variance / variance.mean(), {pair: value / np.mean([*w.values()]) for pair, value in w.items()}, c)

    def penalty(self, W, H, inner):
        (rat, w, c), N, mu, y = self.weights(), np.bincount(self.y), means(H, self.y), self.y
        pairs = [(j, m) for j, m in permutations(range(len(y)), 2) if y[j] == y[m]]
        within = sum(rat[y[j]] / (N[y[j]] * (N[y[j]] - 1)) * norm(H[:, j] - H[:, m]) ** 2 for j, m in pairs)
        between = sum(value * norm(mu[i] - mu[r]) ** 2 for (i, r), value in w.items()) / (c * (c - 1))
        return self.gamma * within - self.delta * between

    def a_and_b(self, H, j):
        (rat, w, c), mu, r = self.weights(), means(H, self.y), self.y[j]
        N = (self.y == r).sum()
        a, apart = (4 * self.gamma * rat[r] / (N - 1), sum(w[i, r] * (mu[r] - mu[i]) for i in range(c) if i != r))
        return a, 1 - a * mu[r] - 4 * self.delta / (N * c * (c - 1)) * apart


class Dnmf(KlNmf):
    cap = 1

    def penalty(self, W, H, inner):
        within, between = scatters(H, self.y)
        return self.gamma * np.trace(within) - self.delta * np.trace(between)

    def a_and_b(self, H, j):
        mu = means(H, self.y)[self.y[j]]
        return 2 * self.gamma, 1 - 2 * self.gamma * mu - 2 * self.delta * (mu - H.mean(axis=1))


class Drnmf(Plain):
    def parts(self):
        y, c = self.y, self.y.max() + 1
        N = np.bincount(y[y >= 0])
        return (np.arange(c)[:, None] == y) * 1.0, y >= 0, N, c, self.lam2 * self.alpha * N.min() / (2 * c)

    def penalty(self, W, F, inner):
        (C, known, _, c, lam2), mu = self.parts(), means(F, self.y)
        apart = sum(norm(mu[i] - mu[r]) ** 2 for i, r in permutations(range(c), 2))
        within = np.trace(scatters(F, self.y)[0])
        return (
            self.alpha * norm((F - C)[:, known]) ** 2
            + self.lam1 * within
            - lam2 * apart
            + self.lam3 * norm(F, axis=1).sum()
        )

    def step(self, W, F, inner):
        X, (C, known, sizes, c, lam2), A, Z = self.X, self.parts(), inner[0].T, inner[1].T
        Z = Z * (X @ F.T @ A.T) / (Z @ A @ F @ F.T @ A.T)
        A = A * (Z.T @ X @ F.T) / (Z.T @ Z @ A @ F @ F.T)
        mu = np.array(means(F, self.y)).T
        M, T, N, W = mu[:, self.y], mu.sum(axis=1, keepdims=True), sizes[self.y], Z @ A
        top = W.T @ X + known * (self.alpha * C + self.lam1 * M + 2 * lam2 * c * M / N)
        bottom = W.T @ W @ F + known * ((self.alpha + self.lam1) * F + 2 * lam2 * T / N)
        return W, F * top / (bottom + self.lam3 * F / (2 * norm(F, axis=1, keepdims=True)))


class L21(Plain):
    def J(self, W, H, inner):
        return norm(self.X - W @ H, axis=0).sum()

    def step(self, W, H, inner):
        X, D = self.X, np.diag(1 / norm(self.X - W @ H, axis=0))
        W = W * (X @ D @ H.T) / (W @ H @ D @ H.T)
        return W, H * (W.T @ X @ D) / (W.T @ W @ H @ D)


class Semi(Plain):
    def codes(self, W, H):
        A, B = W.T @ self.X, W.T @ W
        return H * np.sqrt((plus(A) + plus(-B) @ H) / (plus(-A) + plus(B) @ H))

    def step(self, W, H, inner):
        W = self.X @ pinv(H)
        return W, self.codes(W, H)


class DeepSemi(Semi):
    def step(self, W, H, inner):
        Z2 = inner[0].T
        Z1 = self.X @ pinv(Z2 @ H, 1e-9)
        W = Z1 @ (pinv(Z1, 1e-9) @ self.X @ pinv(H))
        return W, self.codes(W, H)


class Dmnmf(Plain):
    def graphs(self):
        return knn(self.X, self.neighbours), knn(self.X.T, self.neighbours)

    def penalty(self, U, H, inner):
        A_V, A_U = self.graphs()
        return self.mu1 * smoothness(H, A_V) + self.mu2 * smoothness(U.T, A_U) + self.mu3 * norm(H, axis=0).sum()

    def step(self, U, H, inner):
        X, W, V, (A_V, A_U) = self.X, inner[0].T, H.T, self.graphs()
        K = X.T @ X
        W = W * (K @ V + self.mu2 * X.T @ A_U @ X @ W) / (K @ W @ V.T @ V + self.mu2 * X.T @ degrees(A_U) @ X @ W)
        M = np.diag(1 / norm(V, axis=1))
        V = (
            V
            * (2 * K @ W + 2 * self.mu1 * A_V @ V)
            / (2 * V @ W.T @ K @ W + 2 * self.mu1 * degrees(A_V) @ V + self.mu3 * M @ V)
        )
        return X @ W, V.T


class Cf(Dmnmf):
    mu1 = mu2 = mu3 = 0
    neighbours = 1


class Lwnmf(Plain):
    def Z(self, U):
        return np.array([[norm(x - u) for x in self.X.T] for u in U.T])

    def penalty(self, U, H, inner):
        B = inner[1]
        return self.lam1 * np.sum((H * self.Z(U)) ** 2) + self.lam2 * norm(H - B) ** 2 + self.lam3 * norm(B, "nuc")

    def step(self, U, H, inner):
        X, W, V, lam1, lam2 = self.X, inner[0].T, H.T, self.lam1, self.lam2
        left, values, right = np.linalg.svd(V, full_matrices=False)
        B, K = left * plus(values - self.lam3 / (2 * lam2)) @ right, X.T @ X
        W = W * (K @ (V + lam1 * V * V)) / (K @ W @ (V.T @ V + lam1 * np.diag((V * V).sum(axis=0))))
        Z = self.Z(X @ W)
        V = V * (K @ W + lam2 * plus(B)) / (V @ W.T @ K @ W + lam1 * Z.T * V * Z.T + lam2 * V + lam2 * plus(-B))
        return X @ W, V.T


def overlap(F):
    return sum(F[i] @ F[j] for i, j in permutations(range(len(F)), 2))


class Onmf(Plain):
    def weights(self):
        return (self.lam * self.X.shape[1] / self.rank**2, 0) if self.factor == "basis" else (0, self.lam)

    def penalty(self, W, H, inner):
        return self.weights()[0] * overlap(W.T) + self.weights()[1] * overlap(H)

    def step(self, W, H, inner):
        (a, b), off = self.weights(), 1 - np.eye(self.rank)
        W = unit(W * (self.X @ H.T) / (W @ H @ H.T + a * W @ off))
        return W, H * (W.T @ self.X) / (W.T @ W @ H + b * off @ H)


class Pnmf(Plain):
    def J(self, W, H, inner):
        return norm(self.X - W @ W.T @ self.X) ** 2

    def step(self, W, H, inner):
        C = self.X @ self.X.T
        W = W * 2 * (C @ W) / (W @ W.T @ C @ W + C @ W @ W.T @ W)
        W = W * np.sqrt(np.trace(W.T @ C @ W) / np.trace(W @ W.T @ C @ W @ W.T))
        return W, W.T @ self.X


class Lnmf(Plain):
    def J(self, W, H, inner):
        return kl(self.X, W @ inner[0] ** 2)

    def step(self, W, H, inner):
        (H,) = inner
        W = W * ((self.X / (W @ H)) @ H.T) / H.sum(axis=1)
        W = W / W.sum(axis=0)
        return W, np.sqrt(H * (W.T @ (self.X / (W @ H)))) ** 2


class Nsnmf(Plain):
    def J(self, W, H, inner):
        S = (1 - self.theta) * np.eye(self.rank) + self.theta / self.rank * np.ones((self.rank, self.rank))
        return norm(self.X - W @ S @ inner[0]) ** 2


class Lccf(Plain):
    def penalty(self, W, H, inner):
        return self.lam * smoothness(H, knn(self.X, self.neighbours))

    def step(self, U, H, inner):
        K, W, V, S = self.X.T @ self.X, inner[0].T, H.T, knn(self.X, self.neighbours)
        W = W * (K @ V) / (K @ W @ V.T @ V)
        lengths = np.sqrt(np.diag(W.T @ K @ W))
        W, V = W / lengths, V * lengths
        V = V * (K @ W + self.lam * S @ V) / (V @ W.T @ K @ W + self.lam * degrees(S) @ V)
        return self.X @ W, V.T


class Constrained(Plain):
    def step(self, W, H, inner):
        A = np.vstack([self.y == np.arange(self.y.max() + 1)[:, None], np.eye(len(self.y))[self.y < 0]])
        Z = H @ pinv(A)
        W = W * (self.X @ A.T @ Z.T) / (W @ Z @ A @ A.T @ Z.T)
        return W, Z * (W.T @ self.X @ A.T) / (W.T @ W @ Z @ A @ A.T) @ A


class Symnmf(Plain):
    def A(self):
        D = np.array([[norm(a - b) for a in self.X.T] for b in self.X.T])
        scales = np.sort(D)[:, self.neighbours]
        S = knn(self.X, self.neighbours) * np.exp(-(D**2) / np.outer(scales, scales))
        return S / np.sqrt(np.outer(S.sum(axis=0), S.sum(axis=0)))

    def J(self, W, H, inner):
        return norm(self.A() - inner[0].T @ inner[0]) ** 2

    def step(self, W, H, inner):
        """Its basis takes no part in the rule."""
        (H,) = inner
        return None, unit(H * (0.5 + H @ self.A() / (2 * H @ H.T @ H)))


LITERAL = {
    "onmf": Onmf,
    "pnmf": Pnmf,
    "lnmf": Lnmf,
    "sparse-nmf": Plain,
    "nsnmf": Nsnmf,
    "lccf": Lccf,
    "constrained-nmf": Constrained,
    "symnmf": Symnmf,
    "nmf": Nmf,
    "kl-nmf": KlNmf,
    "minvol-nmf": MinVol,
    "gnmf": Gnmf,
    "dsnmf": Dsnmf,
    "dsnmf-l1": DsnmfL1,
    "ndmf": Ndmf,
    "nedmf": Nedmf,
    "dnmf": Dnmf,
    "drnmf": Drnmf,
    "l21-nmf": L21,
    "semi-nmf": Semi,
    "deep-semi-nmf": DeepSemi,
    "cf": Cf,
    "dmnmf": Dmnmf,
    "lwnmf": Lwnmf,
}
