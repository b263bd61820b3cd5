"""Adding columns to a workbook by editing one sheet's XML.

Loading and saving it with openpyxl would drop charts and the saved values of formulas.
"""

import re
import zipfile
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any
from xml.sax import saxutils

import pyarrow as pa
from openpyxl.utils import column_index_from_string, get_column_letter

from gbssl.cli.files.table import Table
from gbssl.encoding import cell_text

_ROW = re.compile(r"<(\w+:|)row\b([^>]*?)(?:/>|>(.*?)</\1row>)", re.DOTALL)
_CELL = re.compile(r"<(\w+:|)c\b([^>]*?)(?:/>|>(.*?)</\1c>)", re.DOTALL)
_PLACE = re.compile(r"""\br=["']([A-Z]*)(\d+)""")
_FORMULA = re.compile(r"<(?:\w+:)?f[ >/]")
_VALUE = re.compile(r"<(?:\w+:)?v>[^<]")
_DIMENSION = re.compile(r"""(<(?:\w+:)?dimension ref=)["'][^"']*["']""")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Sheet:
    title: str
    others: list[str]
    """The titles of the workbook's other sheets."""
    part: str
    """The sheet's file in the workbook's archive."""
    formulas: int
    unsaved: int
    """The formulas that have no saved value."""


def escape(text: str) -> str:
    """Control characters as Excel stores them, since XML cannot."""
    return _CONTROL.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def unescape(text: str) -> str:
    return re.sub("_x(00[01][0-9A-F])_", lambda match: chr(int(match[1], 16)), text)


def describe(path: Path, part: str, title: str, titles: list[str]) -> Sheet:
    with zipfile.ZipFile(path) as archive:
        xml = archive.read(part).decode()
    cells = _CELL.finditer(xml) if _FORMULA.search(xml) else ()
    formulas = [cell for cell in cells if _FORMULA.search(cell[3] or "")]
    unsaved = sum(not _VALUE.search(cell[3]) and 't="str"' not in cell[2] for cell in formulas)
    return Sheet(title, [other for other in titles if other != title], part, len(formulas), unsaved)


def copy_with_columns(table: Table, added: dict[str, pa.Array], path: Path) -> None:
    with (
        zipfile.ZipFile(table.path) as old,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for part in old.namelist():
            content = old.read(part)
            if part == table.source.part:
                content = _with_columns(content.decode(), table, added).encode()
            new.writestr(part, content)


def _with_columns(xml: str, table: Table, added: dict[str, pa.Array]) -> str:
    body = zip(*(column.to_pylist() for column in added.values()), strict=True)
    additions = dict(enumerate(chain([added] * table.has_header, body), len(table.above) + 1))
    used = (
        (_column(cell) for cell in _CELL.finditer(xml) if cell[3]) if table.source.formulas else ()
    )
    first = max(chain([len(table.columns)], used)) + 1  # a formula that shows nothing counts
    number = 0

    def extended(row: re.Match[str]) -> str:
        nonlocal number
        prefix, attributes, cells = row[1], row[2], row[3] or ""
        number = int(place[2]) if (place := _PLACE.search(attributes)) else number + 1
        values = enumerate(additions.get(number, ()), first)
        new = "".join(_cell(prefix, column, number, v) for column, v in values if v is not None)
        if not new:
            return row[0]
        # Empty cells that only carry a style may lie in the way, and cells must be in order.
        before = "".join(c[0] for c in _CELL.finditer(cells) if _column(c) < first)
        after = "".join(c[0] for c in _CELL.finditer(cells) if _column(c) >= first + len(added))
        attributes = re.sub(r' spans="[^"]*"', "", attributes)
        return f"<{prefix}row{attributes}>{before}{new}{after}</{prefix}row>"

    xml = _ROW.sub(extended, xml)
    corner = f"{get_column_letter(first + len(added) - 1)}{number}"
    return _DIMENSION.sub(rf'\1"A1:{corner}"', xml, count=1)


def _column(cell: re.Match[str]) -> int:
    place = _PLACE.search(cell[2])
    return column_index_from_string(place[1]) if place else 0


def _cell(prefix: str, column: int, row: int, value: Any) -> str:
    if isinstance(value, bool):
        kind, content = "b", f"<{prefix}v>{value:d}</{prefix}v>"
    elif isinstance(value, int | float):
        kind, content = "n", f"<{prefix}v>{value!r}</{prefix}v>"
    else:
        text = f'<{prefix}t xml:space="preserve">{saxutils.escape(escape(cell_text(value)))}'
        kind, content = "inlineStr", f"<{prefix}is>{text}</{prefix}t></{prefix}is>"
    return f'<{prefix}c r="{get_column_letter(column)}{row}" t="{kind}">{content}</{prefix}c>'
