"""Loops that Numba compiles, for the primitives that NumPy and SciPy need several passes for.

Loading them takes about half a second, so only large jobs do. They release the GIL.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import njit

from gbssl.backends.base import Array
from gbssl.backends.host_simd import (
    MASK_BITS,
    add_scaled,
    at_most,
    each_at_most,
    on_stack,
    prefetch,
    trailing_zeros,
)
from gbssl.backends.keys import EMPTY

_AHEAD = 96  # entries: about as many as are multiplied while one row comes from memory
_BINS = 1024
_WALKS = 16
_HALF = np.uint64(32)


def _kernel(function: Callable[..., Any], **options: Any) -> Any:
    try:
        return njit(function, nogil=True, cache=True, **options)
    except RuntimeError:  # no folder can be written to
        return njit(function, nogil=True, **options)


_summing_kernel = partial(_kernel, fastmath={"reassoc", "contract"})  # sums in vector lanes


@_kernel
def smallest(stored: Array, is_transposed: bool, limits: Array, ids: Array, k: int) -> Array:
    """(height, k) sorted keys for `Backend.smallest`. It lowers `limits` as the lists fill."""
    found, width = np.full((len(limits), k), EMPTY), stored.shape[1]
    bits, limit_bits = stored.view(np.int32), limits.view(np.int32)
    for line in range(len(stored)):
        for start in range(0, width, MASK_BITS):
            if start + MASK_BITS > width:
                mask = 0
                for place in range(start, width):
                    limit = limits[place if is_transposed else line]
                    mask |= (stored[line, place] <= limit) << place - start
            elif is_transposed:
                mask = each_at_most(stored, line * width + start, limits, start)
            else:
                mask = at_most(stored, line * width + start, limits[line])
            while mask:
                place = start + trailing_zeros(mask)
                row, column = (place, line) if is_transposed else (line, place)
                key = np.uint64(max(bits[line, place], 0)) << _HALF | np.uint64(ids[column])
                best = np.uint64(row)
                for rank in range(k):  # an insertion with no branch to mispredict
                    held = found[best, rank]
                    found[best, rank], key = min(held, key), max(held, key)
                limit_bits[best] = min(limit_bits[best], np.int64(found[best, k - 1] >> _HALF))
                mask &= mask - 1
    return found


@_kernel
def merge(lists: Array, limits: Array, rows: Array, new: Array) -> None:
    """`Backend.merge`, for as many sorted `new` keys a row as the lists have."""
    k, filled = lists.shape[1], np.flatnonzero(new[:, 0] != EMPTY)
    best, limit_bits = np.empty(k, np.uint64), limits.view(np.int32)
    for turn, place in enumerate(filled):
        ahead = rows[filled[min(turn + 8, len(filled) - 1)]]
        for part in range(3):
            prefetch(lists, ahead * k + (k - 1) * part // 2)
        row, old = rows[place], 0
        for rank in range(k):
            left, right = lists[row, old], new[place, rank - old]
            best[rank] = min(left, right)
            old += left <= right
        for rank in range(k):
            lists[row, rank] = best[rank]
        limit_bits[row] = min(limit_bits[row], np.int64(best[k - 1] >> _HALF))


@_kernel
def product(
    matrix: Any, panel: Array, zeros: Any, scale: float, add: Array, first: int, out: Array
) -> None:
    """`out = add + scale * (matrix @ panel)`, in as many columns from the `first` as both have.

    `zeros` is a row of the panel as a tuple, whose length is known when compiling.
    """
    (data, indices, indptr), lanes = matrix, len(zeros)
    last, count = len(indices) - 1, min(lanes, out.shape[1] - first)
    for row in range(len(out)):
        sums = on_stack(zeros)
        for entry in range(indptr[row], indptr[row + 1]):
            prefetch(panel, indices[np.uint64(min(entry + _AHEAD, last))] * lanes)
            own = np.uint64(entry)  # unsigned, which spares a check
            add_scaled(sums, zeros, data[own], panel, indices[own] * lanes)
        for lane in range(count):
            at = np.uint64(row), np.uint64(first + lane)
            out[at] = sums[lane] * scale if add is None else sums[lane] * scale + add[at]


@_kernel
def dense_product(left: Any, right: Any, out: Array) -> None:
    """Adds the product of two matrices, each given as CSR's three arrays."""
    (data, indices, indptr), (right_data, right_indices, starts) = left, right
    for row in range(len(out)):
        for entry in range(indptr[row], indptr[row + 1]):
            value, inner = data[entry], indices[entry]
            for other in range(np.uint64(starts[inner]), np.uint64(starts[inner + 1])):
                out[row, np.uint64(right_indices[other])] += value * right_data[other]


@_kernel
def listed_dots(block: Any, matrix: Any, listed: Array, dense: Array) -> Array:
    """`Backend.listed_dots`, with each row of the block in turn spread over the zeros `dense`."""
    (data, indices, indptr), (other_data, other_indices, starts) = block, matrix
    dots = np.zeros(listed.shape, data.dtype)
    for row in range(len(listed)):
        for entry in range(indptr[row], indptr[row + 1]):
            dense[indices[entry]] = data[entry]
        for other in listed[row]:
            prefetch(other_data, starts[max(other, 0)])
            prefetch(other_indices, starts[max(other, 0)])
        for place, other in enumerate(listed[row]):
            if other >= 0:
                total = dots[row, place]
                for at in range(np.uint64(starts[other]), np.uint64(starts[other + 1])):
                    total += other_data[at] * dense[np.uint64(other_indices[at])]
                dots[row, place] = total
        for entry in range(indptr[row], indptr[row + 1]):
            dense[indices[entry]] = 0
    return dots


@_kernel
def row_peaks(block: Array) -> Array:
    """`Backend.row_peaks`."""
    peaks = np.empty(len(block), block.dtype)
    for row in range(len(block)):
        peak = block[row, 0]
        for column in range(1, block.shape[1]):
            peak = np.maximum(peak, block[row, column])
        peaks[row] = peak
    return peaks


@_kernel
def centre_rows(values: Array, rows: Array, origin: Array, sign: float, out: Array) -> None:
    """`Backend.centre_rows`, for one origin."""
    width = len(origin)
    for place, row in enumerate(rows):
        ahead = rows[min(place + 12, len(rows) - 1)] * width
        for column in range(0, min(width, 128) + 15, 16):  # the cache lines where a row begins
            prefetch(values, ahead + column)
        source, target = values[row], out[place]
        for column in range(width):
            target[column] = sign * source[column] - sign * origin[column]


@_summing_kernel
def picked_product(block: Array, columns: Array, listed: Array) -> Array:
    """`Backend.picked_product`, with the matrix transposed."""
    dots = np.empty(listed.shape, block.dtype)
    for row in range(len(listed)):
        for place, other in enumerate(listed[row]):
            total = block.dtype.type(0)
            for inner in range(block.shape[1]):
                total += block[row, inner] * columns[other, inner]
            dots[row, place] = total
    return dots


@_kernel
def _below_largest(values: Array, peak: float, count: int) -> float:
    """A bound under the `count` largest positive values, from a histogram."""
    tally, scale = np.zeros(_BINS + 1, np.int32), _BINS / np.float64(peak)
    for value in values:
        tally[np.uint32(max(value, 0) * scale)] += 1
    level = _BINS
    while level and (count := count - tally[level]) > 0:
        level -= 1
    return (level - 0.01) / scale


@_kernel
def pruned_product(left: Any, right: Any, add: Any, width: int, share: float, enough: int) -> Any:
    """`Backend.pruned_product`, on and as CSR's three arrays."""
    (data, indices, indptr), (right_data, right_indices, starts) = left, right
    (add_data, add_indices, add_starts), height = add, len(indptr) - 1
    terms = len(add_data)
    for inner in indices:
        terms += starts[inner + 1] - starts[inner]
    values, columns = np.empty(terms, data.dtype), np.empty(terms + 1, np.int32)
    ends, sums = np.zeros(height + 1, np.int64), np.zeros(width, data.dtype)
    for row in range(height):
        # A column is listed while its sum is 0. If that happens twice, the second copy is 0.
        count = kept = ends[row]
        for entry in range(indptr[row], indptr[row + 1]):
            ahead = starts[indices[min(entry + 8, len(indices) - 1)]]
            prefetch(right_data, ahead)
            prefetch(right_indices, ahead)
            value, inner = data[entry], indices[entry]
            for at in range(np.uint64(starts[inner]), np.uint64(starts[inner + 1])):
                columns[np.uint64(count)] = column = np.uint32(right_indices[at])
                count += sums[column] == 0
                sums[column] += value * right_data[at]
        for own in range(add_starts[row], add_starts[row + 1]):
            columns[count] = add_indices[own]
            count += sums[add_indices[own]] == 0
            sums[add_indices[own]] += add_data[own]
        peak = data.dtype.type(0)
        for place in range(kept, count):
            column = np.uint32(columns[place])
            values[place], sums[column] = sums[column], 0
            peak = max(peak, values[place])
        least = share * peak
        if count - kept > enough and peak > 0:
            least = max(least, _below_largest(values[kept:count], peak, enough))
        for place in range(kept, count):
            value = values[place]
            values[kept], columns[kept] = value, columns[place]
            kept += value > least
        ends[row + 1] = kept
    return values[: ends[-1]].copy(), columns[: ends[-1]].copy(), ends


@_kernel
def votes(trees: Any, block: Array, classes: int) -> Array:
    """`Backend.votes`. A few rows walk a tree side by side, which hides the wait for each load."""
    roots, features, thresholds, children, codes = trees
    counts, nodes = np.zeros((len(block), classes), np.int64), np.empty(_WALKS, np.uint64)
    for start in range(0, len(block), _WALKS):
        count = min(_WALKS, len(block) - start)
        for root in roots:
            nodes[:] = root
            has_moved = True
            while has_moved:
                has_moved = False
                for walk in range(count):
                    node = nodes[walk]
                    value = block[np.uint64(start + walk), np.uint64(features[node])]
                    nodes[walk] = children[node + node + np.uint64(value > thresholds[node])]
                    has_moved |= nodes[walk] != node
            for walk in range(count):
                counts[start + walk, codes[nodes[walk]]] += 1
    return counts
