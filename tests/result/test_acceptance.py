"""`accept` keeps its promise, and takes nearly as many rows as the promise allows."""

import re
from itertools import combinations

import numpy as np
import pytest

import gbssl
from gbssl.result import find_threshold
from tests.reference import blobs, rng

RANKS = np.linspace(1, 0, 2000)
# The chance of an error, from the surest row to the least sure. The promise is 90%.
CURVES = {
    "rising": 0.6 * (1 - RANKS) ** 2,
    "just too high throughout": np.full(2000, 0.101),
    "at the limit after a clean start": np.select([RANKS > 0.8, RANKS > 0.75], [0, 0.52], 0.101),
    "worst where surest": 0.2 * RANKS,
}


def taken(confidence, is_wrong, audit, precision=0.9, level=0.9):
    wrong = confidence[audit[is_wrong[audit]]]
    least, _ = find_threshold(confidence, confidence[audit], wrong, precision, level)
    return confidence >= least


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("digits", [1, 6])
def test_the_promise_holds_whatever_the_errors(curve, digits):
    is_wrong = np.diff(np.ceil(CURVES[curve].cumsum()), prepend=0) > 0
    audits = [rng(seed).choice(2000, 200, replace=False) for seed in range(120)]
    masks = [taken(RANKS.round(digits), is_wrong, audit) for audit in audits]
    assert np.mean([is_wrong[mask].sum() > 0.1 * mask.sum() for mask in masks]) <= 0.1
    if curve == "rising":  # the first 71% of the rows are 90% right
        assert np.mean(masks) > 0.4


def test_the_promise_holds_over_every_possible_audit():
    confidence, is_wrong = np.arange(12.0), np.isin(np.arange(12), [2, 5, 7, 10])
    audits = map(np.array, combinations(range(12), 4))
    masks = [taken(confidence, is_wrong, audit, 0.7, 0.8) for audit in audits]
    assert 0 < np.mean([is_wrong[mask].sum() > 0.3 * mask.sum() for mask in masks]) <= 0.2


@pytest.fixture(scope="module")
def overlapping():
    X, truth, y = blobs(n=3000, labelled=60, spread=1.4)
    return gbssl.propagate(X, y), truth


# One audit of 400 in sixty has so many errors among its surest rows that it can show nothing.
@pytest.mark.parametrize(("size", "most_inconclusive"), [(400, 3), (700, 0)])
def test_accept_takes_the_surest_rows_and_keeps_its_promise(size, most_inconclusive, overlapping):
    result, truth = overlapping
    is_right, broken, inconclusive = result.labels == truth, 0, 0
    assert 0.7 < is_right.mean() < 0.9
    for seed in range(60):
        rows = result.audit(size, seed=seed)
        try:
            mask = result.accept(rows, truth[rows], precision=0.9)
        except UserWarning:
            inconclusive += 1
            continue
        broken += is_right[mask & ~result.given].mean() < 0.9
        assert mask[result.given].all()
        assert is_right[rows[mask[rows]]].all()
        unseen = np.delete(np.arange(3000), rows)
        assert result.confidence[mask].min() > result.confidence[unseen[~mask[unseen]]].max()
    assert broken <= 3
    assert inconclusive <= most_inconclusive


def test_one_class(overlapping):
    result, truth = overlapping
    rows = result.audit(300, label=2)
    assert (result.labels[rows] == 2).all()
    mask = result.accept(rows, truth[rows], 0.9, label=2)
    assert (result.labels[mask] == 2).all()
    assert (truth[mask & ~result.given] == 2).mean() >= 0.9
    assert mask.sum() > 300
    with pytest.warns(UserWarning, match="audit of 0 rows.* 59 rows or more"):
        assert not result.accept(rows, truth[rows], label=1).any()
    with pytest.raises(ValueError, match="a class such as 0, not 'two'"):
        result.accept(rows, truth[rows], label="two")


def test_a_small_audit_says_how_many_rows_would_do(backend):
    X, truth, y = blobs(n=1000, spread=3.0)
    result = gbssl.propagate(X, y, backend=backend)
    rows = result.audit(20)
    with pytest.warns(UserWarning, match="would need about") as caught:
        assert not result.accept(rows, truth[rows]).any()
    needed = int(re.search(r"about (\d+) rows", str(caught[0].message))[1])
    assert 55 <= needed <= 65  # 0.95^59 < 0.05
    rows = result.audit(needed)
    assert result.accept(rows, truth[rows]).all()


def test_an_audit_full_of_errors_is_not_told_to_grow(overlapping):
    result, _ = overlapping
    rows = result.audit(100)
    with pytest.warns(UserWarning, match="100 of them wrong.* none would do"):
        assert not result.accept(rows, (result.labels[rows] + 1) % 3).any()


@pytest.mark.parametrize("option", [{"precision": 95}, {"precision": 1}, {"level": 0}], ids=str)
def test_shares_lie_between_0_and_1(overlapping, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        overlapping[0].accept([100], [0], **option)
