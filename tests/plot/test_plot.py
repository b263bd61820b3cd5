import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.spatial import KDTree
from sklearn.datasets import load_digits

import gbssl
from gbssl import plot
from gbssl.plot import maps


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def digits():
    X, truth = load_digits(n_class=5, return_X_y=True)
    return gbssl.propagate(X, np.where(np.arange(len(truth)) < 20, truth, -1))


def legend(figure):
    return [text.get_text() for text in figure.axes[0].get_legend().get_texts()]


@pytest.mark.parametrize(("most", "has_features"), [(10_000, True), (400, True), (400, False)])
def test_the_map_puts_like_rows_together(digits, monkeypatch, most, has_features):
    if not has_features:
        given = np.where(np.arange(len(digits)) < 20, digits.labels, -1)
        digits = gbssl.propagate(gbssl.Graph.from_adjacency(digits.graph.weights), given)
    monkeypatch.setattr(maps, "_MOST_LAID_OUT", most)
    dots, rings = plot.label_map(digits).axes[0].collections
    points, colours = dots.get_offsets(), dots.get_facecolors()[:, :3]
    nearest = KDTree(points).query(points, 2)[1][:, 1]
    assert (colours[nearest] == colours).all(axis=1).mean() > 0.95
    assert len(np.unique(colours, axis=0)) == 5
    assert len(points) <= most + 20
    assert len(rings.get_offsets()) == 20


def test_given_coordinates_and_confidence(digits):
    coordinates = np.c_[digits.confidence, digits.labels]
    dots = plot.label_map(digits, coordinates).axes[0].collections[0]
    np.testing.assert_array_equal(dots.get_offsets(), coordinates)
    assert np.corrcoef(dots.get_facecolors()[:, 3], digits.confidence)[0, 1] > 0.999
    with pytest.raises(ValueError, match="must have the shape"):
        plot.label_map(digits, coordinates[:5])


def test_unreached_rows_and_names_that_look_like_markup(tmp_path):
    graph = gbssl.Graph.from_edges([[0, 1], [2, 3]], n=5)
    with pytest.warns(UserWarning, match="no path"):
        figure = plot.label_map(gbssl.propagate(graph, ["$^$", None, "_b", None, None]))
    assert legend(figure) == [r"\$^\$", "_b", "unreached"]
    plot.save(figure, tmp_path / "map.PNG")
    assert (tmp_path / "map.PNG").read_bytes().startswith(b"\x89PNG")


def test_convergence():
    X, y = np.arange(40.0)[:, None], [0, *[-1] * 38, 1]
    results = [gbssl.propagate(X, y, method="lgc", solver=name) for name in ("cg", "neumann")]
    for line, result in zip(plot.convergence(*results).axes[0].lines, results, strict=True):
        np.testing.assert_array_equal(line.get_xydata(), result.report.history)


def test_spectrum():
    _, ax = plt.subplots()
    assert plot.spectrum(gbssl.svd(np.diag([4.0, 3, 2, 1]), 3), ax=ax) is ax.figure
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[1, 4], [2, 3], [3, 2]])


def test_the_lsi_map_puts_words_beside_their_documents():
    index = gbssl.lsi(["car engine", "auto engine", "car engine", "ripe apple", "ripe pear"], 2)
    figure = plot.lsi_map(index, ["motor", "motor", "motor", "fruit", None])
    places = {text.get_text(): text.get_position() for text in figure.axes[0].texts}
    nearest = KDTree(index.scores).query([places["engine"], places["ripe"]])[1]
    assert nearest[0] < 3 <= nearest[1]
    assert legend(figure) == ["fruit", "motor", "no label"]


def test_the_map_of_a_sample_of_a_dask_result(monkeypatch):
    monkeypatch.setattr(maps, "_MOST_LAID_OUT", 300)
    X, truth = load_digits(n_class=3, return_X_y=True)
    y = np.where(np.arange(len(truth)) < 12, truth, -1)
    figure = plot.label_map(gbssl.propagate(da.from_array(X, chunks=(200, 64)), y))
    assert 300 <= len(figure.axes[0].collections[0].get_offsets()) <= 312
    assert legend(figure) == ["0", "1", "2"]
