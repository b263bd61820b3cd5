"""SVD and PCA of Dask arrays, against LAPACK on the whole matrix."""

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose

import gbssl
from tests.distributed.cases import uneven


@pytest.fixture(autouse=True)
def small_blocks():
    with dask.config.set({"array.chunk-size": "20kB"}):
        yield


def with_values(values, rows, columns):
    random = np.random.default_rng(0)
    left, right = (np.linalg.qr(random.normal(size=(n, len(values))))[0] for n in (rows, columns))
    return (left * values) @ right.T


@pytest.mark.parametrize(("dtype", "tol"), [(np.float32, 1e-4), (np.float64, 1e-8)])
@pytest.mark.parametrize(
    ("values", "rows", "columns"),
    [
        (np.arange(1, 41) ** -0.1, 900, 40),
        (np.geomspace(1, 1e-12, 40), 900, 40),
        (np.array([3.0, 2.0]), 900, 40),
        (1e25 / np.arange(1, 21), 30, 200),
        (1 / np.arange(1, 61), 120, 2100),
    ],
    ids=["slow", "steep", "rank-two", "wide-and-huge", "lanczos"],
)
def test_svd(values, rows, columns, dtype, tol):
    A = with_values(values, rows, columns).astype(dtype)
    result = gbssl.svd(uneven(A), 6)
    U, s, Vt = (np.asarray(factor, np.float64) for factor in result)
    A = A.astype(np.float64)
    expected = np.linalg.svd(A, compute_uv=False)
    assert result.converged
    assert {factor.dtype for factor in result} == {np.dtype(dtype)}
    assert_allclose(s, expected[:6], rtol=tol, atol=8 * np.finfo(dtype).eps * s[0])
    assert_allclose(U.T @ U, np.eye(6), atol=tol)
    assert_allclose(Vt @ Vt.T, np.eye(6), atol=tol)
    assert_allclose(A @ Vt.T, U * s, atol=tol * s[0])
    assert (Vt.max(axis=1) == np.abs(Vt).max(axis=1)).all()
    assert result.energy == pytest.approx((s @ s) / (expected @ expected), rel=tol)


def test_large_factors_stay_lazy_and_small_ones_are_gathered():
    A = uneven(with_values(np.arange(1, 41.0), 900, 40))
    assert isinstance(gbssl.svd(A, 1).U, np.ndarray)
    assert isinstance(gbssl.svd(A, 6).U, da.Array)
    assert isinstance(gbssl.pca(A, 6).scores, da.Array)


@pytest.mark.parametrize("scale", [1e-150, 1, 1e150])
@pytest.mark.parametrize("options", [{}, {"standardize": True, "whiten": True}], ids=str)
@pytest.mark.parametrize("k", [4, 0.9])
def test_pca(k, options, scale):
    X = with_values(np.geomspace(100, 1, 12), 900, 12) + 1e6
    X[:, 0], X[:303, 1], X[:, 2] = 7, 0, np.sort(X[:, 2])  # blocks differ in mean and in size
    X[303:, 1] -= 1e6
    X *= scale
    ours, theirs = gbssl.pca(uneven(X), k, **options), gbssl.pca(X, k, **options)
    assert_allclose(ours.singular_values, theirs.singular_values, rtol=1e-8)
    assert_allclose(ours.explained_variance_ratio, theirs.explained_variance_ratio, rtol=1e-8)
    assert_allclose(ours.components, theirs.components, atol=1e-7)
    assert_allclose(ours.mean, theirs.mean, rtol=1e-12)
    tolerance = 1e-7 * np.abs(theirs.scores).max()
    for scores in ours.scores, ours.transform(uneven(X)), ours.transform(X):
        assert_allclose(np.asarray(scores), theirs.scores, atol=tolerance)


def test_the_gpu_back_end_runs_on_the_workers(stand_in):
    A = with_values(np.geomspace(10, 1, 12), 900, 12)
    assert_allclose(gbssl.svd(uneven(A), 3, backend="cupy").s, gbssl.svd(A, 3).s)
    assert sum(stand_in.ledger.uploads) >= 2 * A.nbytes
    scores = gbssl.pca(uneven(A), 3, backend="cupy").scores
    assert_allclose(np.asarray(scores), gbssl.pca(A, 3).scores, atol=1e-9)


def test_bad_input_is_refused():
    A = np.ones((60, 4))
    with pytest.raises(ValueError, match="k=5 is too large"):
        gbssl.svd(A=uneven(A), k=5)
    A[50, 1] = np.nan
    with pytest.raises(ValueError, match=r"A has NaN .* in row 50, column 1"):
        gbssl.svd(uneven(A), 2)
