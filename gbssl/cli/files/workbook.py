"""Reading a sheet of an Excel workbook, and writing a new workbook."""

import datetime as dt
import math
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow as pa
import pyarrow.compute as pc
from openpyxl.cell import WriteOnlyCell

from gbssl._support import Progress, warn
from gbssl.cli.files import sheet_xml
from gbssl.cli.files.header import HEAD_ROWS, find_header, has_name
from gbssl.cli.files.sheet_xml import Sheet
from gbssl.cli.files.table import Hints, Table
from gbssl.encoding import TEXT, as_text, cell_text, counted, fold, listing, narrowed

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_576, 16_384, 32_767


def read(path: Path, hints: Hints) -> Table:
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            with closing(book):
                sheet = _choose_sheet(book, hints)
                rows = list(_read_rows(sheet))
        source = sheet_xml.describe(path, sheet._worksheet_path, sheet.title, book.sheetnames)
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise ValueError(f"{path} is damaged, encrypted or not a workbook: {error}") from None
    if source.unsaved:
        warn(
            f"Sheet {sheet.title!r} has {counted(source.unsaved, 'formula')} with no saved value, "
            "read as empty. Open and save the workbook in a spreadsheet program to use them."
        )
    while rows and not rows[-1]:
        rows.pop()
    head = [list(map(cell_text, row)) for row in rows[: HEAD_ROWS + (hints.header_row or 0)]]
    header = find_header(head, hints)
    width = max(map(len, rows))
    columns = [_as_column(cells[1:]) for cells in zip_longest([None] * width, *rows[header.body :])]
    names, above = header.names(head, width), head[: header.row]
    return Table(path, names, columns, header.exists, above, hints.decimal or ".", source)


def _choose_sheet(book: Any, hints: Hints) -> Any:
    sheets = book.worksheets
    if hints.sheet is not None:
        if chosen := [sheet for sheet in sheets if fold(sheet.title) == fold(hints.sheet)]:
            return chosen[0]
        titles = listing(map(repr, book.sheetnames), 12)
        raise ValueError(f"There is no sheet {hints.sheet!r}. The sheets are {titles}.")
    heads = {sheet: list(islice(_read_rows(sheet), HEAD_ROWS)) for sheet in sheets}
    filled = [sheet for sheet in sheets if any(heads[sheet])] or sheets[:1]
    named = [
        sheet
        for sheet in filled
        if any(has_name(list(map(cell_text, row)), hints.column) for row in heads[sheet])
    ]
    tables = [sheet for sheet in named or filled if sum(len(row) > 1 for row in heads[sheet]) > 2]
    if len(tables) > 1:
        titles = listing(repr(sheet.title) for sheet in tables)
        raise ValueError(f"Sheets {titles} could each be the table. Choose one with --sheet.")
    return max(tables or named or filled, key=lambda sheet: sum(map(len, heads[sheet])))


def _read_rows(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # some programs state them wrongly
    with Progress("Reading") as progress:
        for number, cells in enumerate(sheet.iter_rows()):
            progress.show(number)
            row = [_value(cell) for cell in cells]
            while row and row[-1] is None:
                row.pop()
            yield row


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return sheet_xml.unescape(value)
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return f"{value:0{len(cell.number_format)}}"  # a 7 that is shown as 007
    return value


def _as_column(cells: tuple[Any, ...]) -> pa.Array:
    kinds = set(map(type, cells)) - {type(None)}
    if len(kinds) == 1 or kinds == {int, float}:
        try:
            return pa.array(cells, TEXT if kinds == {str} else None)
        except (OverflowError, pa.ArrowInvalid):
            pass  # whole numbers that are too long stay exact as text
    return pa.array([None if cell is None else cell_text(cell) for cell in cells], TEXT)


def check_fits(table: Table, added: int) -> None:
    """A workbook would silently cut what exceeds its limits."""
    advice = "Write CSV or Parquet instead."
    if len(table.above) + 1 + len(table) > _MOST_ROWS or len(table.columns) + added > _MOST_COLUMNS:
        raise ValueError(
            f"A sheet holds {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns. {advice}"
        )
    for name, column in zip(table.names, table.columns, strict=True):
        if pa.types.is_primitive(column.type):
            continue
        texts = as_text(column)
        long = texts.filter(pc.greater(pc.utf8_length(texts), _LONGEST_TEXT // 7)).to_pylist()
        if any(len(sheet_xml.escape(text)) > _LONGEST_TEXT for text in long):
            raise ValueError(
                f"Column {name!r} has a cell of more than the {_LONGEST_TEXT:,} characters that a "
                f"workbook allows. {advice}"
            )


def write(table: Table, added: dict[str, pa.Array], path: Path) -> None:
    if isinstance(table.source, Sheet):
        sheet_xml.copy_with_columns(table, added, path)
        return
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")
    columns = [*table.columns, *added.values()]
    columns = columns if table.is_typed else [narrowed(column) for column in columns]
    body = zip(*(_python_values(column) for column in columns), strict=True)
    rows = chain(table.above, [[*table.names, *added]] * table.has_header, body)
    with Progress("Writing", len(table)) as progress:
        for number, row in enumerate(rows):
            progress.show(number)
            sheet.append([_cell(sheet, value) for value in row])
    book.save(path)


def _python_values(column: pa.Array) -> list[Any]:
    if column.type == pa.float32():  # 0.1, not 0.10000000149
        column = column.cast(TEXT).cast(pa.float64())
    return column.to_pylist()


def _cell(sheet: Any, value: Any) -> Any:
    """Text stays text even if it begins with =, and so does what a sheet would round."""
    if value is None or value == "":
        return None
    if isinstance(value, bool) or (isinstance(value, int) and abs(value) < 10**15):
        return value
    is_modern = isinstance(value, dt.date) and value.year >= 1900
    if is_modern and not getattr(value, "tzinfo", None) and not getattr(value, "microsecond", 0):
        return value
    cell = WriteOnlyCell(sheet, sheet_xml.escape(cell_text(value)))
    cell.data_type = "n" if isinstance(value, float) and math.isfinite(value) else "s"
    return cell
