import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

import gbssl
from gbssl.encoding import tokenize

TOPICS = {
    "English": ("car engine wheel road fast", "ripe apple pear sweet tree"),
    "Hindi": ("कमरा किला माला पानी सोना", "कमर कील मेल पान सेना"),
    "Thai": ("รถยนต์ ถนน เครื่อง ล้อ น้ำมัน", "มะม่วง กล้วย หวาน ส้ม ผลไม้"),
    "Chinese": ("汽车 轮胎 道路 快速 石油", "苹果 梨子 甜味 树木 成熟"),
    "Japanese": ("パス ピン プロ ペン ポスト", "バス ビン ブロ ベン ボスト"),
    "Vietnamese": ("bán má tôi dưa cá", "bàn mà tối dừa cà"),
    "emoji": ("🚗 🛞 🛣️ ⛽ 🇩🇪", "🍎 🍐 🌳 🍯 🇩🇰"),
    "letters": ("a b c d e", "f g h i j"),
}
TRUTH = np.arange(120) % 2
Y = np.where(np.arange(120) < 4, TRUTH, -1)


def texts_in(language, seed=0):
    rng, words = np.random.default_rng(seed), [topic.split() for topic in TOPICS[language]]
    space = "" if language in ("Thai", "Chinese", "Japanese", "emoji") else " "
    return [space.join(rng.choice(words[topic], 9)) for topic in TRUTH]


@pytest.mark.parametrize("language", TOPICS)
def test_every_script_works_as_english_does(language):
    texts, new = texts_in(language), texts_in(language, seed=1)
    result = gbssl.propagate(texts, Y)
    np.testing.assert_array_equal(result.labels, TRUTH)
    decomposed = [unicodedata.normalize("NFD", text.upper()) for text in new]
    np.testing.assert_array_equal(result.predict(decomposed), TRUTH)
    assert {row % 2 for row, _ in gbssl.lsi(texts, 2).search(new[1], 30)} == {1}
    in_a_table = gbssl.Encoder().fit({"note": texts, "x": np.cos(np.arange(120))})
    assert "words: note" in str(in_a_table)


def test_meaning_is_not_stripped():
    assert tokenize("Vitamin C: fire the bill") == ["vitamin", "c", "fire", "the", "bill"]
    assert tokenize("कमरा, कमर। bán bàn") == ["कमरा", "कमर", "bán", "bàn"]
    assert tokenize("ﾊﾟｽ STRASSE ﬁn co\N{SOFT HYPHEN}op") == tokenize("パス Straße fin coop")
    assert tokenize("ok👍🏽!") == ["ok", "👍"]


@given(st.text(), st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]))
def test_tokens_do_not_depend_on_the_normal_form(text, form):
    assert tokenize(unicodedata.normalize(form, text)) == tokenize(text)


@given(st.text(st.characters(codec="ascii")))
def test_the_quick_way_for_ascii_is_the_same(text):
    assert tokenize(f"{text} é") == [*tokenize(text), "é"]


def test_the_weights():
    texts = ["red cars red", "red car", "a blue car", "a cars", "unique"]
    parts = []
    for options in {"token_pattern": r"\w+"}, {"analyzer": "char_wb", "ngram_range": (4, 4)}:
        counts = CountVectorizer(min_df=2, **options).fit_transform(texts).toarray()
        idf = 1 + np.log(6 / (1 + (counts > 0).sum(axis=0)))
        parts.append(normalize(np.sqrt((counts > 0) * (1 + np.log(counts.clip(1))) * idf)))
    expected = normalize(np.hstack(parts))
    np.testing.assert_allclose(gbssl.encode(texts).toarray(), expected, atol=1e-6)
    points = gbssl.knn_graph(texts, 2).space.points  # the graph does not weigh them again
    np.testing.assert_allclose(points.values.toarray()[:, :-1], expected, atol=1e-6)


@pytest.mark.parametrize(
    "wrap",
    [
        *(tuple, np.array, pd.Series, pl.Series, pa.array),
        lambda texts: pa.chunked_array([texts[:7], texts[7:]]),
        lambda texts: pd.Series(texts, dtype="category"),
        lambda texts: pd.DataFrame({"note": texts}),
        lambda texts: pd.Series([text.split() for text in texts]),
        lambda texts: [texts[0].split() + ["!"], *map(str.split, texts[1:])],  # noqa: RUF005
    ],
)
def test_texts_in_any_container(wrap):
    texts = texts_in("English")
    expected, result = gbssl.propagate(texts, Y), gbssl.propagate(wrap(texts), Y)
    np.testing.assert_allclose(result.proba, expected.proba, atol=1e-6)
    for new in wrap(texts), texts:
        np.testing.assert_array_equal(result.predict(new), TRUTH)


def test_rows_with_nothing_to_go_on(backend):
    texts = [*texts_in("English")[:116], "", None, "?!", "Überweisung"]
    with pytest.warns(UserWarning, match="4 "):
        result = gbssl.propagate(texts, Y, backend=backend)
    assert result.labels.tolist() == [*TRUTH[:116], -1, -1, -1, -1]
    assert np.flatnonzero(result.graph.space.features.blank).tolist() == [116, 117, 118, 119]
    assert result.predict(["", "zzz", "apples", None]).tolist() == [-1, -1, 1, -1]
    assert result.predict([None]).tolist() == [-1]
    with pytest.raises(ValueError, match=r"\[text\]"):
        result.predict("ripe apple")


def test_text_beside_other_columns_keeps_its_rare_words():
    rng, truth = np.random.default_rng(0), np.arange(1500) % 150
    texts = [" ".join(f"{topic}w{word}{topic}" for word in rng.choice(6, 5)) for topic in truth]
    frame = pd.DataFrame({"note": texts, "x": rng.normal(size=1500)})
    frame["channel"] = rng.choice(["mail", "phone", "chat"], 1500)
    result = gbssl.propagate(frame, np.where(np.arange(1500) < 300, truth, -1))
    assert (result.labels == truth).mean() > 0.95


@pytest.mark.filterwarnings("ignore:.*no path to a labelled row")
def test_queries_are_labelled_and_new_ones_as_well(data_folder):
    queries = pd.read_csv(data_folder / "texts" / "clinc150.csv.xz").query("label != 'oos'")
    old, new = queries[:9000], queries[9000:12000]
    y = old.label.where(old.groupby("label").cumcount() < 5)
    result = gbssl.propagate(old.text, y)
    accuracy = (result.labels == old.label)[y.isna()].mean()
    assert accuracy > 0.72
    assert (result.predict(new.text) == new.label).mean() > accuracy - 0.03
