"""LNP's weights on row blocks: each strip fetches the features of its rows and their neighbours."""

from functools import partial

import numpy as np
from dask.delayed import Delayed

from gbssl.backends import Backend, Sparse
from gbssl.distributed.blocks import stacked
from gbssl.distributed.cluster import device_task, keep_in_waves, task
from gbssl.distributed.points import BlockPoints, Reader
from gbssl.graph import NeighborLists, lnp_weights
from gbssl.neighbors import Neighbors


def lnp_strips(points: BlockPoints, found: NeighborLists, k: int, dtype: np.dtype) -> list[Delayed]:
    blocks, tasks = points.blocks, []
    rebuild = partial(_rebuilt, points.read, dtype, len(points))
    for lists, rows in zip(found.parts, found.spans, strict=True):
        needed = task(_needed, lists, rows)
        pieces = map(partial(task, _of_block, needed), blocks.parts, blocks.spans, strict=True)
        values = task(stacked, list(pieces))
        tasks.append(device_task(blocks.backend, rebuild, lists, rows, needed, values))
    return keep_in_waves(tasks, blocks.nbytes * (k + 1))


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
    return lnp_weights(queries, points, backend.upload(places), found.indices, n, dtype)
