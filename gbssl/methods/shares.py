"""What the numbers of labels say about the sizes of the classes."""

import math
from typing import NamedTuple

import numpy as np

# Dirichlet priors, equally likely beforehand: from classes of any sizes to nearly even ones.
_CONCENTRATIONS = np.array([[0.5], [2], [8], [100]])
_LEAST_CHANCE = 0.25  # random draws seldom vary by less than this share of what chance would


class Shares(NamedTuple):
    mean: np.ndarray
    """The posterior mean of each class's share of the rows."""
    strength: float
    """How many labels a class that estimate is worth."""


def shares_from_counts(counts: np.ndarray) -> Shares:
    """The posterior of a Dirichlet-multinomial model, averaged over its concentration.

    Every class has a first label however rare it is, so only the others are evidence. Counts that
    are more even than chance would make them are discounted: somebody labelled ten of each.
    """
    classes, extra = len(counts), np.maximum(counts - 1.0, 0)
    by_chance = extra.mean() * (1 - 1 / classes)
    randomness = min(extra.var() / (_LEAST_CHANCE * by_chance), 1) if by_chance else 0
    before = np.repeat(_CONCENTRATIONS, classes, axis=1)
    after = before + randomness * extra
    log_evidence = _log_beta(after) - _log_beta(before)
    posterior = np.exp(log_evidence - log_evidence.max())
    posterior /= posterior.sum()
    mean = posterior @ (after / after.sum(axis=1, keepdims=True))
    return Shares(mean, float(1 / (posterior @ (1 / after.mean(axis=1)))))


def _log_beta(rows: np.ndarray) -> np.ndarray:
    return np.array([sum(map(math.lgamma, row)) - math.lgamma(sum(row)) for row in rows.tolist()])
