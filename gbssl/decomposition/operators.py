"""The matrix to decompose, as the few products that the algorithms ask of it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from operator import iadd
from typing import Any, Protocol

import numpy as np

from gbssl.backends import Array, Backend, Product, Sparse, backend_of, move, spans, to_host
from gbssl.decomposition.blocks import LANES, inner, project_out, summed, thin_svd
from gbssl.decomposition.lanczos import as_matrix, iterates, require_room
from gbssl.decomposition.scaling import Moments, Scaling, column_moments, column_sums, tile_scaler
from gbssl.inputs import FeatureInfo, Features, as_array

_LONG_SUM = 2**14  # terms: sparse products add them one by one, and in float32 the sum drifts


class Tall(ABC):
    """An (n, d) matrix A as seen from its columns: nothing of length n goes in.

    Each product is formed from blocks of rows, so the rows may live on other machines.
    """

    shape: tuple[int, int]
    dtype: np.dtype
    backend: Backend

    @abstractmethod
    def apply(self, block: Array) -> Array:
        """`A @ block` for a (d, b) block, as a new array."""

    @abstractmethod
    def gram_product(self, block: Array) -> Array:
        """`A.T @ (A @ block)` for a (d, b) block."""

    @abstractmethod
    def image_svd(self, right: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """The thin SVD `(U, s, Vt)` of `A @ right`, with `s` and `Vt` on the host."""

    def gram(self, known: Array | None = None) -> np.ndarray:
        """`A.T @ A` in float64 on the host, once orthonormal `known` (d, j) has left the rows."""
        return as_matrix(self.deflated(known), self.shape[1], self.backend, self.dtype)

    def prefers_gram(self, k: int) -> bool:
        """Whether forming `gram` costs less than iterating for `k` components."""
        return not iterates(self.shape[1], k)

    def deflated(self, known: Array | None) -> Callable[[Array], Array]:
        return lambda block: project_out(self.gram_product(project_out(block, known)), known)

    def upright(self) -> Tall:
        """The transpose where it has fewer columns and is at hand; otherwise the matrix itself."""
        return self

    def require_room(self, k: int) -> None:
        require_room(self.backend, self.shape[1], k, self.dtype)

    def whole(self) -> Array | None:
        """The matrix as one dense array, never to be written to; None unless it came as one."""
        return None

    def energy(self) -> float | None:
        """The sum of the squared entries, where it is known."""
        return None


class Operator(Tall):
    """A matrix whose rows are at hand."""

    @abstractmethod
    def transposed(self) -> Operator: ...

    def upright(self) -> Tall:
        return self.transposed() if self.shape[0] < self.shape[1] else self

    def require_room(self, k: int) -> None:
        require_room(self.backend, self.shape[1], k, self.dtype, rows=self.shape[0])

    def image_svd(self, right: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        return thin_svd(self.apply(right), rng)


class Matrix(Protocol):
    """Checked features as the SVD and PCA read them, here or in Dask's row blocks."""

    @property
    def features(self) -> FeatureInfo: ...

    def moments(self, each_column: bool) -> Moments: ...

    def scaled(self, scaling: Scaling, dtype: np.dtype | None = None) -> Tall:
        """The scaled features, with no dense copy; by default in their own precision."""


@dataclass(frozen=True)
class LocalMatrix:
    features: Features

    def moments(self, each_column: bool) -> Moments:
        return column_moments(self.features, each_column)

    def scaled(self, scaling: Scaling, dtype: np.dtype | None = None) -> Tall:
        features = self.features
        dtype = features.dtype if dtype is None else dtype
        if features.is_sparse:
            return _scaled_sparse(features, scaling, dtype)
        return _Dense(features.values, tile_scaler(scaling, features, dtype), dtype)


class _Dense(Operator):
    def __init__(
        self, values: Array, scaled: Callable[..., Array], dtype: np.dtype, flipped: bool = False
    ) -> None:
        self._values, self._scaled, self._flipped = values, scaled, flipped
        self.shape = values.shape[::-1] if flipped else values.shape
        self.dtype, self.backend = dtype, backend_of(values)

    def _tile(self, rows: slice) -> Array:
        if self._flipped:
            return self._scaled(self._values[:, rows], rows).T
        return self._scaled(self._values[rows])

    def _spans(self, least: int = 128) -> list[slice]:
        return spans(self.shape[0], max(self.backend.chunk_elements // self.shape[1], least))

    def transposed(self) -> Operator:
        return _Dense(self._values, self._scaled, self.dtype, not self._flipped)

    def apply(self, block: Array) -> Array:
        result = self.backend.xp.empty((self.shape[0], block.shape[1]), dtype=self.dtype)

        def fill(rows: slice) -> None:
            self.backend.xp.matmul(self._tile(rows), block, out=result[rows])

        self.backend.map(fill, self._spans())
        return result

    def gram_product(self, block: Array) -> Array:
        def term(rows: slice) -> Array:
            tile = self._tile(rows)
            return self.backend.inner(tile, tile @ block)

        return summed(self.backend, term, self._spans()).astype(self.dtype, copy=False)

    def gram(self, known: Array | None = None) -> np.ndarray:
        def term(rows: slice) -> Array:
            tile = self._tile(rows)
            if known is not None:
                tile = tile - (tile @ known) @ known.T
            return self.backend.inner(tile, tile)

        count = 2 * math.ceil(self.shape[0] / 9000)  # tall tiles, shared evenly among threads
        height = max(math.ceil(self.shape[0] / count), 256)
        return to_host(summed(self.backend, term, self._spans(height)))

    def prefers_gram(self, k: int) -> bool:
        return self.shape[1] <= min(1200 + 24 * k, 4096) or super().prefers_gram(k)

    def whole(self) -> Array:
        return self._tile(slice(None))

    def energy(self) -> float:
        def term(rows: slice) -> Array:
            tile = self._tile(rows)
            return self.backend.column_dots(tile, tile)

        return float(summed(self.backend, term, self._spans()).sum())


class _Sparse(Operator):
    """`matrix - left @ right.T`, where the optional `shift = (left, right)` holds two columns."""

    def __init__(self, matrix: Sparse, shift: tuple[Array, ...] | None) -> None:
        self._matrix, self._shift = matrix, shift
        self.shape, self.dtype, self.backend = matrix.shape, matrix.dtype, backend_of(matrix)

    @cached_property
    def _rows(self) -> Sparse:
        return self._matrix.tocsr()

    @cached_property
    def _product(self) -> Product:
        return self.backend.product(self._rows)

    @cached_property
    def _other(self) -> _Sparse:
        return _Sparse(self._matrix.T, self._shift and self._shift[::-1])

    @cached_property
    def _strips(self) -> list[tuple[slice, Sparse]]:
        """Row strips with equally many entries: far more than there are columns, or no strips."""
        entries = self._matrix.nnz
        count = min(entries // max(self.backend.chunk_elements, 8 * self.shape[1]), LANES)
        if count < 2:
            return []
        shares = np.linspace(0, entries, count - count % 2 + 1)[1:-1]
        cuts = np.searchsorted(to_host(self._rows.indptr), shares).tolist()
        parts = [slice(*ends) for ends in pairwise([0, *cuts, self.shape[0]])]
        return [(rows, self._rows[rows]) for rows in parts]

    @cached_property
    def _widened(self) -> _Sparse | None:
        """This matrix in float64, where sums down its columns would be long, or would cancel."""
        if self.dtype == np.float64 or not (self._shift or self._has_long_column()):
            return None
        matrix = self.backend.with_data(self._rows, self._rows.data.astype(np.float64))
        return _Sparse(matrix, self._shift and tuple(v.astype(np.float64) for v in self._shift))

    def _has_long_column(self) -> bool:
        if min(self.shape[0], self._matrix.nnz) <= _LONG_SUM:
            return False
        return int(self.backend.xp.bincount(self._rows.indices).max()) > _LONG_SUM

    def transposed(self) -> Operator:
        return self._other

    def apply(self, block: Array) -> Array:
        return self._shifted(self._product(block), block)

    def _shifted(self, image: Array, block: Array, rows: slice = slice(None)) -> Array:
        if self._shift:
            left, right = self._shift
            image -= left[rows] * (right.T @ block)
        return image

    def gram_product(self, block: Array) -> Array:
        def there_and_back(strip: tuple[slice, Sparse]) -> Array:
            # Both products jump about only in (d, b) blocks, which stay in the cache.
            rows, part = strip
            image = self._shifted(part @ block, block, rows)
            back = part.T @ image
            if self._shift:
                left, right = self._shift
                back -= right * (left[rows].T @ image)
            return back

        if self._widened:
            return self._widened.gram_product(block.astype(np.float64)).astype(self.dtype)
        if not self._strips:
            return self._other.apply(self.apply(block))
        return reduce(iadd, self.backend.map(there_and_back, self._strips))

    def energy(self) -> float | None:
        if self._shift:
            return None
        data = self._matrix.data[:, None]
        return float(inner(data, data)[0, 0]) if len(data) else 0.0


def _scaled_sparse(features: Features, scaling: Scaling, dtype: np.dtype) -> Operator:
    backend, matrix, n = features.backend, features.values, features.shape[0]
    shift = None
    if np.any(scaling.origin):
        # A column without zeros may lie far from the origin, and can be centred where it is stored.
        full = column_sums(matrix, backend.xp.ones(matrix.nnz, dtype=np.float64)) == n
        implied = ~full * (scaling.origin + scaling.remainder) * scaling.factor
        shift = backend.xp.ones((n, 1), dtype=dtype), backend.upload(implied.astype(dtype)[:, None])
        scaling = replace(scaling, origin=full * scaling.origin, remainder=full * scaling.remainder)
    data = tile_scaler(scaling, features, dtype)(matrix.data, matrix.indices)
    return _Sparse(backend.with_data(matrix, data), shift)


class External(Operator):
    """The user's linear operator, times `unit`. It is handed arrays of its own back end."""

    def __init__(
        self, operator: Any, backend: Backend, unit: float = 1.0, flipped: bool = False
    ) -> None:
        self._operator, self._unit, self._flipped = operator, unit, flipped
        self.shape = operator.shape[::-1] if flipped else operator.shape
        self.dtype = np.dtype(np.float32 if operator.dtype == np.float32 else np.float64)
        self.backend = backend

    def transposed(self) -> Operator:
        return External(self._operator, self.backend, self._unit, not self._flipped)

    def apply(self, block: Array) -> Array:
        multiply = self._operator.rmatmat if self._flipped else self._operator.matmat
        result = move(as_array(multiply(move(block, backend_of(self._operator)))), self.backend)
        return (result * self._unit).astype(self.dtype, copy=False)

    def gram_product(self, block: Array) -> Array:
        return self.transposed().apply(self.apply(block))
