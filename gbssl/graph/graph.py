"""The Graph class."""

import os
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from gbssl.backends import Array, Backend, Sparse, backend_of, choose_backend, move
from gbssl.graph import storage, supplied
from gbssl.graph.space import Space

Prepared = TypeVar("Prepared")


@dataclass(frozen=True)
class Origin:
    """How a graph's neighbours were found."""

    search: str | None = None
    recall: float | None = None
    seconds: dict[str, float] = field(default_factory=dict)


class Graph:
    """Weighted edges between rows. Build it once and propagate over it many times.

    Get one from `knn_graph`, `from_adjacency`, `from_edges`, `from_neighbors` or `load`.

    Attributes
    ----------
    weights : CSR array of shape (n, n)
        Positive weights with an empty diagonal; symmetric unless `directed`. Treat it as
        read-only, since solves reuse what they have derived from it.
    directed : bool
        True only for LNP's weights.
    """

    def __init__(
        self,
        weights: Sparse,
        *,
        dtype: Any = None,
        directed: bool = False,
        space: Space | None = None,
        origin: Origin | None = None,
    ) -> None:
        self.weights, self.directed, self.space = weights, directed, space
        self.dtype = np.dtype(weights.dtype if dtype is None else dtype)
        self.origin = origin or Origin()
        self._prepared: dict[Hashable, Any] = {}

    @classmethod
    def from_adjacency(cls, adjacency: Any) -> "Graph":
        """A graph from a dense or sparse (n, n) matrix of non-negative similarities.

        A one-way edge counts both ways, at the larger of its weights. The diagonal is ignored.
        """
        with backend_of(adjacency).session():
            return cls(supplied.adjacency_weights(adjacency))

    @classmethod
    def from_edges(cls, edges: Any, weights: Any = None, *, n: int | None = None) -> "Graph":
        """A graph of `n` nodes from (m, 2) pairs of row numbers, with weights of 1 by default.

        Each edge counts both ways and once, at its largest weight. Loops are ignored.
        """
        with backend_of(edges).session():
            return cls(supplied.edge_weights(edges, weights, n))

    @classmethod
    def from_neighbors(
        cls, indices: Any, distances: Any = None, *, sigma: float | None = None
    ) -> "Graph":
        """A graph from (n, k) neighbour lists, as `knn`, faiss or pynndescent give them.

        An index of -1 is padding, and a row's own index is ignored. Distances are weighed as in
        `knn_graph`; without them every weight is 1.
        """
        with backend_of(indices).session():
            return cls(supplied.neighbor_weights(indices, distances, sigma))

    def save(self, path: str | os.PathLike[str], *, features: bool = False) -> None:
        """Write the graph to `path`, whole or not at all.

        The features go into the file only with `features=True`. `Result.predict` needs them, and
        without them the default method goes by the edges alone, which can cost some accuracy.
        """
        if features and self.space is None:
            raise ValueError("This graph has no features to save.")
        stored = storage.Stored(
            self.weights,
            self.dtype.name,
            self.directed,
            self.origin.search,
            self.origin.recall,
            self.space if features else None,
        )
        storage.write(path, stored)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Graph":
        """Read a graph that `save` wrote."""
        weights, dtype, directed, search, recall, space = storage.read(path)
        origin = Origin(search, recall)
        return cls(weights, dtype=dtype, directed=directed, space=space, origin=origin)

    @property
    def backend(self) -> Backend:
        return backend_of(self.weights)

    def on(self, backend: Backend) -> "Graph":
        """The same graph on `backend`. It crosses over once."""
        return (
            self if backend is self.backend else self.prepared(backend, lambda: self._to(backend))
        )

    def for_solving(self, backend: str | None, classes: int, solver: str) -> "Graph":
        """The same graph, in the place where such a solve should run."""
        return self.on(choose_backend(backend, self.backend))

    @property
    def place(self) -> str:
        """Where solves run, for their report."""
        return self.backend.name

    def _to(self, backend: Backend) -> "Graph":
        twin = Graph(
            move(self.weights, backend),
            dtype=self.dtype,
            directed=self.directed,
            space=self.space,
            origin=self.origin,
        )
        twin._prepared[self.backend] = self
        return twin

    def prepared(self, key: Hashable, prepare: Callable[[], Prepared]) -> Prepared:
        """What `prepare` derives from the graph alone, made once."""
        if key not in self._prepared:
            self._prepared[key] = prepare()
        return self._prepared[key]

    def blockwise(self, function: Callable[..., Any], *arrays: Array) -> list[Any]:
        """`function(weights, rows, *arrays)` for each slice of rows, where its weights lie."""
        return [function(self.weights, slice(0, len(self)), *arrays)]

    def __len__(self) -> int:
        return self.weights.shape[0]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_prepared": {}}

    def __repr__(self) -> str:
        edges = self.weights.nnz if self.directed else self.weights.nnz // 2
        return f"<Graph of {len(self):,} rows and {edges:,}{' directed' * self.directed} edges>"
