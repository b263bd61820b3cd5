"""What the default graph must keep apart, and what it must join."""

import numpy as np
import pytest
import scipy.sparse as sp

import gbssl
from tests.reference import rng


def weight_within(graph, truth):
    """Each row's share of its edge weight that goes to its own class."""
    edges = graph.weights.tocoo()
    same = truth[edges.row] == truth[edges.col]
    return np.bincount(edges.row, edges.data * same) / np.bincount(edges.row, edges.data)


@pytest.mark.parametrize(
    ("width", "empty", "usual", "form"),
    [
        (4, 0, 0, np.asarray),
        (4, 0, 7, np.asarray),
        (60, 0, 0, np.asarray),
        (4, 999, 0, sp.csr_array),
    ],
)
def test_a_column_that_the_sample_misses_sets_its_rows_apart(
    width, empty, usual, form, backend, monkeypatch
):
    monkeypatch.setattr("gbssl.graph.transform._SAMPLE_ROWS", 100)
    X, is_rare = np.zeros((6000, width + empty + 1)), np.arange(6000) < 20
    X[:, :width], X[:, -1] = rng().normal(size=(6000, width)), usual + 100 * is_rare
    graph = gbssl.knn_graph(form(X), backend=backend)
    assert weight_within(graph, is_rare)[is_rare].min() > 0.99


@pytest.mark.parametrize("along_a_column", [False, True])
def test_rows_far_from_the_kept_directions_stay_together(along_a_column, backend):
    clusters = np.arange(12_000) % 5
    X = rng().normal(size=(12_000, 300)) + rng(1).normal(size=(5, 300))[clusters]
    direction = np.eye(300)[7] if along_a_column else rng(2).normal(size=300) / 300**0.5
    is_rare = (clusters == 0) & (np.arange(12_000) < 100)
    X[is_rare] += 20 * direction
    graph = gbssl.knn_graph(X.astype("f4"), backend=backend)
    assert weight_within(graph, is_rare)[is_rare].mean() > 0.9


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("width", "noise"), [(2, 1e-7), (10, 1e-6), (400, 1e-7), (10, 1e-12)])
def test_nearly_equal_rows_are_joined_as_copies_are(width, noise, dtype, backend):
    X = np.repeat(rng().normal(size=(40, width)), 20, axis=0)
    X += noise * rng(1).normal(size=X.shape)
    graph = gbssl.knn_graph(X.astype(dtype), backend=backend)
    assert not graph.edges.components.any()
    assert len(graph.space.points) < 80


def test_fine_structure_in_far_clusters_is_not_taken_for_copies():
    X = rng().normal(size=(900, 2))
    X[:, 0] += 1e7 * (np.arange(900) % 3)
    assert gbssl.knn_graph(X).space.copies.all_distinct


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("categories", "levels"), [(3, 20), (8, 15), (3, 150)])
def test_categories_beside_numbers_are_not_words(categories, levels, form, backend):
    truth, noise = np.arange(1500) % 3, rng().normal(size=(2, 1500))
    flags = [
        np.eye(levels)[rng(seed + 1).integers(levels, size=1500)] for seed in range(categories)
    ]
    X = np.column_stack([4 * truth + noise[0] / 2 + 10, noise[1] + 5, *flags])
    assert weight_within(gbssl.knn_graph(form(X), backend=backend), truth).mean() > 0.98


@pytest.mark.parametrize("length", [8, 60, 600])
@pytest.mark.parametrize("binary", [False, True])
def test_texts_with_very_common_words_are_words(length, binary):
    shares = 1 / np.arange(1, 20_001)
    counts = sp.csr_array(rng().multinomial(length, shares / shares.sum(), size=300))
    assert gbssl.knn_graph(counts > 0 if binary else counts).space.points.is_sparse


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1], [1, 2, 0]])
def test_mirror_images_get_equal_weights(order, backend):
    X = np.array([[1, 0], [0, 1], [1, 1]])[order]
    places = np.argsort(order)
    W = gbssl.knn_graph(X, backend=backend).weights.toarray()[places][:, places]
    assert W[2, 0] == pytest.approx(W[2, 1], rel=1e-6)
