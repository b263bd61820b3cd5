"""Texts as TF-IDF of their words and of the words' character 4-grams."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np

from gbssl._support import stored
from gbssl.backends import HOST, Sparse
from gbssl.encoding.tokens import Document, count_all, count_known, tokenize

_GRAM = 4
_LONG_TEXT = 150  # distinct words; such texts share enough of them, and 4-grams slow the search


@stored("vocabulary", idf="t")
@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The terms that two texts share. One that is used t times weighs sqrt((1 + log t) * idf).

    With the root, a shared term adds its TF-IDF to the product of two rows, and not its square.
    """

    terms: tuple[str, ...]
    idf: np.ndarray
    """1 + log((1 + texts) / (1 + texts with the term))"""

    @classmethod
    def fit(cls, counts: Sparse, terms: list[str]) -> Self:
        uses = np.bincount(counts.indices, minlength=len(terms))
        shared = np.flatnonzero(uses > 1)
        idf = 1 + np.log((1 + counts.shape[0]) / (1 + uses[shared]))
        return cls(tuple(terms[place] for place in shared), idf.astype(np.float32))

    def check(self) -> None:
        if not len(self._columns) == len(self.terms) == len(self.idf):
            raise ValueError("impossible terms")

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {term: column for column, term in enumerate(self.terms)}

    def weigh(self, word_counts: Sparse, terms_of_words: list[list[str]]) -> Sparse:
        counts = (word_counts @ count_known(terms_of_words, self._columns)).sorted_indices()
        weights = np.sqrt((1 + np.log(counts.data)) * self.idf[counts.indices])
        return _with_length(HOST.with_data(counts, weights), 1.0)


@stored("terms")
@dataclass(frozen=True, eq=False)
class Terms:
    """Words and 4-grams weigh the same. The 4-grams link misspelt and inflected words."""

    words: Vocabulary
    grams: Vocabulary
    gram_length: int = _GRAM

    @classmethod
    def fit(cls, counts: Sparse, words: list[str]) -> Self:
        is_short = counts.nnz <= _LONG_TEXT * np.count_nonzero(np.diff(counts.indptr))
        spelling, grams = count_all(_grams(word, _GRAM) if is_short else [] for word in words)
        return cls(Vocabulary.fit(counts, words), Vocabulary.fit(counts @ spelling, grams))

    @property
    def width(self) -> int:
        return len(self.words.terms) + len(self.grams.terms)

    def weigh(self, counts: Sparse, words: list[str], length: float) -> Sparse:
        """Rows of this length; empty where a text has no known term."""
        parts = [self.words.weigh(counts, [[word] for word in words])]
        if self.grams.terms:
            parts.append(
                self.grams.weigh(counts, [_grams(word, self.gram_length) for word in words])
            )
        return _with_length(HOST.sparse.hstack(parts, format="csr"), length)

    def familiarity(self, counts: Sparse, words: list[str]) -> np.ndarray:
        """The share of each text's words that are known. An unknown one counts by its 4-grams."""
        known_words, known_grams = self.words._columns, self.grams._columns

        def share(word: str) -> float:
            grams = _grams(word, self.gram_length)
            return sum(gram in known_grams for gram in grams) / len(grams)

        shares = np.array([word in known_words or share(word) for word in words], np.float32)
        return counts @ shares / np.maximum(counts @ np.ones_like(shares), 1)


def joined_tokens(columns: Iterable[Iterable[Document]]) -> Iterator[list[str]]:
    """The tokens of each row, from all its columns of text."""
    return ([*chain(*map(tokenize, row))] for row in zip(*columns, strict=True))


def _grams(word: str, length: int) -> list[str]:
    padded = f" {word} "
    return [padded[start : start + length] for start in range(max(len(padded) - length, 0) + 1)]


def _with_length(rows: Sparse, length: float) -> Sparse:
    norms = HOST.per_entry(rows, np.sqrt(HOST.squared_norms(rows)))
    return HOST.with_data(rows, (rows.data * (length / norms)).astype(np.float32))
