import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import zscore
from sklearn.datasets import load_digits

import gbssl

R = np.random.default_rng


def mixed(n=60):
    rng = R(0)
    return pd.DataFrame(
        {
            "metres": rng.normal(1.7, 0.1, n),
            "euros": rng.normal(40_000, 9_000, n).round(),
            "smoker": rng.integers(2, size=n),
            "colour": rng.choice(["red", "green", "blue"], n),
        }
    )


def reported(frame, **options):
    lines = []
    return gbssl.encode(frame, report=lines.append, **options), "\n".join(lines)


def test_numbers_are_standardised_and_flags_are_not():
    frame = mixed()
    before = frame.copy()
    expected = np.c_[
        2.5 * zscore(frame[["metres", "euros"]]), frame.smoker, pd.get_dummies(frame.colour)
    ]
    features = gbssl.encode(frame)
    assert features.dtype == np.float32
    np.testing.assert_allclose(features, expected.astype(float), atol=1e-5)
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: pl.DataFrame(frame.to_dict("list")),
        lambda frame: pl.from_pandas(frame).cast({"colour": pl.Categorical}),
        pa.table,
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.astype(str),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.astype({"colour": "category", "smoker": bool, "euros": "Sparse"}),
        lambda frame: frame.assign(metres=frame.metres * 1e200, euros=frame.euros + 1e9),
        lambda frame: frame.assign(colour=[f" {frame.colour[0].upper()}.", *frame.colour[1:]]),
        lambda frame: frame.assign(euros=[f"€{frame.euros[0]:,.2f}", *frame.euros[1:]]),
    ],
)
def test_the_same_table_in_another_form(convert):
    np.testing.assert_allclose(gbssl.encode(convert(mixed())), gbssl.encode(mixed()), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("customer_id", R(1).permutation(10**5)[:60]),
        ("sampleID", R(1).permutation(10**5)[:60]),
        ("Sample code number", R(1).permutation(10**5)[:60]),
        ("0", 10**6 + R(1).permutation(10**5)[:60]),
        ("anything", np.arange(60) + 5),
        ("anything", [f"{n * 7:04d}" for n in range(60)]),
        ("email", [f"p{n}@example.org" for n in range(60)]),
        ("constant", ["x"] * 60),
        ("empty", [None] * 60),
    ],
)
def test_columns_that_say_nothing_are_left_out(name, values):
    frame = mixed()
    frame.insert(0, name, values)
    features, report = reported(frame)
    np.testing.assert_array_equal(features, gbssl.encode(mixed()))
    assert report.splitlines()[-1].startswith("left out")
    assert report.endswith(name)


def test_a_first_column_of_distinct_prices_is_no_id():
    assert "standardised: euros, metres" in reported(mixed()[["euros", "metres"]])[1]


def test_a_repeating_id_is_a_category():
    assert gbssl.encode({"shop_id": [10, 20, 90] * 4}).tolist() == np.eye(3).tolist() * 4


@pytest.mark.parametrize(("flags", "spread"), [(0, 1), (1, 1), (2, 2.5), (9, 2.5)])
def test_numbers_weigh_more_beside_more_flags(flags, spread):
    frame = pd.DataFrame(R(0).integers(2, size=(50, flags))).assign(x=R(1).normal(size=50))
    assert gbssl.encode(frame)[:, -1].std() == pytest.approx(spread)


def test_gaps_lie_at_the_mean():
    with pytest.warns(UserWarning, match="'x' has 1 unreadable cell, such as 'about 4'"):
        features, report = reported({"x": ["1", "?", "5", "", "3", "about 4", "3", "3"]})
    assert features[[1, 3, 5], 0].tolist() == [0, 0, 0]
    assert np.flatnonzero(features[:, 1]).tolist() == [1, 3, 5]
    assert "3 gaps filled, 1 unreadable, such as 'about 4'" in report


def test_a_wild_value_does_not_flatten_the_rest():
    values = np.r_[R(0).normal(size=999), 999_999]
    assert gbssl.encode({"x": values})[:-1].std() > 0.9


def test_dates():
    days = pd.to_datetime(["2024-01-02", "2024-01-30", "2024-03-04"])
    for column in (days, days.date, *map(days.strftime, ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y"])):
        np.testing.assert_allclose(gbssl.encode({"d": column})[:, 0], zscore([0, 28, 62]), 1e-5)
    with pytest.warns(UserWarning, match="'d' is left out"):
        report = reported({"d": ["01/02/2024", "03/04/2024"], "x": [1, 5]})[1]
    assert "could have the day or the month first: d" in report


def test_many_categories_stay_narrow_and_apart():
    codes = R(0).integers(5000, size=50_000)
    features = gbssl.encode({"town": [f"t{code}" for code in codes]})
    assert features.shape[1] <= 64
    distances = cdist(features[:300], features[:300])
    np.testing.assert_array_equal(distances == 0, codes[:300, None] == codes[:300])
    assert np.median(distances) == pytest.approx(2**0.5, abs=0.1)


def test_pixels_keep_their_proportions():
    pixels = load_digits().data[:200]
    ratios = pdist(gbssl.encode(pd.DataFrame(pixels))) / pdist(pixels)
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-4)


def test_many_columns_in_different_units_are_standardised():
    values = R(0).normal(size=(200, 50)) * 10.0 ** R(1).integers(-3, 4, 50)
    np.testing.assert_allclose(gbssl.encode(pd.DataFrame(values)), zscore(values), atol=1e-4)


def test_counts_lose_their_depth():
    counts = R(0).poisson(R(1).lognormal(-1, 1.5, 300), (50, 300))
    features, report = reported(pd.DataFrame(np.r_[counts, 3 * counts]).add_prefix("ID"))
    assert report.startswith("counts")
    np.testing.assert_allclose(features[:50], features[50:], atol=1e-4)


@pytest.mark.parametrize(
    "topics",
    [("car engine wheel road fast", "ripe apple pear sweet tree"), ("车轮路快油", "果梨甜树熟")],
)
def test_texts_on_one_topic_lie_together(topics):
    rng, space = R(0), " " * (" " in topics[0])
    words = [topic.split() if space else list(topic) for topic in topics]
    texts = [space.join(rng.choice(words[row % 2], 8)) for row in range(40)]
    nearest = gbssl.knn(gbssl.encode({"note": texts}), 3)[0]
    assert (nearest % 2 == np.arange(40)[:, None] % 2).all()


def test_texts_on_many_topics_keep_their_words():
    texts = [" ".join(f"w{row // 2}x{word}" for word in range(6)) for row in range(1000)]
    features, report = reported({"note": texts})
    assert report == "text, 3,000 words: note"
    np.testing.assert_array_equal(gbssl.knn(features, 1)[0][:, 0], np.arange(1000) ^ 1)


def test_short_texts_must_be_named():
    frame = {"title": [f"{kind} model{n}" for n, kind in enumerate(["car", "pear"] * 20)]}
    with pytest.raises(ValueError, match=r"No column tells the rows apart: 'title'.*text="):
        gbssl.encode(frame)
    assert len(np.unique(gbssl.encode(frame, text="Title")[:, :2].toarray() > 0, axis=0)) == 2


def test_a_column_of_vectors():
    vectors = R(0).normal(size=(20, 5))
    ratios = pdist(gbssl.encode(pd.DataFrame({"v": list(vectors)}))) / pdist(vectors)
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-4)


def test_ignore():
    assert gbssl.encode(mixed(), ignore=["COLOUR", "smoker"]).shape == (60, 2)
    with pytest.raises(ValueError, match="Did you mean 'colour'"):
        gbssl.encode(mixed(), ignore="color")
    with pytest.raises(ValueError, match="needs a data frame"):
        gbssl.encode("table.csv")
