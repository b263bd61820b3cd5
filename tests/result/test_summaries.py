"""Summaries that cannot flatter: scores by class, the warning about chance, and the report."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import precision_recall_fscore_support

import gbssl
from gbssl.methods import run
from tests.reference import blobs, rng

pytestmark = pytest.mark.filterwarnings("error:Held-out labels do no better than chance")


def test_scores_by_class_are_scikit_learns_and_the_five_fields_unpack():
    X, truth, y = blobs(n=600, spread=0.7)
    result, rows = gbssl.propagate(X, y), np.arange(100, 400)
    truth[100:110] = 7  # a class that has no label
    found = pickle.loads(pickle.dumps(result.evaluate(rows, truth[rows])))
    precision, recall, _, actual = precision_recall_fscore_support(
        truth[rows], result.labels[rows], average=None, zero_division=np.nan
    )
    assert list(found.by_class) == [0, 1, 2, 7]
    scores = np.array([*found.by_class.values()])
    np.testing.assert_allclose(scores[:, [0, 1, 3]].T, [precision, recall, actual])
    assert found.baseline == actual.max() / 300 == (truth[rows] == found.commonest).mean()
    accuracy, low, high, checked, level = found
    assert low < accuracy == (result.labels == truth)[rows].mean() < high
    assert (checked, level) == (300, 0.95)


@pytest.mark.filterwarnings("ignore:Held-out labels do no better than chance")
def test_finding_no_positives_gets_no_praise():
    X, truth = rng().normal(size=(2000, 4)), np.where(np.arange(2000) % 33 == 0, "yes", "no")
    result = gbssl.propagate(X, np.where(np.arange(2000) < 300, truth, ""))
    rows = result.audit(1000)
    found = result.evaluate(rows, truth[rows])
    assert found.by_class["yes"].recall < 0.1
    assert 0.9 < found.accuracy <= found.baseline == (truth[rows] == "no").mean()
    assert f"always naming 'no' gets {found.baseline:.1%}" in repr(found)
    assert repr(found).splitlines()[-1].split()[2] == f"{found.by_class['yes'].recall:.0%}"


@pytest.mark.parametrize("ask", ["evaluate", "accept"])
@pytest.mark.parametrize(
    ("classes", "marker", "options"),
    [
        ([0, 1, 2], -1, {}),
        ([-1, 1, 2], 0, {"unlabeled": 0}),
        (list("abc"), "?", {"unlabeled": "?"}),
    ],
)
def test_a_marker_is_no_answer(ask, classes, marker, options):
    X, truth, y = blobs(spread=3.0)
    truth = np.array(classes)[truth]
    result = gbssl.propagate(X, np.where(y < 0, marker, truth), **options)
    rows = result.audit(100)
    assert result.evaluate(rows, truth[rows]).accuracy > 0.95
    with pytest.raises(ValueError, match=f"row {rows[50]} is .* leave out"):
        getattr(result, ask)(rows, np.where(np.arange(100) < 50, truth[rows], marker))


@pytest.mark.parametrize(("classes", "each"), [(2, 5), (3, 5), (2, 20), (10, 3)])
def test_distances_given_as_weights_warn(classes, each, backend):
    X, _, y = blobs(n=300, d=10, classes=classes, labelled=classes * each, spread=3.0)
    with pytest.warns(UserWarning, match="no better than chance.* not distances"):
        gbssl.propagate(gbssl.Graph.from_adjacency(cdist(X, X)), y, backend=backend)


@pytest.mark.parametrize("classes", [2, 5])
def test_shuffled_labels_warn(classes):
    X, _, y = blobs(n=600, classes=classes, labelled=100, spread=3.0)
    y[:100] = rng(1).permutation(y[:100])
    with pytest.warns(UserWarning, match="no better than chance"):
        gbssl.propagate(X, y)


def test_a_few_labels_on_a_hard_problem_do_not_warn():
    for seed in range(15):
        truth = np.arange(200) % 2
        X = rng(seed).normal(size=(200, 3)) + 0.9 * truth[:, None]
        assert gbssl.propagate(X, np.where(np.arange(200) < 12, truth, -1)).held_out.checked == 12


def test_unequal_classes_do_not_warn_though_accuracy_is_the_commonest_share():
    truth = (np.arange(2000) % 12 == 0).astype(int)
    X = rng().normal(size=(2000, 3)) + 0.6 * truth[:, None]
    found = gbssl.propagate(X, np.where(np.arange(2000) < 400, truth, -1)).held_out
    assert found.accuracy < found.baseline + 0.01


def test_held_out_labels_foretell_the_accuracy():
    X, truth, y = blobs(n=2000, labelled=300, spread=0.7)
    result = gbssl.propagate(X, y)
    assert result.held_out.accuracy == pytest.approx(result.report.chosen["held_out_accuracy"])
    assert result.held_out.low < (result.labels == truth)[300:].mean() < result.held_out.high
    assert gbssl.propagate(X, y, method="lgc").held_out is None


@pytest.mark.parametrize("method", ["auto", "lgc", "poisson"])
@pytest.mark.parametrize("at_once", [10**6, 120])
def test_the_error_bound_is_shown_against_the_largest_score(method, at_once, monkeypatch):
    monkeypatch.setattr(run, "WHOLE_SCORES", at_once)
    monkeypatch.setattr(run, "BATCH_SCORES", at_once)
    X, _, y = blobs(spread=1.0)
    result = gbssl.propagate(X, y, method=method)
    expected = result.report.error_bound / result.scores.max()
    assert result.report.relative_error_bound == pytest.approx(expected)
    assert f"{expected:.1e} of the largest score" in repr(result.report)


def test_the_report_lists_the_columns_left_out():
    X, _, y = blobs()
    frame = pd.DataFrame(X, columns=list("abcd")).assign(site="north")
    assert "left out     site (one value)" in repr(gbssl.propagate(frame, y).report)
    assert "left out" not in repr(gbssl.propagate(X, y).report)
