"""A float32 value and a row number in one uint64, so that one sort orders by value, then row."""

from typing import Any

import numpy as np

EMPTY = np.uint64(0x7F800000_FFFFFFFF)  # infinity, and row -1
_HALF = np.uint64(32)


def pack(values: Any, rows: Any) -> Any:
    """Keys of float32 `values`, negative ones counting as zero, and non-negative `rows`."""
    keys = values.view(np.int32).clip(0, None).astype(np.uint64)
    keys <<= _HALF
    keys |= rows.astype(np.uint64)
    return keys


def values_of(keys: Any) -> Any:
    return (keys >> _HALF).astype(np.uint32).view(np.float32)


def rows_of(keys: Any) -> Any:
    return keys.astype(np.uint32).view(np.int32)


def swap(keys: Any) -> Any:
    """Keys with their halves exchanged, which sort by row."""
    return (keys << _HALF) | (keys >> _HALF)
