"""The host's primitives, with and without their compiled kernels, against dense arithmetic."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.tree import DecisionTreeClassifier

import gbssl
from gbssl.backends import HOST, Backend, Trees, host_compiled, host_product
from gbssl.neighbors import points_of
from tests.device.primitives import TILES, check_product, check_smallest
from tests.reference import blobs, rng


def ragged(rows, columns, seed):
    """Some rows and columns are empty, among them the first and the last."""
    dense = rng(seed).normal(size=(rows, columns)) * (rng(seed + 1).random((rows, columns)) < 0.2)
    dense[[0, 7, -1]] = dense[:, [0, 3, -1]] = 0
    return sp.csr_array(dense)


@pytest.fixture(params=["plain", "compiled"])
def twins(request, monkeypatch):
    """Each primitive that has a kernel runs without it, and then with it."""
    is_compiled = request.param == "compiled"
    monkeypatch.setattr(host_compiled, "_spent", np.inf if is_compiled else -np.inf)
    monkeypatch.setattr(host_product, "_THREADED", 0)
    monkeypatch.setattr(host_product, "_COMPILED", 0 if is_compiled else np.inf)
    if not is_compiled:
        monkeypatch.setattr(type(HOST), "pruned_product", Backend.pruned_product)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("shape", "k"), [((70, 333), 19), ((64, 64), 8), ((9, 5), 8), ((1, 40), 1)]
)
@pytest.mark.parametrize("kind", TILES)
def test_smallest(kind, shape, k, transposed, twins):
    check_smallest(HOST, kind, shape, k, transposed)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_search_over_several_tiles(is_sparse, twins):
    X = rng().integers(0, 4, (2100, 40)) * (rng(1).random((2100, 40)) < np.geomspace(1, 0.02, 40))
    indices, distances = gbssl.knn(sp.csr_array(X) if is_sparse else X, 7)
    table = cdist(X, X) + np.diag(np.full(2100, np.inf))
    np.testing.assert_array_equal(indices, table.argsort(axis=1, kind="stable")[:, :7])
    np.testing.assert_allclose(distances, np.sort(table, axis=1)[:, :7], rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 3, 8, 19])
def test_sparse_times_dense(width, dtype, twins):
    check_product(HOST, 300, width, dtype)


def test_a_block_of_the_wrong_height_is_refused(twins):
    with pytest.raises(ValueError, match="match"):
        HOST.product(ragged(30, 50, 0))(np.ones((49, 4)))


def test_sparse_times_sparse(twins):
    left, right = ragged(30, 50, 0), ragged(50, 20, 2)
    expected = left.toarray() @ right.toarray()
    np.testing.assert_allclose(HOST.dense_product(left, right), expected, atol=1e-14)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sp.csr_array])
def test_picked_product(form):
    block, matrix = rng().normal(size=(30, 37)), rng(1).normal(size=(37, 20))
    listed = rng().integers(0, 20, (30, 6))
    expected = [[row @ matrix[:, j] for j in own] for row, own in zip(block, listed, strict=True)]
    found = HOST.picked_product(form(block), matrix, listed)
    np.testing.assert_allclose(found, expected, atol=1e-13)


@pytest.mark.parametrize("width", [1, 49, 300])
def test_panels(twins, width):
    X, rows = np.float32(rng().normal(size=(40, width)) + 5), rng(1).integers(0, 20, 33)
    points = points_of(X).subset(np.arange(20, 40))
    left, right = (points.plain_panel(rows, X[0], left=side)[0] for side in (True, False))
    np.testing.assert_array_equal(left[:, :-2], X[20 + rows] - X[0])
    np.testing.assert_array_equal(right[:, :-2], X[0] - X[20 + rows])
    expected = cdist(X[20 + rows], X[20 + rows], "sqeuclidean") / 2
    np.testing.assert_allclose(left @ right.T, expected, atol=1e-5 * width)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 10, 65])
def test_row_peaks(twins, width, dtype):
    block = rng().normal(size=(30, width)).astype(dtype)
    block[0], block[1, 0], block[2, -1] = -np.inf, np.nan, np.nan
    np.testing.assert_array_equal(HOST.row_peaks(block), block.max(axis=1), strict=True)


def test_listed_dots(twins):
    block, matrix, listed = ragged(30, 50, 0), ragged(20, 50, 2), rng().integers(-1, 20, (30, 6))
    expected = np.take_along_axis(block.toarray() @ matrix.toarray().T, listed, 1) * (listed >= 0)
    np.testing.assert_allclose(HOST.listed_dots(block, matrix, listed), expected, atol=1e-14)


@pytest.mark.parametrize(("share", "enough"), [(0, 40), (0.3, 40), (0, 3)])
@pytest.mark.parametrize("has_addend", [False, True])
def test_pruned_product(share, enough, has_addend, twins):
    left, right = ragged(30, 50, 0).sign(), ragged(50, 40, 2).sign()  # so that some sums cancel
    add = ragged(30, 40, 4) if has_addend else None
    exact = left.toarray() @ right.toarray() + (add.toarray() if has_addend else 0)
    exact *= exact > share * exact.max(axis=1, keepdims=True)
    found = HOST.pruned_product(left, right, add, share, enough)
    table, is_needed = found.toarray(), exact >= np.sort(exact, axis=1)[:, [-enough]]
    assert found.nnz == np.count_nonzero(table)
    np.testing.assert_allclose(table, exact * (is_needed | (table > 0)), atol=1e-14)


def test_votes_are_those_of_scikit_learns_trees(twins):
    X, y = np.float32(rng().normal(size=(203, 5))), rng(1).integers(3, size=203)
    models = [DecisionTreeClassifier(max_depth=depth).fit(X[:90], y[:90]) for depth in (1, 4, None)]
    parts, start = [], 0
    for tree in (model.tree_ for model in models):
        is_leaf, own = tree.feature < 0, np.arange(tree.node_count)
        children = np.where(is_leaf, own, [tree.children_left, tree.children_right]).T.ravel()
        codes = np.where(is_leaf, tree.value[:, 0].argmax(axis=1), -1)
        parts.append([[start], tree.feature.clip(0), tree.threshold, children + start, codes])
        start += tree.node_count
    trees = Trees(*map(np.concatenate, zip(*parts, strict=True)))
    expected = sum(np.eye(3)[model.predict(X)] for model in models)
    np.testing.assert_array_equal(HOST.votes(trees, X, 3), expected)


def test_a_kernel_runs_where_it_cannot_be_cached():
    assert host_compiled.compiled()._kernel(eval("lambda x: x + 1"))(1) == 2  # it has no file


def test_a_small_job_loads_no_compiler():
    script = "import sys, numpy, gbssl; gbssl.knn(numpy.eye(500)); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.mark.parametrize("block_columns", [HOST.block_cg_columns, range(0)], ids=["block", "plain"])
def test_rows_in_the_order_of_their_cells_give_the_same_scores(monkeypatch, block_columns):
    monkeypatch.setattr(HOST, "block_cg_columns", block_columns)
    monkeypatch.setattr(HOST, "kd_tree", None)
    X, _, y = blobs(n=6000, labelled=30)
    graph = gbssl.knn_graph(X, search="approximate")
    plain = gbssl.propagate(graph, y, tol=1e-6)
    assert "_renumbered" not in vars(graph.edges.transition)
    monkeypatch.setattr(type(HOST), "chunk_elements", 4096)
    renumbered = gbssl.propagate(graph, y, tol=1e-6)
    assert "_renumbered" in vars(graph.edges.transition)
    np.testing.assert_allclose(renumbered.scores, plain.scores, atol=2 * plain.report.error_bound)
    np.testing.assert_allclose(renumbered.proba, plain.proba, atol=0.01)


def test_row_sums(monkeypatch):
    monkeypatch.setattr(type(HOST), "chunk_elements", 10)
    matrix = ragged(60, 40, 0).astype("f4")
    np.testing.assert_allclose(HOST.row_sums(matrix), matrix.toarray().sum(axis=1, dtype="f8"))
