"""The paper's four rivals against dense arithmetic."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import nnls
from scipy.spatial.distance import cdist

import gbssl
from gbssl.backends import to_host
from gbssl.methods import anchor
from gbssl.solvers import System, fronts
from gbssl.solvers.direct import system_matrix
from tests import reference
from tests.reference import blobs, col

pytestmark = pytest.mark.filterwarnings("ignore:.*beyond the reach")


@pytest.mark.parametrize("method", ["lgc", "gfhf"])
@pytest.mark.parametrize(
    "options", [{"solver": "svd", "rank": 120}, {"solver": "nystrom", "rank": 120, "columns": 120}]
)
def test_full_rank_is_exact(method, options, backend):
    X, _, y = blobs()
    result = gbssl.propagate(X, y, method=method, sigma=1.5, backend=backend, **options)
    exact = reference.scores(reference.rbf_graph(X, 15, 1.5), y, method)
    np.testing.assert_allclose(result.scores, exact, atol=1e-7)
    assert result.report.converged


def test_svd_keeps_the_algebraically_largest_pairs(backend):
    X, _, y = blobs(n=900, spread=1.0)
    W, Y = reference.rbf_graph(X, 6, 1.5), reference.one_hot(y)
    values, vectors = np.linalg.eigh(reference.transition(W, "lgc"))
    values, vectors = 0.99 * values[-12:], vectors[:, -12:]
    expected = Y + (vectors * values / (1 - values)) @ vectors.T @ Y
    options = {"method": "lgc", "solver": "svd", "rank": 12}
    result = gbssl.propagate(X, y, k=6, sigma=1.5, backend=backend, **options)
    np.testing.assert_allclose(result.scores, expected, atol=1e-4)
    assert np.abs(expected - reference.scores(W, y, "lgc")).max() <= result.report.error_bound
    assert not result.report.converged


def test_nystrom_inverts_its_own_approximation(backend):
    X, _, y = blobs(spread=1.0)
    S = reference.transition(reference.rbf_graph(X, 15, 1.5), "lgc")
    chosen = np.random.default_rng(3).choice(120, 60, replace=False)
    values, vectors = np.linalg.eigh(S[np.ix_(chosen, chosen)])
    approximation = S[:, chosen] @ (vectors[:, -8:] / values[-8:]) @ vectors[:, -8:].T @ S[chosen]
    expected = np.linalg.solve(np.eye(120) - 0.99 * approximation, reference.one_hot(y))
    options = {"method": "lgc", "solver": "nystrom", "rank": 8, "columns": 60, "seed": 3}
    result = gbssl.propagate(X, y, sigma=1.5, backend=backend, **options)
    np.testing.assert_allclose(result.scores, expected, atol=1e-8)


@pytest.mark.parametrize("merging", [0, 2000, fronts._START_COST])
@pytest.mark.parametrize("method", ["lgc", "gfhf", "lnp"])
def test_takahashi_is_the_inverse_on_the_factors_pattern(method, merging, backend, monkeypatch):
    monkeypatch.setattr(fronts, "_START_COST", merging)
    monkeypatch.setattr(fronts, "_MOVE_COST", merging and fronts._MOVE_COST)
    X, _, y = blobs(n=150, d=3, labelled=40)
    graph = gbssl.knn_graph(X, 5, **({"weights": "lnp"} if method == "lnp" else {"sigma": 1}))
    W = graph.weights.toarray()
    order = fronts.minimum_degree_order(system_matrix(System(graph.edges.transition, 0.99)))
    pattern = (W + W.T + np.eye(150)) > 0
    for step, pivot in enumerate(order):  # eliminating a row joins its remaining neighbours
        remaining = order[step:][pattern[pivot, order[step:]]]
        pattern[np.ix_(remaining, remaining)] = True
    assert (W > 0).mean() < pattern.mean() < 0.2
    inverse = np.linalg.inv(np.eye(150) - 0.99 * reference.transition(W, method))
    result = gbssl.propagate(graph, y, method=method, solver="takahashi", backend=backend)
    np.testing.assert_allclose(
        result.scores, (inverse * pattern) @ reference.one_hot(y), atol=1e-10
    )


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_anchor_graph(form, backend, monkeypatch):
    X, _, y = blobs(n=300, d=40, labelled=30, spread=0.4)
    X -= np.median(X[::10], axis=0)
    anchors = np.r_[X[::12] * 0.5, np.full((1, 40), 99.0)]  # the last is used by no row

    def fixed_anchors(training, *_):
        shift = to_host(training)[[0]] - X[[0]]  # the method may centre the rows
        return gbssl.backends.move(anchors + shift, gbssl.backends.backend_of(training))

    monkeypatch.setattr(anchor, "kmeans", fixed_anchors)
    result = gbssl.propagate(form(X), y, method="anchor", anchors=26, backend=backend)

    Z = np.zeros((300, 25))
    for row, near in enumerate(cdist(X, anchors).argsort(axis=1)[:, :3]):
        system = np.r_[(anchors[near] - X[row]).T, np.full((1, 3), 1e5)]
        Z[row, near] = nnls(system, np.r_[np.zeros(40), 1e5])[0]
    G, Zl = Z.T @ Z, Z[:30]
    matrix = Zl.T @ Zl + 0.01 * (G - G @ np.diag(1 / Z.sum(axis=0)) @ G)
    F = Z @ np.linalg.solve(matrix, Zl.T @ reference.one_hot(y)[:30])
    assert result.report.chosen == {"anchors": 25}
    np.testing.assert_allclose(result.scores, F / F.sum(axis=0), atol=2e-6)


def test_anchor_labels_blobs_without_building_a_graph(backend, monkeypatch):
    monkeypatch.setattr("gbssl.graph.graph.build_edges", None)
    X, truth, y = blobs(n=3000, spread=5.0)
    result = gbssl.propagate(X + 1e6, y, method="anchor", anchors=40, backend=backend)
    assert (result.labels == truth).mean() > 0.98


@pytest.mark.parametrize(
    "options",
    [
        {"method": "lgc", "solver": "svd", "rank": 3, "k": 2},
        {"method": "lgc", "solver": "nystrom", "k": 2},
        {"method": "lgc", "solver": "takahashi", "k": 2},
        {"method": "anchor"},
    ],
)
def test_rivals_leave_an_unlabelled_component_unreached(options, backend):
    X, y = col(0, 1, 2, 10, 11, 12, 100, 101, 102), [0, -1, -1, 1] + [-1] * 5
    assert gbssl.propagate(X, y, backend=backend, **options).labels[6:].tolist() == [-1] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "lnp", "solver": "svd"}, "symmetric"),
        ({"method": "lnp", "solver": "nystrom"}, "symmetric"),
        ({"method": "harmonic", "solver": "svd"}, "have an alpha"),
        ({"method": "lgc", "solver": "svd", "rank": 10**9}, "more than the 120 rows"),
        ({"method": "lgc", "solver": "nystrom", "rank": 30, "columns": 20}, "20 sampled columns"),
        ({"method": "anchor", "anchors": 121}, "more than the 120 rows"),
        ({"method": "anchor", "sigma": 1}, "sigma= does not apply"),
        ({"method": "anchor", "solver": "cg"}, "solver= does not apply"),
    ],
)
def test_refusals(options, message):
    X, _, y = blobs()
    with pytest.raises(ValueError, match=message):
        gbssl.propagate(X, y, **options)
