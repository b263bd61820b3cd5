"""Edge weights, as strips of consecutive rows of the CSR matrix."""

from collections.abc import Callable
from functools import partial

import numpy as np
from dask.delayed import Delayed

from gbssl.backends import HOST, Array, Backend, Sparse, to_host
from gbssl.distributed.blocks import stacked
from gbssl.distributed.cluster import compute, device_task, keep, keep_in_waves, task
from gbssl.distributed.points import Reader
from gbssl.distributed.search import Strips
from gbssl.distributed.space import BlockSpace
from gbssl.graph.adaptive import bandwidths, blend, one_way_weights
from gbssl.graph.build import copy_links, within_max_distance
from gbssl.graph.edges import from_lists
from gbssl.graph.rbf import check_sigma, one_way_rbf
from gbssl.graph.simplex import reconstruction_weights
from gbssl.neighbors import Neighbors


def weigh(space: BlockSpace, found: Strips) -> list[Delayed]:
    if space.recipe.weights == "lnp":
        return _lnp(space, found)
    return (
        _adaptive(space, found)
        if space.recipe.sigma is None
        else _rbf(space, found, space.recipe.sigma)
    )


def _symmetric(
    one_way: list[Delayed], strips: list[slice], join: Callable[[Sparse, Sparse], Sparse]
) -> list[Delayed]:
    """Each strip joined with the same strip of the transpose."""
    return [
        task(partial(_joined, join), own, [task(_columns, other, rows) for other in one_way])
        for own, rows in zip(one_way, strips, strict=True)
    ]


def _columns(strip: Sparse, columns: slice) -> Sparse:
    return strip[:, columns]


def _joined(
    join: Callable[[Sparse, Sparse], Sparse], own: Sparse, incoming: list[Sparse]
) -> Sparse:
    return join(own.sorted_indices(), stacked(incoming).T.tocsr())


def _adaptive(space: BlockSpace, found: Strips) -> list[Delayed]:
    dtype, copies = space.features.dtype, space.copies
    lists = [task(within_max_distance, part, space.embedding.max_distance) for part in found.parts]
    reach = task(np.concatenate, [task(_bandwidths, part) for part in lists])
    one_way = [task(_adaptive_one_way, *own, reach) for own in zip(lists, found.spans, strict=True)]
    links = None if copies.all_distinct else copy_links(copies, np.float32)
    return keep(
        [
            task(_finished, strip, None if links is None else links[rows], dtype)
            for strip, rows in zip(
                _symmetric(one_way, found.spans, blend), found.spans, strict=True
            )
        ]
    )


def _bandwidths(found: Neighbors) -> np.ndarray:
    return bandwidths(found.indices, found.half_squared_distances)


def _adaptive_one_way(found: Neighbors, rows: slice, reach: np.ndarray) -> Sparse:
    weights = one_way_weights(found.indices, found.half_squared_distances, reach[rows], reach)
    return from_lists(found.indices, weights, len(reach))


def _finished(strip: Sparse, links: Sparse | None, dtype: np.dtype) -> Sparse:
    strip = strip if links is None else strip + links
    return HOST.with_data(strip, strip.data.astype(dtype, copy=False))


def _rbf(space: BlockSpace, found: Strips, sigma: float) -> list[Delayed]:
    (n, _), dtype = space.features.shape, space.features.dtype
    nearest = compute(*(task(_nearest_only, part) for part in found.parts))
    indices, half_squares = map(np.concatenate, zip(*nearest, strict=True))
    distances = space.raw.distances(half_squares)
    check_sigma(indices, distances, one_way_rbf(indices, distances, sigma, dtype), sigma)
    kernel = partial(_rbf_one_way, space.raw.specimen.distances, sigma, dtype, n)
    one_way = [task(kernel, part) for part in found.parts]
    return keep(_symmetric(one_way, found.spans, HOST.sparse.csr_array.maximum))


def _nearest_only(found: Neighbors) -> tuple[np.ndarray, np.ndarray]:
    return found.indices[:, :1].copy(), found.half_squared_distances[:, :1].copy()


def _rbf_one_way(
    distances: Callable[[Array], Array], sigma: float, dtype: np.dtype, n: int, found: Neighbors
) -> Sparse:
    weights = one_way_rbf(found.indices, distances(found.half_squared_distances), sigma, dtype)
    return from_lists(found.indices, weights, n)


def _lnp(space: BlockSpace, found: Strips) -> list[Delayed]:
    """Each strip fetches the features of its rows and of their neighbours."""
    blocks, tasks = space.raw.values, []
    rebuild = partial(_rebuilt, space.raw.read, space.features.dtype, blocks.shape[0])
    for lists, rows in zip(found.parts, found.spans, strict=True):
        needed = task(_needed, lists, rows)
        pieces = map(partial(task, _of_block, needed), blocks.parts, blocks.spans)
        values = task(stacked, list(pieces))
        tasks.append(device_task(blocks.backend, rebuild, lists, rows, needed, values))
    return keep_in_waves(tasks, blocks.nbytes * (space.recipe.k + 1))


def _needed(found: Neighbors, rows: slice) -> np.ndarray:
    return np.union1d(found.indices[found.indices >= 0], np.arange(rows.start, rows.stop))


def _of_block(needed: np.ndarray, block: np.ndarray, rows: slice) -> np.ndarray:
    return block[needed[slice(*np.searchsorted(needed, [rows.start, rows.stop]))] - rows.start]


def _rebuilt(
    read: Reader,
    dtype: np.dtype,
    n: int,
    backend: Backend,
    found: Neighbors,
    rows: slice,
    needed: np.ndarray,
    values: np.ndarray,
) -> Sparse:
    points, own = read(backend.upload(values)), np.arange(rows.start, rows.stop)
    queries = points.subset(backend.upload(np.searchsorted(needed, own)))
    places = np.where(found.indices < 0, -1, np.searchsorted(needed, found.indices))
    shares = to_host(reconstruction_weights(queries, points, backend.upload(places)))
    return from_lists(found.indices, shares.astype(dtype), n).sorted_indices()
