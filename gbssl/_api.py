"""The public functions: check input -> encode -> graph -> run a method -> `Result`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gbssl._support import (
    check_choice,
    check_count,
    check_positive,
    is_dask,
    refuse_options,
    showing_progress,
    timing,
)
from gbssl.backends import Array
from gbssl.decomposition import (
    MAX_ITERATIONS,
    PCA,
    SVD,
    Effort,
    LocalMatrix,
    Matrix,
    fit_pca,
    matrix_svd,
    operator_svd,
)
from gbssl.graph import Graph, LocalSpace, Recipe, Space, build_edges, encoded
from gbssl.inputs import (
    DEFAULT_MARKERS,
    FeatureInfo,
    Start,
    as_features,
    as_frame,
    as_prior,
    is_frame,
    is_texts,
)
from gbssl.methods import METHODS, Problem, run_auto, run_method, warn_of_shortfalls, without_blanks
from gbssl.result import Result
from gbssl.solvers import SolverOptions

if TYPE_CHECKING:
    from gbssl.encoding import Encoder


def propagate(
    X: Any,
    y: Any = None,
    *,
    predictions: Any = None,
    encoder: "Encoder | None" = None,
    embed: Any = None,
    method: str = "auto",
    solver: str = "auto",
    alpha: float | None = None,
    tol: float | None = None,
    terms: int | None = None,
    rank: int | None = None,
    columns: int | None = None,
    anchors: int | None = None,
    k: int | None = None,
    sigma: float | None = None,
    metric: str | None = None,
    search: str | None = None,
    prior: Any = None,
    unlabeled: Any = DEFAULT_MARKERS,
    backend: str | None = None,
    seed: int | None = 0,
    progress: bool | None = None,
) -> Result:
    """Label every row of `X` from the few labels in `y`.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n, d), n texts, or Graph
        Features, raw rows, or a graph over the rows. A frame may hold categories, dates, text and
        gaps; a column that repeats `y` is left out. A square array is features. A Dask array is
        worked on block by block, on the current cluster if there is one.
    y : array-like of shape (n,), or mapping
        A class for each labelled row, and a marker for the others; or a mapping from some rows'
        ids to their classes. It may be left out if there are guesses.
    predictions : array-like of shape (n,) or (n, c), optional
        Guesses from another model or from rules, which may be overruled: one class a row, with
        gaps; probabilities in the order of the sorted classes; or a frame with a column a class.
    encoder : Encoder, optional
        For raw rows, as in `Encoder(ignore="name", text="title")`. A copy of it is fitted to them,
        unless it is fitted already.
    embed : str, path or callable, optional
        A pretrained model for texts or paths of images, as in `Encoder`.
    method : {"auto", "diffusion", "lgc", "gfhf", "lnp", "harmonic", "poisson", "anchor"}
        "auto" pools several models by how well they do on held-out labels, and needs no tuning.
        "diffusion" is its graph model alone. Each other method is its published formula.
    solver : {"auto", "neumann", "cg", "direct", "svd", "nystrom", "takahashi"}
        "auto" iterates until the error is proved to be within `tol`.
    alpha : float, optional
        How far labels travel, between 0 and 1. It is 0.99 for "lgc", "gfhf" and "lnp".
    tol : float, default 1e-4
        The relative Frobenius error allowed in the scores.
    terms : int, optional
        Stop the Neumann series at this power.
    rank, columns : int, optional
        The rank for "svd" and "nystrom", and the columns that "nystrom" samples.
    anchors : int, optional
        The number of anchors for method="anchor".
    k, sigma, metric, search : optional
        As in `knn_graph`.
    prior : "uniform" or mapping, optional
        The share of each class among all rows, for "auto" and "diffusion".
    unlabeled : optional
        The marker for no label, in place of -1. NaN, None, pd.NA, "" and masked entries always
        mean no label.
    backend : {"numpy", "cupy", "auto"}, optional
        Where to compute; by default where `X` lives. Results come back to where `X` lives.
    seed : int, default 0
        For the steps that sample. None draws a new one.
    progress : bool, optional
        By default, long work shows a bar in a terminal or notebook.

    Returns
    -------
    Result

    Examples
    --------
    >>> X = [[0.0], [1.0], [2.0], [10.0], [11.0], [12.0]]
    >>> propagate(X, ["low", None, None, None, None, "high"], k=2).labels.tolist()
    ['low', 'low', 'low', 'high', 'high', 'high']
    """
    check_choice("method", method, METHODS)
    seed = _as_seed(seed)
    X = Graph.from_networkx(X) if hasattr(X, "is_multigraph") else X
    if isinstance(X, Graph):
        method = _method_for(X, method)
    kind = METHODS[method]
    own_options = {"alpha": alpha, "prior": prior, "anchors": anchors}
    foreign = {name: value for name, value in own_options.items() if name not in kind.options}
    refuse_options(f"to method={method!r}", **foreign)
    if method == "anchor" and _engine_for(X) is not _LOCAL:
        raise ValueError('method="anchor" needs all features on one machine. Use method="auto".')
    if method == "anchor":
        unused = {"k": k, "sigma": sigma, "search": search, "tol": tol, "terms": terms}
        refuse_options("to method='anchor'", solver=None if solver == "auto" else solver, **unused)
    alpha = None if alpha is None else check_positive("alpha", alpha, below=1)
    options = SolverOptions.checked(solver, tol, terms, rank, columns, seed)
    graph_options: dict[str, Any] = {"k": k, "sigma": sigma, "metric": metric, "search": search}
    if method != "auto" or not options.converges:
        refuse_options("except to the default method and an exact solver", predictions=predictions)
    start = Start(y.compute() if is_dask(y) else y, unlabeled, predictions)

    with showing_progress(progress):
        if isinstance(X, Graph):
            refuse_options(
                "to a Graph, which is already built", **graph_options, encoder=encoder, embed=embed
            )
            graph, home = X, X.backend
            _check_labels_unused(graph, y)
            index = graph.space and graph.space.features.index if graph.ids is None else graph.ids
            labels, guesses = start.read(len(graph), index, by_id=graph.ids is not None)
        else:
            given = {name: value for name, value in graph_options.items() if value is not None}
            recipe = Recipe(weights="lnp" if method == "lnp" else "rbf", seed=seed, **given)
            X = as_frame(X)
            if is_frame(X) or is_texts(X):  # the labels come first, since encoding can take long
                labels, guesses = start.read(len(X), X.index if hasattr(X, "iloc") else None)
                features = _encoded(X, encoder, embed, backend, start.leaks(X, labels))
            else:
                features = _encoded(X, encoder, embed, backend, {})
                labels, guesses = start.read(features.shape[0], features.index)
            graph, home = Graph.over(_engine_for(X).space(features, recipe)), features.home
        shares = as_prior(prior, labels.classes)
        if method != "anchor":
            graph = graph.for_solving(backend, len(labels.classes), options.name)
        seconds = {} if isinstance(X, Graph) else dict(graph.origin.seconds)
        with graph.backend.session():
            with timing(seconds, "solve"):
                problem = Problem(graph, labels, options, alpha, shares, anchors, guesses)
                outcome = run_auto(problem) if method == "auto" else run_method(kind(problem))
            outcome = without_blanks(outcome)
            warn_of_shortfalls(outcome)
            return Result(outcome, home, seconds)


class _Engine(NamedTuple):
    """How input is checked, and then held for a graph or for a decomposition."""

    check: Callable[[Any, str | None, str], FeatureInfo]
    space: Callable[[Any, Recipe], Space]
    matrix: Callable[[Any], Matrix]


_LOCAL = _Engine(as_features, LocalSpace, LocalMatrix)


def _engine_for(X: Any) -> _Engine:
    """The one place where Dask is chosen, and imported."""
    if not is_dask(X):
        return _LOCAL
    from gbssl.distributed import BlockMatrix, BlockSpace, as_block_features

    return _Engine(as_block_features, BlockSpace, BlockMatrix)


def _as_seed(seed: int | None) -> int:
    drawn = np.random.default_rng().integers(2**31) if seed is None else seed
    return check_count("seed", drawn, least=0)


def _encoded(
    X: Any, encoder: "Encoder | None", embed: Any, backend: str | None, skipped: dict[int, str]
) -> FeatureInfo:
    return encoded(X, encoder, embed, backend, skipped, _engine_for(X).check)


def _check_labels_unused(graph: Graph, y: Any) -> None:
    used = graph.space.features.columns or () if graph.space else ()
    if graph.encoder:
        used = tuple(column.name for column in graph.encoder.layout_.columns if column.reader)
    if isinstance(name := getattr(y, "name", None), str) and name in used:
        raise ValueError(
            f"The graph was built with the labels, column {name!r}, among its features. Build it "
            "without that column."
        )


def _as_matrix(X: Any, backend: str | None, name: str = "X") -> Matrix:
    engine = _engine_for(X)
    return engine.matrix(engine.check(X, backend, name))


def _method_for(graph: Graph, method: str) -> str:
    if graph.directed and method not in ("auto", "lnp"):
        raise ValueError(f"method={method!r} needs a symmetric graph, and this one is LNP's.")
    if not graph.directed and method == "lnp":
        raise ValueError('method="lnp" needs features, or a graph built with weights="lnp".')
    if method == "anchor":
        raise ValueError('method="anchor" builds its own graph, so it needs features.')
    return "lnp" if graph.directed else method


def knn_graph(
    X: Any,
    k: int = 15,
    *,
    encoder: "Encoder | None" = None,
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
    recipe = Recipe(k, sigma, weights, metric, search, _as_seed(seed))
    with showing_progress(progress):
        space = _engine_for(X).space(_encoded(as_frame(X), encoder, embed, backend, {}), recipe)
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
    recipe = Recipe(k, metric=metric, search=search, seed=_as_seed(seed))
    space = _engine_for(X).space(_encoded(as_frame(X), None, None, backend, {}), recipe)
    if space.size < 2:
        raise ValueError("X has one row, so it has no neighbours.")
    with showing_progress(progress), space.backend.session():
        return space.knn()


def svd(
    A: Any,
    k: int,
    *,
    tol: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
    backend: str | None = None,
    seed: int | None = 0,
) -> SVD:
    """The `k` largest singular values of a matrix, with their vectors.

    Parameters
    ----------
    A : array, sparse matrix, data frame or LinearOperator of shape (n, d)
        Sparse input stays sparse. An operator needs products with itself and its transpose.
    k : int
        At most `min(n, d)`.
    tol : float, optional
        The relative residual at which iteration stops, which bounds each value's relative distance
        from a true one. By default 1e-4 for float32 and 1e-8 for float64.
    max_iterations : int
        The most block products in one Lanczos run. A run that needs more warns.
    backend : {"numpy", "cupy", "auto"}, optional
        Where to compute; by default where `A` lives, which is where the results go.
    seed : int, optional
        Of the random start.

    Returns
    -------
    SVD
        `(U, s, Vt)`, of shapes (n, k), (k,) and (k, d). The values descend, the vectors are
        orthonormal, and the largest entry of each right vector is positive.

    Examples
    --------
    >>> U, s, Vt = svd([[3.0, 0.0], [0.0, -4.0], [0.0, 0.0]], 2)
    >>> s
    array([4., 3.])
    """
    effort = Effort(np.random.default_rng(seed), tol, max_iterations)
    if hasattr(A, "rmatmat"):
        return operator_svd(A, k, effort, backend)
    return matrix_svd(_as_matrix(A, backend, name="A"), k, effort)


def pca(
    X: Any,
    k: int | float,
    *,
    standardize: bool = False,
    whiten: bool = False,
    tol: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
    backend: str | None = None,
    seed: int | None = 0,
) -> PCA:
    """The directions in which the rows vary most.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n, d)
        Sparse input is centred implicitly, and stays sparse.
    k : int or float
        The number of components, or the share of the variance to keep, above 0 and below 1.
    standardize : bool
        Divide each column that varies by its standard deviation.
    whiten : bool
        Give each column of the scores unit variance, unless it is only rounding error.
    tol, max_iterations, backend, seed
        As in `svd`.

    Returns
    -------
    PCA
        With `scores` (n, k), `components` (k, d), `explained_variance` (k,) and `transform`.

    Examples
    --------
    >>> model = pca([[0.0, 1.0], [3.0, 5.0], [6.0, 9.0]], 1)
    >>> model.components, model.explained_variance
    (array([[0.6, 0.8]]), array([25.]))
    """
    effort = Effort(np.random.default_rng(seed), tol, max_iterations)
    return fit_pca(_as_matrix(X, backend), k, standardize, whiten, effort, _as_matrix)
