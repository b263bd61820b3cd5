"""Sparse times dense on the host."""

import threading
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from gbssl.backends import threads
from gbssl.backends.base import Array, spans
from gbssl.backends.host_compiled import compiled

_THREADED = 400_000  # multiplications below which waking a thread costs more than it saves
_COMPILED = 2**20  # entries from which a solve gains about as much as loading the kernel costs
_WIDE = 32  # columns, beyond which a smaller matrix gains as much
_STRIPS = 4  # to a thread, in such a matrix
_COPIED_ROWS = 2**15
_LINE = 64  # bytes that the cache fetches at once

Strip = tuple[slice, csr_array]


class StripProduct:
    """Multiplies in strips of rows, one to a thread: with SciPy, or if large with the kernel.

    A large product mostly waits for the block's rows to come from memory. So the kernel takes the
    block in panels whose rows each lie in one cache line. It adds its terms in SciPy's order.
    """

    def __init__(self, matrix: csr_array) -> None:
        self._matrix, self._scratch = matrix, threading.local()

    def __call__(
        self, block: Array, scale: float = 1.0, add: Array | None = None, spare: Array | None = None
    ) -> Array:
        matrix, block = self._matrix, np.ascontiguousarray(block)
        shape = matrix.shape[0], block.shape[1]
        result = (
            spare if spare is not None and spare.shape == shape else np.empty(shape, block.dtype)
        )

        def fill(strip: Strip) -> None:
            rows, part = strip
            np.multiply((part @ block).reshape(result[rows].shape), scale, out=result[rows])
            if add is not None:
                result[rows] += add[rows]

        is_large = matrix.nnz * max(shape[1] / _WIDE, 1) >= _COMPILED
        if matrix.nnz * shape[1] < _THREADED:
            fill((slice(None), matrix))
        elif not is_large or shape[1] == 1 or block.dtype != matrix.dtype:
            threads.parallel_map(fill, self._strips, None)
        else:
            self._by_panels(block, scale, add, result)
        return result

    def _by_panels(self, block: Array, scale: float, add: Array | None, result: Array) -> None:
        (height, width), real = block.shape, block.dtype.type
        if height != self._matrix.shape[1]:  # the kernel checks no bounds
            raise ValueError(f"The shapes {self._matrix.shape} and {block.shape} do not match.")
        if add is not None:
            add = np.ascontiguousarray(np.broadcast_to(add, result.shape))

        def copy(columns: Array, panel: Array, rows: slice) -> None:
            panel[rows, : columns.shape[1]] = columns[rows]

        def fill(first: int, panel: Array, strip: Strip) -> None:
            (rows, part), zeros = strip, (real(0),) * panel.shape[1]
            arrays, own = (part.data, part.indices, part.indptr), None if add is None else add[rows]
            compiled().product(arrays, panel, zeros, real(scale), own, first, result[rows])

        for first in range(0, width, most := _LINE // block.itemsize):
            panel = self._panel(columns := block[:, first : first + most])
            threads.parallel_map(partial(copy, columns, panel), spans(height, _COPIED_ROWS), None)
            threads.parallel_map(partial(fill, first, panel), self._strips, None)

    def _panel(self, columns: Array) -> Array:
        """Room that starts a cache line, padded to a power of two. Each thread reuses its own."""
        height, lanes = len(columns), max(1 << (columns.shape[1] - 1).bit_length(), 4)
        if not hasattr(self._scratch, "room"):
            room = np.zeros(_LINE * (height + 1), np.uint8)
            self._scratch.room = room[-room.ctypes.data % _LINE :][: _LINE * height]
        return self._scratch.room.view(columns.dtype)[: height * lanes].reshape(height, lanes)

    @cached_property
    def _strips(self) -> list[Strip]:
        """With about equally many entries. They share the matrix's memory."""
        matrix, strips = self._matrix, []
        with threads.session() as size:
            count = size * (1 if matrix.nnz < _COMPILED else _STRIPS)
        cuts = np.searchsorted(matrix.indptr, np.linspace(0, matrix.nnz, count + 1)[1:-1])
        for start, stop in pairwise(sorted({0, *cuts.tolist(), matrix.shape[0]})):
            entries = slice(matrix.indptr[start], matrix.indptr[stop])
            strip = csr_array((stop - start, matrix.shape[1]), dtype=matrix.dtype)
            # Set by hand, because the constructor copies views of a much larger array.
            strip.data, strip.indices = matrix.data[entries], matrix.indices[entries]
            strip.indptr = matrix.indptr[start : stop + 1] - matrix.indptr[start]
            strips.append((slice(start, stop), strip))
        return strips
