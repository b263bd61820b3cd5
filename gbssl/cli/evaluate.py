"""`gbssl evaluate`: the predictions in a file, against the labels in its audit rows."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gbssl.cli.files.table import Table
from gbssl.cli.job import Source, describe_table, labels_in, say
from gbssl.cli.review import column_names
from gbssl.encoding import as_text, counted, distinct, fold, listing, plain, quoted
from gbssl.result import Evaluation, find_threshold

_LEVEL = 0.95


@dataclass(frozen=True)
class EvaluateJob(Source):
    target: str
    unlabeled: str | None
    keep_case: bool
    precision: float
    only: str | None


def evaluate_file(job: EvaluateJob) -> None:
    table = job.read_table(job.target)
    place = job.find_target(table, job.target)
    predicted, confidence, _, review = names = column_names(table, place)
    if review not in table.names:
        raise ValueError(
            f"{job.file} lacks some of {listing(names)}. Evaluate a file that gbssl label wrote, "
            "with --audit 100 for example."
        )
    target = labels_in(table, place, job.unlabeled, job.keep_case)
    guesses, classes = target.encode(_cells(table, predicted), job.keep_case)
    marks, positions = distinct(_cells(table, review))
    is_audit = np.array([fold(mark) == "audit" for mark in marks])[positions]
    is_checked = is_audit & (target.codes >= 0)
    if not is_checked.any():
        raise ValueError(
            f"Fill in column {table.names[place]!r} for the rows whose {review} says audit."
            if is_audit.any()
            else f"No row's {review} says audit. Run gbssl label with --audit 100, for example."
        )

    at_stake, subject = (is_audit | (target.codes < 0)) & (guesses >= 0), "rows"
    if job.only is not None:
        code = target.encode(pa.array([job.only]), job.keep_case)[0][0]
        if not 0 <= code < len(target.classes):
            raise ValueError(f"--class must be one of {listing(map(quoted, target.names))}.")
        at_stake, subject = at_stake & (guesses == code), f"rows predicted {quoted(classes[code])}"
    values = _confidences(_cells(table, confidence).filter(at_stake), confidence)

    describe_table(table)
    found = Evaluation.of(guesses[is_checked], target.codes[is_checked], classes, _LEVEL)
    say(f"Audit: {counted(found.checked, 'random row')}", *found.lines(), *target.remarks)
    if blank := int(is_audit.sum()) - found.checked:
        say(
            f"Left out: {counted(blank, 'audit row')} with no label yet",
            "These figures hold only if chance decided which those are.",
        )
    checked, wrong = is_checked[at_stake], (is_checked & (guesses != target.codes))[at_stake]
    least, shortfall = find_threshold(values, values[checked], values[wrong], job.precision, _LEVEL)
    if shortfall:
        say(f"Take no {subject} unchecked", shortfall)
    else:
        say(
            f"Take the {subject} whose {confidence} is {least:g} or more",
            f"They are {np.sum(values >= least):,} of the {len(values):,} that had no label.",
            f"With {_LEVEL:.0%} probability, at least {100 * job.precision:g}% of them are right.",
        )


def _cells(table: Table, name: str) -> pa.Array:
    return plain(table.data(table.names.index(name)))


def _confidences(cells: pa.Array, name: str) -> np.ndarray:
    texts = pc.replace_substring(pc.utf8_trim_whitespace(as_text(cells)), ",", ".")
    try:
        return texts.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid as error:
        raise ValueError(f"Column {name!r} must hold numbers, as gbssl wrote it. {error}") from None
