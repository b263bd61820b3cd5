"""Products with sparse matrices on the host."""

import math
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from gbssl.backends import threads
from gbssl.backends.base import Array

_THREADED = 400_000  # multiplications below which waking a thread costs more than it saves
_MOST_TERMS = 2**23
_STRIP_BYTES = 2**19, 2**23  # of the result: to fit a core's own cache, or else the shared one
_MANY_STRIPS = 16  # each strip reads the whole block, so more of them cost more than they save
# Products before reordering the entries, which costs about three. A float32 matrix is nearly
# always in a long iteration, and a float64 one often serves only a few checks.
_PATIENCE = {4: 2, 8: 12}


class StripProduct:
    """Sparse times dense, in strips of rows, one to a thread.

    A matrix that is used often gets each strip's entries sorted by column. The product then reads
    the block from start to end instead of jumping about in it, which is several times faster once
    the block outgrows the cache. Each row still adds its terms in the same order.
    """

    def __init__(self, matrix: csr_array) -> None:
        self._matrix, self._uses = matrix, 0
        self._by_row: list[tuple[slice, csr_array]] = []
        self._by_column: list[tuple[slice, csr_array]] = []

    def __call__(
        self, block: Array, scale: float = 1.0, add: Array | None = None, spare: Array | None = None
    ) -> Array:
        block = np.ascontiguousarray(block)
        shape = self._matrix.shape[0], block.shape[1]
        result = (
            spare if spare is not None and spare.shape == shape else np.empty(shape, block.dtype)
        )

        def fill(strip: tuple[slice, csr_array]) -> None:
            rows, part = strip
            np.multiply((part @ block).reshape(result[rows].shape), scale, out=result[rows])
            if add is not None:
                result[rows] += add[rows]

        threads.parallel_map(fill, self._strips(block.shape[1]), None)
        return result

    def _strips(self, width: int) -> list[tuple[slice, csr_array]]:
        matrix = self._matrix
        if matrix.nnz * width < _THREADED:
            return [(slice(None), matrix)]
        if not self._by_row:
            result_bytes = matrix.shape[0] * max(width, 8) * matrix.dtype.itemsize
            small, large = (result_bytes / limit for limit in _STRIP_BYTES)
            count = max(min(small, _MANY_STRIPS), large)
            with threads.session() as size:
                self._by_row = _row_strips(matrix, size * math.ceil(count / size))
        self._uses += width > 1
        if width == 1 or self._uses <= _PATIENCE[matrix.dtype.itemsize]:
            return self._by_row
        if not self._by_column:
            self._by_column = threads.parallel_map(_sorted_by_column, self._by_row, None)
        return self._by_column


def dense_product(left: csr_array, right: csr_array) -> Array:
    """List every term and let `toarray` add them up, which spares finding the result's pattern."""
    terms = np.diff(right.indptr).take(left.indices)
    if terms.sum() > _MOST_TERMS:
        return (left @ right).toarray()
    met = np.flatnonzero(terms)
    listed = right[left.indices.take(met)]
    listed.data *= np.repeat(left.data.take(met), terms.take(met))
    starts = listed.indptr[np.searchsorted(met, left.indptr)]
    shape = left.shape[0], right.shape[1]
    return csr_array((listed.data, listed.indices, starts), shape=shape).toarray()


def _sorted_by_column(strip: tuple[slice, csr_array]) -> tuple[slice, csr_array]:
    return strip[0], strip[1].tocsc().tocoo(copy=False)


def _row_strips(matrix: csr_array, count: int) -> list[tuple[slice, csr_array]]:
    """Strips with about equally many entries, which share the matrix's memory."""
    cuts = np.searchsorted(matrix.indptr, np.linspace(0, matrix.nnz, count + 1)[1:-1])
    strips = []
    for start, stop in pairwise(sorted({0, *cuts.tolist(), matrix.shape[0]})):
        entries = slice(matrix.indptr[start], matrix.indptr[stop])
        strip = csr_array((stop - start, matrix.shape[1]), dtype=matrix.dtype)
        # Set by hand, because the constructor copies views of a much larger array.
        strip.data, strip.indices = matrix.data[entries], matrix.indices[entries]
        strip.indptr = matrix.indptr[start : stop + 1] - matrix.indptr[start]
        strips.append((slice(start, stop), strip))
    return strips
