"""Any table comes back with the user's cells unchanged, whatever is added or replaced."""

import datetime as dt
import itertools
import re

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gbssl.cli.files import formats
from gbssl.cli.files.table import Hints
from gbssl.encoding import as_text
from tests.cli.test_files import FORMATS, grid, load, read

PIECES = [*'a10 .,;"\n\r\t_é😀<&\x01\x00', "_x000D_", "_x005F", "x0041_", "]]>"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)


@pytest.mark.parametrize(("first", "second"), list(itertools.product(FORMATS, FORMATS)))
@settings(max_examples=20)
@given(st.lists(st.tuples(TEXTS, TEXTS, TEXTS, st.none() | TEXTS), min_size=2, max_size=3))
def test_a_round_trip_with_a_replaced_and_an_added_column(tmp_path_factory, first, second, rows):
    folder, keys = tmp_path_factory.mktemp("trip"), [f"k{n}" for n in range(len(rows))]
    left, old, right, new = map(list, zip(*rows, strict=True))
    pq.write_table(pa.table({"key": keys, "left": left}), path := folder / "start.parquet")
    for name, columns in [
        (f"one{first}", {"old": old, "right": right}),
        (f"two{second}", {"old": new, "added": new}),
    ]:
        table = formats.read_table(path, Hints(column="key"))
        arrays = {name: pa.array(cells, pa.string()) for name, cells in columns.items()}
        formats.write_table(table, arrays, path := folder / name)
    new = [cell or "" for cell in new]
    assert grid(formats.read_table(path, Hints(column="key"))) == [
        ["key", "left", "old", "right", "added"],
        *map(list, zip(keys, left, new, right, new, strict=True)),
    ]


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(
            st.none() | st.integers(-(10**15) + 1, 10**15 - 1),
            st.none() | st.floats(allow_nan=False, allow_infinity=False),
            st.none() | st.booleans(),
            st.none()
            | st.datetimes(dt.datetime(1900, 3, 1)).map(lambda t: t.replace(microsecond=0)),
        ),
        min_size=2,
    )
)
def test_typed_values_reach_another_reader_of_workbooks(tmp_path_factory, rows):
    folder = tmp_path_factory.mktemp("typed")
    pq.write_table(
        pa.table(list(map(list, zip(*rows, strict=True))), list("abcd")), folder / "a.pq"
    )
    table = formats.read_table(folder / "a.pq", Hints())
    formats.write_table(table, {"n": pa.array([1] * len(rows))}, folder / "b.xlsx")
    found = list(openpyxl.load_workbook(folder / "b.xlsx").active.values)[1:]
    assert [(a, b and float(b), c, d) for a, b, c, d, _ in found] == rows


def test_text_that_looks_like_an_escape(tmp_path):
    table = read(tmp_path, "a,b\np_x000D_q,x\n_x0041_,y\n")
    formats.write_table(table, {"c": pa.array(["u", None])}, tmp_path / "out.xlsx")
    assert [row[0] for row in load(tmp_path / "out.xlsx")] == ["a", "p_x000D_q", "_x0041_"]


def test_text_never_turns_into_a_formula(tmp_path):
    risky, safe = ["=1+1", "+a", "-1+2", "@SUM(1)", "\t=1", " =1"], ["-1.5", "+1,000", "-", "a=b"]
    pq.write_table(pa.table({"=name": risky + safe, "n": [-1] * 10}), tmp_path / "in.parquet")
    table = formats.read_table(tmp_path / "in.parquet", Hints())
    (remark,) = formats.write_table(table, {"new": pa.array([-0.5] * 10)}, tmp_path / "out.csv")
    cells = ["'=name", *(f"'{text}" for text in risky), *safe]
    assert [row[0] for row in load(tmp_path / "out.csv")] == cells
    assert load(tmp_path / "out.csv")[1][1:] == ["-1", "-0.5"]
    assert re.match("Put ' before 7 cells", remark)


def test_replacing_in_a_csv_keeps_every_other_byte(tmp_path):
    top, bottom = '\ufeffT\r\n"a";p;z\r\n;;kg\r\n', "\nTotal;9;9"
    text = '"x;""y";"o;\r\nld";1,50\r\n\r\n5";0,1\nq\n"r";;"7"'
    table = read(tmp_path, top + text + bottom, column="a", decimal=",")
    formats.write_table(table, {"p": pa.array([0.5, None, 2.5, 3.5])}, tmp_path / "out.csv")
    expected = '"x;""y";0,5;1,50\r\n\r\n5";;\nq;2,5;\n"r";3,5;"7"'
    assert (tmp_path / "out.csv").read_bytes().decode() == top + expected + bottom


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a, p, z\n"x, y", 1, "u, v"\nw, 2, t\n', 'a, p, z\n"x, y",n, "u, v"\nw,"5""", t\n'),
        ('a\tp\n"Hi" she\t1\n"open\t2\n', 'a\tp\n"Hi" she\tn\n"open\t5"\n'),
    ],
)
def test_replacing_follows_the_files_way_of_quoting(tmp_path, text, expected):
    formats.write_table(read(tmp_path, text), {"p": pa.array(["n", '5"'])}, tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_bytes().decode() == expected


@pytest.mark.parametrize("suffix", FORMATS)
def test_replacing_leaves_the_rows_that_are_no_data(tmp_path, suffix):
    table = read(tmp_path, "id,p\na,1\nb,2\nc,3\nd,4\nTotal,10\n")
    formats.write_table(
        table, {"p": pa.array(["u", None, "v", "w"])}, out := tmp_path / f"o{suffix}"
    )
    cells = as_text(formats.read_table(out, Hints()).columns[1])
    assert cells.to_pylist() == ["u", "", "v", "w", "10"]


def test_a_replaced_parquet_column_may_change_its_type(tmp_path):
    frame = pd.DataFrame({"p": pd.array([1, None], "Int64"), "z": pd.array([3, None], "Int8")})
    frame.set_axis(["r1", "r2"]).to_parquet(tmp_path / "in.parquet")
    table = formats.read_table(tmp_path / "in.parquet", Hints())
    formats.write_table(table, {"p": pa.array(["a", "b"])}, tmp_path / "out.parquet")
    expected = pd.read_parquet(tmp_path / "in.parquet").assign(p=["a", "b"])
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), expected)
