"""Writing a new workbook of one sheet."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from openpyxl.utils import get_column_letter
from openpyxl.xml.constants import CONTYPES_NS, PKG_REL_NS, REL_NS, SHEET_MAIN_NS

from gbssl.cli.files.table import Changes, Table, concatenated, row_blocks
from gbssl.cli.files.workbook.package import new_archive
from gbssl.cli.files.workbook.places import MOST_COLUMNS, MOST_ROWS, Area
from gbssl.cli.files.workbook.values import cells_xml, escape, is_date, text_xml
from gbssl.encoding import TEXT, as_text, narrowed

_LONGEST_TEXT = 32_767
_MOST_CELLS_IN_PLAIN_ZIP = (
    30_000_000  # a part may pass 2 GiB only in ZIP64, which some readers lack
)
_DATE_STYLES = {False: ' s="1"', True: ' s="2"'}
_MAIN, _TYPE = f'xmlns="{SHEET_MAIN_NS}"', "application/vnd.openxmlformats-"
_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_PARTS = {"worksheet": "worksheets/sheet1", "styles": "styles", "sharedStrings": "sharedStrings"}


def _links(targets: dict[str, str]) -> str:
    links = (
        f'<Relationship Id="{kind}" Type="{REL_NS}/{kind}" Target="{target}.xml"/>'
        for kind, target in targets.items()
    )
    return f'<Relationships xmlns="{PKG_REL_NS}">{"".join(links)}</Relationships>'


_FIXED_PARTS = {
    "[Content_Types].xml": f'<Types xmlns="{CONTYPES_NS}">'
    f'<Default Extension="rels" ContentType="{_TYPE}package.relationships+xml"/>'
    '<Default Extension="xml" ContentType="application/xml"/>'
    + "".join(
        f'<Override PartName="/xl/{part}.xml" '
        f'ContentType="{_TYPE}officedocument.spreadsheetml.{kind}+xml"/>'
        for kind, part in {"sheet.main": "workbook", **_PARTS}.items()
    )
    + "</Types>",
    "_rels/.rels": _links({"officeDocument": "xl/workbook"}),
    "xl/_rels/workbook.xml.rels": _links(_PARTS),
    "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{REL_NS}"><sheets>'
    '<sheet name="Sheet1" sheetId="1" r:id="worksheet"/></sheets></workbook>',
    "xl/styles.xml": f'<styleSheet {_MAIN}><numFmts count="2">'
    '<numFmt numFmtId="164" formatCode="yyyy-mm-dd"/>'
    '<numFmt numFmtId="165" formatCode="yyyy-mm-dd h:mm:ss"/></numFmts>'
    '<fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>'
    '<fills count="2"><fill><patternFill patternType="none"/></fill>'
    '<fill><patternFill patternType="gray125"/></fill></fills>'
    '<borders count="1"><border/></borders><cellStyleXfs count="1"><xf/></cellStyleXfs>'
    '<cellXfs count="3"><xf numFmtId="0" xfId="0"/>'
    '<xf numFmtId="164" xfId="0" applyNumberFormat="1"/>'
    '<xf numFmtId="165" xfId="0" applyNumberFormat="1"/></cellXfs>'
    '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>'
    "</styleSheet>",
}


def check_fits(table: Table, added: int) -> None:
    """A workbook would silently cut what exceeds its limits."""
    advice, height = (
        "Write CSV or Parquet instead.",
        len(table.above) + table.has_header + len(table),
    )
    if height > MOST_ROWS or len(table.columns) + added > MOST_COLUMNS:
        raise ValueError(f"A sheet holds {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns. {advice}")
    for name, column in zip(table.names, table.columns, strict=True):
        if pa.types.is_primitive(column.type):
            continue
        texts = as_text(column)
        long = texts.filter(pc.greater(pc.utf8_length(texts), _LONGEST_TEXT // 7)).to_pylist()
        if any(len(escape(text).encode("utf-16-le")) > 2 * _LONGEST_TEXT for text in long):
            raise ValueError(
                f"Column {name!r} has a cell of more than the {_LONGEST_TEXT:,} characters that a "
                f"workbook allows. {advice}"
            )


def create(table: Table, changes: Changes, path: Path) -> None:
    columns, strings = changes.applied_to(table), dict[str, int]()
    columns = columns if table.is_typed else [narrowed(column) for column in columns]
    head = table.above + [[*table.names, *changes.added]] * table.has_header
    is_large = len(table) * len(columns) > _MOST_CELLS_IN_PLAIN_ZIP

    def shared_string(text: str) -> str:
        return f' t="s"><v>{strings.setdefault(text, len(strings))}</v>'

    with new_archive(path) as archive:
        for part, xml in _FIXED_PARTS.items():
            archive.writestr(part, _DECLARATION + xml)
        with archive.open("xl/worksheets/sheet1.xml", "w", force_zip64=is_large) as file:
            file.writelines(map(str.encode, _sheet(head, columns, shared_string)))
        items = "".join(f"<si>{text_xml(text)}</si>" for text in strings)
        archive.writestr("xl/sharedStrings.xml", f"{_DECLARATION}<sst {_MAIN}>{items}</sst>")


def _sheet(
    head: list[list[str]], columns: list[pa.Array], string: Callable[[str], str]
) -> Iterator[str]:
    area = Area(1, 1, max([len(columns), *map(len, head)]), len(head) + len(columns[0]))
    yield f'{_DECLARATION}<worksheet {_MAIN}><dimension ref="{area.reference()}"/>'
    dates = [place for place, column in enumerate(columns, 1) if is_date(column)]
    if widths := [f'<col min="{n}" max="{n}" width="19" customWidth="1"/>' for n in dates]:
        yield f"<cols>{''.join(widths)}</cols>"  # or they would show as ####
    yield "<sheetData>"
    for number, row in enumerate(head, 1):
        filled = ((get_column_letter(place), text) for place, text in enumerate(row, 1) if text)
        cells = (f'<c r="{letter}{number}"{string(text)}</c>' for letter, text in filled)
        yield f'<row r="{number}">{"".join(cells)}</row>'
    for start, block in row_blocks(columns):
        rows = pa.array(np.arange(len(block[0])) + start + len(head) + 1).cast(TEXT)
        body = (cells_xml(c, place, rows, string, _DATE_STYLES) for place, c in enumerate(block, 1))
        yield "".join(concatenated('<row r="', rows, '">', *body, "</row>").to_pylist())
    yield "</sheetData></worksheet>"
