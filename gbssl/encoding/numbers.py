"""Numbers and dates as people write them."""

import re
import warnings
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from gbssl._support import InputError
from gbssl.encoding.cells import TEXT, distinct, fold, quoted

MISSING = {
    *("", "?", "-", "--", ".", "\N{EN DASH}", "\N{EM DASH}", "nan", "nat", "null", "<na>", "\\n"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
}
"""Folded spellings of an empty cell."""
NOT_A_NUMBER = MISSING | {"na", "n/a", "n.a.", "none", "missing", "unknown", "inf", "-inf"}
"""These too are missing among numbers, but among words they may be meant."""

_COMMON_MISSING = pa.array(["", "?", "NA", "N/A", "null", "NULL"], TEXT)
_NUMBER = (
    r"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{0} ']\d{{2,3}})*[{0} ']\d{{3}})(?:[{1}]\d*)?|[{1}]\d+)"
)
_FORMS = {
    mark: re.compile(_NUMBER.format(group, mark) + r"(?:e[+-]?\d+)?", re.ASCII)
    for mark, group in (".,", ",.")
}
_BARE = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"} | dict.fromkeys("$€£¥₹%")
)
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d|\d\d?[- ][a-z]{3,9}[- ]\d\d|[a-z]{3,9} \d\d?, \d{4}")
_SHARE_NEEDED = 0.8


class Numbers(NamedTuple):
    values: np.ndarray
    """float64, with NaN where a cell is missing."""
    remark: str = ""


def _bare(text: str) -> str:
    return fold(text).translate(_BARE).strip()


def is_number(text: str) -> bool:
    bare = _bare(text)
    return any(form.fullmatch(bare) for form in _FORMS.values())


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark with which more of these cells are numbers, if there is one."""
    marked = [_bare(cell) for cell in cells if "." in cell or "," in cell]
    points, commas = (sum(bool(form.fullmatch(c)) for c in marked) for form in _FORMS.values())
    return None if points == commas else "." if points > commas else ","


def read_numbers(name: str, column: pa.Array, decimal: str | None) -> Numbers | None:
    """A column of text as numbers, or None if it holds something else.

    `decimal` settles the cells that could be read either way, such as 1,234.
    """
    if (values := _read_plain(column, decimal)) is not None:
        return Numbers(values)
    texts, codes = distinct(column)
    bare, counts = [_bare(text) for text in texts], np.bincount(codes)
    mark = decimal_mark(bare) or decimal
    with_point, with_comma = _read(bare, "."), _read(bare, ",")
    values, others = (with_comma, with_point) if mark == "," else (with_point, with_comma)
    values = np.where(np.isnan(values), others, values)
    is_read = ~np.isnan(values)
    is_stray = ~is_read & np.array([text not in NOT_A_NUMBER for text in bare])
    if counts[is_read].sum() < _SHARE_NEEDED * counts[is_read | is_stray].sum():
        return None
    if mark is None:
        _check_one_reading(name, texts, with_point, with_comma)
    if not is_stray.any():
        return Numbers(values[codes])
    example = quoted(texts[is_stray.argmax()])
    return Numbers(values[codes], f"{counts[is_stray].sum():,} unreadable, such as {example}")


def _read_plain(column: pa.Array, decimal: str | None) -> np.ndarray | None:
    """The quick way, for a column of bare numbers."""
    if decimal != "." and pc.any(pc.match_substring(column, ".")).as_py():
        return None
    column = pc.replace_substring(column, ",", ".") if decimal == "," else column
    if pc.any(is_missing := pc.is_in(column, _COMMON_MISSING)).as_py():
        column = pc.if_else(is_missing, None, column)
    try:
        column[:100].cast(pa.float64())  # a cast that fails is slow, so fail early
        return column.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _read(texts: list[str], mark: str) -> np.ndarray:
    form, digits = _FORMS[mark], str.maketrans(dict.fromkeys("., '") | {mark: "."})
    return np.array([float(t.translate(digits)) if form.fullmatch(t) else np.nan for t in texts])


def _check_one_reading(name: str, texts: list[str], one: np.ndarray, other: np.ndarray) -> None:
    """Two readings that differ by a common factor give the same features. Others do not."""
    places = np.flatnonzero(np.isfinite(one * other) & (other != 0))
    ratios = one[places] / other[places]
    if len(places) and not np.allclose(ratios, ratios[0]):
        place = places[np.abs(np.log(ratios)).argmax()]
        raise InputError(
            "Column {name!r} has {cell!r}, which is {values[0]:g} with a decimal point and "
            "{values[1]:g} with a decimal comma. Pass {decimal}'.' or {decimal}','.",
            name=name,
            cell=texts[place],
            values=(one[place], other[place]),
        )


def read_dates(column: pa.Array) -> Numbers | None:
    """A column of text as seconds; all NaN, with the reason, if the dates are unclear."""
    texts, codes = distinct(column)
    texts = [text.strip() for text in texts]
    filled = [text for text in texts if fold(text) not in NOT_A_NUMBER]
    if not filled or np.mean([bool(_DATE.match(fold(t))) for t in filled[:200]]) < _SHARE_NEEDED:
        return None
    readings = [_seconds(texts, layout) for layout in _layouts(filled[0])]
    read = [int(np.isfinite(reading).sum()) for reading in readings]
    if max(read, default=0) < _SHARE_NEEDED * len(filled):
        return None
    best, *others = (r for r, count in zip(readings, read, strict=True) if count == max(read))
    if others and not np.array_equal(best, others[0], equal_nan=True):
        doubt = f"dates such as {filled[0]!r} could have the day or the month first"
        return Numbers(np.full(len(codes), np.nan), doubt)
    return Numbers(best[codes])


def _layouts(example: str) -> list[str]:
    if re.match(r"\d{4}\D\d", example):
        return ["ISO8601"]
    with warnings.catch_warnings(action="ignore"):
        guesses = {guess_datetime_format(example, dayfirst=first) for first in (False, True)}
    return sorted(filter(None, guesses))


def _seconds(texts: list[str], layout: str) -> np.ndarray:
    times = pd.to_datetime(texts, format=layout, errors="coerce", utc=True)
    return (times - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy()
