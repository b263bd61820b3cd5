"""Rows that belong to none of the labelled classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import gbssl
from gbssl.methods.auto import flattening
from gbssl.methods.auto.novelty import _KNOTS, fit_curve
from gbssl.methods.auto.settings import SETTINGS
from tests.methods.auto.test_pipeline import first_of_each, two_normals
from tests.reference import rng


def clusters(seed=0, n=800, spacing=1.5):
    """Four round clusters in 20 columns. Only the noise depends on the seed."""
    truth = np.arange(n) % 4
    return spacing * rng(99).normal(size=(4, 20))[truth] + rng(seed).normal(size=(n, 20)), truth


@pytest.mark.filterwarnings("ignore:.*result.unreached marks them")
@pytest.mark.parametrize("spacing", [1, 3])
@pytest.mark.parametrize("count", [1, 5, 20])
def test_a_class_with_no_label_is_not_confident(count, spacing):
    (X, truth), (X_new, _) = clusters(0, spacing=spacing), clusters(1, spacing=spacing)
    result = gbssl.propagate(X, first_of_each(truth, count, count, count))
    old, new = (
        (result.proba, result.novelty),
        (result.predict_proba(X_new), result.predict_novelty(X_new)),
    )
    for proba, novelty in old, new:
        assert (proba[truth == 3].max(axis=1) > 0.9).mean() < 0.1
        assert roc_auc_score(truth == 3, novelty) > 0.97
        assert np.median(novelty[truth < 3]) < 0.05


def test_a_class_that_only_new_rows_have():
    X, truth = clusters()
    result = gbssl.propagate(X[truth < 3], first_of_each(truth[truth < 3], 5, 5, 5))
    X_new, _ = clusters(1)
    assert (result.predict_proba(X_new)[truth == 3].max(axis=1) > 0.9).mean() < 0.1
    assert roc_auc_score(truth == 3, result.predict_novelty(X_new)) > 0.97


def test_little_is_novel_where_every_class_has_labels():
    X, truth = clusters()
    result = gbssl.propagate(X, first_of_each(truth, 10, 10, 10, 10))
    assert result.novelty.mean() < 0.02
    assert not result.novelty[result.given].any()
    np.testing.assert_array_equal(result.predict_novelty(X), result.novelty)


def test_flattening_leaves_the_labels_alone(monkeypatch):
    X, truth = clusters(spacing=1)
    y = first_of_each(truth, 20, 20, 20)
    flattened = gbssl.propagate(X, y)
    monkeypatch.setattr(flattening, "_MOST_SHARE", 0)
    plain = gbssl.propagate(X, y)
    np.testing.assert_array_equal(flattened.labels, plain.labels)
    lost = (plain.confidence - flattened.confidence) / (plain.confidence - 1 / 3)
    assert (lost >= -1e-5).all()
    assert (lost <= flattened.novelty + 1e-4).all()
    assert lost[truth == 3].mean() > 0.5
    assert np.median(lost[truth < 3]) < 0.01


def test_a_prior_still_holds_among_novel_rows():
    X, truth = two_normals([1940, 60], gap=2)
    X[100:400, 1] += 6
    result = gbssl.propagate(X, first_of_each(truth, 40, 40), prior={1: 0.03})
    assert result.novelty[100:400].mean() > 0.3
    assert result.proba[~result.given, 1].mean() == pytest.approx(0.03, abs=0.012)


@pytest.mark.parametrize("method", ["auto", "lgc", "lnp", "poisson", "anchor"])
def test_every_method_has_novelty_and_saves_it(method, backend, tmp_path):
    (X, truth), (X_new, _) = clusters(n=200, spacing=0.9), clusters(1, n=200, spacing=0.9)
    result = gbssl.propagate(X, first_of_each(truth, 5, 5, 5), method=method, backend=backend)
    new = result.predict_novelty(X_new)
    for novelty in result.novelty, new:
        assert 0 <= novelty.min() < novelty.max() <= 1
        assert roc_auc_score(truth == 3, novelty) > 0.9
    result.save(tmp_path / "model.npz")
    np.testing.assert_allclose(
        gbssl.load(tmp_path / "model.npz").predict_novelty(X_new), new, atol=1e-4
    )


def test_the_curve_finds_the_share_that_held_out_labels_lack():
    random = rng()
    known, scores = random.normal(size=400), random.normal(size=2000)

    def mean_novelty(scores):
        log_odds = np.interp(scores, _KNOTS, fit_curve(scores, known, SETTINGS))
        return np.mean(1 / (1 + np.exp(-log_odds)))

    assert mean_novelty(scores) < 0.01
    assert mean_novelty(scores + 3 * (np.arange(2000) < 500)) == pytest.approx(0.25, abs=0.06)


@pytest.mark.parametrize("method", ["auto", "lgc"])
def test_an_empty_row_gets_no_label(method):
    X, truth = two_normals([100, 100], gap=4, d=3)
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(kind=rng().choice(["p", "q"], 200))
    frame.loc[[50, 150]] = None
    with pytest.warns(UserWarning, match="2 of 200 rows have nothing to go on"):
        result = gbssl.propagate(frame, first_of_each(truth, 8, 8), method=method)
    assert np.flatnonzero(result.labels == -1).tolist() == [50, 150]
    assert result.novelty[50] == 1
    new = frame.loc[[50, 199]]
    assert result.predict(new).tolist() == [-1, 1]
    assert result.predict_novelty(new)[0] == 1


def test_empty_and_foreign_texts_get_no_label_or_high_novelty():
    random = rng()
    common = ["the", "my", "is", "not", "please", "help", "with", "in", "was", "and"]
    topics = (
        ["card", "payment", "charge", "refund", "bank", "fee"],
        ["parcel", "late", "courier", "box", "address", "lost"],
    )
    truth = np.arange(300) % 2
    texts = [" ".join([*random.choice(common, 4), *random.choice(topics[c], 3)]) for c in truth]
    odd = ["", "Wo bleibt meine Bestellung", "Was soll ich in diesem Fall tun"]
    y = np.r_[first_of_each(truth, 10, 10), -1, -1, -1]
    with pytest.warns(UserWarning, match="nothing to go on"):
        result = gbssl.propagate(texts + odd, y)
    assert result.labels[-3] == -1
    assert result.novelty[-3:].min() > 0.5
    result = gbssl.propagate(texts, y[:-3])
    assert result.predict([*odd, "my parcell is lostt"]).tolist() == [-1, -1, -1, 1]
    assert result.predict_novelty(odd).min() > 0.5


def test_new_rows_in_directions_that_no_old_row_took_are_novel(backend, tmp_path):
    random, truth = np.random.default_rng(0), np.arange(1500) % 5
    X = random.normal(size=(1500, 200)) * np.geomspace(1, 0.05, 200)
    X[:, :5] += 4 * np.eye(5)[truth]
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    foreign = random.normal(size=(100, 200)) * (np.arange(200) >= 100) / 8
    result = gbssl.propagate(
        X[:1200], np.where(np.arange(1200) < 40, truth[:1200], -1), backend=backend
    )
    result.save(tmp_path / "model.npz")
    for model in result, gbssl.load(tmp_path / "model.npz"):
        assert (model.predict_novelty(foreign) > 0.5).mean() > 0.9
        assert (model.predict_novelty(X[1200:]) > 0.5).mean() < 0.03
