"""Graph files that gbssl 0.1.0 wrote from `X` with k=4. They are never to be written again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import gbssl
from tests import reference

FOLDER = Path(__file__).parent / "format1"
ROWS = np.arange(24)
TRUTH, Y = ROWS % 2, np.where(ROWS < 2, ROWS, -1)
X = np.column_stack(
    [10 * TRUTH + np.sin(ROWS), np.cos(3 * ROWS), (ROWS % 3 == 0) * np.sin(5 * ROWS + 1)]
).round(3)
FRAME = pd.DataFrame(X.astype("f4"), columns=["a", "b", "größe"])
FEATURES = {"frame": FRAME, "sparse": sp.csr_array(X), "lnp": X}


def load(name):
    return gbssl.Graph.load(FOLDER / f"{name}.npz")


@pytest.mark.parametrize("name", ["bare", *FEATURES])
def test_weights_and_propagation(name):
    with np.load(FOLDER / f"{name}.npz") as file:
        parts = tuple(file[f"weights_{part}"] for part in ("data", "indices", "indptr"))
    graph, W = load(name), sp.csr_array(parts, shape=(24, 24)).toarray()
    assert_array_equal(graph.weights.toarray(), W)
    assert graph.directed == (name == "lnp")
    if name in ("bare", "sparse"):
        assert_allclose(W, reference.rbf_graph(X, 4, sigma=1.5))
    method = "lnp" if name == "lnp" else "lgc"
    scores = gbssl.propagate(graph, Y, method=method).scores
    assert scores.dtype == ("f4" if name == "frame" else "f8")
    assert_allclose(scores, reference.scores(W, Y, method), rtol=1e-3, atol=1e-6)
    assert_array_equal(gbssl.propagate(graph, Y).labels, TRUTH)


@pytest.mark.parametrize("name", FEATURES)
def test_features_and_prediction(name):
    graph, given = load(name), FEATURES[name]
    stored = graph.space.features.values
    assert sp.issparse(stored) == (name == "sparse")
    assert_allclose(sp.csr_array(stored).toarray(), X, rtol=1e-7)
    assert_array_equal(gbssl.propagate(graph, Y).predict(given * 1.01), TRUTH)


def test_column_names_are_still_checked():
    with pytest.raises(ValueError, match="no column 'größe'"):
        gbssl.propagate(load("frame"), Y).predict(FRAME.rename(columns={"größe": "c"}))


def test_a_file_without_features_cannot_predict():
    with pytest.raises(ValueError, match="features"):
        gbssl.propagate(load("bare"), Y).predict(X)
