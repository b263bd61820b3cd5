"""Sparse LU factorization. It runs on the host, whatever the back end."""

from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import connected_components, dijkstra
lazy from scipy.sparse.linalg import splu

from gbssl.backends import HOST, Array, to_host
from gbssl.solvers.monitor import Monitor
from gbssl.solvers.system import System

MAX_OPERATIONS = 4e12
_ADVICE = 'Use solver="auto", which reaches the same answer in memory linear in the edges.'


def system_matrix(system: System) -> csr_array:
    """I - alpha T, on the host."""
    identity = scipy.sparse.eye_array(system.transition.size, format="csr")
    return identity - system.alpha * to_host(system.transition.local().matrix)


def envelope(matrix: csr_array) -> tuple[float, float]:
    """The entries and operations of a factorization in banded order, found in linear time.

    The minimum-degree order that is really used does better, but its cost shows only afterwards.
    """
    pattern = (abs(matrix) + abs(matrix).T).tocsr()
    n = pattern.shape[0]
    pieces = connected_components(pattern, connection="strong")[1]
    hops = np.zeros(n)
    for _ in range(2):  # the second search starts from the far end of each piece
        order = np.lexsort((-hops, pieces))
        starts = order[np.flatnonzero(np.diff(pieces[order], prepend=-1))]
        hops = dijkstra(pattern, indices=starts, unweighted=True, min_only=True)
    places = np.empty(n, np.int64)
    places[np.lexsort((-hops, pieces))] = np.arange(n)
    first_columns = np.minimum.reduceat(places[pattern.indices], pattern.indptr[:-1])
    heights = (np.cumsum(np.bincount(first_columns, minlength=n)) - np.arange(n)).astype(np.float64)
    return float(heights.sum()), float(heights @ heights)


def check_affordable(matrix: csr_array, bytes_an_entry: int = 12) -> None:
    entries, operations = envelope(matrix)
    work = f"Factorizing this graph of {matrix.shape[0]:,} rows"
    HOST.require_memory(bytes_an_entry * entries, work, _ADVICE)
    if operations > MAX_OPERATIONS:
        raise MemoryError(
            f"{work} would need about {bytes_an_entry * entries / 2**30:,.1f} GiB and "
            f"{operations:.0e} operations; the limit is {MAX_OPERATIONS:.0e}. {_ADVICE}"
        )


def factorize(system: System) -> Any:
    """SuperLU's factors. Rows dominate their diagonal, so no pivoting is needed."""
    if system.factors is None:
        matrix = system_matrix(system)
        check_affordable(matrix)
        options = {"SymmetricMode": True, "Equil": False}
        system.factors = splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0.0, options=options)
    return system.factors


def direct(system: System, sources: Array, monitor: Monitor) -> Array | None:
    try:
        factors = factorize(system)
    except RuntimeError:  # singular: some walk's way out is lost to rounding
        return None
    return system.transition.backend.upload(np.ascontiguousarray(factors.solve(to_host(sources))))


def direct_if_cheap(system: System, sources: Array, monitor: Monitor) -> Array | None:
    """For long, thin graphs, where iterations are many and factors are small."""
    if system.factors is None and envelope(system_matrix(system))[1] > MAX_OPERATIONS / 100:
        return None
    return direct(system, sources, monitor)
