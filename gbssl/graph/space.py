"""The space in which a graph's neighbours are found, kept so that new rows can be placed in it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from gbssl._support import check_choice, check_count, check_positive, refuse_options
from gbssl.backends import Array, move
from gbssl.graph.edges import Edges, LocalEdges
from gbssl.graph.lists import NeighborLists, Pending
from gbssl.graph.simplex import lnp_weights
from gbssl.graph.transform import Transform, random_positions
from gbssl.inputs import (
    FeatureInfo,
    Features,
    as_features,
    as_frame,
    column_names,
    is_frame,
    is_raw,
    match_columns,
    stamp_of,
    with_columns,
)
from gbssl.neighbors import (
    METRICS,
    SEARCHES,
    Copies,
    Index,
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
        rows, positions = _firsts(self.raw, self.equal_rows), self.positions[self.equal_rows.firsts]
        return Transform(rows, positions, self.recipe.seed, self.features.encoding)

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

    def check_new(self, X_new: Any) -> Features:
        """Any new rows as features like the old ones: encoded alike, or with the same columns."""
        old, X_new, theirs = self.features, as_frame(X_new), stamp_of(X_new)
        if old.encoding and theirs and theirs.digest != old.encoding.digest:
            raise ValueError(
                "The new rows were encoded apart from the old ones, so their features mean "
                "something else. Pass the raw rows to both propagate and predict, or encode both "
                "with one fitted gbssl.Encoder."
            )
        if old.encoding and not theirs:
            if old.encoder:
                return old.encoder.features(X_new, None)
            if old.encoding.is_of_raw_rows:
                raise ValueError(
                    "A graph's file does not hold its encoder, so it cannot read new raw rows. "
                    "Build the graph from the old raw rows again."
                )
            if is_raw(X_new) or (is_frame(X_new) and not old.columns):
                raise ValueError(
                    "The old rows were encoded before they were given, and the new ones are raw. "
                    "Pass the raw rows to propagate too, or use the same fitted gbssl.Encoder."
                )
        if old.columns and is_frame(X_new):
            places = match_columns(old.columns, range(len(old.columns)), column_names(X_new) or ())
            X_new = with_columns(X_new, places)
        return as_features(X_new, name="X_new")

    def conformed(self, new: Features) -> Features:
        """New rows on the old ones' back end, and stored as `raw` is."""
        old = self.raw
        new.check_matches(old.width, self.features.columns)
        new = new.on(old.backend)
        if new.is_sparse != old.is_sparse:
            sparse = old.backend.sparse
            values = new.values.astype(new.dtype, copy=False)
            values = values.toarray() if new.is_sparse else sparse.csr_array(values)
            new = replace(new, values=values)
        return new

    def locate(self, new: Features) -> Points:
        """New rows as points that can be compared with `points`."""
        located = self.like_raw(new)
        return self.transform.apply(located) if self.recipe.is_adaptive else located

    def like_raw(self, new: Features) -> Points:
        """New rows in the form of `raw`."""
        new = self.conformed(new)
        if self.recipe.metric != "cosine":
            new = replace(new, peak=self.features.peak)  # the same peak gives the same scale
        return as_points(new, self.recipe.metric)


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
        return Index(points, min(recipe.k + 1, len(points)), recipe.search, recipe.seed)

    def nearest(self, located: Points, k: int) -> Neighbors:
        return self.index.nearest(located, k)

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
        return NeighborLists.of(self.index.others())

    def knn(self) -> tuple[Array, Array]:
        found, home = self._nearest_others(), self.features.home
        distances = self.distances(found.half_squared_distances).astype(self.dtype)
        return move(found.indices.astype(np.int64), home), move(distances, home)

    def lnp_weights(self, lists: NeighborLists) -> list[Pending]:
        indices = lists.parts[0].indices
        return [lnp_weights(self.raw, self.raw, indices, indices, self.size, self.dtype)]

    def edges(self, lists: NeighborLists, weights: list[Pending]) -> Edges:
        return LocalEdges(weights[0], self.directed)

    def check_solver(self, classes: int, solver: str) -> None:
        """On one machine, all can."""
