"""Small inputs on which label propagation is known to go silently wrong."""

import numpy as np
import pytest
import scipy.sparse as sp

import gbssl
from tests import reference
from tests.reference import col, path, rng

METHODS = ["auto", "lgc", "gfhf", "harmonic", "poisson"]
SOLVERS = ["auto", "neumann", "cg", "direct"]


@pytest.mark.parametrize("solver", ["auto", "neumann", "direct"])
@pytest.mark.parametrize("method", [*METHODS, "lnp"])
def test_a_component_with_no_label(method, solver, backend):
    X, y = col(0, 1, 2, 10, 11, 12, 100, 101, 102), [0, -1, -1, 1] + [-1] * 5
    with pytest.warns(UserWarning, match="3 of 9 rows") as caught:
        result = gbssl.propagate(X, y, k=2, method=method, solver=solver, backend=backend)
    assert [warning.filename for warning in caught] == [__file__]
    assert result.labels.tolist() == [0, 0, 0, 1, 1, 1, -1, -1, -1]
    assert result.unreached.tolist() == [False] * 6 + [True] * 3
    assert (result.proba[6:] == 0.5).all()
    assert (result.top(2)[6:] == -1).all()


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_node_with_no_edges(solver, backend):
    with pytest.warns(UserWarning, match="1 of 5 rows"):
        result = gbssl.propagate(
            path(1, 2, 4, 0), [0, -1, -1, 1, -1], method="harmonic", solver=solver, backend=backend
        )
    np.testing.assert_allclose(result.scores[:, 1], [0, 4 / 7, 6 / 7, 1, 0], atol=1e-4)
    assert result.labels.tolist() == [0, 1, 1, 1, -1]


@pytest.mark.parametrize("method", METHODS)
def test_labelled_nodes_with_no_edges(method, backend):
    with pytest.warns(UserWarning, match="1 of 3 rows"):
        result = gbssl.propagate(path(0, 0), [0, -1, 1], method=method, backend=backend)
    assert result.labels.tolist() == [0, -1, 1]
    assert np.isfinite(result.scores).all()


@pytest.mark.parametrize(
    ("scale", "offset"), [(1e-310, 0), (1e-30, 0), (100, 0), (1e30, 0), (1e307, 0), (1, 1e15)]
)
@pytest.mark.parametrize("method", [*METHODS, "lnp"])
def test_units(method, scale, offset, backend):
    X = scale * col(0, 1, 2, 10, 11, 12) + offset
    result = gbssl.propagate(X, [0, -1, -1, -1, -1, 1], k=2, method=method, backend=backend)
    assert result.labels.tolist() == [0, 0, 0, 1, 1, 1]


def test_a_sigma_that_underflows_is_named(backend):
    with pytest.raises(ValueError, match=r"sigma=1 .*underflows.*100 apart"):
        gbssl.knn_graph(100 * col(0, 1, 2, 10, 11, 12), 2, sigma=1, backend=backend)
    with pytest.warns(UserWarning, match="sigma=1 .* 1 rows"):
        gbssl.knn_graph(col(0, 1, 2, 500), 2, sigma=1, backend=backend)


@pytest.mark.parametrize("n", [200, 2000])
@pytest.mark.parametrize("method", METHODS)
def test_labels_travel_down_a_long_line(method, n, backend):
    y = np.r_[0, np.full(n - 2, -1), 1]
    result = gbssl.propagate(col(*range(n)), y, k=2, method=method, backend=backend)
    np.testing.assert_array_equal(result.labels, np.arange(n) >= n // 2)


@pytest.mark.parametrize("method", ["auto", "lgc"])
def test_labels_travel_beyond_the_range_of_float64(method, backend):
    n = 1000
    y = np.r_[0, np.full(n - 2, -1), 1]
    result = gbssl.propagate(path(*[1] * (n - 1)), y, method=method, alpha=0.1, backend=backend)
    np.testing.assert_array_equal(result.labels, np.arange(n) >= n // 2)


@pytest.mark.parametrize("solver", ["auto", "cg", "direct"])
def test_an_ill_conditioned_path(solver, backend):
    y = np.r_[0, np.full(198, -1), 1]
    result = gbssl.propagate(path(*[1] * 199), y, method="harmonic", solver=solver, backend=backend)
    error = np.abs(result.scores[:, 1] - np.arange(200) / 199).max()
    assert result.report.converged
    assert error <= result.report.error_bound < 1e-3


def test_a_small_residual_is_not_convergence(backend):
    y = np.r_[0, np.full(198, -1), 1]
    result = gbssl.propagate(path(*[1] * 199), y, method="harmonic", terms=2000, backend=backend)
    assert not result.report.converged


@pytest.mark.parametrize("weak", [1e-8, 1e-12])
def test_a_pair_that_hangs_by_weak_edges(weak, backend):
    graph = path(1, weak, 1, 3 * weak, 1)
    result = gbssl.propagate(
        graph, [0, -1, -1, -1, -1, 1], method="harmonic", backend=backend, tol=0.1
    )
    assert np.abs(result.scores[2:4, 1] - 0.75).max() <= result.report.error_bound + weak


def test_edges_lost_to_rounding_are_not_called_converged(backend):
    graph = path(1, 1e-30, 1, 1e-20, 1)
    with pytest.warns(UserWarning, match="could not be proved"):
        result = gbssl.propagate(graph, [0, -1, -1, -1, -1, 1], method="harmonic", backend=backend)
    assert not result.report.converged
    assert result.labels.tolist() == [0, 0, 1, 1, 1, 1]


@pytest.mark.parametrize("scale", [1e-300, 1e300])
@pytest.mark.parametrize("method", METHODS)
def test_weights_in_any_units(method, scale, backend):
    weights, y = np.array([1, 2, 0.1, 2, 1]), [0, -1, -1, -1, -1, 1]
    result = gbssl.propagate(path(*weights * scale), y, method=method, backend=backend)
    assert result.labels.tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("method", ["lgc", "gfhf"])
def test_degrees_of_very_different_size(method, solver, backend):
    X = rng().standard_t(2.5, (300, 3)).clip(-14, 14)
    y = np.where(np.arange(300) < 20, X[:, 0] > 0, -1)
    graph = gbssl.knn_graph(X, 8, sigma=0.3)
    degrees = graph.weights.sum(axis=1)
    assert degrees.min() < 1e-30 * degrees.max()
    result = gbssl.propagate(graph, y, method=method, solver=solver, backend=backend)
    # The series has no negative term, so it keeps the digits of the smallest scores.
    P, exact = 0.99 * reference.transition(graph.weights.toarray(), method), reference.one_hot(y)
    for _ in range(13):
        exact, P = exact + P @ exact, P @ P
    assert result.report.converged
    np.testing.assert_array_equal(result.labels[20:], exact.argmax(axis=1)[20:])


@pytest.mark.parametrize("method", METHODS)
def test_a_labelled_row_that_is_nobodys_neighbour(method, backend):
    X, y = col(0, 1, 2.1, 5, 30, 31, 32.1), [-1, -1, -1, 1, 0, -1, -1]
    result = gbssl.propagate(X, y, k=2, method=method, backend=backend)
    assert result.labels.tolist() == [1, 1, 1, 1, 0, 0, 0]


@pytest.mark.parametrize("method", [*METHODS, "lnp"])
def test_a_row_is_not_its_own_neighbour(method, backend):
    result = gbssl.propagate(col(0, 1, 10, 11), [0, -1, 1, -1], k=1, method=method, backend=backend)
    assert result.labels.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("labelled_copy", [0, 2])
@pytest.mark.parametrize("method", ["auto", "harmonic", "poisson"])
def test_duplicates(method, labelled_copy, backend):
    y = np.array([-1, -1, -1, -1, 1, -1, -1])
    y[labelled_copy] = 0
    result = gbssl.propagate(col(0, 0, 0, 0, 5, 6, 7), y, k=2, method=method, backend=backend)
    assert result.labels.tolist() == [0, 0, 0, 0, 1, 1, 1]


def test_all_rows_equal(backend):
    result = gbssl.propagate(np.ones((5, 2)), [0, 1, 1, -1, -1], backend=backend)
    assert not result.unreached.any()
    assert result.labels[3] == result.labels[4]


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize("options", [{}, {"sigma": 1}, {"method": "lnp"}])
def test_a_zero_row_under_cosine(options, form, backend):
    X = form(np.pad([[1, 0], [1, 0.1], [0, 1], [0.1, 1], [0, 0]], [(0, 0), (0, 40)]))
    with pytest.warns(UserWarning, match="1 of 5 rows"):
        result = gbssl.propagate(
            X, [0, -1, 1, -1, -1], k=1, metric="cosine", backend=backend, **options
        )
    assert result.labels.tolist() == [0, 0, 1, 1, -1]
    assert gbssl.knn(X, 1, metric="cosine", backend=backend)[0].ravel().tolist() == [1, 0, 3, 2, -1]


def test_k_too_large(backend):
    assert gbssl.knn(col(0, 1, 2), backend=backend)[0].tolist() == [[1, 2], [0, 2], [1, 0]]
    assert gbssl.propagate(col(0, 1, 5), [0, -1, 1], backend=backend).labels.tolist() == [0, 0, 1]
    assert gbssl.propagate(col(0, 1), [0, 1], backend=backend).labels.tolist() == [0, 1]


def test_lopsided_labels_do_not_swallow_a_class(backend):
    X = np.r_[rng(0).normal(0, 1, (50, 2)), rng(1).normal(3, 1, (50, 2))]
    y = np.full(100, -1)
    y[:20], y[50] = 0, 1
    assert (gbssl.propagate(X, y, backend=backend).labels[51:] != 1).sum() <= 10


@pytest.mark.parametrize("method", METHODS)
def test_a_hub_of_degree_100_000(method, backend):
    leaves = np.arange(2, 100_002)
    edges = np.r_[np.c_[np.zeros_like(leaves), leaves], [[0, 1], [1, 100_002], [100_002, 100_003]]]
    y = np.full(100_004, -1)
    y[[0, 100_002]] = 0, 1
    result = gbssl.propagate(gbssl.Graph.from_edges(edges), y, method=method, backend=backend)
    assert result.report.converged
    assert not result.unreached.any()
    if method == "auto":
        assert (result.labels[leaves] == 0).all()
        assert result.labels[-1] == 1
    else:  # the leaves act as one node with all their weight
        lumped = path(100_000, 1, 1, 1).weights.toarray()
        exact = reference.scores(lumped, np.array([-1, 0, -1, 1, -1]), method).argmax(axis=1)
        assert (result.labels[leaves] == exact[0]).all()
        assert result.labels[-1] == exact[-1]
