"""Letting a worker reuse freed memory while one of our tasks runs.

Dask starts its workers with a setting that makes glibc hand every freed array back to the system.
Each temporary array then costs fresh pages, and the search and the solve take twice as long.
"""

import ctypes
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_TRIM, _MAP = -1, -3  # glibc's M_TRIM_THRESHOLD and M_MMAP_THRESHOLD
_UNSET = {_TRIM: 2**26, _MAP: 2**25}  # what glibc grows them to, left to itself
_lock, _tasks = threading.Lock(), set[object]()


@cache
def _glibc_under_dask() -> tuple[Any, dict[int, int]] | None:
    """The C library and the settings to go back to, if Dask has set them."""
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not trim.isdigit() or "MALLOC_MMAP_THRESHOLD_" in os.environ:
        return None
    is_glibc = platform.libc_ver()[0] == "glibc"
    return (ctypes.CDLL(None), {_TRIM: int(trim), _MAP: 2**17}) if is_glibc else None


def _apply(library: Any, settings: dict[int, int]) -> None:
    for setting in settings.items():
        library.mallopt(*setting)


@contextmanager
def reusing_memory() -> Iterator[None]:
    """The last task out restores Dask's settings."""
    if (found := _glibc_under_dask()) is None:
        yield
        return
    library, dasks = found
    with _lock:
        _tasks.add(token := object())
        _apply(library, _UNSET)
    try:
        yield
    finally:
        with _lock:
            _tasks.remove(token)
            if not _tasks:
                _apply(library, dasks)
                library.malloc_trim(0)
