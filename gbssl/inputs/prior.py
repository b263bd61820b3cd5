"""Class shares that the user knows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gbssl._support import check_positive


def as_prior(prior: Any, classes: np.ndarray) -> np.ndarray | None:
    """One positive share a class, summing to 1."""
    if prior is None:
        return None
    if isinstance(prior, str) and prior == "uniform":
        return np.full(len(classes), 1 / len(classes))
    if not isinstance(prior, Mapping) and not hasattr(prior, "iloc"):
        raise ValueError(f'prior must be "uniform" or a mapping of class to share; got {prior!r}.')
    given, names = dict(prior), classes.tolist()
    if strangers := given.keys() - set(names):
        raise ValueError(f"prior names the class {strangers.pop()!r}, which has no label in y.")
    shares = np.array([given.get(name, 0.0) for name in names], dtype=object)
    for name, share in given.items():
        check_positive(f"The prior share of {name!r}", share)
    shares = shares.astype(np.float64)
    if missing := len(names) - len(given):
        if shares.sum() >= 1:
            absent = next(name for name in names if name not in given)
            raise ValueError(f"prior leaves no share for the class {absent!r}.")
        shares[shares == 0] = (1 - shares.sum()) / missing
    return shares / shares.sum()
