"""What a column holds: numbers, categories, text, or nothing that tells rows apart."""

import re
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gbssl.encoding.cells import as_text, counted, distinct, fold, is_list, is_text, plain
from gbssl.encoding.numbers import MISSING, Numbers, read_dates, read_numbers

_WORDS_IN_A_TEXT = 5
_ID_WORDS = {"id", "uuid", "guid", "barcode", "zip", "zipcode", "postcode"}
_SERIAL_WORDS = {"index", "idx", "row", "key", "code", "number", "no", "nr"}
_NAMELESS = re.compile(r"\d*|unnamed: \d+|__index_level_\d+__|(column_?|v|x)[01]")


class Role(NamedTuple):
    kind: Literal["number", "date", "category", "text", "vector", "left out"]
    values: Any = None
    """Floats (NaN if missing), codes (-1 if missing), a list of texts, or an (n, d) array."""
    remark: str = ""


def text_role(column: pa.Array) -> Role:
    return Role("text", as_text(plain(column)).to_pylist())


def find_role(name: str, column: pa.Array, is_first: bool, decimal: str | None) -> Role:
    is_declared_category = pa.types.is_dictionary(column.type)
    column = plain(column)
    kind = column.type
    if column.null_count == len(column):
        return Role("left out", remark="empty")
    if is_declared_category and not is_text(column):
        return _categories(column)
    if is_list(column):
        return _vectors(column)
    if pa.types.is_temporal(kind):
        ticks = column.view(pa.int64() if kind.bit_width == 64 else pa.int32())
        return _measure("date", Numbers(_floats(ticks)))
    if is_text(column):
        numbers = read_numbers(name, column, decimal)
    else:
        is_number = pa.types.is_primitive(kind) or pa.types.is_decimal(kind)
        numbers = Numbers(_floats(column)) if is_number else None
    if numbers is None:
        return _words(column)
    if (role := _measure("number", numbers)).kind != "number":
        return role
    return _codes(name, column, role.values, is_first) or role


def _floats(column: pa.Array) -> np.ndarray:
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _measure(kind: Literal["number", "date"], numbers: Numbers) -> Role:
    is_known = np.isfinite(values := numbers.values)
    known = values if is_known.all() else values[is_known]
    if len(known) == 0:
        return Role("left out", remark=numbers.remark or "empty")
    if len(known) == len(values):
        is_constant = known.min() == known.max()
        return Role("left out", remark="one value") if is_constant else Role(kind, values)
    if known.min() == known.max():  # a tick, or nothing
        return Role("number", is_known.astype(np.float64), "filled or empty")
    missing = f"{counted(len(values) - len(known), 'gap')} filled"
    remark = f"{missing}, {numbers.remark}" if numbers.remark else missing
    return Role(kind, np.where(is_known, values, np.nan), remark)


def _codes(name: str, column: pa.Array, values: np.ndarray, is_first: bool) -> Role | None:
    """The role of whole numbers that name things instead of measuring them."""
    sample = values[:: max(len(values) // 1000, 1)]
    if (np.nan_to_num(sample) % 1).any():
        return None
    words = re.findall(r"[a-z]+\d*", re.sub("([a-z])([A-Z])", r"\1 \2", name).lower()) or [""]
    is_id = words[-1] in _ID_WORDS or words[0] == "id"
    if is_id or (is_text(column) and _has_leading_zeros(column)):
        return _categories(column)
    is_nameless = is_first and _NAMELESS.fullmatch(fold(name))
    if len(values) < 10 or len(np.unique(sample)) < 0.8 * len(sample):
        return None
    known = np.unique(values[~np.isnan(values)])
    is_run = len(known) == len(values) and known[-1] - known[0] == len(known) - 1
    is_sorted = (np.diff(values) > 0).all()
    is_long = np.median(known) >= 10_000
    is_serial = words[-1] in _SERIAL_WORDS or (is_nameless and (is_long or is_sorted))
    if (is_run and (is_first or is_sorted)) or (is_serial and len(known) > 0.8 * len(values)):
        return Role("left out", remark="looks like an id")
    return None


def _has_leading_zeros(column: pa.Array) -> bool:
    return any(re.match(r"\s*0\d\d", text or "") for text in column[:100].to_pylist())


def _words(column: pa.Array) -> Role:
    texts = pc.unique(as_text(column))
    spaces = pc.count_substring_regex(texts[:1000], r"\S\s+|[\p{Han}\p{Hiragana}\p{Katakana}]")
    if pc.mean(spaces).as_py() + 1 >= _WORDS_IN_A_TEXT and len(texts) > min(100, len(column) / 4):
        return text_role(column)
    if is_text(column) and (dates := read_dates(column)) is not None:
        return _measure("date", dates)
    return _categories(column)


def _categories(column: pa.Array) -> Role:
    """A value that occurs once links its row to no other, so it counts as missing."""
    texts, positions = distinct(column)
    keys = ["" if (key := fold(text)) in MISSING else key for text in texts]
    order = {key: place for place, key in enumerate(sorted({"", *keys}))}
    codes = np.array([order[key] for key in keys])[positions]
    counts = np.bincount(codes)
    is_shared = counts > 1
    is_shared[0] = False
    if len(counts) == 1 or counts.max() == len(codes):
        return Role("left out", remark="empty" if len(counts) == 1 else "one value")
    if len(counts) - 1 > max(0.5 * counts[1:].sum(), 20) or not is_shared.any():
        has_words = 2 * sum(" " in key for key in keys) > len(keys)
        reason = "names, or short texts to pass as text" if has_words else "looks like an id"
        return Role("left out", remark=reason)
    codes = np.where(is_shared, np.cumsum(is_shared) - 1, -1)[codes]
    return Role("category", codes, counted(len(counts) - 1, "value"))


def _vectors(column: pa.Array) -> Role:
    lengths, kind = pc.unique(pc.list_value_length(column).drop_null()), column.type.value_type
    if len(lengths) > 1 or not (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
        return Role("left out", remark="lists that are not vectors of one length")
    is_given = column.is_valid().to_numpy(zero_copy_only=False)
    vectors = np.full((len(column), lengths[0].as_py()), np.nan, np.float32)
    vectors[is_given] = column.flatten().to_numpy(zero_copy_only=False).reshape(is_given.sum(), -1)
    return Role("vector", vectors, counted(vectors.shape[1], "number"))
