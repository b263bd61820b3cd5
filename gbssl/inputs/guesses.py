"""Guesses: what another model or a rule says of each row. Unlike labels, they may be overruled."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gbssl._support import CellError, InputError, is_dask
from gbssl.backends import HOST, to_host
from gbssl.inputs.features import as_array
from gbssl.inputs.frames import column_names, is_frame
from gbssl.inputs.ids import keyed_rows
from gbssl.inputs.labels import (
    DEFAULT_MARKERS,
    Labels,
    as_vector,
    check_classes,
    read_labels,
    shared_index,
)


@dataclass(frozen=True)
class Guesses:
    proba: Any
    """(n, c) float32 CSR on the host. A row sums to 1, or is empty if it has no guess."""

    @classmethod
    def of(cls, table: np.ndarray, names: list[Any], labels: Labels) -> Guesses:
        """From a row of probabilities for each row, with a column for each of some classes."""
        table, columns = _probabilities(table), labels.with_classes(names, None)[1]
        return cls._at(table.data, table.row, columns[table.col], labels)

    @classmethod
    def _at(
        cls, values: np.ndarray, rows: np.ndarray, codes: np.ndarray, labels: Labels
    ) -> Guesses:
        shape = len(labels.given), len(labels.classes)
        return cls(HOST.sparse.csr_array((values.astype(np.float32), (rows, codes)), shape=shape))

    @cached_property
    def codes(self) -> np.ndarray:
        """Each row's likeliest class, and -1 where it has no guess."""
        return np.where(np.diff(self.proba.indptr) > 0, self.proba.argmax(axis=1), -1)


def as_guesses(
    predictions: Any, labels: Labels, unlabeled: Any, by_id: bool
) -> tuple[Labels, Guesses]:
    """The labels with the classes of both, and the guesses over those classes."""
    n = len(labels.given)
    predictions = predictions.compute() if is_dask(predictions) else predictions
    places, values = keyed_rows(predictions, n, labels.index, by_id, "predictions")
    index = (
        labels.index if places is not None else shared_index(values, labels.index, "predictions")
    )
    if _is_table(values):
        table = _probabilities(values)
        names = _column_classes(values, table.shape[1], labels)
    else:
        table, names = _one_hot(as_vector(values, "predictions"), unlabeled)
    if places is None and table.shape[0] != n:
        raise ValueError(f"predictions has {table.shape[0]:,} rows and X has {n:,}.")
    if not table.nnz:
        raise InputError("{predictions} has no guess for any row.")
    labels, columns = labels.with_classes(names, index)
    try:
        check_classes(labels.classes, len(labels.rows) + table.nnz, n, unlabeled)
    except InputError as error:
        raise error.worded(Y="The set of labels and guesses", one_class="") from None
    rows = table.row if places is None else places[table.row]
    return labels, Guesses._at(table.data, rows, columns[table.col], labels)


def _is_table(values: Any) -> bool:
    if hasattr(values, "shape"):
        return len(values.shape) == 2 and values.shape[1] != 1
    first = values[0] if isinstance(values, list | tuple) and values else None
    return isinstance(first, list | tuple | np.ndarray) and len(first) != 1


def _one_hot(guessed: np.ndarray, unlabeled: Any) -> tuple[Any, list[Any]]:
    if guessed.dtype.kind == "f" and (np.nan_to_num(guessed) % 1).any():
        raise InputError(
            "{predictions} has one fraction a row. Give a class a row, or a column of "
            "probabilities for each class: with two classes, 1 - p and p."
        )
    marker = -1 if unlabeled is DEFAULT_MARKERS else unlabeled
    read = read_labels(guessed, len(guessed), marker)
    shape, entries = (len(guessed), len(read.classes)), (read.rows, read.codes)
    return HOST.sparse.coo_array((np.ones(len(read.rows)), entries), shape), read.classes.tolist()


def _probabilities(values: Any) -> Any:
    """COO rows that sum to 1. A row of gaps, or of equal numbers, has no guess."""
    try:
        if hasattr(values, "iloc"):
            table = values.to_numpy(np.float64, copy=True, na_value=np.nan)
        else:
            table = to_host(as_array(values)).astype(np.float64)
    except TypeError, ValueError:
        raise ValueError(
            "predictions must be one class a row, or a table of numbers with a column a class."
        ) from None
    if not HOST.sparse.issparse(table):
        table[np.isnan(table).all(axis=1) | ((table == table[:, :1]) & (table > 0)).all(axis=1)] = 0
    table = HOST.sparse.coo_array(table)
    if len(bad := np.flatnonzero(~(np.isfinite(table.data) & (table.data >= 0)))):
        fault, place = str(table.data[bad[0]]), (int(table.row[bad[0]]), int(table.col[bad[0]]))
        advice = "Probabilities are finite and not negative; logits need a softmax first."
        raise CellError("predictions", fault, *place, column_names(values), advice)
    table.eliminate_zeros()
    table.data /= np.bincount(table.row, table.data)[table.row]
    return table


def _column_classes(values: Any, count: int, labels: Labels) -> list[Any]:
    known = labels.classes.tolist()
    if is_frame(values) and type(values.columns).__name__ != "RangeIndex":
        names = list(values.columns if hasattr(values, "iloc") else column_names(values) or ())
        by_text = {str(name): name for name in known}  # some frames have only text for names
        names = [by_text.get(str(name), name) for name in names]
        if len(set(names)) < count:
            repeated = next(name for name in names if names.count(name) > 1)
            raise ValueError(f"predictions has the column {repeated!r} more than once.")
        return names
    if len(known) == count:
        return known
    if set(known) <= set(range(count)):
        return list(range(count))
    raise ValueError(
        f"predictions has {count:,} columns and y has {len(known):,} classes. Give a column for "
        "each class in sorted order, or a frame whose columns are the classes."
    )
