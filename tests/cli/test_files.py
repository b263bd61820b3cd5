import csv
import datetime as dt
import io
import itertools
import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font

from gbssl.cli.files import formats
from gbssl.cli.files.table import Hints
from gbssl.cli.files.target import read_target
from gbssl.encoding.cells import TEXT, as_text, find_column
from gbssl.encoding.numbers import find_style, read_numbers

FORMATS = [".csv", ".tsv", ".parquet", ".xlsx"]
AWKWARD = [
    ["id", "price", "when", "region", "note", "", "big"],
    ["007", "1.50", "01/02/2024", "NA", "=1+1", " a ", "12345678901234567890"],
    ["010", "2.25", "2024-03-04", "null", 'two\nlines, "quoted"\ttab', "", "1"],
    ["123", "1e3", "", "#N/A", "é漢 \x03 <&> " + "x" * 20_000, "TRUE", "2"],
]


def read(tmp_path, content, name="in.csv", **hints):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return formats.read_table(path, Hints(**hints))


def grid(table):
    columns = (as_text(table.data(place)).to_pylist() for place in range(len(table.names)))
    return [table.names, *map(list, zip(*columns, strict=True))]


def copy(source, target, **hints):
    table = formats.read_table(source, Hints(**hints))
    formats.write_table(table, {"new": pa.array(["=x"] * len(table.rows))}, target)
    return target


def save(rows, path):
    if path.suffix == ".parquet":
        pq.write_table(pa.table(list(map(list, zip(*rows[1:], strict=True))), rows[0]), path)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append([cell.replace("\x03", "_x0003_") or None for cell in row])
        for cell in itertools.chain(*book.active.iter_rows()):
            cell.data_type = "s" if cell.value else "n"
        book.save(path)
    else:
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",").writerows(rows)
    return path


def load(path):
    if path.suffix == ".parquet":
        frame = pd.read_parquet(path)
        return [list(frame.columns), *frame.fillna("").to_numpy().tolist()]
    if path.suffix == ".xlsx":
        rows = list(openpyxl.load_workbook(path).active.iter_rows())
        assert {cell.data_type for row in rows for cell in row if cell.value} == {"s"}
        return [[(cell.value or "").replace("_x0003_", "\x03") for cell in row] for row in rows]
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


@pytest.mark.parametrize(("source", "target"), list(itertools.product(FORMATS, FORMATS)))
def test_every_cell_survives_every_pair_of_formats(tmp_path, source, target):
    out = copy(save(AWKWARD, tmp_path / f"in{source}"), tmp_path / f"out{target}")
    expected = [[*AWKWARD[0], "new"], *([*row, "=x"] for row in AWKWARD[1:])]
    if source in FORMATS[2:] and target in FORMATS[:2]:  # text must not turn into a formula
        expected = [["'" * cell.startswith("=") + cell for cell in row] for row in expected]
    assert load(out) == expected


def test_csv_keeps_its_very_bytes(tmp_path):
    text = '\ufeffSales\r\n\r\n"a";b;a\r\n1,50;"x\r\ny";007\r\n\r\n;;\r\n2;z\n3;"q";9'
    table = read(tmp_path, text, column="B")
    formats.write_table(table, {"p": pa.array([0.5, None, 1.25])}, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().decode() == (
        '\ufeffSales\r\n\r\n"a";b;a;p\r\n1,50;"x\r\ny";007;0,5\r\n\r\n;;;\r\n2;z;;\n3;"q";9;1,25'
    )


@settings(max_examples=60)
@given(st.lists(st.lists(st.text('a1 ,;"\n\r\té', max_size=5), min_size=2, max_size=2), min_size=2))
def test_any_cells_that_a_csv_writer_wrote_come_back(tmp_path_factory, cells):
    rows = [["key", "one", "two"], *([f"k{n}", *row] for n, row in enumerate(cells))]
    folder = tmp_path_factory.mktemp("cells")
    out = copy(save(rows, folder / "in.csv"), folder / "out.tsv", column="key")
    assert [row[:-1] for row in load(out)] == rows


CLEAN = "id,x,y,label\na,1,2,p\nb,3,4,\nc,5,6,q\nd,7,8,\ne,9,1,\n"
SAME_TABLE = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Results, March\n\n" + CLEAN,
    "title with commas": "Results, March, final\n" + CLEAN,
    "title that is the column's name": "Label,,,\n" + CLEAN,
    "export details": "Exported,2024\nBy,me\n\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "short rows": CLEAN.replace(",\n", "\n"),
    "units": CLEAN.replace("label\n", "label\n,cm,,\n"),
    "two rows of units": CLEAN.replace("label\n", "label\nId,Width,Depth,Kind\n,cm,cm,\n"),
    "totals": CLEAN + "Total,25,21,\n",
    "footnote": CLEAN + "\nSource: a survey\n",
    "repeated header": CLEAN.replace("c,5", "id,x,y,label\nc,5"),
}


@pytest.mark.parametrize("column", ["label", None])
@pytest.mark.parametrize("kind", SAME_TABLE)
def test_files_as_people_save_them(tmp_path, kind, column):
    expected = list(csv.reader(io.StringIO(CLEAN)))
    assert grid(read(tmp_path, SAME_TABLE[kind], column=column)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "0 rows of data"),
        ("a,b\n1,2\n1,5,2\n", "Line 3 has 3 cells for 2 columns"),
        ('a,b\n1,"x\n2,y\n3,z\n', "Line 2 opens a quote"),
        ('a,b\n1,"x\n2,y\n3,"z"\n', "Line 2 opens a quote"),
        ("1,5;2\n2,5;3\n", "separated by ',' or by ';'"),
        ("2001,2002,2005\n1,2,3\n4,5,6\n", "could be data or the names"),
        ("400.0,402.5,405.0\n.1,.3,.2\n.2,.1,.4\n", "Row 1 holds rising numbers"),
        ("400,0;402,5;405,0\n1;3;2\n2;1;4\n", "Row 1 holds rising numbers"),
        ("id,3999.6,3997.7,3995.8\na,1,3,2\nb,2,1,4\n", "Row 1 holds falling numbers"),
        ("0.5,1.0,1.5,2.0\n0,3,0,4\n2,0,4,1\n", "Row 1 holds rising numbers"),
        ("a,b\né,1\né,2\n".encode("cp1252"), "not utf-8 text.*--encoding"),
    ],
)
def test_unclear_files_name_the_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("name", ["in.xlsx", "in.parquet"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    with pytest.raises(ValueError, match="damaged"):
        read(tmp_path, CLEAN, name)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_named_encoding_is_written_again(tmp_path, encoding):
    read(tmp_path, "a,b\né,1\nü,2\n".encode(encoding), encoding=encoding)
    out = copy(tmp_path / "in.csv", tmp_path / "out.csv", encoding=encoding)
    assert out.read_text(encoding) == "a,b,new\né,1,=x\nü,2,=x\n"


def test_headers_of_numbers(tmp_path):
    assert grid(read(tmp_path, "5.1,3.5,a\n4.9,3,b\n"))[:2] == [
        ["1", "2", "3"],
        ["5.1", "3.5", "a"],
    ]
    assert not read(tmp_path, "5.1,3.5,1.4,0.2\n4.9,3,1.4,0.2\n4.7,3.2,1.3,0.3\n").has_header
    assert read(tmp_path, "0,1,2\n5,3,1\n4,3,1\n").names == ["0", "1", "2"]
    assert read(tmp_path, "4.5,4.6,y\n5,3,a\n4,3,b\n", column="y").names == ["4.5", "4.6", "y"]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("has_numbers", [False, True])
@pytest.mark.parametrize("third", [None, "code", '{"ImportId":"QID'])
def test_the_further_header_rows_of_a_survey(tmp_path, third, has_numbers, suffix):
    head = [["Q1", "Q2", "Q3", "Q4"], ["How old?", "Do you agree?", "Why?", "Which team?"]]
    head += [[f"{third}{n}x" for n in range(4)]] * bool(third)
    ages = [str(20 + n) if has_numbers else ("young", "old")[n % 2] for n in range(40)]
    answers = [
        [age, ("yes", "no", "perhaps")[n % 3], f"because of {n}", "ab"[n % 2] * (n < 6)]
        for n, age in enumerate(ages)
    ]
    table = formats.read_table(save(head + answers, tmp_path / f"in{suffix}"), Hints(column="Q4"))
    assert grid(table) == [head[0], *answers]


def test_a_first_row_with_one_odd_cell_is_data(tmp_path):
    rows = "".join(f"{n},{'ab'[n % 2]},{'xy'[n % 2]}\n" for n in range(40))
    assert len(read(tmp_path, f"age,team,kind\nrefused,c,x\n{rows}").rows) == 41


def test_a_value_is_not_taken_for_the_header(tmp_path):
    assert read(tmp_path, CLEAN, column="q").names == ["id", "x", "y", "label"]


def test_row_names_as_r_writes_them(tmp_path):
    table = read(tmp_path, "g\ty\nc1\t1\ta\nc2\t3\t\n", "in.tsv")
    assert grid(table) == [["", "g", "y"], ["c1", "1", "a"], ["c2", "3", ""]]
    out = copy(table.path, tmp_path / "out.tsv")
    assert out.read_text() == "g\ty\tnew\nc1\t1\ta\t=x\nc2\t3\t\t=x\n"


def test_quotes_in_tsv_and_after_spaces(tmp_path):
    table = read(tmp_path, 'a\tb\n"Hi" she said\t1\n"open\t2\n', "in.tsv")
    assert table.columns[0].to_pylist() == ['"Hi" she said', '"open']
    assert grid(read(tmp_path, 'a, b\n1, "x, y"\n2, z\n')) == [
        ["a", "b"],
        ["1", "x, y"],
        ["2", "z"],
    ]


def test_a_very_long_cell_fits_csv_but_not_a_workbook(tmp_path):
    table = read(tmp_path, f"a,b\n{'x' * 300_000},1\ny,2\n")
    assert csv.field_size_limit() < 300_000  # the process's own limit is as it was
    assert len(table.columns[0][0].as_py()) == 300_000
    with pytest.raises(ValueError, match=r"Column 'a'.*32,767 characters"):
        formats.check_fits(table, 2, tmp_path / "out.xlsx")


def test_parquet_gets_distinct_names_and_keeps_the_title(tmp_path):
    read(tmp_path, "Title\na,a,a.1,a\n1,0.5,x,1.0\n2,,y,2.5\n")
    with pytest.warns(UserWarning, match="distinct column names|metadata"):
        stored = pq.read_table(copy(tmp_path / "in.csv", tmp_path / "out.parquet"))
    assert stored.drop(["new"]).to_pydict() == {
        "a": [1, 2],
        "a.2": [0.5, None],
        "a.1": ["x", "y"],
        "a.3": ["1.0", "2.5"],
    }
    assert json.loads(stored.schema.metadata[b"rows_above_header"]) == [["Title"]]


def test_parquet_keeps_types_and_index(tmp_path):
    frame = pd.DataFrame(
        {
            "n": pd.array([2**60 + 1, None], "Int64"),
            "x": [0.1 + 0.2, np.inf],
            "kind": pd.Categorical(["b", "a"]),
            "day": pd.to_datetime(["2024-01-02", "2024-01-03"]),
            "at": pd.to_datetime(["2024-01-02 03:04", None], utc=True),
            "tags": [["a"], []],
        },
        index=pd.Index(["r1", "r2"], name="key"),
    )
    frame.to_parquet(source := tmp_path / "in.parquet")
    again = pd.read_parquet(copy(source, tmp_path / "out.parquet"))
    pd.testing.assert_frame_equal(again.drop(columns="new"), pd.read_parquet(source))
    first = [str(2**60 + 1), 0.1 + 0.2, "b", dt.datetime(2024, 1, 2), "2024-01-02 03:04:00+00:00"]
    sheet = openpyxl.load_workbook(copy(source, tmp_path / "out.xlsx")).active
    assert [cell.value for cell in sheet[2]] == [*first, '["a"]', "r1", "=x"]
    assert load(copy(source, tmp_path / "out.csv"))[2][:6] == [
        "",
        "inf",
        "a",
        "2024-01-03",
        "",
        "[]",
    ]


@pytest.fixture
def workbook(tmp_path):
    """A cover sheet, and a table with a title, a chart, styles and formulas with saved values."""
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in [["Title"], [], ["id", "twice", "label"], [7, "=A4*2", "p"], [], [8, "=A6*2"]]:
        sheet.append(row)
    sheet["A4"].number_format = sheet["A6"].number_format = "000"
    sheet["D4"].font = sheet["H4"].font = Font(bold=True)
    chart = BarChart()
    chart.add_data(Reference(sheet, 1, 4, 1, 6))
    sheet.add_chart(chart)
    book.save(tmp_path / "unsaved.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "unsaved.xlsx") as old,
        zipfile.ZipFile(tmp_path / "in.xlsx", "w") as new,
    ):
        for part in old.namelist():
            content = old.read(part).replace(b"<v></v>", b"<v />")
            new.writestr(part, content.replace(b"</f><v />", b"</f><v>14</v>"))
    return tmp_path / "in.xlsx"


def test_a_workbook_keeps_everything_else(workbook, tmp_path):
    out = copy(workbook, tmp_path / "out.xlsx", column="label")
    with zipfile.ZipFile(workbook) as old, zipfile.ZipFile(out) as new:
        changed = [part for part in old.namelist() if old.read(part) != new.read(part)]
    assert changed == ["xl/worksheets/sheet2.xml"]
    sheet = openpyxl.load_workbook(out)["Data"]
    assert [cell.value for cell in sheet[4]][:4] == [7, "=A4*2", "p", "=x"]
    assert (sheet["D4"].data_type, sheet["D5"].value, sheet["H4"].font.bold) == ("s", None, True)
    assert pd.read_excel(out, "Data", header=2, engine="openpyxl").twice.tolist()[0] == 14


def test_what_a_csv_cannot_hold_of_a_workbook_is_said(workbook, tmp_path):
    with pytest.warns(UserWarning, match="but not 'Sheet'|values of formulas") as caught:
        rows = load(copy(workbook, tmp_path / "out.csv"))
    assert len(caught) == 2
    assert rows[:4] == [["Title"], [], ["id", "twice", "label", "new"], ["007", "14", "p", "'=x"]]
    with pytest.warns(UserWarning, match="2 formulas with no saved value"):
        formats.read_table(tmp_path / "unsaved.xlsx", Hints())


def test_two_sheets_that_could_be_the_table(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "in.xlsx") as writer:
        for title in "AB":
            pd.DataFrame({"x": [1, 2], "y": [title] * 2}).to_excel(writer, sheet_name=title)
    with pytest.raises(ValueError, match=r"'A', 'B'.*--sheet"):
        formats.read_table(path, Hints(column="y"))
    assert formats.read_table(path, Hints(sheet="b")).columns[2].to_pylist() == ["B", "B"]


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        (["1,234.5", "2", "?"], None, [1234.5, 2, np.nan]),
        (["1.234,5", "2.000", "NA"], None, [1234.5, 2000, np.nan]),
        (["1\u00a0234,5", " 0,25 ", "\u22123"], ".", [1234.5, 0.25, -3]),
        (["$1,200", "$950", "1'000"], ".", [1200, 950, 1000]),
        (["1.200", "950"], ",", [1200, 950]),
        (["1,200", "950"], ",", [1.2, 950]),
        (["1e3", "12%", "#DIV/0!"], ".", [1000, 12, np.nan]),
    ],
)
def test_numbers_as_people_write_them(cells, decimal, expected):
    column = pa.array(cells, TEXT)
    found = read_numbers("x", column, *find_style(column, decimal))
    np.testing.assert_equal(found.values, expected)


def test_a_number_with_two_readings():
    with pytest.raises(ValueError, match=r"'1.200', which is 1.2 .* and 1200 "):
        read_numbers("x", pa.array(["950", "1.200"], TEXT), None)


def test_finding_a_column():
    assert find_column(["id", " Cell Type "], "cell type") == 1
    assert find_column(["Label", "label"], "label") == 1
    with pytest.raises(ValueError, match="Columns 1, 2 are all named"):
        find_column(["Label", "label"], "LABEL")
    with pytest.raises(ValueError, match="Did you mean 'label'"):
        find_column(["id", "label"], "lable")


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["Cat", "cat ", "Cat", "dog.", "dog", "dog", ""], {}, [*["Cat"] * 3, *["dog"] * 3, None]),
        (["a", "A", " "], {"keep_case": True}, ["a", "A", None]),
        (["a", "-1", "b", "?", ""], {}, ["a", None, "b", None, None]),
        (["NA", "EU", "", ""], {}, ["NA", "EU", None, None]),
        (["a", "b", "NA", "NA", "NA"], {}, ["a", "b", None, None, None]),
        (["2", "2", "2.0", "10", "-1.0"], {}, ["2", "2", "2", "10", None]),
        (["1", "1,000", "10,000", ""], {}, ["1", "1,000", "10,000", None]),
        (["1", "1.000", "10", "10.000"], {}, ["1", "1.000", "10", "10.000"]),
        (["0.000", "1.000", "-1.000"], {}, ["0.000", "1.000", None]),
        (["1.1", "1.10", "007", ""], {}, ["1.1", "1.10", "007", None]),
        (["-1", "1", ""], {"unlabeled": ""}, ["-1", "1", None]),
        (["+", "-", "", ""], {}, ["+", "-", None, None]),
        (["a", "b", "Todo", "todo"], {"unlabeled": "TODO"}, ["a", "b", None, None]),
        ([1.0, 2.0, np.nan, None], {}, [1.0, 2.0, None, None]),
        ([True, False, None], {}, [True, False, None]),
    ],
)
def test_labels_in_cells(cells, options, expected):
    target = read_target(pa.array(cells), **options)
    assert target.decode(target.codes).to_pylist() == expected
