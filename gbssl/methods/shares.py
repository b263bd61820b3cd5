"""How much of the data each class holds, and votes that respect it.

A block of votes has a row for each row of the data, proportional to its belief in each class.
"""

import numpy as np

from gbssl.backends import Array, backend_of, to_host

_CHANCE = 1.25  # counts this many times as uneven as chance would make them still count as even
_SPARE = 0.3  # labels a class that are assumed on top, so that no share is zero
_TERRITORY = 2  # labels a class that the graph's own estimate is worth
_ROUNDS = 3
_MATCHING_STEPS = 6


def shrunk_shares(counts: np.ndarray) -> np.ndarray:
    """Shares from counts, drawn toward equal ones by the part of their spread that is chance."""
    total, classes = counts.sum(), len(counts)
    even = total / classes
    spread = ((counts - even) ** 2).sum()
    chance = _CHANCE * even * (classes - 1)
    if spread <= chance:
        return np.full(classes, 1 / classes)
    trust = min(1 - chance / spread, total / (total + _SPARE * classes))
    return trust * counts / total + (1 - trust) / classes


def estimate_shares(votes: Array, counts: np.ndarray, power: float) -> np.ndarray:
    """Shares from the label counts, and from the territory that each class then wins.

    A class's votes are weighted by its share to the `power`. Every class has a first label
    however rare it is, so only the others are evidence.
    """
    shares = shrunk_shares(counts - 1)
    for _ in range(_ROUNDS):
        won = territory(votes, backend_of(votes).upload((shares / shares.max()) ** power))
        shares = shrunk_shares(counts - 1 + _TERRITORY * len(counts) * to_host(won))
    return shares


def territory(votes: Array, weights: Array) -> Array:
    """The share of all belief that goes to each class, once its votes are weighted."""
    won = weights * (reciprocal(votes @ weights) @ votes)
    return won / won.sum()


def beliefs_matching(votes: Array, shares: Array) -> Array:
    """Beliefs whose classes are weighted to win about these shares. Overwrites `votes`.

    A few steps move a doubtful border into place, and are too few to break into a clear cluster.
    """
    xp = backend_of(votes).xp
    weights = xp.ones(votes.shape[1])
    for _ in range(_MATCHING_STEPS):
        weights *= xp.clip(shares / xp.maximum(territory(votes, weights), 1e-30), 1e-3, 1e3)
    votes *= weights
    return beliefs(votes)


def beliefs(votes: Array) -> Array:
    """`votes`, scaled in place so that each row sums to 1, or to 0 if it has none."""
    votes *= reciprocal(votes @ backend_of(votes).xp.ones(votes.shape[1]))[:, None]
    return votes


def reciprocal(values: Array) -> Array:
    """1 / values, and zero for zero."""
    return (values > 0) / backend_of(values).xp.maximum(values, 1e-300)
