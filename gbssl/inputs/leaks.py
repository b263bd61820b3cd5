"""Columns that give the labels away, or set their rows apart, and so may not be features."""

from typing import Any

import numpy as np

from gbssl._support import ColumnWarning, warn
from gbssl.inputs.frames import cells_of, column_names, column_of, is_frame, with_rows
from gbssl.inputs.labels import as_vector, is_unlabeled

_SAMPLE = 200
_BEYOND_CHANCE = 20  # labels that a column must repeat, if nothing else shows that it is y


def label_columns(X: Any, y: Any, labelled: np.ndarray | None = None) -> dict[int, str]:
    """The place of each such column, and the reason. `labelled` are the rows with a label.

    It warns of those that are not `y` itself, since the user may not expect it.
    """
    if y is None or not is_frame(X):
        return {}
    given = as_vector(y, "y")
    if labelled is None:
        labelled = np.flatnonzero([not is_unlabeled(value) for value in given.tolist()])
    if len(labelled) == 0:
        return {}
    rows, others = _spread(labelled), np.delete(np.arange(len(given)), labelled)
    labels, names = given[rows].tolist(), column_names(X) or ()
    named = [place for place, name in enumerate(names) if name == str(getattr(y, "name", None))]
    are_words = isinstance(labels[0], str) and any(map(str.isalpha, labels[0]))
    sample, found = with_rows(X, np.concatenate([rows, _spread(others)])), {}
    for place in sorted({*named, *_candidates(sample, len(rows))}):
        cells = _keys(column_of(sample, place))
        cells, rest = cells[: len(rows)], set(cells[len(rows) :])
        if is_apart := len(rest) == 1 and 2 * cells.count(*rest) < len(cells):
            rest = set(_keys(with_rows(column_of(X, place), others)))
        agree = sum(cell == label for cell, label in zip(cells, labels, strict=True))
        is_same = agree == len(rows) and len(rest) <= 1 and not rest & set(cells)
        if is_same or (place in named and 2 * agree > len(rows) - cells.count(None)):
            found[place] = "the labels"
            continue
        if agree == len(rows) >= _BEYOND_CHANCE and are_words:
            found[place] = "repeats the labels"
        elif is_apart and len(rest) == 1 and len(others) >= 10:
            found[place] = "only tells labelled rows from the rest"
        if place in found:
            warn(f"Column {names[place]!r} is left out, as it {found[place]}.", ColumnWarning)
    return found


def _spread(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // _SAMPLE + 1]


def _candidates(sample: Any, labelled: int) -> list[int]:
    """The columns worth a look. A numeric one that varies in the unlabelled rows is not."""
    if sample.shape[0] == labelled or (cells := np.asarray(sample)).dtype.kind not in "biuf":
        return list(range(sample.shape[1]))
    varies = (cells[labelled:] != cells[labelled]).any(axis=0) & ~np.isnan(cells[labelled])
    return np.flatnonzero(~varies).tolist()


def _keys(column: Any) -> list[Any]:
    """Hashable cells, with None for each kind of gap."""
    cells = (cell if np.isscalar(cell) or cell is None else str(cell) for cell in cells_of(column))
    return [None if is_unlabeled(cell, None, ("<na>", "nat")) else cell for cell in cells]
