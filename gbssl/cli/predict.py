"""`gbssl predict`: label a file's rows with a saved model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from platformdirs import user_cache_path

from gbssl import Model, Result, load
from gbssl.backends import to_host
from gbssl.cli.files import formats
from gbssl.cli.files.table import Table
from gbssl.cli.files.target import Target
from gbssl.cli.job import Source, describe_table, is_array, say
from gbssl.encoding import Numbers, counted, fold, listing, plain
from gbssl.inputs import match_columns


@dataclass(frozen=True)
class PredictJob(Source):
    """The command's options, each in the field of its name."""

    model: Path
    out: Path
    embeddings: Path | None
    embed: str | None
    no_cache: bool
    backend: str | None


def save_model(result: Result, target: Target, name: str, path: Path) -> None:
    """The result's classes are the target's codes, so the file gets their spellings."""
    result.save(path, target=name, classes=target.classes.to_pylist())
    say(f"Saved {path} for gbssl predict. It reveals much of the data, so guard it as you do that.")


def predict_file(job: PredictJob) -> None:
    formats.format_of(job.out)
    formats.check_destination(job.out, (job.model, job.file, job.embeddings))
    if is_array(job.file) and job.embeddings:
        raise ValueError(f"The features are those in {job.file}, so --embeddings does not apply.")
    model = load(job.model, embed=job.embed, backend=job.backend)
    if is_array(job.file):
        rows = formats.read_array(job.file)
        table = Table(job.file, ["row"], [pa.array(np.arange(len(rows)) + 1)], is_typed=True)
    else:
        table = job.read_table(next(iter(model.columns or ()), None), least_rows=1)
        rows = _array(job.embeddings, table) if job.embeddings else _rows(job, table, model)
    formats.check_fits(table, 3, job.out)
    describe_table(table)

    codes, confidence, novelty = map(to_host, model.assess(rows))
    columns = [
        pa.array(model.classes.tolist()).take(pa.array(codes, mask=codes < 0)),
        pa.array(confidence.astype(np.float64).round(4), mask=codes < 0),
        pa.array(novelty.astype(np.float64).round(4)),
    ]
    wanted = (f"{model.target or 'label'}_{end}" for end in ("predicted", "confidence", "novelty"))
    names = formats.free_names(table, list(wanted))
    remarks = formats.write_table(table, dict(zip(names, columns, strict=True)), job.out)
    if count := int((codes < 0).sum()):
        remarks.append(f"No prediction for {counted(count, 'row')} that no label reaches.")
    if count := int(((novelty > 0.5) & (codes >= 0)).sum()):
        remarks.append(f"Novelty is over 0.5 in {counted(count, 'row')}, which may fit no class.")
    say(f"Wrote {job.out}, adding {listing(names)}", *remarks)


def _array(path: Path, table: Table) -> np.ndarray:
    array = formats.read_array(path)
    if array.shape[:1] != table.rows.shape:
        raise ValueError(
            f"{path} has the shape {array.shape}, and the table has {len(table.rows):,} rows."
        )
    return array


def _rows(job: PredictJob, table: Table, model: Model) -> Any:
    """The table's data, in the form that the model takes."""
    names, encoder = table.names, model.encoder
    if encoder is None:
        return _numbers(job, table, model)
    old = [column.name for column in encoder.layout_.columns]
    if not table.has_header and len(names) != len(old):
        raise ValueError(
            f"{job.file} has no header, so it needs the same {len(old)} columns as the model's "
            f"file, in order, and it has {len(names)}. Keep an empty column for the labels."
        )
    encoder.folder = job.file.parent
    encoder.cache = None if job.no_cache else user_cache_path("gbssl")
    if table.decimal:
        encoder.switch_decimal(table.decimal)
    return pa.table([table.data(place) for place in range(len(names))], names)


def _numbers(job: PredictJob, table: Table, model: Model) -> np.ndarray:
    if model.columns is None:
        raise ValueError(
            f"{job.model} was made from an array, whose columns have no names. Give the new rows' "
            "features as a .npy file, in place of the table or with --embeddings."
        )
    places = match_columns(model.columns, range(len(model.columns)), table.names, fold)
    read = Numbers(table.decimal).read
    return np.column_stack([read(table.names[p], plain(table.data(p))).values for p in places])
