"""Neighbours of rows that were not searched, against brute force."""

import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gbssl.backends import choose_backend, to_host
from gbssl.neighbors import Index
from tests.neighbors.test_search import low_rank, points_of
from tests.reference import rng

OLD = 9000


def index_of(X, backend, metric="euclidean", search="approximate"):
    return Index(points_of(X, backend, metric), 11, search, 0)


def nearest(index, X, backend, k=10):
    return to_host(index.nearest(points_of(X, backend, index.points.metric), k).indices)


@pytest.mark.parametrize(("width", "metric"), [(20, "euclidean"), (80, "cosine")])
def test_cells_meet_and_report_their_recall(width, metric, backend):
    old, new = np.split(low_rank(OLD + 600, width, 10).astype("f4"), [OLD])
    index = index_of(old, backend, metric)
    found = index.nearest(points_of(new, backend, metric), 10)
    distances = cdist(new, old, metric)
    truth, indices = distances.argsort(axis=1)[:, :10], to_host(found.indices)
    recall = (truth[:, :, None] == indices[:, None]).any(axis=2).mean()
    assert 0.94 <= recall < 1
    assert found.recall == pytest.approx(recall, abs=0.02)
    listed = np.take_along_axis(distances, indices, axis=1)
    expected = listed if metric == "cosine" else listed**2 / 2
    np.testing.assert_allclose(to_host(found.half_squared_distances), expected, rtol=1e-6)


@pytest.mark.parametrize("kind", ["real", "ties"])
def test_a_row_gets_the_same_neighbours_alone_or_after_pickling(kind, backend):
    X = low_rank(OLD + 2500, 20, 10) if kind == "real" else rng().random((OLD + 2500, 24)) < 0.4
    old, new = np.split(X.astype("f4"), [OLD])
    index = index_of(old, backend)
    together = nearest(index, new, backend)
    alone = [nearest(index, row[None], backend)[0] for row in new[::100]]
    np.testing.assert_array_equal(alone, together[::100])
    if backend == "numpy":
        copy = pickle.loads(pickle.dumps(index))
        np.testing.assert_array_equal(nearest(copy, new[:50], backend), together[:50])


@pytest.mark.parametrize("offset", [0, 1e4])
def test_a_row_seen_before_finds_itself(offset, backend):
    X = low_rank(OLD, 20, 10)
    X[::2] += offset
    X[::500] *= 50
    found = nearest(index_of(X.astype("f4"), backend), X.astype("f4"), backend)
    np.testing.assert_array_equal(found[:, 0], np.arange(OLD))
    assert found.min() >= 0


def test_rows_find_themselves_when_cells_were_assigned_in_two_levels(monkeypatch):
    monkeypatch.setattr(choose_backend("numpy", None), "flat_centres", 130)
    monkeypatch.setattr(choose_backend("numpy", None), "tile_rows", 64)
    X = low_rank(OLD, 20, 10).astype("f4")
    index = index_of(X, "numpy")
    cells = index._partition.cells(index.points)
    best = cdist(cells.coordinates, cells.centres).argmin(axis=1)
    kept = index.inverted_file.file.partition.cell_ids
    assert (kept != best).sum() < (cells.cell_ids != best).sum() / 4
    np.testing.assert_array_equal(nearest(index, X, "numpy")[:, 0], np.arange(OLD))


@pytest.mark.parametrize(("width", "search"), [(3, "auto"), (20, "exact")])
def test_the_tree_and_exact_search_stay_exact(width, search):
    old, new = np.split(rng().normal(size=(OLD + 200, width)), [OLD])
    index = index_of(old, "numpy", search=search)
    assert (index.tree is not None) == (width == 3)
    np.testing.assert_array_equal(nearest(index, new, "numpy"), cdist(new, old).argsort()[:, :10])
