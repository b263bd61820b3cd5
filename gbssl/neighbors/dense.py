"""Dense rows as points."""

import math
from collections.abc import Callable
from functools import reduce
from operator import iadd
from typing import Any, Self

import numpy as np

from gbssl.backends import Array, Sparse, backend_of, spans
from gbssl.neighbors.points import Points, Rows, mix

_FRAME_ROWS = 15
_STRIDE = 2_654_435_761  # a large prime, so that the sample follows no period in the data
_QUICK_COLUMNS = 12
_PART = 1024  # columns; a longer sum is added in parts, so that its rounding bound stays tight


def rounding_share(terms: Any, dtype: Any) -> Any:
    """The most that rounding adds to a sum of `terms` products, as a share of the half norms."""
    return (terms + 8) * float(np.finfo(dtype).eps)


def _in_parts(partial_sum: Callable[[slice], Array], width: int) -> Array:
    return reduce(iadd, map(partial_sum, spans(width, _PART + 2)))  # a panel has two more columns


def _squares(block: Array) -> Array:
    dots = backend_of(block).row_dots
    return _in_parts(lambda part: dots(block[..., part], block[..., part]), block.shape[-1])


def rough_median(points: Rows, rows: Array | slice = slice(None), lengths: Array = None) -> Array:
    """Each column's median over a few of the rows: a centre that outliers do not move.

    A (b, m) stack of `rows` gives b centres; `lengths` (b, 1) leaves out its padding.
    """
    xp = points.backend.xp
    rows = xp.arange(*rows.indices(len(points))) if isinstance(rows, slice) else rows
    places = xp.arange(1, _FRAME_ROWS + 1) * _STRIDE
    if lengths is None:
        few = points.gather(rows[..., places % rows.shape[-1]])
    else:
        few = points.gather(xp.take_along_axis(rows, places % lengths, axis=1))
    sample = few.dense(slice(None)).swapaxes(-1, -2).copy()
    sample.sort(axis=-1)
    return sample[..., _FRAME_ROWS // 2].copy()


class DensePoints(Points):
    def _scaled(self, source: Array | slice, dtype: Any) -> Array:
        # `take` is faster than indexing, but copies a whole array that is strided or unaligned.
        flags = self.values.flags
        is_plain = flags.c_contiguous and getattr(flags, "aligned", True)
        is_plain &= not isinstance(source, slice)
        block = self.values.take(source, axis=0) if is_plain else self.values[source]
        if self.scale != 1:
            return block.astype(np.float64) * self.scale
        return block.astype(np.promote_types(block.dtype, dtype), copy=False)

    def _row_lengths(self) -> Array:
        xp = self.backend.xp

        def lengths(rows: slice) -> Array:
            block = self._scaled(rows, np.float64)
            return xp.sqrt(self.backend.row_dots(block, block))

        return xp.concatenate(self.backend.map(lengths, self.backend.chunks(*self.values.shape)))

    def dense(self, rows: Array | slice, dtype: Any = np.float32) -> Array:
        source = self._source(rows)
        block = self._scaled(source, dtype)
        if self.lengths is None:
            return block
        lengths = self.lengths[source].astype(block.dtype)
        return block / self.backend.xp.where(lengths > 0, lengths, 1)[..., None]

    def _chunkwise(self, function: Callable[[Array], Any]) -> list[Any]:
        chunks = self.backend.chunks(len(self), self.width)
        return self.backend.map(lambda rows: function(self.dense(rows)), chunks)

    def sparse(self, rows: Array | slice) -> Sparse:
        sparse, some = self.backend.sparse, self.subset(self.backend.xp.arange(len(self))[rows])
        return sparse.vstack(some._chunkwise(sparse.csr_array), format="csr")

    def in_columns(self, rows: slice, columns: Array) -> Array:
        block = self.dense(rows)
        return block if columns.shape[0] == self.width else block.take(columns, axis=1)

    def column_counts(self) -> Array:
        return sum(self._chunkwise(lambda block: (block != 0).sum(axis=0)))

    def dots(self, rows: slice, vector: Array) -> Array:
        return self.backend.row_dots(self.dense(rows, np.float64), vector)

    def frame(self, rows: Array | slice) -> Array:
        """An origin among the rows: the nearer it is, the less a product cancels."""
        return rough_median(self, rows)

    def panel(
        self, rows: Array | slice, frame: Array, *, left: bool, dtype: Any = np.float32
    ) -> Array:
        panel, halves = self.plain_panel(rows, frame, left=left, dtype=dtype)
        underflow = self.width * float(np.finfo(dtype).tiny)
        slack = (
            halves * rounding_share(min(self.width, _PART) + self.width // _PART, dtype) + underflow
        )
        if self.lengths is not None:  # dividing by the length rounded too
            slack += 6 * float(np.finfo(dtype).eps) * self.backend.xp.sqrt(halves)
        panel[:, -1 - left] -= slack
        return panel

    def plain_panel(
        self, rows: Array | slice, frame: Array, *, left: bool, dtype: Any = np.float32
    ) -> tuple[Array, Array]:
        """Rows [x, |x|²/2, 1] or [-y, 1, |y|²/2], whose product is |x - y|²/2; and the |x|²/2.

        A (b, m) stack of `rows` takes b frames.
        """
        backend, xp = self.backend, self.backend.xp
        rows = xp.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        panel = xp.empty((*rows.shape, self.width + 2), dtype=dtype)
        halves, frame = xp.empty(rows.shape, dtype=dtype), frame[..., None, :]
        step_width = 2 * self.width * math.prod(rows.shape[:-1])
        for part in backend.chunks(rows.shape[-1], step_width):  # each stays in the cache
            self._centre(rows[..., part], frame, 1 if left else -1, panel[..., part, :])
            halves[..., part] = _squares(panel[..., part, :-2])
        halves /= 2
        panel[..., -2 + left], panel[..., -1 - left] = 1, halves
        return panel, halves

    def _centre(self, rows: Array, frame: Array, sign: int, out: Array) -> None:
        backend, is_stored = self.backend, self.scale == 1 and self.lengths is None
        if not (
            is_stored and backend.centre_rows(self.values, self._source(rows), frame, sign, out)
        ):
            pair = self.dense(rows, out.dtype), frame
            backend.xp.subtract(*pair[::sign], out=out[..., :-2])

    def bounds(self, left: Array, right: Array) -> Array:
        return _in_parts(lambda part: left[:, part] @ right[:, part].T, left.shape[1])

    def _differences(self, rows: Array, base: Self, columns: Array) -> Array:
        differences = base.dense(columns, np.float64)  # a copy, because `columns` is an index array
        differences -= self.dense(rows, np.float64)[:, None, :]
        return differences

    def half_squared_distances(self, rows: Array, base: Self, columns: Array) -> Array:
        differences = self._differences(rows, base, columns)
        return self.backend.row_dots(differences, differences) / 2

    def local_grams(self, rows: Array, base: Self, columns: Array) -> Array:
        differences = self._differences(rows, base, columns)
        return differences @ differences.transpose(0, 2, 1)

    def fingerprints(self, rows: Array, thorough: bool) -> Array:
        xp = self.backend.xp
        step = 1 if thorough else max(self.width // _QUICK_COLUMNS, 1)
        values = self.values[:, step // 2 :: step]
        positions = xp.arange(values.shape[1])

        def hashes(chunk: slice) -> Array:
            source = self._source(rows[chunk])
            block = values[source]
            if self.lengths is not None:  # parallel rows are equal under the cosine metric
                block = block.astype(np.float64) * self.scale / self.lengths[source][:, None]
            return mix(block, positions).sum(axis=1)

        chunks = self.backend.chunks(rows.shape[0], 4 * values.shape[1])
        return xp.concatenate(self.backend.map(hashes, chunks))
