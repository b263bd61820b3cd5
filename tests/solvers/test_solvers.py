"""Every method and solver against its dense closed form."""

from functools import partial

import numpy as np
import pytest

import gbssl
from gbssl.methods import run
from gbssl.solvers import LocalTransition, System
from gbssl.solvers.cg import conjugate_gradients
from gbssl.solvers.refine import Corrector, solve_converged
from tests import reference
from tests.reference import blobs, path, rng

PAPER = ["lgc", "gfhf", "lnp"]
METHODS = [*PAPER, "harmonic", "poisson"]


def graph_for(X, method, backend=None):
    options = {"weights": "lnp"} if method == "lnp" else {"sigma": 1.5}
    return gbssl.knn_graph(X, 8, backend=backend, **options)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("solver", ["auto", "neumann", "cg", "direct"])
@pytest.mark.parametrize("method", METHODS)
def test_converged_solvers_give_the_formula(method, solver, dtype, backend):
    X, _, y = blobs(n=60, spread=1.0)
    graph = graph_for(X.astype(dtype), method, backend)
    if (method, solver) == ("lnp", "cg"):
        with pytest.raises(ValueError, match="symmetric"):
            gbssl.propagate(graph, y, method=method, solver=solver, backend=backend)
        return
    result = gbssl.propagate(graph, y, method=method, solver=solver, backend=backend)
    exact = reference.scores(graph.weights.toarray(), y, method)
    assert result.scores.dtype == result.proba.dtype == dtype
    assert result.report.converged
    assert np.linalg.norm(result.scores - exact) <= 1e-4 * np.linalg.norm(exact)
    assert np.abs(result.scores - exact).max() <= result.report.error_bound < 0.05
    np.testing.assert_array_equal(result.labels[y < 0], exact.argmax(axis=1)[y < 0])


@pytest.mark.parametrize("labelled", [3, 40])
@pytest.mark.parametrize("method", ["lgc", "gfhf", "harmonic", "poisson"])
def test_block_iterations_on_pieces_of_every_size(method, labelled, backend):
    """Tiny components converge at once, which leaves the block short of rank."""
    X, _, y = blobs(n=700, labelled=labelled, spread=1.0)
    W = np.zeros((706, 706))
    W[:700, :700], W[700:, 700:] = (
        reference.rbf_graph(X, 5, 1),
        path(1, 0, 2, 3, 0).weights.toarray(),
    )
    y = np.r_[y, 3, -1, 4, -1, 0, 5]
    result = gbssl.propagate(gbssl.Graph.from_adjacency(W), y, method=method, backend=backend)
    exact = reference.scores(W, y, method)
    assert (result.report.solver, result.report.converged) == ("cg", True)
    assert np.linalg.norm(result.scores - exact) <= 1e-4 * np.linalg.norm(exact)
    assert np.abs(result.scores - exact).max() <= result.report.error_bound


@pytest.mark.parametrize("tol", [1e-2, 1e-7, 1e-10])
@pytest.mark.parametrize("method", [*PAPER, "harmonic"])
def test_tolerance_is_met(method, tol, backend):
    X, _, y = blobs(spread=1.0)
    graph = graph_for(X, method)
    result = gbssl.propagate(graph, y, method=method, tol=tol, backend=backend)
    exact = reference.scores(graph.weights.toarray(), y, method)
    assert np.linalg.norm(result.scores - exact) <= tol * np.linalg.norm(exact)


def test_a_tolerance_below_rounding_is_not_called_converged(backend):
    X, _, y = blobs()
    with pytest.warns(UserWarning, match="could not be proved"):
        result = gbssl.propagate(X, y, method="lgc", tol=1e-17, backend=backend)
    assert not result.report.converged
    assert result.report.error_bound < 1e-9


@pytest.mark.filterwarnings("ignore:.*beyond the reach")
@pytest.mark.parametrize("terms", [0, 1, 2, 3, 40])
@pytest.mark.parametrize("method", PAPER)
def test_terms_keep_the_first_powers(method, terms, backend):
    X, _, y = blobs()
    graph = graph_for(X, method)
    W = graph.weights.toarray()
    P = 0.99 * reference.transition(W, method)
    partial_sum = sum(np.linalg.matrix_power(P, power) for power in range(terms + 1))
    expected = partial_sum @ reference.one_hot(y)
    result = gbssl.propagate(graph, y, method=method, terms=terms, backend=backend)
    np.testing.assert_allclose(result.scores, expected, atol=1e-12)
    np.testing.assert_array_equal(result.unreached, expected.sum(axis=1) == 0)
    assert (result.labels[result.unreached] == -1).all()
    assert not result.report.converged
    assert np.abs(expected - reference.scores(W, y, method)).max() <= result.report.error_bound
    inverse = np.linalg.inv(np.eye(len(W)) - P)
    assert np.linalg.norm(inverse - partial_sum) <= gbssl.neumann_bound(len(W), terms)


@pytest.mark.parametrize("method", ["lgc", "gfhf", "harmonic", "poisson"])
def test_components_are_solved_apart(method, backend):
    weights = rng().random(29) + 0.1
    weights[[9, 15, 22, 23]] = 0
    y = np.full(30, -1)
    y[[0, 4, 9, 12, 24, 29]] = 0, 2, 2, 1, 1, 0
    graph = path(*weights)
    with pytest.warns(UserWarning, match="8 of 30 rows"):
        result = gbssl.propagate(graph, y, method=method, backend=backend)
    exact = reference.scores(graph.weights.toarray(), y, method)
    assert np.abs(result.scores - exact).max() <= result.report.error_bound < 1e-2
    assert (result.labels[10:16] == 1).all()
    assert (result.labels[16:24] == -1).all()
    assert set(result.labels[24:]) == {0, 1}


@pytest.mark.parametrize("method", ["lgc", "gfhf"])
def test_faint_rows_get_the_label_of_the_exact_solution(method, backend):
    graph = path(*rng().uniform(0.5, 1, 599))
    y = np.full(600, -1)
    y[[0, 1, 2, 450]] = 0, 0, 0, 1
    result = gbssl.propagate(graph, y, method=method, backend=backend)
    exact = reference.scores(graph.weights.toarray(), y, method)
    assert exact.max(axis=1).min() < 1e-10
    np.testing.assert_array_equal(result.labels, exact.argmax(axis=1))


@pytest.mark.parametrize("method", METHODS)
def test_batches_of_classes_give_the_same_result(method, backend, monkeypatch):
    X, _, y = blobs(n=200, classes=8, labelled=24, spread=1.0)
    whole = gbssl.propagate(X, y, method=method, tol=1e-7, backend=backend)
    monkeypatch.setattr(run, "WHOLE_SCORES", 600)
    monkeypatch.setattr(run, "BATCH_SCORES", 600)
    batched = gbssl.propagate(X, y, method=method, tol=1e-7, backend=backend)
    assert batched.report.iterations > whole.report.iterations
    np.testing.assert_array_equal(batched.labels, whole.labels)
    np.testing.assert_allclose(batched.scores, whole.scores, atol=1e-5)
    np.testing.assert_allclose(batched.proba.max(axis=1), batched.confidence)
    for k in 3, 7:
        np.testing.assert_array_equal(batched.top(k), whole.top(k))
        expected = np.take_along_axis(batched.proba, batched.top(k), axis=1)
        np.testing.assert_allclose(batched.top_proba(k), expected)


@pytest.mark.parametrize("blunder", [1e4, 1e12, np.nan])
def test_refinement_recovers_from_a_wild_first_trial(blunder):
    weights, sources = path(*np.ones(49)).weights, np.eye(50)[:, [0, 30]]
    ladder = [
        Corrector("wild", lambda system, residual, monitor: np.full_like(residual, blunder)),
        Corrector("cg", partial(conjugate_gradients, dtype=np.float64), limit=500),
    ]
    solution = solve_converged(
        System(LocalTransition(weights, True), 0.999), sources, 1e-4, lambda _: ladder
    )
    dense = weights.toarray()
    exact = np.linalg.solve(np.eye(50) - 0.999 * dense / dense.sum(axis=1, keepdims=True), sources)
    assert solution.status.converged
    assert np.linalg.norm(solution.values - exact) <= 1e-4 * np.linalg.norm(exact)
