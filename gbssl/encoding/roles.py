"""What a column holds: numbers, dates, categories, text, or nothing that tells rows apart."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gbssl.decomposition import is_constant
from gbssl.encoding.cells import as_text, counted, distinct, fold, is_list, is_text, plain, quoted
from gbssl.encoding.dates import day_orders, is_date
from gbssl.encoding.numbers import (
    MISSING,
    NOT_A_NUMBER,
    Parsed,
    find_sentinel,
    find_style,
    is_number,
    read_plain,
)
from gbssl.encoding.readers import (
    Categories,
    Dates,
    Images,
    Numbers,
    Reader,
    Texts,
    Ticks,
    Vectors,
    is_numeric,
    level_of,
    split_vectors,
)
from gbssl.encoding.tokens import count_words

_WORDS_IN_A_TEXT = 5
_WORDS_IN_A_TITLE = 3  # enough, in a column that is of no use as categories
_SHARE_NEEDED = 0.8  # of the filled cells, for a column to be of their kind
_ID_WORDS = {"id", "uuid", "guid", "barcode", "zip", "zipcode", "postcode"}
_SERIAL_WORDS = {"index", "idx", "row", "key", "code", "number", "no", "nr"}
_NAMELESS = re.compile(r"\d+|unnamed: \d+|(column_?|v|x)[01]")
_ID = re.compile(r"[\w#:/-]+|\S+@\S+|\w+://\S+")
_IMAGE = re.compile(r".*\.(png|jpe?g|gif|bmp|tiff?|webp|avif|heic|p[bgp]m)", re.IGNORECASE)
_ENTRIES = r"\s*(?:[-+]?[\d.]+(?:e[-+]?\d+)?(?:[,;\s]+|(?=[])}]|$)))"
_VECTOR = re.compile(rf"[\[({{]+(?>{_ENTRIES}){{2,}}[])}}]+|(?=.*\.)(?>{_ENTRIES}){{4,}}", re.I)


class Role(NamedTuple):
    reader: Reader | None
    """None for a column that is left out."""
    parsed: Parsed = Parsed(np.empty(0))
    remark: str = ""
    is_loss: bool = False
    """Whether the column is left out although it seems to say something."""


def left_out(reason: str, is_loss: bool = False) -> Role:
    return Role(None, remark=reason, is_loss=is_loss)


def text_role(column: pa.Array) -> Role:
    """Of a column that is known to hold text, or paths of images."""
    column = plain(column)
    reader = Images() if _mostly(_IMAGE.fullmatch, _sample(column)) else Texts()
    return Role(reader, reader.read("", column))


def find_role(name: str, column: pa.Array, is_first: bool, decimal: str | None) -> Role:
    is_declared_category = pa.types.is_dictionary(column.type)
    column = plain(column)
    if column.null_count == len(column):
        return left_out("empty")
    if is_declared_category and not is_text(column):
        return _categories(column)
    if is_list(column):
        return _lists(name, column)
    if pa.types.is_temporal(column.type):
        return _measure(Dates(), Dates().read(name, column))
    if is_numeric(column):
        return _numbers(name, column, is_first, Numbers(decimal or "."))
    return _written(name, as_text(column), is_first, decimal)


def _sample(column: pa.Array) -> list[str]:
    """Some filled cells, from all over the column."""
    filled = column.filter(pc.not_equal(column, "")) if is_text(column) else column.drop_null()
    cells = as_text(filled[:: max(len(filled) // 100, 1)]).to_pylist()
    return [cell.strip() for cell in cells if fold(cell) not in NOT_A_NUMBER]


def _mostly(test: Callable[[str], object], cells: list[str]) -> bool:
    return sum(bool(test(cell)) for cell in cells) >= _SHARE_NEEDED * len(cells) > 0


def _written(name: str, column: pa.Array, is_first: bool, decimal: str | None) -> Role:
    """The role of cells that are stored as text."""
    if (values := read_plain(column, decimal)) is not None:
        values = np.where(np.isinf(values), np.nan, values)
        return _numbers(name, column, is_first, Numbers(decimal), Parsed(values))
    sample = _sample(column)
    if _mostly(_IMAGE.fullmatch, sample):
        return text_role(column)
    if _mostly(_VECTOR.fullmatch, sample[:20]) and not _mostly(is_number, sample[:20]):
        return _vectors(name, column, split_vectors(column))
    if _mostly(is_date, sample) and (role := _dates(name, column)):
        return role
    share, reader = 0.0, Numbers(decimal)
    if 2 * sum(any(map(str.isdecimal, cell[:12])) for cell in sample) >= len(sample):
        reader = Numbers(*find_style(column, decimal))
        if (share := (found := reader.read(name, column)).share_read) >= _SHARE_NEEDED:
            return _numbers(name, column, is_first, reader, found)
    texts = pc.unique(column)
    words = np.mean([count_words(text) for text in texts[:200].to_pylist()])
    if words >= _WORDS_IN_A_TEXT and len(texts) > min(100, len(column) / 4):
        return text_role(column)
    if (role := _categories(column)).reader:
        return role
    if share > 0.5:
        return _numbers(name, column, is_first, reader)
    return text_role(column) if words >= _WORDS_IN_A_TITLE and len(texts) > 2 else role


def _dates(name: str, column: pa.Array) -> Role | None:
    reader, *others = map(Dates, day_orders(pc.unique(column).to_pylist()))
    if (found := reader.read(name, column)).share_read < _SHARE_NEEDED:
        return None
    if not others:
        return _measure(reader, found)
    doubt = f"dates such as {_sample(column)[0]!r} could have the day or the month first"
    role = _categories(column)
    return role._replace(remark=doubt) if role.reader else left_out(doubt, is_loss=True)


def _numbers(
    name: str, column: pa.Array, is_first: bool, reader: Numbers, found: Parsed | None = None
) -> Role:
    found = found or reader.read(name, column)
    known = found.values[~np.isnan(found.values)]
    if len(known) and (sentinel := find_sentinel(known)) is not None:
        reader = replace(reader, sentinel=sentinel)
        found = reader.read(name, column)
    role = _measure(reader, found, np.float32 if column.type == pa.float32() else np.float64)
    if isinstance(role.reader, Numbers):
        return _codes(name, column, found.values, is_first) or role
    return role


def _measure(reader: Numbers | Dates, found: Parsed, precision: type = np.float64) -> Role:
    is_known = ~np.isnan(found.values)
    known, gaps = found.values[is_known], int((~is_known).sum())
    if len(known) == 0:
        return left_out("empty")
    low, high = known.min() / 2, known.max() / 2
    if is_constant(low + high, (high - low) / 2, np.dtype(precision)):
        if not gaps:
            return left_out("one value")
        return Role(Ticks(), Parsed(is_known.astype(np.float64)), "filled or empty")
    remark = f"{counted(gaps, 'gap')} filled" if gaps else ""
    if isinstance(reader, Numbers) and reader.sentinel is not None:
        remark += f", {reader.sentinel:.15g} among them"
    return Role(reader, found, remark)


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
    is_serial = is_serial or (is_first and fold(name) in ("", "unnamed: 0"))  # a frame's index
    if (is_run and (is_first or is_sorted)) or (is_serial and len(known) > 0.8 * len(values)):
        return left_out("looks like an id")
    return None


def _has_leading_zeros(column: pa.Array) -> bool:
    return bool(re.search(r"(?m)^\s*0\d\d", "\n".join(column[:100].drop_null().to_pylist())))


def _categories(column: pa.Array) -> Role:
    """A value that occurs once links its row to no other, so it counts as missing."""
    texts, positions = distinct(column)
    counts: Counter[str] = Counter()
    for text, count in zip(texts, np.bincount(positions).tolist(), strict=True):
        if (level := level_of(text)) not in MISSING:
            counts[level] += count
    if not counts or max(counts.values()) == len(column):
        return left_out("one value" if counts else "empty")
    shared = tuple(sorted(level for level, count in counts.items() if count > 1))
    if len(counts) > max(counts.total() / 2, 20) or not shared:
        return _unshared(list(counts)[:200])
    reader = Categories(shared)
    return Role(reader, reader.read("", column), counted(len(counts), "value"))


def _unshared(levels: list[str]) -> Role:
    if _mostly(_ID.fullmatch, levels) and not _mostly(is_date, levels):
        return left_out("looks like an id")
    if 2 * sum(any(map(str.isdecimal, level[:4])) for level in levels) > len(levels):
        return left_out(f"cells such as {quoted(levels[0])} are no numbers or dates", is_loss=True)
    return left_out("names, or short texts to pass as text")


def _lists(name: str, column: pa.Array) -> Role:
    if is_text(entries := column.flatten()):
        return text_role(column)
    if is_numeric(entries) and len(entries):
        return _vectors(name, column, column)
    return left_out("lists that are neither vectors nor tokens")


def _vectors(name: str, column: pa.Array, lists: pa.Array) -> Role:
    lengths = pc.list_value_length(lists).drop_null()
    reader = Vectors(pc.mode(lengths.filter(pc.greater(lengths, 0)))[0]["mode"].as_py())
    found = reader.read(name, column)
    if len(found.unreadable) > (1 - _SHARE_NEEDED) * len(lengths):
        return left_out("lists that are not vectors of one length", is_loss=True)
    return Role(reader, found, counted(reader.width, "number"))
