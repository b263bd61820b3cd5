"""Numbers as people write them."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from gbssl._support import InputError
from gbssl.encoding.cells import TEXT, distinct, fold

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
_SIGNS = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
    | {"\N{ARABIC DECIMAL SEPARATOR}": ".", "\N{ARABIC THOUSANDS SEPARATOR}": "'"}
)
_CURRENCY = regex.compile(r" ?(?:(?:\b[a-z]{1,2})?\p{Sc}|%) ?")
_NEGATIVE = re.compile(r"\( ?(.+?) ?\)|(.+?) ?-|- (.+)")  # (12.50), 12.50- and - 12.50
_UNIT = re.compile(r"([a-z]{3} )?[-+(]?[\d.,' ]*\d[-)]?( ?[^\d.,()-]{1,8}[23]?)?")
_NINES = re.compile(r"-?99+\.(0|9+)")


class Parsed(NamedTuple):
    values: np.ndarray
    """float64, with NaN where a cell is missing or unreadable."""
    unreadable: np.ndarray = np.empty(0, np.intp)
    """The rows of those cells that hold something else."""

    @property
    def share_read(self) -> float:
        read = np.count_nonzero(~np.isnan(self.values))
        return read / (read + len(self.unreadable)) if len(self.unreadable) else 1.0


def parsed(values: np.ndarray, texts: list[str], codes: np.ndarray) -> Parsed:
    """From the values of the distinct `texts`, and each row's position among them."""
    is_stray = np.isnan(values)
    is_stray[is_stray] = [fold(texts[p]) not in NOT_A_NUMBER for p in np.flatnonzero(is_stray)]
    return Parsed(values[codes], np.flatnonzero(is_stray[codes]))


def _bare(text: str, unit: str = "") -> str:
    """Without its currency or `unit`, and with any minus sign first."""
    text = fold(text).translate(_SIGNS)
    text = text.removeprefix(unit).removesuffix(unit).strip()
    if not text.isascii():
        text = "".join(str(int(c)) if c.isdecimal() else c for c in text)
    text = _CURRENCY.sub("", text)
    return f"-{found[found.lastindex or 0]}" if (found := _NEGATIVE.fullmatch(text)) else text


def is_number(text: str) -> bool:
    bare = _bare(text)
    return any(form.fullmatch(bare) for form in _FORMS.values())


def decimal_mark(cells: Iterable[str], unit: str = "") -> str | None:
    """The mark with which more of these cells are numbers, if there is one."""
    marked = [_bare(cell, unit) for cell in cells if "." in cell or "," in cell]
    points, commas = (sum(bool(form.fullmatch(c)) for c in marked) for form in _FORMS.values())
    return None if points == commas else "." if points > commas else ","


def common_unit(cells: list[str]) -> str:
    """The word beside most of these numbers, as in "12 kg" or "EUR 12"; or else ""."""
    matches = (_UNIT.fullmatch(fold(cell)) for cell in cells)
    units = Counter((match[1] or match[2] or "").strip() for match in matches if match)
    return next((unit for unit, count in units.items() if 2 * count > len(cells)), "")


def find_style(column: pa.Array, decimal: str | None) -> tuple[str | None, str]:
    """The decimal mark and the unit of a column of text. `decimal` settles a tie."""
    texts = pc.unique(column).drop_null().to_pylist()
    unit = common_unit([text for text in texts[:200] if fold(text) not in NOT_A_NUMBER])
    return decimal_mark(texts, unit) or decimal, unit


def read_numbers(name: str, column: pa.Array, decimal: str | None, unit: str = "") -> Parsed:
    """A column of text as numbers. `decimal` settles cells such as 1,234."""
    if (values := read_plain(column, decimal)) is not None:
        return Parsed(values)
    texts, codes = distinct(column)
    bare = [_bare(text, unit) for text in texts]
    with_point, with_comma = _read(bare, "."), _read(bare, ",")
    values, others = (with_comma, with_point) if decimal == "," else (with_point, with_comma)
    found = parsed(np.where(np.isnan(values), others, values), texts, codes)
    if decimal is None and found.share_read > 0.5:
        _check_one_reading(name, texts, with_point, with_comma)
    return found


def find_sentinel(known: np.ndarray) -> float | None:
    """A repeated row of nines, such as -9999, that lies apart from the values and so means none."""
    for extreme in float(known.min()), float(known.max()):
        if _NINES.fullmatch(str(extreme)) and len(rest := known[known != extreme]) > 1:
            low, high = rest.min(), rest.max()
            is_apart = extreme < 0 <= low or max(low - extreme, extreme - high) > 2 * (high - low)
            if is_apart and low < high and len(known) - len(rest) > 1:
                return extreme
    return None


def read_plain(column: pa.Array, decimal: str | None) -> np.ndarray | None:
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
