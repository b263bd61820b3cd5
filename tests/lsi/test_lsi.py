"""Latent semantic indexing, on the nine book titles of Wang and Zhu."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from gbssl import lsi

TITLES_OF = {
    "book": "34",
    "dads": "69",
    "dummies": "28",
    "estate": "79",
    "guide": "16",
    "investing": "123456789",
    "market": "13",
    "real": "79",
    "rich": "669",
    "stock": "138",
    "value": "45",
}
WORDS = list(TITLES_OF)
COUNTS = np.array([[titles.count(title) for titles in TITLES_OF.values()] for title in "123456789"])
TEXTS = [", ".join(np.repeat(WORDS, row)).title() for row in COUNTS]
INPUTS = pytest.mark.parametrize(
    ("documents", "words"),
    [
        (TEXTS, None),
        (pd.Series(TEXTS, index=range(9, 0, -1)), None),
        ([text + " and other words" for text in TEXTS], WORDS),
        (COUNTS, WORDS),
        (sp.coo_matrix(COUNTS), {word: WORDS.index(word) for word in reversed(WORDS)}),
        (pd.DataFrame(COUNTS, columns=WORDS), None),
    ],
)


@pytest.fixture
def index(backend):
    return pickle.loads(pickle.dumps(lsi(TEXTS, 3, weighting="counts", backend=backend)))


@INPUTS
def test_the_papers_figures(documents, words, backend):
    index = lsi(documents, 3, weighting="counts", words=words, backend=backend)
    assert index.words == tuple(WORDS)
    assert_allclose(index.singular_values, [3.91, 2.61, 2.00], atol=0.005)
    assert_allclose(index.components[0, [0, 5, 8]], [0.15, 0.74, 0.36], atol=0.005)
    U, s, Vt = np.linalg.svd(COUNTS)
    assert_allclose(np.abs(index.scores), np.abs(U[:, :3] * s[:3]), atol=1e-5)
    assert_allclose(np.abs(index.word_vectors), np.abs(Vt[:3].T * s[:3]), atol=1e-5)
    assert index.energy == pytest.approx((s[:3] ** 2).sum() / (COUNTS**2).sum())


@INPUTS
def test_tfidf_is_the_default(documents, words, backend):
    weighted = COUNTS * (1 + np.log(10 / (1 + (COUNTS > 0).sum(axis=0))))
    weighted /= np.linalg.norm(weighted, axis=1, keepdims=True)
    index = lsi(documents, 3, words=words, backend=backend)
    assert_allclose(index.singular_values, np.linalg.svd(weighted)[1][:3], rtol=1e-5)
    for same in iter(TEXTS), COUNTS:
        assert_allclose(index.transform(same), weighted @ index.components.T, atol=1e-6)


def test_similar_words_and_synonyms(index):
    assert index.similar_words("Stock", 1)[0][0] == "market"
    assert index.similar_words("real", 1) == [("estate", pytest.approx(1))]
    groups = index.synonyms(4)
    assert sorted(word for group in groups for word in group) == WORDS
    assert {"real", "estate"} in map(set, groups)
    assert any({"stock", "market"} <= set(group) for group in groups)


def test_search_ranks_by_cosine(index):
    query = index.components[:, WORDS.index("market")]
    cosines = index.scores @ query / np.linalg.norm(index.scores, axis=1) / np.linalg.norm(query)
    for form in "The MARKET!", np.eye(11)[6], [0] * 6 + [1] + [0] * 4:
        found, values = zip(*index.search(form, 99), strict=True)
        assert list(found) == np.argsort(-cosines).tolist()
        assert_allclose(values, np.sort(cosines)[::-1], atol=1e-6)
    assert 7 in found[:3]  # about stock, without the word "market"


def test_folding_in_makes_new_documents_searchable(index):
    larger = index.fold_in(["", "rich estate"])
    assert (len(index.scores), len(larger.scores)) == (9, 11)
    found = larger.search("estate rich", 11)
    assert found[0] == (10, pytest.approx(1))
    assert dict(found)[9] == 0


def test_stop_words_and_named_columns_ignore_case(backend):
    assert "rich" not in lsi(TEXTS, 2, stop_words=["Rich"], backend=backend).words
    index = lsi(COUNTS, 3, words=[word.upper() for word in WORDS], backend=backend)
    assert index.similar_words("real", 1)[0][0] == "ESTATE"
    assert dict(index.search("real estate", 2)).keys() == {6, 8}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lsi("one text", 1), "got a single str"),
        (lambda: lsi(["a text", None], 1), "Document 1 is not text: None"),
        (lambda: lsi([], 1), "empty"),
        (lambda: lsi(["", "?"], 1), "empty vocabulary"),
        (lambda: lsi(TEXTS, 10), "9 documents with 11 words"),
        (lambda: lsi(TEXTS, 1, weighting="bm25"), "weighting must be one of"),
        (lambda: lsi(COUNTS.T, 1, words=WORDS), "Documents are rows"),
        (lambda: lsi(COUNTS, 1, words=["same"] * 11), "more than one column"),
        (lambda: lsi(COUNTS, 1, stop_words="english"), "does not apply"),
        (lambda: lsi([[1, 0], [0, -1]], 1), "negative, as one is in document 1"),
        (lambda: lsi(COUNTS, 1).search("stock"), "Pass words="),
        (lambda: lsi(COUNTS, 1).transform(COUNTS.T), "9 columns; expected 11"),
        (lambda: lsi(TEXTS, 1).search("zebra"), "none of the words"),
        (lambda: lsi(TEXTS, 1).search([["stock"], ["market"]]), "one text"),
        (lambda: lsi(TEXTS, 1).similar_words("zebra"), "'zebra' is not in the index"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_users_own_tokens(backend):
    index = lsi([["New York", "oil"], ["apple"], []], 2, backend=backend)
    assert index.words == ("apple", "new york", "oil")
    assert index.search(["new york"], 1) == [(0, pytest.approx(1))]


def test_a_query_outside_the_dimensions(backend):
    index = lsi([*TEXTS, "zebra quagga"], 1, backend=backend)
    with pytest.raises(ValueError, match=r"outside its 1 dimensions.*larger k"):
        index.search("zebra quagga")
    with pytest.raises(ValueError, match="larger k"):
        index.similar_words("zebra")
