"""What must hold for any input, tried on generated ones."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from threadpoolctl import threadpool_limits

import gbssl
from tests import reference
from tests.reference import blobs, rng

pytestmark = pytest.mark.filterwarnings("ignore:.*result.unreached marks them")

seeds = st.integers(0, 2**16)
methods = st.sampled_from(["auto", "lgc", "gfhf", "lnp", "harmonic", "poisson"])
problems = st.builds(
    blobs,
    n=st.integers(12, 150),
    d=st.sampled_from([2, 5, 40, 90]),
    classes=st.integers(2, 5),
    labelled=st.integers(5, 12),
    spread=st.sampled_from([0.3, 1.0, 4.0]),
    seed=seeds,
)
# Block CG starts at 500 rows, and the embedding is fitted to a sample beyond 2,048.
MEDIUM = blobs(n=700, d=5, classes=4, labelled=12, spread=1.0, seed=1)
LARGE = blobs(n=2600, d=90, classes=5, labelled=20, spread=0.3, seed=2)
shapes = st.tuples(st.integers(2, 40), st.sampled_from([1, 2, 5, 40]))


def assert_same_but_for_ties(found, expected, order=slice(None)):
    best = np.sort(expected.proba[order], axis=1)
    clear = best[:, -1] - best[:, -2] > 0.02
    np.testing.assert_array_equal(found.labels[clear], expected.labels[order][clear])
    np.testing.assert_array_equal(found.unreached, expected.unreached[order])
    np.testing.assert_allclose(found.confidence, expected.confidence[order], atol=0.02)


@settings(max_examples=150)
@given(
    arrays(st.sampled_from(["i1", "u1", "i2", "?"]), shapes),
    st.integers(1, 12),
    st.sampled_from([0, 2**20, 2**45]),
    st.booleans(),
)
def test_exact_search_equals_brute_force_with_ties(X, k, offset, sparse):
    given = X.astype(np.int64) + offset if offset else X
    found = gbssl.knn(sp.csr_array(given) if sparse else given, k, search="exact")
    expected = reference.neighbours(X, min(k, len(X) - 1))
    np.testing.assert_array_equal(found[0], expected[0])
    np.testing.assert_allclose(found[1], expected[1], rtol=1e-11)


@settings(max_examples=150)
@given(
    arrays("f4", shapes, elements=st.floats(width=32, min_value=-(2.0**120), max_value=2.0**120)),
    st.integers(1, 12),
)
def test_exact_search_equals_brute_force_over_the_whole_float_range(X, k):
    indices, _ = gbssl.knn(X, k, search="exact")
    expected = reference.neighbours(X, min(k, len(X) - 1))[1]
    found = np.take_along_axis(reference.distances(X), indices, axis=1)
    np.testing.assert_allclose(found, expected, rtol=1e-11)


@settings(max_examples=60)
@given(problems, methods, st.floats(-200, 200), st.floats(-1e6, 1e6))
@example(MEDIUM, "lgc", -150, 1e6)
@example(LARGE, "auto", 150, -1e4)
def test_units_and_origin_change_nothing(problem, method, exponent, shift):
    X, _, y = problem
    moved = gbssl.propagate((X + shift) * 10**exponent, y, method=method)
    assert_same_but_for_ties(moved, gbssl.propagate(X, y, method=method))


@settings(max_examples=60)
@given(problems, methods, seeds)
@example(MEDIUM, "poisson", 0)
@example(LARGE, "auto", 0)
def test_the_order_of_rows_changes_nothing(problem, method, seed):
    X, _, y = problem
    order = rng(seed).permutation(len(X))
    shuffled = gbssl.propagate(X[order], y[order], method=method)
    assert_same_but_for_ties(shuffled, gbssl.propagate(X, y, method=method), order)


@settings(max_examples=40)
@given(problems, methods, st.permutations("vwxyz"))
@example(MEDIUM, "harmonic", "zxvyw")
@example(LARGE, "auto", "zxvyw")
def test_the_names_of_classes_change_nothing(problem, method, letters):
    X, _, y = problem
    names = np.array([*letters, ""])
    plain, renamed = (gbssl.propagate(X, given, method=method) for given in (y, names[y]))
    columns = np.searchsorted(renamed.classes, names[plain.classes])
    np.testing.assert_allclose(renamed.proba[:, columns], plain.proba, atol=0.02)


@settings(max_examples=40)
@given(problems, methods, st.sampled_from(["euclidean", "cosine"]), st.sampled_from([0.1, 0.6]))
@example(MEDIUM, "gfhf", "cosine", 0.6)
@example(LARGE, "auto", "euclidean", 0.6)
@example(LARGE, "auto", "cosine", 0.1)
def test_dense_equals_sparse(problem, method, metric, density):
    X, _, y = problem
    X = X * (rng().random(X.shape) < density)
    X[:, :2] = problem[0][:, :2]
    dense, sparse = (
        gbssl.propagate(X, y, method=method, metric=metric) for X in (X, sp.coo_array(X))
    )
    assert_same_but_for_ties(sparse, dense)


@settings(max_examples=30)
@given(problems)
@example(LARGE)
def test_features_and_their_graph_give_the_same(problem):
    X, _, y = problem
    from_graph = gbssl.propagate(gbssl.knn_graph(X), y)
    np.testing.assert_array_equal(from_graph.proba, gbssl.propagate(X, y).proba)


@pytest.mark.parametrize("search", ["exact", "approximate"])
def test_the_thread_count_changes_no_label(search):
    X, _, y = blobs(n=9000, d=12, classes=6, labelled=30, spread=3.0)
    with threadpool_limits(1):
        alone = gbssl.propagate(X, y, search=search)
    np.testing.assert_array_equal(gbssl.propagate(X, y, search=search).labels, alone.labels)


@pytest.mark.filterwarnings("ignore:The solve could not be proved")
@settings(max_examples=150)
@given(
    seeds,
    st.sampled_from(["lgc", "gfhf", "harmonic", "poisson"]),
    st.sampled_from([{}, {"tol": 0.3}, {"tol": 1e-11}, {"solver": "direct"}, {"solver": "cg"}]),
    st.sampled_from([0, 1, 2]),
    st.sampled_from(["f4", "f8"]),
)
def test_the_reported_bound_holds(seed, method, options, roughness, dtype):
    random = rng(seed)
    n = random.integers(3, 40)
    W = random.lognormal(0, roughness, (n, n)) * (random.random((n, n)) < 2 / n)
    graph = gbssl.Graph.from_adjacency(W.astype(dtype))
    y = np.r_[0, 1, np.where(random.random(n - 2) < 0.2, 2, -1)]
    result = gbssl.propagate(graph, y, method=method, **options)
    exact = reference.scores(graph.weights.toarray(), y, method)
    reference_rounding = 1e-11 * np.abs(exact).max() * (method == "poisson")
    assert np.abs(result.scores - exact).max() <= result.report.error_bound + reference_rounding


@pytest.mark.parametrize("tol", [0.3, 1e-4, 1e-9])
@pytest.mark.parametrize("method", ["lgc", "gfhf", "harmonic", "poisson"])
def test_the_reported_bound_holds_for_block_cg(method, tol):
    X, _, y = MEDIUM
    graph = gbssl.knn_graph(X)
    result = gbssl.propagate(graph, y, method=method, tol=tol)
    exact = reference.scores(graph.weights.toarray(), y, method)
    assert np.abs(result.scores - exact).max() <= result.report.error_bound


@settings(max_examples=120)
@given(
    arrays("f8", shapes, elements=st.floats(-1e150, 1e150) | st.sampled_from([0, 1])),
    methods | st.just("anchor"),
    st.sampled_from(["euclidean", "cosine"]),
)
@pytest.mark.filterwarnings("ignore:The solve could not be proved")
def test_probabilities_are_finite_and_sum_to_one(X, method, metric):
    y = np.r_[0, 1, np.full(len(X) - 2, -1)]
    result = gbssl.propagate(X, y, method=method, metric=metric)
    assert np.isfinite(result.scores).all()
    assert result.proba.min() >= 0
    np.testing.assert_allclose(result.proba.sum(axis=1), 1)
    np.testing.assert_allclose(result.proba.max(axis=1), result.confidence)
    np.testing.assert_array_equal(result.labels == -1, result.unreached)


def scrambled_csr(X):
    """Unsorted columns, and every entry stored as two halves."""
    n, d = X.shape
    columns = np.tile(np.arange(d)[::-1], 2 * n)
    return sp.csr_array((np.tile(X[:, ::-1] / 2, 2).ravel(), columns, np.arange(n + 1) * 2 * d))


@settings(max_examples=50)
@given(
    problems,
    methods | st.just("anchor"),
    st.sampled_from(
        [np.copy, np.asfortranarray, lambda X: np.repeat(X, 2, 1)[:, ::2], scrambled_csr]
    ),
    st.sampled_from(["euclidean", "cosine"]),
)
@example(LARGE, "auto", np.asfortranarray, "euclidean")
@example(MEDIUM, "lgc", scrambled_csr, "cosine")
def test_inputs_come_back_untouched(problem, method, form, metric):
    X, y = form(problem[0]), problem[2]
    held = [y, X.data, X.indices, X.indptr] if sp.issparse(X) else [y, X]
    before = [array.copy() for array in held]
    for array in held:
        array.flags.writeable = False
    result = gbssl.propagate(X, y, method=method, metric=metric)
    result.predict(X)
    assert not np.shares_memory(result.labels, y)
    for array, copy in zip(held, before, strict=True):
        np.testing.assert_array_equal(array, copy)
