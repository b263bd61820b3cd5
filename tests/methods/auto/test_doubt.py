"""The probability that a given label is wrong."""

import numpy as np
import pytest

import gbssl
from gbssl.methods.auto import doubt
from gbssl.methods.auto.settings import SETTINGS
from tests.reference import blobs, rng


def flipped(n, labelled, flips):
    X, truth, y = blobs(n=n, labelled=labelled, spread=3.0)
    rows = rng(1).choice(labelled, flips, replace=False)
    y[rows] = (truth[rows] + 1) % 3
    return X, y, np.isin(np.arange(n), rows)


@pytest.mark.parametrize("method", ["auto", "lgc"])
def test_doubt_marks_the_flipped_labels(method):
    X, y, is_wrong = flipped(900, 150, 12)
    result = gbssl.propagate(X, y, method=method)
    assert not result.doubt[y < 0].any()
    assert is_wrong[result.suspects(12)].all()
    assert result.doubt[is_wrong].mean() > 0.7 > 0.5 > result.doubt[~is_wrong].max()
    assert result.doubt.sum() == pytest.approx(12, rel=0.25)
    assert (np.diff(result.doubt[result.suspects(150)]) <= 0).all()


def test_clean_labels_are_not_doubted():
    X, y, _ = flipped(900, 150, 0)
    assert gbssl.propagate(X, y).doubt.max() < 0.5


def test_labels_beyond_the_sample_are_judged_too(monkeypatch):
    small = SETTINGS._replace(sample_rows=(60, 60), sample_rows_a_class=(1, 1), most_held_out=40)
    monkeypatch.setattr(doubt, "SETTINGS", small)
    X, y, is_wrong = flipped(900, 300, 20)
    assert is_wrong[gbssl.propagate(X, y).suspects(20)].sum() >= 19


def test_the_odd_label_among_equal_rows():
    X, y = np.repeat([[0.0], [1.0]], 50, axis=0), np.full(100, -1)
    y[:20], y[50:70], y[7] = 0, 1, 1
    assert np.flatnonzero(gbssl.propagate(X, y).doubt > 0.5).tolist() == [7]


@pytest.mark.parametrize("labelled", [2, 3, 4, 5])
def test_few_labels_keep_about_the_prior_doubt(labelled):
    X, y, _ = flipped(120, labelled, 0)
    result = gbssl.propagate(X, y)
    assert result.doubt.max() < 0.2
    assert sorted(result.suspects(9)) == list(range(labelled))
