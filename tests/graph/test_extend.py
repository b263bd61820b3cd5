"""A graph that grows, against one that is built from all rows."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

import gbssl
from benchmarks.synthetic import documents, manifold
from gbssl.backends import to_host
from tests.reference import blobs, rng


@pytest.mark.parametrize(
    ("width", "search"), [(3, "auto"), (20, "auto"), (20, "approximate"), (20, "exact")]
)
def test_the_grown_graph_joins_the_true_neighbours(width, search, backend):
    X = manifold(6600, width, 4, hidden=5)[0]
    old = gbssl.knn_graph(X[:6000], search=search, backend=backend)
    before = old.weights.copy()
    graph = old.extend(X[6000:6300]).extend(X[6300:])
    points, W = to_host(graph.space.points.dense(slice(None))), graph.weights
    np.testing.assert_allclose(
        points[:6000], to_host(old.space.points.dense(slice(None))), atol=1e-4
    )
    rows = np.r_[0:6000:10, 6000:6600]
    truth = cdist(points[rows], points).argsort(axis=1)[:, 1:16]
    is_joined = np.take_along_axis(W[rows].toarray(), truth, axis=1) > 0
    recalls = is_joined.reshape(2, -1).mean(axis=1)  # of the old rows, and of the new
    assert recalls.min() >= (1 if search == "exact" else 0.95)
    assert graph.origin.recall == pytest.approx(recalls @ [10 / 11, 1 / 11], abs=0.02)
    assert (W != W.T).nnz == 0
    assert not W.diagonal().any()
    assert (old.weights != before).nnz == 0


def test_old_rows_are_not_searched_again(monkeypatch):
    X = manifold(5500, 20, 4)[0]
    graph = gbssl.knn_graph(X[:5000])
    monkeypatch.delattr("gbssl.neighbors.Index.among")
    assert len(graph.extend(X[5000:]).extend(X[:3])) == 5503


@pytest.mark.parametrize(
    "options", [{"sigma": 2.0}, {"weights": "lnp"}, {"sigma": 1, "metric": "cosine"}]
)
@pytest.mark.parametrize("forms", [(np.asarray, sp.csr_array), (sp.csr_array, np.asarray)])
@pytest.mark.parametrize("width", [5, 40])
def test_the_papers_graphs_equal_a_rebuild(options, forms, width, backend):
    X = blobs(n=120, d=width)[0]
    grown = gbssl.knn_graph(forms[0](X[:100]), backend=backend, **options).extend(forms[1](X[100:]))
    expected = gbssl.knn_graph(X, **options).weights.toarray()
    np.testing.assert_allclose(grown.weights.toarray(), expected, atol=1e-7)


@pytest.mark.parametrize("rows", [300, 5000])
def test_copies_of_old_rows_hang_from_them(rows, backend):
    X = manifold(rows + 10, 20, 3)[0]
    graph = gbssl.knn_graph(X[:rows], backend=backend).extend(np.r_[X[[7, 9]], X[rows:]])
    assert graph.dtype == np.float32
    assert graph.weights[[rows, rows + 1]].indices.tolist() == [7, 9]


def test_documents_and_a_loaded_graph(tmp_path):
    truth = np.arange(400) % 2
    counts = sp.csr_array(
        rng().poisson(np.where(np.arange(600) % 2 == truth[:, None], 0.06, 0.004))
    )
    gbssl.knn_graph(counts[:300]).save(tmp_path / "graph", features=True)
    graph = gbssl.Graph.load(tmp_path / "graph").extend(counts[300:])
    result = gbssl.propagate(graph, np.where(np.arange(400) < 10, truth, -1))
    assert (result.labels == truth)[300:].mean() > 0.95


def test_whole_numbers_take_fractions_and_frames_keep_their_index():
    old = pd.DataFrame(rng().integers(9, size=(30, 2)), columns=["a", "b"], index=range(100, 130))
    new = pd.DataFrame([[0.5, 1.5]], columns=["a", "b"], index=[7])
    features = gbssl.knn_graph(old).extend(new).space.features
    assert features.values[-1].tolist() == [0.5, 1.5]
    assert features.index.tolist() == [*range(100, 130), 7]


@pytest.mark.parametrize(
    ("build", "new", "message"),
    [
        (lambda X: gbssl.Graph.from_neighbors(*gbssl.knn(X)), np.ones((1, 3)), "no features"),
        (lambda X: gbssl.knn_graph(da.from_array(X)), np.ones((1, 3)), "Dask"),
        (gbssl.knn_graph, np.ones((1, 4)), "4 columns; expected 3"),
        (gbssl.knn_graph, np.full((1, 3), 1e200), "Check their units"),
    ],
)
def test_what_cannot_grow_says_why(build, new, message):
    with pytest.raises(ValueError, match=message):
        build(rng().normal(size=(40, 3))).extend(new)


def test_raw_rows_are_encoded_as_the_old_ones_were():
    truth = np.arange(300) % 2
    frame = pd.DataFrame(
        {"size": 6 * truth + rng().normal(size=300), "kind": np.array(["a", "b"])[truth]}
    )
    graph = gbssl.knn_graph(frame[:250]).extend(frame[250:][["kind", "size"]])
    np.testing.assert_array_equal(
        graph.space.features.values[250:], graph.encoder.transform(frame[250:])
    )
    result = gbssl.propagate(graph, np.where(np.arange(300) < 10, truth, -1))
    np.testing.assert_array_equal(result.labels, truth)
    texts = gbssl.knn_graph(["red apple", "red cherry", "blue whale", "blue shark"])
    assert texts.extend(["blue sea", ""]).weights[[4]].indices.tolist() == [2]


def test_approximately_searched_documents_grow(backend):
    counts = documents(5500, 30, topics=2)[0]
    graph = gbssl.knn_graph(counts[:5000], search="approximate", backend=backend)
    graph = graph.extend(counts[5000:]).extend(counts[:2])
    points = to_host(graph.space.points.sparse(slice(None)))
    truth = (-points[5000:] @ points.T).toarray().argsort(axis=1)[:, 1:11]
    assert np.take_along_axis(graph.weights[5000:5500].toarray() > 0, truth, axis=1).mean() > 0.9
