"""The examples in the README, the docs and the docstrings run as written."""

import doctest
import importlib
import re
import runpy
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.pages import BLOCK, rerun, write_banking77

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SOURCES = sorted((ROOT / "gbssl").rglob("*.py"))
NEEDS_MODELS = ["images.md", "tickets.md"]
# tests/api/test_scanpy.py runs the guide to cells.
WITH_CODE = [p for p in PAGES if BLOCK.search(p.read_text("utf-8")) and p.name != "cells.md"]


def text_of(file):
    return file.read_text(encoding="utf-8")


def percentages(text):
    outputs = "".join(body for kind, body in BLOCK.findall(text) if kind != "python")
    return [float(share) for share in re.findall(r"(\d+\.\d)%", outputs)]


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.name)
def test_page(page, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    if page.name in NEEDS_MODELS and not find_spec("sentence_transformers"):
        pytest.skip("no embed extra")
    if page.name == "tickets.md":
        write_banking77(request.getfixturevalue("data_folder"))
    # Rounding differs between machines, and can move a few rows.
    assert percentages(rerun(page)) == pytest.approx(percentages(text_of(page)), abs=4)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text_of(page)):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize(
    "name",
    [
        ".".join(file.relative_to(ROOT).with_suffix("").parts)
        for file in SOURCES
        if ">>>" in text_of(file)
    ],
)
def test_docstrings(name):
    module = importlib.import_module(name.removesuffix(".__init__"))
    outcome = doctest.testmod(module, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert outcome.attempted
    assert not outcome.failed


def test_the_labelling_loop_improves_on_keywords(data_folder, capsys):
    runpy.run_path(str(ROOT / "examples" / "labelling_loop.py"))
    before, after = map(float, re.findall(r"accuracy ([\d.]+)%", capsys.readouterr().out))
    assert after > before > 50
