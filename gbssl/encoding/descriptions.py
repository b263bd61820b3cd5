"""Guesses from how much each row's text resembles the description of each class."""

from typing import Any

import numpy as np

from gbssl._support import InputError, warn
from gbssl.backends import HOST, Array, to_host
from gbssl.encoding.blocks import Joint
from gbssl.encoding.cells import listing, quoted
from gbssl.encoding.encoder import Encoder
from gbssl.encoding.layout import TextBlock
from gbssl.encoding.readers import Texts
from gbssl.encoding.terms import joined_tokens
from gbssl.encoding.tokens import count_all

_SHARPNESS = 3  # nats for each deviation of the similarities; accuracy is flat from 2 to 5


def described(
    encoder: Encoder | None, features: Array, phrases: dict[Any, list[str]]
) -> np.ndarray:
    """(n, c) probabilities, with zeros in a row that resembles no class more than another.

    A class is the mean of its phrases' vectors, less what all classes share, at unit length.
    """
    texts = [phrase for own in phrases.values() for phrase in own]
    starts = np.cumsum([0, *map(len, phrases.values())])
    members = HOST.csr(
        np.ones(len(texts)), np.arange(len(texts)), starts, (len(phrases), len(texts))
    )
    if encoder is None or not any(type(c.reader) is Texts for c in encoder.layout_.columns):
        raise InputError(
            "{descriptions} needs texts to compare with, and these rows have none. Give the "
            "texts themselves, and in a table name their column with {text_option}."
        )
    if encoder.layout_.text:
        rows, vectors = _words(encoder.layout_.text, to_host(features), texts)
    else:
        rows, vectors = _embeddings(encoder, to_host(features), texts)
    classes = _unit(members @ _unit(vectors))
    is_known = classes.any(axis=1)
    if not is_known.all():
        unknown = listing(quoted(texts[start]) for start in starts[:-1][~is_known])
        if is_known.sum() < 2:
            raise InputError(
                "The texts share no words with {phrases}. Describe each class "
                "in the texts' own words, or name a model with {embed_option}.",
                phrases=unknown,
            )
        warn(f"The texts share no words with {unknown}, so no row gets that guess.")
    classes = _unit(classes[is_known] - classes[is_known].mean(axis=0))
    similarities = rows @ classes.T.astype(np.float32)
    similarities -= similarities.mean(axis=1, keepdims=True)
    has_guess = similarities.any(axis=1, keepdims=True)
    logits = similarities * (_SHARPNESS / (similarities.std() or 1))
    proba = np.zeros((len(logits), len(phrases)), np.float32)
    proba[:, is_known] = np.exp(logits - logits.max(axis=1, keepdims=True)) * has_guess
    return proba


def _words(text: TextBlock, features: Array, phrases: list[str]) -> tuple[Array, np.ndarray]:
    """The rows and the phrases, in the terms that any phrase has."""
    vectors = text.terms.weigh(*count_all(joined_tokens([phrases])), 1.0)
    used = np.unique(vectors.indices)
    return features[:, features.shape[1] - text.terms.width + used], vectors[:, used].toarray()


def _embeddings(
    encoder: Encoder, features: np.ndarray, phrases: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The sum of each row's texts' unit vectors, and the phrases' vectors."""
    parts, stop = [], features.shape[1]
    for block in reversed(encoder.layout_.blocks):  # vectors come last
        if not isinstance(scale := block.scale, Joint):
            break
        own = features[:, stop - len(scale.mean) - bool(scale.gap) : stop]
        stop -= own.shape[1]
        if type(encoder.layout_.columns[block.places[0]].reader) is Texts:
            has_text = own[:, -1:] == 0 if scale.gap else True
            parts.append(_unit(own[:, : len(scale.mean)] / scale.scale + scale.origin) * has_text)
    return sum(parts[1:], parts[0]), encoder.embedder(phrases, are_images=False)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)
