"""What `gbssl label` says about its result."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from gbssl import Result, propagate
from gbssl._support import Progress
from gbssl.backends import HOST
from gbssl.cli.files.target import Target
from gbssl.cli.job import say
from gbssl.encoding import counted, listing, quoted
from gbssl.result import accuracy_of

_MOST_CLASSES_SHOWN = 25
_FOLDS = 5
_ENOUGH_HELD_OUT = 1000
_MOST_TRAINING_CELLS = 5_000_000


def summarise(result: Result, features: Any, target: Target, rows: np.ndarray, seed: int) -> None:
    """`rows` holds the number by which the user knows each row."""
    say(*_class_counts(result.labels, target), *target.remarks)
    if count := int(result.unreached.sum()):
        say(
            f"Unreached: {counted(count, 'row')} with no path to a label, and so no prediction",
            f"See {_rows(rows[result.unreached])}",
            "Unless their text is empty, label one of them or raise --neighbors.",
        )
    else:
        say("Unreached: none")

    held, guesses, plain_guesses = _held_out(result, features, target.codes, seed)
    if len(held):
        truth = target.codes[held]
        say(
            f"Accuracy on {len(held):,} held-out labels, valid only if the labelled rows were "
            "drawn at random",
            f"gbssl                {_share(guesses == truth)}",
            f"logistic regression  {_share(plain_guesses == truth)}",
        )
        lead = (plain_guesses == truth).astype(int) - (guesses == truth)
        if lead.sum() > 2 * np.count_nonzero(lead) ** 0.5:  # beyond chance, by McNemar's test
            say("  If some columns have nothing to do with the labels, --ignore them.")
    else:
        say("Accuracy: unknown, since no class has a second label to hold out")

    confirmed = set(held[guesses == target.codes[held]])
    counts = np.bincount(target.codes + 1)[target.codes + 1]
    suspects = [row for row in result.suspects(5) if row not in confirmed and counts[row] > 1]
    if suspects:
        names = target.names
        labels = (f"row {rows[row]} ({quoted(names[target.codes[row]])})" for row in suspects)
        say(f"Suspect labels, worst first: {listing(labels)}")
    else:
        say("Suspect labels: none")
    if (target.codes < 0).any():
        say(f"Label next: {_rows(rows[result.suggest(10)])}")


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


def _share(is_right: np.ndarray) -> str:
    found = accuracy_of(is_right)
    return f"{found.accuracy:6.1%}  (95% interval {found.low:.0%} to {found.high:.0%})"


def _held_out(result: Result, features: Any, codes: np.ndarray, seed: int) -> np.ndarray:
    """Rows whose labels were hidden in turn, then each model's guesses for them: (3, m)."""
    order = np.random.default_rng(seed).permutation(np.flatnonzero(codes >= 0))
    order = order[np.argsort(codes[order], kind="stable")]  # each class is dealt over the folds
    is_lone = np.bincount(codes[order])[codes[order]] == 1
    # A class's only label would be missed for certain, so it is counted as missed without a solve.
    lone, order = order[is_lone], order[~is_lone]
    parts, folds = [], min(_FOLDS, len(order))
    with Progress("Holding out labels", folds) as progress:
        for fold in range(folds):
            progress.show(fold)
            held, rest = order[fold::folds], codes.copy()
            rest[held] = -1
            guesses = propagate(result.graph, rest, seed=seed).labels[held]
            parts.append(
                [held, guesses, _plain_model(features, rest, seed).predict(features[held])]
            )
            missed = lone[fold::folds]
            parts.append([missed, *np.full((2, len(missed)), -1)])
            if (fold + 1) * len(held) >= _ENOUGH_HELD_OUT:
                break
    return np.hstack([np.empty((3, 0), int), *parts])


def _plain_model(features: Any, codes: np.ndarray, seed: int) -> Any:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    rows = np.random.default_rng(seed).permutation(np.flatnonzero(codes >= 0))
    firsts = rows[np.unique(codes[rows], return_index=True)[1]]
    is_dense = isinstance(features, np.ndarray)
    cells_a_row = features.size / features.shape[0]  # a sparse matrix counts its entries
    rows = np.union1d(firsts, rows[: int(_MOST_TRAINING_CELLS / cells_a_row)])
    known = features[rows].astype(np.float64)
    if is_dense:  # the penalty assumes columns of about unit variance, which embeddings lack
        centre, spread = known.mean(axis=0), known.var(axis=0).mean() ** 0.5 or 1.0
        scale = FunctionTransformer(lambda X: (X - centre) / spread)
    else:
        scale = FunctionTransformer(lambda X: X * X.shape[1] ** 0.5)
    with warnings.catch_warnings(action="ignore"), HOST.session():
        return make_pipeline(scale, LogisticRegression()).fit(known, codes[rows])
