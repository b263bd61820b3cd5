"""Rows that are told apart by which rare columns they use, as documents are by their words."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gbssl._support import stored
from gbssl.backends import Array, Sparse
from gbssl.neighbors import Points, Rows, points_of

_RARE = 0.1  # of the rows
_EMPTY = 0.01
_FLAGS = 0.85  # of the entries in columns that are mostly zero


def are_words(sample: Points, counts: Array) -> bool:
    """Whether most entries lie in rarely used columns, or the used columns are nearly all zeros.

    Categories as 0/1 columns are rare too, so flags beside a measurement make a table. Texts have
    no such pair: where the count of one word varies widely, many others repeat now and then.
    """
    rows = len(sample)
    total, rare = float(counts.sum()), float((counts * (counts < _RARE * rows)).sum())
    if rare <= total / 2 and total >= _EMPTY * rows * int((counts > 0).sum()):
        return False
    is_full = counts > rows / 2
    if not _has_measurement(sample, sample.backend.xp.flatnonzero(is_full)):
        return True
    others = counts * ~is_full
    return bool((others * _are_flags(sample)).sum() < _FLAGS * others.sum())


def _has_measurement(sample: Points, columns: Array) -> bool:
    """Whether no one value fills half of the rows, in any of these columns."""
    if not columns.shape[0]:
        return False
    block = sample.in_columns(slice(None), columns)
    at_median = (block == sample.backend.xp.median(block, axis=0)).sum(axis=0)
    return bool((at_median < len(sample) / 2).any())


def _are_flags(sample: Points) -> Array:
    """Whether each column has one value besides zero."""
    xp, block = sample.backend.xp, sample.sparse(slice(None))
    values = block.data.astype(np.float64)
    uses, sums, squares = (
        xp.bincount(block.indices, weights=terms, minlength=sample.width)
        for terms in (values != 0, values, values**2)
    )
    return uses * squares <= sums**2 * (1 + 1e-9)


@stored("word weights", weights="d")
@dataclass(frozen=True, eq=False)
class WordWeights:
    """Square roots of the values, weighted by inverse document frequency, in rows of unit length.

    The root stops a repeated word from dominating the others. Each column's own scale is divided
    out first, so counts and TF-IDF give much the same points.
    """

    UNRELATED = 1 - 1e-9
    """|x - y|² / 2 between rows with no column in common, less rounding."""

    weights: Array | None = None
    """Without them, rows count as weighted, and only get unit length."""

    @classmethod
    def fit(cls, points: Rows) -> Self:
        xp = points.backend.xp
        uses, sums = xp.asarray(sum(points.blockwise(_usage)))
        rarity = 1 + xp.log((1 + len(points)) / (1 + uses))
        return cls(rarity * uses / xp.where(sums > 0, sums, 1))

    def apply(self, points: Points) -> Points:
        backend, xp = points.backend, points.backend.xp
        roots = points.sparse(slice(None)) if self.weights is None else _roots(points)
        data = roots.data.astype(np.float64)
        if self.weights is not None:
            data *= self.weights[roots.indices]
        lengths = xp.sqrt(backend.squared_norms(backend.with_data(roots, data)))
        data /= backend.per_entry(roots, xp.where(lengths > 0, lengths, 1))
        # At the origin, an empty row would be everybody's nearest. It gets a column of its own.
        empty = xp.flatnonzero(lengths == 0)
        starts = xp.searchsorted(empty, xp.arange(len(points) + 1))
        shape = len(points), points.width + 1
        apart = backend.csr(
            xp.ones(empty.shape[0]), xp.full(empty.shape[0], shape[1] - 1), starts, shape
        )
        values = backend.csr(data, roots.indices, roots.indptr, shape)
        return points_of(values + apart if empty.shape[0] else values)


def _usage(points: Points) -> Array:
    """How many rows use each column, and the sum of their roots."""
    xp, roots = points.backend.xp, _roots(points)
    terms = roots.data != 0, xp.abs(roots.data)
    return xp.stack([xp.bincount(roots.indices, weights=t, minlength=points.width) for t in terms])


def _roots(points: Points) -> Sparse:
    backend, xp = points.backend, points.backend.xp
    values = points.sparse(slice(None))
    data = values.data.astype(np.float64, copy=False)
    return backend.with_data(values, xp.copysign(xp.sqrt(xp.abs(data)), data))
