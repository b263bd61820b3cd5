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

    It warns of those that do not have the name of `y`, since the user may not expect it.
    """
    if y is None or not is_frame(X):
        return {}
    given = as_vector(y, "y")
    if labelled is None:
        labelled = np.flatnonzero([not is_unlabeled(value) for value in given.tolist()])
    others = np.delete(np.arange(len(given)), labelled)
    rows, names = _spread(labelled), column_names(X) or ()
    labels, own_name = given[rows].tolist(), getattr(y, "name", None)
    samples = with_rows(X, np.concatenate([rows, _spread(others)]))
    found = {}
    for place in _candidates(samples, len(rows), own_name):
        cells = _keys(column_of(samples, place))[: len(rows)]
        agree = sum(cell == label for cell, label in zip(cells, labels, strict=True))
        if names[place] == str(own_name) and 2 * agree > len(rows) - cells.count(None):
            found[place] = "the labels"
            continue
        rest = set(_keys(column_of(samples, place))[len(rows) :])
        if len(rest) == 1:
            rest = set(_keys(column_of(with_rows(X, others), place)))
        is_alone = len(rest) <= 1 and not rest & set(cells)
        is_words = isinstance(labels[0], str) and agree >= _BEYOND_CHANCE
        if agree == len(rows) and (is_alone or is_words):
            found[place] = "repeats the labels"
        elif len(rest) == 1 and len(others) >= 10 and 2 * cells.count(*rest) < len(cells):
            found[place] = "only tells labelled rows from the rest"
        if place in found:
            warn(f"Column {names[place]!r} is left out, as it {found[place]}.", ColumnWarning)
    return found


def _spread(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // _SAMPLE + 1]


def _candidates(samples: Any, labelled: int, own_name: Any) -> list[int]:
    """The columns worth a look. Most numeric ones vary in the unlabelled rows, and are not."""
    names = column_names(samples) or ()
    if samples.shape[0] == labelled or (cells := np.asarray(samples)).dtype.kind not in "biuf":
        return list(range(len(names))) if labelled else []
    varies = (cells[labelled:] != cells[labelled]).any(axis=0) & ~np.isnan(cells[labelled])
    return [
        p for p, name in enumerate(names) if labelled and (not varies[p] or name == str(own_name))
    ]


def _keys(column: Any) -> list[Any]:
    """Hashable cells, with None for each kind of gap."""
    cells = (cell if np.isscalar(cell) or cell is None else str(cell) for cell in cells_of(column))
    return [None if is_unlabeled(cell, None, ("<na>", "nat")) else cell for cell in cells]
