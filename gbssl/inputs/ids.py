"""Row ids, and the matching of a mapping, series or frame to rows by them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
lazy import pandas as pd

from gbssl._support import InputError
from gbssl.backends import backend_of, to_host


def as_index(values: Any) -> Any:
    """A flat pandas index, in which a tuple is one id."""
    if hasattr(values, "to_pylist"):
        values = values.to_pylist()
    elif not hasattr(values, "shape"):
        values = list(values)
    elif hasattr(values, "to_flat_index"):
        values = values.to_flat_index()
    elif len(values.shape) != 1:
        raise ValueError(f"ids must hold one id a node; its shape is {values.shape}.")
    elif not hasattr(values, "iloc"):
        values = to_host(backend_of(values).adopt(values))
    return pd.Index(values, tupleize_cols=False)


def distinct_ids(values: Any, name: str) -> Any:
    index = as_index(values)
    if index.hasnans:
        raise InputError("{name} has a missing id.", name=name)
    if not index.is_unique:
        repeated = index[index.duplicated()].tolist()[0]
        raise InputError("{name} has the id {id!r} more than once.", name=name, id=repeated)
    return index


def rows_of(ids: Any, wanted: Any, name: str) -> np.ndarray:
    """The row of each of the `wanted` ids, all of which must be known."""
    ids, wanted = as_index(ids), as_index(wanted)
    rows = ids.get_indexer(wanted)
    if (rows < 0).any():
        raise InputError(
            "{name} has the id {id!r}, which no row has. The rows have ids such as {known!r}.",
            name=name,
            id=wanted[rows < 0].tolist()[0],
            known=ids[:1].tolist()[0],
        )
    return rows


def keyed_rows(
    data: Any, rows: int, index: Any, by_id: bool, name: str
) -> tuple[np.ndarray | None, Any]:
    """The rows that `data` speaks of, and its values; None for rows that go by position.

    The keys of a mapping are in `index`, or else row numbers. Only `by_id` makes pandas data one.
    """
    if isinstance(data, Mapping) and not hasattr(data, "shape"):
        keys, data = data.keys(), list(data.values())
    elif by_id and hasattr(data, "iloc"):
        keys = data.index
    else:
        return None, data
    ids = np.arange(rows) if index is None else distinct_ids(index, "The index of X")
    return rows_of(ids, distinct_ids(keys, name), name), data


def as_rows(rows: Any, count: int, ids: np.ndarray | None) -> np.ndarray:
    """Distinct row numbers, from a mask, from `ids` if there are any, or from row numbers."""
    rows = as_index(rows if np.iterable(rows) and not isinstance(rows, str) else [rows])
    if rows.dtype.kind == "b":
        if len(rows) != count:
            raise ValueError(f"rows is a mask of {len(rows):,} entries, and X has {count:,} rows.")
        found = np.flatnonzero(rows.to_numpy(bool, na_value=False))
    elif ids is not None:
        found = rows_of(ids, rows, "rows")
    elif len(rows) and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= count):
        raise ValueError(f"rows must be a mask, or some row numbers from 0 to {count - 1}.")
    else:
        found = rows.to_numpy(np.intp)
    if not len(found):
        raise ValueError("rows is empty: name at least one row for the others to be like.")
    if len(found) == count > 2 and found.max() == 1:
        raise ValueError("rows holds 0 or 1 for every row. To mean a mask, pass rows == 1.")
    return np.unique(found)
