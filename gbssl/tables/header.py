"""Finding the header among the first rows of a file."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gbssl.tables.cells import fold
from gbssl.tables.numbers import NOT_A_NUMBER, is_number
from gbssl.tables.table import Hints

HEAD_ROWS = 200


class Header(NamedTuple):
    row: int
    """The position of the header, or of the first data row if there is none."""
    exists: bool

    @property
    def body(self) -> int:
        return self.row + self.exists

    def names(self, head: Sequence[list[str]], width: int) -> list[str]:
        if not self.exists:
            return [str(number + 1) for number in range(width)]
        return (head[self.row] + [""] * width)[:width]


def has_name(row: list[str], name: str | None) -> bool:
    return name is not None and not is_number(name) and fold(name) in map(fold, row)


def find_header(head: Sequence[list[str]], hints: Hints) -> Header:
    """The first row that spans the table and has the hinted name, unless it looks like data."""
    filled = [[place for place, cell in enumerate(row) if cell.strip()] for row in head]
    if not any(filled):
        raise ValueError("The file is empty.")
    if hints.header_row:
        if hints.header_row > len(head) or not filled[hints.header_row - 1]:
            raise ValueError(f"Row {hints.header_row} is empty, so it cannot be the header.")
        return Header(hints.header_row - 1, True)
    most, reach = max(map(len, filled)), max(places[-1] for places in filled if places)
    wide = [row for row, places in enumerate(filled) if 2 * len(places) >= most]
    spanning = [row for row in wide if filled[row][-1] == reach or len(filled[row]) > 2] or wide
    if hints.header_row == 0:
        return Header(
            next(row for row, places in enumerate(filled) if len(places) > (most > 2)), False
        )
    for row in (*spanning, *wide, *range(len(head))):
        if has_name(head[row], hints.column):
            return Header(row, True)
    if _is_data(head[spanning[0]], spanning[0]):
        return Header(next(row for row in wide if any(map(is_number, head[row]))), False)
    return Header(spanning[0], True)


def _is_data(cells: list[str], row: int) -> bool:
    filled = [cell for cell in cells if fold(cell) not in NOT_A_NUMBER]
    numbers = [cell.strip() for cell in filled if is_number(cell)]
    if 2 * len(numbers) <= len(filled):
        return False
    if not all(number.isdecimal() for number in numbers):
        return True
    values = np.array(numbers, dtype=float)
    if values[0] <= 1 and (np.diff(values) == 1).all():  # as pandas names an array's columns
        return False
    if len(values) > 2 and (np.diff(values) > 0).all():
        raise ValueError(
            f"Row {row + 1} holds rising numbers, which could be data or the names of columns. "
            f"Pass --no-header if they are data, or --header-row {row + 1} if they are names."
        )
    return True
