"""A graph's edges, and what follows from them alone."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, Protocol

import numpy as np
lazy from scipy.sparse.csgraph import connected_components, dijkstra

from gbssl.backends import Array, Backend, Sparse, backend_of, choose_backend, move, to_host
from gbssl.solvers import LocalTransition, Transition


class Edges(Protocol):
    """A weight matrix wherever it lies: `LocalEdges`, or strips of rows on Dask's workers."""

    size: int
    directed: bool
    backend: Backend
    """That of the arrays that go in and come out."""

    @property
    def weights(self) -> Sparse:
        """The whole matrix, brought to the caller."""

    def local(self) -> LocalEdges:
        """The same edges with the caller, for many small steps on a small graph."""

    @property
    def transition(self) -> Transition: ...

    @property
    def components(self) -> np.ndarray:
        """The number of each row's connected component."""

    def nearest_target(self, targets: np.ndarray) -> np.ndarray:
        """For each row, the target at the end of its likeliest walk; negative if there is none."""

    def blockwise(self, function: Callable[..., Any], *arrays: Array) -> list[Any]:
        """`function(weights, rows, *arrays)` for each slice of rows, where its weights lie."""

    @property
    def site(self) -> Hashable:
        """Where solves run. `place` says it in words."""

    @property
    def place(self) -> str: ...

    def site_for(self, backend: str | None, classes: int, solver: str) -> Hashable:
        """Where such a solve should run."""

    def moved(self, site: Any) -> Edges: ...


def step_costs(probabilities: np.ndarray) -> np.ndarray:
    """-log p, and a little more so that no step is free."""
    return 0.01 - np.log(np.maximum(probabilities, 1e-308))


class LocalEdges:
    """The `Edges` of one CSR matrix. Graph searches run on the host."""

    def __init__(self, weights: Sparse, directed: bool = False, groups: Array = None) -> None:
        """`groups` are as in `LocalTransition`."""
        self._groups = groups
        self.weights, self.directed, self.size = weights, directed, weights.shape[0]
        self.backend = self.site = backend_of(weights)
        self.place = self.backend.name

    def __reduce__(self) -> tuple[Any, ...]:
        return LocalEdges, (self.weights, self.directed)

    def __str__(self) -> str:
        count = self.weights.nnz if self.directed else self.weights.nnz // 2
        return f"{self.size:,} rows and {count:,}{' directed' * self.directed} edges"

    def local(self) -> LocalEdges:
        return self

    @cached_property
    def transition(self) -> LocalTransition:
        return LocalTransition(self.weights, not self.directed, groups=self._groups)

    @cached_property
    def components(self) -> np.ndarray:
        # In a symmetric graph the two kinds agree, and strong ones need no transpose.
        kind = "weak" if self.directed else "strong"
        return connected_components(to_host(self.weights), connection=kind)[1]

    def nearest_target(self, targets: np.ndarray) -> np.ndarray:
        costs = to_host(self.transition.matrix).T.tocsr(copy=True)
        costs.data = step_costs(costs.data)
        return dijkstra(costs, indices=targets, min_only=True, return_predecessors=True)[2]

    def blockwise(self, function: Callable[..., Any], *arrays: Array) -> list[Any]:
        return [function(self.weights, slice(0, self.size), *arrays)]

    def site_for(self, backend: str | None, classes: int, solver: str) -> Backend:
        return choose_backend(backend, self.backend)

    def moved(self, site: Backend) -> LocalEdges:
        return LocalEdges(move(self.weights, site), self.directed)
