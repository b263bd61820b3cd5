"""Takahashi's recurrence: the entries of the inverse on the pattern of the LDU factors.

It works on dense fronts, so that BLAS does the arithmetic, and runs on the host.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
lazy from scipy.linalg import inv

from gbssl.backends import HOST, Array, to_host
from gbssl.solvers.direct import check_affordable, system_matrix
from gbssl.solvers.fronts import Front, fronts_of, minimum_degree_order
from gbssl.solvers.system import System

_BYTES_AN_ENTRY = 32  # both triangles, and a front to work in


class _Blocks(NamedTuple):
    """A front's square block of pivots, the block below it, and the block to its right."""

    square: np.ndarray
    below: np.ndarray
    right: np.ndarray


def by_takahashi(system: System) -> Callable[[Array], Array]:
    matrix = system_matrix(system)
    check_affordable(matrix, _BYTES_AN_ENTRY)
    order = minimum_degree_order(matrix)
    matrix = matrix[order][:, order]
    fronts = fronts_of(matrix)
    entries = sum(len(front.pivots) * len(front.rows) for front in fronts)
    HOST.require_memory(_BYTES_AN_ENTRY * entries, "Takahashi's factors", 'Use solver="auto".')
    with HOST.threaded_blas():
        blocks = _factorize(matrix, fronts)
        _invert(fronts, blocks)
    for front, (square, below, right) in blocks.items():  # fronts also hold entries off the pattern
        inside, outside = np.hsplit(front.pattern(), [len(square)])
        square *= inside | inside.T
        below *= outside.T
        right *= outside

    def multiply(sources: Array) -> Array:
        given = to_host(sources)[order]
        values = np.zeros_like(given)
        for front, (square, below, right) in blocks.items():
            values[front.pivots] += square @ given[front.pivots] + right @ given[front.later]
            values[front.later] += below @ given[front.pivots]
        return system.transition.backend.upload(values[np.argsort(order)])

    return multiply


def _factorize(matrix: csr_array, fronts: list[Front]) -> dict[Front, _Blocks]:
    """For each front, the inverse of its block of D, and its blocks of L and U."""
    transposed, factors = matrix.T.tocsr(), {}
    assembling: dict[Front, np.ndarray] = {}

    def dense_of(front: Front) -> np.ndarray:
        if front not in assembling:
            dense = assembling[front] = np.zeros((len(front.rows), len(front.rows)))
            _scatter_rows(matrix, front, dense)
            _scatter_rows(transposed, front, dense.T)
        return assembling[front]

    for front in reversed(fronts):
        dense, width = dense_of(front), len(front.pivots)
        del assembling[front]
        square = inv(dense[:width, :width].T, overwrite_a=True, check_finite=False).T
        below = dense[width:, :width] @ square
        factors[front] = _Blocks(square, below, square @ dense[:width, width:])
        if front.parent:
            update = dense[width:, width:] - below @ dense[:width, width:]
            places = front.places_in_parent()
            np.add.at(dense_of(front.parent).reshape(-1), places.reshape(-1), update.reshape(-1))
    return factors


def _scatter_rows(matrix: csr_array, front: Front, dense: np.ndarray) -> None:
    """Copy the pivots' rows, from the diagonal on."""
    starts = matrix.indptr[front.pivots]
    counts = matrix.indptr[front.pivots + 1] - starts
    owners = np.repeat(np.arange(len(counts)), counts)
    entries = np.arange(len(owners)) + (starts - counts.cumsum() + counts)[owners]
    wanted = matrix.indices[entries] >= front.pivots[owners]
    owners, entries = owners[wanted], entries[wanted]
    dense[owners, np.searchsorted(front.rows, matrix.indices[entries])] = matrix.data[entries]


def _invert(fronts: list[Front], blocks: dict[Front, _Blocks]) -> None:
    """Factors become entries of Z, last front first: Z = D^-1 L^-1 + (I - U) Z, and its mirror."""
    ancestors: dict[Front, np.ndarray] = {}  # the whole of Z on their rows
    for front in fronts:
        while ancestors and next(reversed(ancestors)) is not front.parent:
            ancestors.popitem()
        square, lower, upper = blocks[front]
        if front.parent is None:
            ancestors[front] = np.ascontiguousarray(square)
            continue
        inner = ancestors[front.parent].take(front.places_in_parent())
        below, right = -(inner @ lower), -(upper @ inner)
        square -= upper @ below
        blocks[front] = _Blocks(square, below, right)
        ancestors[front] = np.block([[square, right], [below, inner]])
