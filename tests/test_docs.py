"""The examples in the README, the docs and the docstrings run as written."""

import doctest
import importlib
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCES = sorted((ROOT / "gbssl").rglob("*.py"))


def text_of(file):
    return file.read_text(encoding="utf-8")


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if python_blocks(page)], ids=lambda page: page.name
)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    exec(compile("\n".join(python_blocks(page)), page.name, "exec"), {"__name__": "__docs__"})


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
