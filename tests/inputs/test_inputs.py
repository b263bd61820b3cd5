"""Labels and features in the forms that people have them, and bad ones."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import gbssl
from gbssl._support import CellError, InputError
from gbssl.inputs import as_features, as_labels, is_unlabeled
from tests.reference import blobs, col, rng

pl = pytest.importorskip("polars")

X = col(0, 1, 10, 11)
STRANDED = col(0, 1, 10, 11, 50, 51)


@pytest.mark.parametrize(
    "y",
    [
        ["a", -1, "b", -1],
        ["a", None, "b", ""],
        ["a", float("nan"), "b", pd.NA],
        ("a", "-1", "b", " -1.0"),
        np.array(["a", -1, "b", -1]),
        np.array(["a", np.nan, "b", np.nan]),
        np.array([["a"], [""], ["b"], [" "]]),
        np.ma.masked_array(["a", "b", "b", "a"], [0, 1, 0, 1]),
        pd.Series(["a", None, "b", None]),
        pd.Series(["a", None, "b", None], dtype="string"),
        pd.Series(pd.Categorical(["a", None, "b", None], categories=["z", "b", "a"])),
        pd.Categorical(["a", None, "b", None]),
        pd.DataFrame({"y": ["a", None, "b", None]}),
        pl.Series(["a", None, "b", None]),
        pl.Series(["a", None, "b", None], dtype=pl.Categorical),
    ],
)
def test_text_labels(y):
    result = gbssl.propagate(X, y, k=1)
    assert result.labels.tolist() == ["a", "a", "b", "b"]
    assert result.classes.tolist() == ["a", "b"]


BIG = 2**60 + 1


@pytest.mark.parametrize(
    ("y", "expected", "kind"),
    [
        ([7, -1, 3, -1], [7, 7, 3, 3], "i"),
        ([7.5, np.nan, 3, np.nan], [7.5, 7.5, 3, 3], "f"),
        ([7, None, 3, None], [7, 7, 3, 3], "i"),
        ([True, None, False, None], [True, True, False, False], "b"),
        (pd.Series([BIG, None, 3, None], dtype="Int64"), [BIG, BIG, 3, 3], "i"),
        (pd.array([BIG, None, 3, None], dtype="Int64"), [BIG, BIG, 3, 3], "i"),
        (pl.Series([BIG, None, 3, None]), [BIG, BIG, 3, 3], "i"),
        (pd.Series([7, None, 3, None], dtype="category"), [7, 7, 3, 3], "i"),
    ],
)
def test_numeric_labels_keep_their_type(y, expected, kind):
    labels = gbssl.propagate(X, y, k=1).labels
    assert (labels.tolist(), labels.dtype.kind) == (expected, kind)


@pytest.mark.filterwarnings("ignore:2 of 6 rows")
@pytest.mark.parametrize("marker", [-1, None, "", pd.NA])
def test_an_unreached_row_keeps_its_marker(marker):
    y = np.array(["a", marker, "b", marker, marker, marker], object)
    labels = gbssl.propagate(STRANDED, y, k=1).labels
    assert labels[:4].tolist() == ["a", "a", "b", "b"]
    assert labels[4] is marker


@pytest.mark.filterwarnings("ignore:2 of 6 rows")
def test_an_unreached_row_stays_masked():
    y = np.ma.masked_array([0, 0, 1, 0, 0, 0], [0, 1, 0, 1, 1, 1])
    assert gbssl.propagate(STRANDED, y, k=1).labels.tolist() == [0, 0, 1, 1, None, None]


@pytest.mark.parametrize(
    ("y", "marker", "classes"),
    [
        ([1, 0, -1, 0, 0, 0], 0, [-1, 1]),
        ([1, np.nan, -1, np.nan, np.nan, np.nan], np.nan, [-1, 1]),
        ([1, None, -1, None, None, None], None, [-1, 1]),
        (["b", "Unknown", "a", "Unknown", "Unknown", "Unknown"], "Unknown", ["a", "b"]),
        (["b", "unlabeled", "a", "unlabeled", "unlabeled", "b"], "unlabeled", ["a", "b"]),
        (np.array([1, -1, 0, -1, -1, -1]).astype("u1"), 255, [0, 1]),
    ],
)
def test_an_ambiguous_marker_must_be_named(y, marker, classes):
    with pytest.raises(ValueError, match="unlabeled="):
        gbssl.propagate(STRANDED, y)
    result = gbssl.propagate(STRANDED, y, unlabeled=marker)
    assert result.classes.tolist() == classes
    assert np.isin(result.labels, classes).all()


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "y is None"),
        ([-1] * 4, "no labels"),
        ([1, -1, 1, -1], "only one class.*marker.*-1"),
        ([0, 1, -1], "3 entries and X has 4 rows"),
        (np.eye(4), "one label a row"),
        ([0, "a", -1, -1], "mixes labels of different types"),
        ([0, np.inf, -1, -1], "inf"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        gbssl.propagate(X, y)


@pytest.mark.parametrize("method", ["auto", "lgc", "harmonic", "poisson"])
def test_given_labels_stay_as_given(method):
    y = rng().integers(0, 3, 120)
    result = gbssl.propagate(blobs()[0], y, method=method)
    np.testing.assert_array_equal(result.labels, y)
    np.testing.assert_array_equal(result.top(3)[:, 0], y)
    np.testing.assert_array_equal(np.sort(result.top(3)), np.tile([0, 1, 2], (120, 1)))
    np.testing.assert_array_equal(result.proba, np.eye(3)[y])


def with_value(value, dtype=float):
    table = np.ones((4, 3), dtype)
    table[2, 1] = table[3, 0] = value
    return table


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (with_value(np.nan), "NaN.*row 2, column 1"),
        (with_value(-np.inf, "f2"), "infinity in row 2, column 1"),
        (sp.csc_array(with_value(np.inf)), "infinity in row 2, column 1"),
        (np.ma.masked_equal(with_value(5), 5), "missing.*row 2, column 1"),
        (with_value(1j, complex), "complex number in row 2, column 1"),
        (sp.csr_array(with_value(1j, complex)), "complex number in row 2, column 1"),
        (with_value("x", object), "'x'.*row 2, column 1"),
        (with_value("x", object).tolist(), "'x'.*row 2, column 1"),
        (with_value(None, object), "None.*row 2, column 1"),
        (pd.DataFrame({"a": 1.0, "b": [1, np.inf, 3, 4]}), r"row 1, column 1 \('b'\)"),
        (pl.DataFrame({"a": [1.0, np.inf, 3, 4]}), r"row 1, column 0 \('a'\)"),
        ([[1, 2], [1, 2], [1], [1, 2]], "ragged: row 2"),
        (np.ones((0, 3)), "empty"),
        (np.ones((4, 0)), "empty"),
        (np.ones(4), "two-dimensional"),
        (np.ones((4, 2, 2)), "two-dimensional"),
    ],
)
def test_bad_features(features, message, backend):
    with pytest.raises(ValueError, match=message):
        gbssl.propagate(features, [0, 1, -1, -1], backend=backend)


def test_frames_and_memory_maps_give_the_arrays_result(tmp_path):
    features, _, y = blobs()
    np.save(tmp_path / "X.npy", features)
    expected = gbssl.propagate(features, y).labels
    for form in (
        pd.DataFrame(features),
        pd.DataFrame(features).convert_dtypes(),
        pl.DataFrame(features),
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        features.astype(">f8"),
        features.tolist(),
    ):
        np.testing.assert_array_equal(gbssl.propagate(form, y).labels, expected)


def test_to_frame_keeps_the_index():
    index = pd.Index(list("wxyz"), name="id")
    frame = gbssl.propagate(pd.DataFrame(X, index), ["a", None, "b", None], k=1).to_frame()
    pd.testing.assert_index_equal(frame.index, index)
    assert frame["label"].tolist() == ["a", "a", "b", "b"]
    assert frame["given"].tolist() == [True, False, True, False]


def test_a_series_in_another_order_than_the_frame_is_refused():
    frame, y = pd.DataFrame(X, list("wxyz")), pd.Series([0, -1, 1, -1], list("zyxw"))
    with pytest.raises(ValueError, match="different order"):
        gbssl.propagate(frame, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "LGC"}, "method must be one of"),
        ({"solver": "cg", "rank": 3}, "rank= does not apply"),
        ({"solver": "cg", "terms": 3}, "terms= does not apply"),
        ({"terms": 3, "tol": 1e-3}, "tol= does not apply"),
        ({"method": "harmonic", "alpha": 0.5}, "alpha= does not apply"),
        ({"method": "lgc", "prior": "uniform"}, "prior= does not apply"),
        ({"method": "lnp", "sigma": 1}, "sigma= does not apply"),
        ({"anchors": 5}, "anchors= does not apply"),
        ({"alpha": 1}, "alpha must be above 0 and below 1"),
        ({"sigma": float("nan")}, "sigma must be a positive number"),
        ({"k": 0}, "k must be a whole number"),
        ({"k": 2.5}, "k must be a whole number"),
        ({"metric": "manhattan"}, "metric must be one of"),
        ({"backend": "torch"}, "backend must be one of"),
        ({"prior": {0: 0.5, 7: 0.5}}, "class 7, which has no label"),
        ({"prior": {0: 1.0}}, "no share for the class 1"),
        ({"prior": {0: -1, 1: 2}}, "share of 0 must be a positive"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        gbssl.propagate(X, [0, -1, 1, -1], **options)


@pytest.mark.parametrize(
    ("weights", "options", "message"),
    [
        ("rbf", {"sigma": 1}, "sigma= does not apply to a Graph"),
        ("rbf", {"k": 15}, "k= does not apply to a Graph"),
        ("rbf", {"method": "lnp"}, "needs features"),
        ("lnp", {"method": "lgc"}, "needs a symmetric graph"),
    ],
)
def test_options_that_do_not_fit_a_graph(weights, options, message):
    with pytest.raises(ValueError, match=message):
        gbssl.propagate(gbssl.knn_graph(X, weights=weights), [0, -1, 1, -1], **options)


@pytest.mark.parametrize(
    ("value", "by_default", "without_marker"),
    [
        *((value, True, True) for value in (None, np.nan, pd.NA, pd.NaT, "", " ", b"", "nan")),
        *((value, True, False) for value in (-1, -1.0, np.int8(-1), "-1", " -1.0", b"-1")),
        *((value, False, False) for value in (0, False, "NA", "none", np.datetime64("2020"))),
    ],
    ids=repr,
)
def test_what_means_no_label(value, by_default, without_marker):
    assert is_unlabeled(value) is by_default
    assert is_unlabeled(value, marker=None) is without_marker
    assert is_unlabeled(value, spellings={"na"}) is (by_default or str(value) == "NA")


def test_errors_keep_their_fields_and_users_text_when_reworded_or_pickled():
    with pytest.raises(InputError) as caught:
        as_labels(["y {Y} unlabeled=", None], 2)
    error = pickle.loads(pickle.dumps(caught.value.worded(Y="Column 'a'")))
    assert str(error).startswith("Column 'a' has only one class, 'y {Y} unlabeled=', and")
    with pytest.raises(CellError) as caught:
        as_features(pd.DataFrame({"a": [0, 1], "b": [2, np.inf]}))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.row, error.column, error.args) == (1, 1, caught.value.args)
    assert str(error).startswith("X has infinity in row 1, column 1 ('b').")
