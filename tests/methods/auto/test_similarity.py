"""Ranking from positives alone."""

import dask.array as da
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_circles, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

import gbssl


def precision(truth, scores, rows):
    return average_precision_score(np.delete(truth, rows), np.delete(scores, rows))


@pytest.mark.parametrize(("count", "least"), [(1, 0.5), (10, 0.8), (25, 0.95)])
def test_a_curved_class_is_followed(count, least, backend):
    X, truth = make_circles(600, noise=0.05, factor=0.5, random_state=0)
    truth = truth == 0  # the outer ring
    rows = np.flatnonzero(truth)[:count]
    scores = gbssl.similarity(X, rows, backend=backend)
    linear = LogisticRegression().fit(X, np.isin(np.arange(600), rows)).decision_function(X)
    assert precision(truth, scores, rows) > max(precision(truth, linear, rows), least)
    assert (scores[rows] == scores.max()).all()


def test_a_class_that_the_graph_cannot_see_is_found_by_its_column():
    rng = np.random.default_rng(0)
    truth = rng.random(1500) < 0.1
    X = 5 * rng.standard_normal((40, 12))[rng.integers(40, size=1500)]
    X = np.c_[X + rng.standard_normal(X.shape), (truth + rng.standard_normal(1500) / 10) / 100]
    rows = np.flatnonzero(truth)[:10]
    assert precision(truth, gbssl.similarity(X, rows), rows) > 0.9


def test_every_way_to_name_the_rows_agrees():
    X = make_moons(200, noise=0.1, random_state=0)[0]
    expected, mask = gbssl.similarity(X, [3, 5, 8]), np.isin(np.arange(200), [3, 5, 8])
    for rows in mask, pd.Series(mask), {3, 5, 8}, np.array([8, 3, 5, 3]):
        np.testing.assert_allclose(gbssl.similarity(gbssl.knn_graph(X), rows), expected)
    in_blocks = gbssl.similarity(da.from_array(X, chunks=(100, 2)), mask)
    np.testing.assert_allclose(in_blocks, expected, atol=0.01)


def test_a_bare_network_ranks_by_distance():
    scores = gbssl.similarity(nx.path_graph("abcdefg"), "a")
    assert (np.diff(scores) < 0).all()


def test_texts():
    texts = ["red apple pie", "fast car engine", "green apple pie", "slow car engine"] * 2
    scores = gbssl.similarity(texts, [0])
    assert scores[::2].min() > scores[1::2].max()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "empty"),
        ([4], "0 to 3"),
        ([-1], "0 to 3"),
        ([True], "mask of 1"),
        ([0, 1, 0, 0], "== 1"),
    ],
)
def test_bad_rows_are_refused(rows, message):
    with pytest.raises(ValueError, match=message):
        gbssl.similarity(np.eye(4), rows)


def test_propagate_points_to_it():
    with pytest.raises(ValueError, match=r"only one class.*gbssl\.similarity"):
        gbssl.propagate(np.eye(4), [1, 1, -1, -1])
