"""The confidence above which rows can be taken unchecked, with a finite-sample guarantee.

Each threshold keeps a set of N rows that does not depend on the audit. The m audited rows in it are
a uniform sample, so their errors are hypergeometric, which gives an exact p-value for "more than
(1 - precision) N of the rows are wrong". The sets are tested from the smallest to the largest by
Wiens's fallback procedure: some start with a share of 1 - level, and one that passes hands its
share to the next. The chance that any bad set passes is then at most 1 - level.
"""

import math
from typing import NamedTuple

import numpy as np
lazy from scipy.stats import hypergeom

from gbssl._support import check_positive

_THRESHOLDS = 25  # a finer grid gives a run of passes more places to stop by bad luck
# The share of the rows in a set, and the share of the risk that it starts with. Most goes to a set
# with enough audited rows to survive an early error; the rest serves weak and evenly good results.
_STARTS = {0.04: 0.03, 0.08: 0.03, 0.16: 0.04, 1 / 3: 0.7, 2 / 3: 0.1, 1.0: 0.1}
_LEAST_SURPLUS = 1.7  # a smaller set could not pass with one error


class Threshold(NamedTuple):
    confidence: float
    """The least that a row may have. It is infinite if the audit supports none."""
    shortfall: str
    """In that case, what an audit would need."""


def find_threshold(
    confidence: np.ndarray, audited: np.ndarray, wrong: np.ndarray, precision: float, level: float
) -> Threshold:
    """From the confidence of all the rows at stake, of the audited ones, and of the wrong ones."""
    precision = check_positive("precision", precision, below=1)
    level = check_positive("level", level, below=1)
    fewest = math.ceil(math.log(1 - level) / math.log(precision))  # precision^m <= 1 - level
    ranked = np.sort(confidence)

    def lowest_passing(size: int) -> float:
        """For an audit of this size, with the same shares of rows and errors as the real one."""
        thresholds, shares = _grid(ranked, size / fewest)
        rows, checked, errors = (
            len(values) - np.searchsorted(values, thresholds)
            for values in (ranked, np.sort(audited), np.sort(wrong))
        )
        scaled = np.round(np.array([checked, errors]) * size / len(audited))
        p_values = _p_values(rows, np.minimum(scaled[0], rows), scaled[1], precision)
        return float(thresholds[_fallback(p_values, shares * (1 - level))].min(initial=np.inf))

    size = len(audited)
    if size and (lowest := lowest_passing(size)) < np.inf:
        return Threshold(lowest, "")
    while 0 < size < len(ranked):
        size = min(math.ceil(1.1 * size), len(ranked))
        if lowest_passing(size) < np.inf:
            advice = f"At its error rates, an audit would need about {size:,} rows."
            break
    else:
        advice = f"An audit would need {fewest:,} rows or more."
        if len(wrong):
            advice += " At these error rates none would do: add labels, or ask for less."
    return Threshold(
        np.inf,
        f"The audit of {len(audited):,} rows, {len(wrong):,} of them wrong, cannot show that any "
        f"rows are {100 * precision:.6g}% right. {advice}",
    )


def _grid(ranked: np.ndarray, surplus: float) -> tuple[np.ndarray, np.ndarray]:
    """Descending thresholds, and each one's share of the risk.

    The audit has `surplus` times the fewest rows that could pass, which rules out the small sets.
    """
    starts = np.clip(list(_STARTS), min(_LEAST_SURPLUS / surplus, 1), 1)
    steps = np.arange(1, _THRESHOLDS + 1) / _THRESHOLDS
    parts = np.r_[starts, steps[steps > starts[0]]]
    # Rows of equal confidence stand or fall together.
    negated, places = np.unique(
        -ranked[-np.ceil(parts * len(ranked)).astype(int)], return_inverse=True
    )
    return -negated, np.bincount(places[: len(starts)], list(_STARTS.values()), len(negated))


def _p_values(
    rows: np.ndarray, checked: np.ndarray, errors: np.ndarray, precision: float
) -> np.ndarray:
    """The chance of so few errors, if a set had the fewest that break the promise."""
    too_many = rows - np.ceil(precision * rows - 1e-9) + 1
    return hypergeom.cdf(errors, rows, too_many, checked)


def _fallback(p_values: np.ndarray, risks: np.ndarray) -> np.ndarray:
    passes, risk = np.zeros(len(risks), dtype=bool), 0.0
    for test, (p_value, own) in enumerate(zip(p_values, risks, strict=True)):
        passes[test] = p_value <= risk + own
        risk = risk + own if passes[test] else 0.0
    return passes
