"""`gbssl label`: read the labels and the features, propagate, write the copy, and sum up."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa

from gbssl import Graph, knn_graph, propagate, similarity
from gbssl._support import ColumnWarning, UnreachedWarning
from gbssl.cli.edges import id_column, read_graph
from gbssl.cli.files import formats
from gbssl.cli.files.table import Table
from gbssl.cli.files.target import Target
from gbssl.cli.guesses import descriptions_file, read_descriptions, read_predictions
from gbssl.cli.job import Job, describe_table, is_array, labels_in, say
from gbssl.cli.predict import save_model
from gbssl.cli.review import COLUMNS, column_names, pick_for_review, result_columns
from gbssl.cli.summary import summarise, summarise_ranking
from gbssl.encoding import TEXT, as_table, fold, listing, places, plain
lazy from gbssl import plot

_RANKING = ("similarity", "rank")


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
    predictions: tuple[str, ...]
    describe: tuple[str, ...]
    edges: Path | None
    id_name: str | None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.predictions and self.describe:
            raise click.UsageError("Give --predictions or --describe, not both.")
        if is_array(self.file) and (self.predictions or self.describe or self.edges):
            raise click.UsageError("--predictions, --describe and --edges need a table as FILE.")
        if self.edges and self.neighbors:
            raise click.UsageError("--neighbors does not apply, since --edges gives the links.")
        if self.id_name and not self.edges:
            raise click.UsageError("--id applies only with --edges.")
        described = descriptions_file(self.describe)
        self.protect(self.edges, described if described and described.is_file() else None)

    def protect(self, *inputs: Path | None) -> None:
        super().protect(*inputs)
        if self.save:
            formats.check_destination(self.save, inputs)
            if self.save.resolve() in [path.resolve() for path in (self.out, self.plot) if path]:
                raise ValueError(f"{self.save} is another output too. Give --save its own name.")


def label_file(job: LabelJob) -> None:
    formats.format_of(job.out)
    source, table, place = _read(job)
    has_guesses = bool(job.predictions or job.describe)
    target = labels_in(table, place, job.unlabeled, job.keep_case, 0 if has_guesses else 1)
    options: dict[str, Any] = {}
    if job.predictions:
        target, options = read_predictions(
            table, job.predictions, target, job.unlabeled, job.keep_case
        )
    elif job.describe:
        target, options = read_descriptions(job.describe, target, job.keep_case)
    is_ranking = len(target.classes) == 1 and not has_guesses
    if is_ranking and (job.save or job.plot or job.to_audit):
        raise ValueError("--save, --plot and --audit need labels of at least two classes.")
    names = column_names(table, place, _RANKING if is_ranking else COLUMNS)
    empty = {} if table is source else {table.names[place]: table.data(place)}
    is_refresh = names[0] in table.names
    formats.check_fits(table, 0 if is_refresh else len(names), job.out)
    describe_table(source)

    def write(cells: Iterable[pa.Array]) -> None:
        remarks = formats.write_table(source, empty | dict(zip(names, cells, strict=True)), job.out)
        if empty:
            remarks.append(f"There was no column {job.target!r}, so it is added, for your labels.")
        if job.array:
            remarks.append(f"Keep its rows in the order of {job.array} for the next round.")
        verb = "refreshing" if is_refresh else "adding"
        say(f"Wrote {job.out}, {verb} {listing(names)}", *remarks)

    with warnings.catch_warnings(action="ignore", category=UnreachedWarning):  # in the summary
        graph = _graph(job, table, place, target)
        options |= {"backend": job.backend, "seed": job.seed}
        if is_ranking:
            write(_ranking(similarity(graph, target.codes == 0, **options)))
            summarise_ranking(target, names[-1])
            return
        result = propagate(graph, target.codes, **options)  # its classes are the target's codes
    review = pick_for_review(result, job.to_label, job.to_audit, job.seed)
    write(result_columns(result, target, review))
    summarise(result, target, review, table.rows + table.first_row, names[-1])
    if job.save:
        save_model(result, target, table.names[place].strip(), job.save)
    if job.plot:
        plot.save(plot.label_map(result, names=target.names), job.plot)
        say(f"Drew {job.plot}")


def _read(job: LabelJob) -> tuple[Table, Table, int]:
    """The file's table, the same with a column of labels if it needs none, and that one's place."""
    if is_array(job.file):
        table = _table_of_labels(job, Path(job.target))
        return table, table, 0
    table = job.read_table(job.target)
    if not (job.predictions or job.describe) or fold(job.target) in map(fold, table.names):
        return table, table, job.find_target(table, job.target)
    wider = replace(table, names=[*table.names, job.target])
    wider.columns, wider.rows = [*table.columns, pa.nulls(len(table), TEXT)], table.rows
    return table, wider, len(table.names)


def _graph(job: LabelJob, table: Table, place: int, target: Target) -> Graph:
    reserved = dict.fromkeys(places(table.names, job.predictions), "the guesses")
    if job.edges:
        reserved[ids := id_column(table, job.id_name)] = "the ids"
    with warnings.catch_warnings(action="ignore", category=ColumnWarning):  # listed below
        if job.array:
            rows, encoder = job.read_array(job.array, len(table.rows)), None
        else:
            rows, encoder = job.rows_and_encoder(
                table, place, target.decode(target.codes), reserved
            )
        if job.edges:
            if encoder:  # the edges may be all that there is
                has_features = any(role.reader for role in encoder.roles(as_table(rows)))
                rows = encoder.features(rows, None) if has_features else None
            graph = read_graph(job.edges, table, ids, rows)
        else:
            size: dict[str, Any] = {"k": job.neighbors} if job.neighbors else {}
            graph = knn_graph(rows, **size, encoder=encoder, backend=job.backend, seed=job.seed)
    if graph.encoder is not None:
        say("Columns", *graph.encoder.layout_.describe())
    return graph


def _ranking(scores: np.ndarray) -> list[pa.Array]:
    """The cells of `_RANKING`."""
    ranks = np.argsort(np.argsort(-scores, kind="stable")) + 1
    return [pa.array(scores.astype(np.float64).round(4)), pa.array(ranks)]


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
