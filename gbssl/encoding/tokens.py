"""The one tokenizer, and the counting of tokens."""

import unicodedata
from array import array
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
import regex

from gbssl.backends import HOST, Sparse

Document = str | Sequence[str]
"""A text, or the user's own tokens."""

# Chinese and Japanese, and the scripts of Thai, Lao, Khmer and Burmese.
_UNSPACED = r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Line_Break=SA}]&&[\p{L}\p{Nl}]]"
_TOKEN = regex.compile(
    rf"((?:{_UNSPACED}\p{{M}}*)+)"
    rf"|([\w--{_UNSPACED}]+|\p{{Regional_Indicator}}{{2}}|\p{{Extended_Pictographic}})",
    regex.VERSION1,
)
_UNSPACED_OR_EMOJI = regex.compile(rf"{_UNSPACED}|\p{{Extended_Pictographic}}", regex.VERSION1)
_ASCII_TOKEN = regex.compile(r"\w+", regex.ASCII)
_GRAPHEME = regex.compile(r"\X")
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}--\u200b]", regex.VERSION1)


def caseless(text: str) -> str:
    """Unicode's NFKC_Casefold, but that a zero-width space still parts words."""
    if text.isascii():
        return text.lower()
    folded = unicodedata.normalize("NFKC", text).casefold()
    return unicodedata.normalize("NFKC", _INVISIBLE.sub("", folded))


def tokenize(document: Document, keep_case: bool = False) -> list[str]:
    """Words and emoji. A script without spaces gives each character, and each adjacent pair.

    >>> tokenize("Vitamin C, कमरा 🔥 パス")
    ['vitamin', 'c', 'कमरा', '🔥', 'パ', 'ス', 'パス']
    """
    normalise = str if keep_case else caseless
    if not isinstance(document, str):
        return [normalise(token) for token in document]
    if (text := normalise(document)).isascii():
        return _ASCII_TOKEN.findall(text)  # the same tokens, several times sooner
    tokens = []
    for run, word in _TOKEN.findall(text):
        characters = _GRAPHEME.findall(run)
        tokens += [word] if word else [*characters, *map("".join, pairwise(characters))]
    return tokens


def count_words(text: str) -> float:
    """Roughly: by the spaces, and by two characters a word in a script that has none."""
    return len(text.split()) + len(_UNSPACED_OR_EMOJI.findall(text)) / 2


def count_all(rows: Iterable[Iterable[str]]) -> tuple[Sparse, list[str]]:
    """The (n, d) counts of the tokens in each row, and the d distinct tokens, sorted."""
    seen: dict[str, int] = {}
    counts = _counts(([seen.setdefault(token, len(seen)) for token in row] for row in rows), seen)
    tokens = sorted(seen)
    return counts[:, [seen[token] for token in tokens]].sorted_indices(), tokens


def count_known(rows: Iterable[Iterable[str]], columns: dict[str, int]) -> Sparse:
    """The (n, d) counts of those tokens that have a column."""
    return _counts(([columns[t] for t in row if t in columns] for row in rows), columns)


def _counts(rows: Iterable[list[int]], columns: dict[str, int]) -> Sparse:
    indices, starts = array("i"), [0]
    for row in rows:
        indices.extend(row)
        starts.append(len(indices))
    shape = len(starts) - 1, len(columns)
    ones = np.ones(len(indices), np.float32)
    counts = HOST.sparse.csr_array((ones, np.array(indices), np.array(starts)), shape)
    counts.sum_duplicates()
    return counts
