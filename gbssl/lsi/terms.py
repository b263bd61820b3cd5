"""From texts, tokens or counts to the weighted document-term matrix."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfTransformer

from gbssl._support import check_choice, refuse_options
from gbssl.backends import HOST, Array, to_host
from gbssl.encoding import Document, caseless, count_all, count_known, tokenize
from gbssl.inputs import Features, as_array, as_features, cells_of


class Terms:
    """The words and their weights, learnt from the first documents that pass through."""

    def __init__(
        self, weighting: str, words: Iterable[str] | None, stop_words: str | Iterable[str] | None
    ) -> None:
        check_choice("weighting", weighting, ("tfidf", "counts"))
        if isinstance(stop_words, str):
            check_choice("stop_words", stop_words, ("english",))
            stop_words = ENGLISH_STOP_WORDS
        self._stop_words = None if stop_words is None else {caseless(str(w)) for w in stop_words}
        self._tfidf = TfidfTransformer() if weighting == "tfidf" else None
        self.words: tuple[str, ...] | None = None
        if words is not None:
            refuse_options("when the words are given", stop_words=stop_words)
            self._name_columns(words)

    def _name_columns(self, words: Iterable[str]) -> None:
        if isinstance(words, Mapping):  # word -> column, as scikit-learn keeps it
            words = sorted(words, key=words.__getitem__)
        elif isinstance(words, str | Set):
            raise ValueError("words must be a list, with one word for each column, in order.")
        self.words = tuple(map(str, words))
        if repeated := [word for word, times in Counter(self.words).items() if times > 1]:
            raise ValueError(f"The word {repeated[0]!r} names more than one column.")
        self._keeps_case = len(set(map(caseless, self.words))) < len(self.words)
        self._columns = {self._key(word): column for column, word in enumerate(self.words)}

    def _key(self, word: str) -> str:
        return word if self._keeps_case else caseless(word)

    def _count(self, documents: list[Document]) -> Array:
        self.require_words()
        tokens = (tokenize(document, self._keeps_case) for document in documents)
        return count_known(tokens, self._columns)

    def learn(self, documents: Any) -> Array:
        """The weighted host matrix of the documents that define the index."""
        if isinstance(given := _texts_or_counts(documents), Features):
            refuse_options("to a matrix of counts", stop_words=self._stop_words)
            if self.words is None and given.columns:
                self._name_columns(given.columns)
            if self.words is not None and len(self.words) != given.shape[1]:
                raise ValueError(
                    f"There are {len(self.words):,} words for {given.shape[1]:,} columns of "
                    "counts. Documents are rows, and words are columns."
                )
            counts = _host_counts(given)
        elif self.words is None:
            skipped = self._stop_words or ()
            counts, words = count_all((t for t in tokenize(d) if t not in skipped) for d in given)
            if not words:
                raise ValueError("The documents have an empty vocabulary: no word is in any.")
            self._name_columns(words)
        else:
            counts = self._count(given)
        self._width = counts.shape[1]
        return self._tfidf.fit_transform(counts) if self._tfidf else counts

    def weigh(self, documents: Any) -> Array:
        """The weighted host matrix of further documents. Unknown words are left out."""
        if isinstance(given := _texts_or_counts(documents), Features):
            given.check_matches(self._width, self.words)
            counts = _host_counts(given)
        else:
            counts = self._count(given)
        return self._tfidf.transform(counts) if self._tfidf else counts

    def weigh_one(self, query: Any) -> Array:
        if not _is_document(query):
            query = as_array(query)
            if query.dtype.kind not in "biuf":
                raise ValueError("The query must be one text, its tokens, or one row of counts.")
            return self.weigh(query.reshape(1, -1))
        return self.weigh([query])

    def require_words(self) -> tuple[str, ...]:
        if self.words is None:
            raise ValueError("The columns of this index have no names. Pass words= to lsi.")
        return self.words

    def column(self, word: str) -> int:
        self.require_words()
        if (key := self._key(str(word))) not in self._columns:
            raise ValueError(f"The word {word!r} is not in the index.")
        return self._columns[key]


def _is_document(value: Any) -> bool:
    """A text, or a list of tokens."""
    is_list = isinstance(value, list | tuple | np.ndarray)
    return isinstance(value, str) or (is_list and all(isinstance(token, str) for token in value))


def _texts_or_counts(documents: Any) -> list[Document] | Features:
    if isinstance(documents, str | bytes | Mapping | Set) or not isinstance(documents, Iterable):
        raise ValueError(
            "documents must be a list of texts or a matrix of counts; "
            f"got a single {type(documents).__name__}."
        )
    if len(getattr(documents, "shape", ())) < 2:
        documents = cells_of(documents)
        if any(isinstance(document, bytes) or _is_document(document) for document in documents):
            for position, document in enumerate(documents):
                if not _is_document(document):
                    raise ValueError(f"Document {position} is not text: {document!r:.60}.")
            return documents
    return as_features(documents, name="documents")


def _host_counts(given: Features) -> Array:
    counts = HOST.sparse.csr_array(to_host(given.values), dtype=given.dtype)
    if counts.nnz and counts.data.min() < 0:
        row = HOST.entry_rows(counts)[(counts.data < 0).argmax()]
        raise ValueError(f"Counts cannot be negative, as one is in document {row}.")
    return counts
