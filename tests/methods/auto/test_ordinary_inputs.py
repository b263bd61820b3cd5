"""Ordinary inputs on which a single model, or a guess about the kind of data, goes wrong."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import gbssl
from gbssl.backends import HOST
from gbssl.methods.auto import pipeline
from tests.methods.auto.test_pipeline import accuracy, first_of_each, two_normals
from tests.reference import blobs, rng

SEEDS = pytest.mark.parametrize("seed", range(3))


def accuracy_of(model, X, y, truth):
    return model.fit(X[y >= 0], y[y >= 0]).score(X[y < 0], truth[y < 0])


def test_numbers_beside_many_dummy_columns(backend):
    random, truth = rng(), np.arange(3000) % 3
    numbers = random.normal(size=(3000, 2)) * [0.5, 1] + np.c_[4 * truth + 10, [5] * 3000]
    X = np.c_[numbers, np.eye(20)[random.integers(20, size=(3000, 3))].reshape(3000, -1)]
    assert accuracy(X, first_of_each(truth, 20, 20, 20), truth, backend=backend) > 0.98


def test_thirty_labels_on_a_table_of_weak_columns_match_a_forest():
    leads = []
    for seed in range(6):
        random = rng(seed)
        table = pd.DataFrame(random.lognormal(size=(600, 8)) * 10.0 ** np.arange(8)).add_prefix("x")
        table["region"] = random.choice(list("abcde"), 600)
        truth = ((table.x0 > 1) ^ (random.random(600) < 0.2)).to_numpy(int)
        y, forest = np.where(np.arange(600) < 30, truth, -1), RandomForestClassifier(random_state=0)
        result = gbssl.propagate(table, y)
        assert result.report.models["forest"].weight > result.report.models["diffusion"].weight
        theirs = accuracy_of(forest, pd.get_dummies(table), y, truth)
        leads.append((result.labels == truth)[30:].mean() - theirs)
    assert np.mean(leads) > -0.02


def test_one_label_a_class_on_a_table_of_noise_gives_little_confidence():
    table = pd.DataFrame(rng().lognormal(size=(600, 4))).add_prefix("x")
    table["region"] = rng(1).choice(list("abcde"), 600)
    result = gbssl.propagate(table, np.where(np.arange(600) < 4, np.arange(600), -1))
    assert result.confidence[4:].mean() < 0.55


@pytest.mark.parametrize("seed", range(6))
def test_labels_of_one_class_alone_are_not_held_out(seed):
    """They would favour whichever model names that class most often."""
    truth = np.arange(100) // 50
    X = rng(seed).normal(size=(100, 2)) + 3 * truth[:, None]
    result = gbssl.propagate(X, first_of_each(truth, 20, 1))
    assert result.report.chosen["held_out_accuracy"] is None
    assert (result.labels[50:] == 1).mean() > 0.6


def test_no_held_out_figure_has_seen_its_own_label():
    figures = []
    for seed, (n, d) in enumerate([(3000, 1000), *[(500, 300)] * 11]):
        X, truth = rng(seed).normal(size=(n, d)), rng(seed + 99).integers(2, size=n)
        result = gbssl.propagate(X.astype(np.float32), y := first_of_each(truth, 20, 20))
        models = [model.held_out_accuracy for model in result.report.models.values()]
        figures.append([result.report.chosen["held_out_accuracy"], np.mean(models)])
        assert result.confidence[y < 0].mean() < 0.65
    np.testing.assert_allclose(np.mean(figures, axis=0), 0.5, atol=0.06)  # two standard errors


def test_a_tiny_class_in_a_column_that_a_sample_misses():
    truth = np.r_[np.arange(99_980) % 2, [2] * 20]
    X = np.c_[rng().normal(size=(100_000, 3)) + 6 * (truth == 1)[:, None], truth == 2]
    won = gbssl.propagate(X, first_of_each(truth, 5, 5, 5)).labels == 2
    assert 17 <= won[truth == 2].sum() <= won.sum() < 25


def test_a_tiny_class_in_a_direction_that_a_projection_drops():
    X, truth, _ = blobs(n=20_000, d=300, classes=5, spread=1.0)
    direction = rng(1).normal(size=300)
    X[:100:5] += 20 * direction / np.linalg.norm(direction)
    truth[:100:5] = 5
    won = gbssl.propagate(X.astype(np.float32), first_of_each(truth, *[5] * 6)).labels == 5
    assert won[truth == 5].all()
    assert won.sum() < 100


@SEEDS
def test_units_that_hide_the_signal(seed):
    truth, X = np.arange(2000) % 2, rng(seed).normal(size=(2000, 4))
    X[:, 0] = 0.01 * truth + X[:, 0] / 1000
    assert accuracy(X, first_of_each(truth, 10, 10), truth) > 0.98


@SEEDS
def test_equal_labels_do_not_imply_equal_classes(seed):
    X, truth = two_normals([3800, 200], gap=3, d=8, seed=seed)
    y = first_of_each(truth, 10, 10)
    assert accuracy(X, y, truth) > accuracy_of(LogisticRegression(), X, y, truth) - 0.05


@pytest.mark.parametrize("gap", [0.5, 2])
def test_the_prior_is_in_the_probabilities(gap, backend):
    X, truth = two_normals([3880, 120], gap=gap, d=4)
    y = first_of_each(truth, 40, 40)
    result = gbssl.propagate(X, y, prior={1: 0.03}, backend=backend)
    assert result.proba[y < 0, 1].mean() == pytest.approx(0.03, abs=0.008)


@SEEDS
def test_equal_rows_share_their_labels_votes(seed, backend):
    X = np.repeat([[0], [1]], 50, axis=0)
    y = np.array(["b", *"a" * 19, *[""] * 30, *"b" * 20, *[""] * 30])
    order = rng(seed).permutation(100) if seed else np.arange(100)
    result = gbssl.propagate(X[order], y[order], backend=backend)
    hidden = y[order] == ""
    assert (result.labels == np.where(X[order, 0], "b", "a"))[hidden].all()
    assert result.confidence[hidden & (X[order, 0] == 0)] == pytest.approx(0.95, abs=0.03)


def test_nearly_equal_rows_are_reached():
    X = np.repeat(rng().normal(size=(40, 5)), 20, axis=0) + 1e-7 * rng(1).normal(size=(800, 5))
    y = np.full(800, -1)
    y[:120:20] = np.arange(6) % 2
    assert not gbssl.propagate(X, y).unreached.any()


def test_a_forest_takes_the_lead_where_a_few_columns_decide(backend):
    X = rng().normal(size=(3000, 20))
    truth = (np.abs(X[:, 0]) > 0.7).astype(int)
    y = np.where(np.arange(3000) < 100, truth, -1)
    result = gbssl.propagate(X[:2500], y[:2500], backend=backend)
    peer = accuracy_of(RandomForestClassifier(random_state=0), X, y, truth)
    assert (result.labels == truth[:2500])[100:].mean() > peer - 0.01
    assert (result.predict(X[2500:]) == truth[2500:]).mean() > peer - 0.02
    models = result.report.models
    assert max(models, key=lambda name: models[name].weight) == "forest"
    assert models["forest"].held_out_accuracy > models["diffusion"].held_out_accuracy + 0.2


def test_features_label_an_island_only_where_the_graph_is_no_guide():
    random = rng()
    X, island = random.normal(size=(2000, 12)), np.arange(2000) >= 1900
    X[island, 1] += 40
    y = np.where(np.arange(2000) < 100, truth := (np.abs(X[:, 0]) > 0.7).astype(int), -1)
    assert (gbssl.propagate(X, y).labels == truth)[island].mean() > 0.9
    X[:, 0] += 30 * truth
    with pytest.warns(UserWarning, match="100 of 2,000 rows have no path"):
        assert gbssl.propagate(X, y).unreached[island].all()


def many_classes(classes, rows=20):
    X, truth, y = blobs(n=rows * classes, d=32, classes=classes, labelled=4 * classes, spread=0.8)
    return X.astype(np.float32), truth, y


def test_a_shortlist_of_classes_is_no_cliff(monkeypatch, backend):
    X, truth, y = many_classes(70)
    dense = gbssl.propagate(X, y)
    monkeypatch.setattr(pipeline, "SETTINGS", pipeline.SETTINGS._replace(dense_scores=0))
    short = gbssl.propagate(X, y, backend=backend)
    assert (short.proba > 0).sum(axis=1).max() == pipeline.SETTINGS.candidates
    for read in (lambda r: r.labels == truth), (lambda r: r.confidence):
        assert read(short)[y < 0].mean() == pytest.approx(read(dense)[y < 0].mean(), abs=0.025)
    np.testing.assert_array_equal(short.top(20)[:, 0], short.labels)
    np.testing.assert_allclose(short.scores, dense.scores, atol=1e-3 * dense.scores.max())
    assert (short.predict(X + 0.01) == short.labels)[y < 0].mean() > 0.95
    assert sum(short.explain(1000).models.values()) > 0


def test_no_cliff_in_the_number_of_classes():
    found = [accuracy(X, y, truth) for X, truth, y in (many_classes(c, 12) for c in (256, 257))]
    assert found[0] == pytest.approx(found[1], abs=0.03)


def test_free_memory_never_changes_the_answer(monkeypatch):
    X, _, y = blobs(n=12_000, d=4, classes=150, labelled=150, spread=5)
    graph = gbssl.knn_graph(X)
    monkeypatch.setattr(type(HOST), "free_bytes", lambda _: 2**26)
    with pytest.raises(MemoryError, match="12,000 x 150 scores"):
        gbssl.propagate(graph, y)


def test_converged_solvers_agree():
    ladder = np.r_[np.c_[np.arange(99), np.arange(1, 100)], np.c_[np.arange(98), np.arange(2, 100)]]
    edges = np.r_[ladder, ladder + 100, [[99, 100]]]
    graph = gbssl.Graph.from_edges(edges, np.r_[np.ones(len(edges) - 1), 1e-3])
    y = np.full(200, -1)
    y[[0, 105]] = 0, 1
    first, *others = (gbssl.propagate(graph, y, solver=s) for s in ("direct", "neumann", "cg"))
    assert first.labels.tolist() == [0] * 100 + [1] * 100
    for other in others:
        assert other.report.chosen == pytest.approx(first.report.chosen, abs=1e-3)
        np.testing.assert_allclose(other.proba, first.proba, atol=2e-3)


def test_symmetry(backend):
    result = gbssl.propagate([[1, 0], [0, 1], [1, 1]], [0, 1, -1], backend=backend)
    np.testing.assert_allclose(result.proba[2], 0.5, atol=1e-3)
