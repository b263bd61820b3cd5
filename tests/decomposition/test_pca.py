"""PCA against LAPACK's SVD of the centred rows in float64."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from gbssl import pca
from tests.decomposition.test_svd import peak_bytes

R = np.random.default_rng
FORMS = pytest.mark.parametrize("form", [np.asarray, sp.csr_array])


def reference(X, k, standardize=False):
    """Scores, components and variances."""
    X = X.astype("f8") - X[0]
    X -= X.mean(axis=0)
    if standardize:
        X /= np.where(X.any(axis=0), X.std(axis=0), 1)
    _, s, Vt = np.linalg.svd(X, full_matrices=False)
    Vt = Vt[:k] * np.sign(Vt[np.arange(k), np.abs(Vt[:k]).argmax(axis=1)])[:, None]
    return X @ Vt.T, Vt, s[:k] ** 2 / (len(X) - 1)


@FORMS
def test_far_from_the_origin(form, backend):
    X = (R(0).normal(size=(200, 3)) * [3, 2, 1] + 1e4).astype("f4")
    model = pca(form(X), 3, backend=backend)
    assert_allclose(model.explained_variance, [9.306, 4.008, 0.944], atol=5e-4)
    assert model.scores.dtype == model.components.dtype == model.mean.dtype == "f4"


@FORMS
@pytest.mark.parametrize(("dtype", "offset", "tol"), [("f4", 1e6, 1e-5), ("f8", 1e14, 1e-12)])
def test_an_offset_near_the_limit_of_precision(form, dtype, offset, tol, backend):
    X = (R(0).normal(size=(5000, 3)) * [3, 2, 1] + offset).astype(dtype)
    model, (scores, _, variances) = pca(form(X), 3, backend=backend), reference(X, 3)
    assert_allclose(model.explained_variance, variances, rtol=tol)
    assert_allclose(model.scores, scores, atol=10 * tol)


@FORMS
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("shape", [(40, 8), (8, 40), (260, 200), (200, 260)])
def test_dense_and_sparse_give_lapacks_answer(form, shape, standardize, backend):
    X = R(0).poisson(1, shape)
    X[:, 3], X[:, 5] = 7, 0
    model = pca(form(X), 4, standardize=standardize, backend=backend)
    scores, components, variances = reference(X, 4, standardize)
    assert model.converged
    assert_allclose(model.scores, scores, atol=1e-5)
    assert_allclose(model.components, components, atol=1e-6)
    assert_allclose(model.explained_variance, variances, rtol=1e-10)
    total = (X.var(axis=0, ddof=1) / model.scale**2).sum()
    assert_allclose(model.explained_variance_ratio, variances / total)
    assert_allclose(model.mean, X.mean(axis=0))
    assert_allclose(model.scale[:6], np.where(standardize * X.std(axis=0), X.std(axis=0), 1)[:6])
    for other in np.asarray, sp.csc_matrix:
        assert_allclose(model.transform(other(X[:2]), backend=backend), scores[:2], atol=1e-5)


def test_a_large_sparse_matrix_is_centred_without_a_dense_copy():
    X = sp.random_array((60_000, 500), density=0.02, rng=R(0)).multiply(0.98 ** np.arange(500))
    X, models = X.tocsr(), []
    assert peak_bytes(lambda: models.append(pca(X, 3))) < 8 * 60_000 * 500 / 4
    mean = X.mean(axis=0)
    covariance = ((X.T @ X).toarray() - 60_000 * np.outer(mean, mean)) / 59_999
    assert_allclose(models[0].explained_variance, np.linalg.eigvalsh(covariance)[:-4:-1])


@FORMS
@pytest.mark.parametrize("shape", [(260, 250), (30, 60)])
@pytest.mark.parametrize("share", [0.01, 0.95])
def test_a_share_of_the_variance(form, shape, share, backend):
    X = R(0).normal(size=shape) * 0.97 ** np.arange(shape[1])
    variances = reference(X, min(shape))[2]
    count = (variances.cumsum() < share * variances.sum()).sum() + 1
    model = pca(form(X), share, backend=backend)
    assert_allclose(model.explained_variance, variances[:count])
    assert model.energy >= share


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("whiten", [False, True])
def test_there_and_back_after_pickling(standardize, whiten, backend):
    X = R(0).normal(size=(50, 4)) * [1e5, 10, 1, 0.1] + 5
    model = pca(X, 4, standardize=standardize, whiten=whiten, backend=backend)
    model, new = pickle.loads(pickle.dumps(model)), X[:5] * 2
    assert_allclose(model.inverse_transform(model.transform(new)), new, atol=1e-8)
    assert_allclose(model.reconstruct(), X, atol=1e-8)
    spread = np.ones(4) if whiten else model.explained_variance
    assert_allclose(
        np.cov(model.scores.T) / np.sqrt(np.outer(spread, spread)), np.eye(4), atol=1e-8
    )


def test_reconstruction_loses_the_energy_that_is_not_kept(backend):
    X = R(0).normal(size=(50, 9)) + 3
    model = pca(X, 3, backend=backend)
    lost = ((X - model.reconstruct()) ** 2).sum() / ((X - X.mean(axis=0)) ** 2).sum()
    assert model.energy == pytest.approx(1 - lost)


@FORMS
def test_whitening_does_not_magnify_rounding_error(form, backend):
    X = R(0).normal(size=(50, 2)) @ R(1).normal(size=(2, 5))
    scores = pca(form(X), 4, whiten=True, backend=backend).scores
    assert_allclose(scores.std(axis=0, ddof=1), [1, 1, 0, 0], atol=1e-9)


@FORMS
@pytest.mark.parametrize("k", [2, 0.5])
def test_constant_data(form, k, backend):
    model = pca(form(np.full((9, 3), 0.1)), k, standardize=True, whiten=True, backend=backend)
    assert not model.scores.any()
    assert not model.explained_variance_ratio.any()


@FORMS
@pytest.mark.parametrize(("dtype", "huge"), [("f4", 1e35), ("f8", 1e300)])
def test_any_scale(form, dtype, huge, backend):
    X = R(0).poisson(2, (60, 3)) * [3.0, 2, 1]
    for scale in huge, 1 / huge:
        model = pca(form((X * scale).astype(dtype)), 3, backend=backend)
        assert_allclose(model.scores / scale, reference(X, 3)[0], atol=1e-4)
        assert_allclose(model.reconstruct() / scale, X, atol=1e-4)
    mixed = form((X * [huge, 1, 1 / huge]).astype(dtype))
    model = pca(mixed, 2, standardize=True, backend=backend)
    assert_allclose(model.scores, reference(X, 2, standardize=True)[0], atol=1e-4)
    beside_a_constant = form(np.c_[X, np.full(60, huge)].astype(dtype))
    assert_allclose(
        pca(beside_a_constant, 2, backend=backend).scores, reference(X, 2)[0], atol=1e-4
    )


@FORMS
def test_columns_in_very_different_units_keep_their_digits(form, backend):
    X = (R(0).normal(size=(400, 4)) * [1e4, 1e2, 1, 1e-2]).astype("f4")
    assert_allclose(pca(form(X), 4, backend=backend).explained_variance, reference(X, 4)[2], 1e-4)


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "f2", "f4", "f8"])
def test_input_is_widened_and_left_alone(dtype, backend):
    X = R(0).integers(-100, 250, (80, 12)).clip(0).astype(dtype)[::2, ::2]
    X.flags.writeable = False
    assert_allclose(pca(X, 2, backend=backend).scores, reference(X, 2)[0], atol=2e-3)


def test_new_rows_must_have_the_same_columns(backend):
    frame = pd.DataFrame(R(0).normal(size=(9, 3)), columns=list("abc"))
    model = pca(frame, 2, backend=backend)
    with pytest.raises(ValueError, match="column 'b' where 'a' was expected"):
        model.transform(frame[list("bac")])
    with pytest.raises(ValueError, match="3 columns; expected 2"):
        model.inverse_transform(frame)


@pytest.mark.parametrize(
    ("X", "k", "message"),
    [
        (np.eye(3), 4, "at most 3 components"),
        (np.eye(3), 2.0, "share of the variance"),
        (np.eye(3), True, "whole number"),
        (np.ones((1, 3)), 1, "at least 2"),
        ([[1, np.inf], [0, 0]], 1, "infinity in row 0, column 1"),
    ],
)
def test_bad_input(X, k, message, backend):
    with pytest.raises(ValueError, match=message):
        pca(X, k, backend=backend)


def test_refuses_what_cannot_fit(backend):
    with pytest.raises(MemoryError, match="GiB"):
        pca(sp.eye_array(1_000_000), 300_000, backend=backend)


def test_long_sparse_columns_keep_their_digits_in_float32(backend):
    X = np.eye(4, dtype="f4")[R(0).choice(4, 300_000, p=[0.6, 0.25, 0.1, 0.05])]
    model = pca(sp.csr_array(X), 3, backend=backend)
    assert model.scores.dtype == "f4"
    assert_allclose(model.explained_variance, reference(X, 3)[2], rtol=1e-5)


@pytest.mark.parametrize("noise", [1e-2, 0.3], ids=["soon converged", "flat after 3"])
def test_few_components_of_many_columns(noise, backend):
    rank = 40 if noise < 0.1 else 3
    X = R(0).normal(size=(520, rank)) * 0.7 ** np.arange(rank) @ R(1).normal(size=(rank, 500))
    X += noise * R(2).normal(size=X.shape)
    assert_allclose(pca(X, 8, backend=backend).scores, reference(X, 8)[0], atol=1e-6)
