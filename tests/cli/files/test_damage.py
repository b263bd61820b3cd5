"""Damaged and oversized files, and a full disk: each ends in one line that names the cause."""

import os
import re
import subprocess
import sys
import warnings
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.styles import Font

from gbssl.cli.files import formats, limits
from gbssl.cli.files.table import Hints
from tests.cli.files.test_workbook import SHEET, labelled, rewritten, saved, with_filter, with_table
from tests.cli.test_files import CLEAN, FORMATS, read

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs resource limits")
PLACES = st.floats(0, 1, exclude_max=True)


def copy_or_fail_in_one_line(path):
    message = "It was copied."
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            table = formats.read_table(path, Hints())
            formats.write_table(table, {"n": pa.array(table.rows)}, path.with_stem("out"))
    except (ValueError, MemoryError) as error:
        message = str(error) if type(error).__module__.startswith(("builtins", "gbssl")) else ""
    assert len(message.splitlines()) == 1


@pytest.mark.parametrize("suffix", FORMATS)
@settings(max_examples=120)
@given(PLACES, st.binary(max_size=4), st.sampled_from([0, 1, 4, 10**6]))
def test_any_damage_to_the_bytes(tmp_path_factory, suffix, place, noise, lost):
    folder = tmp_path_factory.mktemp("damage")
    formats.write_table(read(folder, CLEAN), {}, path := folder / f"damaged{suffix}")
    content = path.read_bytes()
    start = int(place * len(content))
    path.write_bytes(content[:start] + noise + content[start + lost :])
    copy_or_fail_in_one_line(path)


@pytest.mark.parametrize("prepare", [with_filter, with_table])
@settings(max_examples=100)
@given(st.data(), st.sampled_from(["", "0", "-1", "x", "9" * 30, "A1", "C9:A1", "1e999", None]))
def test_any_damage_to_a_workbooks_xml(tmp_path_factory, prepare, data, value):
    """One attribute or text is changed, or one attribute or element is lost."""
    path = saved(tmp_path_factory.mktemp("damage") / "in.xlsx", prepare)
    parts = [p for p in zipfile.ZipFile(path).namelist() if not re.search("theme|docProps", p)]
    chosen = data.draw(st.sampled_from([SHEET, *parts]))
    pattern = r' \w+="[^"]*"|<\w[^>]*/>' if value is None else r'(?<==")[^"]*|(?<=>)[^<]+'

    def change(part, xml):
        if part != chosen:
            return xml
        start, end = data.draw(st.sampled_from([m.span() for m in re.finditer(pattern, xml)]))
        return xml[:start] + (value or "") + xml[end:]

    copy_or_fail_in_one_line(rewritten(path, change))


def test_entities_are_never_expanded(tmp_path):
    (secret := tmp_path / "secret").write_text("private")
    declaration = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{secret.as_uri()}">]><worksheet '

    def change(_, xml):
        return xml.replace("<worksheet ", declaration).replace("<v>3</v>", "<v>&e;</v>")

    with pytest.raises(ValueError, match=r"damaged.*declares a document type"):
        formats.read_table(rewritten(saved(tmp_path / "in.xlsx"), change), Hints())


def test_a_style_in_the_last_cell_is_harmless(tmp_path):
    path = saved(tmp_path / "in.xlsx", lambda s: setattr(s["XFD1048576"], "font", Font(bold=True)))
    assert formats.read_table(labelled(path), Hints()).names == ["id", "x", "label", "new"]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("limit", ["MOST_BYTES", "MOST_COLUMNS", "MOST_CELLS"])
def test_each_limit(tmp_path, monkeypatch, limit, suffix):
    formats.write_table(read(tmp_path, CLEAN), {}, path := tmp_path / f"large{suffix}")
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(ValueError, match=r"large.*, and the limit"):
        formats.read_table(path, Hints())


def command(limit, size, *arguments):
    """The command's standard error, under a limit and with 60 seconds of processor time."""
    script = (
        f"import resource as r; r.setrlimit(r.{limit}, ({size}, {size})); "
        "r.setrlimit(r.RLIMIT_CPU, (60, 60)); from gbssl.__main__ import main; main()"
    )
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-Bc", script, *arguments], capture_output=True, text=True, env=environment
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr
    return done.stderr


def far_cell(folder):
    return saved(folder / "in.xlsx", lambda sheet: sheet.cell(1_048_576, 16_384, "stray"))


def inflating(folder):
    with zipfile.ZipFile(path := saved(folder / "in.xlsx"), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/media/blank.bmp", bytes(2**27))
    return path


def one_string_in_many_cells(folder):
    def change(_, xml):
        return xml.replace(">long<", f">{'x' * 10**6}<")

    table = read(folder, "x,label\n" + "long,a\n" * 5000)
    formats.write_table(table, {}, folder / "in.xlsx")
    return rewritten(folder / "in.xlsx", change)


def endless_row(folder):
    cells = "<c/>" * 15_000_000
    return rewritten(
        saved(folder / "in.xlsx"), lambda _, x: x.replace("</row>", f"{cells}</row>", 1)
    )


def one_wide_line(folder):
    (path := folder / "in.csv").write_text("x,label\n" + "1,a\n" * 20_000 + "," * 90_000)
    return path


def constant_columns(folder):
    block = pa.table({"label": np.zeros(10**7, np.int8)})
    with pq.ParquetWriter(path := folder / "in.parquet", block.schema) as writer:
        for _ in range(40):
            writer.write_table(block)
    return path


@linux_only
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (far_cell, "span A1:XFD1048576, and the limit is 100,000,000 cells"),
        (inflating, "would inflate to 128 MiB, and the limit is 100 times its size"),
        (one_string_in_many_cells, "5,001 rows and 2 columns .* would need about 4.7 GiB"),
        (endless_row, "more than 32 MiB of XML in one row"),
        (one_wide_line, "20,002 rows and 90,001 columns .* would need about 13.4 GiB"),
        (constant_columns, "400,000,000 rows .* would need about 3.0 GiB"),
    ],
)
def test_a_small_file_that_stands_for_a_huge_table(tmp_path, make, message):
    arguments = "label", make(tmp_path), "-t", "label", "-o", tmp_path / "out.csv"
    assert re.search(message, command("RLIMIT_AS", 3 * 2**30, *arguments))


@linux_only
@pytest.mark.parametrize("source", ["in.csv", "in.xlsx"])
def test_a_disk_that_fills_while_a_workbook_is_written(tmp_path, source):
    formats.write_table(read(tmp_path, CLEAN), {}, tmp_path / "in.xlsx")
    arguments = "reduce", tmp_path / source, "-k", "1", "-o", tmp_path / "out.xlsx"
    assert re.search(
        "Cannot write .*out.xlsx: File too large", command("RLIMIT_FSIZE", 2000, *arguments)
    )
    assert sorted(os.listdir(tmp_path)) == ["in.csv", "in.xlsx"]
