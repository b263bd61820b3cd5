"""What the commands share: their files, and the features in them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import click
import pyarrow as pa
from platformdirs import user_cache_path

from gbssl._support import InputError
from gbssl.cli.files import formats
from gbssl.cli.files.table import Hints, Table
from gbssl.cli.files.target import Target, read_target
from gbssl.encoding import Encoder, counted, find_column, fold, listing, places, plain
from gbssl.inputs import as_features, label_columns

_PICTURES = (".png", ".svg", ".pdf", ".jpg")
_EARLIER_LABELS = re.compile(r"(.*)_(predicted|confidence|novelty|review|similarity|rank)(_\d+)?")


def is_array(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def say(title: str, *lines: str) -> None:
    """A part of the summary. Control characters in users' cells must not reach the terminal."""
    text = "\n  ".join([title, *lines])
    click.echo(re.sub("[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text))


@dataclass(frozen=True)
class Source:
    """A table's file, and how to read it."""

    file: Path
    sheet: str | None
    header_row: int | None
    no_header: bool
    separator: str | None
    decimal: str | None
    encoding: str | None

    def __post_init__(self) -> None:
        if self.no_header and self.header_row:
            raise click.UsageError("Give --no-header or --header-row, not both.")

    def read_table(self, target: str | None, least_rows: int = 2) -> Table:
        hints = Hints(
            column=target,
            header_row=0 if self.no_header else self.header_row,
            separator=self.separator,
            decimal=self.decimal,
            encoding=self.encoding,
            sheet=self.sheet,
        )
        return formats.read_table(self.file, hints, least_rows)

    def find_target(self, table: Table, target: str) -> int:
        if table.has_header and target.isdecimal() and target not in map(fold, table.names):
            raise ValueError(
                f"There is no column {target!r}. Name the column; or, if the first row is data, "
                "pass --no-header to have the columns numbered."
            )
        if not table.has_header and target not in table.names:
            raise ValueError(
                f"There is no column {target!r}: {self.file} has no header, so its columns are "
                f"called 1 to {len(table.names)}. If it has one, pass --header-row."
            )
        return find_column(table.names, target)


@dataclass(frozen=True)
class Job(Source):
    """A source of features, and the files to make from it."""

    out: Path
    text: tuple[str, ...]
    ignore: tuple[str, ...]
    embeddings: Path | None
    embed: str | None
    no_cache: bool
    plot: Path | None
    backend: str | None
    seed: int

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.array and (
            self.text or self.ignore or self.embed or (self.embeddings and is_array(self.file))
        ):
            raise click.UsageError(
                f"The features are those in {self.array}, so no others can be added or ignored."
            )
        if self.plot and self.plot.suffix.lower() not in _PICTURES:
            raise click.UsageError(f"--plot must end in one of {listing(_PICTURES)}.")
        if self.plot:
            import_module("gbssl.plot")  # a missing extra is better found before the work
        self.protect(self.file, self.embeddings)

    def protect(self, *inputs: Path | None) -> None:
        for output in filter(None, (self.out, self.plot)):
            formats.check_destination(output, inputs)

    @property
    def array(self) -> Path | None:
        """The .npy file that holds the features, if one does."""
        return self.file if is_array(self.file) else self.embeddings

    def read_table(self, target: str | None, least_rows: int = 2) -> Table:
        return super().read_table(target or next(iter(self.text), None), least_rows)

    def read_array(self, path: Path, rows: int | None) -> Any:
        array = formats.read_array(path)
        as_features(array, name=str(path))
        if rows is not None and len(array) != rows:
            raise ValueError(f"{path} has {len(array):,} rows, and the table has {rows:,}.")
        say(f"Features: {counted(array.shape[1], 'column')} of {path}, as they are")
        return array

    def rows_and_encoder(
        self,
        table: Table,
        target: int | None,
        labels: pa.Array | None = None,
        reserved: Mapping[int, str] = {},
    ) -> tuple[pa.Table, Encoder]:
        """The table's data, and an encoder without the labels, earlier results or `reserved`."""
        names, skipped = table.names, dict.fromkeys(places(table.names, self.ignore), "as asked")
        if target in (text := places(names, self.text)):
            raise ValueError(f"Column {names[target]!r} cannot be both --target and --text.")
        rows = pa.table([table.data(place) for place in range(len(names))], names)
        skipped = label_columns(rows, labels) | skipped | {**reserved}
        if target is not None:
            for place, name in enumerate(names):
                earlier = _EARLIER_LABELS.fullmatch(fold(name))
                if earlier and earlier[1] == fold(names[target]):
                    skipped[place] = "from an earlier run"
            skipped[target] = "the labels"
        encoder = Encoder(
            text=[names[place] for place in text],
            ignore={names[place]: reason for place, reason in skipped.items()},
            decimal=table.decimal,
            embed=self.embed,
            backend=self.backend,
            cache=None if self.no_cache else user_cache_path("gbssl"),
            folder=self.file.parent,
        )
        return rows, encoder


def labels_in(
    table: Table, place: int, unlabeled: str | None, keep_case: bool, least_classes: int = 2
) -> Target:
    try:
        return read_target(plain(table.data(place)), unlabeled, keep_case, least_classes)
    except InputError as error:
        name = table.names[place].strip()
        raise error.worded(Y=f"Column {name!r}", y=f"column {name!r}") from None


def describe_table(table: Table) -> None:
    remarks = []
    if title := getattr(table.source, "title", None):
        remarks.append(f"The table is on sheet {title!r}.")
    if not table.has_header:
        remarks.append("There is no header, so the columns are called 1, 2, 3 and so on.")
    elif table.above:
        remarks.append(f"The header is row {table.first_row - 1}.")
    for position, note in sorted(table.notes.items())[:5]:
        remarks.append(f"Row {position + table.first_row:,} {note}; it is kept but not used.")
    size = f"{counted(len(table.rows), 'row')}, {counted(len(table.names), 'column')}"
    say(f"Read {table.path}: {size}", *remarks)
