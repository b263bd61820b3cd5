"""Rows of features as points in a Euclidean space."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Protocol, Self

import numpy as np

from gbssl.backends import Array, Backend, Sparse, backend_of


def safe_scale(peak: float) -> float:
    """A power of two that keeps squares of values up to `peak` well inside float32's range."""
    if peak == 0 or 2**-20 < peak < 2**30:
        return 1.0
    return math.ldexp(1.0, min(-math.frexp(peak)[1], 1023))


def as_distances(half_squares: Array, peak: float, metric: str) -> Array:
    """Half squared distances between points, as distances in the user's metric and units."""
    if metric == "cosine":
        return half_squares
    return backend_of(half_squares).xp.sqrt(2 * half_squares) / safe_scale(peak)


class Rows(Protocol):
    """Points wherever they lie: `Points` on one machine, or row blocks on Dask's workers."""

    backend: Backend
    """That of the arrays that go in and come out."""
    is_sparse: bool

    def __len__(self) -> int: ...

    @property
    def width(self) -> int: ...

    def subset(self, rows: Array) -> Self:
        """Some distinct, ascending rows, left where they lie."""

    def gather(self, rows: Array) -> Points:
        """A few rows in any order, brought to the caller."""

    def blockwise(self, function: Callable[..., Any], *tables: Array) -> list[Any]:
        """`function(points, *tables)` for each block, with the tables cut to its rows."""

    def with_direction(self) -> Array:
        """The rows that can have neighbours: under the cosine metric a zero row has none."""

    def fingerprints(self, rows: Array, thorough: bool) -> Array:
        """A uint64 for each row, the same for equal rows. A quick one may skip columns."""

    def are_equal(self, rows: Array, others: Array) -> Array:
        """Whether each row equals its partner, given that their thorough fingerprints do."""


class Points(ABC):
    """A view of some rows of a matrix, rescaled, and of unit length under the cosine metric.

    Nothing is converted until a tile asks for it. Searches filter with cheap lower bounds from
    `panel` and `bounds`, and settle the order with `half_squared_distances`. For unit rows,
    |x - y|² / 2 is the cosine distance.
    """

    def __init__(self, values: Array, peak: float, metric: str) -> None:
        self.values, self.peak, self.metric = values, peak, metric
        self.backend = backend_of(values)
        self.is_sparse = self.backend.sparse.issparse(values)
        self.scale = safe_scale(peak)
        self.rows: Array | None = None
        self.lengths = self._row_lengths() if metric == "cosine" else None

    def __len__(self) -> int:
        return self.values.shape[0] if self.rows is None else self.rows.shape[0]

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def row_cost(self) -> int:
        """About how many numbers one point takes."""
        return self.width

    def subset(self, rows: Array) -> Self:
        view = copy.copy(self)
        view.rows = self._source(rows)
        return view

    def own_values(self) -> Array:
        """The rows of `values` that these points are."""
        return self.values if self.rows is None else self.values[self.rows]

    def gather(self, rows: Array) -> Points:
        return self.subset(rows)

    def blockwise(self, function: Callable[..., Any], *tables: Array) -> list[Any]:
        return [function(self, *tables)]

    def with_direction(self) -> Array:
        xp = self.backend.xp
        if self.lengths is None:
            return xp.arange(len(self))
        return xp.flatnonzero(self.lengths[self._source(slice(None))] > 0)

    def are_equal(self, rows: Array, others: Array) -> Array:
        def equal(chunk: slice) -> Array:
            return self.half_squared_distances(rows[chunk], self, others[chunk, None])[:, 0] == 0

        chunks = self.backend.chunks(rows.shape[0], self.row_cost)
        return self.backend.xp.concatenate(self.backend.map(equal, chunks))

    def _source(self, rows: Array | slice) -> Any:
        """Their places in `values`: an array, or a slice if `rows` is one."""
        return rows if self.rows is None else self.rows[rows]

    @abstractmethod
    def _row_lengths(self) -> Array: ...

    @abstractmethod
    def dense(self, rows: Array | slice, dtype: Any = np.float32) -> Array:
        """The coordinates of some points, in at least `dtype`'s precision. Not to be written to."""

    @abstractmethod
    def sparse(self, rows: Array | slice) -> Sparse:
        """The coordinates of some points, as a CSR matrix."""

    def coordinates(self, rows: Array | slice, dtype: Any = np.float32) -> Array | Sparse:
        """`sparse` or `dense`, whichever way the points are stored."""
        return self.sparse(rows) if self.is_sparse else self.dense(rows, dtype)

    @abstractmethod
    def in_columns(self, rows: slice, columns: Array) -> Array:
        """`dense`, for some distinct, ascending columns."""

    @abstractmethod
    def column_counts(self) -> Array:
        """How many points are not zero in each column."""

    @abstractmethod
    def dots(self, rows: slice, vector: Array) -> Array:
        """The dot product of each of some points with `vector`, in float64."""

    @abstractmethod
    def frame(self, rows: Array | slice) -> Any:
        """What panels must share to be compared, chosen to suit these rows."""

    @abstractmethod
    def panel(self, rows: Array | slice, frame: Any, *, left: bool, dtype: Any = np.float32) -> Any:
        """Some points, prepared as the rows (`left`) or the columns of a tile."""

    @abstractmethod
    def bounds(self, left: Any, right: Any) -> Array:
        """A row-major tile of lower bounds on |x - y|² / 2, tight but for rounding."""

    @abstractmethod
    def half_squared_distances(self, rows: Array, base: Self, columns: Array) -> Array:
        """|x - y|² / 2 from each of `rows` to its row of `columns` in `base`, from differences."""

    @abstractmethod
    def local_grams(self, rows: Array, base: Self, columns: Array) -> Array:
        """(m, k, k) dot products among the differences from each row to its `columns`."""

    @abstractmethod
    def fingerprints(self, rows: Array, thorough: bool) -> Array: ...


def mix(values: Array, positions: Array) -> Array:
    """A scrambled uint64 for each float and its position, ready to be summed into a hash."""
    bits = (values.astype(np.float64) + 0.0).view(np.uint64)  # adding zero removes -0.0
    bits ^= bits >> np.uint64(32)
    salt = (positions.astype(np.uint64) * np.uint64(2) + np.uint64(1)) * _GOLDEN
    bits *= salt
    bits ^= bits >> np.uint64(29)
    return bits * _GOLDEN


_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
