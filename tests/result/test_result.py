"""What a user can ask of a result."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.stats import binom, binomtest

import gbssl
from gbssl.methods import run
from gbssl.solvers import LocalTransition
from tests.reference import blobs, col, path, rng

pytestmark = pytest.mark.filterwarnings("ignore:.*result.unreached marks them")


@pytest.mark.parametrize(
    "options",
    [{"method": name} for name in ("lgc", "gfhf", "lnp", "harmonic", "poisson", "anchor")]
    + [{"method": name, "terms": 4} for name in ("lgc", "lnp", "harmonic")]
    + [{"method": "gfhf", "solver": name} for name in ("svd", "takahashi")],
    ids=str,
)
def test_explained_contributions_add_up_to_the_scores(options, backend):
    X, _, y = blobs(spread=1.0)
    result = gbssl.propagate(X, y, backend=backend, **options)
    for row in 2, 50, 119:
        why = result.explain(row)
        np.testing.assert_array_equal(why.labels, y[why.rows])
        by_class = np.bincount(why.labels, why.contributions, 3)
        np.testing.assert_allclose(by_class, result.scores[row], atol=2e-4 * result.scores.max())
        assert why.score == pytest.approx(by_class[why.label])
        assert (np.diff(why.contributions) <= 0).all()


def test_the_default_is_explained_by_the_labels_nearby(backend):
    X, truth, y = blobs(spread=3.0)
    why = gbssl.propagate(X, y, backend=backend).explain(100)
    assert why.label == why.labels[0] == truth[100]
    assert why.shares.sum() == pytest.approx(1)
    assert why.score == pytest.approx(why.contributions[why.labels == why.label].sum())
    assert f"row {why.rows[0]}, labelled {why.label}" in repr(why)


def test_explaining_a_distant_or_unreached_row(backend):
    y = np.r_[0, np.full(498, -1), 1, -1]
    result = gbssl.propagate(path(*[1] * 499, 0), y, method="lgc", backend=backend)
    assert result.explain(240).rows.tolist() == [0, 499]
    assert result.explain(260).rows.tolist() == [499, 0]
    assert repr(result.explain(500)) == "No label reaches row 500."
    with pytest.raises(IndexError, match="0 to 500"):
        result.explain(501)


def with_hidden_class():
    """Three clusters in a row. The small one, rows 600 on, is connected but has no label."""
    X = rng().normal(size=(660, 2))
    X[300:600, 0] += 4
    X[600:] = 0.5 * X[600:] + [8.3, 0]
    y = np.full(660, -1)
    y[:8], y[300:308] = 0, 1
    return X, y


def test_support_is_low_in_a_class_without_labels(backend):
    X, y = with_hidden_class()
    result = gbssl.propagate(X, y, backend=backend)
    assert not result.unreached.any()
    assert np.median(result.support[600:]) < 0.1 * np.median(result.support[:600])
    degrees = result.graph.weights.sum(axis=1)
    assert np.average(result.support, weights=degrees) == pytest.approx(1, abs=1e-3)


def test_suggestions_find_a_class_without_labels(backend):
    X, y = with_hidden_class()
    picks = gbssl.propagate(X, y, backend=backend).suggest(4)
    assert 1 <= (picks >= 600).sum() <= 2


def test_suggestions_visit_each_unlabelled_component_once(backend):
    X = np.concatenate(
        [rng(c).normal(100 * c, 1, (size, 2)) for c, size in enumerate([90, 90, 20, 60])]
    )
    y = np.full(260, -1)
    y[[0, 90]] = 0, 1
    picks = gbssl.propagate(X, y, backend=backend).suggest(2)
    assert np.digitize(picks, [90, 180, 200]).tolist() == [3, 2]


@pytest.mark.parametrize("method", ["auto", "lnp", "anchor"])
def test_asking_for_more_than_there_is(method, backend):
    X, _, y = blobs()
    result = gbssl.propagate(X, y, method=method, backend=backend)
    assert sorted(result.suggest(1000)) == sorted(result.audit(1000)) == list(range(9, 120))
    assert sorted(result.suspects(1000)) == list(range(9))
    assert len(gbssl.propagate(X, np.arange(120) % 2, backend=backend).suggest(3)) == 0


def test_a_new_round_of_labels_prepares_nothing_again(backend, monkeypatch):
    X, truth, y = blobs(spread=1.0)
    first = gbssl.propagate(X, y, backend=backend)
    picks = first.suggest(3)
    y[picks] = truth[picks]
    monkeypatch.setattr(LocalTransition, "__init__", None)
    monkeypatch.setattr(LocalTransition, "similar", None)
    assert gbssl.propagate(first.graph, y, backend=backend).report.converged


def test_suspects_are_the_flipped_labels(backend):
    X, truth, y = blobs(n=900, labelled=90, spread=3.0)
    y[[4, 41, 77]] = (truth[[4, 41, 77]] + 1) % 3
    assert sorted(gbssl.propagate(X, y, backend=backend).suspects(3)) == [4, 41, 77]


def test_the_interval_is_clopper_and_pearsons_and_covers():
    X, _, y = blobs()
    result, rows = gbssl.propagate(X, y), np.arange(20, 60)
    intervals = []
    for right in range(41):
        found = result.evaluate(
            rows, np.where(rows < 20 + right, result.labels[rows], 7), level=0.9
        )
        assert found.accuracy == right / 40
        assert (found.low, found.high) == pytest.approx(binomtest(right, 40).proportion_ci(0.9))
        intervals.append((found.low, found.high))
    low, high = np.transpose(intervals)
    for accuracy in np.linspace(0.01, 0.99, 50):
        assert (
            binom.pmf(np.arange(41), 40, accuracy) @ ((low <= accuracy) & (accuracy <= high)) >= 0.9
        )


def test_audits_are_unbiased_and_cover_the_true_accuracy():
    X, truth, y = blobs(n=2000, spread=0.8)
    result = gbssl.propagate(X, y)
    accuracy = (result.labels == truth)[y < 0].mean()
    audits = [result.audit(60, seed=seed) for seed in range(300)]
    found = [result.evaluate(rows, truth[rows]) for rows in audits]
    assert np.mean([each.accuracy for each in found]) == pytest.approx(accuracy, abs=0.01)
    assert np.mean([each.low <= accuracy <= each.high for each in found]) >= 0.94


def test_evaluate_counts_unreached_rows_as_wrong_and_given_ones_not_at_all():
    result = gbssl.propagate(col(0, 1, 10, 11, 50, 51), ["a", "", "b", "", "", ""], k=1)
    found = result.evaluate([0, 1, 1, 3, 5], ["a", "a", "a", "b", "b"])
    assert (found.accuracy, found.checked) == (2 / 3, 3)
    for rows, truth, message in [
        ([1], ["a", "b"], "1 entries and truth 2"),
        ([6], ["a"], "from 0 to 5"),
        ([1], [None], "row 1 is None"),
        ([1], [0], "such as 'a'"),
        ([0], ["a"], "label given"),
    ]:
        with pytest.raises(ValueError, match=message):
            result.evaluate(rows, truth)


@pytest.mark.parametrize("options", [{}, {"metric": "cosine"}, {"method": "lgc", "sigma": 3}])
@pytest.mark.parametrize("old_form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("new_form", [np.float32, sp.csr_array])
def test_predict_labels_new_rows_and_repeats_old_ones(options, old_form, new_form, backend):
    X, truth, y = blobs(n=300, d=40, spread=1.0)
    result = gbssl.propagate(old_form(X[:200]), y[:200], backend=backend, **options)
    before = result.labels.copy()
    predicted, proba = result.predict(new_form(X)), result.predict_proba(new_form(X))
    np.testing.assert_array_equal(predicted[:200], before)
    np.testing.assert_array_equal(result.labels, before)
    assert (predicted[200:] == truth[200:]).mean() > 0.97
    np.testing.assert_array_equal(proba.argmax(axis=1), predicted)
    np.testing.assert_allclose(proba[:200], result.proba, atol=1e-6)


@pytest.mark.parametrize("far", [1e3, 1e12, 1e300])
def test_a_far_away_row_leans_to_its_nearest_rows(far, backend):
    result = gbssl.propagate(col(0, 1, 2, 10, 11, 12), [0, -1, -1, -1, -1, 1], k=2, backend=backend)
    assert result.predict(col(-far, far, 1.4)).tolist() == [0, 1, 0]


def test_a_new_row_among_unreached_ones_gets_the_marker(backend):
    result = gbssl.propagate(
        col(0, 1, 10, 11, 50, 51), ["a", None, "b", None, None, None], k=1, backend=backend
    )
    assert result.predict(col(9, 52)).tolist() == ["b", None]
    assert result.predict_proba(col(52)).tolist() == [[0.5, 0.5]]


def test_predict_after_batches_solves_nothing(backend, monkeypatch):
    monkeypatch.setattr(run, "WHOLE_SCORES", 900)
    monkeypatch.setattr(run, "BATCH_SCORES", 900)
    X, truth, y = blobs(n=400, d=10, classes=8, labelled=24)
    result = gbssl.propagate(X[:300], y[:300], backend=backend)
    monkeypatch.setattr(LocalTransition, "symmetric_step", None)
    assert (result.predict(X[300:]) == truth[300:]).mean() > 0.95


def test_predict_checks_its_input():
    X, _, y = blobs()
    frame = pd.DataFrame(X, columns=list("abcd"))
    result = gbssl.propagate(frame, y)
    with pytest.raises(ValueError, match="3 columns; expected 4"):
        result.predict(X[:, :3])
    with pytest.raises(ValueError, match="no column 'a'"):
        result.predict(frame[list("bcd")])
    np.testing.assert_array_equal(
        result.predict_proba(frame[list("bacd")]), result.predict_proba(X)
    )
    with pytest.raises(ValueError, match="needs the features"):
        gbssl.propagate(path(1), [0, 1]).predict(X)


@pytest.mark.parametrize(
    "options", [{}, {"method": "harmonic", "solver": "direct"}, {"method": "anchor"}], ids=str
)
def test_a_result_pickles(options):
    X, _, y = blobs()
    result = gbssl.propagate(X, y, **options)
    copy = pickle.loads(pickle.dumps(result))
    np.testing.assert_array_equal(copy.predict(X + 0.1), result.predict(X + 0.1))
    np.testing.assert_allclose(copy.explain(30).shares, result.explain(30).shares)


def test_no_empty_row_is_suggested():
    X, _, y = blobs()
    frame = pd.DataFrame(X).add_prefix("x")
    frame.iloc[60:] = np.nan
    with pytest.warns(UserWarning, match="nothing to go on"):
        assert gbssl.propagate(frame, y).suggest(8).max() < 60
