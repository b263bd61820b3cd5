"""Where cells are. Rows and columns count from 1."""

from collections.abc import Iterator
from string import digits
from typing import Any, NamedTuple, Self

from openpyxl.utils import column_index_from_string, get_column_letter, range_boundaries

from gbssl.cli.files.workbook.package import Element, sibling_tag
from gbssl.cli.files.workbook.runs import RUN, last_reference

MOST_ROWS, MOST_COLUMNS = 1_048_576, 16_384


class Area(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def of(cls, reference: str) -> Self:
        left, top, right, bottom = range_boundaries(reference)
        return cls(left or 1, top or 1, right or MOST_COLUMNS, bottom or MOST_ROWS)

    def reference(self, anchor: str = "") -> str:
        corners = (self.left, self.top), (self.right, self.bottom)
        return ":".join(f"{anchor}{get_column_letter(x)}{anchor}{y}" for x, y in corners)

    def meets(self, other: Area) -> bool:
        across = self.left <= other.right and other.left <= self.right
        return across and self.top <= other.bottom and other.top <= self.bottom


def column_of(cell: Element) -> int:
    """A cell with no reference follows the one before it. A run counts as its last cell."""
    if _reference(cell) is None:
        row, column = cell.getparent(), 0
        for other in cells_of(row):
            if _reference(other) is None:
                other.set("r", f"{get_column_letter(column + 1)}{row.get('r')}")
            column = column_of(other)
    return column_index_from_string(_reference(cell).rstrip(digits))


def _reference(cell: Element) -> Any:
    return last_reference(cell.text) if cell.tag.endswith(RUN) else cell.get("r")


def cells_of(row: Element) -> Iterator[Element]:
    """Its cells, and its runs of cells."""
    return row.iterchildren(sibling_tag(row, "c"), sibling_tag(row, RUN))


def number_rows(rows: Element, last: int) -> list[int]:
    """The numbers of `rows`, which come after row `last`. Those that lack theirs are given it."""
    numbers = []
    for row in rows:
        if row.get("r") is None:
            row.set("r", str(last + 1))
        numbers.append(last := int(row.get("r")))
        if not 0 < last <= MOST_ROWS:
            raise ValueError(f"it has a row {last}")
    return numbers
