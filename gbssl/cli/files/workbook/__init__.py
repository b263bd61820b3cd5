"""Excel workbooks. Written in its own format, a workbook keeps all that it had."""

from pathlib import Path

from gbssl.cli.files.table import Changes, Table
from gbssl.cli.files.workbook.creating import check_fits, create
from gbssl.cli.files.workbook.editing import edit
from gbssl.cli.files.workbook.reading import read
from gbssl.cli.files.workbook.sheet import Sheet

__all__ = ["check_fits", "read", "write"]


def write(table: Table, changes: Changes, path: Path) -> None:
    (edit if isinstance(table.source, Sheet) else create)(table, changes, path)
