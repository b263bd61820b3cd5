"""A quick, rough principal subspace, for steering a search."""

import numpy as np

from gbssl.backends import Array, backend_of, to_host


def leading_directions(
    sample: Array, count: int, rng: np.random.Generator
) -> tuple[Array, np.ndarray]:
    """Orthonormal directions (d, count) that hold much of a centred sample's variance.

    Also returns the cumulative share of the variance that they hold.
    """
    backend = backend_of(sample)
    sample = sample / max(float(abs(sample).max()), 1e-30)
    basis = backend.upload(rng.standard_normal((sample.shape[1], count), dtype=np.float32))
    for _ in range(2):
        basis = backend.upload(np.linalg.qr(to_host(sample.T @ (sample @ basis)))[0])
    projected = sample @ basis
    variances, rotation = np.linalg.eigh(to_host(projected.T @ projected))
    shares = np.cumsum(variances[::-1]) / max(float((sample * sample).sum()), 1e-30)
    return basis @ backend.upload(np.ascontiguousarray(rotation[:, ::-1])), shares
