"""Parquet. Written in its own format, each column keeps its type."""

import json
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from gbssl._support import warn
from gbssl.cli.files.limits import check_bytes, check_cells
from gbssl.cli.files.table import Changes, Hints, Table
from gbssl.encoding import listing, narrowed, plain


def read(path: Path, hints: Hints) -> Table:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            _check_size(path, file.metadata)
            stored = file.read()
        stored.validate(full=True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, MemoryError):
            raise MemoryError(f"{path} inflates to more than the memory that is free.") from None
        cause = " ".join(str(error).split())
        raise ValueError(f"{path} is damaged or not a Parquet file: {cause}") from None
    if stored.num_rows == 0 or stored.num_columns == 0:
        raise ValueError(f"{path} has no rows.")
    columns = [plain(column) for column in stored.columns]
    decimal = hints.decimal or "."
    return Table(path, stored.column_names, columns, decimal=decimal, source=stored, is_typed=True)


def _check_size(path: Path, metadata: pq.FileMetaData) -> None:
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    check_bytes(path, size := sum(group.total_byte_size for group in groups))
    check_cells(path, sum(group.num_rows for group in groups), metadata.num_columns, size)


def write(table: Table, changes: Changes, path: Path) -> None:
    added = changes.added
    if isinstance(stored := table.source, pa.Table):
        for place, column in changes.replaced.items():
            stored = _without_pandas_type(stored, place).set_column(
                place, table.names[place], column
            )
        for name, column in added.items():
            stored = stored.append_column(name, column)
    else:
        columns = [narrowed(column) for column in changes.applied_to(table)]
        metadata = {"rows_above_header": json.dumps(table.above)} if table.above else None
        stored = pa.table(columns, _distinct_names([*table.names, *added]), metadata=metadata)
        if table.above:
            warn(f"Parquet has no rows above a header, so they are in the metadata of {path.name}.")
    pq.write_table(stored, path)


def _without_pandas_type(stored: pa.Table, place: int) -> pa.Table:
    """pandas would force a column's new cells into the type that it noted for the old ones."""
    if not (notes := stored.schema.pandas_metadata):
        return stored
    if (name := stored.column_names[place]) not in notes["index_columns"]:
        notes["columns"] = [note for note in notes["columns"] if note.get("field_name") != name]
    return stored.replace_schema_metadata(stored.schema.metadata | {b"pandas": json.dumps(notes)})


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
