"""The awkward inputs give the same labels through every way into the library."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import gbssl
from gbssl.cli import run
from gbssl.estimators import GraphClassifier
from tests.reference import col

pytestmark = pytest.mark.filterwarnings("ignore:.*result.unreached marks them")

TWO_GROUPS, ENDS = col(0, 1, 2, 10, 11, 12), [0, -1, -1, -1, -1, 1]
CASES = {
    "a component with no label": (
        col(0, 1, 2, 10, 11, 12, 100, 101, 102),
        [0, -1, -1, 1, -1, -1, -1, -1, -1],
        2,
        [0, 0, 0, 1, 1, 1, -1, -1, -1],
    ),
    "huge units": (TWO_GROUPS * 1e200, ENDS, 2, [0, 0, 0, 1, 1, 1]),
    "tiny units": (TWO_GROUPS * 1e-200, ENDS, 2, [0, 0, 0, 1, 1, 1]),
    "far from the origin": (TWO_GROUPS + 1e12 + 0.5, ENDS, 2, [0, 0, 0, 1, 1, 1]),
    "narrow integers": ((TWO_GROUPS * 20 - 120).astype("i1"), ENDS, 2, [0, 0, 0, 1, 1, 1]),
    "a long line": (col(*range(200)) / 4, [0, *[-1] * 198, 1], 2, [0] * 100 + [1] * 100),
    "nobody's neighbour": (
        col(0, 1, 2.1, 5, 30, 31, 32.1),
        [-1, -1, -1, 1, 0, -1, -1],
        2,
        [1, 1, 1, 1, 0, 0, 0],
    ),
    "self as a neighbour": (col(0, 1, 10, 11), [0, -1, 1, -1], 1, [0, 0, 1, 1]),
    "duplicates": (col(0, 0, 0, 0, 5, 6, 7), [0, -1, -1, -1, 1, -1, -1], 2, [0, 0, 0, 0, 1, 1, 1]),
    "k too large": (col(0, 1, 5), [0, -1, 1], 15, [0, 0, 1]),
}


def saved_graph(X, y, k):
    gbssl.knn_graph(X, k).save("graph", features=False)
    return gbssl.propagate(gbssl.Graph.load("graph"), y).labels


def command_line(X, y, k):
    pd.DataFrame({"size": X[:, 0], "kind": y}).to_csv("in.csv", index=False)
    assert run(f"label in.csv --target kind --out out.csv --neighbors {k}".split()) == 0
    return pd.read_csv("out.csv")["kind_predicted"].fillna(-1)


INTERFACES = {
    "sparse": lambda X, y, k: gbssl.propagate(sp.csr_array(X), y, k=k).labels,
    "frame": lambda X, y, k: gbssl.propagate(pd.DataFrame(X), pd.Series(y), k=k).to_frame().label,
    "saved graph": saved_graph,
    "estimator": lambda X, y, k: GraphClassifier(k=k).fit(X, y).transduction_,
    "predict": lambda X, y, k: GraphClassifier(k=k).fit(X, y).predict(X),
    "dask": lambda X, y, k: gbssl.propagate(da.from_array(X, len(X) // 2), y, k=k).labels,
    "command line": command_line,
}


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("case", CASES)
def test_case(case, interface, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, k, expected = CASES[case]
    np.testing.assert_array_equal(INTERFACES[interface](X, y, k), expected)
