"""Accuracy from rows that the user has checked."""

from typing import Any, NamedTuple

import numpy as np

from gbssl._support import check_positive
from gbssl.inputs import Labels, as_vector, is_unlabeled


class Evaluation(NamedTuple):
    accuracy: float
    low: float
    high: float
    """`low` to `high` is Clopper and Pearson's interval, which covers at `level` or more."""
    checked: int
    level: float

    def __repr__(self) -> str:
        return (
            f"accuracy {self.accuracy:.1%} ({self.level:.0%} interval {self.low:.1%} to "
            f"{self.high:.1%}, from {self.checked:,} rows)"
        )


def evaluate_rows(
    given: Labels, codes: np.ndarray, rows: Any, truth: Any, level: float
) -> Evaluation:
    level = check_positive("level", level, below=1)
    rows, truth = _checked(as_vector(rows, "rows"), as_vector(truth, "truth"), given)
    is_right = (given.classes[codes[rows]].astype(object) == truth) & (codes[rows] >= 0)
    return accuracy_of(is_right, level)


def accuracy_of(is_right: np.ndarray, level: float = 0.95) -> Evaluation:
    from scipy.special import betaincinv

    right, wrong, tail = int(is_right.sum()), int((~is_right).sum()), (1 - level) / 2
    low = float(betaincinv(right, wrong + 1, tail)) if right else 0.0
    high = float(betaincinv(right + 1, wrong, 1 - tail)) if wrong else 1.0
    return Evaluation(right / len(is_right), low, high, len(is_right), level)


def _checked(rows: np.ndarray, truth: np.ndarray, given: Labels) -> tuple[np.ndarray, np.ndarray]:
    """Each checked row once, without those whose label was given and so is right for free."""
    n = len(given.given)
    if len(rows) != len(truth):
        raise ValueError(f"rows has {len(rows):,} entries and truth {len(truth):,}.")
    if len(rows) == 0 or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n:
        raise ValueError(f"rows must be some row numbers from 0 to {n - 1}, as audit returns them.")
    values, is_text = truth.tolist(), isinstance(given.classes.tolist()[0], str)
    for row, value in zip(rows, values, strict=True):
        if is_unlabeled(value, marker=None) or isinstance(value, str) != is_text:
            raise ValueError(
                f"The truth for row {row} is {value!r}; give each checked row a class such as "
                f"{given.classes.tolist()[0]!r}."
            )
    first = np.unique(rows, return_index=True)[1]
    first = first[~np.isin(rows[first], given.rows)]
    if len(first) == 0:
        raise ValueError("All these rows had their label given. Check rows from audit instead.")
    return rows[first], np.array(values, dtype=object)[first]
