"""Edges that stay on the workers, and what follows from them alone."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from operator import attrgetter, methodcaller
from typing import Any

import dask
import numpy as np
lazy from scipy.sparse.csgraph import connected_components

from gbssl._support import check_choice
from gbssl.backends import HOST, Array, Backend, Sparse
from gbssl.distributed.blocks import Blocks, backend_name, stacked
from gbssl.distributed.cluster import compute, device_task, keep, room, shared, task
from gbssl.distributed.transition import (
    NEEDS_ONE_WORKER,
    BlockTransition,
    WorkerTransition,
    matrix_of,
)
from gbssl.graph import LocalEdges, step_costs
from gbssl.methods import BATCH_SCORES, WHOLE_SCORES

EDGES_A_NEIGHBOR = 1.6  # once each one-way edge has its reverse
_BYTES_AN_EDGE = 64  # over the weights, and the matrices that a solve derives from them
_BYTES_A_SCORE = 64
_USABLE = 0.6  # of its memory; beyond this a worker starts to spill


def solves_on_one_worker(n: int, k: int, classes: int, solver: str) -> bool:
    """By size, unless Dask's setting "gbssl.solve" says "worker" or "blocks"."""
    way, space = dask.config.get("gbssl.solve", "auto"), room()
    check_choice('The setting "gbssl.solve"', way, ("auto", "worker", "blocks"))
    scores = n * classes if n * classes <= WHOLE_SCORES else max(BATCH_SCORES, n)
    needed = _BYTES_AN_EDGE * EDGES_A_NEIGHBOR * n * min(k, n) + _BYTES_A_SCORE * scores
    fits = needed <= _USABLE * space.smallest or not space.spills  # one process holds it either way
    if way == "worker" or (way == "auto" and fits):
        return True
    if solver in ("direct", "takahashi", "nystrom"):
        raise ValueError(f'solver={solver!r} {NEEDS_ONE_WORKER} Use solver="auto".')
    return False


class BlockEdges:
    """`Edges` in strips of rows, or `whole` on one worker. Only `weights` gathers them."""

    backend: Backend = HOST

    def __init__(
        self, strips: Blocks, directed: bool, k: int, whole: bool = False, groups: Array = None
    ) -> None:
        """`groups` are as in `LocalTransition`."""
        self._groups = groups
        self.strips, self.directed, self.k, self.is_whole = strips, directed, k, whole
        self.size, self.site = strips.shape[0], (strips.backend, whole)

    def __reduce__(self) -> tuple[Any, ...]:
        return BlockEdges, (self.strips, self.directed, self.k, self.is_whole)

    def __str__(self) -> str:
        return f"{self.size:,} rows, in {len(self.strips.parts):,} blocks on Dask"

    def site_for(self, backend: str | None, classes: int, solver: str) -> tuple[str, bool]:
        whole = solves_on_one_worker(self.size, self.k, classes, solver)
        return backend_name(backend, self.strips.backend), whole

    def moved(self, site: tuple[str, bool]) -> BlockEdges:
        strips, whole = replace(self.strips, backend=site[0]), site[1]
        if whole and len(strips.parts) > 1:
            parts = keep([task(stacked, strips.parts)])
            strips = replace(strips, parts=parts, starts=strips.starts[[0, -1]])
        return BlockEdges(strips, self.directed, self.k, whole, self._groups)

    @cached_property
    def place(self) -> str:
        name = compute(device_task(self.strips.backend, attrgetter("name")))[0]
        return f"{name}, {'one Dask worker' if self.is_whole else 'Dask row blocks'}"

    def local(self) -> LocalEdges:
        return LocalEdges(self.weights, self.directed)

    @cached_property
    def weights(self) -> Sparse:
        advice = "propagate can use the graph where it is."
        HOST.require_memory(2 * self.strips.nbytes, "Gathering the weights", advice)
        return stacked(list(compute(*self.strips.parts)))

    def blockwise(self, function: Callable[..., Any], *arrays: Array) -> list[Any]:
        sent = list(map(shared, arrays))
        strips = zip(self.strips.parts, self.strips.spans, strict=True)
        return list(compute(*(task(function, part, rows, *sent) for part, rows in strips)))

    @cached_property
    def transition(self) -> BlockTransition:
        kind = WorkerTransition if self.is_whole else BlockTransition
        return kind(self.strips, symmetric=not self.directed, groups=self._groups)

    def _on_whole(self, function: Callable[[LocalEdges], np.ndarray]) -> np.ndarray:
        return compute(task(_on_local, function, self.strips.parts[0], self.directed))[0]

    @cached_property
    def components(self) -> np.ndarray:
        """Each strip in turn joins the components that those before it have left."""
        if self.is_whole:
            return self._on_whole(attrgetter("components"))
        pieces = task(np.arange, self.size)
        for part, rows in zip(self.strips.parts, self.strips.spans, strict=True):
            pieces = task(_joined_by, part, rows, pieces)
        return compute(pieces)[0]

    def nearest_target(self, targets: np.ndarray) -> np.ndarray:
        """On strips, by Bellman-Ford: paths grow by one edge a round until none gets cheaper."""
        if self.is_whole:
            return self._on_whole(methodcaller("nearest_target", targets))
        strips = keep(self.transition.matrices(matrix_of))
        costs, nearest = np.full(self.size, np.inf), np.full(self.size, -1)
        costs[targets], nearest[targets] = 0, targets
        while True:
            known = shared(costs.copy())
            offers = compute(*(task(_cheapest_steps, strip, known) for strip in strips))
            offered, through = map(np.concatenate, zip(*offers, strict=True))
            if not (better := offered < costs).any():
                return nearest
            costs[better], nearest[better] = offered[better], nearest[through[better]]


def _on_local(function: Callable[[LocalEdges], Any], weights: Sparse, directed: bool) -> Any:
    return function(LocalEdges(weights, directed))


def _joined_by(strip: Sparse, rows: slice, pieces: np.ndarray) -> np.ndarray:
    ends, count = (HOST.per_entry(strip, pieces[rows]), pieces[strip.indices]), pieces.max() + 1
    apart = ends[0] != ends[1]
    links = (np.ones(apart.sum(), bool), (ends[0][apart], ends[1][apart]))
    return connected_components(HOST.sparse.csr_array(links, (count, count)), False)[1][pieces]


def _cheapest_steps(matrix: Sparse, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the least cost by way of a neighbour, and that neighbour."""
    offers = step_costs(matrix.data) + costs[matrix.indices]
    rows, height = HOST.entry_rows(matrix), matrix.shape[0]
    least, through = np.full(height, np.inf), np.zeros(height, matrix.indices.dtype)
    np.minimum.at(least, rows, offers)
    is_least = offers == least[rows]
    through[rows[is_least]] = matrix.indices[is_least]
    return least, through
