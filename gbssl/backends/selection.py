"""Choosing a back end, and moving arrays between back ends."""

from contextlib import suppress
from typing import Any

import numpy as np

from gbssl._support import check_choice
from gbssl.backends.base import Array, Backend, Sparse
from gbssl.backends.cuda import CudaBackend, gpu_backend
from gbssl.backends.host import HOST

_DLPACK_CUDA = 2, 13  # device memory, and managed memory
_UNAVAILABLE = ImportError, RuntimeError, MemoryError


def backend_of(array: Any) -> Backend:
    """The back end on which a dense or sparse array, a tensor or a linear operator lives."""
    kind = type(array)
    if issubclass(kind, np.ndarray):
        return HOST
    if hasattr(kind, "tocsr"):
        return backend_of(getattr(array, "data", None))
    if hasattr(kind, "__dlpack_device__"):
        try:
            place, number = array.__dlpack_device__()
        except TypeError:  # an Arrow array of text, or with nulls
            return HOST
        return gpu_backend(number) if place in _DLPACK_CUDA else HOST
    is_cupys = any(base.__module__.startswith("cupyx.") for base in kind.__mro__)
    return gpu_backend() if is_cupys else HOST


def choose_backend(name: str | None, home: Backend) -> Backend:
    """The back end that `backend=name` asks for, given where the input lives."""
    if name is None:
        return home
    check_choice("backend", name, ("numpy", "cupy", "auto"))
    if name == "numpy":
        return HOST
    if isinstance(home, CudaBackend):
        return home
    if name == "cupy":
        return gpu_backend()
    with suppress(*_UNAVAILABLE):
        return gpu_backend()
    return HOST


def describe_backends() -> dict[str, str]:
    """For each back end, what it runs on, or why it is unavailable."""
    try:
        gpu = f"available: {gpu_backend().describe()}"
    except _UNAVAILABLE as error:
        gpu = f"unavailable: {error}"
    with HOST.session() as threads:
        host = f"available: NumPy {np.__version__} on {threads} thread{'s' * (threads > 1)}"
    return {"numpy": host, "cupy": gpu}


def as_dense(matrix: Array | Sparse) -> Array:
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix


def to_host(array: Array) -> Array:
    return backend_of(array).download(array)


def move(array: Array, backend: Backend) -> Array:
    """`array` on `backend`; the array itself if it is already there."""
    return array if backend_of(array) is backend else backend.upload(to_host(array))
