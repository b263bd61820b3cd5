"""Labels in other libraries' containers, and values that are no labels."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gbssl

X = [[0], [1], [2], [10], [11], [12]]
CONTAINERS = {
    "array": pa.array,
    "dictionary": lambda y: pa.array(y).dictionary_encode(),
    "null in the dictionary": lambda y: pa.array(y).dictionary_encode(null_encoding="encode"),
    "chunks": lambda y: pa.chunked_array([y[:3], y[3:]]).dictionary_encode(),
    "Arrow table": lambda y: pa.table({"y": y}),
    "Polars frame": lambda y: pl.DataFrame({"y": y}),
    "pandas frame": lambda y: pa.table({"y": y}).to_pandas(types_mapper=pd.ArrowDtype),
    "nested lists": lambda y: [[label] for label in y],
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(("a", "b"), [("a", "b"), (3, 2**60 + 1), (False, True)])
def test_nulls_are_no_label_and_the_classes_keep_their_type(container, a, b):
    result = gbssl.propagate(X, CONTAINERS[container]([a, None, None, b, None, None]), k=2)
    assert result.labels.tolist() == [a] * 3 + [b] * 3
    assert [type(label) for label in result.classes.tolist()] == [type(a)] * 2


def test_a_categorical_column_from_parquet(tmp_path):
    labels = pd.Categorical(["a", None, None, "b", None, None])
    pd.DataFrame({"label": labels}).to_parquet(tmp_path / "y.parquet")
    result = gbssl.propagate(X, pq.read_table(tmp_path / "y.parquet")["label"], k=2)
    assert result.labels.tolist() == list("aaabbb")


@pytest.mark.parametrize("container", [list, pd.Series, pa.array, pl.Series])
@pytest.mark.parametrize("tags", [[["a"], ["a", "b"], [], ["b"], None, []], [["a", "b"]] * 6])
def test_lists_of_tags_are_refused(container, tags):
    with pytest.raises(ValueError, match=r"one label a row.*Pass one number or text"):
        gbssl.propagate(X, container(tags))


def test_fractions_are_classes_only_if_they_repeat():
    points, y = np.arange(100.0)[:, None], np.full(100, np.nan)
    y[:15] = np.random.default_rng(0).random(15)
    with pytest.raises(ValueError, match=r"15 distinct values in 15 labels.*group the values"):
        gbssl.propagate(points, y)
    y[:30] = np.arange(30) // 3 / 2
    assert len(gbssl.propagate(points, y, method="lgc").classes) == 10
