"""Reading and writing a table in the format that its file's extension names."""

import os
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
import pyarrow as pa

from gbssl._support import atomic_path, warn
from gbssl.cli.files.limits import check_bytes
from gbssl.cli.files.table import Changes, Hints, Table
from gbssl.encoding import counted, find_column, fold, listing

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".data"), "delimited"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    ".xlsx": "workbook",
}
_OPTIONS = {  # for each hint, its option and the formats that take it
    "header_row": ("--header-row", {"delimited", "workbook"}),
    "separator": ("--separator", {"delimited"}),
    "encoding": ("--encoding", {"delimited"}),
    "sheet": ("--sheet", {"workbook"}),
}


def format_of(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(
            f"The extension of {path} names no table format. Use .csv, .tsv, .parquet or .xlsx."
        )
    return _FORMATS[path.suffix.lower()]


def _module(path: Path) -> ModuleType:
    return import_module(f"gbssl.cli.files.{format_of(path)}")


def read_table(path: Path, hints: Hints, least_rows: int = 2) -> Table:
    for hint, (option, formats) in _OPTIONS.items():
        if format_of(path) not in formats and getattr(hints, hint) is not None:
            raise ValueError(f"{option} does not apply to {path.suffix} files.")
    check_bytes(path, path.stat().st_size)
    table = _module(path).read(path, hints)
    if len(table.rows) < least_rows:
        found, verb = counted(len(table.rows), "row"), "is" if least_rows == 1 else "are"
        raise ValueError(f"{path} has {found} of data; {least_rows} {verb} needed.")
    return table


def read_array(path: Path) -> np.ndarray:
    """A .npy file, mapped into memory and never unpickled."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, SyntaxError) as error:
        raise ValueError(f"{path} is not a .npy file of numbers or text: {error}") from None


def check_destination(path: Path, sources: Iterable[Path | None]) -> None:
    """Raise, before any work, if `path` cannot be written or is an input under any name."""
    for source in sources:
        if source is not None and path.exists() and path.samefile(source):
            raise ValueError(f"{path} is the input {source}. Choose another name for the output.")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise ValueError(f"Cannot write {path}: the folder {folder} does not exist.")
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise ValueError(f"Cannot write {path}: it is read-only, or not an ordinary file.")
    if not os.access(folder, os.W_OK):
        raise ValueError(f"Cannot write {path}: the folder {folder} is read-only.")


def check_fits(table: Table, added: int, path: Path) -> None:
    """Raise, before any work, if the format of `path` cannot hold the table and `added` columns."""
    if path.suffix.lower() == ".xlsx":
        _module(path).check_fits(table, added)


def free_names(table: Table, wanted: Sequence[str]) -> list[str]:
    """The `wanted` names, with a number at the end if the table has one of them already."""
    taken, names, number = set(map(fold, table.names)), list(wanted), 1
    while not taken.isdisjoint(map(fold, names)):
        number += 1
        names = [f"{name}_{number}" for name in wanted]
    return names


def write_table(table: Table, columns: dict[str, pa.Array], path: Path) -> list[str]:
    """Write `table` with these `columns`, of one value a data row. Return remarks for the summary.

    A column whose name is exactly one of the table's replaces that column's cells in the data
    rows. The others are added. A null is an empty cell, and every other cell stays as it was.
    """
    changes = Changes({}, {})
    for name, values in columns.items():
        if name in table.names:
            changes.replaced[find_column(table.names, name)] = table.spread(values)
        else:
            changes.added[name] = table.spread(values)
    with atomic_path(path) as draft:
        remarks = _module(path).write(table, changes, draft) or []
    if table.path.suffix.lower() == ".xlsx" and format_of(path) != "workbook":
        sheet = table.source
        if sheet.others:
            others = listing(map(repr, sheet.others))
            warn(f"{path} holds sheet {sheet.title!r} but not {others}. An .xlsx output keeps all.")
        if sheet.formulas:
            warn(f"{path} holds the values of formulas. An .xlsx output keeps the formulas too.")
    return remarks
