"""The truncated SVD against ARPACK and PROPACK, and PCA and kernel PCA against scikit-learn."""

from functools import partial

import numpy as np
import pytest
from scipy.sparse.linalg import svds
from sklearn.decomposition import PCA, KernelPCA

import gbssl
from benchmarks.datasets import load

ACCURACY = 1e-4


def error(values, exact):
    return np.abs(np.sort(values)[::-1] / exact - 1).max()


def loosest(solve, exact):
    """`solve` at the loosest of some tolerances that meets the accuracy, or else its tightest."""
    for tol in 0.3, 0.1, 0.01:
        if error(solve(tol=tol), exact) <= ACCURACY:
            return partial(solve, tol=tol)
    return partial(solve, tol=0)


@pytest.mark.parametrize("name", ["20newsgroups", "reuters_r8"])
def test_sparse_svd(race, name):
    A, _ = load(name)
    exact = np.sort(svds(A.astype("f8"), 100, rng=0, return_singular_vectors=False))[::-1]

    def peer(solver, tol):
        return svds(A, 100, tol=tol, solver=solver, rng=0)[1]

    def ours():
        return gbssl.svd(A, 100).s

    assert error(ours(), exact) <= ACCURACY
    race(
        f"SVD of {name}, 100 components",
        ours,
        {solver.upper(): loosest(partial(peer, solver), exact) for solver in ("arpack", "propack")},
        target=2.5,
        quality=lambda values: f"values within {error(values, exact):.0e}",
        peer_rounds=2,
    )


@pytest.mark.parametrize(("name", "offset"), [("fashion", 0), ("fashion", 1e5), ("isolet", 0)])
def test_dense_pca(race, name, offset):
    X = load(name)[0].astype("f4") + np.float32(offset)
    exact = np.linalg.eigvalsh(np.cov(X.T))[:-51:-1]

    def peer(solver):
        model = PCA(50, svd_solver=solver, random_state=0)
        model.fit_transform(X)
        return model.explained_variance_

    def ours():
        return gbssl.pca(X, 50).explained_variance

    assert error(ours(), exact) <= ACCURACY
    race(
        f"PCA of {name}{f' + {offset:,.0f}' * bool(offset)}, 50 components and their scores",
        ours,
        {f"scikit-learn {kind}": partial(peer, kind) for kind in ("covariance_eigh", "randomized")},
        target=1,
        quality=lambda variances: f"variances within {error(variances, exact):.0e}",
        rounds=5,
    )


def test_exact_kernel_pca(race):
    X = load("usps")[0][:4000].astype("f8")
    sigma = X.var(axis=0).sum() ** 0.5

    def peer(solver):
        model = KernelPCA(20, kernel="rbf", gamma=0.5 / sigma**2, eigen_solver=solver)
        return model.fit_transform(X).var(axis=0, ddof=1)

    exact = peer("arpack")
    race(
        "Exact kernel PCA of 4,000 rows of usps, 20 components",
        lambda: gbssl.kernel_pca(X, 20).explained_variance,
        {f"scikit-learn {kind}": partial(peer, kind) for kind in ("arpack", "randomized")},
        target=1,
        quality=lambda variances: f"variances within {error(variances, exact):.0e}",
    )
