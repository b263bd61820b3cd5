"""A strict stand-in for CuPy 14.2 over NumPy, on which the real CuPy back end runs without a GPU.

It refuses host arrays, implicit copies and whatever the CuPy wheel lacks, mimics the differences
that can change a result, and counts operations, syncs and transfers. It shows nothing about speed,
peak memory, races, or CUDA's own libraries.
"""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from gbssl.backends import cuda
from gbssl.backends.cuda import CudaBackend, Library
from tests.device import sparse
from tests.device.dense import Namespace, ndarray
from tests.device.machine import Device, Machine, OutOfMemoryError, machine
from tests.device.runner import RawKernel


def _malloc(size):
    """Stands for the allocator of CuPy's own pool."""


def _alloc(size):
    if size > max(machine.free, machine.cached if machine.allocator else 0):
        raise MemoryError("std::bad_alloc")


class _CuPy(Namespace):
    """The names that the back end takes from CuPy itself."""

    __version__ = "stand-in"
    ndarray, RawKernel = ndarray, RawKernel
    cuda = SimpleNamespace(
        Device=Device,
        alloc=_alloc,
        get_allocator=lambda: machine.allocator or _malloc,
        memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
        runtime=SimpleNamespace(
            getDevice=lambda: machine.current.number,
            getDeviceProperties=lambda number: {"name": b"NumPy"},
        ),
    )
    _core = SimpleNamespace(
        get_compute_type=lambda dtype: machine.compute_type,
        set_compute_type=lambda dtype, kind: setattr(machine, "compute_type", kind),
    )

    def get_default_memory_pool(self):
        empty = dict.fromkeys(["free_bytes", "used_bytes", "free_all_blocks"], lambda: 0)
        return SimpleNamespace(**empty, malloc=_malloc, get_limit=lambda: machine.pool_limit)

    def from_dlpack(self, tensor):
        return tensor.__dlpack__()


LIBRARY = Library(_CuPy(np, "cupy"), Namespace.array_api(), sparse)


@contextmanager
def installed():
    """Let backend="cupy" mean the stand-in. Kernels, which are slow here, start switched off."""
    vars(machine).update(vars(Machine()))
    with (
        patch.object(cuda, "load_cupy", lambda: LIBRARY),
        patch.object(CudaBackend, "kernels", frozenset()),
    ):
        yield machine
