"""Numbers, dates and vectors, as people write them."""

import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from scipy.stats import zscore

import gbssl

VALUES = np.random.default_rng(0).normal(0, 900, 200).round(2)
DAYS = pd.Timestamp("2019-11-20") + pd.to_timedelta(
    np.random.default_rng(0).permutation(900)[:200], "D"
)


def swapped(text):
    return text.translate(str.maketrans(".,", ",."))


@pytest.mark.parametrize(
    "write",
    [
        lambda v: f"({-v:.2f})" if v < 0 else f"{v:.2f}",
        lambda v: f"{-v:.2f}-" if v < 0 else f"{v:.2f}",
        lambda v: f"$({-v:,.2f})" if v < 0 else f" ${v:,.2f} ",
        lambda v: f"({-v:,.2f} ₩)" if v < 0 else f"{v:,.2f} ₩",
        lambda v: swapped(f"R$ {v:,.2f}"),
        lambda v: swapped(f"{abs(v):,.2f}") + "-" * int(v < 0),
        lambda v: f"{v} kg",
        lambda v: f"{v}°C",
        lambda v: f"{v} m²",
        lambda v: f"CHF {v:,}".replace(",", "'"),
        lambda v: f"{v}".replace("-", "\N{MINUS SIGN}"),
        lambda v: f"{v}".translate(str.maketrans("0123456789", "०१२३४५६७८९")),
    ],
)
def test_numbers(write):
    encoder = gbssl.Encoder().fit({"x": list(map(write, VALUES))})
    for cells in VALUES[:5], list(map(write, VALUES[:5])):
        np.testing.assert_allclose(encoder.transform({"x": cells})[:, 0], zscore(VALUES)[:5], 1e-5)


@pytest.mark.parametrize(
    ("sentinel", "values"), [(-9999, VALUES / 9), (-999, abs(VALUES) * 50), (99999, VALUES)]
)
@pytest.mark.parametrize("kind", [float, str])
def test_a_row_of_nines_is_a_gap(sentinel, values, kind):
    is_gap = np.arange(200) % 10 == 0
    encoder = gbssl.Encoder().fit(table := {"x": np.where(is_gap, sentinel, values).astype(kind)})
    plain = gbssl.encode({"x": np.where(is_gap, np.nan, values)})
    np.testing.assert_allclose(encoder.transform(table), plain, atol=1e-6)
    assert f"20 gaps filled, {sentinel} among them" in str(encoder)


def test_a_price_of_999_is_a_price():
    prices = np.tile([199.0, 349, 599, 799, 999], 10)
    np.testing.assert_allclose(gbssl.encode({"x": prices})[:, 0], zscore(prices), 1e-5)


def test_wild_values_keep_their_order():
    values = np.r_[np.sort(np.unique(VALUES)), 1e4, 1e6, 1e12]
    assert (np.diff(gbssl.encode({"x": values})[:, 0]) > 0).all()


def test_cells_that_do_not_parse_are_no_id():
    cells = [f"about {v}" if row % 3 == 0 else str(v) for row, v in enumerate(VALUES)]
    table = {"x": cells, "size": [f"{row} 3/4" for row in range(200)]}
    with (
        pytest.warns(UserWarning, match="'x' has 67 unreadable cells, such as 'about"),
        pytest.warns(UserWarning, match="'size' is left out"),
    ):
        summary = str(gbssl.Encoder().fit(table))
    assert "standardised: x" in summary
    assert "'0 3/4' are no numbers or dates: size" in summary


@pytest.mark.parametrize(
    "layout",
    [
        *("%m/%d/%y", "%d/%m/%y", "%d-%b-%y", "%d.%m.%Y", "%Y/%m/%d", "%b %d, %Y", "%d %B %Y"),
        *("%A, %B %d, %Y", "%d%b%Y", "%m/%d/%Y %I:%M %p", "%Y-%m-%dT%H:%M:%S+02:00"),
    ],
)
def test_dates(layout):
    encoder = gbssl.Encoder().fit({"day": DAYS.strftime(layout)})
    expected = zscore((DAYS - DAYS[0]).days)
    assert str(encoder) == "dates, standardised: day"
    early = DAYS.day <= 12  # by themselves, these could have the day or the month first
    for cells in DAYS[early].strftime(layout), DAYS[early], DAYS[early].date:
        features = encoder.transform({"day": cells})
        np.testing.assert_allclose(features[:, 0], expected[early], atol=1e-3)


def test_dates_in_several_layouts_and_times_of_day():
    layouts = ["%d/%m/%Y", "%Y-%m-%d", "%d-%b-%y"]
    cells = [day.strftime(layouts[row % 3]) for row, day in enumerate(DAYS)]
    np.testing.assert_allclose(gbssl.encode({"d": cells}), gbssl.encode({"d": DAYS}), atol=1e-6)
    times = gbssl.encode({"t": ["12:30 AM", "9:15", "1:00 pm", "23:59:30"]})
    np.testing.assert_allclose(times[:, 0], zscore([30, 555, 780, 1439.5]), 1e-5)


@pytest.mark.parametrize(
    "write",
    [
        lambda v: json.dumps(v.tolist()),
        str,
        lambda v: str(tuple(v.tolist())),
        lambda v: " ".join(map(str, v)),
        lambda v: "{" + ",".join(map(str, v)) + "}",
    ],
)
def test_vectors_as_text(write):
    vectors = np.random.default_rng(0).normal(size=(30, 24)) * 1e-3
    np.testing.assert_allclose(gbssl.encode({"v": list(map(write, vectors))}), vectors, atol=1e-8)


def test_new_cells_that_cannot_be_read_are_reported():
    encoder = gbssl.Encoder().fit({"x": VALUES, "day": DAYS, "v": list(np.c_[VALUES, -VALUES])})
    with pytest.warns(UserWarning, match="unreadable") as caught:
        encoder.transform({"x": ["ten"], "day": ["2020-13-45"], "v": ["[1, 2, 3]"]})
    assert [str(warning.message).split("'")[1] for warning in caught] == ["x", "day", "v"]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_column_that_is_constant_but_for_rounding(dtype, backend):
    shares = np.random.default_rng(0).dirichlet(np.ones(9), 300).astype(dtype)
    totals = shares.sum(axis=1)
    assert np.ptp(totals) > 0
    np.testing.assert_array_equal(
        gbssl.encode({"a": shares[:, 0], "total": totals}), gbssl.encode({"a": shares[:, 0]})
    )
    model = gbssl.pca(np.c_[shares[:, 0], totals], 1, standardize=True, backend=backend)
    assert model.energy == pytest.approx(1)


def test_a_saved_index_is_left_out(tmp_path):
    frame = pd.DataFrame({"a": VALUES, "b": VALUES[::-1]}).sample(60, random_state=0)
    frame.to_parquet(tmp_path / "sample.parquet")
    table = pq.read_table(tmp_path / "sample.parquet")
    assert table.column_names[-1] == "__index_level_0__"
    np.testing.assert_array_equal(gbssl.encode(table), gbssl.encode(frame))
    frame.to_csv(tmp_path / "sample.csv")
    np.testing.assert_array_equal(
        gbssl.encode(pd.read_csv(tmp_path / "sample.csv")), gbssl.encode(frame)
    )
    graph = gbssl.knn_graph(table)
    assert graph.left_out == {"__index_level_0__": "a saved index"}
    assert (graph.weights != gbssl.knn_graph(frame).weights).nnz == 0
