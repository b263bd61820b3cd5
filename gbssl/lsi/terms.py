"""From texts or counts to the weighted document-term matrix, through scikit-learn."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from gbssl._support import check_choice, needs_extra, refuse_options
from gbssl.backends import HOST, Array, to_host
from gbssl.inputs import Features, as_features


class Terms:
    """The words and their weights, learnt from the first documents that pass through."""

    def __init__(
        self, weighting: str, words: Iterable[str] | None, stop_words: str | Iterable[str] | None
    ) -> None:
        check_choice("weighting", weighting, ("tfidf", "counts"))
        with needs_extra("sklearn"):
            from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
        if isinstance(stop_words, str):
            check_choice("stop_words", stop_words, ("english",))
        elif stop_words is not None:
            stop_words = [str(word).lower() for word in stop_words]
        self._counter = CountVectorizer(stop_words=stop_words, dtype=np.float32)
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
        lowered = [word.lower() for word in self.words]
        ignores_case = len(set(lowered)) == len(lowered)
        self._counter.set_params(
            vocabulary=lowered if ignores_case else self.words,
            lowercase=ignores_case,
            token_pattern=r"\w+",
        )

    def learn(self, documents: Any) -> Array:
        """The weighted host matrix of the documents that define the index."""
        if isinstance(given := _texts_or_counts(documents), Features):
            refuse_options("to a matrix of counts", stop_words=self._counter.stop_words)
            if self.words is None and given.columns:
                self._name_columns(given.columns)
            if self.words is not None and len(self.words) != given.shape[1]:
                raise ValueError(
                    f"There are {len(self.words):,} words for {given.shape[1]:,} columns of "
                    "counts. Documents are rows, and words are columns."
                )
            counts = _host_counts(given)
        else:
            counts = self._counter.fit_transform(given)
            self.words = self.words or tuple(self._counter.get_feature_names_out())
        self._width = counts.shape[1]
        return self._tfidf.fit_transform(counts) if self._tfidf else counts

    def weigh(self, documents: Any) -> Array:
        """The weighted host matrix of further documents. Unknown words are left out."""
        if isinstance(given := _texts_or_counts(documents), Features):
            given.check_matches(self._width, self.words)
            counts = _host_counts(given)
        else:
            self.require_words()
            counts = self._counter.transform(given)
        return self._tfidf.transform(counts) if self._tfidf else counts

    def require_words(self) -> tuple[str, ...]:
        if self.words is None:
            raise ValueError("The columns of this index have no names. Pass words= to lsi.")
        return self.words

    def column(self, word: str) -> int:
        words = self.require_words()
        if self._counter.lowercase:
            words, word = tuple(known.lower() for known in words), str(word).lower()
        if word not in words:
            raise ValueError(f"The word {word!r} is not in the index.")
        return words.index(word)


def _texts_or_counts(documents: Any) -> list[str] | Features:
    if isinstance(documents, str | bytes | Mapping | Set) or not isinstance(documents, Iterable):
        raise ValueError(
            "documents must be a list of texts or a matrix of counts; "
            f"got a single {type(documents).__name__}."
        )
    if len(getattr(documents, "shape", ())) < 2:
        documents = list(documents)
        if any(isinstance(document, str | bytes) for document in documents):
            for position, document in enumerate(documents):
                if not isinstance(document, str):
                    raise ValueError(f"Document {position} is not text: {document!r:.60}.")
            return documents
    return as_features(documents, name="documents")


def _host_counts(given: Features) -> Array:
    counts = HOST.sparse.csr_array(to_host(given.values), dtype=given.dtype)
    if counts.nnz and counts.data.min() < 0:
        row = HOST.entry_rows(counts)[(counts.data < 0).argmax()]
        raise ValueError(f"Counts cannot be negative, as one is in document {row}.")
    return counts
