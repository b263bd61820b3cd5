"""Every search path against brute force in float64."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

import gbssl
from gbssl.backends import choose_backend, to_host
from gbssl.decomposition.kmeans import nearest_centres
from gbssl.inputs import as_features
from gbssl.neighbors import BOUNDED, as_points, exact, exact_search, search_distinct
from gbssl.neighbors.screened import screened_search
from tests.reference import neighbours, rng


def low_rank(n, d, rank, seed=0, noise=0.02):
    random = rng(seed)
    return random.normal(size=(n, rank)) @ random.normal(size=(rank, d)) + noise * random.normal(
        size=(n, d)
    )


def far_apart():
    X = rng().random((300, 20))
    X[150:] += 1e4
    return X.astype("f4")


INPUTS = {
    "plain": lambda: rng().normal(size=(300, 7)),
    "several tiles": lambda: rng().normal(size=(2300, 12)).astype("f4"),
    "grid": lambda: np.indices((6, 6)).reshape(2, -1).T,
    "binary": lambda: rng().random((400, 12)) < 0.3,
    "one-hot": lambda: np.eye(90),
    "duplicates": lambda: rng().integers(0, 3, (200, 2)),
    "all equal": lambda: np.ones((20, 3)),
    "offset float32": lambda: (rng().random((200, 20)) + 1e3).astype("f4"),
    "offset float64": lambda: rng().random((200, 20)) + 1e8,
    "two far clusters": far_apart,
    "an outlier": lambda: np.r_[rng().random((200, 5)), np.full((1, 5), 1e30)].astype("f4"),
    "uint8": lambda: rng().integers(0, 256, (200, 40)).astype("u1"),
    "int8": lambda: rng().integers(-128, 128, (200, 40)).astype("i1"),
    "int64": lambda: rng().integers(0, 1000, (200, 3)) + 2**40,
    "float16": lambda: (rng().normal(size=(200, 40)) * 1e4).astype("f2"),
    "mostly zero": lambda: rng().poisson(0.03, (300, 200)),
}


@pytest.mark.parametrize("form", [np.asarray, lambda X: sp.csr_array(X.astype(np.float64))])
@pytest.mark.parametrize("name", INPUTS)
def test_exact_search_equals_brute_force(name, form, backend):
    X = INPUTS[name]()
    indices, distances = gbssl.knn(form(X), 6, search="exact", backend=backend)
    expected, lengths = neighbours(X, 6)
    np.testing.assert_array_equal(indices, expected)
    np.testing.assert_allclose(distances, lengths, rtol=1e-6)


@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**-100, 2.0**100, 2.0**1000])
def test_any_finite_scale(scale, backend):
    X = rng().normal(size=(80, 40))
    for form in np.asarray, sp.csr_array:
        indices, distances = gbssl.knn(form(X * scale), 4, backend=backend)
        np.testing.assert_array_equal(indices, neighbours(X, 4)[0])
        np.testing.assert_allclose(distances / scale, neighbours(X, 4)[1])


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("offset", [0, 300])
def test_cosine(form, offset, backend):
    X = ((rng().normal(size=(300, 40)) + offset) * rng(1).lognormal(0, 3, (300, 1))).astype("f4")
    indices, distances = gbssl.knn(form(X), 5, metric="cosine", backend=backend)
    expected, lengths = neighbours(X, 5, "cosine")
    np.testing.assert_array_equal(indices, expected)
    np.testing.assert_allclose(distances, lengths, rtol=1e-6)


def test_texts_that_share_no_word_tie_by_index(backend):
    X = sp.csr_array(sp.diags_array(rng().random(50) + 1))
    indices, distances = gbssl.knn(X, 2, metric="cosine", backend=backend)
    assert indices[[0, 1, 49]].tolist() == [[1, 2], [0, 2], [0, 1]]
    np.testing.assert_allclose(distances, 1)


def points_of(X, backend, metric="euclidean"):
    return as_points(as_features(X, backend), metric)


def check_sample(X, found, metric="euclidean"):
    """The share of true neighbours found, for every tenth row, the row itself aside."""
    k = found.indices.shape[1]
    truth = np.argsort(cdist(X[::10], X, metric), axis=1, kind="stable")[:, :k]
    indices = to_host(found.indices)[::10]
    return (truth[:, 1:, None] == indices[:, None, :]).any(axis=2).mean(), (truth == indices).all()


@pytest.mark.parametrize("kind", ["real", "lattice", "faint columns"])
def test_tree(kind):
    X = rng().normal(size=(5000, 3))
    if kind == "lattice":
        X = rng().permutation(np.indices((18, 18, 18)).reshape(3, -1).T)
    if kind == "faint columns":
        X = np.c_[1000 * X, rng(1).random((5000, 30)) < 0.1]
    found = search_distinct(points_of(X, "numpy"), 8, "auto", 0)
    assert found.search == "tree"
    assert check_sample(X, found)[1]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_screening_is_exact(metric, backend):
    X = (low_rank(6000, 300, 4) + 5).astype("f4")
    found = screened_search(points_of(X, backend, metric), 8, rng())
    assert check_sample(X, found, metric)[1]


def test_screening_steps_aside_for_a_flat_spectrum(backend):
    assert screened_search(points_of(rng().normal(size=(3000, 120)), backend), 8, rng()) is None


@pytest.mark.parametrize(
    ("width", "metric"), [(20, "euclidean"), (80, "euclidean"), (80, "cosine")]
)
def test_approximate_search_meets_and_reports_its_recall(width, metric, backend, monkeypatch):
    monkeypatch.setattr(choose_backend(backend, None), "kd_tree", None)
    X = low_rank(12_000, width, 6).astype("f4")
    found = search_distinct(points_of(X, backend, metric), 11, "approximate", 0)
    recall, _ = check_sample(X, found, metric)
    assert found.search == "approximate"
    assert 0.98 <= recall < 1
    assert found.recall == pytest.approx(recall, abs=0.01)
    assert (np.diff(np.sort(to_host(found.indices), axis=1), axis=1) > 0).all()


def test_visiting_in_waves_finds_the_same_neighbours(monkeypatch):
    X = low_rank(12_000, 20, 10).astype("f4")
    at_once = search_distinct(points_of(X, "numpy"), 6, "approximate", 0)
    monkeypatch.setattr("gbssl.neighbors.cells._PROBES_A_WAVE", 5000)
    in_waves = search_distinct(points_of(X, "numpy"), 6, "approximate", 0)
    assert in_waves.search == "approximate"
    np.testing.assert_allclose(
        in_waves.half_squared_distances, at_once.half_squared_distances, rtol=1e-4
    )


def test_approximate_search_turns_exact_where_it_cannot_win(backend):
    X = rng().normal(size=(4200, 40)).astype("f4")
    found = search_distinct(points_of(X, backend), 6, "approximate", 0)
    assert (found.search, found.recall) == ("exact", 1)


def test_the_default_graph_trades_recall_for_time_and_says_so(backend, monkeypatch):
    monkeypatch.setattr(choose_backend(backend, None), "cheap_flops", 0)
    monkeypatch.setattr("gbssl.neighbors.search._PAIRS_A_ROW", 100)
    X = rng().normal(size=(8400, 40)).astype("f4")
    found = search_distinct(points_of(X, backend), 11, BOUNDED, 0)
    true = cdist(X[:300], X).argsort(axis=1)[:, 1:11]
    recall = (to_host(found.indices)[:300, None, 1:] == true[:, :, None]).any(axis=2).mean()
    assert found.search == "approximate"
    assert 0.3 < found.recall < 0.98
    assert found.recall == pytest.approx(recall, abs=0.04)
    assert search_distinct(points_of(X, backend), 11, "auto", 0).recall == 1


def test_wide_noise_is_exact_and_seldom_searched_twice(backend, monkeypatch):
    X, again, rescan = rng().normal(size=(600, 9000)).astype("f4"), [], exact._rescan
    monkeypatch.setattr(exact, "_rescan", lambda *a: again.append(len(a[0])) or rescan(*a))
    np.testing.assert_array_equal(
        gbssl.knn(X, 15, backend=backend)[0][:40], cdist(X[:40], X).argsort()[:, 1:16]
    )
    assert sum(again) < 30


def test_queries_apart_from_the_base(backend):
    queries, base = rng().normal(size=(40, 5)), rng(1).normal(size=(1500, 5))
    found = exact_search(points_of(queries, backend), points_of(base, backend), 4)
    np.testing.assert_array_equal(
        to_host(found.indices), cdist(queries, base).argsort(axis=1)[:, :4]
    )


def test_many_copies_are_not_compared_with_each_other(backend):
    X = np.repeat(rng().normal(size=(3, 20)), 40_000, axis=0)
    indices, distances = gbssl.knn(X, 3, backend=backend)
    assert indices[[0, 2, 39_999, 80_001]].tolist() == [
        [1, 2, 3],
        [0, 1, 3],
        [0, 1, 2],
        [80_000, 80_002, 80_003],
    ]
    assert not distances.any()


def test_regularly_spaced_outliers_do_not_derail_the_cells(backend, monkeypatch):
    monkeypatch.setattr(choose_backend(backend, None), "kd_tree", None)
    X = low_rank(12_000, 80, 6).astype("f4")
    X[::200] *= 1e6
    found = search_distinct(points_of(X, backend), 11, "approximate", 0)
    assert found.search == "approximate"
    assert check_sample(X, found)[0] >= 0.98


def test_rows_find_their_cell_among_thousands():
    rows = rng().normal(size=(4000, 4)).astype("f4")
    centres = rng(1).normal(size=(2000, 4)).astype("f4")
    assert (nearest_centres(rows, centres) == cdist(rows, centres).argmin(axis=1)).mean() > 0.99
