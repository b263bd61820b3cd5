"""A graph whose edges stay on the workers, and what follows from those edges alone."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from typing import Any

import dask
import numpy as np

from gbssl._support.checks import check_choice
from gbssl.backends import HOST, Array, Backend, Sparse
from gbssl.distributed.blocks import Blocks, backend_name, stacked
from gbssl.distributed.cluster import compute, device_task, keep, room, shared, task
from gbssl.distributed.space import BlockSpace
from gbssl.distributed.transition import (
    NEEDS_ONE_WORKER,
    BlockTransition,
    WorkerTransition,
    matrix_of,
)
from gbssl.graph.graph import Graph, Origin
from gbssl.methods import BATCH_SCORES, WHOLE_SCORES, topology

EDGES_A_NEIGHBOR = 1.6  # once each one-way edge has its twin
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


class BlockGraph(Graph):
    """Reading `weights` gathers the edges. Nothing else does."""

    space: BlockSpace

    def __init__(
        self, strips: Blocks, space: BlockSpace, origin: Origin, whole: bool = False
    ) -> None:
        self.strips, self.space, self.origin, self.is_whole = strips, space, origin, whole
        self.dtype, self.directed = space.features.dtype, space.recipe.weights == "lnp"
        self._prepared = {}

    def for_solving(self, backend: str | None, classes: int, solver: str) -> Graph:
        whole = solves_on_one_worker(len(self), self.space.recipe.k, classes, solver)
        return self.placed(backend_name(backend, self.strips.backend), whole)

    def placed(self, backend: str, whole: bool) -> "BlockGraph":
        """The same graph for solves on `backend`, with its strips joined on one worker or not."""

        def place() -> BlockGraph:
            strips = replace(self.strips, backend=backend)
            if whole and len(strips.parts) > 1:
                parts = keep([task(stacked, strips.parts)])
                strips = replace(strips, parts=parts, starts=strips.starts[[0, -1]])
            return BlockGraph(strips, self.space, self.origin, whole)

        is_placed = (backend, whole) == (self.strips.backend, self.is_whole)
        return self if is_placed else self.prepared((backend, whole), place)

    @cached_property
    def weights(self) -> Sparse:
        advice = "propagate can use the graph where it is."
        HOST.require_memory(2 * self.strips.nbytes, "Gathering the weights", advice)
        return stacked(list(compute(*self.strips.parts)))

    @property
    def backend(self) -> Backend:
        return HOST

    @cached_property
    def place(self) -> str:
        name = compute(device_task(self.strips.backend, attrgetter("name")))[0]
        return f"{name}, {'one Dask worker' if self.is_whole else 'Dask row blocks'}"

    def blockwise(self, function: Callable[..., Any], *arrays: Array) -> list[Any]:
        sent, strips = (
            list(map(shared, arrays)),
            zip(self.strips.parts, self.strips.spans, strict=True),
        )
        return list(compute(*(task(function, part, rows, *sent) for part, rows in strips)))

    def save(self, path: str | os.PathLike[str], *, features: bool = False) -> None:
        if features:
            raise ValueError("Features in a Dask array are never gathered. Save without them.")
        super().save(path)

    def __len__(self) -> int:
        return self.strips.shape[0]

    def __repr__(self) -> str:
        return f"<Graph of {len(self):,} rows, in {len(self.strips.parts):,} blocks on Dask>"


@topology.transition_of.register
def _transition_of(graph: BlockGraph) -> BlockTransition:
    kind = WorkerTransition if graph.is_whole else BlockTransition
    return graph.prepared("walk", lambda: kind(graph.strips, symmetric=not graph.directed))


@topology.components.register
def _components(graph: BlockGraph) -> np.ndarray:
    """Each strip in turn joins the pieces that those before it have left."""

    def find() -> np.ndarray:
        if graph.is_whole:
            return compute(task(_on_whole, topology.components, *_whole(graph)))[0]
        pieces = task(np.arange, len(graph))
        for part, rows in zip(graph.strips.parts, graph.strips.spans, strict=True):
            pieces = task(_joined_by, part, rows, pieces)
        return compute(pieces)[0]

    return graph.prepared("components", find)


def _whole(graph: BlockGraph) -> tuple[Any, bool]:
    return graph.strips.parts[0], graph.directed


def _on_whole(
    function: Callable[..., Any], weights: Sparse, directed: bool, *arguments: Any
) -> Any:
    return function(Graph(weights, directed=directed), *arguments)


def _joined_by(strip: Sparse, rows: slice, pieces: np.ndarray) -> np.ndarray:
    from scipy.sparse.csgraph import connected_components

    ends, count = (HOST.per_entry(strip, pieces[rows]), pieces[strip.indices]), pieces.max() + 1
    apart = ends[0] != ends[1]
    links = (np.ones(apart.sum(), bool), (ends[0][apart], ends[1][apart]))
    return connected_components(HOST.sparse.csr_array(links, (count, count)), False)[1][pieces]


@topology.nearest_of.register
def _nearest_of(graph: BlockGraph, targets: np.ndarray) -> np.ndarray:
    """On strips, paths grow by one edge a round until none gets cheaper."""
    if graph.is_whole:
        return compute(task(_on_whole, topology.nearest_of, *_whole(graph), targets))[0]
    strips = keep(_transition_of(graph).matrices(matrix_of))
    costs, nearest = np.full(len(graph), np.inf), np.full(len(graph), -1)
    costs[targets], nearest[targets] = 0, targets
    while True:
        known = shared(costs.copy())
        offers = compute(*(task(_cheapest_steps, strip, known) for strip in strips))
        offered, through = map(np.concatenate, zip(*offers, strict=True))
        if not (better := offered < costs).any():
            return nearest
        costs[better], nearest[better] = offered[better], nearest[through[better]]


def _cheapest_steps(matrix: Sparse, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the least cost by way of a neighbour, and that neighbour."""
    offers = topology.step_costs(matrix.data) + costs[matrix.indices]
    rows, height = HOST.entry_rows(matrix), matrix.shape[0]
    least, through = np.full(height, np.inf), np.zeros(height, matrix.indices.dtype)
    np.minimum.at(least, rows, offers)
    is_least = offers == least[rows]
    through[rows[is_least]] = matrix.indices[is_least]
    return least, through
