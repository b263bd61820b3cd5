"""One pass over a sheet's XML, for its values and what else bears on the table."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from string import digits
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from openpyxl.utils import column_index_from_string, get_column_letter

from gbssl._support import Progress, RefusedFile
from gbssl.cli.files.limits import MOST_SHEET_CELLS
from gbssl.cli.files.workbook.package import Batches, Element, Package, sibling_tag
from gbssl.cli.files.workbook.places import MOST_ROWS, Area, column_of, number_rows
from gbssl.cli.files.workbook.runs import Runs, kind_and_style, placeholders, valued_cells
from gbssl.cli.files.workbook.values import Decoders, rich_text

_TOTAL = re.compile(r"(?:SUM|SUBTOTAL|AVERAGE|COUNTA?)\((?:\d+,)?([A-Z]+)\d+:\1\d+\)")


@dataclass
class Sheet:
    title: str
    part: str
    """The sheet's file in the workbook's archive."""
    others: list[str]
    """The titles of the workbook's other sheets."""
    outline: Element = None
    """The sheet's XML without its rows."""
    tables: dict[str, Element] = field(default_factory=dict)
    """The XML of its Excel tables, by part."""
    formulas: dict[int, list[int]] = field(default_factory=dict)
    """By column, the rows that have one."""
    unsaved: int = 0
    """The number of formulas that have no saved value."""
    totals: set[int] = field(default_factory=set)
    """The rows that sum up others."""

    @property
    def merges(self) -> dict[Element, Area]:
        merges = self.outline.iterfind("{*}mergeCells/{*}mergeCell")
        return {merge: Area.of(merge.attrib["ref"]) for merge in merges}


def scan(package: Package, sheet: Sheet, decoders: Decoders, last: int = MOST_ROWS) -> np.ndarray:
    """The values (rows, columns) from A1 to row `last`. A whole pass also fills in `sheet`."""
    runs, parts, numbers = Runs(), [], [0]
    batches = Batches(package, sheet.part, "sheetData", runs.replace)
    height = width = 0
    with Progress("Reading", batches.size) as progress:
        for batch in batches:
            progress.show(batches.done)
            numbers = number_rows(batch, numbers[-1]) or numbers[-1:]
            found = _values(batch, decoders), _run_values(batch, runs, decoders)
            for rows, references, values in found:
                kept = (rows <= last) & is_value(values)
                rows, columns = rows[kept], _columns(references)[kept]
                parts.append((rows, columns, values[kept]))
                height, width = int(rows.max(initial=height)), int(columns.max(initial=width))
            _check_size(sheet, height, width)
            if last == MOST_ROWS:
                _note_formulas(batch, sheet)
            elif numbers[-1] >= last:
                break
    if last == MOST_ROWS:
        sheet.outline = batches.root
        if placeholders(sheet.outline):
            raise ValueError("it has cells outside its rows")
        _note_tables(package, sheet)
    grid = np.empty((height, width), object, order="F")  # it is read by columns
    for rows, columns, values in parts:
        grid[rows - 1, columns - 1] = values
    return grid


def is_value(cells: Any) -> np.ndarray:
    return cells != None  # noqa: E711  (cell by cell)


def _values(batch: Element, decoders: Decoders) -> tuple[np.ndarray, pa.Array, np.ndarray]:
    """The row, reference and value of each cell that has one, outside runs."""
    rows, references, values = [], [], []
    for content in batch.iter(sibling_tag(batch, "v"), sibling_tag(batch, "is")):
        cell = content.getparent()
        kind = cell.get("t")
        if text := rich_text(content) if kind == "inlineStr" else content.text:
            rows.append(int(cell.getparent().attrib["r"]))
            references.append(cell.get("r") or get_column_letter(column_of(cell)))
            values.append(decoders[kind, cell.get("s")](text))
    return (
        np.array(rows, np.int32),
        pa.array(references, pa.string()),
        np.fromiter(values, object, len(values)),
    )


def _run_values(
    batch: Element, runs: Runs, decoders: Decoders
) -> tuple[np.ndarray, pa.Array, np.ndarray]:
    """The same within runs."""
    marks = placeholders(batch)
    places, references, attributes, texts = valued_cells([runs.take(mark) for mark in marks])
    groups, values = attributes.dictionary_encode(), np.empty(len(texts), object)
    order = np.argsort(codes := groups.indices.to_numpy(), stable=True)
    members = np.split(order, np.bincount(codes).cumsum())
    for named, cells in zip(groups.dictionary.to_pylist(), members, strict=False):
        values[cells] = _mapped(decoders[kind_and_style(named)], texts.take(cells), object)
    rows = np.array([int(mark.getparent().attrib["r"]) for mark in marks], np.int32)
    return rows[places], references, values


def _columns(references: pa.Array) -> np.ndarray:
    return _mapped(column_index_from_string, pc.ascii_rtrim(references, digits), np.int16)


def _mapped(function: Callable[[str], Any], texts: pa.Array, dtype: type) -> np.ndarray:
    """`function` of each text, called once for equal ones."""
    coded = texts.dictionary_encode()
    distinct = coded.dictionary.to_numpy(zero_copy_only=False)
    return np.fromiter(map(function, distinct), dtype, len(distinct))[coded.indices.to_numpy()]


def _check_size(sheet: Sheet, height: int, width: int) -> None:
    if height * width > MOST_SHEET_CELLS:
        raise RefusedFile(
            f"The values on sheet {sheet.title!r} span {Area(1, 1, width, height).reference()}, "
            f"and the limit is {MOST_SHEET_CELLS:,} cells. Delete any stray cell far from the "
            "table, or save the table as CSV."
        )


def _note_formulas(batch: Element, sheet: Sheet) -> None:
    value_tag = sibling_tag(batch, "v")
    for formula in batch.iter(sibling_tag(batch, "f")):
        cell = formula.getparent()
        column, row = column_of(cell), int(cell.getparent().get("r"))
        sheet.formulas.setdefault(column, []).append(row)
        sheet.unsaved += cell.get("t") != "str" and not cell.findtext(value_tag)
        total = _TOTAL.fullmatch((formula.text or "").replace("$", ""))
        if total and column_index_from_string(total[1]) == column:
            sheet.totals.add(row)


def _note_tables(package: Package, sheet: Sheet) -> None:
    for part in package.related(sheet.part, "table"):
        sheet.tables[part] = table = package.parse(part)
        if int(table.get("totalsRowCount", 0)):
            sheet.totals.add(Area.of(table.attrib["ref"]).bottom)
