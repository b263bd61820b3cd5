"""Where cells are. Rows and columns count from 1."""

from string import digits
from typing import NamedTuple, Self

from openpyxl.utils import column_index_from_string, get_column_letter, range_boundaries

from gbssl.cli.files.workbook.package import Element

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
    """A cell may leave out its reference, and then follows the one before it."""
    if cell.get("r") is None:
        row, column = cell.getparent(), 0
        for other in row.iterchildren(cell.tag):
            column = column + 1 if other.get("r") is None else column_of(other)
            other.set("r", f"{get_column_letter(column)}{row.get('r')}")
    return column_index_from_string(cell.get("r").rstrip(digits))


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
