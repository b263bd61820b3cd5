"""A result in a notebook."""

import numpy as np
import pytest
from lxml import html

import gbssl


def shown(result):
    page = html.fromstring(result._repr_html_())
    return page, [[cell.text for cell in row] for row in page.iter("tr")][1:]


def test_the_table_counts_each_class_and_the_unreached_rows(backend):
    graph = gbssl.Graph.from_edges([[0, 1], [1, 2], [2, 3], [4, 5]], n=8)
    y = ["b", "b", None, None, "a", None, "c", None]
    with pytest.warns(UserWarning, match="1 "):
        result = gbssl.propagate(graph, y, backend=backend)
    page, rows = shown(result)
    assert rows == [
        ["b", "2", "2", f"{result.confidence[2:4].mean():.2f}"],
        ["a", "1", "1", f"{result.confidence[5]:.2f}"],
        ["c", "1", "0", "-"],
    ]
    assert page.findtext("p") == "8 rows, 3 classes, 1 rows unreached."


def test_class_names_stay_text():
    names = ["<script>alert(1)</script>", "R&D </td><b>"]
    result = gbssl.propagate([[0], [1], [10], [11]], [names[0], None, names[1], None], k=1)
    page, rows = shown(result)
    assert [row[0] for row in rows] == names
    assert {element.tag for element in page.iter()} == {"div", "table", "tr", "th", "td", "p"}


def test_many_classes_keep_the_table_small():
    truth = np.repeat(np.arange(30), 10)
    X = 10 * np.eye(30)[truth] + np.random.default_rng(0).normal(size=(300, 30))
    result = gbssl.propagate(X, np.where(np.arange(300) % 10 < 2, truth, -1), k=5)
    page, rows = shown(result)
    assert len(rows) == 12
    assert "30 classes" in page.findtext("p")
    assert f"accuracy {result.held_out.accuracy:.1%}" in page.findtext("p")
