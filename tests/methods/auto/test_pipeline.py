"""The default method and the default graph."""

import numpy as np
import pytest
import scipy.sparse as sp

import gbssl
from benchmarks import datasets
from gbssl.methods import run
from tests import reference
from tests.reference import blobs, col, rng


def accuracy(X, y, truth, **options):
    return (gbssl.propagate(X, y, **options).labels == truth)[y < 0].mean()


def first_of_each(truth, *counts):
    y = np.full(len(truth), -1)
    for code, count in enumerate(counts):
        y[np.flatnonzero(truth == code)[:count]] = code
    return y


def two_normals(sizes, gap, d=2, seed=0):
    truth = np.repeat([0, 1], sizes)
    X = rng(seed).normal(size=(len(truth), d))
    X[:, 0] += gap * truth
    return X, truth


def documents(n=600, words=1500, topics=3, length=30, focus=0.5):
    """Word counts in which a share `focus` of the words are the topic's own."""
    random, truth = rng(), np.arange(n) % topics
    own = truth[:, None] * 200 + random.integers(200, size=(n, length))
    drawn = np.where(random.random(own.shape) < focus, own, random.integers(words, size=own.shape))
    counts = np.zeros((n, words))
    np.add.at(counts, (np.arange(n)[:, None], drawn), 1)
    return counts, truth


def test_edge_weights_follow_their_formula():
    indices, lengths = reference.neighbours(rng().standard_t(2, (80, 3)), 6)
    reach = np.minimum(lengths[:, -1:], lengths[indices, -1])
    one_way = np.zeros((80, 80))
    np.put_along_axis(one_way, indices, np.exp(-np.minimum(3 * (lengths / reach) ** 2, 12)), axis=1)
    expected = 0.15 * np.maximum(one_way, one_way.T) + 0.85 * np.minimum(one_way, one_way.T)
    found = gbssl.Graph.from_neighbors(indices, lengths).weights.toarray()
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_a_loud_column_of_noise_does_not_drown_the_others(backend):
    X, truth, y = blobs(n=600, d=12, spread=1.5)
    X = np.c_[X, 1e6 * rng(1).normal(size=600)]
    assert accuracy(X, y, truth, backend=backend) > 0.95
    assert accuracy(X, y, truth, sigma=1e6, method="lgc") < 0.5


def test_a_column_that_splits_the_rows_is_not_turned_down(backend):
    X, truth = two_normals([400, 400], gap=9, d=40)
    assert accuracy(X, first_of_each(truth, 1, 1), truth, backend=backend) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("d", [5, 80])
def test_a_few_wild_cells_harm_only_their_rows(d, dtype):
    X, truth, y = blobs(n=600, d=d, spread=4)
    X[-10:, :2] = rng().normal(size=(10, 2)) * 1e30
    assert (gbssl.propagate(X.astype(dtype), y).labels == truth)[:-10].mean() > 0.99


def test_small_clusters_far_out_stay_apart():
    X, truth = two_normals([20, 20], gap=100)
    X, truth = np.r_[X + 200, rng(1).normal(size=(1000, 2))], np.r_[truth, [2] * 1000]
    assert accuracy(X, first_of_each(truth, 1, 1, 1), truth) == 1


@pytest.mark.parametrize("unit", [1, 1000])
def test_structure_in_every_direction_is_not_projected_away(unit):
    X, truth, y = blobs(n=3000, d=300, classes=300, labelled=300, spread=0.6)
    X[:, 0] *= unit
    assert accuracy(X, y, truth) > 0.95


def test_a_floor_of_noise_is_dropped_but_not_one_of_fine_structure():
    X, truth, y = blobs(n=2000, d=128, classes=10, labelled=10, spread=0.6)
    graph = gbssl.knn_graph(X)
    assert graph.space.points.width == 9 + 1
    assert accuracy(graph, y, truth) > 0.99
    fine, truth, y = blobs(n=2000, d=128, classes=200, labelled=200, spread=0.9)
    assert accuracy(fine + 2 * rng(1).normal(size=(10, 128))[truth % 10], y, truth) > 0.95


@pytest.mark.parametrize("X", [documents()[0], blobs(n=600, d=70, spread=0.4)[0].clip(0)])
def test_storage_changes_nothing(X, backend):
    y = np.where(np.arange(600) < 12, np.arange(600) % 3, -1)
    dense, sparse = (gbssl.propagate(form, y, backend=backend) for form in (X, sp.csr_array(X)))
    np.testing.assert_array_equal(dense.labels, sparse.labels)
    np.testing.assert_allclose(dense.proba, sparse.proba, atol=1e-3)


def test_the_scale_of_a_word_changes_nothing():
    counts = documents()[0]
    scaled = counts * np.exp(rng().normal(size=counts.shape[1]) * 3)
    one, other = (gbssl.knn_graph(sp.csr_array(X)).weights.toarray() for X in (counts, scaled))
    np.testing.assert_allclose(one, other, atol=1e-5)


def test_a_document_that_shares_no_word_is_unreached(backend):
    counts, truth = documents()
    counts = np.pad(counts, [(0, 3), (0, 1)])
    counts[-1, -1] = 1
    y = np.r_[first_of_each(truth, 3, 3, 3), -1, -1, -1]
    with pytest.warns(UserWarning, match="3 of 603 rows"):
        result = gbssl.propagate(sp.csr_array(counts), y, backend=backend)
    assert (result.labels[:600] == truth).mean() > 0.95
    assert result.unreached[600:].all()


def test_features_help_a_noisy_graph_and_leave_a_clean_one_alone(backend):
    counts, truth = documents(focus=0.27)
    y, graph = first_of_each(truth, 10, 10, 10), gbssl.knn_graph(sp.csr_array(counts))
    bare = gbssl.Graph.from_adjacency(graph.weights)
    assert accuracy(graph, y, truth, backend=backend) > accuracy(bare, y, truth) + 0.03
    assert gbssl.propagate(graph, y).report.models["discriminant"].weight > 0.1
    X, _, y = blobs(n=600, spread=4, labelled=30)
    assert gbssl.propagate(X, y).report.models == {"diffusion": (1, 1)}


def test_a_straight_border_is_not_forced_on_rings():
    angles, truth = rng().uniform(0, 2 * np.pi, 1500), np.arange(1500) % 2
    X = (1 + truth)[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    X += rng(1).normal(0, 0.25, X.shape)
    assert accuracy(X, first_of_each(truth, 40, 40), truth) > 0.95


@pytest.mark.parametrize("counts", [(10, 10), (36, 4)])
def test_a_large_class_is_recognised_however_labels_were_picked(counts, backend):
    X, truth = two_normals([1800, 200], gap=5)
    result = gbssl.propagate(X, first_of_each(truth, *counts), backend=backend)
    assert 0.75 < result.report.chosen["largest_share"] < 0.95
    assert (result.labels == truth).mean() > 0.95


def test_counts_uneven_by_chance_do_not_tilt_the_classes():
    X, truth = two_normals([1000, 1000], gap=3.5)
    result = gbssl.propagate(X, first_of_each(truth, 12, 8))
    assert result.report.chosen["largest_share"] < 0.55  # the counts alone would say 0.6


def test_a_true_prior_moves_a_doubtful_border(backend):
    X, truth = two_normals([1800, 200], gap=2)
    y = first_of_each(truth, 3, 3)
    informed = gbssl.propagate(X, y, prior={0: 0.9, 1: 0.1}, backend=backend).labels
    assert informed.mean() == pytest.approx(0.1, abs=0.03)
    assert (informed == truth).mean() > accuracy(X, y, truth, prior="uniform") + 0.1


@pytest.mark.parametrize("share", [0.5, 1e-300])
def test_a_wrong_prior_does_not_break_into_a_clear_cluster(share):
    X, truth = two_normals([450, 50], gap=30)
    assert accuracy(X, first_of_each(truth, 2, 2), truth, prior={1: share}) == 1


def test_scores_are_the_weighted_diffusion_within_their_bound(backend):
    X, _, y = blobs(n=200, labelled=14)
    result = gbssl.propagate(X, y, prior={0: 0.2, 1: 0.3, 2: 0.5}, backend=backend)
    W = result.graph.weights.toarray()
    degrees = W.sum(axis=1, keepdims=True)
    sources = reference.one_hot(y) / (degrees / degrees.mean() + 0.1)
    spread = np.linalg.solve(np.eye(200) - result.report.chosen["alpha"] * W / degrees, sources)
    expected = np.sqrt(degrees) * spread / spread.mean(axis=0) * np.array([0.4, 0.6, 1]) ** 0.7
    # The class weights are themselves computed, to the same tolerance.
    np.testing.assert_allclose(result.scores, expected, rtol=1e-4, atol=result.report.error_bound)


@pytest.mark.parametrize("spread", [0.35, 0.6, 1.0])
def test_confidence_is_as_high_as_accuracy(spread, backend):
    X, truth, y = blobs(n=3000, d=10, classes=5, labelled=500, spread=spread)
    result = gbssl.propagate(X, y, backend=backend)
    right, confidence = (result.labels == truth)[500:], result.confidence[500:]
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.05)
    assert result.report.chosen["held_out_accuracy"] == pytest.approx(right.mean(), abs=0.06)
    sure = confidence > np.median(confidence)
    assert right[sure].mean() > right[~sure].mean() + 0.05


def test_labels_that_are_noise_give_no_confidence():
    y = np.where(np.arange(2000) < 200, rng(1).integers(4, size=2000), -1)
    assert gbssl.propagate(rng().normal(size=(2000, 5)), y).confidence[200:].mean() < 0.4


def test_confidence_falls_in_a_cluster_that_hardly_any_label_reaches():
    W = np.kron(np.eye(3), np.ones((30, 30)))
    W[0, 30] = W[1, 60] = 1e-4
    y = np.full(90, -1)
    y[[2, 3, 32, 33]] = 0, 0, 1, 1
    confidence = gbssl.propagate(gbssl.Graph.from_adjacency(W), y).confidence
    assert confidence[:60].min() > 0.95
    assert confidence[60:].max() < 0.6


def test_equal_rows_get_equal_answers(backend):
    X, _, y = blobs(n=150, spread=0.7, labelled=30)
    copies = rng().integers(150, size=450)
    result = gbssl.propagate(np.r_[X, X[copies]], np.r_[y, [-1] * 450], backend=backend)
    np.testing.assert_array_equal(result.labels[150:], result.labels[copies])


def test_tiny_clusters_with_the_default_k():
    result = gbssl.propagate(col(0, 1, 2, 10, 11, 12), [0, -1, -1, -1, -1, 1])
    assert result.labels.tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("solver", ["auto", "direct"])
def test_a_label_fills_a_thin_shape_before_another_crosses_its_neck(solver, backend):
    # Two ladders of 200 rungs, joined by one edge next to the second one's label.
    steps = np.c_[np.arange(399), np.arange(1, 400)]
    ladder = np.r_[steps, np.c_[np.arange(398), np.arange(2, 400)]]
    edges = np.r_[ladder, ladder + 400, [[399, 400]]]
    graph = gbssl.Graph.from_edges(edges, np.r_[np.ones(len(edges) - 1), 1e-3])
    truth, y = np.arange(800) // 400, np.full(800, -1)
    y[[0, 410]] = 0, 1
    assert accuracy(graph, y, truth, solver=solver, backend=backend) > 0.99
    assert accuracy(graph, y, truth, alpha=0.99) < 0.85


def test_batches_of_classes_change_no_answer(monkeypatch, backend):
    X, _, y = blobs(n=600, d=8, classes=6, labelled=30, spread=1)
    whole = gbssl.propagate(X, y, backend=backend)
    monkeypatch.setattr(run, "WHOLE_SCORES", 1200)
    monkeypatch.setattr(run, "BATCH_SCORES", 1200)
    batched = gbssl.propagate(X, y, backend=backend)
    np.testing.assert_allclose(batched.proba, whole.proba, atol=0.02)
    np.testing.assert_allclose(batched.scores, whole.scores, atol=2 * whole.report.error_bound)


@pytest.mark.parametrize(("name", "margin"), [("optdigits", 0.005), ("reuters_r8", 0.05)])
def test_the_default_beats_the_named_methods_on_real_data(name, margin, data_folder):
    X, truth = datasets.load(name)
    draws = [datasets.draw_labels(truth, 50, seed) for seed in range(3)]
    default, plain = gbssl.knn_graph(X), gbssl.Graph.from_neighbors(*gbssl.knn(X))

    def mean_accuracy(graph, method):
        return np.mean([accuracy(graph, y, truth, method=method) for y in draws])

    best = max(mean_accuracy(plain, method) for method in ("lgc", "harmonic", "poisson"))
    assert mean_accuracy(default, "auto") > best + margin
