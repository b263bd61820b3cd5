"""Cells as text, and the names of columns."""

import datetime as dt
import json
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()


def fold(text: str) -> str:
    """One spelling for all that differ only in letter case, spaces or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def is_text(column: pa.Array) -> bool:
    return column.type in (pa.string(), TEXT, pa.string_view())


def is_list(column: pa.Array) -> bool:
    return isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One contiguous array of the values themselves."""
    if pa.types.is_dictionary(column.type):
        chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
        return plain(pa.chunked_array([plain(c.dictionary).take(c.indices) for c in chunks]))
    column = column.cast(TEXT) if is_text(column) else column
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def cell_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, dt.datetime):
        return value.isoformat(sep=" ").removesuffix(" 00:00:00")
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def as_text(column: pa.Array) -> pa.Array:
    """Each cell as it would stand in a CSV file."""
    if is_text(column) or pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column.cast(TEXT).fill_null("")
    return pa.array(map(cell_text, column.to_pylist()), TEXT)


def narrowed(column: pa.Array) -> pa.Array:
    """A column of text as numbers, if every cell would read back the same: 1.5 but not 1.50."""
    if not is_text(column):
        return column
    cells = pc.if_else(pc.equal(column, ""), None, column)
    for kind in (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            cells[:100].cast(kind)  # a cast that fails is slow, so fail early
            numbers = cells.cast(kind)
            if numbers.cast(TEXT).equals(cells) and pc.all(pc.is_finite(numbers)).as_py():
                return numbers
    return column


def is_blank(column: pa.Array) -> np.ndarray:
    if is_text(column):
        column = pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(True)
    else:
        column = column.is_null(nan_is_null=True)
    return column.to_numpy(zero_copy_only=False)


def distinct(column: pa.Array) -> tuple[list[str], np.ndarray]:
    """The distinct texts of a column, and each row's position among them."""
    encoded = as_text(column).dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def find_column(names: Sequence[str], wanted: str) -> int:
    """The position of the one column of this name, in any letter case."""
    places = find_columns(names, wanted)
    if len(places) > 1:
        numbers = listing(str(place + 1) for place in places)
        raise ValueError(f"Columns {numbers} are all named {wanted!r}. Rename all but one.")
    return places[0]


def find_columns(names: Sequence[str], wanted: str) -> list[int]:
    if wanted in names:
        return [place for place, name in enumerate(names) if name == wanted]
    key, keys = fold(wanted), [fold(name) for name in names]
    if key in keys:
        return [place for place, other in enumerate(keys) if other == key]
    if close := get_close_matches(key, keys, n=1, cutoff=0.75):
        advice = f"Did you mean {names[keys.index(close[0])]!r}?"
    else:
        advice = f"The columns are {listing(map(quoted, names), 12)}."
    raise ValueError(f"There is no column {wanted!r}. {advice}")


def quoted(text: str, longest: int = 30) -> str:
    return repr(text if len(text) <= longest else text[: longest - 3] + "...")


def listing(items: Iterable[str], most: int = 5) -> str:
    items = list(items)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
