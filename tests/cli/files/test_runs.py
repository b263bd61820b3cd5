"""Plain cells take a quicker way through a workbook, which must not show in what comes out."""

import zipfile
from unittest import mock
from xml.sax.saxutils import escape

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.styles import Font
from openpyxl.xml.constants import SHEET_MAIN_NS

from gbssl.cli.files import formats
from gbssl.cli.files.table import Hints
from gbssl.cli.files.workbook import package
from gbssl.cli.files.workbook.runs import RUN, Runs
from tests.cli.files.test_workbook import ROWS, SHEET, labelled, rewritten, saved

NAMES = ["id", "a", "b", "old", "label"]
CELL = '<c r="B9"><v>1</v></c>'
SPELLINGS = [
    ('<c r="{r}"><v>{n}</v></c>', int),
    ('<c r="{r}" s="1" t="n"><v>{n}.5E+0</v></c>', lambda n: float(f"{n}.5")),
    ('<c r="{r}" s="0"><v>{n}</v></c>', int),
    ("<c t='n' r='{r}'><v>{n}</v></c>", int),
    ('<c r="{r}">\n<v>{n}</v>\n</c>', int),
    ('<c r="{r}"><v>{n}</v></c><!-- ' + CELL + " -->", int),
    ("<c><v>{n}</v></c>", int),
    ('<c r="{r}" s="1"/>', lambda n: None),
    ('<c r="{r}" t="inlineStr"></c>', lambda n: None),
]
cells = st.tuples(st.sampled_from(SPELLINGS), st.integers(-99, 99))


def with_rows(path, rows):
    def bold(sheet):
        sheet["E1"].font = Font(bold=True)

    def change(part, xml):
        return xml.replace("</sheetData>", rows + "</sheetData>") if part == SHEET else xml

    return rewritten(saved(path, bold, [NAMES]), change)


@given(st.lists(st.tuples(*[cells] * 4), min_size=1, max_size=3), st.sampled_from([61, 2**20]))
def test_any_spelling_of_cells_reads_and_is_edited_alike(tmp_path_factory, rows, chunk):
    folder, xml, expected = tmp_path_factory.mktemp("runs"), "", []
    for number, row in enumerate(rows, 2):
        spelled = (
            s.format(r=f"{c}{number}", n=n) for c, ((s, _), n) in zip("BCDE", row, strict=True)
        )
        xml += f'<row r="{number}"><c r="A{number}"><v>{number}</v></c>{"".join(spelled)}</row>'
        expected.append([number, *(value(n) for (_, value), n in row)])
    path = with_rows(folder / "in.xlsx", xml)
    with mock.patch.object(package, "_CHUNK", chunk):
        table = formats.read_table(path, Hints(column="label"), 1)
        assert [[c[row].as_py() for c in table.columns] for row in range(len(rows))] == expected
        for name, place in ("new", 5), ("label", 4), ("old", 3), ("id", 0):
            formats.write_table(table, {name: pa.array(["]]>"] * len(rows))}, folder / "out.xlsx")
            sheet = openpyxl.load_workbook(folder / "out.xlsx").active
            found = [list(row) for row in sheet.iter_rows(min_row=2, values_only=True)]
            assert found == [[*row[:place], "]]>", *row[place + 1 :]] for row in expected]
            bold = [[cell.font.bold for cell in row] for row in sheet["B2" : f"E{len(rows) + 1}"]]
            assert bold == [['s="1"' in s for (s, _), _ in row] for row in rows]
            assert RUN.encode() not in zipfile.ZipFile(folder / "out.xlsx").read(SHEET)


@pytest.mark.parametrize("chunk", [1, 2, 50, 2**20])
def test_text_that_looks_like_a_cell_stays_text(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(package, "_CHUNK", chunk)
    text = f'<c r="A2" t="inlineStr"><is><t><![CDATA[{CELL * 5}]]></t></is></c>'
    path = with_rows(tmp_path / "in.xlsx", f'<row r="2">{text}</row>')
    table = formats.read_table(path, Hints(column="label"), 1)
    formats.write_table(table, {"new": pa.array([1])}, tmp_path / "out.xlsx")
    assert table.columns[0].to_pylist() == [CELL * 5]
    assert openpyxl.load_workbook(tmp_path / "out.xlsx").active["A2"].value == CELL * 5


@pytest.mark.parametrize(("columns", "left"), [(None, 0), (16_383, 1), (1, 2), (0, 3)])
def test_runs_cover_the_columns_asked_for(columns, left):
    xml = b'<c r="A1"><v>1</v></c><c r="AA1" s="2"/><c r="XFD1" t="s"><v>0</v></c>'
    (replaced,) = (runs := Runs(columns)).replace(iter([xml]))
    assert replaced.count(b"<c r=") - replaced.count(RUN.encode()) == left
    assert runs.restore(replaced) == xml


@pytest.mark.parametrize("declared", ['xmlns:x="{0}" xmlns="{0}"', 'xmlns="{0}" xmlns:x="{0}"'])
def test_a_namespace_with_two_names(tmp_path, declared):
    def change(part, xml):
        both = declared.format(SHEET_MAIN_NS)
        return xml.replace(f'xmlns="{SHEET_MAIN_NS}"', both) if part == SHEET else xml

    sheet = openpyxl.load_workbook(labelled(rewritten(saved(tmp_path / "in.xlsx"), change))).active
    assert [list(row) for row in sheet.values][1:] == [[*row, row[0].upper()] for row in ROWS[1:]]


texts = st.text(st.sampled_from([*" a\"'<>&=_x0v/é\n", "t"]), min_size=1, max_size=8)


@given(st.lists(texts, min_size=2, max_size=4), st.sampled_from(["", ' xml:space="preserve"']))
def test_inline_text_is_read_as_written(tmp_path_factory, words, spaced):
    xml = "".join(
        f'<row r="{row}"><c r="A{row}" t="inlineStr"><is><t{spaced}>{escape(word)}</t></is></c>'
        f'<c r="B{row}"><v>{row}</v></c></row>'
        for row, word in enumerate(words, 2)
    )
    path = with_rows(tmp_path_factory.mktemp("runs") / "in.xlsx", xml)
    table = formats.read_table(path, Hints(column="label", header_row=1))
    assert table.columns[0].to_pylist() == words
    assert table.columns[1].to_pylist() == [*range(2, len(words) + 2)]


def test_the_limit_on_a_row_counts_its_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(package, "MOST_TREE_BYTES", 2**22)
    path = with_rows(tmp_path / "in.xlsx", f'<row r="9">{CELL * 300_000}</row>')
    with pytest.raises(ValueError, match="more than 4 MiB of XML in one row"):
        formats.read_table(path, Hints(column="label"))
