"""The truncated singular value decomposition."""

from typing import Any, NamedTuple

import numpy as np

from gbssl.backends import Array, Backend, backend_of, choose_backend, move, to_host
from gbssl.decomposition.blocks import (
    cholesky,
    combine,
    inner,
    is_near_identity,
    orthonormal,
    random_block,
    triangular_inverse,
)
from gbssl.decomposition.lanczos import MAX_ITERATIONS, require_room
from gbssl.decomposition.operators import External, Operator, as_operator
from gbssl.decomposition.scaling import Scaling, unit_for
from gbssl.decomposition.spectrum import (
    Effort,
    check_rank,
    fix_signs,
    gram_eigenpairs,
    warn_unless_converged,
)
from gbssl.inputs import as_features


class _Factors(NamedTuple):
    U: Array
    s: Array
    Vt: Array


class SVD(_Factors):
    """The tuple `(U, s, Vt)`, of shapes (n, k), (k,) and (k, d)."""

    converged: bool
    """Whether every triplet met the tolerance."""
    energy: float | None
    """The share of the sum of squared entries that is kept; None for a linear operator."""

    def reconstruct(self) -> Array:
        """The nearest matrix of rank k, dense (n, d)."""
        needed = len(self.U) * self.Vt.shape[1] * self.U.dtype.itemsize
        backend_of(self.U).require_memory(needed, "The dense matrix", "Keep it as its factors.")
        return self.compress_columns() @ self.Vt

    def compress_columns(self) -> Array:
        """`A @ V`, (n, k): every row, in k columns."""
        return self.U * self.s

    def compress_rows(self) -> Array:
        """`U.T @ A`, (k, d): every column, in k rows."""
        return self.s[:, None] * self.Vt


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
    home = backend_of(A)
    target = choose_backend(backend, home)
    with target.session():
        if hasattr(A, "rmatmat"):
            matrix, unit = _scaled_operator(A, target, effort.rng)
        else:
            features = as_features(A, backend, name="A")
            unit = float(unit_for(features.peak, features.dtype))
            matrix = as_operator(features, Scaling(unit))
        k = check_rank(k, matrix.shape)
        left, values, right, converged = singular_triplets(matrix, k, effort)
        total = matrix.energy()
    s = in_users_units(values, unit, matrix.dtype)
    result = SVD(move(left, home), home.upload(s), move(right, home).T)
    result.converged = converged
    result.energy = None if total is None else share_of(total, float(values @ values))
    return result


def singular_triplets(
    matrix: Operator, k: int, effort: Effort
) -> tuple[Array, np.ndarray, Array, bool]:
    """Left vectors, host values, right vectors (as columns), and whether they converged."""
    wide = matrix.shape[0] < matrix.shape[1]
    tall = matrix.transposed() if wide else matrix
    require_room(tall.backend, tall.shape[1], k, tall.dtype, rows=tall.shape[0])
    if 2 * k > tall.shape[0] and (whole := tall.whole()) is not None:  # most of a squarish matrix
        long, values, turn = tall.backend.xp.linalg.svd(whole, full_matrices=False)
        long, short, converged = long[:, :k].copy(), turn[:k].T.copy(), True
        values = np.abs(to_host(values[:k]).astype(np.float64))
    else:
        pairs = gram_eigenpairs(tall, k, effort)
        warn_unless_converged(pairs)
        long, values, short = complete_triplets(tall, pairs.vectors, effort.rng)
        converged = pairs.converged
    left, right = (short, long) if wide else (long, short)
    fix_signs(right, left)
    return left, values, right, converged


def complete_triplets(
    matrix: Operator, right: Array, rng: np.random.Generator
) -> tuple[Array, np.ndarray, Array]:
    """The SVD of `matrix` within the span of the orthonormal columns `right`."""
    image = matrix.apply(right)
    gram = inner(image, image)
    lengths = np.sqrt(np.diag(gram))
    if lengths.all() and is_near_identity(gram / lengths / lengths[:, None]):
        triangle = cholesky(gram, matrix.dtype)
        to_basis = triangular_inverse(triangle)
    else:  # the matrix has a lower rank, and some columns are only rounding error
        basis = orthonormal(image, rng)
        image, triangle, to_basis = basis, inner(basis, image), np.eye(len(gram))
    rotation, values, turn = np.linalg.svd(triangle)
    return combine(image, to_basis @ rotation, out=image), values, combine(right, turn.T)


def share_of(total: float, kept: float) -> float:
    return kept / total if kept < total else 1.0


def in_users_units(values: np.ndarray, unit: float, dtype: np.dtype) -> np.ndarray:
    """The singular values of a matrix that was multiplied by `unit`, as they were before."""
    if unit < 1 and values[0] > float(np.finfo(dtype).max) * unit:
        raise ValueError(f"The largest singular value overflows {dtype}. Scale the matrix down.")
    return (values / unit).astype(dtype)


def _scaled_operator(A: Any, backend: Backend, rng: np.random.Generator) -> tuple[Operator, float]:
    """A linear operator brought to an ordinary scale, once a probe has shown it to be sound."""
    if np.dtype(A.dtype).kind not in "biuf":
        raise ValueError(f"A must be real; its dtype is {A.dtype}.")
    if 0 in A.shape:
        raise ValueError(f"A is empty: its shape is {A.shape}.")
    given = External(A, backend)
    x, y = (random_block(backend, (size, 2), given.dtype, rng) for size in A.shape[::-1])
    forth = to_host(given.apply(x)).astype(np.float64)
    try:
        back = to_host(given.transposed().apply(y)).astype(np.float64)
    except (NotImplementedError, TypeError) as error:
        raise ValueError("A needs rmatvec or rmatmat, the product with its transpose.") from error
    if not (np.isfinite(forth).all() and np.isfinite(back).all()):
        raise ValueError("A product with A gave NaN or infinity.")
    unit = float(unit_for(np.abs(forth).max(), given.dtype))
    one, other = to_host(y).T @ (forth * unit), (back * unit).T @ to_host(x)
    if np.abs(one - other).max() > 0.01 * np.abs(one).max():
        raise ValueError("A's rmatvec is not the transpose of its matvec.")
    return External(A, backend, unit), unit
