"""The truncated SVD against LAPACK in float64."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from gbssl import svd

R = np.random.default_rng
FORMS = pytest.mark.parametrize("form", [np.asarray, sp.csr_array, aslinearoperator])
DTYPES = pytest.mark.parametrize("dtype", ["f4", "f8"])


def with_spectrum(values, rows, columns):
    left, right = (np.linalg.qr(R(n).normal(size=(n, len(values))))[0] for n in (rows, columns))
    return left * values @ right.T


def assert_right(A, factors):
    """The values are LAPACK's, and the vectors are orthonormal, signed and belong to them."""
    U, s, Vt = (factor.astype("f8") for factor in factors)
    eps, tol = np.finfo(factors.s.dtype).eps, 1e-4 if factors.s.dtype == "f4" else 1e-8
    A, k = np.asarray(A, dtype="f8"), len(s)
    exact = np.linalg.svd(A, compute_uv=False)[:k]
    assert factors.converged
    assert (np.diff(s) <= 0).all()
    np.testing.assert_allclose(s, exact, rtol=tol / 10, atol=20 * eps * exact[0])
    np.testing.assert_allclose(U.T @ U, np.eye(k), atol=100 * eps)
    np.testing.assert_allclose(Vt @ Vt.T, np.eye(k), atol=100 * eps)
    for residuals in A @ Vt.T - U * s, A.T @ U - Vt.T * s:
        assert (np.abs(residuals) <= tol * s + 200 * eps * exact[0]).all()
    assert (Vt[np.arange(k), np.abs(Vt).argmax(axis=1)] > 0).all()


def test_the_papers_point_cloud(backend):
    A = [
        [-1.03, 0.74, -0.02, 0.51, -1.31, 0.99, 0.69, -0.12, -0.72, 1.11],
        [-2.23, 1.61, -0.02, 0.88, -2.39, 2.02, 1.62, -0.35, -1.67, 2.46],
    ]
    assert svd(A, 2, backend=backend).s.round(2).tolist() == [6.04, 0.22]
    U, s, Vt = np.linalg.svd(A)
    denoised = svd(A, 1, backend=backend).reconstruct()
    np.testing.assert_allclose(denoised, s[0] * np.outer(U[:, 0], Vt[0]))


@FORMS
@DTYPES
@pytest.mark.parametrize(
    ("A", "expected"),
    [
        (np.diag([4.0, 3, 2, 1]), [4, 3, 2]),
        (np.diag([4.0, 3, 2, 1]), [4, 3, 2, 1]),
        (np.eye(30), [1] * 5),
        (np.ones((8, 6)), [6.928, 0, 0]),
        (np.zeros((8, 6)), [0] * 6),
        (R(0).normal(size=(300, 100)), [26.929, 25.895, 25.664, 25.301, 24.976]),
    ],
)
def test_order_rank_and_breakdown(A, expected, form, dtype, backend):
    factors = svd(form(A.astype(dtype)), len(expected), backend=backend)
    np.testing.assert_allclose(factors.s, expected, atol=6e-4)
    assert_right(A.astype(dtype), factors)


@DTYPES
@pytest.mark.parametrize(
    ("A", "expected"),
    [
        (sp.eye_array(5000), [1] * 5),
        (sp.csr_array((5000, 4000)), [0] * 3),
        (sp.block_diag([np.ones((8, 6)), sp.csr_array((5000, 4000))]), [48**0.5, 0, 0]),
        (sp.block_diag([np.ones((2, 2))] * 20 + [sp.eye_array(4000)]), [2] * 20 + [1] * 4),
    ],
)
def test_breakdown_in_large_sparse_matrices(A, expected, dtype, backend):
    U, s, Vt = svd(A.astype(dtype), len(expected), backend=backend)
    tol = 100 * np.finfo(dtype).eps
    np.testing.assert_allclose(s, expected, atol=tol)
    np.testing.assert_allclose(A.T @ U, Vt.T * s, atol=tol)
    for vectors in U, Vt.T:
        np.testing.assert_allclose(vectors.T @ vectors, np.eye(len(s)), atol=tol)


@FORMS
@DTYPES
@pytest.mark.parametrize(
    "values",
    [10.0 ** -np.arange(12), np.r_[1, 1e-4 * np.linspace(1, 0.5, 200)], np.linspace(1, 0.9, 250)],
    ids=["steep", "cliff", "flat"],
)
def test_small_values_keep_their_digits(values, form, dtype, backend):
    A = with_spectrum(values, 250, 270).astype(dtype)
    assert_right(A, svd(form(A), 12, backend=backend))


@settings(max_examples=60)
@given(data=st.data(), n=st.integers(1, 40), d=st.integers(1, 40), seed=st.integers(0, 999))
def test_any_shape_and_rank(data, n, d, seed, backend):
    rank, k = (data.draw(st.integers(1, min(n, d))) for _ in range(2))
    A = R(seed).integers(-1, 2, (n, rank)) @ R(seed + 1).integers(-1, 2, (rank, d))
    A = A.astype(data.draw(st.sampled_from(["f4", "f8"])))
    form = data.draw(st.sampled_from([np.asarray, np.asfortranarray, sp.coo_matrix]))
    assert_right(A, svd(form(A), k, backend=backend))


@pytest.mark.parametrize(("shape", "k"), [((1100, 1050), 4), ((1400, 1500), 2)])
def test_large_dense_matrices_iterate(shape, k, backend):
    values = 0.9 ** np.arange(60)
    factors = svd(with_spectrum(values, *shape).astype("f4"), k, backend=backend)
    np.testing.assert_allclose(factors.s, values[:k], rtol=1e-5)


@FORMS
@pytest.mark.parametrize(
    ("dtype", "scale"), [("f4", 1e-35), ("f4", 1e3), ("f4", 1e35), ("f8", 1e-305), ("f8", 1e305)]
)
def test_any_scale(form, dtype, scale, backend):
    A = (R(0).normal(size=(200, 190)) * scale).astype(dtype)
    assert_right(A, svd(form(A), 3, backend=backend))


@pytest.mark.parametrize(
    ("dtype", "result"), [("?", "f8"), ("u1", "f8"), ("i8", "f8"), ("f2", "f4"), (">f4", "f4")]
)
def test_narrow_strided_and_read_only_input(dtype, result, backend):
    A = R(0).integers(-100, 250, (60, 40)).clip(0).astype(dtype)[::2, ::-2]
    A.flags.writeable = False
    factors = svd(A, 4, backend=backend)
    assert {factor.dtype for factor in factors} == {np.dtype(result)}
    assert_right(A, factors)


def test_energy_compression_and_pickling(backend):
    A = R(0).normal(size=(30, 20))
    factors = pickle.loads(pickle.dumps(svd(A, 5, backend=backend)))
    lost = np.linalg.norm(A - factors.reconstruct()) ** 2 / np.linalg.norm(A) ** 2
    assert factors.energy == pytest.approx(1 - lost)
    assert svd(sp.csc_array(A), 5, backend=backend).energy == pytest.approx(1 - lost)
    assert svd(aslinearoperator(A), 5, backend=backend).energy is None
    np.testing.assert_allclose(factors.compress_columns(), A @ factors.Vt.T, atol=1e-12)
    np.testing.assert_allclose(factors.compress_rows(), factors.U.T @ A, atol=1e-12)


def test_the_same_seed_gives_the_same_bits():
    A = sp.random_array((30_000, 400), density=0.05, rng=R(0), dtype="f4")
    first, second = svd(A, 3, seed=7), svd(A, 3, seed=7)
    assert all(map(np.array_equal, first, second, strict=True))
    exact = np.linalg.eigvalsh((A.T @ A).toarray().astype("f8"))[:-4:-1] ** 0.5
    np.testing.assert_allclose(first.s, exact, rtol=1e-5)


def test_warns_when_it_stops_short(backend):
    A = sp.diags_array(np.linspace(1, 2, 4000))
    with pytest.warns(UserWarning, match="did not reach its tolerance in 4 iterations"):
        assert not svd(A, 2, max_iterations=4, backend=backend).converged


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_sparse_input_stays_sparse_and_narrow_input_narrow():
    sparse = sp.diags_array(0.5 ** np.arange(20_000.0).clip(max=99))
    assert peak_bytes(lambda: svd(sparse, 2)) < 8 * 20_000**2 / 50
    narrow = R(0).integers(0, 255, (1_000_000, 40), dtype="u1")
    assert peak_bytes(lambda: svd(narrow, 1)) < 8 * narrow.size / 3


def operator(matvec, rmatvec=None, dtype=float):
    return LinearOperator((5, 5), matvec, rmatvec, dtype=dtype)


@pytest.mark.parametrize(
    ("A", "options", "message"),
    [
        (np.eye(3), {"k": 4}, "at most 3 components"),
        (np.eye(3), {"k": 0}, "k must be a whole number"),
        (np.eye(3), {"k": 1.5}, "k must be a whole number"),
        (np.eye(3), {"tol": -1}, "tol must be"),
        (np.eye(3), {"max_iterations": 0}, "max_iterations must be"),
        ([[1, 2], [3, np.nan]], {}, "A has NaN .* row 1, column 1"),
        (np.ones(3), {}, "two-dimensional"),
        (np.full((9, 9), 3e38, "f4"), {}, "overflows float32"),
        (operator(np.cumsum), {}, "needs rmatvec"),
        (operator(np.cumsum, np.cumsum), {}, "not the transpose"),
        (operator(lambda x: x * np.nan, np.copy), {}, "NaN or infinity"),
        (operator(np.copy, np.copy, complex), {}, "must be real"),
    ],
)
def test_bad_input(A, options, message, backend):
    with pytest.raises(ValueError, match=message):
        svd(A, **{"k": 1, **options}, backend=backend)


def test_refuses_what_cannot_fit(backend):
    with pytest.raises(MemoryError, match=r"300,000 components would need about [\d,.]+ GiB"):
        svd(sp.eye_array(1_000_000), 300_000, backend=backend)
