"""Approximate search for sparse rows, which measures its own recall.

A row measures the rows with which it shares most buckets, and then its neighbours' neighbours.
Within one set of rows, each is also offered to those that it lists.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gbssl._support import check_indices, stored
from gbssl.backends import Array, Sparse, backend_of, keys
from gbssl.neighbors.buckets import Buckets, MinHashes, Postings
from gbssl.neighbors.exact import Neighbors, measure
from gbssl.neighbors.points import Points
from gbssl.neighbors.recall import Truth, recall_of
from gbssl.neighbors.reverse import with_reversed

# The recall of the buckets alone. Where min-hashes win, neighbours' neighbours find the rest.
_GOALS: dict[type[Postings | MinHashes], float] = {Postings: 0.95, MinHashes: 0.5}
_USUAL_EFFORT = 4  # is spent to reach the goal, and more only to reach the least of the goals
_GAIN = 0.02  # in recall, for a round of those to be worth its time
_TRUSTED = 1e-3  # of |x|²: a float32 product gives larger half squared distances to four digits
_QUERY_ROUNDS = 2
_DEGREE = 16  # this many of a row's list, itself included, propose as many of their own
Proposer = Callable[[Sparse, slice], Array]  # from some queries and their places to candidates


@stored("buckets", lists="nk")
class BucketFile(NamedTuple):
    """All that a `BucketIndex` needs besides its points in order to search for new rows."""

    buckets: Any
    """`Postings` or `MinHashes`."""
    lists: Array

    def check_for(self, count: int) -> None:
        check_indices(self.lists, (count, self.lists.shape[1]), count, -1)
        members = self.buckets.members
        members = members.indices if isinstance(self.buckets, Postings) else members
        check_indices(members, members.shape, count, -1)
        if not 0 < self.buckets.effort <= count:
            raise ValueError("impossible effort")


class BucketIndex:
    """Holds the buckets, and a float32 copy of the points."""

    buckets: Buckets
    lists: Neighbors
    """Each point's nearest, itself included."""

    def __init__(self, points: Points) -> None:
        backend, xp = points.backend, points.backend.xp
        self.points, self.backend = points, backend
        chunks = backend.chunks(len(points), points.row_cost)
        parts = backend.map(lambda rows: _in_float32(points, rows), chunks)
        self._rows = backend.sparse.vstack([rows for rows, _ in parts], format="csr")
        self._halves = xp.concatenate([halves for _, halves in parts])
        hashes = points.fingerprints(xp.arange(len(points)), thorough=True)
        self._by_hash = xp.argsort(hashes, stable=False).astype(np.int32)
        self._hashes = hashes[self._by_hash]

    @classmethod
    def fit(
        cls, points: Points, known: Truth, most_effort: float, rng: np.random.Generator
    ) -> BucketIndex | None:
        """With the cheapest buckets that give the `known` rows enough recall, if there are any."""
        index, (rows, truth) = cls(points), known
        k, sample = truth.indices.shape[1], points.subset(rows)

        def attempt(kind: type[Postings | MinHashes], effort: int) -> tuple[Buckets, Neighbors]:
            index.buckets = kind.fit(index._rows, effort * math.ceil(k / 24), rng)
            return index.buckets, index._sharing(sample, k)

        first = {kind: attempt(kind, 1) for kind in _GOALS}
        kind = max(first, key=lambda kind: recall_of(first[kind][1], truth))
        tried = first[kind]
        effort, most_effort = 1, max(most_effort, _USUAL_EFFORT)
        while True:
            goal = _GOALS[kind] if effort < _USUAL_EFFORT else min(_GOALS.values())
            if recall_of(tried[1], truth) >= goal:
                break
            if (effort := 2 * effort) > most_effort:
                return None
            tried = attempt(kind, effort)
        index.buckets = tried[0]
        return index

    def join(self, known: Truth, earlier: Neighbors | None) -> None:
        """Make `lists`, as long as those of `known`. The first rows may have theirs already."""
        points, (rows, truth), xp = self.points, known, self.backend.xp
        k, start = truth.indices.shape[1], 0 if earlier is None else earlier.indices.shape[0]
        rest = points.subset(xp.arange(start, len(points))) if start else points

        def update(found: Neighbors) -> float:
            whole = found if earlier is None else earlier.followed_by(found)
            self.lists = with_reversed(whole, start)
            return recall_of(self.lists.of(rows), truth)

        if earlier is not None and not len(rest):
            self.lists = earlier
            return
        recall, before = update(self._sharing(rest, k)), None
        # Added rows get one round, since a sample of mostly old ones cannot show their gain.
        while (before is None) if start else self._descent_recall(known) >= recall + _GAIN:
            found = self.lists.of(slice(start, None))
            is_new = None if before is None else _are_new(found.indices, before)
            recall, before = update(self._descended(rest, found, is_new, is_new)), found.indices
        self.lists = self._refined(points, self.lists, 1)._replace(
            search="approximate", recall=recall
        )

    def _descent_recall(self, known: Truth) -> float:
        trial = self._descended(self.points.subset(known.rows), self.lists.of(known.rows))
        return recall_of(trial, known.neighbors)

    def nearest(self, queries: Points, k: int) -> Neighbors:
        found, is_new = self._sharing(queries, max(k, self.lists.indices.shape[1])), None
        for _ in range(_QUERY_ROUNDS):
            before, found = found.indices, self._descended(queries, found, is_new)
            is_new = _are_new(found.indices, before)
        return self._refined(queries, found, 0).of(np.s_[:, :k])

    def _sharing(self, queries: Points, k: int) -> Neighbors:
        """From the rows that share most with each query, and its copy if it has one."""
        xp = self.backend.xp

        def propose(block: Sparse, rows: slice) -> Array:
            hashes = queries.fingerprints(xp.arange(rows.start, rows.stop), thorough=True)
            copies = self._by_hash[xp.searchsorted(self._hashes, hashes) % len(self.points)]
            return xp.concatenate([self.buckets.candidates(block), copies[:, None]], axis=1)

        return self._best(queries, propose, k)

    def _descended(
        self, queries: Points, found: Neighbors, first: Array = None, second: Array = None
    ) -> Neighbors:
        """From neighbours' neighbours, by paths whose `first` or `second` link is marked as new."""
        xp = self.backend.xp

        def propose(block: Sparse, rows: slice) -> Array:
            own = found.indices[rows]
            further = self.lists.indices[own[:, :_DEGREE], 1:_DEGREE]
            if first is not None:
                is_new = first[rows, :, None]
                is_new = is_new if second is None else is_new | second[own[:, :_DEGREE], 1:]
                further = xp.where(is_new, further, -1)
            return xp.concatenate([own, further.reshape(len(own), -1)], axis=1)

        return self._best(queries, propose, found.indices.shape[1])

    def _best(self, queries: Points, propose: Proposer, k: int) -> Neighbors:
        """The `k` nearest of the candidates that `propose` gives, in which -1 is none."""
        backend, xp = self.backend, self.backend.xp
        indices = xp.empty((len(queries), k), dtype=np.int32)
        half_squares = xp.empty((len(queries), k), dtype=np.float64)

        def search(rows: slice) -> None:
            block, halves = _in_float32(queries, rows)
            columns = _distinct(propose(block, rows))
            is_short = (columns >= 0).sum(axis=1) < k  # then the first rows fill the list
            if bool(is_short.any()):
                fillers = xp.where(is_short[:, None], xp.arange(k, dtype=np.int32), -1)
                columns = _distinct(xp.concatenate([columns, fillers], axis=1))
            measured = (
                halves[:, None]
                + self._halves[columns]
                - backend.listed_dots(block, self._rows, columns)
            )
            best = xp.where(
                columns < 0, keys.EMPTY, keys.pack(measured.astype(np.float32), columns)
            )
            best.sort(axis=1)
            indices[rows], half_squares[rows] = (
                keys.rows_of(best[:, :k]),
                keys.values_of(best[:, :k]),
            )

        backend.map(search, backend.chunks(len(queries), 512), "Neighbours")
        return Neighbors(indices, half_squares, "approximate")

    def _refined(self, queries: Points, found: Neighbors, first: int) -> Neighbors:
        """Measure again from differences where a product cancelled, from column `first` on."""
        indices, half_squares = found[:2]
        is_rough = half_squares[:, first] <= _TRUSTED * self._halves[indices[:, first]]
        half_squares[:, :first] = 0
        if (rows := self.backend.xp.flatnonzero(is_rough)).shape[0]:
            again = measure(queries.subset(rows), self.points, indices[rows], indices.shape[1])
            indices[rows], half_squares[rows] = again[:2]
        return found


def _are_new(indices: Array, before: Array) -> Array:
    """Which of each list's first entries the earlier list did not have there."""
    backend = backend_of(indices)

    def compare(rows: slice) -> Array:
        return ~(indices[rows, :_DEGREE, None] == before[rows, None, :_DEGREE]).any(axis=2)

    return backend.xp.concatenate(backend.map(compare, backend.chunks(len(indices), _DEGREE**2)))


def _distinct(columns: Array) -> Array:
    """Each row sorted, with -1 in place of repeats."""
    columns.sort(axis=1)
    columns[:, 1:] = backend_of(columns).xp.where(
        columns[:, 1:] == columns[:, :-1], -1, columns[:, 1:]
    )
    return columns


def _in_float32(points: Points, rows: slice) -> tuple[Sparse, Array]:
    """Some rows, and their |x|² / 2 in float64."""
    backend, block = points.backend, points.sparse(rows)
    return backend.with_data(block, block.data.astype(np.float32)), backend.squared_norms(block) / 2
