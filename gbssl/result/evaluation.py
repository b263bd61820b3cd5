"""Accuracy from rows whose true class is known: the user's audit, or held-out labels."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np
lazy from scipy.special import betaincinv

from gbssl._support import check_positive
from gbssl.inputs import Labels, as_vector, is_unlabeled

_MOST_CLASSES_SHOWN = 25


class Accuracy(NamedTuple):
    accuracy: float
    low: float
    high: float
    """`low` to `high` is Clopper and Pearson's interval, which covers at `level` or more."""
    checked: int
    level: float


class ClassScore(NamedTuple):
    precision: float
    """The share that is right of the `predicted` rows; NaN if there are none."""
    recall: float
    """The share that was found of the `actual` rows; NaN if there are none."""
    predicted: int
    actual: int


class Evaluation(Accuracy):
    """An accuracy with its interval, which unpacks as those five fields, and its parts by class."""

    by_class: Mapping[Any, ClassScore] = MappingProxyType({})
    commonest: Any = None
    """The commonest true class among the checked rows."""
    baseline: float = float("nan")
    """The accuracy of always naming it."""

    @classmethod
    def of(
        cls, guesses: np.ndarray, truth: np.ndarray, classes: Sequence[Any], level: float = 0.95
    ) -> Self:
        """From each row's guessed and true position in `classes`. A guess of -1 is wrong."""
        predicted, actual, hits = (
            np.bincount(codes, minlength=len(classes)).tolist()
            for codes in (guesses[guesses >= 0], truth, truth[guesses == truth])
        )
        right, wrong = sum(hits), len(truth) - sum(hits)
        tail = (1 - check_positive("level", level, below=1)) / 2
        low = float(betaincinv(right, wrong + 1, tail)) if right else 0.0
        high = float(betaincinv(right + 1, wrong, 1 - tail)) if wrong else 1.0
        found = cls(right / len(truth), low, high, len(truth), level)
        found.by_class = {
            name: ClassScore(hit / (named or np.nan), hit / (rows or np.nan), named, rows)
            for name, hit, named, rows in zip(classes, hits, predicted, actual, strict=True)
        }
        found.commonest, found.baseline = (
            classes[actual.index(max(actual))],
            max(actual) / len(truth),
        )
        return found

    def renamed(self, names: Sequence[Any]) -> Self:
        """The same, for classes that are positions in `names`."""
        found = copy(self)
        found.by_class = {names[code]: score for code, score in self.by_class.items()}
        found.commonest = names[self.commonest]
        return found

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> Iterator[str]:
        yield (
            f"accuracy {self.accuracy:.1%} ({self.level:.0%} interval {self.low:.1%} to "
            f"{self.high:.1%}, from {self.checked:,} rows)"
        )
        if not self.by_class:
            return
        yield f"always naming {short_name(self.commonest)!r} gets {self.baseline:.1%}"
        met = [(short_name(name), score) for name, score in self.by_class.items() if any(score[2:])]
        if is_cut := len(met) > _MOST_CLASSES_SHOWN:
            met.sort(key=lambda pair: np.nan_to_num(pair[1].recall, nan=2))
        width = max(5, *(len(name) for name, _ in met[:_MOST_CLASSES_SHOWN]))
        yield f"{'class':<{width}}  precision  recall     rows"
        for name, score in met[:_MOST_CLASSES_SHOWN]:
            precision, recall = (f"{share:.0%}".replace("nan%", "-") for share in score[:2])
            yield f"{name:<{width}}{precision:>11}{recall:>8}{score.actual:>9,}"
        if is_cut:
            yield f"and {len(met) - _MOST_CLASSES_SHOWN:,} more classes, with no lower recall"


def short_name(name: Any) -> str:
    return text if len(text := str(name)) <= 40 else f"{text[:37]}..."


class Audit(NamedTuple):
    """The rows that the user has checked, each once, without those whose label was given."""

    rows: np.ndarray
    truth: np.ndarray
    """Positions in `classes`."""
    classes: list[Any]
    """The labelled classes, and then any that only the audit met."""


def as_audit(rows: Any, truth: Any, given: Labels) -> Audit:
    rows, values = as_vector(rows, "rows"), as_vector(truth, "truth").tolist()
    n, classes = len(given.given), given.classes.tolist()
    if len(rows) != len(values):
        raise ValueError(f"rows has {len(rows):,} entries and truth {len(values):,}.")
    if len(rows) == 0 or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n:
        raise ValueError(f"rows must be some row numbers from 0 to {n - 1}, as audit returns them.")
    # Skipping the rows that were hard to judge would flatter the result, so markers are refused.
    code_of = {name: code for code, name in enumerate(classes)}
    markers = set(np.delete(given.given, given.rows).tolist())
    for row, value in zip(rows, values, strict=True):
        if value in code_of:
            continue
        is_alien = isinstance(value, str) != isinstance(classes[0], str)
        if is_alien or is_unlabeled(value) or value in markers:
            raise ValueError(
                f"The truth for row {row} is {value!r}; give each checked row a class such as "
                f"{classes[0]!r}, and leave out the rows that you have not checked."
            )
        code_of[value] = len(code_of)
    first = np.unique(rows, return_index=True)[1]
    first = first[~np.isin(rows[first], given.rows)]
    if len(first) == 0:
        raise ValueError("All these rows had their label given. Check rows from audit instead.")
    return Audit(rows[first], np.array([code_of[values[i]] for i in first]), list(code_of))
