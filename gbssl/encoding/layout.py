"""The fitted state of an encoder: how each column is read, and which features it becomes."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gbssl._support import stored
from gbssl.backends import HOST, Array, Sparse
from gbssl.encoding import blocks
from gbssl.encoding.blocks import Flag, Indicators, Joint, LogShares, Scale, Standardised
from gbssl.encoding.cells import counted, listing
from gbssl.encoding.readers import Categories, Dates, Images, Numbers, Reader, Texts, Ticks, Vectors
from gbssl.encoding.terms import Terms, joined_tokens
from gbssl.encoding.tokens import count_all
from gbssl.inputs import Encoding

Values = Mapping[int, np.ndarray]
"""What was read from the column at each place: (n,) or (n, d) floats, or (n,) documents."""

# Several discrete columns would cut the graph into islands, unless numbers weigh more.
_SPREAD = 2.5
_TEXT_LENGTH = 2.0  # times the other columns' deviation: unrelated texts are all equally far apart
_FOREIGN = 0.5, 0.05  # a foreign text has under this share of that quantile of familiarity


@stored("column")
@dataclass(frozen=True)
class Column:
    name: str
    reader: Reader | None
    """None for a column that is left out."""
    remark: str = ""


@stored("block")
@dataclass(frozen=True, eq=False)
class Block:
    """Dense features from the columns at `places`."""

    places: tuple[int, ...]
    treatment: str
    scale: Scale

    def apply(self, values: Values) -> np.ndarray:
        if isinstance(self.scale, Joint | LogShares):
            return self.scale.apply(_stacked(values, self.places, np.float64))
        return self.scale.apply(values[self.places[0]])


@stored("text block")
@dataclass(frozen=True, eq=False)
class TextBlock:
    """Sparse features, in rows of this `length`, from the words in the columns at `places`."""

    places: tuple[int, ...]
    treatment: str
    terms: Terms
    length: float
    least_familiarity: float = 0.0
    """A text with a smaller share of known words, as in another language, is nothing to go on."""


class Encoded(NamedTuple):
    features: Array
    blank: np.ndarray
    """The rows in which no column has a value or a familiar text."""


@stored("layout")
@dataclass(frozen=True, eq=False)
class Layout:
    """It holds only arrays, strings and numbers, in frozen dataclasses."""

    columns: tuple[Column, ...]
    blocks: tuple[Block, ...]
    text: TextBlock | None

    @cached_property
    def encoding(self) -> Encoding:
        used = [column.reader for column in self.columns if column.reader]
        scales = [block.scale for block in self.blocks]
        state = hashlib.sha256()
        for part in _bytes_of((*used, *scales, self.text and self.text.terms)):
            state.update(part)
        is_scaled = any(not isinstance(scale, Joint) or scale.scale != 1 for scale in scales)
        return Encoding(state.hexdigest(), self.text.terms.width if self.text else 0, is_scaled)

    def apply(self, values: Values, words: tuple[Sparse, list[str]] | None = None) -> Encoded:
        """`words` are the counts of the text's words, where they are known already."""
        dense = [block.apply(values) for block in self.blocks]
        blank = np.ones(len(next(iter(values.values()))), bool)
        for place in (place for block in self.blocks for place in block.places):
            if isinstance(self.columns[place].reader, Ticks):
                blank &= values[place] == 0
            elif blank.any():
                blank &= np.isnan(values[place]).reshape(len(blank), -1).all(axis=1)
        if (text := self.text) is None:
            return Encoded(_side_by_side(dense), blank)
        words = words or _count_words(values, text.places)
        weighted = text.terms.weigh(*words, text.length)
        is_foreign = text.terms.familiarity(*words) < text.least_familiarity
        is_empty = np.diff(weighted.indptr) == 0
        if dense:  # a row without text is as far from one with text as two texts are
            plain = _side_by_side([*dense, (is_empty[:, None] * text.length).astype(np.float32)])
            weighted = HOST.sparse.hstack([HOST.sparse.csr_array(plain), weighted], format="csr")
        return Encoded(weighted, blank & (is_empty | is_foreign))

    @property
    def width(self) -> int:
        """Found by encoding one row, which also shows that the blocks suit their columns."""
        values = {}
        for place, reader in enumerate(column.reader for column in self.columns):
            if self.text and place in self.text.places:
                values[place] = np.array([""], object)
            elif isinstance(reader, Vectors | Texts):
                values[place] = np.full((1, getattr(reader, "width", 1)), np.nan, np.float32)
            elif reader:
                values[place] = np.array([len(getattr(reader, "levels", "0")) - 1.0])
        return self.apply(values).features.shape[1]

    def describe(self) -> list[str]:
        used: list[Block | TextBlock] = [*self.blocks, *filter(None, [self.text])]
        return describe(self.columns, {p: block.treatment for block in used for p in block.places})


def fit_layout(
    columns: Sequence[Column], values: Values, keeps_numbers: bool
) -> tuple[Layout, Encoded]:
    """`keeps_numbers` leaves a table of nothing but numbers, with no gaps, as it is."""
    texts = tuple(place for place, column in values.items() if column.dtype == object)
    vectors = [place for place, column in values.items() if column.ndim == 2]
    plain = {p: columns[p].reader for p in values if p not in texts and p not in vectors}
    found = list(_plain_blocks(plain, values, keeps_numbers and len(plain) == len(values)))
    # A text or a vector says as much as all the plain columns together.
    variance = 1.0
    if texts or vectors:
        variance = max(sum(float(b.apply(values).var(axis=0).sum()) for b in found), 1.0)
    for place in vectors:
        reader = columns[place].reader
        what = "images" if isinstance(reader, Images) else "text"
        treatment = f"{what}, embedded" if isinstance(reader, Texts) else "vectors"
        scale = Joint.fit(values[place], variance if len(values) > 1 else None)
        found.append(Block((place,), treatment, scale))
    text = words = None
    if texts:
        terms = Terms.fit(*(words := _count_words(values, texts)))
        if not terms.width and not found:
            raise ValueError("No two rows of the text share a word, so it cannot link them.")
        treatment = f"text, {counted(len(terms.words.terms), 'word')}"
        length = _TEXT_LENGTH * variance**0.5 if found else 1.0
        shares = terms.familiarity(*words)[np.diff(words[0].indptr) > 0]
        least = _FOREIGN[0] * float(np.quantile(shares, _FOREIGN[1])) if len(shares) else 0.0
        text = TextBlock(texts, treatment, terms, length, least)
    layout = Layout(tuple(columns), tuple(found), text)
    return layout, layout.apply(values, words)


def _plain_blocks(
    readers: Mapping[int, Reader | None], values: Values, keeps_numbers: bool
) -> Iterator[Block]:
    numbers = [place for place, reader in readers.items() if isinstance(reader, Numbers)]
    columns = [values[place] for place in numbers]
    is_count = blocks.find_counts(columns)
    is_complete = len(numbers) == len(readers) and not any(np.isnan(c).any() for c in columns)
    if keeps_numbers and is_complete and not is_count.any():
        scale = Joint.fit(_stacked(values, numbers, np.float64), None)
        yield Block(tuple(numbers), "numbers, as they are", scale)
        return
    is_joint = is_count if is_count.any() else blocks.find_shared_unit(columns)
    joint = tuple(place for place, chosen in zip(numbers, is_joint, strict=True) if chosen)
    rest = sorted(set(readers) - set(joint))
    discrete = {p for p in rest if isinstance(readers[p], Categories) or blocks.is_flag(values[p])}
    spread = _SPREAD if len(discrete) > 1 else 1
    if is_count.any():
        shares = LogShares.fit(_stacked(values, joint, np.float32), len(joint) * spread**2)
        yield Block(joint, "counts, as log shares of the row's total", shares)
    elif joint:
        scale = Joint.fit(_stacked(values, joint, np.float32), len(joint) * spread**2)
        yield Block(joint, "numbers in one unit, scaled together", scale)
    for place in rest:
        reader, column = readers[place], values[place]
        if isinstance(reader, Categories):
            yield Block((place,), "categories", Indicators.fit(column))
        elif place in discrete:
            yield Block((place,), "0/1, as they are", Flag(float(np.nanmean(column))))
        else:
            what = "dates" if isinstance(reader, Dates) else "numbers"
            yield Block((place,), f"{what}, standardised", Standardised.fit(column, spread))


def _stacked(values: Values, places: Sequence[int], dtype: type) -> np.ndarray:
    if values[places[0]].ndim == 2:
        return values[places[0]]
    return np.array([values[place] for place in places], dtype).T


def _count_words(values: Values, places: Sequence[int]) -> tuple[Sparse, list[str]]:
    return count_all(joined_tokens([values[place] for place in places]))


def _side_by_side(parts: list[np.ndarray]) -> np.ndarray:
    """In bands of rows that stay in the cache, which is several times quicker."""
    shape = len(parts[0]), sum(part.shape[1] for part in parts)
    features = np.empty(shape, parts[0].dtype)
    for start in range(0, len(features), 2048):
        rows = slice(start, start + 2048)
        np.concatenate([part[rows] for part in parts], axis=1, out=features[rows])
    return features


def _bytes_of(state: Any) -> Iterator[bytes]:
    if is_dataclass(state):
        state = tuple(getattr(state, field.name) for field in fields(state))
    if isinstance(state, tuple):
        for part in state:
            yield from _bytes_of(part)
    else:
        yield state.tobytes() if isinstance(state, np.ndarray) else repr(state).encode()


def describe(columns: Sequence[Column], treatments: Mapping[int, str]) -> list[str]:
    """A line for each treatment. Long lists keep the columns that have a remark."""
    groups: dict[str, list[tuple[bool, str]]] = {}
    for place, column in enumerate(columns):
        shown, remark = " ".join(column.name.split()) or f"column {place + 1}", column.remark
        if column.reader is None:
            groups.setdefault(f"left out, {remark}", []).append((False, shown))
        else:
            entry = f"{shown} ({remark})" if remark else shown
            groups.setdefault(treatments[place], []).append((not remark, entry))
    lines = []
    for title, entries in sorted(groups.items(), key=lambda group: group[0].startswith("left out")):
        if len(entries) > 12:
            entries.sort(key=lambda entry: entry[0])
        lines.append(f"{title}: {listing((entry for _, entry in entries), 12)}")
    return lines
