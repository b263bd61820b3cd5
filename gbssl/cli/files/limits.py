"""How large a file may be."""

from pathlib import Path

from gbssl._support import RefusedFile
from gbssl.backends import HOST

MOST_BYTES = 2**33
"""Of a file, and of a Parquet file's pages once inflated."""
MOST_WORKBOOK_BYTES = 2**31
"""Once inflated."""
MOST_TREE_BYTES = 2**25
"""Of the XML that is held at once, which takes up to 30 times as much memory."""
MOST_COLUMNS, MOST_CELLS, MOST_SHEET_CELLS = 200_000, 2_000_000_000, 100_000_000
_BYTES_A_CELL = 8  # at least, even for an empty one
_ADVICE = "Split the file, or save its features as a .npy file, which is not loaded whole."


def check_bytes(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise RefusedFile(
            f"{path} holds {size / 2**30:,.1f} GiB, and the limit is {MOST_BYTES >> 30} GiB. "
            + _ADVICE
        )


def check_cells(path: Path, rows: int, columns: int, size: int = 0) -> None:
    """Before the columns are built. Their cells will take at least `size` bytes."""
    if columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise RefusedFile(
            f"{path} has {rows:,} rows and {columns:,} columns, and the limits are "
            f"{MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells. {_ADVICE}"
        )
    work = f"Reading {rows:,} rows and {columns:,} columns of {path}"
    HOST.require_memory(max(size, rows * columns * _BYTES_A_CELL), work, _ADVICE)
