"""Products and orthonormal bases of tall blocks of vectors."""

from collections.abc import Callable, Sequence
from itertools import count

import numpy as np
import scipy  # loads scipy.linalg on first use

from gbssl.backends import Array, Backend, backend_of, spans, to_host

LANES = 8  # partial sums held at once


def summed(backend: Backend, term: Callable[[slice], Array], parts: Sequence[slice]) -> Array:
    """The float64 sum of `term` over `parts`, in an order that does not depend on threads."""

    def lane(own: Sequence[slice]) -> Array:
        total = term(own[0]).astype(np.float64, copy=False)
        for part in own[1:]:
            total += term(part)
        return total

    total, *others = backend.map(lane, [parts[i::LANES] for i in range(min(len(parts), LANES))])
    for other in others:
        total += other
    return total


def row_spans(block: Array, width: int) -> list[slice]:
    return spans(block.shape[0], max(backend_of(block).chunk_elements // max(width, 1), 1024))


def inner(left: Array, right: Array) -> np.ndarray:
    """`left.T @ right` in float64 on the host."""
    backend, parts = backend_of(left), row_spans(left, left.shape[1])
    return to_host(summed(backend, lambda rows: backend.inner(left[rows], right[rows]), parts))


def times(left: Array, right: Array, add: Array | None = None, out: Array | None = None) -> Array:
    """`add + left @ right`, as a new row-major array or in `out`, which may overlap `left`."""
    backend = backend_of(left)
    result = backend.xp.empty((len(left), right.shape[1]), dtype=left.dtype) if out is None else out

    def fill(rows: slice) -> None:
        if add is None:
            result[rows] = left[rows] @ right
        else:
            backend.xp.add(left[rows] @ right, add[rows], out=result[rows])

    backend.map(fill, row_spans(left, max(right.shape)))
    return result


def combine(basis: Array, weights: np.ndarray, **options: Array) -> Array:
    """`times`, for small host `weights`."""
    weights = np.ascontiguousarray(weights, dtype=basis.dtype)
    return times(basis, backend_of(basis).upload(weights), **options)


def project_out(block: Array, basis: Array | None) -> Array:
    """The part of `block` that is orthogonal to an orthonormal `basis`."""
    return block if basis is None else combine(basis, -inner(basis, block), add=block)


def random_block(
    backend: Backend, shape: tuple[int, int], dtype: np.dtype, rng: np.random.Generator
) -> Array:
    """Random columns of about unit length."""
    return backend.upload(rng.standard_normal(shape, dtype=dtype) / shape[0] ** 0.5)


def orthonormal(
    block: Array, rng: np.random.Generator, basis: Array | None = None, first: Array | None = None
) -> Array:
    """Gram-Schmidt on the columns of `block`, after those of an orthonormal `basis`.

    This is Cholesky QR, repeated until a pass changes little. Columns that add no direction of
    their own give way to random ones. `first` is the part of `basis` in which `block` mostly lies.
    """
    backend = backend_of(block)
    for attempt in count():
        block = project_out(block, first if attempt == 0 and first is not None else basis)
        gram = inner(block, block)
        factor = cholesky(gram, block.dtype)
        block = combine(block, triangular_inverse(factor))
        if attempt and is_near_identity(gram):
            break
        if attempt % 4 == 2:  # two passes have magnified whatever rounding left of each column
            own = np.minimum(np.diag(factor) ** 2, np.diag(gram))
            if (lost := np.flatnonzero(own < 0.01)).size:
                shape = block.shape[0], lost.size
                block[:, backend.upload(lost)] = random_block(backend, shape, block.dtype, rng)
    return block


def thin_svd(block: Array, rng: np.random.Generator) -> tuple[Array, np.ndarray, np.ndarray]:
    """`(U, s, Vt)` by Cholesky QR, for nearly orthogonal columns. `block` may be overwritten."""
    gram = inner(block, block)
    lengths = np.sqrt(np.diag(gram))
    if lengths.all() and is_near_identity(gram / lengths / lengths[:, None]):
        triangle = cholesky(gram, block.dtype)
        to_basis = triangular_inverse(triangle)
    else:  # the block has a lower rank, and some columns are only rounding error
        basis = orthonormal(block, rng)
        block, triangle, to_basis = basis, inner(basis, block), np.eye(len(gram))
    rotation, values, turn = np.linalg.svd(triangle)
    return combine(block, to_basis @ rotation, out=block), values, turn


def is_near_identity(gram: np.ndarray) -> bool:
    """Whether one pass of Cholesky QR leaves the columns orthonormal to rounding error."""
    return bool(np.linalg.norm(gram - np.eye(len(gram)), 1) < 0.5)


def cholesky(gram: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """An invertible upper triangle R with `R.T @ R = gram`, to the precision of `dtype`."""
    if not np.isfinite(gram).all():
        raise ValueError("A product with the matrix gave NaN or infinity.")
    lengths = np.sqrt(np.diag(gram))
    lengths[lengths == 0] = 1
    cosines = gram / lengths / lengths[:, None]
    eps, shift = float(np.finfo(dtype).eps), 0.0
    while True:
        factor, failed = scipy.linalg.lapack.dpotrf(cosines + shift * np.eye(len(gram)))
        if not failed and np.diag(factor).min() ** 2 > eps:
            return factor * lengths
        shift = 16 * max(shift, eps)


def triangular_inverse(factor: np.ndarray) -> np.ndarray:
    return scipy.linalg.lapack.dtrtri(factor)[0]
