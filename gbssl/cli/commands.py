"""The commands and their options. Each imports its work late, so that --help is quick."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from gbssl._support import InputError, needs_extra

_INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
_OUTPUT = click.Path(dir_okay=False, path_type=Path)
_WORDS = {  # how errors name inputs and options here
    "markers": "an empty cell or -1",
    "nan": "''",
    "unlabeled": "--unlabeled ",
    "change_marker": "name another with --unlabeled",
    "by_binning": "",
    "decimal": "--decimal ",
    "text_option": "--text",
    "embed_option": "--embed",
}


def _separator(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    value = "\t" if value in ("tab", "\\t") else value
    if value is not None and (len(value) != 1 or value in '"\r\n'):
        raise click.BadParameter("give one character, or the word tab.")
    return value


def _shared_options(command: Callable) -> Callable:
    option, columns = click.option, partial(click.option, metavar="COLUMN", multiple=True)
    for add in reversed(
        [
            click.argument("file", type=_INPUT),
            option("--out", "-o", required=True, type=_OUTPUT, help="The file to write."),
            columns("--text", help="A column of free text. Repeat for more."),
            columns("--ignore", help="A column not to use. Repeat for more."),
            option(
                "--embeddings", type=_INPUT, help="A .npy file of features, a row for each row."
            ),
            option("--embed", metavar="MODEL", help="A pretrained model for text or images."),
            option("--no-cache", is_flag=True, help="Do not keep its vectors for the next run."),
            option("--plot", type=_OUTPUT, help="Draw a map to this .png, .svg or .pdf file."),
            option("--backend", type=click.Choice(["numpy", "cupy", "auto"])),
            option("--seed", type=click.IntRange(0), default=0, metavar="N", help="[default: 0]"),
            option("--sheet", metavar="NAME", help="The sheet of a workbook."),
            option("--header-row", type=click.IntRange(1), metavar="N", help="The row of names."),
            option("--no-header", is_flag=True, help="The columns are called 1, 2, 3 and so on."),
            option("--separator", callback=_separator, metavar="CHAR", help="Between cells."),
            option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
            option("--encoding", metavar="NAME", help="Of a CSV or TSV file.  [default: utf-8]"),
        ]
    ):
        command = add(command)
    return command


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="gbssl")
def gbssl() -> None:
    """Label a whole table from a few labelled rows."""


@gbssl.command(short_help="Predict a column from the few rows that have it.")
@click.option("--target", "-t", required=True, metavar="COLUMN", help="The column of labels.")
@_shared_options
@click.option("--unlabeled", metavar="VALUE", help="What means no label, besides an empty cell.")
@click.option("--keep-case", is_flag=True, help="Labels that differ in letter case are distinct.")
@click.option("--neighbors", type=click.IntRange(1), metavar="K", help="Links from each row.")
def label(
    target: str, unlabeled: str | None, keep_case: bool, neighbors: int | None, **shared: Any
) -> None:
    """Copy FILE, adding COLUMN_predicted and COLUMN_confidence.

    FILE is .csv, .tsv, .parquet or .xlsx, and a row without a label has an empty cell or -1 in
    COLUMN. If FILE is a .npy array of features, --target is a .npy array of labels.
    """
    from gbssl.cli.job import Job
    from gbssl.cli.label import label_file

    label_file(Job(**shared), target, unlabeled, keep_case, neighbors)


@gbssl.command(short_help="Add principal components, or LSI coordinates for text.")
@click.option("--components", "-k", type=click.IntRange(1), default=2, help="[default: 2]")
@click.option("--target", "-t", metavar="COLUMN", help="Labels to leave out and to colour the map.")
@_shared_options
@click.option("--stop-words", metavar="WORDS", help="For LSI to skip: english, or word,word,...")
def reduce(components: int, target: str | None, stop_words: str | None, **shared: Any) -> None:
    """Copy FILE, adding PC1, PC2 and so on, or LSI1, LSI2 and so on for --text.

    FILE is .csv, .tsv, .parquet, .xlsx or .npy. A .npy output holds the new columns alone.
    """
    from gbssl.cli.job import Job
    from gbssl.cli.reduce import reduce_file

    reduce_file(Job(**shared), components, target, stop_words)


@gbssl.command(short_help="Label 1,797 handwritten digits from 50 labels.")
def demo() -> None:
    """Label 1,797 handwritten digits from 50 labels. Nothing is downloaded."""
    from gbssl.cli.about import show_demo

    show_demo()


@gbssl.command()
def info() -> None:
    """Show versions, and which back ends work here."""
    from gbssl.cli.about import show_info

    show_info()


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status."""
    try:
        with needs_extra("cli"), warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: _complain("Warning", message)
            return gbssl.main(arguments or ["--help"], "gbssl", standalone_mode=False) or 0
    except click.Abort:
        _complain("Stopped", "interrupted.")
        return 130
    except click.ClickException as error:
        _complain("Error", error.format_message())
        return error.exit_code
    except (ValueError, OSError, MemoryError, ImportError, RuntimeError) as error:
        _complain("Error", error)
        return 1


def _complain(kind: str, message: object) -> None:
    message = message.worded(**_WORDS) if isinstance(message, InputError) else message
    text = " ".join(str(message).splitlines()) or "There is not enough memory."
    click.echo(f"{kind}: {text}", err=True)
