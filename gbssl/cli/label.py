"""`gbssl label`."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gbssl import propagate
from gbssl._support import ColumnWarning, InputError, UnreachedWarning
from gbssl.backends import HOST
from gbssl.cli.files import formats
from gbssl.cli.files.table import Table
from gbssl.cli.files.target import read_target
from gbssl.cli.job import Job, describe_table, is_array, say
from gbssl.cli.summary import summarise
from gbssl.encoding import plain


def label_file(
    job: Job, target_name: str, unlabeled: str | None, keep_case: bool, neighbors: int | None
) -> None:
    formats.format_of(job.out)
    if is_array(job.file):
        table, place = _table_of_labels(job, Path(target_name)), 0
    else:
        table = job.read_table(target_name)
        place = job.find_target(table, target_name)
    name = table.names[place].strip()
    try:
        target = read_target(plain(table.data(place)), unlabeled, keep_case)
    except InputError as error:
        raise error.worded(Y=f"Column {name!r}", y=f"column {name!r}") from None
    formats.check_fits(table, 2, job.out)
    describe_table(table)
    options: dict[str, Any] = {"k": neighbors, "backend": job.backend, "seed": job.seed}
    with warnings.catch_warnings(action="ignore", category=UnreachedWarning):  # counted below
        warnings.simplefilter("ignore", ColumnWarning)  # listed below
        if job.array:
            rows = job.read_array(job.array, len(table.rows))
        else:
            rows, options["encoder"] = job.rows_and_encoder(
                table, place, target.decode(target.codes)
            )
        result = propagate(rows, target.codes, **options)
        if (encoder := result.graph.encoder) is not None:
            say("Columns", *encoder.layout_.describe())
        features = result.graph.space.features.on(HOST).values  # type: ignore[union-attr]
        confidence = pa.array(result.confidence.astype(np.float64).round(4), mask=result.unreached)
        names = formats.free_names(table, [f"{name}_predicted", f"{name}_confidence"])
        added = dict(zip(names, (target.decode(result.labels), confidence), strict=True))
        remarks = formats.write_table(table, added, job.out)
        say(f"Wrote {job.out}, adding {names[0]} and {names[1]}", *remarks)
        summarise(result, features, target, table.rows + table.first_row, job.seed)
    if job.plot:
        from gbssl import plot

        plot.save(plot.label_map(result, names=target.names), job.plot)
        say(f"Drew {job.plot}")


def _table_of_labels(job: Job, path: Path) -> Table:
    if not is_array(path):
        raise ValueError(
            f"{job.file} has no columns, so --target must be a .npy file of labels. For labels in "
            f"a table, run: gbssl label TABLE --target COLUMN --embeddings {job.file} --out FILE"
        )
    labels = formats.read_array(path)
    job.protect(path)
    if labels.ndim != 1 or labels.dtype.kind not in "biufUS":
        raise ValueError(f"{path} must hold one label a row; its shape is {labels.shape}.")
    column = pa.array(labels.astype(str) if labels.dtype.kind == "S" else labels.tolist())
    return Table(path, ["label"], [plain(column)], is_typed=True)
