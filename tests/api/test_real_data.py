"""The main job and the awkward cases on real data. They run where GBSSL_DATA is set.

Each floor is about 2 points under the accuracy measured with the same labels.
"""

import numpy as np
import pytest
from sklearn.metrics import euclidean_distances

import gbssl
from benchmarks.datasets import draw_labels, load, load_graph
from tests import reference

pytestmark = [
    pytest.mark.usefixtures("data_folder"),
    pytest.mark.filterwarnings("ignore:.*result.unreached marks them"),
]


@pytest.mark.parametrize("name", ["optdigits", "isolet", "reuters_r8", "pendigits"])
def test_exact_neighbours(name):
    X = load(name)[0]
    indices, distances = gbssl.knn(X, 15, search="exact")
    rows, wide = np.arange(0, X.shape[0], 37), X.astype(np.float64)
    table = euclidean_distances(wide[rows], wide)
    table[np.arange(len(rows)), rows] = np.inf
    nearest = np.sort(table, axis=1)[:, :15]
    np.testing.assert_allclose(np.take_along_axis(table, indices[rows], axis=1), nearest, atol=1e-7)
    np.testing.assert_allclose(distances[rows], nearest, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(
    ("name", "labels", "floor"),
    [("optdigits", 100, 0.965), ("isolet", 130, 0.745), ("20newsgroups", 400, 0.82)],
)
def test_the_main_job(name, labels, floor):
    X, truth = load(name)
    result = gbssl.propagate(X, draw_labels(truth, labels, 0))
    assert result.report.converged
    assert (result.labels == truth).mean() > floor


@pytest.mark.parametrize("solver", ["auto", "neumann", "cg", "direct"])
@pytest.mark.parametrize("method", ["lgc", "gfhf"])
def test_degrees_that_span_18_orders(method, solver):
    X, truth = load("breast_cancer")
    y = draw_labels(truth, 20, 0)
    exact = reference.scores(reference.rbf_graph(X, 15, 1), y, method)
    result = gbssl.propagate(X, y, method=method, solver=solver, sigma=1)
    hidden = (y < 0) & ~result.unreached
    np.testing.assert_array_equal(result.unreached, exact.max(axis=1) == 0)
    np.testing.assert_array_equal(result.labels[hidden], exact.argmax(axis=1)[hidden])
    assert np.abs(result.scores - exact).max() <= result.report.error_bound


def test_many_duplicates():
    X, truth = load("skin")
    result = gbssl.propagate(X, draw_labels(truth, 200, 0))
    assert result.unreached.mean() < 0.01
    assert (result.labels == truth).mean() > 0.97


def test_half_a_million_unscaled_rows():
    X, truth = load("covertype")
    result = gbssl.propagate(X, draw_labels(truth, 5000, 0))
    assert result.report.converged
    assert result.unreached.mean() < 0.01
    assert (result.labels == truth).mean() > 0.775


@pytest.mark.parametrize(
    ("method", "floor"), [("auto", 0.65), ("lgc", 0.675), ("harmonic", 0.685), ("poisson", 0.675)]
)
def test_isolated_nodes(method, floor):
    adjacency, truth, split = load_graph("citeseer")
    y = np.where(np.isin(np.arange(len(truth)), split["train"]), truth, -1)
    result = gbssl.propagate(gbssl.Graph.from_adjacency(adjacency), y, method=method)
    isolated = (adjacency.sum(axis=1) == adjacency.diagonal()) & (y < 0)
    assert isolated.any()
    assert (result.labels[isolated] == -1).all()
    assert result.report.converged
    tested = split["test"][~result.unreached[split["test"]]]
    assert (result.labels == truth)[tested].mean() > floor
