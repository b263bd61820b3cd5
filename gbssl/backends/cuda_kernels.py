"""Launching the CUDA kernels. CuPy checks neither their arguments' types nor their strides."""

from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from gbssl.backends.base import Array, Product, Sparse

KERNELS = frozenset({"product", "smallest"})
WARP = 32
_THREADS = 256
_LONGEST_ROW = 4096  # one thread walks a whole row, so a longer one would hold up all the others
_C_TYPES = {"float32": "float", "float64": "double"}


@cache
def _kernel(cupy: Any, file: str, name: str, *options: str) -> Any:
    return cupy.RawKernel(files(__package__).joinpath(file).read_text(), name, options)


def smallest(cupy: Any, tile: Array, limits: Array, ids: Array, k: int) -> Array:
    """(height, k) keys for `Backend.smallest`, with `k` up to `WARP`, in one pass over a tile."""
    height, width = tile.shape
    is_transposed = tile.flags.f_contiguous and not tile.flags.c_contiguous
    name = "smallest_in_columns" if is_transposed else "smallest_in_rows"
    warps = WARP if is_transposed else _THREADS // WARP
    found = cupy.empty((height, k), dtype=np.uint64)
    arguments = (
        cupy.ascontiguousarray(tile.T if is_transposed else tile, np.float32),
        cupy.ascontiguousarray(limits, np.float32),
        cupy.ascontiguousarray(ids, np.int64),
        *map(np.int32, (height, width, k)),
        found,
    )
    if height:
        _kernel(cupy, "smallest.cu", name)((-(-height // warps),), (warps * WARP,), arguments)
    return found


def product(cupy: Any, matrix: Sparse, plain: Product) -> Product:
    """`Backend.product` with no copy between layouts. `plain` takes what the kernel cannot."""
    dtype, packed = matrix.dtype, cupy.ascontiguousarray
    if not matrix.nnz or matrix.indices.dtype != np.int32 or dtype.name not in _C_TYPES:
        return plain
    if int(cupy.diff(matrix.indptr).max()) > _LONGEST_ROW:
        return plain
    kernel = _kernel(cupy, "product.cu", "product", f"-DReal={_C_TYPES[dtype.name]}")
    parts = packed(matrix.data), packed(matrix.indices), packed(matrix.indptr)

    def multiply(
        block: Array, scale: float = 1.0, add: Array | None = None, spare: Array | None = None
    ) -> Array:
        if block.dtype != dtype or block.shape[:-1] != matrix.shape[1:] or not block.size:
            return plain(block, scale, add)
        result = cupy.empty((matrix.shape[0], block.shape[1]), dtype=dtype)
        if add is not None:
            add = packed(cupy.broadcast_to(add, result.shape), dtype)
        sizes = np.int64(result.size), np.int32(block.shape[1])
        arguments = *parts, packed(block), dtype.type(scale), add, *sizes, result
        kernel((-(-result.size // _THREADS),), (_THREADS,), arguments)
        return result

    return multiply
