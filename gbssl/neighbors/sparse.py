"""Sparse rows as points.

In text a few common words cause nearly all the work of a sparse product. Tiles multiply those
columns as a dense block, and only the rare ones as a sparse matrix.
"""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from gbssl.backends import Array, Sparse
from gbssl.neighbors.dense import rounding_share
from gbssl.neighbors.points import Points, mix

_COMMON_SHARE = 0.11  # of the rows; a sparse multiplication costs about 1 / 0.11² dense ones
_MOST_COMMON = 4096
_TRUSTED = 0.05  # of the half norms: a float64 dot product gives larger distances to 14 digits


class _Panel(NamedTuple):
    common: Array
    rare: Sparse


class SparsePoints(Points):
    def _row_lengths(self) -> Array:
        data = self.values.data.astype(np.float64) * self.scale
        scaled = self.backend.with_data(self.values, data)
        return self.backend.xp.sqrt(self.backend.squared_norms(scaled))

    def sparse(self, rows: Array | slice) -> Sparse:
        source = self._source(rows)
        block = self.values[source]
        data = block.data.astype(np.float64) * self.scale
        if self.lengths is not None:
            lengths = self.lengths[source]
            data /= self.backend.per_entry(block, self.backend.xp.where(lengths > 0, lengths, 1))
        return self.backend.with_data(block, data)

    def dense(self, rows: Array | slice, dtype: Any = np.float32) -> Array:
        if isinstance(rows, slice):
            return self.sparse(rows).toarray()
        return self.sparse(rows.reshape(-1)).toarray().reshape(*rows.shape, self.width)

    def in_columns(self, rows: slice, columns: Array) -> Array:
        return self.sparse(rows)[:, columns].toarray()

    def column_counts(self) -> Array:
        block = self.sparse(slice(None))
        return self.backend.xp.bincount(block.indices, block.data != 0, minlength=self.width)

    def dots(self, rows: slice, vector: Array) -> Array:
        return self.sparse(rows) @ vector

    @cached_property
    def _common_columns(self) -> tuple[Array, int]:
        xp = self.backend.xp
        counts = xp.bincount(self.values.indices, minlength=self.width)
        common = xp.flatnonzero(counts > _COMMON_SHARE * self.values.shape[0])
        common = common[xp.argsort(-counts[common])[:_MOST_COMMON]]
        places = xp.full(self.width, -1, dtype=np.int32)
        places[common] = xp.arange(common.shape[0], dtype=np.int32)
        return places, common.shape[0]

    def frame(self, rows: Array | slice) -> tuple[Array, int]:
        """Each column's place in the dense block, or -1, and that block's width."""
        return self._common_columns

    def panel(
        self, rows: Array | slice, frame: tuple[Array, int], *, left: bool, dtype: Any = np.float32
    ) -> _Panel:
        backend, xp = self.backend, self.backend.xp
        (places, width), block = frame, self.sparse(rows)
        squares = backend.squared_norms(block)
        terms = xp.diff(block.indptr)
        data = (block.data if left else -block.data).astype(dtype)
        place = places[block.indices]
        common = xp.zeros((block.shape[0], width + 2), dtype=dtype)
        common[backend.entry_rows(block), xp.where(place < 0, width, place)] = data
        common[:, width + left] = 1
        slack = squares * rounding_share(terms, dtype) / 2 + terms * float(np.finfo(dtype).tiny)
        common[:, width + 1 - left] = squares / 2 - slack
        kept = xp.flatnonzero(place < 0)
        starts = xp.searchsorted(kept, block.indptr.astype(kept.dtype))
        rare = backend.csr(data[kept], block.indices[kept], starts, block.shape)
        return _Panel(common, rare if left else rare.T.tocsr())

    def bounds(self, left: _Panel, right: _Panel) -> Array:
        tile = self.backend.dense_product(left.rare, right.rare)
        tile += left.common @ right.common.T
        return tile

    def _differences(self, rows: Array, base: Self, columns: Array) -> Sparse:
        repeated = self.backend.xp.arange(columns.size) // columns.shape[1]
        return base.sparse(columns.reshape(-1)) - self.sparse(rows)[repeated]

    @cached_property
    def _halves(self) -> Array:
        """|x|² / 2 for each row of `values`."""
        if self.lengths is not None:
            return (self.lengths > 0) / 2
        return self._row_lengths() ** 2 / 2

    def half_squared_distances(self, rows: Array, base: Self, columns: Array) -> Array:
        """From dot products, which are faster, except where they cancel or could overflow."""
        backend, xp = self.backend, self.backend.xp
        half_squares = xp.zeros(columns.shape)
        places = xp.arange(columns.size)
        if base.scale == 1:
            block, source = self.sparse(rows), base._source(columns)
            dots = backend.listed_dots(block, base.values, source)
            if base.lengths is not None:
                dots /= xp.maximum(base.lengths[source], 1e-300)
            halves = backend.squared_norms(block)[:, None] / 2 + base._halves[source]
            half_squares = halves - dots
            is_rough = half_squares <= _TRUSTED * halves
            if base.values is self.values:
                is_self = source == self._source(rows)[:, None]
                half_squares, is_rough = xp.where(is_self, 0, half_squares), is_rough & ~is_self
            places = xp.flatnonzero(is_rough)
        if places.shape[0]:
            pairs = rows[places // columns.shape[1]], base, columns.take(places)[:, None]
            half_squares.reshape(-1)[places] = backend.squared_norms(self._differences(*pairs)) / 2
        return half_squares

    def local_grams(self, rows: Array, base: Self, columns: Array) -> Array:
        backend, xp, k = self.backend, self.backend.xp, columns.shape[1]
        differences = self._differences(rows, base, columns)
        # With columns of its own for each neighbourhood, one product is block diagonal.
        owners = backend.entry_rows(differences).astype(np.int64) // k
        used, places = xp.unique(owners * self.width + differences.indices, return_inverse=True)
        shape = columns.size, max(used.shape[0], 1)
        apart = backend.csr(differences.data, places, differences.indptr, shape)
        blocks = backend.sparse_product(apart, apart.T.tocsr())
        grams = xp.zeros((columns.size, k), dtype=np.float64)
        grams[backend.entry_rows(blocks), blocks.indices % k] = blocks.data
        return grams.reshape(-1, k, k)

    @property
    def row_cost(self) -> int:
        return 1 + self.values.nnz // self.values.shape[0]

    def fingerprints(self, rows: Array, thorough: bool) -> Array:
        backend, xp = self.backend, self.backend.xp

        def hashes(chunk: slice) -> Array:
            block = self.sparse(rows[chunk])
            totals = mix(block.data, block.indices).cumsum()
            totals = xp.concatenate([xp.zeros(1, dtype=np.uint64), totals])
            return totals[block.indptr[1:]] - totals[block.indptr[:-1]]

        return xp.concatenate(backend.map(hashes, backend.chunks(rows.shape[0], 4 * self.row_cost)))
