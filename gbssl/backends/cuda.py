"""The CuPy back end. Importing this module does not import CuPy."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from gbssl._support.extras import install_command
from gbssl.backends.base import Array, Backend


class Library(NamedTuple):
    cupy: Any
    xp: Any
    sparse: Any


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


class CudaBackend(Backend):
    name = "cupy"
    tile_rows = 4096
    chunk_elements = 2**24
    cheap_flops = 1e13
    check_every = 8
    searches_trees = False

    def __init__(self, library: Library, number: int) -> None:
        self.cupy, self.xp, self.sparse = library
        self.number = number

    def describe(self) -> str:
        return f"CuPy {self.cupy.__version__} on GPU {self.number}"

    def adopt(self, data: Any) -> Array:
        return self.cupy.from_dlpack(data)

    def upload(self, array: Array) -> Array:
        if isinstance(array, np.ndarray):
            return self.cupy.asarray(array)
        return self.sparse.csr_array(array)

    def download(self, array: Array) -> Array:
        return array.get()

    def free_bytes(self) -> int:
        return self.cupy.cuda.Device(self.number).mem_info[0]

    @contextmanager
    def session(self) -> Iterator[None]:
        with self.cupy.cuda.Device(self.number):
            yield
