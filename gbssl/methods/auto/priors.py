"""Class shares, and offsets under which the probabilities agree with them."""

from typing import NamedTuple

import numpy as np

from gbssl.backends import Array, Sparse, backend_of, to_host
from gbssl.methods.auto.settings import Settings
from gbssl.methods.shares import shares_from_counts

_STEPS_A_FIRMNESS = 2  # each step of Sinkhorn's iteration closes 1 / (1 + firmness) of the way


class Prior(NamedTuple):
    shares: np.ndarray
    firmness: float


def estimate_prior(
    likelihoods: Array | Sparse, counts: np.ndarray, trust: float, settings: Settings
) -> Prior:
    """The shares that the label counts suggest, moved toward those that best explain all rows."""
    expected, strength = shares_from_counts(counts)
    shares, worth = expected, trust * settings.data_strength
    for _ in range(settings.em_steps):
        shares = strength * expected + worth * _mean_proba(likelihoods, shares)
        shares /= shares.sum()
    firmness = settings.firmness * strength / (strength + settings.half_firm_labels)
    return Prior(shares, firmness * (counts.min() < counts.max()))


def sinkhorn_scale(likelihoods: Array | Sparse, prior: Prior, settings: Settings) -> np.ndarray:
    """Class weights v = shares * (shares / mean probabilities under v)^firmness, with a peak of 1.

    This is Sinkhorn's iteration with a soft constraint on the column sums.
    """
    shares, power = prior.shares, prior.firmness / (1 + prior.firmness)

    def bounded(scale: np.ndarray) -> np.ndarray:
        return np.maximum(scale / scale.max(), np.exp(-settings.most_offset))

    scale = bounded(shares)
    for _ in range(int(np.ceil(_STEPS_A_FIRMNESS * prior.firmness))):
        scale = bounded(shares * (scale / (_mean_proba(likelihoods, scale) + 1e-30)) ** power)
    return scale


def _mean_proba(likelihoods: Array | Sparse, scale: np.ndarray) -> np.ndarray:
    backend, n = backend_of(likelihoods), likelihoods.shape[0]
    weights = backend.upload(scale.astype(np.float32))

    def sums(block: Array | Sparse) -> Array:
        return (1 / (block @ weights)) @ block

    blocks = [likelihoods]  # to slice a sparse matrix would copy it
    if not backend.sparse.issparse(likelihoods):
        blocks = [likelihoods[rows] for rows in backend.chunks(*likelihoods.shape)]
    return scale * to_host(sum(backend.map(sums, blocks))) / n
