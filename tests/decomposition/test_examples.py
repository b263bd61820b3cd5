"""The examples on decomposition run, and print what they promise."""

import runpy
from pathlib import Path

import pytest


def run(name, monkeypatch, *arguments):
    monkeypatch.setattr("sys.argv", [name, *arguments])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("denoise_points", "[6.04 0.22]"),
        ("word_map", "[3.91 2.61 2.  ]"),
        ("image_components", "10 components keep 9"),
    ],
)
def test_the_papers_pictures(name, printed, tmp_path, monkeypatch, capsys):
    pytest.importorskip("matplotlib")
    run(name, monkeypatch, str(tmp_path))
    assert printed in capsys.readouterr().out
    assert [path.name for path in tmp_path.iterdir()] == [f"{name}.png"]


def test_searching_reuters_finds_the_topic(data_folder, monkeypatch, capsys):
    run("search_reuters", monkeypatch)
    assert capsys.readouterr().out.count("[crude]") == 5
