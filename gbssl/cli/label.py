"""`gbssl label`: read the labels and the features, propagate, write the copy, and sum up."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from gbssl import Result, propagate
from gbssl._support import ColumnWarning, UnreachedWarning
from gbssl.cli.files import formats
from gbssl.cli.files.table import Table
from gbssl.cli.files.target import Target
from gbssl.cli.job import Job, describe_table, is_array, labels_in, say
from gbssl.cli.predict import save_model
from gbssl.cli.review import COLUMNS, column_names, pick_for_review, result_columns
from gbssl.cli.summary import summarise
from gbssl.encoding import listing, plain


@dataclass(frozen=True)
class LabelJob(Job):
    """The command's options, each in the field of its name."""

    target: str
    unlabeled: str | None
    keep_case: bool
    neighbors: int | None
    to_label: int
    to_audit: int
    save: Path | None

    def protect(self, *inputs: Path | None) -> None:
        super().protect(*inputs)
        if self.save:
            formats.check_destination(self.save, inputs)
            if self.save.resolve() in [path.resolve() for path in (self.out, self.plot) if path]:
                raise ValueError(f"{self.save} is another output too. Give --save its own name.")


def label_file(job: LabelJob) -> None:
    formats.format_of(job.out)
    if is_array(job.file):
        table, place = _table_of_labels(job, Path(job.target)), 0
    else:
        table = job.read_table(job.target)
        place = job.find_target(table, job.target)
    target = labels_in(table, place, job.unlabeled, job.keep_case)
    names = column_names(table, place)
    is_refresh = names[0] in table.names
    formats.check_fits(table, 0 if is_refresh else len(COLUMNS), job.out)
    describe_table(table)

    result = _propagate(job, table, place, target)
    review = pick_for_review(result, job.to_label, job.to_audit, job.seed)
    columns = dict(zip(names, result_columns(result, target, review), strict=True))
    remarks = formats.write_table(table, columns, job.out)
    if job.array:
        remarks.append(f"Keep its rows in the order of {job.array} for the next round.")
    say(f"Wrote {job.out}, {'refreshing' if is_refresh else 'adding'} {listing(names)}", *remarks)
    summarise(result, target, review, table.rows + table.first_row, names[-1])
    if job.save:
        save_model(result, target, table.names[place].strip(), job.save)
    if job.plot:
        from gbssl import plot

        plot.save(plot.label_map(result, names=target.names), job.plot)
        say(f"Drew {job.plot}")


def _propagate(job: LabelJob, table: Table, place: int, target: Target) -> Result:
    """The result's classes are the target's codes."""
    options: dict[str, Any] = {"k": job.neighbors, "backend": job.backend, "seed": job.seed}
    with warnings.catch_warnings(action="ignore", category=UnreachedWarning):  # in the summary
        warnings.simplefilter("ignore", ColumnWarning)  # listed below
        if job.array:
            rows = job.read_array(job.array, len(table.rows))
        else:
            labels = target.decode(target.codes)
            rows, options["encoder"] = job.rows_and_encoder(table, place, labels)
        result = propagate(rows, target.codes, **options)
    if (encoder := result.graph.encoder) is not None:
        say("Columns", *encoder.layout_.describe())
    return result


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
