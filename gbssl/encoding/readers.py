"""How the cells of each kind of column become values, in old rows and in new ones."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gbssl._support import stored
from gbssl.encoding.cells import as_text, distinct, fold, is_list, is_text
from gbssl.encoding.dates import read_dates, seconds_of
from gbssl.encoding.numbers import NOT_A_NUMBER, Parsed, read_numbers

_ENDING = re.compile(r"^(-?\d+)\.0$|([^\W\d])\.$")


@stored("numbers")
@dataclass(frozen=True)
class Numbers:
    decimal: str | None = "."
    unit: str = ""
    sentinel: float | None = None
    """A number that means a gap, such as -9999."""

    def read(self, name: str, column: pa.Array) -> Parsed:
        if is_numeric(column):
            found = Parsed(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
        else:
            found = read_numbers(name, as_text(column), self.decimal, self.unit)
        is_gap = np.isinf(found.values)
        if self.sentinel is not None:
            is_gap |= found.values == self.sentinel
        if not is_gap.any():
            return found
        return found._replace(values=np.where(is_gap, np.nan, found.values))


@stored("ticks")
@dataclass(frozen=True)
class Ticks:
    """A column that is filled with one number or empty, as 1 and 0."""

    def read(self, name: str, column: pa.Array) -> Parsed:
        texts, codes = distinct(column)
        return Parsed(np.array([fold(text) not in NOT_A_NUMBER for text in texts], float)[codes])


@stored("dates")
@dataclass(frozen=True)
class Dates:
    day_first: bool = False

    def read(self, name: str, column: pa.Array) -> Parsed:
        if pa.types.is_temporal(column.type):
            return Parsed(seconds_of(column))
        return read_dates(column, self.day_first)


@stored("categories")
@dataclass(frozen=True)
class Categories:
    """Positions among the levels. Any other value is a gap."""

    levels: tuple[str, ...]

    def read(self, name: str, column: pa.Array) -> Parsed:
        texts, codes = distinct(column)
        places = {level: place for place, level in enumerate(self.levels)}
        return Parsed(np.array([places.get(level_of(t), np.nan) for t in texts], float)[codes])


@stored("vectors")
@dataclass(frozen=True)
class Vectors:
    """Lists of `width` numbers, or their text: "[0.1, -0.3]"."""

    width: int

    def read(self, name: str, column: pa.Array) -> Parsed:
        lists = column if is_list(column) else split_vectors(column)
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        whole = np.flatnonzero(lengths == self.width)
        entries = Numbers().read(name, lists.take(whole).flatten())
        vectors = np.full((len(column), self.width), np.nan, np.float32)
        vectors[whole] = entries.values.reshape(-1, self.width)
        vectors[whole[entries.unreadable // self.width]] = np.nan
        return Parsed(vectors, np.flatnonzero((lengths > 0) & np.isnan(vectors).all(axis=1)))


@stored("texts")
@dataclass(frozen=True)
class Texts:
    """Texts, or lists of the user's own tokens."""

    def read(self, name: str, column: pa.Array) -> Parsed:
        if not is_list(column):
            return Parsed(as_text(column).to_numpy(zero_copy_only=False))
        rows: Any = ([str(t) for t in row or () if t is not None] for row in column.to_pylist())
        return Parsed(np.fromiter(rows, object, len(column)))


@stored("images")
@dataclass(frozen=True)
class Images(Texts):
    """Paths of image files."""


Reader = Numbers | Ticks | Dates | Categories | Vectors | Texts


def is_numeric(column: pa.Array) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal
    return any(test(column.type) for test in tests)


def level_of(text: str) -> str:
    """One spelling of a category: "Yes." is "yes", and 7.0, from a column with gaps, is 7."""
    return _ENDING.sub(r"\1\2", fold(text))


def split_vectors(column: pa.Array) -> pa.Array:
    cells = pc.utf8_trim(column if is_text(column) else as_text(column), "[](){} \t\r\n")
    for separator in ",;":
        cells = pc.replace_substring(cells, separator, " ")
    is_gap = pc.is_in(pc.utf8_lower(cells), pa.array(NOT_A_NUMBER, cells.type))
    return pc.ascii_split_whitespace(pc.if_else(is_gap, None, cells))
