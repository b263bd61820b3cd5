"""What `gbssl label` says about its result."""

from collections.abc import Iterator

import numpy as np

from gbssl import Result
from gbssl.cli.files.target import Target
from gbssl.cli.job import say
from gbssl.cli.review import Review
from gbssl.encoding import counted, listing, quoted

_MOST_CLASSES_SHOWN = 25


def summarise(
    result: Result, target: Target, review: Review, rows: np.ndarray, review_column: str
) -> None:
    """`rows` holds the number by which the user knows each row."""
    say(*_class_counts(result.labels, target), *target.remarks)
    if count := int(result.unreached.sum()):
        say(
            f"Unreached: {counted(count, 'row')} with no path to a label, and so no prediction",
            f"See {_rows(rows[result.unreached])}",
            "Unless they are empty, label one of them or raise --neighbors.",
        )
    else:
        say("Unreached: none")
    say(*_held_out(result, target.names))

    names = target.names
    suspects = [f"row {rows[row]} ({quoted(names[target.codes[row]])})" for row in review.suspect]
    say(f"Suspect labels, worst first: {listing(suspects)}" if suspects else "Suspect labels: none")
    if count := int(result.overruled.sum()):
        say(f"Guesses overruled: {count:,}, in {_rows(rows[result.overruled])}")
    if len(review.next):
        say(f"Label next: {_rows(rows[review.next])}")
    if len(review.audit):
        say(f"Audit: label the {counted(len(review.audit), 'random row')}, then run gbssl evaluate")
    elif not result.given.all():
        say("Audit: none. For an unbiased accuracy, ask for random rows to check: --audit 100")
    if any(map(len, review)):
        say(f"Sort or filter by {review_column} to find these rows.")


def summarise_ranking(target: Target, rank_column: str) -> None:
    given = counted(int(np.sum(target.codes == 0)), "row")
    say(
        f"Only {quoted(target.names[0])} has labels, so rows are ranked against its {given}",
        *target.remarks,
        f"Sort by {rank_column} to see the likeliest first. Label a second class to get classes.",
    )


def _held_out(result: Result, names: list[str]) -> Iterator[str]:
    if (found := result.held_out) is None:
        yield "Accuracy: unknown, since too few labels can be held out"
        return
    yield "Held-out labels, a fair test only if the labelled rows were drawn at random"
    yield from found.renamed(names).lines()
    alone = {name: model.held_out_accuracy for name, model in result.report.models.items()}
    shares = (f"{name} {share:.0%}" for name, share in alone.items() if share is not None)
    yield f"each model alone: {', '.join(shares)}"
    if lone := int(np.sum(np.bincount(result.labels[result.given]) == 1)):
        yield f"not tested: {counted(lone, 'label')} with no other of the same class"


def _rows(numbers: np.ndarray) -> str:
    return f"row{'s' * (len(numbers) != 1)} {listing(map(str, numbers), 10)}"


def _class_counts(labels: np.ndarray, target: Target) -> Iterator[str]:
    names = [name if len(name) <= 40 else f"{name[:37]}..." for name in target.names]
    given = np.bincount(target.codes + 1, minlength=len(names) + 1)[1:]
    total = np.bincount(labels + 1, minlength=len(names) + 1)[1:]
    shown = np.sort(np.argsort(-total, kind="stable")[:_MOST_CLASSES_SHOWN])
    width = max(7, *(len(names[code]) for code in shown))
    yield f"{'Classes':<{width + 2}}{'given':>9}{'all rows':>11}"
    for code in shown:
        yield f"{names[code]:<{width}}{given[code]:>9,}{total[code]:>11,}"
    if len(names) > len(shown):
        yield f"and {len(names) - len(shown):,} smaller ones"
