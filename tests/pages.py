"""Runs the code on a page of the manual.

`python` blocks run in one namespace, and a `text` block holds what was printed since the last one.
A `console` block holds one gbssl command and its output. Other blocks, `py` too, do not run.
`python -m tests.pages PAGE...` writes the outputs and pictures of those pages afresh.
"""

import io
import os
import re
import shlex
import shutil
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path

import pandas as pd

BLOCK = re.compile(r"^```(python|text|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def rerun(page):
    """The page's text with fresh outputs. Its code writes to the working directory."""
    names, printed = {"__name__": "__docs__"}, io.StringIO()

    def run_block(match):
        kind, body = match.groups()
        if kind == "python":
            exec(compile(body, page.name, "exec"), names)
            return match[0]
        if kind == "console":
            from gbssl.cli.commands import run

            print(command := body.splitlines()[0])
            assert not run(shlex.split(command.removeprefix("$ gbssl ")))
        output = re.sub(r" +\n", "\n", printed.getvalue())
        printed.seek(0)
        printed.truncate()
        return f"```{kind}\n{output}```" if output else match[0]

    with redirect_stdout(printed):
        return BLOCK.sub(run_block, page.read_text(encoding="utf-8"))


def write_banking77(data_folder):
    """The two files that the guide to tickets downloads. It joins and sorts them."""
    table = pd.read_csv(Path(data_folder, "texts", "banking77.csv.xz"))
    table = table.rename(columns={"label": "category"})
    table[:10_000].to_csv("train.csv", index=False)
    table[10_000:].to_csv("test.csv", index=False)


if __name__ == "__main__":
    os.environ["MPLBACKEND"] = "agg"
    images = Path(__file__).resolve().parents[1] / "docs" / "images"
    for page in [Path(name).resolve() for name in sys.argv[1:]]:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            if page.name == "tickets.md":
                write_banking77(os.environ["GBSSL_DATA"])
            page.write_text(text := rerun(page), encoding="utf-8")
            for picture in Path().glob("*.png"):
                if f"images/{picture.name})" in text:
                    shutil.copy(picture, images)
