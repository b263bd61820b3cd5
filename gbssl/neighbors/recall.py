"""Measuring an approximate search against the true neighbours of a few rows."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gbssl.backends import Array
from gbssl.neighbors.exact import Neighbors, exact_search
from gbssl.neighbors.points import Points
from gbssl.neighbors.subspace import sample_rows

SAMPLE_ROWS = 320


class Truth(NamedTuple):
    rows: Array
    neighbors: Neighbors
    """Of those rows, each itself included."""

    @classmethod
    def of(cls, points: Points, k: int, rng: np.random.Generator) -> Truth:
        rows = sample_rows(points, SAMPLE_ROWS, rng)
        return cls(rows, exact_search(points.subset(rows), points, k))


def recall_of(found: Neighbors, truth: Neighbors) -> float:
    """The share of the true neighbours that were found. Each row itself is left aside."""
    is_true = (found.indices[:, :, None] == truth.indices[:, None, :]).any(axis=2)
    # A row as near as the true k-th neighbour is as good as that one.
    is_true |= found.half_squared_distances <= truth.half_squared_distances[:, -1:] * (1 + 1e-7)
    return float(is_true[:, 1 - truth.indices.shape[1] :].mean())


def first_with_recall[Outcome](
    attempts: Iterable[tuple[Outcome, Neighbors]], truth: Neighbors, goal: float
) -> tuple[Outcome, float] | None:
    """The first outcome whose lists for the sample reach the goal, and their recall."""
    for outcome, found in attempts:
        if (recall := recall_of(found, truth)) >= goal:
            return outcome, recall
    return None


def safe_margin(needed: np.ndarray, goal: float) -> float:
    """The least margin whose recall on the sample clears the goal by three standard errors.

    `needed` holds, for each sampled row, the margin at which each true neighbour is found.
    """
    for margin in np.quantile(needed, np.linspace(goal + 0.004, 1, 33)):
        recalls = (needed <= margin).mean(axis=1)
        if recalls.mean() - 3 * recalls.std() / math.sqrt(len(recalls)) >= goal:
            break
    return float(margin) + 1e-3
