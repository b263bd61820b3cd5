"""Takahashi's recurrence: the entries of the inverse on the pattern of the LDU factors.

Columns with the same pattern are handled together as one dense front. It runs on the host.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import scipy.sparse

from gbssl.backends import HOST, Array, Sparse, to_host
from gbssl.solvers.direct import check_affordable, system_matrix
from gbssl.solvers.system import System

_BYTES_AN_ENTRY = 64  # of the lower triangle: both triangles of factors, fronts and the inverse


@dataclass
class _Node:
    """Consecutive columns `start:stop` whose factors have entries in the same later rows."""

    start: int
    stop: int
    later: np.ndarray
    children: list[int] = field(default_factory=list)

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate([np.arange(self.start, self.stop), self.later])


class _Blocks(NamedTuple):
    """A node's square block, the block below it, and the block to its right."""

    square: np.ndarray
    below: np.ndarray
    right: np.ndarray


def by_takahashi(system: System) -> Callable[[Array], Array]:
    matrix = system_matrix(system)
    check_affordable(matrix, _BYTES_AN_ENTRY // 2)
    order = _minimum_degree_order(matrix)
    matrix = matrix[order][:, order]
    nodes = _elimination_tree(matrix)
    entries = sum((node.stop - node.start) * len(node.rows) for node in nodes)
    HOST.require_memory(_BYTES_AN_ENTRY * entries // 2, "Takahashi's factors", 'Use solver="auto".')
    with HOST.threaded_blas():
        inverse = _invert(nodes, _factorize(matrix, nodes))

    def multiply(sources: Array) -> Array:
        given = to_host(sources)[order]
        values = np.zeros_like(given)
        for node, (square, below, right) in zip(nodes, inverse, strict=True):
            own = slice(node.start, node.stop)
            values[own] += square @ given[own] + right @ given[node.later]
            values[node.later] += below @ given[own]
        return system.walk.backend.upload(values[np.argsort(order)])

    return multiply


def _minimum_degree_order(matrix: Sparse) -> np.ndarray:
    """SciPy gives the order only with a factorization, so ask for one that drops everything."""
    from scipy.sparse.linalg import spilu

    nearly_diagonal = (matrix * 1e-9 + scipy.sparse.eye_array(matrix.shape[0])).tocsc()
    options = {"SymmetricMode": True}
    factors = spilu(nearly_diagonal, 1.0, permc_spec="MMD_AT_PLUS_A", options=options)
    return np.argsort(factors.perm_c)


def _elimination_tree(matrix: Sparse) -> list[_Node]:
    """A column's pattern is its own later entries and those of the columns that feed into it."""
    upper = scipy.sparse.triu(abs(matrix) + abs(matrix).T, 1, format="csr")
    nodes: list[_Node] = []
    feeding: dict[int, list[int]] = {}
    for column in range(matrix.shape[0]):
        children = feeding.pop(column, [])
        own = upper.indices[upper.indptr[column] : upper.indptr[column + 1]]
        merged = np.sort(np.concatenate([own, *(nodes[child].later[1:] for child in children)]))
        later = merged[np.diff(merged, prepend=-1) > 0]
        if children[-1:] == [len(nodes) - 1] and len(nodes[-1].later) == len(later) + 1:
            nodes[-1].stop, nodes[-1].later = column + 1, later
            nodes[-1].children += children[:-1]
        else:
            nodes.append(_Node(column, column + 1, later, children))
        if len(later):
            feeding.setdefault(int(later[0]), []).append(len(nodes) - 1)
    return nodes


def _factorize(matrix: Sparse, nodes: list[_Node]) -> list[_Blocks]:
    """For each node, the inverse of its block of D, and its blocks of L and U."""
    from scipy.linalg import inv

    transposed, factors = matrix.T.tocsr(), []
    updates: dict[int, np.ndarray] = {}
    for number, node in enumerate(nodes):
        rows, width = node.rows, node.stop - node.start
        front = np.zeros((len(rows), len(rows)))
        _scatter_rows(matrix, node, rows, front)
        _scatter_rows(transposed, node, rows, front.T)
        for child in node.children:
            places = np.searchsorted(rows, nodes[child].later)
            front[np.ix_(places, places)] += updates.pop(child)
        pivots = inv(front[:width, :width], check_finite=False) if width > 1 else 1 / front[:1, :1]
        below = front[width:, :width] @ pivots
        updates[number] = front[width:, width:] - below @ front[:width, width:]
        factors.append(_Blocks(pivots, below, pivots @ front[:width, width:]))
    return factors


def _scatter_rows(matrix: Sparse, node: _Node, rows: np.ndarray, front: np.ndarray) -> None:
    starts = matrix.indptr[node.start : node.stop + 1]
    columns, values = (part[starts[0] : starts[-1]] for part in (matrix.indices, matrix.data))
    owners, wanted = np.repeat(np.arange(len(starts) - 1), np.diff(starts)), columns >= node.start
    front[owners[wanted], np.searchsorted(rows, columns[wanted])] = values[wanted]


def _invert(nodes: list[_Node], blocks: list[_Blocks]) -> list[_Blocks]:
    """Factors become entries of Z, last node first: Z = D^-1 L^-1 + (I - U) Z, and its mirror."""
    known: dict[int, np.ndarray] = {}  # Z among a node's later rows, handed down by its parent
    for number in reversed(range(len(nodes))):
        node, (pivots, lower, upper) = nodes[number], blocks[number]
        inner = known.pop(number, np.zeros((0, 0)))
        below, right = -(inner @ lower), -(upper @ inner)
        square = pivots - upper @ below if len(inner) else pivots
        blocks[number] = _Blocks(square, below, right)
        if node.children:
            rows = node.rows
            front = np.block([[square, right], [below, inner]]) if len(inner) else square
            for child in node.children:
                places = np.searchsorted(rows, nodes[child].later)
                known[child] = front[np.ix_(places, places)]
    return blocks
