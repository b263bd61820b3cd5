"""The commands and their options. Each imports its work late, so that --help is quick."""

import functools
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from gbssl._support import InputError, needs_extra
lazy from gbssl.cli.about import show_demo, show_info
lazy from gbssl.cli.evaluate import EvaluateJob, evaluate_file
lazy from gbssl.cli.job import Job
lazy from gbssl.cli.label import LabelJob, label_file
lazy from gbssl.cli.predict import PredictJob, predict_file
lazy from gbssl.cli.reduce import reduce_file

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
    "predictions": "--predictions",
    "descriptions": "--describe",
    "one_class": "",
}


def _separator(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    value = "\t" if value in ("tab", "\\t") else value
    if value is not None and (len(value) != 1 or value in '"\r\n'):
        raise click.BadParameter("give one character, or the word tab.")
    return value


def _together(*decorators: Callable) -> Callable:
    return lambda command: functools.reduce(lambda f, add: add(f), reversed(decorators), command)


option, columns = click.option, functools.partial(click.option, metavar="COLUMN", multiple=True)
rows = functools.partial(option, type=click.IntRange(0), metavar="N", show_default=True)
_source_options = _together(
    click.argument("file", type=_INPUT),
    option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    option("--header-row", type=click.IntRange(1), metavar="N", help="The row of names."),
    option("--no-header", is_flag=True, help="The columns are called 1, 2, 3 and so on."),
    option("--separator", callback=_separator, metavar="CHAR", help="Between cells."),
    option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    option("--encoding", metavar="NAME", help="Of a CSV or TSV file.  [default: utf-8]"),
)
_shared_options = _together(
    option("--out", "-o", required=True, type=_OUTPUT, help="The file to write."),
    columns("--text", help="A column of free text. Repeat for more."),
    columns("--ignore", help="A column not to use. Repeat for more."),
    option("--embeddings", type=_INPUT, help="A .npy file of features, a row for each row."),
    option("--embed", metavar="MODEL", help="A pretrained model for text or images."),
    option("--no-cache", is_flag=True, help="Do not keep its vectors for the next run."),
    option("--plot", type=_OUTPUT, help="Draw a map to this .png, .svg or .pdf file."),
    option("--backend", type=click.Choice(["numpy", "cupy", "auto"])),
    option("--seed", type=click.IntRange(0), default=0, metavar="N", help="[default: 0]"),
    _source_options,
)
_target_options = _together(
    option("--target", "-t", required=True, metavar="COLUMN", help="The column of labels."),
    option("--unlabeled", metavar="VALUE", help="What means no label, besides an empty cell."),
    option("--keep-case", is_flag=True, help="Labels that differ in letter case are distinct."),
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="gbssl")
def gbssl() -> None:
    """Label a whole table from a few labelled rows."""


@gbssl.command(short_help="Predict a column from the few rows that have it.")
@_target_options
@_shared_options
@columns("--predictions", help="Guessed classes. Or repeat, for each class's probabilities.")
@option("--describe", multiple=True, metavar="CLASS[=PHRASE]", help="Repeat, or give a file.")
@option("--edges", type=_INPUT, help="A table of links between the rows, by their ids.")
@option("--id", "id_name", metavar="COLUMN", help="Those ids.  [default: id, or the first]")
@option("--neighbors", type=click.IntRange(1), metavar="K", help="Links from each row.")
@rows("--next", "to_label", default=10, help="Rows to mark as the best to label next.")
@rows("--audit", "to_audit", default=0, help="Random rows to mark, for gbssl evaluate.")
@option("--save", type=_OUTPUT, metavar="MODEL", help="Keep a model here, for gbssl predict.")
def label(**options: Any) -> None:
    """Copy FILE, adding COLUMN_predicted, COLUMN_confidence, COLUMN_novelty and COLUMN_review.

    FILE is .csv, .tsv, .parquet or .xlsx, and a row without a label has an empty cell or -1 in
    COLUMN. If FILE is a .npy array of features, --target is a .npy array of labels.

    With --predictions or --describe, no labels are needed. If only one class has labels, the rows
    are ranked by their likeness to those, in COLUMN_similarity and COLUMN_rank.

    To go round again, fill in COLUMN in the copy's rows marked "next", and run on that file.
    """
    label_file(LabelJob(**options))


@gbssl.command(short_help="Label new rows with a saved model.")
@click.argument("model", type=_INPUT)
@option("--out", "-o", required=True, type=_OUTPUT, help="The file to write.")
@option("--embeddings", type=_INPUT, help="A .npy file of features, a row for each row.")
@option("--embed", metavar="NAME", help="The pretrained model again, if it is not at hand.")
@option("--no-cache", is_flag=True, help="Do not keep its vectors for the next run.")
@option("--backend", type=click.Choice(["numpy", "cupy", "auto"]))
@_source_options
def predict(**options: Any) -> None:
    """Copy FILE, adding COLUMN_predicted, COLUMN_confidence and COLUMN_novelty.

    MODEL comes from gbssl label --target COLUMN --save MODEL. FILE needs the columns that the
    model uses, in any order.
    """
    predict_file(PredictJob(**options))


@gbssl.command(short_help="Score the predictions in a file against its audit rows.")
@_target_options
@option(
    "--precision",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.95,
    metavar="P",
    help="The share of the rows taken unchecked that must be right.  [default: 0.95]",
)
@option("--class", "only", metavar="VALUE", help="Take only the rows predicted as this class.")
@_source_options
def evaluate(**options: Any) -> None:
    """Give the accuracy of FILE's predictions, and the confidence above which to take them.

    FILE comes from gbssl label --audit N, with COLUMN filled in for the rows marked "audit".
    Nothing is fitted or written.
    """
    evaluate_file(EvaluateJob(**options))


@gbssl.command(short_help="Add principal components, or LSI coordinates for text.")
@click.option("--components", "-k", type=click.IntRange(1), default=2, help="[default: 2]")
@click.option("--target", "-t", metavar="COLUMN", help="Labels to leave out and to colour the map.")
@_shared_options
@click.option("--stop-words", metavar="WORDS", help="For LSI to skip: english, or word,word,...")
def reduce(components: int, target: str | None, stop_words: str | None, **shared: Any) -> None:
    """Copy FILE, adding PC1, PC2 and so on, or LSI1, LSI2 and so on for --text.

    FILE is .csv, .tsv, .parquet, .xlsx or .npy. A .npy output holds the new columns alone.
    """
    reduce_file(Job(**shared), components, target, stop_words)


@gbssl.command(short_help="Label 1,797 handwritten digits from 50 labels.")
def demo() -> None:
    """Label 1,797 handwritten digits from 50 labels. Nothing is downloaded."""
    show_demo()


@gbssl.command()
def info() -> None:
    """Show versions, and which back ends work here."""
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
