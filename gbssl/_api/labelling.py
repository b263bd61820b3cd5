"""Labelling: check input -> encode -> graph -> run a method -> `Result`."""

from typing import Any

from gbssl._api.engine import LOCAL, as_seed, engine_for, features_of
from gbssl._support import (
    check_choice,
    check_positive,
    refuse_options,
    showing_progress,
    timing,
)
from gbssl.backends import Array, move
from gbssl.graph import Graph, LocalSpace, Recipe
from gbssl.inputs import (
    DEFAULT_MARKERS,
    FeatureInfo,
    Guesses,
    Labels,
    Start,
    as_frame,
    as_index,
    as_prior,
    as_rows,
    is_frame,
    is_texts,
)
from gbssl.methods import (
    METHODS,
    Problem,
    likeness,
    run_auto,
    run_method,
    warn_of_shortfalls,
    without_blanks,
)
from gbssl.result import Result
from gbssl.solvers import SolverOptions
lazy from gbssl.encoding import Encoder, described

_BUILT = "to a Graph, which is already built"


def propagate(
    X: Any,
    y: Any = None,
    *,
    predictions: Any = None,
    descriptions: Any = None,
    encoder: Encoder | None = None,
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
        ids to their classes. It may be left out if there are guesses or descriptions.
    predictions : array-like of shape (n,) or (n, c), optional
        Guesses from another model or from rules, which may be overruled: one class a row, with
        gaps; probabilities in the order of the sorted classes; or a frame with a column a class.
    descriptions : list of str or mapping, optional
        For texts: the names of the classes, or a phrase or several for each class. How much a text
        resembles each becomes its guess.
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
    seed = as_seed(seed)
    X = Graph.from_networkx(X) if hasattr(X, "is_multigraph") else X
    if isinstance(X, Graph):
        method = _method_for(X, method)
    kind = METHODS[method]
    own_options = {"alpha": alpha, "prior": prior, "anchors": anchors}
    foreign = {name: value for name, value in own_options.items() if name not in kind.options}
    refuse_options(f"to method={method!r}", **foreign)
    if method == "anchor" and engine_for(X) is not LOCAL:
        raise ValueError('method="anchor" needs all features on one machine. Use method="auto".')
    if method == "anchor":
        unused = {"k": k, "sigma": sigma, "search": search, "tol": tol, "terms": terms}
        refuse_options("to method='anchor'", solver=None if solver == "auto" else solver, **unused)
    alpha = None if alpha is None else check_positive("alpha", alpha, below=1)
    options = SolverOptions.checked(solver, tol, terms, rank, columns, seed)
    graph_options: dict[str, Any] = {"k": k, "sigma": sigma, "metric": metric, "search": search}
    if method != "auto" or not options.converges:
        scope = "except to the default method with an exact solver"
        refuse_options(scope, predictions=predictions, descriptions=descriptions)
    start = Start.of(y, unlabeled, predictions, descriptions)

    with showing_progress(progress):
        if isinstance(X, Graph):
            refuse_options(_BUILT, **graph_options, encoder=encoder, embed=embed)
            graph, home = X, X.backend
            labels, guesses = _read_for_graph(start, graph)
        else:
            given = {name: value for name, value in graph_options.items() if value is not None}
            recipe = Recipe(weights="lnp" if method == "lnp" else "rbf", seed=seed, **given)
            features, labels, guesses = _read_with_rows(start, as_frame(X), encoder, embed, backend)
            graph, home = Graph.over(engine_for(X).space(features, recipe)), features.home
        guesses = guesses or _from_descriptions(start.phrases, graph, labels)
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


def similarity(
    X: Any,
    rows: Any,
    *,
    encoder: Encoder | None = None,
    embed: Any = None,
    k: int | None = None,
    metric: str | None = None,
    backend: str | None = None,
    seed: int | None = 0,
    progress: bool | None = None,
) -> Array:
    """Score every row by its likeness to a few, for when only one class has labels.

    Parameters
    ----------
    X : features, raw rows or Graph
        As in `propagate`. A column that marks the `rows` must not be among the features.
    rows : array-like
        The positives: row numbers, or a mask. In a graph with ids they are ids, or a mask.
    encoder, embed, k, metric, backend, seed, progress : optional
        As in `propagate`.

    Returns
    -------
    array of shape (n,)
        Higher for rows more like these, which have the highest. It ranks, and is no probability.

    Examples
    --------
    >>> scores = similarity([[0.0], [10.0], [1.0], [11.0], [2.0], [12.0]], [5], k=2)
    >>> (scores > scores.mean()).tolist()
    [False, True, False, True, False, True]
    """
    seed, options = as_seed(seed), {"k": k, "metric": metric}
    X = Graph.from_networkx(X) if hasattr(X, "is_multigraph") else X
    with showing_progress(progress):
        if isinstance(X, Graph):
            refuse_options(_BUILT, **options, encoder=encoder, embed=embed)
            graph, home = X, X.backend
        else:
            given: dict[str, Any] = {name: v for name, v in options.items() if v is not None}
            recipe = Recipe(seed=seed, **given)
            features = features_of(as_frame(X), encoder, embed, backend, {})
            graph, home = Graph.over(engine_for(X).space(features, recipe)), features.home
        positives = as_rows(rows, len(graph), graph.ids)
        graph = graph.for_solving(backend, 1, "auto")
        with graph.backend.session():
            return move(likeness(graph, positives, seed), home)


def _read_for_graph(start: Start, graph: Graph) -> tuple[Labels, Guesses | None]:
    _check_labels_unused(graph, start.y)
    if graph.ids is not None:
        return start.read(len(graph), as_index(graph.ids), by_id=True)
    return start.read(len(graph), graph.space and graph.space.features.index)


def _read_with_rows(
    start: Start, X: Any, encoder: Encoder | None, embed: Any, backend: str | None
) -> tuple[FeatureInfo, Labels, Guesses | None]:
    if is_frame(X) or is_texts(X):  # the labels come first, since encoding can take long
        labels, guesses = start.read(len(X), X.index if hasattr(X, "iloc") else None)
        return features_of(X, encoder, embed, backend, start.leaks(X, labels)), labels, guesses
    features = features_of(X, encoder, embed, backend, {})
    return features, *start.read(features.shape[0], features.index)


def _from_descriptions(
    phrases: dict[Any, list[str]] | None, graph: Graph, labels: Labels
) -> Guesses | None:
    if phrases is None:
        return None
    features = graph.space.features.values if isinstance(graph.space, LocalSpace) else None
    return Guesses.of(described(graph.encoder, features, phrases), [*phrases], labels)


def _check_labels_unused(graph: Graph, y: Any) -> None:
    used = graph.space.features.columns or () if graph.space else ()
    if graph.encoder:
        used = tuple(column.name for column in graph.encoder.layout_.columns if column.reader)
    if isinstance(name := getattr(y, "name", None), str) and name in used:
        raise ValueError(
            f"The graph was built with the labels, column {name!r}, among its features. Build it "
            "without that column."
        )


def _method_for(graph: Graph, method: str) -> str:
    if graph.directed and method not in ("auto", "lnp"):
        raise ValueError(f"method={method!r} needs a symmetric graph, and this one is LNP's.")
    if not graph.directed and method == "lnp":
        raise ValueError('method="lnp" needs features, or a graph built with weights="lnp".')
    if method == "anchor":
        raise ValueError('method="anchor" builds its own graph, so it needs features.')
    return "lnp" if graph.directed else method
