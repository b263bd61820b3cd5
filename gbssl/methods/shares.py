"""How much of the data each class holds, and votes that respect it.

A block of votes has a row for each row of the data, proportional to its belief in each class.
"""

import numpy as np

from gbssl.backends import Array, backend_of, to_host

_CHANCE = 1.25  # counts this many times as uneven as chance would make them still count as even
_SPARE = 0.3  # labels a class that are assumed on top, so that no share is zero
_MIXTURE_STEPS = 12
_LIGHTEST = 1e-12


def shares_from_counts(counts: np.ndarray) -> np.ndarray:
    """Every class has a first label however rare it is, so only the others are evidence."""
    return _shrunk(counts - 1)


def estimate_shares(densities: Array, counts: np.ndarray) -> np.ndarray:
    """Pool the label counts with the mixture of the classes' densities that best fits all rows.

    Even counts are left out: they may only mean that somebody labelled ten of each.
    """
    xp, classes = backend_of(densities).xp, len(counts)
    mixture = xp.ones(classes)
    for _ in range(_MIXTURE_STEPS):  # expectation maximisation
        mixture = territory(densities, mixture)
    extra, worth = counts - 1, (counts.sum() + 3 * classes) / 2  # in labels
    return _shrunk(_unevenness(extra) * extra + worth * to_host(mixture))


def _shrunk(counts: np.ndarray) -> np.ndarray:
    """Shares from counts, drawn toward equal ones by the part of their spread that is chance."""
    trust = _unevenness(counts)
    return trust * counts / max(counts.sum(), 1) + (1 - trust) / len(counts)


def _unevenness(counts: np.ndarray) -> float:
    total, classes = counts.sum(), len(counts)
    spread = ((counts - total / classes) ** 2).sum()
    chance = _CHANCE * total * (1 - 1 / classes)
    return min(1 - chance / spread, total / (total + _SPARE * classes)) if spread > chance else 0


def territory(votes: Array, weights: Array) -> Array:
    """The share of all belief that goes to each class, once its votes are weighted."""
    won = weights * (reciprocal(votes @ weights) @ votes)
    return won * reciprocal(won.sum())


def sinkhorn_scale(votes: Array, shares: Array, steps: int = 6) -> Array:
    """Beliefs whose classes are weighted to win about these shares. Overwrites `votes`.

    The weights are bounded: they move a doubtful border, and do not break into a clear cluster.
    """
    xp = backend_of(votes).xp
    weights = xp.ones(votes.shape[1])
    for _ in range(steps):
        weights *= shares / xp.maximum(territory(votes, weights), 1e-30)
        weights = xp.maximum(weights / weights.max(), _LIGHTEST)
    votes *= weights
    return beliefs(votes)


def beliefs(votes: Array) -> Array:
    """`votes`, scaled in place so that each row sums to 1, or to 0 if it has none."""
    votes *= reciprocal(votes @ backend_of(votes).xp.ones(votes.shape[1]))[:, None]
    return votes


def reciprocal(values: Array) -> Array:
    """1 / values, and zero for zero."""
    return (values > 0) / backend_of(values).xp.maximum(values, 1e-300)
