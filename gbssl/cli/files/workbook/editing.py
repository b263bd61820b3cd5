"""Writing columns into a copy of a workbook by editing its XML.

Loading and saving it with openpyxl would drop charts and the saved values of formulas.
"""

import shutil
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from xml.sax import saxutils

import numpy as np
import pyarrow as pa
from lxml import etree
from openpyxl.utils import get_column_letter

from gbssl._support import Progress
from gbssl.cli.files.table import Changes, Table, concatenated
from gbssl.cli.files.workbook.package import (
    Batches,
    Element,
    new_archive,
    open_package,
    reporting_damage,
    serialised,
    sibling_tag,
    write_behind,
)
from gbssl.cli.files.workbook.places import column_of, number_rows
from gbssl.cli.files.workbook.ranges import Growth
from gbssl.cli.files.workbook.runs import RUN, Runs, placeholders
from gbssl.cli.files.workbook.values import cells_xml, inline_string
from gbssl.encoding import TEXT


def edit(table: Table, changes: Changes, path: Path) -> None:
    _check_no_formula_is_lost(table, changes)
    sheet = replace(
        table.source, outline=deepcopy(table.source.outline), tables=deepcopy(table.source.tables)
    )
    with table.path.open("rb") as file, reporting_damage(table.path), new_archive(path) as new:
        package = open_package(file)
        growth = Growth(package, sheet, table, changes)
        written = [*(place + 1 for place in changes.replaced), *growth.headings]
        runs = Runs(columns=min(written, default=1) - 1)
        batches = Batches(package, sheet.part, "sheetData", runs.replace)
        for part in dict.fromkeys(package.archive.namelist()):
            if part in growth.parts:
                new.writestr(part, serialised(growth.parts[part]))
                continue
            is_large = package.archive.getinfo(part).file_size > 2**30
            with new.open(part, "w", force_zip64=is_large) as copy:
                if part == sheet.part:
                    rows = _edited_rows(batches, runs, table, changes, growth.headings)
                    write_behind(copy, map(runs.restore, _sheet(sheet.outline, rows)))
                else:
                    with package.archive.open(part) as original:
                        shutil.copyfileobj(original, copy)


def _check_no_formula_is_lost(table: Table, changes: Changes) -> None:
    for place in changes.replaced:
        rows = np.intersect1d(
            table.source.formulas.get(place + 1, []), table.rows + table.first_row
        )
        if len(rows):
            raise ValueError(
                f"Column {table.names[place]!r} would be overwritten, but it has a formula in row "
                f"{rows[0]:,}. Rename that column."
            )


def _sheet(outline: Element, batches: Iterator[Element]) -> Iterator[bytes]:
    """The outline's XML, with the rows back in their place."""
    outline.find("{*}sheetData").append(etree.Comment("rows"))
    start, end = serialised(outline).split(b"<!--rows-->")
    yield start
    for batch in batches:
        if len(batch):
            xml = etree.tostring(batch, encoding="UTF-8")
            yield xml[xml.index(b">") + 1 : xml.rindex(b"<")]
    yield end


def _edited_rows(
    batches: Batches, runs: Runs, table: Table, changes: Changes, headings: dict[int, str]
) -> Iterator[Element]:
    columns = {place + 1: column for place, column in changes.replaced.items()}
    columns |= enumerate(changes.added.values(), len(table.columns) + 1)
    data_rows, written, numbers = set((table.rows + table.first_row).tolist()), set(columns), [0]
    with Progress("Writing", batches.size) as progress:
        for batch in batches:
            progress.show(batches.done)
            numbers = number_rows(batch, numbers[-1]) or numbers[-1:]
            rows = dict(zip(numbers, batch, strict=False))
            if table.has_header and (header := rows.get(table.first_row - 1)) is not None:
                _put_headings(header, headings, runs)
            if edited := [number for number in rows if number in data_rows]:
                new = _new_cells(columns, np.array(edited), table.first_row)
                for number, xml in zip(edited, new, strict=True):
                    if not _append(row := rows[number], xml, written, runs):
                        _put(row, _parsed(xml, row), written, len(table.columns))
            yield batch


def _parsed(xml: str, like: Element) -> list[Element]:
    """Cells in the namespace of `like`."""
    namespace = saxutils.quoteattr(etree.QName(like).namespace or "")
    return etree.fromstring(f"<row xmlns={namespace}>{xml}</row>")[:]


def _new_cells(columns: dict[int, pa.Array], numbers: np.ndarray, first_row: int) -> list[str]:
    """The XML for each of these rows."""
    rows, positions = pa.array(numbers).cast(TEXT), numbers - first_row
    cells = (cells_xml(columns[place].take(positions), place, rows) for place in sorted(columns))
    return concatenated(*cells).to_pylist()


def _put_headings(row: Element, headings: dict[int, str], runs: Runs) -> None:
    """In the style of the last name in the row."""
    for mark in placeholders(row):
        row[row.index(mark) : row.index(mark) + 1] = _parsed(runs.take(mark).decode(), row)
    xml = (
        f'<c r="{get_column_letter(place)}{row.get("r")}"{inline_string(headings[place])}</c>'
        for place in sorted(headings)
    )
    cells, style = _parsed("".join(xml), row), row.xpath("string(*[*][last()]/@s)")
    for cell in cells if style else ():
        cell.set("s", style)
    if cells:
        _put(row, cells, set(headings), 0)


def _append(row: Element, xml: str, columns: set[int], runs: Runs) -> bool:
    """`_put` without parsing, if the new cells end the row and have no styles to take over."""
    if row.prefix:
        return False
    old = []
    for cell in reversed(row):
        if not cell.get("r"):
            return False
        if (column := column_of(cell)) < min(columns):
            break
        if column not in columns or cell.get("s", "0") != "0":
            return False
        old.append(cell)
    for cell in old:
        row.remove(cell)
    row.attrib.pop("spans", None)
    etree.SubElement(row, sibling_tag(row, "c"), {RUN: str(runs.hold(xml.encode()))})
    return True


def _put(row: Element, cells: list[Element], columns: set[int], styled: int) -> None:
    """Put `cells` in place of those in `columns`. The first `styled` columns keep their styles."""
    row.attrib.pop("spans", None)
    by_column = {column_of(cell): cell for cell in row.iterchildren(sibling_tag(row, "c"))}
    new = {column_of(cell): cell for cell in cells}
    for column in columns & by_column.keys():
        row.remove(old := by_column.pop(column))
        if column <= styled and old.get("s"):
            new.setdefault(column, etree.Element(old.tag, r=old.get("r"))).set("s", old.get("s"))
    for position, column in enumerate(sorted(by_column | new)):
        if column in new:
            row.insert(position, new[column])
