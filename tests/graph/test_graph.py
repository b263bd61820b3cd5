"""Graphs from features, from the user, and from files."""

import json
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import nnls

import gbssl
from gbssl import Graph
from tests import reference
from tests.reference import blobs, col, rng


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_the_papers_graph(form, backend):
    X = rng().normal(size=(90, 40))
    weights = gbssl.knn_graph(form(X), 5, sigma=4, backend=backend).weights
    np.testing.assert_allclose(weights.toarray(), reference.rbf_graph(X, 5, 4), rtol=1e-10)


def test_weights_too_small_for_float32_are_kept(backend):
    weights = gbssl.knn_graph(col(0, 1, 21).astype("f4"), 1, sigma=1, backend=backend).weights
    assert weights[1, 2] == pytest.approx(np.exp(-200), rel=1e-9, abs=0)


def test_the_default_graph_is_symmetric_with_an_empty_diagonal(backend):
    X = np.repeat(blobs()[0], 2, axis=0)[:-3]
    W = gbssl.knn_graph(X, backend=backend).weights.toarray()
    np.testing.assert_array_equal(W, W.T)
    assert not W.diagonal().any()
    assert (W.sum(axis=1) > 0).all()


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("width", "k"), [(2, 10), (5, 15), (40, 15), (40, 1)])
def test_lnp_weights_are_the_best_on_the_simplex(width, k, form, backend):
    X = rng().normal(size=(150, width))
    graph = gbssl.knn_graph(form(X), k, weights="lnp", backend=backend)
    W = graph.weights.toarray()
    assert graph.directed
    assert W.min() == 0
    np.testing.assert_allclose(W.sum(axis=1), 1)
    for row, near in enumerate(reference.neighbours(X, k)[0]):
        differences = (X[near] - X[row]).T
        best = nnls(np.r_[differences, np.full((1, k), 1e4)], np.r_[np.zeros(width), 1e4])[0]
        assert W[row, near].sum() == pytest.approx(1)
        errors = [np.sum((differences @ w) ** 2) for w in (W[row, near], best)]
        assert errors[0] <= errors[1] * (1 + 1e-6) + 2e-6 * np.sum(differences**2) / k


def test_lnp_rows_sum_to_exactly_one_in_float32(backend):
    W = gbssl.knn_graph(blobs()[0].astype("f4"), weights="lnp", backend=backend).weights
    assert W.dtype == np.float32
    assert (W.astype(np.float64).sum(axis=1) == 1).all()


def test_lnp_among_copies_shares_equally(backend):
    W = gbssl.knn_graph(np.zeros((4, 2)), 2, weights="lnp", backend=backend).weights.toarray()
    np.testing.assert_allclose(W[3], [0.5, 0.5, 0, 0])


ONE_WAY = np.array([[7, 2, 0, 0], [1, 0, 0, 3], [0, 0, 0, 0], [0, 0, 0, 0]])
BOTH_WAYS = [[0, 2, 0, 0], [2, 0, 0, 3], [0, 0, 0, 0], [0, 3, 0, 0]]


@pytest.mark.parametrize(
    "form", [np.asarray, np.ndarray.tolist, np.float32, sp.csr_array, sp.coo_matrix, sp.csc_array]
)
def test_adjacency_in_any_form(form):
    assert Graph.from_adjacency(form(ONE_WAY)).weights.toarray().tolist() == BOTH_WAYS


def test_edges_count_once_and_both_ways():
    edges = [[0, 1], [1, 0], [0, 1], [1, 3], [2, 2]]
    assert Graph.from_edges(edges, [1, 2, 1, 3, 9]).weights.toarray().tolist() == BOTH_WAYS
    assert Graph.from_edges(edges, n=6).weights.sum(axis=1).tolist() == [1, 2, 0, 1, 0, 0]


def test_edge_keys_do_not_wrap():
    edges = np.array([[69_999, 69_998], [1, 65_000]], np.int32)
    rows, columns = Graph.from_edges(edges).weights.nonzero()
    assert (rows.tolist(), columns.tolist()) == (
        [1, 65_000, 69_998, 69_999],
        [65_000, 1, 69_999, 69_998],
    )


def test_neighbour_lists_ignore_padding_self_and_repeats():
    X = blobs()[0]
    indices, distances = reference.neighbours(X, 4)
    n = len(X)
    messy = np.c_[np.arange(n), indices[:, ::-1], indices[:, 0], np.full(n, -1)]
    lengths = np.c_[np.zeros(n), distances[:, ::-1], distances[:, 0], np.full(n, np.inf)]
    W = Graph.from_neighbors(messy, lengths, sigma=1).weights.toarray()
    np.testing.assert_allclose(W, reference.rbf_graph(X, 4, 1))
    np.testing.assert_array_equal(Graph.from_neighbors(messy).weights.toarray(), W > 0)
    np.testing.assert_allclose(
        Graph.from_neighbors(messy, lengths).weights.toarray(),
        Graph.from_neighbors(indices, distances).weights.toarray(),
    )


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Graph.from_adjacency([[0, -1], [1, 0]]), "from 0 to 1 has weight -1"),
        (lambda: Graph.from_adjacency([[0, 1], [np.nan, 0]]), "NaN.*row 1, column 0"),
        (lambda: Graph.from_adjacency(np.ones((2, 3))), "square"),
        (lambda: Graph.from_edges([[0, 1]], [np.inf]), "finite"),
        (lambda: Graph.from_edges([[0, 1]], [1, 2]), "for 1 edges"),
        (lambda: Graph.from_edges([[0, 1], [1, -2]]), "-2 in row 1"),
        (lambda: Graph.from_edges([[0, 5]], n=3), "from 0 to 2"),
        (lambda: Graph.from_edges([[0, 1.5]]), "1.5 in row 0"),
        (lambda: Graph.from_edges(np.zeros((2, 5), int)), "Transpose"),
        (lambda: Graph.from_neighbors([[1], [2]]), "2 in row 1"),
        (lambda: Graph.from_neighbors([[1], [0]], [[1], [np.nan]]), "nan in row 1"),
        (lambda: Graph.from_neighbors([[1], [0]], sigma=1), "sigma= does not apply"),
    ],
)
def test_bad_graphs_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize("options", [{}, {"sigma": np.float32(2)}, {"weights": "lnp"}])
@pytest.mark.parametrize("form", [np.float32, sp.csr_array])
def test_a_saved_graph_gives_the_same_result(options, form, tmp_path):
    X, _, y = blobs()
    graph = gbssl.knn_graph(form(X), np.int64(9), **options)
    graph.save(tmp_path / "graph", features=True)
    expected = gbssl.propagate(graph, y)
    for copy in Graph.load(tmp_path / "graph"), pickle.loads(pickle.dumps(graph)):
        result = gbssl.propagate(copy, y)
        np.testing.assert_array_equal(result.scores, expected.scores, strict=True)
        assert result.report.recall == 1
    assert [file.name for file in tmp_path.iterdir()] == ["graph"]


def test_features_are_saved_only_when_asked(tmp_path):
    graph = gbssl.knn_graph(blobs()[0])
    with pytest.raises(ValueError, match=r"features=True.*reveals.*features=False.*less accurate"):
        graph.save(tmp_path / "graph.npz")
    assert not list(tmp_path.iterdir())
    graph.save(tmp_path / "graph.npz", features=False)
    with np.load(tmp_path / "graph.npz") as archive:
        assert all(name == "header" or name.startswith("weights") for name in archive)
    assert (Graph.load(tmp_path / "graph.npz").weights != graph.weights).nnz == 0


def write_version(file, version):
    """A file as format version 1 lays it out, made without gbssl."""
    header = {"format": "gbssl graph", "version": version, "dtype": "float64", "directed": False}
    np.savez(
        file,
        header=json.dumps({**header, "search": None, "recall": None}),
        weights_data=[2.0, 2.0],
        weights_indices=[1, 0],
        weights_indptr=[0, 1, 2],
        weights_shape=[2, 2],
    )


def test_version_1_opens_and_a_newer_one_is_refused(tmp_path):
    write_version(tmp_path / "graph.npz", 1)
    assert Graph.load(tmp_path / "graph.npz").weights.toarray().tolist() == [[0, 2], [2, 0]]
    write_version(tmp_path / "graph.npz", 3)
    with pytest.raises(ValueError, match=r"version 3.*Upgrade"):
        Graph.load(tmp_path / "graph.npz")


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:-40], lambda b: b[:3000] + b"\xff" * 8 + b[3008:], pickle.dumps],
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    file = tmp_path / "graph"
    gbssl.knn_graph(blobs()[0]).save(file, features=False)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(ValueError, match="damaged"):
        Graph.load(file)


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    file = tmp_path / "graph"
    file.write_text("precious")

    def fail(opened, array, **options):
        opened.write(b"half")
        raise OSError("disk full")

    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises(OSError, match="disk full"):
        gbssl.knn_graph(blobs()[0]).save(file, features=False)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("graph", "precious")]
