"""Supplied graphs with ids and features."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import gbssl
from gbssl import Graph
from gbssl._support import UnreachedWarning

EDGES = [("a", "b"), ("b", "c"), ("x", "y"), ("y", "z"), ("c", "x")]
NAMES = list("abcxyz")


def planted(n=600, inside=0.012, between=0.003, noise=1.6):
    """Three communities, in which neither the edges nor the features are enough alone."""
    rng = np.random.default_rng(0)
    y = np.arange(n) % 3
    chances = np.where(y[:, None] == y, inside, between)
    edges = np.argwhere(np.triu(rng.random((n, n)) < chances, 1))
    X = np.eye(3).repeat(4, axis=1)[y] + noise * rng.standard_normal((n, 12))
    return edges, X, y, np.where(np.arange(n) < 30, y, -1)


def test_a_series_in_another_order_is_matched_to_an_adjacency_frame_by_id():
    G = nx.relabel_nodes(nx.barbell_graph(6, 0), lambda node: f"n{node}")
    y = pd.Series(["left", *[None] * 10, "right"], index=list(G)).sample(frac=1, random_state=0)
    adjacency = nx.to_pandas_adjacency(G)
    for matrix in adjacency, adjacency[adjacency.columns[::-1]]:
        frame = gbssl.propagate(Graph.from_adjacency(matrix), y).to_frame()
        assert frame.index.tolist() == list(G)
        assert frame["label"].tolist() == ["left"] * 6 + ["right"] * 6


@pytest.mark.parametrize(
    "make",
    [
        lambda: Graph.from_edges(EDGES),
        lambda: Graph.from_edges(np.array(EDGES)),
        lambda: Graph.from_edges(pd.DataFrame(EDGES)),
        lambda: Graph.from_edges(EDGES, ids=NAMES[::-1]),
        lambda: Graph.from_networkx(nx.DiGraph(EDGES)),
        lambda: Graph.from_networkx(nx.MultiGraph(EDGES * 2), ids=NAMES[::-1]),
        lambda: Graph.from_adjacency(nx.Graph(EDGES)),
        lambda: nx.Graph(EDGES),
    ],
)
def test_usual_containers(make, backend):
    result = gbssl.propagate(make(), {"z": 1, "a": 0}, backend=backend)
    assert result.to_frame()["label"].to_dict() == dict(zip(NAMES, [0, 0, 0, 1, 1, 1], strict=True))
    assert result.labels.dtype.kind == "i"
    assert result.explain(id="y").row == result.graph.ids.tolist().index("y")


def test_networkx_keeps_its_weights_its_tuples_and_its_lone_nodes():
    G = nx.grid_2d_graph(2, 3)
    G.edges[(0, 0), (0, 1)]["weight"] = 5
    G.add_node("alone")
    graph = Graph.from_networkx(G)
    assert graph.ids.tolist() == list(G)
    np.testing.assert_array_equal(graph.weights.toarray(), nx.to_numpy_array(G))
    with pytest.warns(UnreachedWarning):
        result = gbssl.propagate(graph, {(0, 0): "p", (1, 2): "q"})
    assert result.labels[-1] is None
    assert result.explain(id=(0, 1)).label == "p"


def test_integers_are_row_numbers_until_something_names_the_nodes():
    assert Graph.from_edges([(0, 1)], features=np.eye(4)).ids is None
    assert len(Graph.from_edges([(0, 1)], features=np.eye(4))) == 4
    frame = pd.DataFrame({"size": [1.0, 2, 3]}, index=[30, 10, 20])
    for graph in (
        Graph.from_edges([(10, 20)], features=frame),
        Graph.from_edges(np.array([(10, 20)]), ids=[30, 10, 20], features=frame.sort_index()),
        Graph.from_edges([(10, 20)], ids=frame.index, features=frame.reset_index(drop=True)),
    ):
        assert graph.ids.tolist() == [30, 10, 20]
        assert np.argwhere(graph.weights.toarray()).tolist() == [[1, 2], [2, 1]]
        assert graph.space.features.values.ravel().tolist() == [1, 2, 3]


def test_a_mapping_names_rows_of_plain_features_too():
    X = np.array([[0.0], [1], [2], [10], [11], [12]])
    assert gbssl.propagate(X, {5: "b", 0: "a"}, k=2).labels.tolist() == list("aaabbb")
    frame = pd.DataFrame({"x": X[:, 0]}, index=NAMES)
    assert gbssl.propagate(frame, {"z": 7, "a": 3}, k=2).labels.tolist() == [3, 3, 3, 7, 7, 7]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Graph.from_edges(EDGES, ids=NAMES[:-1]), "edges has the id 'z', which no row"),
        (lambda: Graph.from_edges(EDGES, ids=[*NAMES, "b"]), "'b' more than once"),
        (lambda: Graph.from_edges([("a", None)]), "missing id"),
        (lambda: Graph.from_edges(EDGES, features=np.eye(6)), "Pass ids="),
        (lambda: Graph.from_edges(EDGES, ids=NAMES, features=np.eye(5)), "5 rows, for 6"),
        (lambda: Graph.from_adjacency(np.eye(3), ids=NAMES), "6 ids, for a graph of 3"),
        (lambda: Graph.from_networkx(nx.Graph(EDGES), features=frame_of("abcxy")), "no row .* 'z'"),
        (lambda: Graph.from_networkx(nx.Graph(EDGES), features=frame_of("abcxyzq")), "id 'q'"),
        (lambda: Graph.from_edges(EDGES, features=frame_of("abcxyzz")), "'z' more than once"),
        (lambda: gbssl.propagate(nx.Graph(EDGES), {"a": 0, "q": 1}), "y has the id 'q'"),
        (lambda: gbssl.propagate(nx.Graph(EDGES), pd.Series([0, 1], ["a", "a"])), "'a' more than"),
        (lambda: gbssl.propagate(nx.Graph(EDGES), {"a": 0, "z": 1}).explain(id="q"), "id 'q'"),
        (lambda: Graph.from_edges([(0, 1)], features=np.eye(2)).extend(np.eye(2)), "supplied"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def frame_of(ids):
    return pd.DataFrame({"size": np.arange(len(ids))}, index=list(ids))


@pytest.mark.filterwarnings("ignore::gbssl._support.UnreachedWarning")
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_edges_and_features_together_beat_either_alone(form, backend):
    edges, X, truth, y = planted()
    both = gbssl.propagate(Graph.from_edges(edges, features=form(X)), y, backend=backend)
    alone = [gbssl.propagate(rows, y).labels for rows in (Graph.from_edges(edges, n=len(y)), X)]
    assert (both.labels == truth).mean() > max((each == truth).mean() for each in alone) + 0.05
    assert not both.unreached.any()  # some nodes have no edge
    assert (both.predict(form(3 * np.eye(3).repeat(4, axis=1))) == [0, 1, 2]).all()


def test_a_large_graph_keeps_its_edges_and_its_nodes_with_equal_features():
    rng = np.random.default_rng(0)
    n = 6000
    truth, starts = np.arange(n) % 2, np.arange(n).repeat(5)
    edges = np.c_[starts, (starts + 2 * rng.integers(n, size=len(starts))) % n]
    graph = Graph.from_edges(edges, features=rng.integers(2, size=(n, 3)))
    result = gbssl.propagate(graph, np.where(np.arange(n) < 40, truth, -1))
    assert (result.labels == truth).mean() > 0.99
    assert result.report.models["diffusion"].held_out_accuracy == 1


def test_features_label_lone_nodes_even_if_the_edges_get_every_label_right():
    truth = np.arange(80) % 2
    X = truth[:, None] + np.random.default_rng(0).normal(0, 0.05, (80, 2))
    graph = Graph.from_edges(np.c_[:60, 2:62], features=X)
    assert (gbssl.propagate(graph, np.where(np.arange(80) < 10, truth, -1)).labels == truth).all()


def test_features_that_are_all_equal_leave_it_to_the_edges():
    graph = Graph.from_edges(EDGES, ids=NAMES, features=np.ones((6, 2)))
    assert gbssl.propagate(graph, {"a": 0, "z": 1}).labels.tolist() == [0, 0, 0, 1, 1, 1]


def test_a_saved_network_gives_the_same_labels(tmp_path):
    edges, X, _, y = planted(300)
    graph = Graph.from_edges(edges, features=X)
    graph.save(tmp_path / "graph.npz", features=True)
    again = gbssl.propagate(Graph.load(tmp_path / "graph.npz"), y)
    np.testing.assert_allclose(again.proba, gbssl.propagate(graph, y).proba, atol=1e-5)
