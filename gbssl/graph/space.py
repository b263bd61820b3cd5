"""The space in which a graph's neighbours are found, kept so that new rows can be placed in it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from gbssl._support import check_choice, check_count, check_positive, refuse_options
from gbssl.backends import Array, move
from gbssl.graph.edges import Edges, LocalEdges
from gbssl.graph.lists import NeighborLists, Pending
from gbssl.graph.schema import Schema
from gbssl.graph.simplex import lnp_weights
from gbssl.graph.transform import Transform, random_positions
from gbssl.inputs import (
    FeatureInfo,
    Features,
)
from gbssl.neighbors import (
    BOUNDED,
    METRICS,
    SEARCHES,
    Copies,
    Index,
    KeptIndex,
    Neighbors,
    Points,
    Rows,
    as_distances,
    as_points,
    find_copies,
    find_near_copies,
    nearest_others,
)


@dataclass(frozen=True)
class Recipe:
    """The options of `knn_graph`."""

    k: int = 15
    sigma: float | None = None
    weights: str = "rbf"
    metric: str = "euclidean"
    search: str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("k", self.k)
        check_count("seed", self.seed, least=0)
        check_choice("weights", self.weights, ("rbf", "lnp"))
        check_choice("metric", self.metric, METRICS)
        check_choice("search", self.search, SEARCHES)
        if self.weights == "lnp":
            refuse_options("to LNP's weights, which need no bandwidth", sigma=self.sigma)
        if self.sigma is not None:
            check_positive("sigma", self.sigma)

    @property
    def is_adaptive(self) -> bool:
        return self.sigma is None and self.weights == "rbf"


class Space(ABC):
    """The paper's graphs use all rows as given. The default one transforms the distinct rows.

    The abstract methods are the steps that move rows between machines when there are several.
    """

    is_supplied = False
    """Whether the edges were given, and so do not follow from these rows."""

    def __init__(self, features: FeatureInfo, recipe: Recipe) -> None:
        self.features, self.recipe, self.directed = features, recipe, recipe.weights == "lnp"
        self.size, self.dtype, self.backend = features.shape[0], features.dtype, features.backend

    @property
    @abstractmethod
    def raw(self) -> Rows: ...

    @abstractmethod
    def _transformed(self, rows: Any) -> Rows:
        """Some `raw` rows after `transform`."""

    @abstractmethod
    def nearest(self, located: Points, k: int) -> Neighbors:
        """The `k` of `points` that are nearest to each of some located rows."""

    @property
    @abstractmethod
    def kept_index(self) -> KeptIndex:
        """What `nearest` needs, on this machine."""

    @abstractmethod
    def search(self) -> NeighborLists:
        """The neighbours that the recipe's graph joins."""

    @abstractmethod
    def knn(self) -> tuple[Array, Array]:
        """The (n, k) indices and distances of the neighbours among the `raw` rows."""

    @abstractmethod
    def lnp_weights(self, lists: NeighborLists) -> list[Pending]: ...

    @abstractmethod
    def edges(self, lists: NeighborLists, weights: list[Pending]) -> Edges:
        """From the weights of each strip of the lists."""

    @abstractmethod
    def check_solver(self, classes: int, solver: str) -> None:
        """Raise, before any search, if the graph will lie where this solver cannot run."""

    @cached_property
    def equal_rows(self) -> Copies:
        return find_copies(self.raw)

    @cached_property
    def positions(self) -> Array:
        """Of all rows along one direction, to sample them without regard to their order."""
        return random_positions(self.raw, self.recipe.seed)

    @cached_property
    def transform(self) -> Transform:
        if not self.recipe.is_adaptive:
            return Transform()
        rows, positions = _firsts(self.raw, self.equal_rows), self.positions[self.equal_rows.firsts]
        return Transform.fit(rows, positions, self.recipe.seed, self.features.encoding)

    @cached_property
    def _distinct(self) -> tuple[Copies, Any]:
        copies, points = self.equal_rows, _firsts(self.raw, self.equal_rows)
        if not self.recipe.is_adaptive:
            return copies, points
        points = self._transformed(points)
        near = find_near_copies(points, self.recipe.seed)
        return copies.merged(near), _firsts(points, near)

    @property
    def copies(self) -> Copies:
        """The groups of equal rows, and in the default graph of nearly equal ones too."""
        return self._distinct[0]

    @property
    def points(self) -> Any:
        """The `Rows` at `copies.firsts`, as the search sees them."""
        return self._distinct[1]

    @property
    def distances(self) -> Callable[[Array], Array]:
        """From |x - y|² / 2 between `raw` rows to distances in the user's metric and units."""
        return partial(as_distances, peak=self.features.peak, metric=self.recipe.metric)

    @cached_property
    def schema(self) -> Schema:
        old, raw, metric = self.features, self.raw, self.recipe.metric
        return Schema(raw.width, raw.is_sparse, old.peak, metric, old.columns, old.encoding)

    def check_new(self, X_new: Any) -> Features:
        return self.schema.features(X_new, self.features.encoder)


def _firsts(rows: Rows, copies: Copies) -> Rows:
    return rows if copies.all_distinct else rows.subset(copies.firsts)


class LocalSpace(Space):
    features: Features

    @cached_property
    def raw(self) -> Points:
        return as_points(self.features, self.recipe.metric)

    def _transformed(self, rows: Points) -> Points:
        return self.transform.apply(rows)

    @cached_property
    def index(self) -> Index:
        recipe, points = self.recipe, self.points
        search = BOUNDED if recipe.is_adaptive and recipe.search == "auto" else recipe.search
        return Index(points, min(recipe.k + 1, len(points)), search, recipe.seed)

    @cached_property
    def kept_index(self) -> KeptIndex:
        return self.index.kept(is_centred=self.transform.scaler is not None)

    def nearest(self, located: Points, k: int) -> Neighbors:
        return self.kept_index.nearest(located, k)

    def _nearest_others(self) -> Neighbors:
        recipe = self.recipe
        return nearest_others(self.raw, min(recipe.k, self.size - 1), recipe.search, recipe.seed)

    def search(self) -> NeighborLists:
        recipe, xp = self.recipe, self.backend.xp
        if not recipe.is_adaptive:
            return NeighborLists.of(self._nearest_others())
        if (count := len(self.points)) < 2:
            none = xp.full((count, 1), -1, dtype=np.int32), xp.full((count, 1), np.inf)
            return NeighborLists.of(Neighbors(*none))
        lists, cell_ids = NeighborLists.of(self.index.others()), self.index.cell_ids
        return lists if cell_ids is None else lists._replace(cell_ids=cell_ids[self.copies.groups])

    def knn(self) -> tuple[Array, Array]:
        found, home = self._nearest_others(), self.features.home
        distances = self.distances(found.half_squared_distances).astype(self.dtype)
        return move(found.indices.astype(np.int64), home), move(distances, home)

    def lnp_weights(self, lists: NeighborLists) -> list[Pending]:
        indices = lists.parts[0].indices
        return [lnp_weights(self.raw, self.raw, indices, indices, self.size, self.dtype)]

    def edges(self, lists: NeighborLists, weights: list[Pending]) -> Edges:
        return LocalEdges(weights[0], self.directed, lists.cell_ids)

    def check_solver(self, classes: int, solver: str) -> None:
        """On one machine, all can."""
