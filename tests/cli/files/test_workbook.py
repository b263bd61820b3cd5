"""Workbooks as spreadsheet programs save them, and what those programs make of our output."""

import datetime as dt
import json
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest
from openpyxl.styles import Font
from openpyxl.worksheet.table import Table

from gbssl.cli.files import formats
from gbssl.cli.files.table import Hints
from tests.cli.test_files import grid

ROWS = [["id", "x", "label"], *([f"r{n}", n, "ab"[n % 2] if n < 2 else None] for n in range(6))]
SHEET = "xl/worksheets/sheet1.xml"


def saved(path, prepare=lambda sheet: None, rows=ROWS):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    prepare(book.active)
    book.save(path)
    return path


def rewritten(path, change, **more):
    with zipfile.ZipFile(path) as old:
        parts = {part: change(part, old.read(part).decode()) for part in old.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for part, xml in (parts | more).items():
            new.writestr(part, xml)
    return path


def labelled(path, name="new"):
    """A copy with a column that repeats each data row's id in capitals."""
    table = formats.read_table(path, Hints(column="label"))
    ids = pa.array([id.upper() for id in table.data(0).to_pylist()])
    formats.write_table(table, {name: ids}, out := path.with_stem(f"{path.stem}-out"))
    return out


def with_filter(sheet):
    sheet.auto_filter.ref = sheet.print_area = "A1:C7"
    sheet.auto_filter.add_sort_condition("B2:B7")
    sheet.auto_filter.sortState.ref = "A2:C7"
    sheet.column_dimensions.group("D", "XFD", hidden=True)


def with_table(sheet):
    sheet.add_table(Table(displayName="Rows", ref="A1:C7"))


def with_table_and_a_note_beside_it(sheet):
    with_table(sheet)
    sheet["E3"] = "check this"


def test_a_filter_and_the_print_area_grow_and_the_new_column_shows(tmp_path):
    out = labelled(saved(tmp_path / "in.xlsx", with_filter))
    sheet = openpyxl.load_workbook(out).active
    assert (sheet.auto_filter.ref, sheet.auto_filter.sortState.ref) == ("A1:D7", "A2:D7")
    assert zipfile.ZipFile(out).read("xl/workbook.xml").count(b"$A$1:$D$7") == 2
    spans = [(c.min, c.max, c.hidden) for c in sheet.column_dimensions.values()]
    assert spans == [(4, 4, False), (5, 16384, True)]


def test_a_table_grows_and_its_totals_are_no_data(tmp_path):
    def prepare(sheet):
        sheet.append(["Everyone", 15])
        sheet["C1"].font = Font(bold=True)
        sheet.add_table(Table(displayName="Rows", ref="A1:C8", totalsRowCount=1))

    sheet = openpyxl.load_workbook(labelled(saved(tmp_path / "in.xlsx", prepare))).active
    table = sheet.tables["Rows"]
    assert (table.ref, table.column_names) == ("A1:D8", ["id", "x", "label", "new"])
    assert [column.id for column in table.tableColumns] == [1, 2, 3, 4]
    assert (sheet["D7"].value, sheet["D8"].value, sheet["D1"].font.bold) == ("R5", None, True)


def test_a_table_grows_across_the_cells_beside_it(tmp_path):
    out = labelled(saved(tmp_path / "in.xlsx", with_table_and_a_note_beside_it))
    sheet = openpyxl.load_workbook(out).active
    names = ["id", "x", "label", "Column 4", "Column 5", "new"]
    assert sheet.tables["Rows"].column_names == [cell.value for cell in sheet[1]] == names


def test_a_table_that_another_blocks_is_named(tmp_path):
    def prepare(sheet):
        sheet.add_table(Table(displayName="Left", ref="A1:A7"))
        sheet.add_table(Table(displayName="Right", ref="B1:C7"))

    with pytest.warns(UserWarning, match="A1:A7 cannot take in the new columns"):
        out = labelled(saved(tmp_path / "in.xlsx", prepare))
    assert openpyxl.load_workbook(out).active.tables.items() == [
        ("Left", "A1:A7"),
        ("Right", "B1:D7"),
    ]


def test_a_query_lists_the_new_column_as_unbound(tmp_path):
    fields = "".join(f'<queryTableField id="{n}" tableColumnId="{n}"/>' for n in (1, 2, 3))
    more = {
        "xl/tables/_rels/table1.xml.rels": '<Relationships><Relationship Id="q" Type="/queryTable"'
        ' Target="../query.xml"/></Relationships>',
        "xl/query.xml": '<queryTable><queryTableRefresh nextId="4"><queryTableFields count="3">'
        f"{fields}</queryTableFields></queryTableRefresh></queryTable>",
    }
    out = labelled(rewritten(saved(tmp_path / "in.xlsx", with_table), lambda _, xml: xml, **more))
    query = zipfile.ZipFile(out).read("xl/query.xml").decode()
    assert 'nextId="5" unboundColumnsRight="1"><queryTableFields count="4">' in query
    assert '<queryTableField id="4" dataBound="0" tableColumnId="4"/>' in query
    assert openpyxl.load_workbook(out).active.tables["Rows"].tableColumns[3].queryTableFieldId == 4


def test_rows_that_sum_up_their_column_are_no_data(tmp_path):
    rows = [*ROWS[:4], ["North", "=SUBTOTAL(9,B2:B4)"], *ROWS[4:], ["All", "=SUM($B$2:$B$8)"]]
    with pytest.warns(UserWarning, match="no saved value"):
        table = formats.read_table(saved(tmp_path / "in.xlsx", rows=rows), Hints())
    assert table.notes == {3: "holds totals", 7: "holds totals"}


def test_merged_cells(tmp_path):
    rows = [
        ["A title"],
        ["id", "size", None, "label"],
        [None, "wide", "high"],
        ["r0", 1, None, "a"],
        ["r1", 2, 3],
        ["r2", 4, 5],
        ["The second site"],
        ["r3", 6, 7, "b"],
        ["r4", None, 8],
    ]

    def prepare(sheet):
        for area in "A1:H1", "A2:A3", "B2:C2", "D2:D3", "B4:C4", "D4:D6", "A7:F7", "B8:B9", "D9:E9":
            sheet.merge_cells(area)

    path = saved(tmp_path / "in.xlsx", prepare, rows)
    assert grid(formats.read_table(path, Hints(column="label"))) == [
        ["id", "wide", "high", "label"],
        ["r0", "1", "1", "a"],
        ["r1", "2", "3", "a"],
        ["r2", "4", "5", "a"],
        ["r3", "6", "7", "b"],
        ["r4", "6", "8", ""],
    ]
    sheet = openpyxl.load_workbook(labelled(path)).active
    assert [cell.value for cell in sheet["E"]][2:] == ["new", "R0", "R1", "R2", None, "R3", "R4"]
    assert len(sheet.merged_cells.ranges) == 8  # all but the one that would have hidden E9


def strict(part, xml):
    xml = xml.replace(
        "schemas.openxmlformats.org/spreadsheetml/2006", "purl.oclc.org/ooxml/spreadsheetml"
    )
    return xml.replace(
        "schemas.openxmlformats.org/officeDocument/2006", "purl.oclc.org/ooxml/officeDocument"
    )


DIALECTS = {
    "strict": strict,
    "prefixed": lambda _, xml: re.sub("<(/?)(?=[a-z])", r"<\1x:", xml).replace(
        "xmlns=", "xmlns:x="
    ),
    "no references": lambda _, xml: re.sub(r' r="\w+"', "", xml),
    "indented": lambda _, xml: re.sub("><(?!/[tv]>)", ">\n  <", xml),
    "comments": lambda _, xml: xml.replace("<c ", "<!--rows--><?note?><c ").replace(
        "<row ", "<?a?><row "
    ),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_any_spelling_of_the_xml(tmp_path, dialect):
    def change(part, xml):
        return DIALECTS[dialect](part, xml) if part == SHEET or dialect == "strict" else xml

    rows = [ROWS[0], *([f"r{n}", n, "a"] for n in range(4000))]  # several batches
    out = labelled(rewritten(saved(tmp_path / "in.xlsx", rows=rows), change))
    expected = [[*ROWS[0], "new"], *([f"r{n}", str(n), "a", f"R{n}"] for n in range(4000))]
    assert grid(formats.read_table(out, Hints())) == expected


@pytest.mark.parametrize("epoch", [dt.datetime(1899, 12, 30), dt.datetime(1904, 1, 1)])
def test_every_type_of_cell(tmp_path, epoch):
    row = [True, 7, 0.5, "#N/A", dt.datetime(2024, 2, 3, 4, 5), dt.time(6, 7), dt.timedelta(2, 60)]
    rows = [list("abcdefg"), row, row]
    path = saved(tmp_path / "in.xlsx", lambda sheet: setattr(sheet.parent, "epoch", epoch), rows)
    assert [column[0].as_py() for column in formats.read_table(path, Hints()).columns] == row


def test_rich_text_without_its_phonetic_guide(tmp_path):
    runs = "<r><rPr><b/></rPr><t>東</t></r><r><t>京_xD83D__xDE00_</t></r><rPh><t>トウ</t></rPh>"
    path = rewritten(saved(tmp_path / "in.xlsx"), lambda _, xml: xml.replace("<t>r0</t>", runs))
    assert formats.read_table(path, Hints()).columns[0][0].as_py() == "東京😀"


def test_replaced_cells_keep_their_style_and_formulas_are_never_replaced(tmp_path):
    def prepare(sheet):
        sheet["C2"].font = sheet["C3"].font = Font(italic=True)
        sheet["B7"] = "=B6+1"

    with pytest.warns(UserWarning, match="no saved value"):
        table = formats.read_table(saved(tmp_path / "in.xlsx", prepare), Hints())
    values = pa.array(["z", None, "z", "z", None, None])
    formats.write_table(table, {"label": values}, tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    found = [(cell.value, cell.font.italic) for cell in sheet["C"][1:4]]
    assert (found, sheet["B7"].value) == ([("z", True), (None, True), ("z", False)], "=B6+1")
    with pytest.raises(ValueError, match=r"'x' would be overwritten.*formula in row 7"):
        formats.write_table(table, {"x": values}, tmp_path / "out.xlsx")


def test_libreoffice_sorts_rows_with_their_new_cells(tmp_path):
    python = shutil.which("python3", path="/usr/bin")
    has_uno = (
        python and not subprocess.run([python, "-c", "import uno"], capture_output=True).returncode
    )
    if not (has_uno and shutil.which("soffice")):
        pytest.skip("needs LibreOffice and its Python module")
    kinds = with_filter, with_table, with_table_and_a_note_beside_it
    paths = [labelled(saved(tmp_path / f"{kind.__name__}.xlsx", kind)) for kind in kinds]
    paths.append(labelled(rewritten(saved(tmp_path / "strict.xlsx", with_table), strict)))
    texts = ["=1+1", "p_x000D_q", " a<&\x03", "007"]
    table = formats.read_table(saved(tmp_path / "in.xlsx"), Hints())
    table.source, days = None, [dt.date(2024, 1, 2)] * 6
    new = {"text": pa.array([*texts, None, None]), "day": pa.array(days)}
    formats.write_table(table, new, fresh := tmp_path / "fresh.xlsx")

    command = [python, Path(__file__).with_name("sort_in_calc.py"), tmp_path / "profile"]
    done = subprocess.run([*command, *paths, fresh], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    *sheets, created = json.loads(done.stdout)
    for sheet in sheets:
        pairs = [(row[0], row[-1]) for row in sheet["cells"]]
        assert pairs == [("id", "new"), *((f"r{n}", f"R{n}") for n in range(5, -1, -1))]
        assert all(sheet["shown"])
    assert [row[-2:] for row in created["cells"][1:5]] == [[text, 45293] for text in texts]
