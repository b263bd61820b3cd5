"""The nodes of a supplied graph: their ids, and their features in row order."""

from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from gbssl._support import is_dask
from gbssl.backends import Backend, backend_of, to_host
from gbssl.graph.features import encoded
from gbssl.graph.space import LocalSpace, Recipe
from gbssl.inputs import Features, as_array, as_frame, as_index, distinct_ids, rows_of
from gbssl.neighbors import Copies, Points


class NodeSpace(LocalSpace):
    """Features that the edges did not come from. Nodes stay apart even if theirs are equal."""

    is_supplied = True

    @cached_property
    def _distinct(self) -> tuple[Copies, Points]:
        each = self.backend.xp.arange(self.size)
        return Copies(each, each), self._transformed(self.raw)


class Nodes(NamedTuple):
    ids: Any
    """A pandas index, or None for nodes that go by their row numbers."""
    features: Any
    """As the user gave them, but in row order."""

    @classmethod
    def of(cls, features: Any, ids: Any) -> Nodes:
        if is_dask(features):
            raise ValueError("The features of a supplied graph must be in memory; compute them.")
        features = as_frame(features)
        own = features.index if hasattr(features, "iloc") else None
        if ids is None:
            return cls(None if own is None else distinct_ids(own, "features"), features)
        is_its_column = own is not None and hasattr(ids, "iloc") and ids.index.equals(own)
        ids = distinct_ids(ids, "ids")
        # A frame that was never given an index has row numbers, which say nothing of other ids.
        has_no_index = type(own).__name__ == "RangeIndex" and own.equals(as_index(range(len(ids))))  # type: ignore[union-attr]
        if own is None or is_its_column or (has_no_index and not ids.isin(own).all()):
            return cls(ids, features)
        rows = rows_of(ids, distinct_ids(own, "features"), "features")
        if len(rows) < len(ids):
            raise ValueError(f"features has no row for the id {ids.delete(rows).tolist()[0]!r}.")
        return cls(ids, features.iloc[np.argsort(rows)])

    @property
    def size(self) -> int | None:
        if self.ids is not None or self.features is None:
            return None if self.ids is None else len(self.ids)
        return self.features.shape[0] if hasattr(self.features, "shape") else len(self.features)

    def numbered(self, edges: Any) -> tuple[Nodes, Any]:
        """The edges as row numbers. Ids that nothing else lists go in the order of first use."""
        if isinstance(edges, list | tuple) and all(
            type(e) in (list, tuple) and len(e) == 2 for e in edges
        ):
            # NumPy would turn numbers among texts into texts, and take tuples apart.
            pairs = np.fromiter(chain.from_iterable(edges), object).reshape(-1, 2)
        else:
            pairs = as_array(edges)
        if not pairs.size:
            return self, backend_of(pairs).xp.empty((0, 2))
        if pairs.ndim != 2 or pairs.shape[1] != 2:
            return self, pairs
        if self.ids is None and pairs.dtype.kind in "iuf":
            return self, pairs
        ends = as_index(to_host(pairs).ravel()).infer_objects()
        if self.ids is None and ends.dtype.kind in "iuf":
            return self, ends.to_numpy().reshape(-1, 2)
        if self.ids is None and self.features is not None:
            raise ValueError(
                "The edges name nodes by id, and the features have none. Pass ids= in the order "
                "of their rows, or a pandas frame that is indexed by id."
            )
        ids = distinct_ids(ends.unique(), "edges") if self.ids is None else self.ids
        rows = rows_of(ids, ends, "edges").reshape(-1, 2)
        return self._replace(ids=ids), backend_of(pairs).upload(rows)

    def space(self, n: int, backend: Backend) -> NodeSpace | None:
        if self.ids is not None and len(self.ids) != n:
            raise ValueError(f"There are {len(self.ids):,} ids, for a graph of {n:,} nodes.")
        if self.features is None:
            return None
        features = self.features if isinstance(self.features, Features) else encoded(self.features)
        if features.shape[0] != n:
            raise ValueError(f"features has {features.shape[0]:,} rows, for {n:,} nodes.")
        return NodeSpace(replace(features.on(backend), index=None), Recipe())


def adjacency_in_order(adjacency: Any, ids: Any) -> tuple[Any, Any]:
    """A frame's rows and columns both in the order of `ids`, or of its index; and those ids."""
    if not hasattr(adjacency, "iloc") or adjacency.shape[0] != adjacency.shape[1]:
        return adjacency, ids
    own = distinct_ids(adjacency.index, "The adjacency matrix")
    rows, columns = as_index(map(str, own)), as_index(map(str, adjacency.columns))  # as from a CSV
    if "RangeIndex" not in (type(own).__name__, type(adjacency.columns).__name__):
        name = "The header of the adjacency matrix"
        adjacency = adjacency.iloc[:, np.argsort(rows_of(rows, distinct_ids(columns, name), name))]
    if ids is None or type(own).__name__ == "RangeIndex" or len(ids) != len(own):
        return adjacency, own if ids is None else ids
    order = rows_of(own, distinct_ids(ids, "ids"), "ids")
    return adjacency.iloc[order, order], ids
