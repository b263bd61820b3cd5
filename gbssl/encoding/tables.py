"""Frames and lists of texts as named Arrow columns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from gbssl.encoding.cells import TEXT, cell_text, find_columns
from gbssl.inputs import column_names, column_of, is_frame, is_texts

Names = str | Iterable[str]


class Table(NamedTuple):
    names: list[str]
    columns: list[pa.Array]
    is_texts: bool = False
    """Whether this is a list of texts, whose name then does not matter."""


def as_table(data: Any) -> Table:
    if is_texts(data):
        return Table([str(getattr(data, "name", None) or "text")], [_as_arrow(data)], True)
    if isinstance(data, Mapping | np.ndarray | pd.Series):
        data = pd.DataFrame(data)
    if not is_frame(data):
        advice = " For a single text, pass [text]." if isinstance(data, str) else ""
        raise ValueError(
            f"Encoding needs a data frame or a list of texts; got a {type(data).__name__}.{advice}"
        )
    names = column_names(data) or ()
    return Table(list(names), [_as_arrow(column_of(data, place)) for place in range(len(names))])


def _as_arrow(cells: Any) -> pa.Array:
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return cells
    if hasattr(cells, "to_arrow"):
        return cells.to_arrow()
    series = cells if isinstance(cells, pd.Series) else pd.Series(list(cells), dtype=object)
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    try:
        column = pa.array(series, from_pandas=True)
        if not isinstance(column.type, pa.BaseExtensionType):
            return column
    except pa.ArrowException, OverflowError:
        pass  # mixed types are read as a file's cells would be
    return pa.array(map(cell_text, series.astype(object).where(series.notna(), None)), TEXT)


def places(names: Sequence[str], wanted: Names) -> set[int]:
    wanted = wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    return {place for name in wanted for place in find_columns(names, str(name))}
