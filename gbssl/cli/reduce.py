"""`gbssl reduce`."""

import warnings
from typing import Any

import numpy as np
import pyarrow as pa

from gbssl._api import pca
from gbssl._support import ColumnWarning, atomic_path
from gbssl.cli.files import formats
from gbssl.cli.files.table import Table
from gbssl.cli.job import Job, describe_table, is_array, say
from gbssl.encoding import (
    TEXT,
    Column,
    Texts,
    as_table,
    as_text,
    counted,
    describe,
    joined_tokens,
    listing,
    places,
    plain,
    tokenize,
)
from gbssl.lsi import LSI, lsi
lazy from gbssl import plot


def reduce_file(job: Job, k: int, target_name: str | None, stop_words: str | None) -> None:
    if not is_array(job.out):
        formats.format_of(job.out)
    groups = None
    if is_array(job.file):
        if target_name:
            raise ValueError(f"{job.file} has no columns, so --target does not apply.")
        model = _pca(job, job.read_array(job.file, None), k)
        table = Table(job.file, ["row"], [pa.array(np.arange(len(model.scores)))], is_typed=True)
        formats.check_fits(table, k, job.out)
    else:
        table = job.read_table(target_name)
        target = None if target_name is None else job.find_target(table, target_name)
        formats.check_fits(table, k, job.out)
        describe_table(table)
        model = _fit(job, table, target, k, stop_words)
        if target is not None:
            groups = as_text(plain(table.data(target))).to_pylist()

    stem = "LSI" if isinstance(model, LSI) else "PC"
    if stop_words and stem == "PC":
        raise ValueError("--stop-words is for LSI, which needs --text and no --embed.")
    if stem == "PC":
        shares = listing((f"{share:.1%}" for share in model.explained_variance_ratio), 10)
        say(f"PCA keeps {model.energy:.1%} of the variance: {shares}")
    else:
        say(f"LSI keeps {model.energy:.1%} of the weight of {len(model.components.T):,} words")
    if is_array(job.out):
        with atomic_path(job.out) as draft, draft.open("wb") as file:
            np.save(file, model.scores)
        say(f"Wrote {job.out}: {len(model.scores):,} rows, {counted(k, 'column')}")
    else:
        names = formats.free_names(table, [f"{stem}{number + 1}" for number in range(k)])
        # Through text, so that a float32 does not gain nine digits of noise.
        columns = (pa.array(scores).cast(TEXT).cast(pa.float64()) for scores in model.scores.T)
        remarks = formats.write_table(table, dict(zip(names, columns, strict=True)), job.out)
        say(f"Wrote {job.out}, adding {listing(names)}", *remarks)
    if job.plot:
        draw = plot.lsi_map if stem == "LSI" else plot.pca_map
        plot.save(draw(model, groups) if k > 1 else plot.spectrum(model), job.plot)
        say(f"Drew {job.plot}")


def _fit(job: Job, table: Table, target: int | None, k: int, stop_words: str | None) -> Any:
    """LSI if text is asked for or is all there is, and no model embeds it; otherwise PCA."""
    if job.embeddings:
        return _pca(job, job.read_array(job.embeddings, len(table.rows)), k)
    rows, encoder = job.rows_and_encoder(table, target)
    roles = encoder.roles(as_table(rows))
    used = {place for place, role in enumerate(roles) if role.reader}
    texts = places(table.names, job.text) or used
    if job.embed or not used or any(roles[place].reader != Texts() for place in texts):
        with warnings.catch_warnings(action="ignore", category=ColumnWarning):  # listed below
            features = encoder.fit_transform(rows)
        say("Columns", *encoder.layout_.describe())
        return _pca(job, features, k)
    columns = [Column(name, r.reader, r.remark) for name, r in zip(table.names, roles, strict=True)]
    for place in used - texts:
        columns[place] = Column(table.names[place], None, "LSI reads only --text")
    say("Columns", *describe(columns, dict.fromkeys(texts, "text")))
    documents = list(joined_tokens([roles[place].parsed.values for place in sorted(texts)]))
    skipped = stop_words if stop_words in (None, "english") else tokenize(stop_words)
    return lsi(documents, k, stop_words=skipped, backend=job.backend, seed=job.seed)


def _pca(job: Job, features: Any, k: int) -> Any:
    if k > min(features.shape):
        raise ValueError(
            f"--components {k} is too many for {features.shape[0]:,} rows of "
            f"{counted(features.shape[1], 'feature')}."
        )
    return pca(features, k, backend=job.backend, seed=job.seed)
