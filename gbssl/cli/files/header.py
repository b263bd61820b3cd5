"""Finding the header among the first rows of a file."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gbssl.cli.files.table import Hints
from gbssl.encoding import NOT_A_NUMBER, fold, is_number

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
            next(row for row, cells in enumerate(filled) if len(cells) > (most > 2)), False
        )
    first = spanning[0]
    if first - 1 in wide and _has_numbers(head[first]) and not _has_numbers(head[first - 1]):
        first -= filled[first - 1][-1] > 0  # a header that leaves its last column unnamed
    for row in (*spanning, *wide, *range(len(head))):
        if has_name(head[row], hints.column) and (row <= first or not _follows_data(head, row)):
            return Header(row, True)
    if _is_data(head[first], first):
        return Header(next(row for row in wide if _has_numbers(head[row])), False)
    if len(spanning) > 2 and first == spanning[0] and filled[first][-1] < filled[spanning[1]][-1]:
        names, data = (head[row] for row in spanning[1:3])
        if _has_numbers(data) and not _has_numbers(names):  # the first is a title with commas
            return Header(spanning[1], True)
    return Header(first, True)


def _follows_data(head: Sequence[list[str]], row: int) -> bool:
    """Numbers right below a full row are data, even if a cell there matches the name."""
    return (
        _has_numbers(head[row]) and len(head[row - 1]) >= len(head[row]) and all(head[row - 1][:2])
    )


def _has_numbers(cells: list[str]) -> bool:
    return any(map(is_number, cells))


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
