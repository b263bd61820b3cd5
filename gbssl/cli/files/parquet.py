"""Parquet. Written in its own format, each column keeps its type."""

import json
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from gbssl._support import warn
from gbssl.cli.files.table import Hints, Table
from gbssl.encoding import listing, narrowed, plain


def read(path: Path, hints: Hints) -> Table:
    try:
        with pq.ParquetFile(path) as file:
            stored = file.read()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{path} is damaged or not a Parquet file: {error}") from None
    if stored.num_rows == 0 or stored.num_columns == 0:
        raise ValueError(f"{path} has no rows.")
    columns = [plain(column) for column in stored.columns]
    decimal = hints.decimal or "."
    return Table(path, stored.column_names, columns, decimal=decimal, source=stored, is_typed=True)


def write(table: Table, added: dict[str, pa.Array], path: Path) -> None:
    if isinstance(stored := table.source, pa.Table):
        for name, column in added.items():
            stored = stored.append_column(name, column)
    else:
        columns = [narrowed(column) for column in (*table.columns, *added.values())]
        metadata = {"rows_above_header": json.dumps(table.above)} if table.above else None
        stored = pa.table(columns, _distinct_names([*table.names, *added]), metadata=metadata)
        if table.above:
            warn(f"Parquet has no rows above a header, so they are in the metadata of {path.name}.")
    pq.write_table(stored, path)


def _distinct_names(names: list[str]) -> list[str]:
    """Few readers can open a file in which two columns share a name."""
    taken, seen, distinct = set(names), Counter[str](), []
    for name in names:
        new = name
        while seen[name] and new in taken:
            new = f"{name}.{seen[name]}"
            seen[name] += new in taken
        seen[name] += 1
        taken.add(new)
        distinct.append(new)
    if renamed := [repr(new) for old, new in zip(names, distinct, strict=True) if new != old]:
        warn(f"Parquet needs distinct column names, so repeats became {listing(renamed)}.")
    return distinct
