"""What goes wrong only at the sizes of a large GPU, or beside other libraries."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp

import gbssl
from gbssl.backends import HOST, choose_backend, cuda, to_host
from gbssl.backends.cuda import CudaBackend
from tests.device import LIBRARY
from tests.device.machine import Ledger
from tests.reference import neighbours, rng

GIB = 2**30


@pytest.fixture
def large(stand_in):
    """The stand-in with the tiles and chunks of an 80 GB device."""
    choose_backend("cupy", HOST)
    stand_in.free, stand_in.ledger = 78 * GIB, Ledger()
    return stand_in


def test_sparse_search_is_exact_where_a_sparse_product_gives_zeros(large):
    X = rng().random((1500, 600)) * (rng(1).random((1500, 600)) < 0.04)
    large.most_terms = 10**6
    indices, _ = gbssl.knn(sp.csr_array(X), 5, metric="cosine", backend="cupy")
    np.testing.assert_array_equal(indices, neighbours(X, 5, "cosine")[0])
    assert not large.ledger.slow


def test_sparse_lnp_stays_clear_of_the_products_that_give_zeros(stand_in):
    stand_in.most_terms //= 16**2  # as the tiles and chunks are
    X = sp.csr_array(rng().random((300, 400)) * (rng(1).random((300, 400)) < 0.2))
    ours, theirs = (
        gbssl.knn_graph(X, 30, weights="lnp", backend=b).weights for b in ("cupy", "numpy")
    )
    assert abs(ours - theirs).max() < 1e-6


@pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, lambda X: X[::2, ::2], sp.csr_array]
)
def test_a_large_upload_locks_little_of_the_hosts_memory(form, large, monkeypatch):
    gpu = choose_backend("cupy", HOST)
    monkeypatch.setattr(cuda, "_PIECE_BYTES", 2**14)
    X = form(rng().random((1001, 50)))
    assert abs(to_host(gpu.upload(X)) - X).max() == 0
    assert large.ledger.pinned <= 2**14


def test_long_float32_sums_keep_their_digits(large):
    X = rng().integers(0, 3, (2**19, 6)).astype(np.float32) * np.float32(0.7)
    exact = X.astype(np.float64)
    values = np.linalg.svd(exact - exact.mean(axis=0), compute_uv=False)
    model = gbssl.pca(X, 3, backend="cupy")
    np.testing.assert_allclose(model.mean, exact.mean(axis=0), 2e-5)
    np.testing.assert_allclose(np.linalg.norm(model.scores.astype(float), axis=0), values[:3], 2e-5)
    U, s, _ = gbssl.svd(X, 3, backend="cupy")
    np.testing.assert_allclose(s, np.linalg.svd(exact, compute_uv=False)[:3], 2e-5)
    np.testing.assert_allclose(U.T.astype(float) @ U, np.eye(3), atol=2e-5)


def test_tall_decompositions_avoid_slow_shapes(large):
    X = rng().normal(size=(40_000, 6))
    gbssl.pca(X, 3, backend="cupy")
    gbssl.svd(X.T, 3, backend="cupy")
    assert not large.ledger.slow


def test_close_calls_avoid_slow_shapes(large):
    gbssl.knn(np.eye(90), 6, backend="cupy")
    assert not large.ledger.slow


def test_memory_that_pytorch_has_cached_is_taken_back(large, monkeypatch):
    def empty_cache():
        large.free, large.cached = large.free + large.cached, 0

    torch = SimpleNamespace(cuda=SimpleNamespace(empty_cache=empty_cache))
    monkeypatch.setitem(sys.modules, "torch", torch)
    large.free, large.cached = GIB, 70 * GIB
    assert choose_backend("cupy", HOST).free_bytes() == 71 * GIB


def test_memory_in_another_librarys_pool_counts_only_if_cupy_draws_on_it(large):
    gpu = choose_backend("cupy", HOST)
    large.free, large.cached = GIB, 70 * GIB
    assert gpu.free_bytes() == GIB
    large.allocator = object()
    assert 50 * GIB < gpu.free_bytes() <= 70 * GIB


def test_tf32_in_large_products_alone_is_an_error(stand_in):
    stand_in.forced_tf32 = 1024**2
    with pytest.raises(RuntimeError, match="reduced precision"):
        CudaBackend(LIBRARY, 0)
