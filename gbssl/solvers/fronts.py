"""The pattern of a sparse factorization, grouped into dense fronts."""

from dataclasses import dataclass, field

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array
lazy from scipy.sparse.linalg import spilu

# Moving one entry between fronts, and starting a front, cost about this many multiplications.
_MOVE_COST, _START_COST = 200, 500_000


@dataclass
class Supernode:
    """Consecutive columns `start:stop` whose factors have entries in the same later rows."""

    start: int
    stop: int
    later: np.ndarray
    children: list[int] = field(default_factory=list)


class Front:
    """Supernodes that are eliminated together in one dense matrix, zeros and all."""

    def __init__(self, members: list[Supernode], parent: Front | None) -> None:
        self.members, self.parent = members, parent
        self.pivots = np.sort(np.concatenate([np.arange(m.start, m.stop) for m in members]))
        self.later = members[0].later
        self.rows = np.concatenate([self.pivots, self.later])

    def places_in_parent(self) -> np.ndarray:
        """Where the square of `later` rows lies in the parent's flattened matrix."""
        assert self.parent is not None
        places = np.searchsorted(self.parent.rows, self.later)
        return places[:, None] * len(self.parent.rows) + places

    def pattern(self) -> np.ndarray:
        """A (pivots, rows) mask of the entries that the upper factor really has."""
        mask = np.zeros((len(self.pivots), len(self.rows)), dtype=bool)
        for member in self.members:
            first = np.searchsorted(self.pivots, member.start)
            own = slice(first, first + member.stop - member.start)
            mask[own, own] = mask[own, np.searchsorted(self.rows, member.later)] = True
        return mask


def minimum_degree_order(matrix: csr_array) -> np.ndarray:
    """SciPy gives the order only with a factorization, so ask for one that drops everything."""
    nearly_diagonal = (matrix * 1e-9 + scipy.sparse.eye_array(matrix.shape[0])).tocsc()
    options = {"SymmetricMode": True}
    factors = spilu(nearly_diagonal, 1.0, permc_spec="MMD_AT_PLUS_A", options=options)
    return np.argsort(factors.perm_c)


def fronts_of(matrix: csr_array) -> list[Front]:
    """Depth first, each parent before its children."""
    nodes, fronts = _supernodes(matrix), []
    waiting: list[tuple[Supernode, Front | None]] = [(n, None) for n in nodes if not len(n.later)]
    while waiting:
        top, parent = waiting.pop()
        members, apart, size = [top], [], top.stop - top.start + len(top.later)
        for member in members:  # which grows
            for child in (nodes[number] for number in member.children):
                width = child.stop - child.start
                if width * size**2 < _MOVE_COST * len(child.later) ** 2 + _START_COST:
                    members.append(child)
                    size += width
                else:
                    apart.append(child)
        fronts.append(Front(members, parent))
        waiting += [(child, fronts[-1]) for child in apart]
    return fronts


def _supernodes(matrix: csr_array) -> list[Supernode]:
    """A column's pattern is its own later entries and those of the columns that feed into it."""
    upper = scipy.sparse.triu(abs(matrix) + abs(matrix).T, 1, format="csr")
    nodes: list[Supernode] = []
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
            nodes.append(Supernode(column, column + 1, later, children))
        if len(later):
            feeding.setdefault(int(later[0]), []).append(len(nodes) - 1)
    return nodes
