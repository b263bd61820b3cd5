"""The NumPy and SciPy back end, which is the reference."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import product
from typing import Any

import array_api_compat.numpy
import numpy as np
import scipy.sparse
lazy from scipy.spatial import KDTree

from gbssl.backends import host_select, keys, threads
from gbssl.backends.base import Array, Backend, Found, Product, Sparse, spans
from gbssl.backends.host_compiled import compiled, compiled_if_due
from gbssl.backends.host_product import StripProduct
from gbssl.backends.memory import free_host_bytes
from gbssl.backends.trees import Trees

_FOLD = 64  # rows laid side by side: NumPy is slow on rows of a few elements
_INSERTED = 64  # a longer list is faster to sort than to insert into


class HostBackend(Backend):
    name = "numpy"
    xp = array_api_compat.numpy
    sparse = scipy.sparse
    tile_rows = 1024
    chunk_elements = 2**18
    batch = 0  # a step should stay in the cache
    cheap_flops = 1e11
    check_every = 1
    screened_width = 96
    flat_centres = 1500
    block_cg_columns = range(2, 65)  # wider blocks lose more in dense products than they gain

    def __reduce__(self) -> str:
        return "HOST"

    def kd_tree(self, coordinates: Array) -> Any:
        return KDTree(coordinates, leafsize=32, balanced_tree=False)

    def adopt(self, data: Any) -> Array:
        return np.asarray(data)

    def upload(self, array: Array) -> Array:
        return array

    def download(self, array: Array) -> Array:
        return array

    def free_bytes(self) -> int:
        return free_host_bytes()

    def session(self) -> AbstractContextManager[int]:
        return threads.session()

    def threaded_blas(self) -> AbstractContextManager[None]:
        return threads.threaded_blas()

    def map[Item, Outcome](
        self, function: Callable[[Item], Outcome], items: Sequence[Item], label: str | None = None
    ) -> list[Outcome]:
        return threads.parallel_map(function, items, label)

    def per_entry(self, matrix: Sparse, values: Array) -> Array:
        return np.repeat(values, np.diff(matrix.indptr))

    def product(self, matrix: Sparse) -> Product:
        return StripProduct(matrix)

    def dense_product(self, left: Sparse, right: Sparse) -> Array:
        if kernels := compiled_if_due(16 * left.shape[0] * right.shape[1]):
            result = np.zeros((left.shape[0], right.shape[1]), left.dtype)
            kernels.dense_product(_arrays(left), _arrays(right), result)
            return result
        return (left @ right).toarray()

    def listed_dots(self, block: Sparse, matrix: Sparse, listed: Array) -> Array:
        if kernels := compiled_if_due(16 * listed.size * matrix.nnz / matrix.shape[0]):
            zeros, listed = np.zeros(block.shape[1], block.dtype), listed.astype(np.intp, order="C")
            return kernels.listed_dots(_arrays(block), _arrays(matrix), listed, zeros)
        return super().listed_dots(block, matrix, listed)

    def picked_product(self, block: Array | Sparse, matrix: Array, listed: Array) -> Array:
        if not isinstance(block, np.ndarray):
            return super().picked_product(block, matrix, listed)
        arrays = map(np.ascontiguousarray, (block, matrix.T, listed))
        return compiled().picked_product(*arrays)

    def pruned_product(
        self, left: Sparse, right: Sparse, add: Sparse | None, share: float, enough: int
    ) -> Sparse:
        shape = left.shape[0], right.shape[1]
        add = self.sparse.csr_array(shape, dtype=left.dtype) if add is None else add
        arrays = map(_arrays, (left, right, add))
        data, indices, indptr = compiled().pruned_product(*arrays, shape[1], float(share), enough)
        return self.csr(data, indices, indptr, shape)

    def row_sums(self, matrix: Sparse) -> Array:
        sums, filled = np.zeros(matrix.shape[0]), np.flatnonzero(np.diff(matrix.indptr))

        def add_up(part: slice) -> None:  # in parts, so that the entries are never widened whole
            starts, stop = matrix.indptr[filled[part]], matrix.indptr[filled[part.stop - 1] + 1]
            entries = matrix.data[starts[0] : stop].astype(np.float64, copy=False)
            sums[filled[part]] = np.add.reduceat(entries, starts - starts[0])

        self.map(add_up, self.chunks(len(filled), matrix.nnz // max(len(filled), 1) // 4))
        return sums

    def centre_rows(
        self, values: Array, rows: Array, origins: Array, sign: int, out: Array
    ) -> bool:
        is_packed = values.flags.c_contiguous and values.flags.aligned and out.flags.c_contiguous
        suits = is_packed and values.dtype == origins.dtype == out.dtype == np.float32
        if not (suits and origins.size == values.shape[1] and (kernels := compiled_if_due(0))):
            return False
        places, flat = rows.astype(np.intp).ravel(), out.reshape(-1, out.shape[-1])
        kernels.centre_rows(values, places, origins.ravel(), np.float32(sign), flat)
        return True

    def row_dots(self, left: Array, right: Array) -> Array:
        return np.vecdot(left, right)

    def row_peaks(self, block: Array) -> Array:
        is_short = 0 < block.shape[1] <= _FOLD and block.dtype in (np.float32, np.float64)
        if is_short and block.flags.c_contiguous and (kernels := compiled_if_due(0)):
            return kernels.row_peaks(block)
        return block[np.arange(len(block)), block.argmax(axis=1)]  # max is slower on short rows

    def column_dots(self, left: Array, right: Array) -> Array:
        def partial(parts: list[Array]) -> Array:
            return np.einsum("ij,ij->j", *parts).reshape(-1, left.shape[1]).sum(axis=0)

        return sum(_over_pieces(partial, left, right))

    def column_peaks(self, block: Array) -> Array:
        def partial(parts: list[Array]) -> Array:
            return np.abs(parts[0]).max(axis=0).reshape(-1, block.shape[1]).max(axis=0)

        return np.max(_over_pieces(partial, block), axis=0)

    def add_scaled(self, base: Array, factors: Array, block: Array, out: Array) -> None:
        tiled = np.tile(factors, _FOLD)

        def update(parts: list[Array]) -> None:
            np.add(parts[0], tiled[: parts[1].shape[1]] * parts[1], out=parts[2])

        _over_pieces(update, base, block, out)

    def votes(self, trees: Trees, block: Array, classes: int) -> Array:
        if kernels := compiled_if_due(128 * len(block) * len(trees.roots)):
            return kernels.votes(tuple(trees), np.ascontiguousarray(block), classes)
        return super().votes(trees, block, classes)

    def smallest(
        self, tiles: Array, rows: Array, limits: Array, ids: Array, k: int
    ) -> Iterator[Found]:
        parts = (spans(size, host_select.LONGEST_SIDE) for size in tiles.shape[1:])
        for tile, down, across in product(range(len(tiles)), *parts):
            place = tile, down
            found = _smallest(tiles[place][:, across], limits[place], ids[tile, across], k)
            yield rows[place], found

    def merge(self, lists: Array, limits: Array, found: list[Found]) -> None:
        if kernels := compiled_if_due(0):
            for rows, new in found:
                kernels.merge(lists, limits, rows.astype(np.intp), np.ascontiguousarray(new))
        else:
            super().merge(lists, limits, found)

    def _merged(self, lists: Array, found: list[Found]) -> Found:
        ((rows, new),) = found  # with no batch, they come one by one, and no row comes twice
        rows = rows.take(filled := np.flatnonzero(new[:, 0] != keys.EMPTY))
        both = np.concatenate([lists.take(rows, axis=0), new.take(filled, axis=0)], axis=1)
        both.sort(axis=1)
        return rows, both[:, : lists.shape[1]]


HOST = HostBackend()


def _arrays(matrix: Sparse) -> tuple[Array, Array, Array]:
    return matrix.data, matrix.indices, matrix.indptr


def _smallest(tile: Array, limits: Array, ids: Array, k: int) -> Array:
    if k > _INSERTED or not (kernels := compiled_if_due(tile.size)):
        return host_select.smallest(tile, limits, ids, k)
    is_transposed = not tile.flags.c_contiguous
    stored = np.ascontiguousarray(tile.T if is_transposed else tile, np.float32)
    return kernels.smallest(
        stored, is_transposed, limits.astype(np.float32), ids.astype(np.intp), k
    )


def _over_pieces[Outcome](
    function: Callable[[list[Array]], Outcome], *blocks: Array
) -> list[Outcome]:
    if blocks[0].size > HostBackend.chunk_elements:
        return threads.parallel_map(function, _folded(*blocks), None)
    return [function(piece) for piece in _folded(*blocks)]


def _folded(*blocks: Array) -> list[list[Array]]:
    """Matching pieces of blocks of one shape, as views with long rows where that helps."""
    rows, width = blocks[0].shape
    if rows < 8 * _FOLD or not all(block.flags.c_contiguous for block in blocks):
        return [list(blocks)]
    whole = rows - rows % _FOLD
    step = _FOLD * max(HostBackend.chunk_elements // (_FOLD * width), 1)
    pieces = [
        [block[start : min(start + step, whole)].reshape(-1, _FOLD * width) for block in blocks]
        for start in range(0, whole, step)
    ]
    return pieces + [[block[whole:] for block in blocks]] * (whole < rows)
