"""Approximate search of sparse rows, against brute force."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.synthetic import documents
from gbssl.backends import to_host
from gbssl.neighbors import Index
from gbssl.neighbors.buckets import MinHashes, Postings, _largest_entries
from tests.neighbors.test_search import points_of
from tests.reference import rng

OLD = 4500


def rare_words():
    counts = documents(OLD + 300, 40, topics=2)[0]
    return sp.csr_array(counts.sqrt() * np.log(counts.shape[0] / (1 + (counts > 0).sum(axis=0))))


def common_words():
    """Variants of 100 phrases, from so few words that none is rare."""
    phrases = rng().random((100, 90)) < 0.15
    flipped = rng(1).random((OLD + 300, 90)) < 0.03
    return sp.csr_array((phrases[np.arange(OLD + 300) % 100] ^ flipped) * rng(2).uniform(1, 2, 90))


def cosine_distances(rows, base):
    rows, base = (X / np.sqrt((X * X).sum(axis=1))[:, None] for X in (rows, base))
    return 1 - (rows @ base.T).toarray()


def recall(found, distances):
    """Also checks that the lists are distinct rows, at their true distances."""
    indices, half_squares = map(to_host, found[:2])
    listed = np.take_along_axis(distances, indices, axis=1)
    np.testing.assert_allclose(half_squares, listed, atol=1e-6)
    assert (np.diff(np.sort(indices, axis=1), axis=1) > 0).all()
    return (listed <= np.sort(distances, axis=1)[:, [indices.shape[1] - 1]] + 1e-9)[:, 1:].mean()


@pytest.mark.parametrize(("make", "kind"), [(rare_words, Postings), (common_words, MinHashes)])
def test_buckets_report_their_recall_and_serve_new_rows(make, kind, backend):
    X = make()
    old, new = X[:OLD], X[OLD:]
    index = Index(points_of(old, backend, "cosine"), 11, "approximate", 0)
    found = index.among()
    assert isinstance(index.buckets.buckets, kind)
    measured = recall(found.of(slice(500)), cosine_distances(old[:500], old))
    assert measured > 0.85
    assert found.recall == pytest.approx(measured, abs=0.03)

    def nearest(rows):
        return index.nearest(points_of(rows, backend, "cosine"), 10)

    together = nearest(new)
    assert recall(together, cosine_distances(new, old)) > 0.8
    for row in 0, 150, 299:
        assert nearest(new[[row]]).indices.tolist()[0] == together.indices[row].tolist()
    assert not to_host(nearest(old[:300]).half_squared_distances)[:, 0].any()


def test_rows_that_share_nothing_still_get_full_lists(backend):
    X = sp.block_diag([rare_words()[:OLD], sp.eye_array(40)], format="csr")
    found = Index(points_of(X, backend, "cosine"), 6, "approximate", 0).among()
    assert found.search == "approximate"
    assert to_host(found.indices)[OLD:, 0].tolist() == list(range(OLD, OLD + 40))
    assert (to_host(found.half_squared_distances)[OLD:, 1:] == 1).all()


def test_the_search_turns_exact_where_buckets_miss_the_neighbours(backend):
    # In raw counts of very unequal lengths, the nearest rows are the shortest, whatever they share.
    X = sp.csr_array(rare_words() * rng().lognormal(0, 3, (OLD + 300, 1)))
    assert Index(points_of(X, backend), 11, "approximate", 0).buckets is None


@given(arrays("f4", (5, 8), elements=st.integers(-2, 3)), st.integers(1, 9))
def test_largest_entries(X, count):
    expected, places = np.zeros_like(X), np.argsort(-abs(X), axis=1, kind="stable")[:, :count]
    np.put_along_axis(expected, places, np.take_along_axis(X, places, axis=1), axis=1)
    np.testing.assert_array_equal(_largest_entries(sp.csr_array(X), count).toarray(), expected)
