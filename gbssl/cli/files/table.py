"""A table as it stands in a file."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gbssl._support import Progress
from gbssl.cli.files.subheaders import SAMPLE_ROWS, count_subheaders
from gbssl.encoding import TEXT, as_text, cell_text, fold, is_blank, is_number, is_text

CELLS_AT_ONCE = 200_000
_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "totaal"}


@dataclass(frozen=True)
class Hints:
    """What the user has said about a file. The rest is worked out from it."""

    column: str | None = None
    """A name that the header holds."""
    header_row: int | None = None
    """Counted from 1, with 0 for no header."""
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None


@dataclass
class Table:
    path: Path
    names: list[str]
    """The header as written, or the numbers from 1 if there is none."""
    columns: list[pa.Array]
    """Every row below the header, empty ones included."""
    has_header: bool = True
    above: list[list[str]] = field(default_factory=list)
    """The rows above the header, such as a title."""
    decimal: str | None = "."
    source: Any = None
    """What the format needs in order to write the same file again."""
    is_typed: bool = False
    """Whether the format has a schema, and so no rows but data."""
    marked: dict[int, str] = field(default_factory=dict)
    """The rows that the file itself shows to be no data, and what each is."""

    def __len__(self) -> int:
        return len(self.columns[0])

    @property
    def first_row(self) -> int:
        """The number that a spreadsheet shows beside the first row below the header."""
        return 1 if self.is_typed else len(self.above) + self.has_header + 1

    @cached_property
    def notes(self) -> dict[int, str]:
        """The rows that have cells but are no data, and what each is."""
        if self.is_typed:
            return {}
        notes = {
            row: self.marked[row] for row in self._filled[np.isin(self._filled, list(self.marked))]
        }
        if len(filled := self._filled[~np.isin(self._filled, list(notes))]) < 4:
            return notes
        notes |= dict.fromkeys(self._repeated_headers(), "repeats the header")
        if self.has_header:
            sample = [as_text(c.take(filled[:SAMPLE_ROWS])).to_pylist() for c in self.columns[:100]]
            subheaders = filled[: count_subheaders(sample)]
            notes = dict.fromkeys(subheaders, "seems to hold units or more of the header") | notes
        for row in filled[3:][::-1][:10]:
            if self._holds_totals(row):
                notes[row] = "holds totals"
            elif self._is_footnote(row, [r for r in filled[:8] if r not in notes][1:3]):
                notes[row] = "is a note below the table"
            else:
                break
        return notes

    @cached_property
    def rows(self) -> np.ndarray:
        """The positions of the rows that hold data."""
        if self.is_typed:
            return np.arange(len(self))
        return self._filled[~np.isin(self._filled, list(self.notes))]

    def data(self, place: int) -> pa.Array:
        """A column's cells in those rows."""
        column = self.columns[place]
        return column if len(self.rows) == len(self) else column.take(self.rows)

    def spread(self, values: pa.Array) -> pa.Array:
        """One value a data row, with empty cells in the other rows."""
        positions = np.full(len(self), -1)
        positions[self.rows] = np.arange(len(self.rows))
        return values.take(pa.array(positions, mask=positions < 0))

    @cached_property
    def _filled(self) -> np.ndarray:
        empty = np.arange(len(self))
        for column in self.columns:
            if len(empty := empty[is_blank(column.take(empty))]) == 0:
                break
        return np.delete(np.arange(len(self)), empty)

    def _cells(self, row: int) -> list[str]:
        return [cell_text(column[row].as_py()) for column in self.columns]

    def _repeated_headers(self) -> list[int]:
        rows = self._filled if self.has_header and len(self.columns) > 1 else self._filled[:0]
        for name, column in zip(self.names, self.columns, strict=True):
            rows = rows[pc.equal(as_text(column.take(rows)), name).to_numpy(zero_copy_only=False)]
            if len(rows) == 0:
                break
        return rows.tolist()

    def _is_footnote(self, row: int, typical: list[int]) -> bool:
        """Words in the first cell alone, where other rows have numbers in the rest."""
        first, *rest = self._cells(row)
        if "".join(rest).strip() or is_number(first):
            return False
        return bool(typical) and all(
            sum(map(is_number, self._cells(other)[1:100])) > 1 for other in typical
        )

    def _holds_totals(self, row: int) -> bool:
        cells = zip(self._cells(row), self.columns, strict=True)
        cell, column = next(((c, col) for c, col in cells if c.strip()), ("", self.columns[0]))
        is_total = is_text(column) and fold(cell).rstrip(":") in _TOTALS
        return is_total and pc.sum(pc.equal(column, cell)).as_py() == 1


class Changes(NamedTuple):
    """The columns to write, each with a cell for every row of a table."""

    added: dict[str, pa.Array]
    replaced: dict[int, pa.Array]
    """By position. Only the data rows change."""

    def applied_to(self, table: Table) -> list[pa.Array]:
        columns, is_data = list(table.columns), np.isin(np.arange(len(table)), table.rows)
        for place, new in self.replaced.items():
            if any(as_text(columns[place].filter(~is_data)).to_pylist()):
                new = pc.if_else(is_data, as_text(new), as_text(columns[place]))
            columns[place] = new
        return [*columns, *self.added.values()]


def row_blocks(columns: list[pa.Array]) -> Iterator[tuple[int, list[pa.Array]]]:
    """Slices of the columns for a writer, each with the position of its first row."""
    count, step = len(columns[0]), max(CELLS_AT_ONCE // len(columns), 1000)
    with Progress("Writing", count) as progress:
        for start in range(0, count, step):
            progress.show(start)
            yield start, [column[start : start + step] for column in columns]


def concatenated(*parts: pa.Array | str, separator: str = "") -> pa.Array:
    """Row by row, the parts as one text; null where any part is."""
    texts = (pa.scalar(p, TEXT) if isinstance(p, str) else p for p in (*parts, separator))
    return pc.binary_join_element_wise(*texts)
