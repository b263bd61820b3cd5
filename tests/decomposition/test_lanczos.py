"""Block Lanczos on symmetric operators whose eigenvalues are known."""

import numpy as np
import pytest

from gbssl.backends import HOST, choose_backend, to_host
from gbssl.decomposition import largest_eigenpairs

SIZE = 3200  # too large for the matrix to be factored whole
SPECTRA = {
    "indefinite": np.r_[np.linspace(1, 0.5, 60), np.linspace(0, -5, SIZE - 60)],
    "negative": -(np.arange(1.0, SIZE + 1) ** 0.25),
    "repeated": np.r_[np.ones(35), np.linspace(0.9, 0.5, 20), np.linspace(0.2, -1, SIZE - 55)],
    "clustered": np.r_[1 - 1e-9 * np.arange(30), 0.9 * 0.95 ** np.arange(SIZE - 30)],
    "few distinct": np.r_[np.full(20, 3.0), np.full(18, 2.0), np.ones(SIZE - 38)],
    "zero": np.zeros(SIZE),
}


def solve(spectrum, k, dtype, backend, **options):
    backend = choose_backend(backend, HOST)
    diagonal = backend.upload(spectrum.astype(dtype)[:, None])
    options |= {"backend": backend, "dtype": dtype, "rng": np.random.default_rng(0)}
    return largest_eigenpairs(lambda block: diagonal * block, len(spectrum), k, **options)


@pytest.mark.parametrize(("dtype", "tol"), [("f4", 1e-4), ("f8", 1e-8)])
@pytest.mark.parametrize("name", SPECTRA)
def test_finds_the_algebraically_largest(name, dtype, tol, backend):
    spectrum = SPECTRA[name]
    pairs = solve(spectrum, 40, dtype, backend)
    vectors = to_host(pairs.vectors)
    assert pairs.converged
    np.testing.assert_allclose(pairs.values, spectrum[:40], rtol=tol, atol=tol / 100)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(40), atol=tol / 10)
    residuals = np.linalg.norm((spectrum[:, None] - pairs.values) * vectors, axis=0)
    assert (residuals <= 1.2 * tol * np.abs(pairs.values)).all()


def test_says_when_it_stopped_short(backend):
    pairs = solve(np.linspace(1, 0, SIZE), 3, "f8", backend, max_iterations=5)
    assert (pairs.converged, pairs.iterations) == (False, 5)


def test_a_small_operator_that_converges_slowly_is_factored_whole(backend):
    spectrum = np.cos(np.linspace(0, 1.5, 400)) ** 0.01
    pairs = solve(spectrum, 2, "f8", backend, tol=1e-14)
    assert pairs.converged
    np.testing.assert_allclose(pairs.values, spectrum[:2], rtol=1e-14)


@pytest.mark.parametrize("seed", range(10))
def test_a_tight_cluster_one_wider_than_the_block(seed):
    cluster = 0.5 * (1 - 1e-4 * np.random.default_rng(seed).random(5))
    spectrum = np.r_[1, np.sort(cluster)[::-1], 0.4 * 0.1 ** np.arange(20.0), np.zeros(300)]
    np.testing.assert_allclose(solve(spectrum, 6, "f4", "numpy").values, spectrum[:6], rtol=1e-4)
