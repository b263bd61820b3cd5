"""The space in which a graph's neighbours were found, kept so that new rows can be placed in it."""

from dataclasses import dataclass, replace
from functools import cached_property

from gbssl._support.checks import check_choice, check_count, check_positive, refuse_options
from gbssl.graph.embedding import Embedding
from gbssl.inputs import Features
from gbssl.neighbors import (
    METRICS,
    SEARCHES,
    Copies,
    Neighbors,
    Points,
    as_points,
    exact_search,
    find_copies,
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


class Space:
    """The paper's graphs use all rows as given. The default one embeds the distinct rows."""

    def __init__(self, features: Features, recipe: Recipe) -> None:
        self.features, self.recipe = features, recipe

    @cached_property
    def raw(self) -> Points:
        return as_points(self.features, self.recipe.metric)

    @cached_property
    def copies(self) -> Copies:
        return find_copies(self.raw)

    @cached_property
    def distinct(self) -> Points:
        return self.raw if self.copies.all_distinct else self.raw.subset(self.copies.firsts)

    @cached_property
    def embedding(self) -> Embedding:
        return Embedding(self.distinct, self.recipe.seed)

    @cached_property
    def points(self) -> Points:
        """The distinct rows, `copies.firsts`, as the search saw them."""
        return self.embedding.apply(self.distinct) if self.recipe.is_adaptive else self.distinct

    def nearest(self, located: Points, k: int) -> Neighbors:
        """The `k` of `points` that are nearest to each of some located rows."""
        return exact_search(located, self.points, k)

    def locate(self, new: Features) -> Points:
        """New rows as points that can be compared with `points`."""
        old = self.features
        new.check_matches(old.shape[1], old.columns)
        new = new.on(old.backend)
        if new.is_sparse != old.is_sparse:
            sparse = old.backend.sparse
            values = new.values.toarray() if new.is_sparse else sparse.csr_array(new.values * 1.0)
            new = replace(new, values=values)
        if self.recipe.metric != "cosine":
            new = replace(new, peak=old.peak)  # the same peak gives the same scale
        located = as_points(new, self.recipe.metric)
        return self.embedding.apply(located) if self.recipe.is_adaptive else located
