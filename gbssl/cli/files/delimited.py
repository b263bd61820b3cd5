"""CSV and TSV. Written in its own format, each record keeps its very characters."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gbssl._support import Progress
from gbssl.cli.files.header import HEAD_ROWS, find_header, has_name
from gbssl.cli.files.table import Hints, Table
from gbssl.encoding import TEXT, as_text, counted, decimal_mark, is_blank, quoted

_SEPARATORS = (",", ";", "\t", "|")
_USUAL = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_BOM = "\N{ZERO WIDTH NO-BREAK SPACE}"
_CELLS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Records:
    lines: list[str]
    ends: np.ndarray
    """The number of lines up to the end of each record."""
    widths: np.ndarray
    separator: str
    encoding: str
    bom: str


def read(path: Path, hints: Hints) -> Table:
    encoding = hints.encoding or "utf-8"
    lines = _read_lines(path, encoding)
    bom = _BOM * lines[0].startswith(_BOM)
    lines[0] = lines[0].removeprefix(_BOM)
    csv.field_size_limit(2**31 - 1)
    separator = hints.separator or _find_separator(lines, path, hints)
    cells, widths, ends = _read_cells(lines, separator)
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
        Records(lines, ends, widths, separator, encoding, bom),
    )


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
    return "\t" if "\t" in best else best[0] if best else _USUAL.get(path.suffix.lower(), ",")


def _read_cells(lines: list[str], separator: str) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """All cells in one array, with each record's number of cells and its last line."""
    # In `a, "b, c"` the space must not hide the quote. Elsewhere a space belongs to its cell.
    quoting = [line for line in lines[:HEAD_ROWS] if f'{separator} "' in line]
    is_spaced = any(line.count(separator) == line.count(f"{separator} ") > 1 for line in quoting)
    try:
        return _split(lines, delimiter=separator, skipinitialspace=is_spaced, strict=True)
    except _StrayQuote:
        if separator != "\t":
            raise
    return _split(lines, delimiter=separator, quoting=csv.QUOTE_NONE)  # much TSV has no quoting


class _StrayQuote(ValueError):
    """Read leniently, it would swallow the rows up to the next quote."""


def _split(lines: list[str], **dialect: Any) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    reader, parts, waiting, widths, ends = csv.reader(lines, **dialect), [], [], [], [0]
    try:
        with Progress("Reading", len(lines)) as progress:
            for row in reader:
                waiting += row
                widths.append(len(row))
                ends.append(reader.line_num)
                if len(waiting) > _CELLS_AT_ONCE:
                    parts.append(pa.array(waiting, TEXT))
                    waiting.clear()
                    progress.show(reader.line_num)
    except csv.Error:
        raise _StrayQuote(
            f'Line {ends[-1] + 1:,} opens a quote (") that does not close at the end of a cell. '
            "Put that cell in quotes, and double each quote inside it."
        ) from None
    return pa.concat_arrays([*parts, pa.array(waiting, TEXT)]), np.array(widths), np.array(ends[1:])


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


def write(table: Table, added: dict[str, pa.Array], path: Path) -> None:
    records = table.source if isinstance(table.source, Records) else None
    separator = _USUAL.get(path.suffix.lower())
    keeps_records = records and (
        separator is None
        or path.suffix.lower() == table.path.suffix.lower()
        or (separator == "\t") == (records.separator == "\t")
    )
    new = [_with_mark(column, table.decimal) for column in added.values()]
    with path.open("w", encoding=records.encoding if records else "utf-8", newline="") as file:
        file.write(records.bom if records else "")
        if records and keeps_records:
            file.writelines(_extended(records, table, list(added), new))
        else:
            writer = csv.writer(file, delimiter=separator or ",")
            writer.writerows(table.above + [[*table.names, *added]] * table.has_header)
            writer.writerows(_rows(table.columns + new))


def _with_mark(column: pa.Array, decimal: str | None) -> pa.Array:
    if decimal == "," and pa.types.is_floating(column.type):
        return pc.replace_substring(as_text(column), ".", ",")
    return column


def _rows(columns: list[pa.Array]) -> Iterator[tuple[str, ...]]:
    count, step = len(columns[0]), max(_CELLS_AT_ONCE // len(columns), 200)
    with Progress("Writing", count) as progress:
        for start in range(0, count, step):
            progress.show(start)
            parts = (as_text(column[start : start + step]).to_pylist() for column in columns)
            yield from zip(*parts, strict=True)


def _extended(
    records: Records, table: Table, names: list[str], new: list[pa.Array]
) -> Iterator[str]:
    """Each record as it was, with the new cells before its line end."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=records.separator)
    additions = chain([()] * len(table.above), [names] * table.has_header, _rows(new))
    start, sizes = 0, zip(records.ends.tolist(), records.widths.tolist(), strict=True)
    for cells, (end, width) in zip(additions, sizes, strict=True):
        record, start = "".join(records.lines[start:end]), end
        if width > 1 or any(cells):
            writer.writerow([""] * (len(table.columns) - width + 1) + [*cells] if cells else [])
            text = record.rstrip("\r\n")
            record = text + buffer.getvalue()[:-2] + record[len(text) :]
            buffer.seek(0)
            buffer.truncate()
        yield record
