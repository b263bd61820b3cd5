"""Weights from a graph that the user already has."""

from typing import Any

import numpy as np

from gbssl._support import check_count, check_positive, refuse_options
from gbssl.backends import Array, Sparse, backend_of, move, to_host
from gbssl.graph.adaptive import adaptive_weights
from gbssl.graph.csr import from_triples, union
from gbssl.graph.lists import NeighborLists
from gbssl.graph.rbf import rbf_weights
from gbssl.inputs import as_array, as_features
from gbssl.neighbors import Neighbors


def adjacency_weights(adjacency: Any) -> Sparse:
    checked = as_features(adjacency, name="The adjacency matrix")
    backend, n = checked.backend, checked.shape[0]
    if checked.shape != (n, n):
        raise ValueError(f"The adjacency matrix must be square; its shape is {checked.shape}.")
    if checked.is_sparse:
        matrix = checked.values
        return _undirected(backend.entry_rows(matrix), matrix.indices, matrix.data, n, ordered=True)
    rows, columns = checked.values.nonzero()
    return _undirected(rows, columns, checked.values[rows, columns].astype(checked.dtype), n, True)


def edge_weights(edges: Any, weights: Any, n: int | None) -> Sparse:
    if edges.ndim != 2 or edges.shape[1] != 2:
        raise ValueError(
            f"edges must have one (source, target) pair a row; its shape is {edges.shape}. "
            "Transpose an array of shape (2, m)."
        )
    if n is None and edges.size == 0:
        raise ValueError("edges is empty, so pass the number of nodes as n=.")
    edges = _node_numbers(edges, "edges", 0, n)
    n = int(edges.max()) + 1 if n is None else check_count("n", n)
    backend = backend_of(edges)
    backend.require_memory(
        64 * n, f"A graph of {n:,} nodes", "Number the nodes from 0, without gaps."
    )
    values = backend.xp.ones(edges.shape[0]) if weights is None else _reals(weights, edges)
    if values.shape != edges.shape[:1]:
        raise ValueError(f"weights has shape {values.shape}, for {edges.shape[0]:,} edges.")
    return _undirected(edges[:, 0], edges[:, 1], values, n, ordered=False)


def neighbor_weights(indices: Any, distances: Any, sigma: float | None) -> Sparse:
    indices = as_array(indices)
    if indices.ndim != 2 or indices.size == 0:
        raise ValueError(f"indices must be rows by neighbours; its shape is {indices.shape}.")
    xp, (n, k) = backend_of(indices).xp, indices.shape
    indices = _node_numbers(indices, "indices", -1, n)
    indices = xp.where(indices == xp.arange(n)[:, None], -1, indices)
    if distances is None:
        refuse_options("without distances", sigma=sigma)
        listed = xp.flatnonzero(indices >= 0)
        return _undirected(listed // k, indices.reshape(-1)[listed], xp.ones(len(listed)), n, False)
    given = _reals(distances, indices)
    if given.shape != indices.shape:
        raise ValueError(f"distances has shape {given.shape}, and indices {indices.shape}.")
    # Libraries return tiny negative distances where a product cancelled.
    bad = (indices >= 0) & ~(xp.isfinite(given) & (given > -1e-5))
    if bool(bad.any()):
        row, place = np.argwhere(to_host(bad))[0]
        raise ValueError(f"distances has {float(given[row, place])} in row {row}, column {place}.")
    indices, lengths = _nearest_first(indices, xp.maximum(given.astype(np.float64), 0))
    if sigma is not None:  # lengths are not squared, which could leave float64's range
        lists = NeighborLists.of(Neighbors(indices, lengths))
        return rbf_weights(lists, xp.asarray, check_positive("sigma", sigma), given.dtype)[0]
    longest = max(float(xp.where(indices >= 0, lengths, 0).max()), 1e-300)
    weights = adaptive_weights(NeighborLists.of(Neighbors(indices, (lengths / longest) ** 2)))[0]
    return backend_of(weights).with_data(weights, weights.data.astype(given.dtype))


def _nearest_first(indices: Array, lengths: Array) -> tuple[Array, Array]:
    """Lists in order, with padding last, and a neighbour that is listed twice kept once."""
    xp = backend_of(indices).xp

    def sorted_by(key: Array) -> list[Array]:
        order = xp.argsort(key, axis=1, stable=True)
        return [xp.take_along_axis(table, order, axis=1) for table in (indices, lengths)]

    indices, lengths = sorted_by(indices)
    indices[:, 1:] = xp.where(indices[:, 1:] == indices[:, :-1], -1, indices[:, 1:])
    lengths = xp.where(indices >= 0, lengths, np.inf)
    indices, lengths = sorted_by(lengths)
    return indices, lengths


def _reals(data: Any, beside: Array) -> Array:
    values = move(as_array(data), backend_of(beside))
    if values.dtype.kind not in "biuf":
        raise ValueError(f"Weights and distances must be real numbers, not {values.dtype}.")
    return values if values.dtype == np.float32 else values.astype(np.float64)


def _node_numbers(table: Array, name: str, least: int, n: int | None) -> Array:
    if table.dtype.kind not in "iuf":
        raise ValueError(f"{name} must hold row numbers, not {table.dtype}.")
    limit = 2**31 if n is None else n
    valid = (table >= least) & (table < limit)
    if table.dtype.kind == "f":
        valid &= table == table.round()
    if not bool(valid.all()):
        row, place = np.argwhere(~to_host(valid))[0]
        raise ValueError(
            f"{name} has {to_host(table[row])[place]} in row {row}, "
            f"but nodes are numbered from 0 to {limit - 1}."
        )
    return table.astype(np.int64)


def _undirected(rows: Array, columns: Array, weights: Array, n: int, ordered: bool) -> Sparse:
    """Check the weights, drop loops, and let each edge count both ways."""
    backend = backend_of(rows)
    xp = backend.xp
    bad = xp.flatnonzero(~(xp.isfinite(weights) & (weights >= 0)))
    if bad.shape[0]:
        first = int(bad[0])
        raise ValueError(
            f"The edge from {int(rows[first])} to {int(columns[first])} has weight "
            f"{float(weights[first])}; weights must be finite and not negative."
        )
    kept = (rows != columns) & (weights > 0)
    rows, columns, weights = rows[kept], columns[kept], weights[kept]
    if not ordered:
        return union(from_triples(rows, columns, weights, n))
    starts = xp.searchsorted(rows, xp.arange(n + 1, dtype=rows.dtype))
    return union(backend.csr(weights, columns, starts, (n, n)))
