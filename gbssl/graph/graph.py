"""The Graph class."""

import os
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from gbssl.backends import Sparse, backend_of
from gbssl.graph import storage, supplied
from gbssl.graph.build import Origin, build_edges
from gbssl.graph.edges import Edges, LocalEdges
from gbssl.graph.extension import extended
from gbssl.graph.nodes import Nodes, adjacency_in_order
from gbssl.graph.space import LocalSpace, Space
from gbssl.inputs import distinct_ids, rows_of
lazy from gbssl.encoding import Encoder


class Graph:
    """Weighted edges between rows. Build it once and propagate over it many times.

    Get one from `knn_graph`, `from_adjacency`, `from_edges`, `from_neighbors`, `from_networkx` or
    `load`. Each `from_` method also takes these:

    features : array, sparse matrix, data frame or texts, optional
        One row a node, for the default method to use beside the edges. A pandas frame is matched
        to the nodes by its index.
    ids : array-like of shape (n,), optional
        A name for each node, by which labels in a mapping or series are then matched.

    Attributes
    ----------
    weights : CSR array of shape (n, n)
        Positive weights with an empty diagonal; symmetric unless `directed`. Treat it as
        read-only, since solves reuse what they have derived from it.
    directed : bool
        True only for LNP's weights.
    ids : array of shape (n,) or None
        The nodes' ids in row order, if a supplied graph has any.
    """

    def __init__(
        self,
        edges: Edges | None,
        dtype: Any,
        space: Space | None = None,
        origin: Origin | None = None,
        ids: np.ndarray | None = None,
    ) -> None:
        known = edges or space
        assert known is not None
        self.backend, self.directed, self._size = known.backend, known.directed, known.size
        self.dtype, self.space, self.origin = np.dtype(dtype), space, origin or Origin()
        self._edges, self.ids = edges, ids
        self._prepared: dict[Hashable, Any] = {}

    @classmethod
    def _of(cls, weights: Sparse, nodes: Nodes) -> Graph:
        space = nodes.space(weights.shape[0], backend_of(weights))
        ids = None if nodes.ids is None else nodes.ids.to_numpy(copy=True)
        return cls(LocalEdges(weights), weights.dtype, space, ids=ids)

    @classmethod
    def from_adjacency(cls, adjacency: Any, *, features: Any = None, ids: Any = None) -> Graph:
        """A graph from a dense or sparse (n, n) matrix of non-negative similarities.

        A one-way edge counts both ways, at the larger of its weights. The diagonal is ignored.
        The index of a pandas frame gives the ids.
        """
        if hasattr(adjacency, "is_multigraph"):
            return cls.from_networkx(adjacency, features=features, ids=ids)
        adjacency, ids = adjacency_in_order(adjacency, ids)
        with backend_of(adjacency).session():
            return cls._of(supplied.adjacency_weights(adjacency), Nodes.of(features, ids))

    @classmethod
    def from_edges(
        cls,
        edges: Any,
        weights: Any = None,
        *,
        n: int | None = None,
        features: Any = None,
        ids: Any = None,
    ) -> Graph:
        """A graph from (m, 2) pairs of ids, or of the row numbers of `n` nodes.

        Each edge counts both ways and once, at its largest weight, which is 1 by default. Loops
        are ignored. Integers are row numbers unless `ids` or the features' index names the nodes.
        """
        with backend_of(edges).session():
            nodes, edges = Nodes.of(features, ids).numbered(edges)
            return cls._of(
                supplied.edge_weights(edges, weights, nodes.size if n is None else n), nodes
            )

    @classmethod
    def from_neighbors(
        cls,
        indices: Any,
        distances: Any = None,
        *,
        sigma: float | None = None,
        features: Any = None,
        ids: Any = None,
    ) -> Graph:
        """A graph from (n, k) lists of row numbers, as `knn`, faiss or pynndescent give them.

        An index of -1 is padding, and a row's own index is ignored. Distances are weighed as in
        `knn_graph`; without them every weight is 1.
        """
        with backend_of(indices).session():
            weights = supplied.neighbor_weights(indices, distances, sigma)
            return cls._of(weights, Nodes.of(features, ids))

    @classmethod
    def from_networkx(
        cls, G: Any, *, weight: str | None = "weight", features: Any = None, ids: Any = None
    ) -> Graph:
        """`from_edges` for a networkx graph, whose nodes are the ids; `ids` may reorder them.

        `weight` names the edges' attribute to weigh them by. An edge without it has 1.
        """
        if not hasattr(G, "is_multigraph"):
            raise ValueError(f"G must be a networkx graph; got a {type(G).__name__}.")
        weights = [data.get(weight, 1) for *_, data in G.edges(data=True)]
        ids = list(G) if ids is None else ids
        rows_of(distinct_ids(ids, "ids"), list(G), "G")
        return cls.from_edges(list(G.edges()), weights, features=features, ids=ids)

    def extend(self, X_new: Any) -> Graph:
        """A new graph with these rows after the old ones, for far less work than a rebuild.

        The rows take the form that the old ones had. What was fitted to the old rows stays as it
        is, so build anew once most rows are new or the data has drifted.
        """
        if self.space is None:
            raise ValueError(
                "This graph has no features, so new rows cannot be placed in it. Build it with "
                "knn_graph, or save it with features=True."
            )
        if self.space.is_supplied:
            raise ValueError(
                "The edges of this graph were supplied, so new rows have none. Build it again "
                "with their edges, or label them by their features with Result.predict."
            )
        if not isinstance(self.space, LocalSpace):
            raise ValueError(
                "A graph of a Dask array cannot be extended. Concatenate the arrays, and call "
                "knn_graph on the whole."
            )
        with self.space.backend.session():
            space = extended(self.space, self.space.check_new(X_new))
            edges, origin = build_edges(space)
            return Graph(edges, space.dtype, space, origin).on(self.backend)

    def save(self, path: str | os.PathLike[str], *, features: bool | None = None) -> None:
        """Write the graph to `path`, whole or not at all.

        A graph that has features must be told whether they go into the file. With True, the
        loaded graph gives the same labels and takes new rows, but the file reveals the data. With
        False, it holds only the edges, from which the default method is often far less accurate.
        """
        if features is None and self.space is not None:
            raise ValueError(
                "Say whether the file should hold this graph's features. With features=True the "
                "loaded graph gives the same labels and can take new rows, but the file reveals "
                "the data. With features=False it holds only the edges, from which the default "
                "method is often far less accurate."
            )
        space = self.space if features else None
        if features and space is None:
            raise ValueError("This graph has no features to save.")
        if not isinstance(space, LocalSpace | None):
            raise ValueError("Features in a Dask array are never gathered. Pass features=False.")
        storage.write(path, self.edges, self.dtype.name, self.origin, space, self.ids)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, embed: Any = None) -> Graph:
        """Read a graph that `save` wrote.

        If a pretrained model or a function embedded its rows, new rows need it again as `embed`.
        """
        graph = cls(*storage.read(path))
        if embed is not None:
            if graph.encoder is None:
                raise ValueError(f"embed does not apply: {path} holds no encoder.")
            graph.encoder.attach(embed)
        return graph

    @classmethod
    def over(cls, space: Space) -> Graph:
        """The graph of these rows. Its edges are built on first use: AnchorGraph needs none."""
        return cls(None, space.dtype, space)

    @property
    def edges(self) -> Edges:
        """The edges as the solvers use them. To read them, use `weights`."""
        if self._edges is None:
            assert self.space is not None
            self._edges, self.origin = build_edges(self.space)
        return self._edges

    @property
    def weights(self) -> Sparse:
        """The (n, n) weights of the edges, as a CSR array."""
        return self.edges.weights

    @property
    def encoder(self) -> Encoder | None:
        """The fitted encoder of a graph that was built from a mixed table or from texts."""
        return self.space.features.encoder if self.space else None

    @property
    def left_out(self) -> dict[str, str]:
        """The columns of the table that the graph does not use, and why."""
        return dict(self.space.features.left_out) if self.space else {}

    @property
    def place(self) -> str:
        """Where solves run, for their report."""
        return self._edges.place if self._edges else self.backend.name

    def on(self, site: Hashable) -> Graph:
        """The same graph on a back end, or at another `Edges.site`. It crosses over once."""
        if site is self.backend or site == self.edges.site:
            return self
        return self.prepared(site, lambda: self._moved(site))

    def for_solving(self, backend: str | None, classes: int, solver: str) -> Graph:
        """The same graph, in the place where such a solve should run."""
        if self.space and not self._edges:
            self.space.check_solver(classes, solver)
        return self.on(self.edges.site_for(backend, classes, solver))

    def _moved(self, site: Hashable) -> Graph:
        twin = Graph(self.edges.moved(site), self.dtype, self.space, self.origin, self.ids)
        if twin.backend is not self.backend:
            twin._prepared[self.backend] = self
        return twin

    def reaching(self, targets: np.ndarray) -> np.ndarray:
        """A host mask of the rows with a path to one of the `targets`."""
        if self.directed:
            return self.edges.nearest_target(targets) >= 0
        components = self.edges.components
        return np.bincount(components[targets], minlength=len(self))[components] > 0

    def prepared[Prepared](self, key: Hashable, prepare: Callable[[], Prepared]) -> Prepared:
        """What `prepare` derives from the graph alone, made once."""
        if key not in self._prepared:
            self._prepared[key] = prepare()
        return self._prepared[key]

    def __len__(self) -> int:
        return self._size

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_prepared": {}}

    def __repr__(self) -> str:
        return f"<Graph of {self.edges}>"
