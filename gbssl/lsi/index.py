"""Words and documents in one space."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gbssl._api import svd
from gbssl._support import check_count
from gbssl.backends import Array, backend_of, choose_backend, move, to_host
from gbssl.decomposition import default_tol, kmeans, nearest_centres
lazy from gbssl.lsi.terms import Terms

type LazyTerms = Terms  # a dataclass evaluates its fields' types, which would load scikit-learn


@dataclass(frozen=True, eq=False, repr=False)
class LSI:
    """A latent semantic index of n documents and d words, in k dimensions."""

    scores: Array
    """(n, k): the document vectors, `U * s`."""
    components: Array
    """(k, d), orthonormal: `Vt`."""
    singular_values: Array
    """(k,)"""
    energy: float
    """The share of the weighted matrix's sum of squares that the k dimensions keep."""
    _terms: LazyTerms

    def __repr__(self) -> str:
        (n, k), d = self.scores.shape, self.components.shape[1]
        return f"<LSI: {n:,} documents and {d:,} words in {k} dimensions>"

    @property
    def words(self) -> tuple[str, ...] | None:
        """The word of each column; None for counts that came without names."""
        return self._terms.words

    @property
    def word_vectors(self) -> Array:
        """(d, k): `V * s`."""
        return self.components.T * self.singular_values

    @property
    def explained_variance(self) -> Array:
        """(k,): the variance of each column of the scores. No mean was taken out to find them."""
        return self.scores.var(axis=0, ddof=int(len(self.scores) > 1))

    def transform(self, documents: Any) -> Array:
        """The vectors (m, k) of m new texts or rows of counts."""
        return move(self._vectors(documents), backend_of(documents))

    def _vectors(self, documents: Any) -> Array:
        return self._project(self._terms.weigh(documents))

    def _project(self, weighted: Array) -> Array:
        weighted = weighted.astype(self.components.dtype)
        return move(weighted, backend_of(self.components)) @ self.components.T

    def fold_in(self, documents: Any) -> Self:
        """A new index with more documents at its end, in the same dimensions and words."""
        scores = [self.scores, self._vectors(documents)]
        return replace(self, scores=backend_of(self.scores).xp.concatenate(scores))

    def search(self, query: Any, m: int = 10) -> list[tuple[int, float]]:
        """The `m` documents nearest to a text, its tokens or its (d,) counts: (number, cosine)."""
        counted = self._terms.weigh_one(query)
        if not counted.nnz:
            raise ValueError("The query has none of the words that the index knows.")
        vector = self._project(counted)[0]
        if not _inverse_norms(backend_of(vector).xp.concatenate([self.scores, vector[None]]))[-1]:
            raise ValueError(
                f"The index knows the query's words, but they lie outside its {len(vector)} "
                "dimensions. Build it with a larger k."
            )
        return _nearest(self.scores, vector, check_count("m", m))

    def similar_words(self, word: str, m: int = 10) -> list[tuple[str, float]]:
        """The `m` other words that are used most like `word`: (word, cosine) pairs."""
        column, words = self._terms.column(word), self._terms.require_words()
        if not _inverse_norms(vectors := self.word_vectors)[column]:
            raise ValueError(
                f"The word {word!r} lies outside the index's dimensions. Build it with a larger k."
            )
        found = _nearest(vectors, vectors[column], check_count("m", m) + 1)
        return [(words[other], cosine) for other, cosine in found if other != column][:m]

    def synonyms(self, groups: int, *, seed: int | None = 0) -> list[list[str]]:
        """All words, in at most this many groups of like use, by k-means on their directions.

        Weightier words come first in a group, and their groups first in the list.
        """
        words, vectors = self._terms.require_words(), self.word_vectors
        backend = backend_of(vectors)
        groups, rng = min(check_count("groups", groups), len(words)), np.random.default_rng(seed)
        directions = backend.xp.ascontiguousarray(vectors * _inverse_norms(vectors)[:, None])

        def attempt() -> tuple[float, np.ndarray]:
            centres = kmeans(directions, groups, rng, rounds=12)
            assignments = nearest_centres(directions, centres)
            return float(((directions - centres[assignments]) ** 2).sum()), to_host(assignments)

        with backend.session():
            attempts = min(1 + 10**8 // (directions.size * groups), 32)
            _, assignments = min((attempt() for _ in range(attempts)), key=lambda fit: fit[0])
        members: dict[int, list[str]] = {}
        for column in np.argsort(-to_host(backend.row_dots(vectors, vectors)), kind="stable"):
            members.setdefault(assignments[column], []).append(words[column])
        return list(members.values())


def _inverse_norms(vectors: Array) -> Array:
    """Zero for a vector that is only the decomposition's error, and so points nowhere."""
    backend = backend_of(vectors)
    lengths = backend.xp.sqrt(backend.row_dots(vectors, vectors))
    real = lengths > default_tol(vectors.dtype) * lengths.max()
    return real / backend.xp.where(real, lengths, 1)


def _nearest(vectors: Array, target: Array, m: int) -> list[tuple[int, float]]:
    inverses = _inverse_norms(backend_of(vectors).xp.concatenate([vectors, target[None]]))
    cosines = to_host(vectors @ target * inverses[:-1] * inverses[-1]).clip(-1, 1)
    return [(int(row), float(cosines[row])) for row in np.argsort(-cosines, kind="stable")[:m]]


def lsi(
    documents: Any,
    k: int,
    *,
    weighting: str = "tfidf",
    words: Iterable[str] | None = None,
    stop_words: str | Iterable[str] | None = None,
    backend: str | None = None,
    seed: int | None = 0,
) -> LSI:
    """Latent semantic indexing: the truncated SVD of a document-term matrix.

    Parameters
    ----------
    documents : n texts or lists of tokens, or counts of shape (n, d), dense or sparse or a frame
        Texts are cut into words as for `propagate`, and those are counted in float32.
    k : int
        The number of dimensions, at most `min(n, d)`.
    weighting : {"tfidf", "counts"}
    words : list of str, optional
        The name of each column of counts; for texts, the only words to count.
    stop_words : "english" or list of str, optional
        Words to leave out of the texts.
    backend, seed
        As in `svd`.

    Returns
    -------
    LSI
        With `scores` (n, k), `word_vectors` (d, k), `search`, `similar_words` and `transform`.

    Examples
    --------
    >>> index = lsi(["car engine", "auto engine", "ripe apple", "ripe pear"], 2)
    >>> sorted(document for document, cosine in index.search("car", 2))
    [0, 1]
    """
    home, k = backend_of(documents), check_count("k", k)
    target = choose_backend(backend, home)
    terms = Terms(weighting, words, stop_words)
    weighted = terms.learn(documents)
    if k > min(weighted.shape):
        raise ValueError(
            f"k={k:,} is too large: {weighted.shape[0]:,} documents with {weighted.shape[1]:,} "
            f"words have at most {min(weighted.shape):,} dimensions."
        )
    factors = svd(weighted, k, backend=target.name, seed=seed)
    return LSI(
        scores=move(factors.compress_columns(), home),
        components=move(factors.Vt.T, home).T,
        singular_values=move(factors.s, home),
        energy=factors.energy or 0.0,
        _terms=terms,
    )
