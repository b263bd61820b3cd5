"""A table as it stands in a file."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gbssl.encoding import NOT_A_NUMBER, as_text, cell_text, fold, is_blank, is_number, is_text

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

    def __len__(self) -> int:
        return len(self.columns[0])

    @property
    def first_row(self) -> int:
        """The number that a spreadsheet shows beside the first row below the header."""
        return 1 if self.is_typed else len(self.above) + self.has_header + 1

    @cached_property
    def notes(self) -> dict[int, str]:
        """The rows that have cells but are no data, and what each is."""
        if self.is_typed or len(self._filled) < 4:
            return {}
        notes = dict.fromkeys(self._repeated_headers(), "repeats the header")
        if self.has_header and self._holds_units(self._filled[0], self._filled[1:6]):
            notes[self._filled[0]] = "seems to hold units"
        for row in self._filled[3:][::-1][:10]:
            if self._holds_totals(row):
                notes[row] = "holds totals"
            elif self._is_footnote(row, self._filled[1:3]):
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

    def _holds_units(self, row: int, below: np.ndarray) -> bool:
        cells, *rows = (self._cells(position)[:100] for position in (row, *below))
        over_numbers = [
            c for c, *rest in zip(cells, *rows, strict=True) if all(map(is_number, rest))
        ]
        words = sum(fold(cell) not in NOT_A_NUMBER for cell in over_numbers)
        filled, filled_there = (
            sum(bool(c.strip()) for c in part) for part in (cells, over_numbers)
        )
        return (words > 1 or filled == filled_there > 0) and not any(map(is_number, cells))

    def _is_footnote(self, row: int, typical: np.ndarray) -> bool:
        """Words in the first cell alone, where other rows have numbers in the rest."""
        first, *rest = self._cells(row)
        if "".join(rest).strip() or is_number(first):
            return False
        return all(sum(map(is_number, self._cells(other)[1:100])) > 1 for other in typical)

    def _holds_totals(self, row: int) -> bool:
        cells = zip(self._cells(row), self.columns, strict=True)
        cell, column = next(((c, col) for c, col in cells if c.strip()), ("", self.columns[0]))
        is_total = is_text(column) and fold(cell).rstrip(":") in _TOTALS
        return is_total and pc.sum(pc.equal(column, cell)).as_py() == 1
