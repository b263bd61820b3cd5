"""Partial lists of neighbours, and merging them."""

from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from gbssl.backends import to_host
from gbssl.distributed.cluster import shared, task
from gbssl.neighbors import Neighbors, nearest_first


class Lists(NamedTuple):
    """The nearest of some candidates, for some rows, on the host."""

    rows: np.ndarray
    """Ascending."""
    indices: np.ndarray
    """(m, k), nearest first, padded with -1."""
    half_squared_distances: np.ndarray


class Found(NamedTuple):
    """A finished search. A row may have lists in several parts."""

    parts: list[Delayed]
    covers: list[slice]
    """For each part, a range outside which it has no rows."""
    k: int
    search: str = "exact"
    recall: float = 1.0
    cell_ids: np.ndarray | None = None

    def lists_of(self, rows: np.ndarray) -> Delayed:
        """The final `Lists` of some ascending rows."""
        wanted = shared(rows)
        pieces = [
            task(_among, part, wanted)
            for part, cover in zip(self.parts, self.covers, strict=True)
            if cover.start <= rows[-1] and rows[0] < cover.stop
        ]
        return task(merge, wanted, pieces, self.k)


def as_lists(rows: np.ndarray, found: Neighbors, first_column: int) -> Lists:
    return Lists(
        rows, to_host(found.indices) + np.int32(first_column), to_host(found.half_squared_distances)
    )


def _among(lists: Lists, rows: np.ndarray) -> Lists:
    start, stop = np.searchsorted(lists.rows, [rows[0], rows[-1] + 1])
    places = start + np.flatnonzero(np.isin(lists.rows[start:stop], rows))
    return Lists(*(table.take(places, axis=0) for table in lists))


def merge(rows: np.ndarray, parts: list[Lists], k: int) -> Lists:
    """The `k` best of all that the parts list for each of `rows`. Ties go to the lower index."""
    indices, half_squares = np.full((len(rows), k), -1, np.int32), np.full((len(rows), k), np.inf)
    for part in parts:
        places, width = np.searchsorted(rows, part.rows), part.indices.shape[1]
        known = np.flatnonzero(indices[places, 0] >= 0)
        again = places[known]
        columns = np.concatenate([indices[again], part.indices[known]], axis=1)
        both = np.concatenate([half_squares[again], part.half_squared_distances[known]], axis=1)
        indices[places, :width], half_squares[places, :width] = part[1:]
        both, columns = nearest_first(both, columns, k + width, np)  # by index
        repeats = columns[:, 1:] == columns[:, :-1]
        columns[:, 1:][repeats], both[:, 1:][repeats] = -1, np.inf
        indices[again], half_squares[again] = nearest_first(columns, both, k, np)
    return Lists(rows, indices, half_squares)
