"""What algorithms may ask of a back end, with a plain version of each primitive."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, Self

import numpy as np

from gbssl._support import Progress
from gbssl.backends import keys, plain_select
from gbssl.backends.trees import Trees, votes

type Array = Any  # a NumPy or CuPy array
type Found = tuple[Array, Array]  # (m,) rows, and (m, any) keys that pad with `keys.EMPTY`


class Sparse(Protocol):
    """A SciPy or CuPy CSR array. These members tell it from a dense one."""

    data: Array
    indices: Array
    indptr: Array
    nnz: int
    shape: tuple[int, int]
    dtype: np.dtype
    T: Any

    def __getitem__(self, key: Any) -> Self: ...
    def __add__(self, other: Sparse) -> Self: ...
    def __sub__(self, other: Sparse) -> Self: ...
    def __matmul__(self, other: Any) -> Any: ...
    def maximum(self, other: Sparse) -> Self: ...
    def sorted_indices(self) -> Self: ...
    def tocsr(self) -> Self: ...
    def toarray(self) -> Array: ...


class Product(Protocol):
    """`add + scale * (matrix @ block)` for one prepared matrix, as a row-major array.

    `spare` is an earlier result that is no longer needed, and whose memory may be reused.
    """

    def __call__(
        self, block: Array, scale: float = 1.0, add: Array | None = None, spare: Array | None = None
    ) -> Array: ...


def spans(count: int, size: int) -> list[slice]:
    """Cut `range(count)` into the fewest near-equal slices of at most `size`."""
    parts = -(-count // max(size, 1))
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


class Backend(ABC):
    name: str
    xp: Any
    """The array namespace."""
    sparse: Any
    """The sparse module: SciPy's, or CuPy's copy of it."""
    tile_rows: int
    """The side of one tile of distances."""
    chunk_elements: int
    """How many elements one step of element-wise work should cover."""
    batch: int
    """How many tiles' or chunks' worth of small jobs to join in one step; 0 where none are."""
    cheap_flops: float
    """The cost of an all-pairs product that is too small to be worth avoiding."""
    check_every: int
    """How many iterations a loop runs between reading scalars back."""

    # These algorithms read values back at every step, which stalls a device. They start off.
    kd_tree: Callable[[Array], Any] | None = None
    """Builds a tree on (n, d) coordinates, with SciPy's `query` and `indices`."""
    screened_width: float = math.inf
    """From this many columns, exact search first rules out pairs in a few principal components."""
    flat_centres: float = math.inf
    """Beyond this many centres, k-means assigns rows in two levels."""
    block_cg_columns: range = range(0)
    """The numbers of right-hand sides for which block CG beats plain CG."""

    @abstractmethod
    def adopt(self, data: Any) -> Array:
        """Array-like `data` that lives on this back end as its own array, sharing memory."""

    @abstractmethod
    def upload(self, array: Array) -> Array:
        """A dense or CSR host array on this back end."""

    @abstractmethod
    def download(self, array: Array) -> Array:
        """A dense or CSR array of this back end on the host."""

    @abstractmethod
    def free_bytes(self) -> int:
        """The memory that new arrays can take."""

    @abstractmethod
    def session(self) -> AbstractContextManager[Any]:
        """The context in which a run of work on this back end belongs."""

    def require_memory(self, needed: float, work: str, advice: str) -> None:
        if needed > 2**26 and needed > (free := self.free_bytes()):
            raise MemoryError(
                f"{work} would need about {needed / 2**30:,.1f} GiB of memory, "
                f"and {free / 2**30:,.1f} GiB is free. {advice}"
            )

    def map[Item, Outcome](
        self, function: Callable[[Item], Outcome], items: Sequence[Item], label: str | None = None
    ) -> list[Outcome]:
        """`function` of each item, perhaps several at a time. `label` names the progress bar."""
        outcomes = []
        with Progress(label, len(items)) as progress:
            for item in items:
                outcomes.append(function(item))
                progress.show(len(outcomes))
        return outcomes

    def chunks(self, rows: int, width: int) -> list[slice]:
        """Row slices of a `rows` x `width` job, each the right size for one step."""
        return spans(rows, self.chunk_elements // max(width, 1))

    def csr(self, data: Array, indices: Array, indptr: Array, shape: tuple[int, int]) -> Sparse:
        index = np.int32 if max(*shape, data.shape[0]) < 2**31 else np.int64
        parts = data, indices.astype(index, copy=False), indptr.astype(index, copy=False)
        return self.sparse.csr_array(parts, shape=shape)

    def per_entry(self, matrix: Sparse, values: Array) -> Array:
        """One value a row, repeated for each stored entry of that row."""
        positions = self.xp.arange(matrix.nnz, dtype=matrix.indptr.dtype)
        return values[self.xp.searchsorted(matrix.indptr, positions, side="right") - 1]

    def entry_rows(self, matrix: Sparse) -> Array:
        return self.per_entry(matrix, self.xp.arange(matrix.shape[0], dtype=matrix.indptr.dtype))

    def with_data(self, matrix: Sparse, data: Array) -> Sparse:
        """A matrix with the same pattern and other values."""
        return self.csr(data, matrix.indices, matrix.indptr, matrix.shape)

    def row_sums(self, matrix: Sparse) -> Array:
        """In float64."""
        wide = self.with_data(matrix, matrix.data.astype(np.float64, copy=False))
        return wide @ self.xp.ones(matrix.shape[1], dtype=np.float64)

    def squared_norms(self, matrix: Array | Sparse) -> Array:
        """|x|² for each row x of a dense or CSR matrix."""
        if self.sparse.issparse(matrix):
            return self.row_sums(self.with_data(matrix, matrix.data * matrix.data))
        return self.row_dots(matrix, matrix)

    def product(self, matrix: Sparse) -> Product:
        """Prepare a CSR matrix for many products with dense blocks of its own dtype."""

        def multiply(
            block: Array, scale: float = 1.0, add: Array | None = None, spare: Array | None = None
        ) -> Array:
            result = self.xp.ascontiguousarray(matrix @ block)
            if scale != 1:
                result *= scale
            if add is not None:
                result += add
            return result

        return multiply

    def sparse_product(self, left: Sparse, right: Sparse) -> Sparse:
        """The product of two CSR matrices."""
        return (left @ right).tocsr()

    def dense_product(self, left: Sparse, right: Sparse) -> Array:
        """The product of two CSR matrices, as a row-major array. Each term is added in place."""
        xp, width = self.xp, right.shape[1]
        result = xp.zeros((left.shape[0], width), dtype=left.dtype)
        ends = self._running_terms(left, right)[1:]
        shifts = right.indptr[1:][left.indices] - ends  # from a term's number to its right entry
        starts = self.entry_rows(left).astype(np.int64) * width
        for part in self.chunks(int(ends[-1]) if left.nnz else 0, 1):
            terms = xp.arange(part.start, part.stop)
            own = xp.searchsorted(ends, terms, side="right")
            other = terms + shifts[own]
            places = starts[own] + right.indices[other]
            xp.add.at(result.reshape(-1), places, left.data[own] * right.data[other])
        return result

    def listed_dots(self, block: Sparse, matrix: Sparse, listed: Array) -> Array:
        """Each row of `block` times the rows of `matrix` that it lists; 0 for the padding of -1.

        A few rows at a time are made dense in the columns that they use, and laid end to end, so
        that one sparse product with that vector gives all their dots.
        """
        xp, width = self.xp, listed.shape[1]

        def multiply(rows: Sparse, listed: Array) -> Array:
            places = xp.zeros(rows.shape[1], dtype=np.int32)  # 0 for a column that no row here uses
            used = xp.unique(rows.indices)
            places[used], side = xp.arange(1, len(used) + 1, dtype=np.int32), len(used) + 1
            vector = xp.zeros(rows.shape[0] * side, dtype=rows.dtype)
            vector[self.entry_rows(rows) * side + places[rows.indices]] = rows.data
            pairs = xp.flatnonzero(listed >= 0)
            others = matrix[listed.take(pairs)]
            entries = places.take(others.indices)
            entries += self.per_entry(others, (pairs // width * side).astype(np.int32))
            data, shape = others.data.astype(rows.dtype, copy=False), (len(pairs), len(vector))
            dots = xp.zeros(listed.size, dtype=rows.dtype)
            dots[pairs] = self.csr(data, entries, others.indptr, shape) @ vector
            return dots.reshape(listed.shape)

        height = math.isqrt(4 * self.chunk_elements * block.shape[0] // (block.nnz + 1)) + 1
        parts = spans(block.shape[0], min(height, 2048))
        return xp.concatenate([multiply(block[part], listed[part]) for part in parts])

    def picked_product(self, block: Array | Sparse, matrix: Array, listed: Array) -> Array:
        """Of `block @ matrix`, the columns that each row lists. A column-major matrix is best."""
        return self.xp.take_along_axis(block @ matrix, listed, axis=1)

    def pruned_product(
        self, left: Sparse, right: Sparse, add: Sparse | None, share: float, enough: int
    ) -> Sparse:
        """`pruned(left @ right + add)`. Only a row's `enough` largest are sure to stay."""
        product = self.sparse_product(left, right)
        return self.pruned(product if add is None else product + add, share)

    def pruned(self, matrix: Sparse, share: float) -> Sparse:
        """The positive entries that are over a `share` of their row's largest."""
        xp = self.xp
        kept = xp.flatnonzero(matrix.data > share * self.entry_peaks(matrix))
        starts = xp.searchsorted(kept, matrix.indptr.astype(kept.dtype))
        return self.csr(matrix.data[kept], matrix.indices[kept], starts, matrix.shape)

    def entry_peaks(self, matrix: Sparse) -> Array:
        """For each stored entry, the largest in its row, or 0 if that is more."""
        peaks, rows = self.xp.zeros(matrix.shape[0], dtype=matrix.dtype), self.entry_rows(matrix)
        self.xp.maximum.at(peaks, rows, matrix.data)
        return peaks[rows]

    def _running_terms(self, left: Sparse, right: Sparse) -> Array:
        """How many terms of a product come before each entry of `left`, and the total."""
        terms = self.xp.zeros(left.nnz + 1, dtype=np.int64)
        terms[1:] = self.xp.diff(right.indptr)[left.indices]
        return terms.cumsum()

    def inner(self, left: Array, right: Array) -> Array:
        """`left.T @ right` for a chunk of rows, without the drift of a long float32 sum."""
        return left.T @ right

    def centre_rows(
        self, values: Array, rows: Array, origins: Array, sign: int, out: Array
    ) -> bool:
        """`out[..., :d] = sign * (values[rows] - origins)` in one pass, or False if it cannot."""
        return False

    def row_dots(self, left: Array, right: Array) -> Array:
        """Dot products along the last axis."""
        return (left * right).sum(axis=-1)

    def row_peaks(self, block: Array) -> Array:
        """The largest entry of each row."""
        return block.max(axis=1)

    def column_dots(self, left: Array, right: Array) -> Array:
        """The dot product of each column of `left` with the same column of `right`."""
        return (left * right).sum(axis=0)

    def column_peaks(self, block: Array) -> Array:
        """The largest magnitude in each column."""
        return self.xp.abs(block).max(axis=0)

    def add_scaled(self, base: Array, factors: Array, block: Array, out: Array) -> None:
        """`out = base + factors * block`, with one factor a column. `out` may be an operand."""
        self.xp.add(base, factors * block, out=out)

    def votes(self, trees: Trees, block: Array, classes: int) -> Array:
        """(rows, classes): how many of the trees give each row of `block` each class."""
        return votes(self.xp, trees, block, classes)

    def smallest(
        self, tiles: Array, rows: Array, limits: Array, ids: Array, k: int
    ) -> Iterator[Found]:
        """Keys that include those of the `k` smallest entries in each row of some float32 tiles.

        `tiles` is a (b, h, w) stack, perhaps with its last two axes swapped. `rows` and `limits`
        are (b, h). `ids` are (b, w), and ascend in each tile. Entries above their row's limit are
        left out. A back end with a `batch` also leaves out infinite ones, which may have any id.
        """
        return plain_select.smallest(self.xp, tiles, rows, limits, ids, k, self.chunk_elements)

    def merge(self, lists: Array, limits: Array, found: list[Found]) -> None:
        """Keep the k smallest keys in (n, k) sorted `lists`, and lower `limits` to the last."""
        rows, best = self._merged(lists, found)
        lists[rows] = best
        limits[rows] = self.xp.minimum(limits[rows], keys.values_of(best[:, -1]))

    def _merged(self, lists: Array, found: list[Found]) -> Found:
        """The rows that have `found` keys, and their k smallest now."""
        return plain_select.merged(self.xp, lists, found, self.chunk_elements)
