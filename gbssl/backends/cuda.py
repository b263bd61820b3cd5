"""The CuPy back end. Importing this module does not import CuPy."""

import math
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from gbssl._support import install_command
from gbssl.backends import cuda_kernels, plain_select, threads
from gbssl.backends.base import Array, Backend, Found, Product, Sparse, spans

_TILE_SIDES = 1024, 16384
_BYTES_AN_ENTRY = 128  # of a tile, over a batch of tiles and all work arrays
_FOLDED_COLUMNS = 2**14
_SUM_ROWS = 1024  # the most terms in one float32 sum, which cuBLAS may add up in order
_PIECE_BYTES = 2**27  # of an upload
_FULL_PRECISION = 1  # CuPy's COMPUTE_TYPE_DEFAULT


class Library(NamedTuple):
    cupy: Any
    xp: Any
    sparse: Any


@cache
def load_cupy() -> Library:
    """CuPy's modules. Raises ImportError without CuPy, and RuntimeError without a GPU."""
    try:
        import array_api_compat.cupy
        import cupy
        import cupyx.scipy.sparse
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'backend="cupy" needs CuPy, which is not installed. Run {install_command("cuda13")}, '
            'or ".[cuda12]" for CUDA 12.',
            name=error.name,
        ) from error
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise RuntimeError(
            f'backend="cupy" needs an NVIDIA GPU and its driver, and CuPy found none ({error}). '
            'Check nvidia-smi, or use backend="numpy".'
        ) from error
    return Library(cupy, array_api_compat.cupy, cupyx.scipy.sparse)


class _Precision:
    """Keeps TF32, which would void the search's bounds, off. CuPy's switch is process-wide."""

    def __init__(self) -> None:
        self._lock, self._holders, self._users_own = threading.Lock(), 0, _FULL_PRECISION

    @contextmanager
    def held(self, core: Any) -> Iterator[bool]:
        """Yield whether this is the first holder."""
        with self._lock:
            if is_first := not self._holders:
                self._users_own = core.get_compute_type(np.float32)
                core.set_compute_type(np.float32, _FULL_PRECISION)
            self._holders += 1
        try:
            yield is_first
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    core.set_compute_type(np.float32, self._users_own)


_precision = _Precision()


class CudaBackend(Backend):
    """CuPy on one GPU."""

    name = "cupy"
    batch = 8
    cheap_flops = 2e13
    check_every = 8
    kernels: frozenset[str] = frozenset()
    """The primitives that use their CUDA kernel: those that benchmarks/gpu_check.py has cleared."""

    def __init__(self, library: Library, number: int) -> None:
        self.cupy, self.xp, self.sparse = library
        self.number = number
        self._fit_sizes()
        self._check_works()

    def __reduce__(self) -> tuple[Any, ...]:
        return gpu_backend, ()  # CuPy's arrays too come back on the current GPU

    def _fit_sizes(self) -> None:
        side = 2 ** int(math.log2(max(self.free_bytes() / _BYTES_AN_ENTRY, 1)) / 2)
        self.tile_rows = min(max(side, _TILE_SIDES[0]), _TILE_SIDES[1])
        self.chunk_elements = self.tile_rows**2 // 4

    def _check_works(self) -> None:
        """CuPy loads CUDA's libraries only on first use, and the driver can force TF32 on."""
        # cuBLAS picks its kernel by size and alignment, so the shapes include a whole tile's.
        shapes = (128, 128), (self.tile_rows, 130), (self.tile_rows // 2, 512)
        try:
            with self.session():
                is_precise = all(self._multiplies_exactly(*shape) for shape in shapes)
        except MemoryError:
            raise
        except Exception as error:  # each missing library has its own kind
            raise RuntimeError(
                f"CuPy found GPU {self.number} but cannot compute on it ({error}). Install the "
                "CUDA Toolkit, or CuPy's [ctk] extra."
            ) from error
        if not is_precise:
            raise RuntimeError(
                f"GPU {self.number} multiplies float32 at reduced precision, which would make the "
                "search inexact. Unset NVIDIA_TF32_OVERRIDE."
            )

    def _multiplies_exactly(self, side: int, depth: int) -> bool:
        fine = 1 + 2.0**-14  # TF32 rounds this to 1
        ones = self.xp.ones((side, depth), dtype=np.float32)
        identity = self.upload(scipy.sparse.eye_array(side, dtype=np.float32, format="csr"))
        return float((identity @ ((ones * fine) @ ones.T)[:, :2]).min()) == depth * fine

    def describe(self) -> str:
        model = self.cupy.cuda.runtime.getDeviceProperties(self.number)["name"].decode()
        return f"CuPy {self.cupy.__version__} on {model}, {self.free_bytes() / 2**30:.1f} GiB free"

    @contextmanager
    def session(self) -> Iterator[None]:
        """Makes this GPU the current one, turns TF32 off, and sizes tiles to the free memory."""
        with (
            self.cupy.cuda.Device(self.number),
            threads.session(),  # the host's small factorizations are fastest on one BLAS thread
            _precision.held(self.cupy._core) as is_first,
        ):
            if is_first:
                self._fit_sizes()
            try:
                yield
            except self.cupy.cuda.memory.OutOfMemoryError as error:
                raise MemoryError(
                    f"GPU {self.number} ran out of memory. {error} Free some of it, pass float32 "
                    'or fewer rows, or use backend="numpy".'
                ) from error

    def free_bytes(self) -> int:
        """The driver counts the idle memory of PyTorch's cache and of RMM's pool as used."""
        with self.cupy.cuda.Device(self.number) as device:
            if torch := sys.modules.get("torch"):
                torch.cuda.empty_cache()
            (free, total), pool = device.mem_info, self.cupy.get_default_memory_pool()
            if self.cupy.cuda.get_allocator() != pool.malloc:
                return self._largest_block(free, total)
            free, limit = free + pool.free_bytes(), pool.get_limit()
            return min(free, limit - pool.used_bytes()) if limit else free

    def _largest_block(self, free: int, size: int) -> int:
        """Ask another library's allocator for more than is `free`, which only its pool can give."""
        while (size := size * 3 // 4) > free:
            with suppress(MemoryError, RuntimeError):  # RMM's kind, and PyTorch's
                self.cupy.cuda.alloc(size)
                return size
        return free

    def adopt(self, data: Any) -> Array:
        return data if isinstance(data, self.cupy.ndarray) else self.cupy.from_dlpack(data)

    def upload(self, array: Array) -> Array:
        with self.session():
            if not scipy.sparse.issparse(array):
                return self._upload_dense(np.asarray(array))
            matrix = array.tocsr()
            data, indices, indptr = map(
                self._upload_dense, (matrix.data, matrix.indices, matrix.indptr)
            )
            return self.csr(data, indices, indptr, matrix.shape)

    def _upload_dense(self, array: np.ndarray) -> Array:
        """`asarray` stages a whole array in pinned memory, and keeps that. `set` needs none."""
        if array.nbytes <= _PIECE_BYTES:
            return self.cupy.asarray(array)
        if array.flags.fnc:
            return self._upload_dense(array.T).T
        result = self.cupy.empty(array.shape, dtype=array.dtype.newbyteorder("="))
        for rows in spans(len(array), _PIECE_BYTES // array[0].nbytes):
            result[rows].set(np.ascontiguousarray(array[rows], result.dtype))
        return result

    def download(self, array: Array) -> Array:
        return (array if self.sparse.issparse(array) else self.adopt(array)).get()

    def csr(self, data: Array, indices: Array, indptr: Array, shape: tuple[int, int]) -> Sparse:
        packed = self.xp.ascontiguousarray  # cuSPARSE is handed pointers, without strides
        return super().csr(packed(data), packed(indices), packed(indptr), shape)

    def product(self, matrix: Sparse) -> Product:
        plain = super().product(matrix)
        if "product" in self.kernels:
            return cuda_kernels.product(self.cupy, matrix, plain)
        return plain

    def sparse_product(self, left: Sparse, right: Sparse) -> Sparse:
        """In strips of rows: from about 10⁹ terms, cuSPARSE can return zeros and no error."""
        terms = self._running_terms(left, right)[left.indptr].get()
        cuts = np.searchsorted(terms, np.arange(0, terms[-1], self.chunk_elements))
        ends = sorted({0, *cuts.tolist(), left.shape[0]})
        if len(ends) <= 2:
            return super().sparse_product(left, right)
        return self.sparse.vstack([left[a:b] @ right for a, b in pairwise(ends)], format="csr")

    def inner(self, left: Array, right: Array) -> Array:
        if len(left) <= _SUM_ROWS or left.dtype == np.float64:
            return left.T @ right
        whole = len(left) - len(left) % _SUM_ROWS
        lefts, rights = (b[:whole].reshape(-1, _SUM_ROWS, b.shape[1]) for b in (left, right))
        total = (lefts.swapaxes(1, 2) @ rights).sum(axis=0, dtype=np.float64)
        return total + left[whole:].T @ right[whole:]

    def smallest(
        self, tiles: Array, rows: Array, limits: Array, ids: Array, k: int
    ) -> Iterator[Found]:
        if "smallest" not in self.kernels or k > cuda_kernels.WARP:
            return super().smallest(tiles, rows, limits, ids, k)
        each = zip(rows, tiles, plain_select.finite(self.xp, limits), ids, strict=True)
        return (
            (own, cuda_kernels.smallest(self.cupy, t, limit, i, k)) for own, t, limit, i in each
        )

    def column_dots(self, left: Array, right: Array) -> Array:
        return self._down_columns(self.xp.sum, left * right)

    def column_peaks(self, block: Array) -> Array:
        return self._down_columns(self.xp.max, self.xp.abs(block))

    def _down_columns(self, reduce: Callable[..., Array], block: Array) -> Array:
        """Lays rows side by side first: CuPy gives a few long columns only a few threads."""
        rows, width = block.shape
        fold = min(rows // 16, _FOLDED_COLUMNS // max(width, 1))
        if fold > 16:
            whole = rows - rows % fold
            partial = reduce(block[:whole].reshape(-1, fold * width), axis=0)
            block = self.xp.concatenate([partial.reshape(fold, width), block[whole:]])
        return reduce(block, axis=0)


def gpu_backend(number: int | None = None) -> CudaBackend:
    """The back end on one GPU, by default the current one. Raises unless that GPU works."""
    library = load_cupy()
    return _on_gpu(library, library.cupy.cuda.runtime.getDevice() if number is None else number)


_on_gpu = cache(CudaBackend)
