"""Finding the table in a workbook."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gbssl._support import RefusedFile, warn
from gbssl.cli.files.header import HEAD_ROWS, Header, find_header, has_name
from gbssl.cli.files.limits import check_cells
from gbssl.cli.files.table import Hints, Table
from gbssl.cli.files.workbook.package import Package, open_package, reporting_damage
from gbssl.cli.files.workbook.places import Area
from gbssl.cli.files.workbook.sheet import Sheet, is_value, scan
from gbssl.cli.files.workbook.values import Decoders
from gbssl.encoding import TEXT, cell_text, counted, fold, listing


def read(path: Path, hints: Hints) -> Table:
    with path.open("rb") as file, reporting_damage(path):
        package = open_package(file)
        sheet = _choose_sheet(package, decoders := Decoders(package), hints)
        grid = scan(package, sheet, decoders)
        is_filled = is_value(grid)
        merges = _merges_with_values(sheet, is_filled)
    if sheet.unsaved:
        warn(
            f"Sheet {sheet.title!r} has {counted(sheet.unsaved, 'formula')} with no saved value, "
            "read as empty. Open and save the workbook in a spreadsheet program to use them."
        )
    head = _texts(grid[: HEAD_ROWS + (hints.header_row or 0)])
    header = find_header(head, hints)
    if hints.header_row is None:
        header = _below_merges(header, merges)
    notes = dict.fromkeys(sheet.totals, "holds totals") | _unmerge(grid, is_filled, merges, header)
    # One long string can stand in any number of cells.
    characters = sum(len(value) for value in grid[is_filled] if type(value) is str)
    check_cells(path, len(grid), grid.shape[1], characters)
    # A formula that shows nothing still takes up its column.
    used = [column for column, rows in sheet.formulas.items() if rows[-1] > header.row]
    width = max([int(np.flatnonzero(is_filled[header.row :].any(axis=0))[-1]) + 1, *used])
    body, empty = grid[header.body :], pa.nulls(len(grid) - header.body, TEXT)
    filled = set(np.flatnonzero(is_filled[header.body :].any(axis=0)))
    return Table(
        path,
        header.names(_texts(grid[: header.body]), width),
        [
            _as_column(body[:, place].tolist()) if place in filled else empty
            for place in range(width)
        ],
        header.exists,
        head[: header.row],
        hints.decimal or ".",
        sheet,
        marked={row - header.body - 1: note for row, note in notes.items()},
    )


def _texts(grid: np.ndarray) -> list[list[str]]:
    """Each row up to its last value."""
    ends = (is_value(grid) * np.arange(1, grid.shape[1] + 1)).max(axis=1, initial=0)
    return [list(map(cell_text, row[:end])) for row, end in zip(grid, ends, strict=True)]


def _choose_sheet(package: Package, decoders: Decoders, hints: Hints) -> Sheet:
    parts = package.sheets()
    sheets = {
        title: Sheet(title, part, [other for other in parts if other != title])
        for title, part in parts.items()
        if part
    }
    if not 0 < len(sheets) == len({sheet.part for sheet in sheets.values()}):
        raise ValueError("its sheets are missing")
    if hints.sheet is not None:
        if chosen := [title for title in sheets if fold(title) == fold(hints.sheet)]:
            return sheets[chosen[0]]
        titles = listing(map(repr, sheets), 12)
        raise RefusedFile(f"There is no sheet {hints.sheet!r}. The sheets are {titles}.")
    heads = {t: _texts(scan(package, sheet, decoders, HEAD_ROWS)) for t, sheet in sheets.items()}
    filled = [title for title in sheets if any(heads[title])] or list(sheets)[:1]
    named = [title for title in filled if any(has_name(row, hints.column) for row in heads[title])]
    tables = [title for title in named or filled if sum(len(row) > 1 for row in heads[title]) > 2]
    if len(tables) > 1:
        titles = listing(map(repr, tables))
        raise RefusedFile(f"Sheets {titles} could each be the table. Choose one with --sheet.")
    return sheets[max(tables or named or filled, key=lambda title: sum(map(len, heads[title])))]


def _merges_with_values(sheet: Sheet, is_filled: np.ndarray) -> list[Area]:
    height, width = is_filled.shape
    merges = [
        Area(left, top, min(right, width), min(bottom, height))
        for left, top, right, bottom in sheet.merges.values()
        if top <= height and left <= width and is_filled[top - 1, left - 1]
    ]
    if sum((m.bottom - m.top + 1) * (m.right - m.left + 1) for m in merges) > is_filled.size:
        raise ValueError("its merged cells overlap")
    return merges


def _below_merges(header: Header, merges: list[Area]) -> Header:
    """Where names are merged down, the header has up to three rows; the last names each column."""
    bottoms = [m.bottom - 1 for m in merges if m.top <= header.body <= m.bottom <= m.top + 2]
    return Header(max(bottoms), True) if header.exists and bottoms else header


def _unmerge(
    grid: np.ndarray, is_filled: np.ndarray, merges: list[Area], header: Header
) -> dict[int, str]:
    """Put each merged value in all its cells. Return the rows that are only a merged caption."""
    counts, captions = is_filled.sum(axis=1), {}
    for left, top, right, bottom in merges:
        if top > header.body and right > left and counts[top - 1 : bottom].sum() == 1:
            captions[top] = "is a caption"
        elif bottom > header.row:
            # Empty rows stay empty, and a name over several columns names only the first.
            rows = top - 1 + np.flatnonzero(counts[top - 1 : bottom])
            columns = slice(left - 1, right if top > header.body else left)
            grid[rows, columns], is_filled[rows, columns] = grid[top - 1, left - 1], True
    return captions


def _as_column(cells: list[Any]) -> pa.Array:
    kinds = set(map(type, cells)) - {type(None)}
    if len(kinds) == 1 or kinds == {int, float}:
        try:
            return pa.array(cells, TEXT if kinds == {str} else None)
        except OverflowError, pa.ArrowInvalid:
            pass  # whole numbers that are too long stay exact as text
    return pa.array([None if cell is None else cell_text(cell) for cell in cells], TEXT)
