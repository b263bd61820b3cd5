"""Text columns as vectors."""

from typing import Any

import numpy as np

from gbssl._api import svd

_DIMENSIONS = 64
_ENOUGH_KEPT = 0.25
_IDEOGRAPH = "\u3040-\u30ff\u3400-\u9fff"  # written without spaces, so each is a word
_WORD = f"[{_IDEOGRAPH}]|[^\\W{_IDEOGRAPH}]{{2,}}"


def joined(columns: list[list[str]]) -> list[str]:
    return [" ".join(cells) for cells in zip(*columns, strict=True)]


def tfidf(texts: list[str]) -> Any:
    """Sparse rows of unit length, over the words that two texts share."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(
        token_pattern=_WORD, min_df=2, sublinear_tf=True, dtype=np.float32, strip_accents="unicode"
    )
    try:
        return vectorizer.fit_transform(texts)
    except ValueError:
        raise ValueError("No two rows of the text share a word, so it cannot link them.") from None


def topics(weighted: Any) -> tuple[np.ndarray, bool]:
    """Dense rows of unit length by latent semantic indexing, and whether they beat the words.

    They do where a few topics hold much of the weight. Elsewhere the rare words matter more.
    """
    factors = svd(weighted, min(_DIMENSIONS, *weighted.shape), tol=1e-2)
    scores = factors.compress_columns()
    lengths = np.linalg.norm(scores, axis=1, keepdims=True)
    return scores / np.where(lengths > 1e-5, lengths, np.inf), (factors.energy or 0) >= _ENOUGH_KEPT
