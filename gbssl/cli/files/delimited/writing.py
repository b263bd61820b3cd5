"""Writing CSV and TSV."""

import re
from collections.abc import Iterator
from itertools import chain, repeat
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gbssl.cli.files.delimited.reading import USUAL_SEPARATORS, Dialect, Records
from gbssl.cli.files.table import Changes, Table, concatenated, row_blocks
from gbssl.encoding import TEXT, as_text, counted, is_text

# What a spreadsheet runs when it opens the file. A lone sign or a signed number is harmless.
_FORMULA, _SIGNED_NUMBER = r"^\s*[=+\-@]\s*\S", r"^\s*[+-][\d.,\s$€£¥₹]*([eE][+-]?\d+)?\s*%?$"


def write(table: Table, changes: Changes, path: Path) -> list[str]:
    records = table.source if isinstance(table.source, Records) else None
    separator = USUAL_SEPARATORS.get(path.suffix.lower())
    keeps_records = records and (
        separator is None
        or path.suffix.lower() == table.path.suffix.lower()
        or (separator == "\t") == (records.dialect.separator == "\t")
    )
    changes = Changes(
        {name: _with_mark(column, table.decimal) for name, column in changes.added.items()},
        {place: _with_mark(column, table.decimal) for place, column in changes.replaced.items()},
    )
    guard = _Guard(is_on=records is None)
    with path.open("w", encoding=records.encoding if records else "utf-8", newline="") as file:
        file.write(records.bom if records else "")
        if records and keeps_records:
            file.writelines(_edited(records, table, changes))
        else:
            file.writelines(_new_lines(table, changes, Dialect(separator or ","), guard))
    if not guard.count:
        return []
    return [
        f"Put ' before {counted(guard.count, 'cell')} that a spreadsheet would run as a formula. "
        "An .xlsx or .parquet output needs no such mark."
    ]


class _Guard:
    """Keeps text from becoming a formula, by the apostrophe that spreadsheets use for that."""

    def __init__(self, is_on: bool) -> None:
        self._is_on, self.count = is_on, 0

    def __call__(self, column: pa.Array) -> pa.Array:
        texts = as_text(column)
        if not self._is_on or not is_text(column):
            return texts
        looks, is_number = (pc.match_substring_regex(texts, p) for p in (_FORMULA, _SIGNED_NUMBER))
        is_formula = pc.and_not(looks, is_number)
        self.count += is_formula.true_count
        return pc.if_else(is_formula, concatenated("'", texts), texts)


def _with_mark(column: pa.Array, decimal: str | None) -> pa.Array:
    if decimal == "," and pa.types.is_floating(column.type):
        return pc.replace_substring(as_text(column), ".", ",")
    return column


def _quoted(texts: pa.Array, dialect: Dialect) -> pa.Array:
    special = rf"[\x{{{ord(dialect.separator):x}}}\r\n]" + '|"' * dialect.has_quoting
    needs = pc.match_substring_regex(texts, special + "|^ " * dialect.is_spaced)
    if not needs.true_count:
        return texts
    return pc.if_else(needs, concatenated('"', pc.replace_substring(texts, '"', '""'), '"'), texts)


def _new_lines(table: Table, changes: Changes, dialect: Dialect, guard: _Guard) -> Iterator[str]:
    for row in table.above + [[*table.names, *changes.added]] * table.has_header:
        yield dialect.separator.join(_quoted(guard(pa.array(row, TEXT)), dialect).to_pylist())
        yield "\r\n"
    for _, block in row_blocks(changes.applied_to(table)):
        cells = (_quoted(guard(column), dialect) for column in block)
        yield "\r\n".join([*concatenated(*cells, separator=dialect.separator).to_pylist(), ""])


def _joined(columns: list[pa.Array], dialect: Dialect) -> Iterator[str]:
    """Each row's cells, with a separator before each."""
    for _, block in row_blocks(columns):
        cells = (_quoted(as_text(column), dialect) for column in block)
        yield from concatenated("", *cells, separator=dialect.separator).to_pylist()


def _edited(records: Records, table: Table, changes: Changes) -> Iterator[str]:
    """Each record as it was, but for the replaced cells, and the new ones before its line end."""
    dialect, separator, top = records.dialect, records.dialect.separator, table.first_row - 1
    tails: Iterator[str] = repeat("")
    if changes.added:
        names = _joined(
            [pa.array([name] * table.has_header, TEXT) for name in changes.added], dialect
        )
        tails = chain([""] * len(table.above), names, _joined([*changes.added.values()], dialect))
    is_data = np.isin(np.arange(len(records.ends)), table.rows + top).tolist()
    replaced = [_quoted(as_text(c.take(table.rows)), dialect) for c in changes.replaced.values()]
    replacements = zip(*(column.to_pylist() for column in replaced), strict=True)
    cell, start = _cell_pattern(dialect), 0
    for end, width, tail, has_data in zip(
        records.ends.tolist(), records.widths.tolist(), tails, is_data, strict=False
    ):
        record, start = "".join(records.lines[start:end]), end
        text = record.rstrip("\r\n")
        ending = record[len(text) :]
        if has_data or (tail and (width > 1 or tail.strip(separator))):
            text += separator * (len(table.columns) - width)
            if has_data and replaced:
                cells = cell.findall(separator + text) if '"' in text else text.split(separator)
                for place, new in zip(changes.replaced, next(replacements), strict=True):
                    cells[place] = new
                text = separator.join(cells)
            text += tail
        yield text + ending


def _cell_pattern(dialect: Dialect) -> re.Pattern[str]:
    """A separator, and then a cell as it stands in the file."""
    separator = re.escape(dialect.separator)
    quoted = " *" * dialect.is_spaced + '(?:"[^"]*")+|'
    return re.compile(f"{separator}({quoted * dialect.has_quoting}[^{separator}]*)")
