"""Small buckets of sparse rows. Rows that share many of them are likely to be neighbours."""

from typing import NamedTuple, Protocol

import numpy as np

from gbssl._support import stored
from gbssl.backends import Array, Sparse, backend_of, keys

_ENTRIES = 24  # of a row's largest, which decide its min-hashes
_POSTINGS = 1500  # how many a row reads, and the most that a column keeps
_BUCKET = 32
_CANDIDATES = 60
_ROUNDS, _HASHES, _BITS = 64, 4, 14  # a round's number and its hashes fill one int64
_HASHED_COLUMNS = 16_381  # a prime below 2^14
_REPEATS = 1, 2, 3, 4, 6, 9  # the counts of shared buckets that are told apart
_LAST = np.uint64(2**64 - 1)  # the key of row -1


class Buckets(Protocol):
    """The time to fit and to use them grows in proportion to an `effort` of 1 or more."""

    def candidates(self, rows: Sparse) -> Array:
        """For each float32 row, the members with which it shares most, padded with -1."""


@stored("postings", members="dn")
class Postings(NamedTuple):
    """An inverted index, of which a row reads a fixed amount. It suits rows with rare columns.

    A row reads whole columns, in the order of |x| / sqrt(column length). Reading the top of many
    columns instead would favour short rows, and miss those that share several middling words.
    """

    members: Sparse
    """(d, n): each column's largest entries."""
    lengths: Array
    """How many rows use each column."""
    effort: int

    @classmethod
    def fit(cls, rows: Sparse, effort: int, rng: np.random.Generator) -> Postings:
        columns = rows.T.tocsr()
        lengths = backend_of(rows).xp.diff(columns.indptr)
        return cls(_largest_entries(columns, _POSTINGS * effort), lengths, effort)

    def candidates(self, rows: Sparse) -> Array:
        backend, count = backend_of(rows), int(_CANDIDATES * self.effort**0.5)
        xp, budget, lengths = backend.xp, _POSTINGS * self.effort, self.lengths[rows.indices]
        worth = xp.abs(rows.data) / xp.sqrt(xp.maximum(lengths, 1).astype(np.float32))
        order = xp.argsort(keys.swap(_descending(worth, backend.entry_rows(rows))), stable=True)
        read = xp.zeros(rows.nnz + 1, dtype=np.int64)
        read[1:] = xp.minimum(lengths[order], budget).cumsum()
        kept = order[read[:-1] - backend.per_entry(rows, read[rows.indptr[:-1]]) < budget]
        kept.sort()
        scores = backend.pruned_product(_entries(rows, kept), self.members, None, 0, count)
        ranked = _padded(scores, _descending(scores.data, scores.indices), _LAST, count)
        return keys.rows_of(backend.xp.partition(ranked, count - 1, axis=1)[:, :count])


@stored("min-hashes", members="bs", firsts="b", draws="ch")
class MinHashes(NamedTuple):
    """In each round the rows are sorted by a few weighted min-hashes, and cut into equal buckets.

    It suits rows that are alike in a combination of common columns, as short texts are.
    """

    members: Array
    """(buckets, size), round after round."""
    firsts: Array
    """The least signature in each bucket, ascending."""
    draws: Array
    """An exponential variate for each hashed column and each hash."""
    effort: int

    @classmethod
    def fit(cls, rows: Sparse, effort: int, rng: np.random.Generator) -> MinHashes:
        backend, n, size = backend_of(rows), rows.shape[0], _BUCKET * effort
        xp, shape = backend.xp, (_HASHED_COLUMNS, _ROUNDS + _HASHES - 1)
        draws = backend.upload(rng.standard_exponential(shape, np.float32))
        chunks = backend.chunks(n, _ENTRIES * _ROUNDS // 4)
        hashes = xp.concatenate(
            backend.map(lambda some: _hashes(rows[some], draws), chunks), axis=1
        )
        count = -(-n // size)
        members = xp.full((_ROUNDS, count * size), -1, dtype=np.int32)

        def cut(number: int) -> Array:
            signatures = _signatures(hashes, number, number + 1)[0]
            members[number, :n] = order = xp.argsort(signatures, stable=False)
            return signatures[order[::size]]

        firsts = xp.concatenate(backend.map(cut, range(_ROUNDS)))
        return cls(members.reshape(-1, size), firsts, draws, effort)

    def candidates(self, rows: Sparse) -> Array:
        xp, buckets, count = backend_of(rows).xp, self.firsts.shape[0], _CANDIDATES * self.effort
        signatures = _signatures(_hashes(rows, self.draws), 0, _ROUNDS)
        own = xp.searchsorted(self.firsts, signatures, side="right") - 1
        own = xp.maximum(own, xp.arange(0, buckets, buckets // _ROUNDS)[:, None])
        met = self.members.take(own.T, axis=0).reshape(rows.shape[0], -1)
        met.sort(axis=1)
        shared = xp.ones(met.shape, dtype=np.int8)  # graded, at the first of each run
        for step in _REPEATS:
            shared[:, :-step] += met[:, step:] == met[:, :-step]
        shared[:, 1:] *= met[:, 1:] != met[:, :-1]
        width = met.shape[1]
        ranks = xp.arange(width, dtype=np.int32) - shared.astype(np.int32) * width
        places = xp.partition(ranks, count - 1, axis=1)[:, :count] % width
        return xp.take_along_axis(met, places, axis=1)


def _hashes(rows: Sparse, draws: Array) -> Array:
    """(hashes, m): the column with the least draw / |x|³, so that large entries usually win."""
    xp, rows = backend_of(rows).xp, _largest_entries(rows, _ENTRIES)
    columns = _padded(rows, rows.indices % _HASHED_COLUMNS, 0, _ENTRIES).T
    sizes = _padded(rows, xp.abs(rows.data), 0, _ENTRIES).T
    sizes = sizes / xp.maximum(sizes.max(axis=0), 1e-30)
    scores = draws.take(columns, axis=0)
    scores /= xp.maximum(sizes**3, 1e-20)[:, :, None]
    tagged = scores.view(np.int32)  # the lowest bits give way to the column, so a minimum finds it
    tagged &= -(2**_BITS)
    tagged |= columns[:, :, None]
    return (tagged.min(axis=0) & 2**_BITS - 1).T.astype(np.int16, order="C")


def _signatures(hashes: Array, start: int, stop: int) -> Array:
    """For some rounds, each row's sort key: the round's number r, then hashes r, r + 1, ..."""
    signatures = backend_of(hashes).xp.arange(start, stop)[:, None]
    for step in range(_HASHES):
        signatures = signatures << _BITS | hashes[start + step : stop + step]
    return signatures


def _largest_entries(matrix: Sparse, count: int) -> Sparse:
    """The `count` entries of largest magnitude in each float32 row; of equal ones, the first."""
    backend, starts = backend_of(matrix), matrix.indptr
    if not matrix.nnz:
        return matrix
    xp = backend.xp
    entries = keys.swap(_descending(xp.abs(matrix.data), backend.entry_rows(matrix)))
    ordered = entries.copy()
    ordered.sort()
    last = ordered[xp.minimum(starts[:-1] + count, starts[1:]) - 1]
    room = count - (xp.searchsorted(ordered, last) - starts[:-1])  # for those equal to the last
    last = backend.per_entry(matrix, last)
    tied = xp.flatnonzero(entries == last)
    ends = xp.searchsorted(tied, starts[:-1].astype(tied.dtype)) + room
    is_kept, rows = entries < last, (entries[tied] >> np.uint64(32)).astype(np.int64)
    is_kept[tied] = xp.arange(tied.shape[0]) < ends[rows]
    return _entries(matrix, xp.flatnonzero(is_kept))


def _entries(matrix: Sparse, kept: Array) -> Sparse:
    """With only the stored entries at these ascending positions."""
    backend = backend_of(matrix)
    starts = backend.xp.searchsorted(kept, matrix.indptr.astype(kept.dtype))
    return backend.csr(matrix.data[kept], matrix.indices[kept], starts, matrix.shape)


def _descending(values: Array, rows: Array) -> Array:
    """Keys that sort the largest values first, and negative ones last."""
    return keys.pack(values, rows) ^ np.uint64(0x7FFFFFFF_00000000)


def _padded(matrix: Sparse, entries: Array, fill: object, least: int) -> Array:
    """A table at least `least` wide, with one value for each stored entry, row by row."""
    xp = backend_of(matrix).xp
    lengths = xp.diff(matrix.indptr)
    width = max(int(lengths.max()), least)
    table = xp.full((matrix.shape[0], width), fill, dtype=entries.dtype)
    table[xp.arange(width) < lengths[:, None]] = entries
    return table
