"""`--predictions` and `--describe`: guesses from a table's columns, or from words."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from gbssl._support import InputError
from gbssl.cli.files import formats
from gbssl.cli.files.table import Hints, Table
from gbssl.cli.files.target import Target, read_target
from gbssl.cli.job import labels_in
from gbssl.encoding import TEXT, Numbers, as_text, find_column, plain

_FRACTION = re.compile(r"0[.,]\d*[1-9]\d*")


class Guessed(NamedTuple):
    target: Target
    """With the classes that only the guesses name."""
    options: dict[str, Any]
    """For `propagate`, in the target's codes."""


def read_predictions(
    table: Table, names: tuple[str, ...], target: Target, unlabeled: str | None, keep_case: bool
) -> Guessed:
    """One column holds a class a row. Several hold probabilities, and are named by their class."""
    places = [find_column(table.names, name) for name in names]
    if len(places) == 1:
        own = labels_in(table, places[0], unlabeled, keep_case, least_classes=0)
        if any(_FRACTION.fullmatch(name) for name in {*own.names} - {*target.names}):
            raise ValueError(
                f"Column {names[0]!r} holds fractions. Give a column of classes, or repeat "
                "--predictions with a column of probabilities for each class, named as the class."
            )
        target, codes = _with_classes(target, own.classes, keep_case)
        target = replace(target, remarks=[*target.remarks, *own.remarks])
        return Guessed(target, {"predictions": np.append(codes, -1)[own.codes]})
    headers = [table.names[place].strip() for place in places]
    target, codes = _with_classes(target, pa.array(headers, TEXT), keep_case)
    columns = []
    for name, place in zip(headers, places, strict=True):
        parsed = Numbers(table.decimal).read(name, plain(table.data(place)))
        if len(bad := np.r_[parsed.unreadable, np.flatnonzero(parsed.values < 0)]):
            row = table.rows[int(bad[0])] + table.first_row
            raise ValueError(f"Column {name!r} must hold probabilities, and row {row:,} does not.")
        columns.append(np.nan_to_num(parsed.values))
    return Guessed(target, {"predictions": pd.DataFrame(np.transpose(columns), columns=codes)})


def read_descriptions(values: tuple[str, ...], target: Target, keep_case: bool) -> Guessed:
    """Each value is NAME or NAME=PHRASE. One alone is a table of those, or names with commas."""
    if file := descriptions_file(values):
        rows = _rows_of(file)
    else:
        values = values if len(values) > 1 else tuple(values[0].split(","))
        rows = [value.split("=", 1) for value in values]
    names = read_target(pa.array([row[0] for row in rows], TEXT), "", keep_case, least_classes=0)
    if (names.codes < 0).any():
        raise InputError("{descriptions} has a class with no name.")
    target, codes = _with_classes(target, names.classes, keep_case)
    phrases: dict[int, list[str]] = {}
    for code, (name, *own) in zip(codes[names.codes].tolist(), rows, strict=True):
        phrases.setdefault(code, []).extend([text for text in own if text.strip()] or [name])
    return Guessed(target, {"descriptions": phrases})


def descriptions_file(values: tuple[str, ...]) -> Path | None:
    return Path(values[0]) if len(values) == 1 and "," not in values[0] else None


def _rows_of(file: Path) -> list[list[str]]:
    if not file.is_file():
        raise ValueError(f"--describe needs two classes or more, or a file; {file} is neither.")
    table = formats.read_table(file, Hints())
    columns = [as_text(plain(table.data(place))).to_pylist() for place in range(len(table.names))]
    return [list(row) for row in zip(*columns, strict=True)]


def _with_classes(target: Target, classes: pa.Array, keep_case: bool) -> tuple[Target, np.ndarray]:
    """The target with any of these classes that are new to it, and the code of each."""
    codes, known = target.encode(classes, keep_case)[0], len(target.classes)
    found, firsts = np.unique(codes, return_index=True)
    parts = [part for part in (target.classes, classes.take(firsts[found >= known])) if len(part)]
    if len({part.type for part in parts}) > 1:
        parts = [as_text(part) for part in parts]
    return replace(target, classes=pa.concat_arrays(parts or [classes])), codes
