"""Rows right below the header that belong to it: units, or a survey's questions and codes."""

from collections import Counter

from gbssl.encoding import NOT_A_NUMBER, fold, is_number

_MOST_SUBHEADERS = 4
SAMPLE_ROWS = 100
_QUALTRICS = '{"ImportId"'  # how the last of its three header rows begins


def count_subheaders(columns: list[list[str]]) -> int:
    """How many of the first rows are no data, given the first cells of each column."""
    candidates = range(min(_MOST_SUBHEADERS, len(columns[0]) - 3))
    for row in candidates:
        if any(column[row].startswith(_QUALTRICS) for column in columns):
            return row + 1
    return next((row for row in candidates if not _is_subheader(columns, row)), len(candidates))


def _is_subheader(columns: list[list[str]], row: int) -> bool:
    """It has no number, and its words are out of place in their columns."""
    filled = [column for column in columns if column[row].strip()]
    if any(is_number(column[row]) for column in filled):
        return False
    over_numbers = words_over_numbers = strangers = familiar = 0
    for column in filled:
        cell, *rest = map(fold, column[row:])
        below = Counter(text for text in rest if text not in NOT_A_NUMBER)
        numbers = sum(count for text, count in below.items() if is_number(text))
        if numbers > 1 and numbers >= 0.75 * below.total():
            over_numbers += 1
            words_over_numbers += cell not in NOT_A_NUMBER
        elif cell in below:
            familiar += 1
        elif cell not in NOT_A_NUMBER and below.total() >= 20:
            # By Good and Turing, a new value is as likely as one that was seen just once.
            strangers += list(below.values()).count(1) <= 0.05 * below.total()
    if words_over_numbers > 1 or (over_numbers == len(filled) and (words_over_numbers or not row)):
        return bool(filled)
    return words_over_numbers + strangers > 1 and not familiar
