"""Finding the header among the first rows of a file."""

from collections.abc import Sequence
from contextlib import suppress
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
    if _is_data(head, first):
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


def _is_data(head: Sequence[list[str]], row: int) -> bool:
    filled = [cell for cell in head[row] if fold(cell) not in NOT_A_NUMBER]
    places = [place for place, cell in enumerate(head[row]) if is_number(cell)]
    if 2 * len(places) <= len(filled):
        return False
    values = _values(head[row], places)
    is_whole = all(head[row][place].strip().isdecimal() for place in places)
    if is_whole and values[0] <= 1 and (np.diff(values) == 1).all():
        return False  # as pandas names an array's columns
    if len(values) < 3 or not (trend := _trend(values)):
        return True
    # Years, wavelengths and doses run in order. So may data, but then the next rows look alike.
    below = np.array([_values(cells, places) for cells in head[row + 1 : row + 51] if any(cells)])
    if (is_whole and trend > 0) or (len(below) > 1 and _stands_out(values, below)):
        raise ValueError(
            f"Row {row + 1} holds {'rising' if trend > 0 else 'falling'} numbers, which could be "
            "data or the names of columns. Pass --no-header if they are data, or "
            f"--header-row {row + 1} if they are names."
        )
    return True


def _values(cells: list[str], places: list[int]) -> np.ndarray:
    values = np.full(len(places), np.nan)
    for position, place in enumerate(places):
        with suppress(IndexError, ValueError):
            values[position] = float(cells[place].replace(",", "."))
    return values


def _trend(values: np.ndarray) -> int:
    return int((values[1:] > values[:-1]).all()) - int((values[1:] < values[:-1]).all())


def _stands_out(values: np.ndarray, below: np.ndarray) -> bool:
    """Whether ordered `values` lie far from the rows `below`, or are ordered beyond chance."""
    low, high = np.fmin.reduce(below), np.fmax.reduce(below)
    is_far = (values < 2 * low - high) | (values > 2 * high - low)
    is_alone = sum(_trend(other) != 0 for other in below) < len(below) / 10
    is_even = len(values) > 3 and np.allclose(np.diff(values), values[1] - values[0])
    return is_far.mean() > 0.5 or (is_alone and (is_even or len(values) > 6))
