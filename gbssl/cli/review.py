"""The columns that `gbssl label` writes and `gbssl evaluate` reads, and the rows to look at."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gbssl import Result
from gbssl.cli.files.table import Table
from gbssl.cli.files.target import Target
from gbssl.encoding import TEXT, find_column, fold

COLUMNS = ("predicted", "confidence", "novelty", "review")
_DOUBTFUL = 0.5  # more likely wrong than right


class Review(NamedTuple):
    """Rows for the user to look at, under the words that mark them. No row is in two."""

    next: np.ndarray
    suspect: np.ndarray
    audit: np.ndarray
    overruled: np.ndarray


def pick_for_review(result: Result, to_label: int, to_audit: int, seed: int) -> Review:
    """The audit draws first, since it must be uniform over all rows without a label."""
    none = np.empty(0, dtype=int)
    audit = result.audit(to_audit, seed=seed) if to_audit else none
    picks = result.suggest(to_label) if to_label else none
    if np.isin(picks, audit).any():
        picks = result.suggest(to_label + len(audit))
    doubtful = int(np.sum(result.doubt > _DOUBTFUL))
    suspects = result.suspects(doubtful) if doubtful else none
    picks = picks[~np.isin(picks, audit)][:to_label]
    overruled = np.setdiff1d(np.flatnonzero(result.overruled), np.r_[picks, suspects, audit])
    return Review(picks, suspects, audit, overruled)


def result_columns(result: Result, target: Target, review: Review) -> Iterator[pa.Array]:
    """The cells of `COLUMNS`."""
    yield target.decode(result.labels)
    yield pa.array(result.confidence.astype(np.float64).round(4), mask=result.unreached)
    yield pa.array(result.novelty.astype(np.float64).round(4))
    marks = np.full(len(result), None)
    for word, rows in review._asdict().items():
        marks[rows] = word
    yield pa.array(marks, TEXT)


def column_names(table: Table, place: int, kinds: tuple[str, ...] = COLUMNS) -> list[str]:
    """The names of `COLUMNS` for the labels at `place`: all in the table already, or all free.

    A table with only some of the names may mean something else by them, so those stay untouched.
    """
    taken, stem = set(map(fold, table.names)), table.names[place].strip()
    for number in count(1):
        names = [f"{stem}_{column}{f'_{number}' * (number > 1)}" for column in kinds]
        if taken.isdisjoint(map(fold, names)):
            return names
        if taken.issuperset(map(fold, names)):
            break
    return [table.names[find_column(table.names, name)] for name in names]
