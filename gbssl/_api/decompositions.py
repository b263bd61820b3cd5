"""The SVD and PCA."""

from typing import Any

import numpy as np

from gbssl._api.engine import engine_for
from gbssl.decomposition import (
    MAX_ITERATIONS,
    PCA,
    SVD,
    Effort,
    Matrix,
    fit_pca,
    matrix_svd,
    operator_svd,
)


def svd(
    A: Any,
    k: int,
    *,
    tol: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
    backend: str | None = None,
    seed: int | None = 0,
) -> SVD:
    """The `k` largest singular values of a matrix, with their vectors.

    Parameters
    ----------
    A : array, sparse matrix, data frame or LinearOperator of shape (n, d)
        Sparse input stays sparse. An operator needs products with itself and its transpose.
    k : int
        At most `min(n, d)`.
    tol : float, optional
        The relative residual at which iteration stops, which bounds each value's relative distance
        from a true one. By default 1e-4 for float32 and 1e-8 for float64.
    max_iterations : int
        The most block products in one Lanczos run. A run that needs more warns.
    backend : {"numpy", "cupy", "auto"}, optional
        Where to compute; by default where `A` lives, which is where the results go.
    seed : int, optional
        Of the random start.

    Returns
    -------
    SVD
        `(U, s, Vt)`, of shapes (n, k), (k,) and (k, d). The values descend, the vectors are
        orthonormal, and the largest entry of each right vector is positive.

    Examples
    --------
    >>> U, s, Vt = svd([[3.0, 0.0], [0.0, -4.0], [0.0, 0.0]], 2)
    >>> s
    array([4., 3.])
    """
    effort = Effort(np.random.default_rng(seed), tol, max_iterations)
    if hasattr(A, "rmatmat"):
        return operator_svd(A, k, effort, backend)
    return matrix_svd(_as_matrix(A, backend, name="A"), k, effort)


def pca(
    X: Any,
    k: int | float,
    *,
    standardize: bool = False,
    whiten: bool = False,
    tol: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
    backend: str | None = None,
    seed: int | None = 0,
) -> PCA:
    """The directions in which the rows vary most.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n, d)
        Sparse input is centred implicitly, and stays sparse.
    k : int or float
        The number of components, or the share of the variance to keep, above 0 and below 1.
    standardize : bool
        Divide each column that varies by its standard deviation.
    whiten : bool
        Give each column of the scores unit variance, unless it is only rounding error.
    tol, max_iterations, backend, seed
        As in `svd`.

    Returns
    -------
    PCA
        With `scores` (n, k), `components` (k, d), `explained_variance` (k,) and `transform`.

    Examples
    --------
    >>> model = pca([[0.0, 1.0], [3.0, 5.0], [6.0, 9.0]], 1)
    >>> model.components, model.explained_variance
    (array([[0.6, 0.8]]), array([25.]))
    """
    effort = Effort(np.random.default_rng(seed), tol, max_iterations)
    return fit_pca(_as_matrix(X, backend), k, standardize, whiten, effort, _as_matrix)


def _as_matrix(X: Any, backend: str | None, name: str = "X") -> Matrix:
    engine = engine_for(X)
    return engine.matrix(engine.check(X, backend, name))
