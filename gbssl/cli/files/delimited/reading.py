"""Reading CSV and TSV."""

import csv
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gbssl._support import Progress
from gbssl.cli.files.header import HEAD_ROWS, find_header, has_name
from gbssl.cli.files.limits import check_cells
from gbssl.cli.files.table import CELLS_AT_ONCE, Hints, Table
from gbssl.encoding import TEXT, counted, decimal_mark, is_blank, quoted

_SEPARATORS = (",", ";", "\t", "|")
USUAL_SEPARATORS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_BOM = "\N{ZERO WIDTH NO-BREAK SPACE}"


class Dialect(NamedTuple):
    separator: str
    is_spaced: bool = False
    """Whether a space follows each separator."""
    has_quoting: bool = True


@dataclass(frozen=True)
class Records:
    lines: list[str]
    ends: np.ndarray
    """The number of lines up to the end of each record."""
    widths: np.ndarray
    dialect: Dialect
    encoding: str
    bom: str


def read(path: Path, hints: Hints) -> Table:
    encoding = hints.encoding or "utf-8"
    lines = _read_lines(path, encoding)
    bom = _BOM * lines[0].startswith(_BOM)
    lines[0] = lines[0].removeprefix(_BOM)
    with _long_cells_allowed():
        separator = hints.separator or _find_separator(lines, path, hints)
        dialect, cells, widths, ends = _read_cells(lines, separator)
    check_cells(path, len(widths), int(widths.max()))
    starts = np.cumsum(widths) - widths
    first_rows = islice(zip(starts, widths, strict=True), HEAD_ROWS + (hints.header_row or 0))
    head = [cells[start : start + width].to_pylist() for start, width in first_rows]
    header = find_header(head, hints)
    if separator == "\t" and header.exists and _has_row_names(cells, starts, widths, header.row):
        head[header.row].insert(0, "")
        widths[header.row] += 1
    named = widths[header.row] if header.exists else np.bincount(widths[widths > 0]).argmax()
    _check_widths(cells, starts, widths, ends, header.body, int(named), separator)
    starts, lengths = starts[header.body :], widths[header.body :]
    width = int(widths[header.row :].max())
    columns = [cells.take(pa.array(starts + j, mask=lengths <= j)) for j in range(width)]
    sample = islice(chain(*head[header.body :]), 20_000)
    return Table(
        path,
        header.names(head, width),
        columns,
        header.exists,
        head[: header.row],
        hints.decimal or ("." if separator == "," else decimal_mark(sample)),
        Records(lines, ends, widths, dialect, encoding, bom),
    )


@contextmanager
def _long_cells_allowed() -> Iterator[None]:
    usual = csv.field_size_limit(2**31 - 1)  # for the whole process
    try:
        yield
    finally:
        csv.field_size_limit(usual)


def _read_lines(path: Path, encoding: str) -> list[str]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            return file.readlines() or [""]
    except LookupError:
        raise ValueError(f"There is no encoding {encoding!r}. Try cp1252 or utf-16.") from None
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding} text. Name its encoding, as in --encoding cp1252 or "
            "--encoding utf-16, or save it as UTF-8."
        ) from None


def _find_separator(lines: list[str], path: Path, hints: Hints) -> str:
    """The one that shows the hinted column and gives most rows the same number of cells."""
    scores = {}
    for separator in _SEPARATORS:
        reader = csv.reader(lines[:5000], delimiter=separator, skipinitialspace=True)
        rows = [row for row in islice(reader, 50) if "".join(row).strip()]
        split = [row for row in rows if len(row) > 1]
        named = any(has_name(row, hints.column) for row in split)
        alike = max(Counter(map(len, split)).values(), default=0)
        if named or 2 * alike > len(rows):
            scores[separator] = named, alike / len(rows)
    best = [separator for separator in scores if scores[separator] == max(scores.values())]
    if len(best) > 1 and "\t" not in best:
        raise ValueError(
            f"The cells of {path} could be separated by {best[0]!r} or by {best[1]!r}. Say which, "
            f"as in --separator {best[1]!r}."
        )
    return (
        "\t"
        if "\t" in best
        else best[0]
        if best
        else USUAL_SEPARATORS.get(path.suffix.lower(), ",")
    )


_Cells = tuple[Dialect, pa.Array, np.ndarray, np.ndarray]


def _read_cells(lines: list[str], separator: str) -> _Cells:
    """The dialect, all cells in one array, and each record's number of cells and last line."""
    # In `a, "b, c"` the space must not hide the quote. Elsewhere a space belongs to its cell.
    quoting = [line for line in lines[:HEAD_ROWS] if f'{separator} "' in line]
    is_spaced = any(line.count(separator) == line.count(f"{separator} ") > 1 for line in quoting)
    try:
        return _split(lines, Dialect(separator, is_spaced))
    except _StrayQuote:
        if separator != "\t":
            raise
    return _split(lines, Dialect(separator, has_quoting=False))  # much TSV has no quoting


class _StrayQuote(ValueError):
    """Read leniently, it would swallow the rows up to the next quote."""


def _split(lines: list[str], dialect: Dialect) -> _Cells:
    reader = csv.reader(
        lines,
        delimiter=dialect.separator,
        skipinitialspace=dialect.is_spaced,
        quoting=csv.QUOTE_MINIMAL if dialect.has_quoting else csv.QUOTE_NONE,
        strict=True,
    )
    parts, waiting, widths, ends = [], [], [], [0]
    try:
        with Progress("Reading", len(lines)) as progress:
            for row in reader:
                waiting += row
                widths.append(len(row))
                ends.append(reader.line_num)
                if len(waiting) > CELLS_AT_ONCE:
                    parts.append(pa.array(waiting, TEXT))
                    waiting.clear()
                    progress.show(reader.line_num)
    except csv.Error:
        raise _StrayQuote(
            f'Line {ends[-1] + 1:,} opens a quote (") that does not close at the end of a cell. '
            "Put that cell in quotes, and double each quote inside it."
        ) from None
    cells = pa.concat_arrays([*parts, pa.array(waiting, TEXT)])
    return dialect, cells, np.array(widths), np.array(ends[1:])


def _has_row_names(cells: pa.Array, starts: np.ndarray, widths: np.ndarray, header: int) -> bool:
    """R gives its column of row names no cell in the header."""
    rows = header + 1 + np.flatnonzero(widths[header + 1 :])
    if len(rows) == 0 or (widths[rows] != widths[header] + 1).any():
        return False
    firsts, lasts = cells.take(starts[rows]), cells.take(starts[rows] + widths[header])
    return len(pc.unique(firsts)) == len(rows) and not is_blank(lasts).all()


def _check_widths(
    cells: pa.Array,
    starts: np.ndarray,
    widths: np.ndarray,
    ends: np.ndarray,
    body: int,
    named: int,
    separator: str,
) -> None:
    """Cells beyond the last column may only be empty: others mean that a row has slipped."""
    for record in body + np.flatnonzero(widths[body:] > named):
        extra = cells[starts[record] + named : starts[record] + widths[record]].to_pylist()
        if surplus := "".join(extra).strip():
            raise ValueError(
                f"Line {ends[record]:,} has {widths[record]} cells for {counted(named, 'column')}, "
                f"with {quoted(surplus)} left over. Put quotes around each cell that holds "
                f"{separator!r}, and give every column a name, row names included."
            )
