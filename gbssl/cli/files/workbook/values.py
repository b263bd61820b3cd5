"""Values as a sheet stores them."""

import re
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any
from xml.sax import saxutils

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel, from_ISO8601

from gbssl.cli.files.table import concatenated
from gbssl.cli.files.workbook.package import Batches, Element, Package
from gbssl.encoding import TEXT, as_text

# XML cannot hold control characters, so they stand as _xHHHH_. Text that looks so is escaped too.
_CONTROL = "\x00-\x08\x0b-\x1f\ufffe\uffff"
_TO_ESCAPE = re.compile(f"[{_CONTROL}]|_(?=x[0-9A-Fa-f]{{4}}[_{_CONTROL}])")
_ESCAPED = re.compile("(?:_x[0-9A-Fa-f]{4}_)+")
_EAST_ASIAN_DATES = dict.fromkeys([*range(27, 37), *range(50, 59)], "yyyy-mm-dd")


def escape(text: str) -> str:
    return _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def unescape(text: str) -> str:
    return _ESCAPED.sub(_characters, text) if "_x" in text else text


def _characters(escapes: re.Match[str]) -> str:
    return bytes.fromhex(re.sub("[_x]", "", escapes[0])).decode("utf-16-be", "replace")


def rich_text(item: Element) -> str:
    """The runs of a string, without the phonetic guide that Japanese workbooks add."""
    if len(item) == 1 and not len(item[0]):
        return item[0].text or ""
    runs = (run for run in item.iter("{*}t") if not run.getparent().tag.endswith("rPh"))
    return "".join(run.text or "" for run in runs)


class Decoders(dict[tuple[str | None, str | None], Callable[[str], Any]]):
    """By a cell's type and style, the function that turns its text into its value."""

    def __init__(self, package: Package) -> None:
        self._package = package

    def __missing__(self, key: tuple[str | None, str | None]) -> Callable[[str], Any]:
        return self.setdefault(key, self._decoder(*key))

    def _decoder(self, kind: str | None, style: str | None) -> Callable[[str], Any]:
        if kind == "s":
            return lambda text: self._strings[int(text)]
        if kind == "b":
            return lambda text: text.strip() in ("1", "true")
        if kind not in (None, "n"):
            return from_ISO8601 if kind == "d" else unescape
        layout = self._layouts.get(int(style or 0), "")
        if is_date_format(layout):
            is_1904 = self._package.book.xpath("*[@date1904='1' or @date1904='true']")
            epoch = MAC_EPOCH if is_1904 else WINDOWS_EPOCH
            return partial(_date, epoch=epoch, timedelta=is_timedelta_format(layout))
        return partial(_padded, len(layout)) if re.fullmatch("00+", layout) else _number

    @cached_property
    def _strings(self) -> list[str | None]:
        package = self._package
        batches = Batches(package, package.related(package.main, "sharedStrings")[0], "sst")
        return [unescape(rich_text(item)) or None for batch in batches for item in batch]

    @cached_property
    def _layouts(self) -> dict[int, str]:
        """The number format of each style."""
        if not (parts := self._package.related(self._package.main, "styles")):
            return {}
        styles, known = self._package.parse(parts[0]), _EAST_ASIAN_DATES | BUILTIN_FORMATS
        for own in styles.iterfind("{*}numFmts/{*}numFmt"):
            known[int(own.attrib["numFmtId"])] = own.attrib["formatCode"]
        used = styles.iterfind("{*}cellXfs/{*}xf")
        return dict(enumerate(known.get(int(style.get("numFmtId", 0)), "") for style in used))


def _number(text: str) -> int | float:
    return int(text) if "." not in text and text.lstrip("-").isdecimal() else float(text)


def _padded(width: int, text: str) -> Any:
    """A 7 that is shown as 007."""
    return f"{value:0{width}}" if type(value := _number(text)) is int else value


def _date(text: str, **options: Any) -> Any:
    try:
        return from_excel(_number(text), **options)
    except OverflowError, ValueError:  # a sheet shows these as ####
        return _number(text)


def text_xml(text: str) -> str:
    return f'<t xml:space="preserve">{saxutils.escape(escape(text))}</t>'


def inline_string(text: str) -> str:
    return f' t="inlineStr"><is>{text_xml(text)}</is>'


def cells_xml(
    column: pa.Array,
    place: int,
    rows: pa.Array,
    string: Callable[[str], str] = inline_string,
    date_styles: Mapping[bool, str] | None = None,
) -> pa.Array:
    """The element of each cell, or "". What a sheet would run, round or misdate is written as text.

    `rows` holds the row numbers as text. Dates need `date_styles`, by whether they have a time.
    """
    attributes, numbers = _numbers(column, date_styles)
    contents = concatenated(attributes + "><v>", numbers, "</v>")
    if contents.null_count > column.null_count:
        texts = as_text(column).dictionary_encode()
        strings = [string(text) if text else None for text in texts.dictionary.to_pylist()]
        contents = pc.coalesce(contents, pa.array(strings, TEXT).take(texts.indices))
    start = f'<c r="{get_column_letter(place)}'
    return concatenated(start, rows, '"', contents, "</c>").fill_null("")


def _numbers(column: pa.Array, date_styles: Mapping[bool, str] | None) -> tuple[str, pa.Array]:
    """The cells' attributes, and the text of each number, with nulls where a cell is none."""
    kind, attributes = column.type, ""
    if pa.types.is_boolean(kind):
        return ' t="b"', column.cast(pa.int8()).cast(TEXT)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        sizes = np.abs(column.to_numpy(zero_copy_only=False).astype(float))
        is_exact = sizes < (1e15 if pa.types.is_integer(kind) else np.inf)
    elif date_styles and is_date(column):
        times = column.to_numpy(zero_copy_only=False)
        seconds = times.astype("datetime64[s]")
        days = (seconds - np.datetime64(WINDOWS_EPOCH, "s")) / np.timedelta64(1, "D")
        is_exact = (seconds == times) & (days > 60) & (days < 2_958_466)  # March 1900 to 9999
        column, attributes = pa.array(days), date_styles[pa.types.is_timestamp(kind)]
    else:
        return "", pa.nulls(len(column), TEXT)
    return attributes, pc.if_else(is_exact, column.cast(TEXT), None)


def is_date(column: pa.Array) -> bool:
    return pa.types.is_date(column.type) or getattr(column.type, "tz", "") is None
