"""Frames of pandas, Polars and Arrow, and lists of texts, without importing those libraries."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
lazy import pandas as pd

from gbssl._support import is_dask

_NUMERIC_ARROW = "int", "uint", "float", "double", "halffloat", "bool", "decimal"


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns") and hasattr(data, "shape") and not is_dask(data)


def _is_arrow(frame: Any) -> bool:
    return hasattr(type(frame), "column_names")


def as_frame(data: Any) -> Any:
    """A dict of columns as a pandas frame, and anything else as it is."""
    if not isinstance(data, Mapping) or hasattr(data, "shape"):  # SciPy's DOK format is a dict
        return data
    return pd.DataFrame(data)


def column_names(data: Any) -> tuple[str, ...] | None:
    names = data.column_names if _is_arrow(data) else getattr(data, "columns", None)
    return None if names is None else tuple(map(str, names))


def saved_index(names: Sequence[str]) -> dict[int, str]:
    """The places of the columns in which pandas stored its index, in Arrow or Parquet."""
    return {p: "a saved index" for p, name in enumerate(names) if name.startswith("__index_level_")}


def column_of(frame: Any, place: int) -> Any:
    if hasattr(frame, "iloc"):
        return frame.iloc[:, place]
    return frame.column(place) if _is_arrow(frame) else frame.to_series(place)


def with_columns(frame: Any, places: list[int]) -> Any:
    if places == list(range(frame.shape[1])):
        return frame
    if hasattr(frame, "iloc"):
        return frame.iloc[:, places]
    return frame.select(places) if _is_arrow(frame) else frame[:, places]


def with_rows(frame: Any, rows: np.ndarray) -> Any:
    return frame.take(rows) if hasattr(frame, "take") else frame[rows]


def cells_of(column: Any) -> list[Any]:
    for method in "to_pylist", "to_list", "tolist":
        if hasattr(column, method):
            return getattr(column, method)()
    return list(column)


def is_texts(data: Any) -> bool:
    """Whether this is one text, path or list of tokens a row.

    Lists of strings that are all as long as each other could be the rows of a table, so they count
    only in a series.
    """
    is_list = isinstance(data, list | tuple)
    is_column = len(getattr(data, "shape", ())) == 1 or hasattr(data, "to_pylist")
    if not is_list and (not is_column or is_frame(data) or is_dask(data)):
        return False
    if getattr(getattr(data, "dtype", None), "kind", "O") not in "OUT":
        return False
    cells = data if is_list else cells_of(data)
    for cell in cells:
        if isinstance(cell, str | os.PathLike):
            return True
        if isinstance(cell, list | tuple | np.ndarray) and np.iterable(cell) and len(cell):
            are_tokens = all(isinstance(token, str) for token in cell)
            return are_tokens and (not is_list or len({np.shape(row) for row in cells}) > 1)
    return len(cells) > 0 and all(str(cell) in ("None", "nan", "<NA>") for cell in cells)


def is_raw(data: Any) -> bool:
    """Whether this needs an encoder: texts, or a table that is not all numbers with no gaps."""
    if not is_frame(data):
        return is_texts(data)
    if hasattr(data, "iloc"):
        kinds = data.infer_objects().dtypes if (data.dtypes == "object").any() else data.dtypes
        return any(kind.kind not in "biuf" for kind in kinds) or bool(data.isna().to_numpy().any())
    kinds = data.schema.types if _is_arrow(data) else data.dtypes
    if not all(str(kind).lower().startswith(_NUMERIC_ARROW) for kind in kinds):
        return True
    return any(np.isnan(np.asarray(column_of(data, p), float)).any() for p in range(len(kinds)))


def match_columns(
    old: Sequence[str], wanted: Sequence[int], new: Sequence[str], key: Callable[[str], str] = str
) -> list[int]:
    """Where the `wanted` places among the `old` names are among the `new`, by name or its `key`."""
    exact, loose = _numbered(new), _numbered([key(name) for name in new])
    names = list(_numbered(old))
    found = [exact.get(names[p], loose.get((key(old[p]), names[p][1]))) for p in wanted]
    if missing := [repr(old[p]) for p, place in zip(wanted, found, strict=True) if place is None]:
        more = f" and {len(missing) - 5:,} more" if len(missing) > 5 else ""
        raise ValueError(f"The new rows have no column {', '.join(missing[:5])}{more}.")
    return [place for place in found if place is not None]


def _numbered(names: Sequence[str]) -> dict[tuple[str, int], int]:
    """The place of the first, second and each later column of each name."""
    seen, places = Counter[str](), {}
    for place, name in enumerate(names):
        places[name, seen[name]] = place
        seen[name] += 1
    return places
