"""The sample of rows on which columns are measured and labels are held out."""

from dataclasses import replace

import numpy as np

from gbssl.backends import HOST, Array, Backend, Sparse, backend_of, move, to_host
from gbssl.graph import Graph, systematic_sample
from gbssl.inputs import Labels
from gbssl.methods.auto.convolved import convolved_points
from gbssl.methods.auto.settings import Settings
from gbssl.methods.auto.task import Features, Task, View
from gbssl.neighbors import BOUNDED, Copies, Rows, search_distinct, without_self

# Folds take thousands of small steps, and a device pays to start each. So they run on the host if
# their sample has at most so many rows, and is so small a share of all that little is copied.
HOST_ROWS, HOST_SHARE = 2**13, 1 / 8


def label_order(graph: Graph, labels: Labels) -> np.ndarray:
    """The labels class by class, in an order that row numbers and class names do not decide."""
    keys = graph.space.positions if graph.space else graph.edges.transition.degrees
    keys = to_host(keys[backend_of(keys).upload(labels.rows)])
    least = np.full(len(labels.classes), np.inf)
    np.minimum.at(least, labels.codes, keys)
    return np.lexsort((keys, labels.codes, least[labels.codes]))


def sample_size(classes: int, settings: Settings) -> int:
    (least, most), (fewest, enough) = settings.sample_rows, settings.sample_rows_a_class
    return max(least, fewest * classes, min(enough * classes, most))


def sampled_features(
    graph: Graph, labelled: np.ndarray, size: int, convolution: Settings | None
) -> Features | None:
    """The graph's features. Their sample has the `labelled` rows, and `size` in even steps."""
    if (space := graph.space) is None or len(space.points) < 2:
        return None
    copies, groups = space.copies, to_host(space.copies.groups)[labelled]
    steps = to_host(systematic_sample(space.positions[copies.firsts], size))
    sample = np.union1d(steps, groups[groups >= 0])
    raw = _view(space.raw if copies.all_distinct else space.raw.subset(copies.firsts), sample)
    points = _view(space.points, sample)
    encoding = space.features.encoding
    convolved = None
    if space.is_supplied and convolution:
        rows = graph.prepared("convolved", lambda: convolved_points(graph, convolution))
        convolved = _view(rows, sample)
    return Features(raw, points, copies, sample, encoding.terms if encoding else 0, convolved)


def _view(rows: Rows, chosen: np.ndarray) -> View:
    sample = rows.gather(rows.backend.upload(chosen))
    backend, xp = sample.backend, sample.backend.xp
    # Dense rows are measured from one of them, so that a large offset costs no digits.
    origin = None if sample.is_sparse else sample.dense(slice(0, 1), np.float64)

    def sums(part: slice) -> Array:
        if origin is None:
            block = sample.sparse(part)
            squares = backend.with_data(block, block.data**2)
        else:
            block = sample.dense(part) - origin
            squares = block * block
        return xp.stack([xp.ones(block.shape[0]) @ table for table in (block, squares)])

    chunks = backend.chunks(len(sample), sample.row_cost)
    offsets, squares = to_host(sum(backend.map(sums, chunks))) / len(sample)
    means, variances = offsets + (0 if origin is None else to_host(origin)[0]), squares - offsets**2
    is_rounding = variances <= 1e-12 * squares + 1e-26 * means**2
    return View(rows, sample, means, np.where(is_rounding, 0, variances))


def validation_rows(
    graph: Graph, features: Features | None, rows: np.ndarray, size: int
) -> tuple[Graph, Features | None, np.ndarray]:
    """A graph for the folds to run on, its features, and the places there of some sampled `rows`.

    A place is -1 for a row that has none. Edges that were supplied cannot be sampled. Nor should
    documents be: they share few words with a sample, on which the graph would seem useless.
    """
    if features is None or graph.space is None or graph.space.is_supplied:
        return graph, features, rows
    raw, points = (view._replace(rows=view.sample) for view in (features.raw, features.points))
    if len(graph) <= size:
        return (
            Graph(graph.edges.local(), graph.dtype),
            replace(features, raw=raw, points=points),
            rows,
        )
    if points.rows.is_sparse:
        return graph, features, rows
    recipe, count = graph.space.recipe, len(points.sample)
    found = search_distinct(points.sample, min(recipe.k + 1, count), BOUNDED, recipe.seed)
    place = HOST if count <= min(HOST_ROWS, HOST_SHARE * len(graph)) else points.sample.backend
    xp, (indices, half_squares) = place.xp, (move(t, place) for t in without_self(found)[:2])
    raw, points = _sample_on(raw, place), _sample_on(points, place)
    groups, each = to_host(features.copies.groups)[rows], xp.arange(count)
    return (
        Graph.from_neighbors(indices, xp.sqrt(half_squares).astype(np.float32)),
        replace(
            features, raw=raw, points=points, copies=Copies(each, each), sample=np.arange(count)
        ),
        np.where(groups < 0, -1, np.searchsorted(features.sample, groups)),
    )


def _sample_on(view: View, backend: Backend) -> View:
    sample = view.sample
    if sample.backend is not backend:
        sample = type(sample)(move(sample.own_values(), backend), sample.peak, sample.metric)
    return view._replace(rows=sample, sample=sample)


def sampled_guesses(task: Task, graph: Graph) -> Sparse | None:
    """The task's guesses, for the rows of the `graph` that `validation_rows` gave."""
    if task.guesses is None or task.features is None or len(graph) == len(task.graph):
        return task.guesses
    return task.guesses[to_host(task.features.copies.firsts)[task.features.sample]]
