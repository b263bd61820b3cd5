"""How far labels travel by default. A walk's horizon, 1 / (1 - alpha), is its mean length."""

import numpy as np

from gbssl.backends import Array, backend_of
from gbssl.methods.shares import reciprocal, shares_from_counts

_HORIZONS = 5, 1000
_STARVED = 0.08  # of the mean label mass
_MOST_STARVED = 0.25  # of the rows
_STRETCH, _LEAST_STRETCH = 60, 3
_UNEQUAL = 2
_LONGEST = 1e5
_WORK = 4e7  # rows x columns x the root of the horizon, to which iterations are proportional


def usual_alpha(rows: int, labels: int) -> float:
    """A walk takes a third as many steps as there are rows to a label."""
    return 1 - 1 / float(np.clip(rows / labels / 3, *_HORIZONS))


def stretched_alpha(alpha: float, rows: int, counts: np.ndarray) -> float | None:
    """A much longer walk, or None if one would cost more than a moment.

    Also None if the labels show unequal classes: a long walk evens out their territories.
    """
    shares, classes = shares_from_counts(counts), len(counts)
    if shares.max() > _UNEQUAL * shares.min():
        return None
    affordable = (_WORK / (rows * (classes + 8))) ** 2  # a product costs 8 columns before its first
    horizon = min(_STRETCH / (1 - alpha), affordable, _LONGEST)
    return 1 - 1 / horizon if horizon * (1 - alpha) >= _LEAST_STRETCH else None


def is_starved(spread: Array, counts: np.ndarray, rows: int) -> bool:
    """Whether many of the `rows` that could be reached got hardly any label mass.

    On thin shapes a walk gets nowhere, so the nearest label would win even across a narrow neck.
    """
    backend = backend_of(spread)
    masses = backend.xp.ones(spread.shape[0]) @ spread
    support = spread @ (backend.upload(rows * counts / counts.sum()) * reciprocal(masses))
    return rows - int((support >= _STARVED).sum()) > _MOST_STARVED * rows
