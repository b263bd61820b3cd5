"""The truncated singular value decomposition."""

from typing import Any, NamedTuple

import numpy as np

from gbssl.backends import Array, Backend, backend_of, choose_backend, move, to_host
from gbssl.decomposition.blocks import combine, random_block
from gbssl.decomposition.operators import External, Matrix, Operator, Tall
from gbssl.decomposition.scaling import Scaling, unit_for
from gbssl.decomposition.spectrum import (
    Effort,
    check_rank,
    fix_signs,
    gram_eigenpairs,
    warn_unless_converged,
)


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


def matrix_svd(matrix: Matrix, k: int, effort: Effort) -> SVD:
    features = matrix.features
    unit = float(unit_for(features.peak, features.dtype))
    with features.backend.session():
        return _truncated_svd(matrix.scaled(Scaling(unit)), unit, k, effort, features.home)


def operator_svd(A: Any, k: int, effort: Effort, backend: str | None) -> SVD:
    home = backend_of(A)
    target = choose_backend(backend, home)
    with target.session():
        return _truncated_svd(*_scaled_operator(A, target, effort.rng), k, effort, home)


def _truncated_svd(matrix: Tall, unit: float, k: int, effort: Effort, home: Backend) -> SVD:
    """The SVD of `matrix / unit`: the short vectors from the Gram matrix, then the long ones."""
    k, tall = check_rank(k, matrix.shape), matrix.upright()
    tall.require_room(k)
    if 2 * k > tall.shape[0] and (whole := tall.whole()) is not None:  # most of a squarish matrix
        long, values, turn = tall.backend.xp.linalg.svd(whole, full_matrices=False)
        long, short, converged = long[:, :k].copy(), turn[:k].T.copy(), True
        values = np.abs(to_host(values[:k]).astype(np.float64))
    else:
        pairs = gram_eigenpairs(tall, k, effort)
        warn_unless_converged(pairs)
        long, values, turn = tall.image_svd(pairs.vectors, effort.rng)
        short, converged = combine(pairs.vectors, turn.T), pairs.converged
    left, right = (long, short) if tall is matrix else (short, long)
    left *= fix_signs(right)
    s = in_users_units(values, unit, matrix.dtype)
    result = SVD(move(left, home), home.upload(s), move(right, home).T)
    total, kept = matrix.energy(), float(values @ values)
    result.converged = converged
    result.energy = None if total is None else kept / total if kept < total else 1.0
    return result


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
