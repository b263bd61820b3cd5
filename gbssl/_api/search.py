"""Nearest neighbours, and the graph of them."""

from typing import Any

from gbssl._api.engine import as_seed, engine_for, features_of
from gbssl._support import (
    showing_progress,
)
from gbssl.backends import Array
from gbssl.graph import Graph, Recipe, build_edges
from gbssl.inputs import (
    as_frame,
)
lazy from gbssl.encoding import Encoder


def knn_graph(
    X: Any,
    k: int = 15,
    *,
    encoder: Encoder | None = None,
    embed: Any = None,
    sigma: float | None = None,
    weights: str = "rbf",
    metric: str = "euclidean",
    search: str = "auto",
    backend: str | None = None,
    seed: int | None = 0,
    progress: bool | None = None,
) -> Graph:
    """Join each row to its `k` nearest neighbours.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n, d), or n texts
        The labels must not be among the columns.
    k : int, default 15
        At most n - 1 are used.
    encoder, embed : optional
        As in `propagate`.
    sigma : float, optional
        Gives the paper's graph on the raw features: exp(-distance² / 2 sigma²) wherever either
        row lists the other. By default the space and the bandwidths come from the data.
    weights : {"rbf", "lnp"}
        "lnp" gives the directed graph whose weights best rebuild each row from its neighbours.
    metric, search, backend, seed, progress
        As in `knn`.

    Returns
    -------
    Graph
        It refers to `X` without copying it, for `Result.predict`.

    Examples
    --------
    >>> knn_graph([[0.0], [1.0], [3.0]], k=1, sigma=1.0).weights.toarray().round(2)
    array([[0.  , 0.61, 0.  ],
           [0.61, 0.  , 0.14],
           [0.  , 0.14, 0.  ]])
    """
    recipe = Recipe(k, sigma, weights, metric, search, as_seed(seed))
    with showing_progress(progress):
        space = engine_for(X).space(features_of(as_frame(X), encoder, embed, backend, {}), recipe)
        edges, origin = build_edges(space)
        return Graph(edges, space.dtype, space, origin).on(space.features.home)


def knn(
    X: Any,
    k: int = 15,
    *,
    metric: str = "euclidean",
    search: str = "auto",
    backend: str | None = None,
    seed: int | None = 0,
    progress: bool | None = None,
) -> tuple[Array, Array]:
    """Each row's `k` nearest other rows, nearest first, with ties going to the lower index.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n, d)
    k : int, default 15
        At most n - 1 are returned.
    metric : {"euclidean", "cosine"}
        Under "cosine" a row of zeros has no neighbours: its indices are -1.
    search : {"auto", "exact", "approximate"}
        "approximate" finds at least 98% of the true neighbours, as measured on a sample. "auto"
        is exact while that is cheap.
    backend, seed, progress
        As in `propagate`.

    Returns
    -------
    indices, distances : arrays of shape (n, k)

    Examples
    --------
    >>> indices, distances = knn([[0.0], [1.0], [3.0]], k=1)
    >>> indices.ravel(), distances.ravel()
    (array([1, 0, 1]), array([1., 1., 2.]))
    """
    recipe = Recipe(k, metric=metric, search=search, seed=as_seed(seed))
    space = engine_for(X).space(features_of(as_frame(X), None, None, backend, {}), recipe)
    if space.size < 2:
        raise ValueError("X has one row, so it has no neighbours.")
    with showing_progress(progress), space.backend.session():
        return space.knn()
