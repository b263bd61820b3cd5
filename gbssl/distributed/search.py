"""Choosing a search over blocks, and laying its answer out as strips of consecutive rows."""

from functools import partial

import numpy as np
from dask.delayed import Delayed

from gbssl.backends import HOST, Backend, spans
from gbssl.distributed.approximate import search_cells
from gbssl.distributed.cluster import compute, device_task, keep, room, shared, task
from gbssl.distributed.exact import search_all_pairs
from gbssl.distributed.lists import Found, Lists
from gbssl.distributed.points import BlockPoints
from gbssl.graph import NeighborLists, Recipe
from gbssl.neighbors import Copies, Neighbors, are_few, is_cheap, without_self

_BYTES_A_NEIGHBOR = 32  # of a strip: in the lists, and later in the weights


def _search(points: BlockPoints, k: int, recipe: Recipe) -> Found:
    """Each point's `k` nearest, itself included."""
    found = None
    if recipe.search != "exact" and not points.is_sparse and not are_few(len(points), k):
        tile_rows, cheap_flops = compute(device_task(points.blocks.backend, _sizes))[0]
        if recipe.search == "approximate" or not is_cheap(points, cheap_flops):
            found = search_cells(points, k, tile_rows, recipe.seed)
    return found or search_all_pairs(points, k, recipe.seed)


def _sizes(backend: Backend) -> tuple[int, float]:
    return backend.tile_rows, backend.cheap_flops


def strip_spans(n: int, row_bytes: int) -> list[slice]:
    space = room()
    count = space.lanes * -(-n * row_bytes // (space.block_bytes * space.lanes))
    return spans(n, -(-n // count))


def nearest_among(
    points: BlockPoints, rows: np.ndarray, n: int, recipe: Recipe, given: Lists | None = None
) -> NeighborLists:
    """The neighbours of `points`, which are these `rows` of `n`.

    The other rows have none, unless `given` lists them.
    """
    k = min(recipe.k, n - 1) + 1
    if not room().spills:
        advice = "Use a smaller k, or a dask.distributed.Client, whose workers spill to disk."
        HOST.require_memory(2 * _BYTES_A_NEIGHBOR * n * k, f"Searching {n:,} rows", advice)
    found = _search(points, k, recipe) if len(rows) else Found([], [], k)
    numbers = None if len(rows) == n else shared(np.append(rows, -1).astype(np.int32))
    width = points.blocks.row_bytes if recipe.weights == "lnp" else 0  # it needs their features
    strips, parts = strip_spans(n, k * (_BYTES_A_NEIGHBOR + width)), []
    for strip in strips:
        inside = np.arange(*np.searchsorted(rows, [strip.start, strip.stop]), dtype=np.int32)
        lists: list[Delayed | Lists] = []
        if len(inside):
            lists.append(task(_renumbered, found.lists_of(inside), numbers))
        if given is not None:
            own = slice(*np.searchsorted(given.rows, [strip.start, strip.stop]))
            lists.append(Lists(*(table[own] for table in given)))
        parts.append(task(partial(_laid_out, strip, k), lists))
    cell_ids = None
    if found.cell_ids is not None:
        cell_ids = np.zeros(n, np.int32)
        cell_ids[rows] = found.cell_ids
    return NeighborLists(keep(parts), strips, found.search, found.recall, task, compute, cell_ids)


def _renumbered(lists: Lists, numbers: np.ndarray | None) -> Lists:
    if numbers is None:
        return lists
    return Lists(numbers[lists.rows], numbers[lists.indices], lists.half_squared_distances)


def _laid_out(strip: slice, k: int, parts: list[Lists]) -> Neighbors:
    shape = strip.stop - strip.start, k
    indices, half_squares = np.full(shape, -1, np.int32), np.full(shape, np.inf)
    for part in parts:
        indices[part.rows - strip.start], half_squares[part.rows - strip.start] = part[1:]
    found = without_self(Neighbors(indices - strip.start, half_squares))
    return Neighbors(
        found.indices + strip.start, np.ascontiguousarray(found.half_squared_distances)
    )


def nearest_others(points: BlockPoints, copies: Copies, recipe: Recipe) -> NeighborLists:
    """The neighbours of all rows. Of equal ones only the first few can be anybody's nearest."""
    n, groups = len(points), copies.groups
    k = min(recipe.k, n - 1) + 1
    members = np.argsort(groups, kind="stable")
    starts = groups[members].searchsorted(groups)
    is_surplus = np.zeros(n, bool)
    is_surplus[members] = np.arange(n) - starts[members] >= k
    surplus = np.flatnonzero(is_surplus & (groups >= 0))
    twins = members[starts[surplus, None] + np.arange(k)].astype(np.int32)
    rows = np.flatnonzero(~is_surplus & (groups >= 0))
    given = Lists(surplus, twins, np.zeros(twins.shape, np.float16))
    return nearest_among(points.subset(rows), rows, n, recipe, given)
