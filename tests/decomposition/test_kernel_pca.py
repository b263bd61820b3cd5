"""Kernel PCA against the textbook's formula."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from gbssl import kernel_pca

R = np.random.default_rng
X = R(0).normal(2, 2, (300, 3)).clip(0) * [1.0, 0.7, 0.4]
NEW = R(1).poisson(2, (7, 3)) * 0.8
FORMS = pytest.mark.parametrize("form", [np.asarray, sp.csr_array])


def reference(sigma, landmarks=None, k=3):
    """The scores of X and of NEW, and the variances."""
    K = np.exp(-cdist(np.r_[X, NEW], X, "sqeuclidean") / (2 * sigma**2))
    if landmarks is not None:
        mapped = K[:, landmarks] @ np.linalg.inv(np.linalg.cholesky(K[landmarks][:, landmarks])).T
        K = mapped @ mapped[: len(X)].T
    K -= K[: len(X)].mean(axis=0)
    K -= K.mean(axis=1, keepdims=True)
    values, vectors = (part[..., : -k - 1 : -1] for part in np.linalg.eigh(K[: len(X)]))
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(k)])
    scores = K @ vectors / np.sqrt(values)
    return scores[: len(X)], scores[len(X) :], values / (len(X) - 1)


@FORMS
@pytest.mark.parametrize("landmarks", [None, 40])
def test_exact_and_by_landmarks(form, landmarks, backend):
    model = kernel_pca(form(X), 3, sigma=3, landmarks=landmarks, backend=backend)
    model = pickle.loads(pickle.dumps(model))
    scores, new_scores, variances = reference(3, landmarks and model.landmarks)
    assert len(model.landmarks) == (landmarks or 300)
    assert_allclose(model.scores, scores, atol=1e-7)
    assert_allclose(model.explained_variance, variances, rtol=1e-7)
    for other in np.asarray, sp.csr_array:
        assert_allclose(model.transform(other(NEW), backend=backend), new_scores, atol=1e-7)
    assert_allclose(model.transform(X, backend=backend), model.scores, atol=1e-9)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-200, 0), (1e200, 0), (1, 1e9)])
def test_the_default_width_follows_scale_and_offset(scale, offset, backend):
    model, sigma = kernel_pca(X * scale + offset, 3, backend=backend), X.var(axis=0).sum() ** 0.5
    assert model.sigma == pytest.approx(sigma * scale, rel=1e-6, abs=0)
    assert_allclose(model.scores, reference(sigma)[0], atol=1e-6)


def test_landmarks_separate_two_large_rings(backend):
    angles, outer = R(0).uniform(0, 2 * np.pi, 6000), np.arange(6000) % 2 == 0
    rings = (np.c_[np.cos(angles), np.sin(angles)] * np.where(outer, 1, 0.2)[:, None]).astype("f4")
    model = kernel_pca(rings, 1, sigma=0.4, backend=backend)
    assert (len(model.landmarks), model.scores.dtype) == (1000, "f4")
    assert abs(np.corrcoef(model.scores[:, 0], outer)[0, 1]) > 0.99


@pytest.mark.parametrize("landmarks", [None, 20])
@pytest.mark.parametrize("distinct", [1, 2])
def test_components_beyond_the_rank_are_zero(distinct, landmarks, backend):
    rows = np.arange(400)[:, None] % distinct
    model = kernel_pca(rows, 3, landmarks=landmarks, backend=backend)
    assert_allclose(model.scores[:, distinct - 1 :], 0, atol=1e-9)
    assert_allclose(model.explained_variance, model.scores.var(axis=0, ddof=1), atol=1e-9)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (X, {"k": 301}, "300 rows"),
        (X, {"k": 9, "landmarks": 8}, "8 landmarks"),
        (X, {"sigma": 0}, "sigma must be a positive number"),
        (X, {"sigma": 1e-200}, "lost in the rounding"),
        (sp.csr_array(X + 1e9), {}, "centre X"),
        (X[:1], {}, "at least 2"),
    ],
)
def test_bad_input(rows, options, message, backend):
    with pytest.raises(ValueError, match=message):
        kernel_pca(rows, **{"k": 1, **options}, backend=backend)


def test_refuses_a_kernel_that_cannot_fit(backend):
    with pytest.raises(MemoryError, match="1,000,000 landmarks would need about"):
        kernel_pca(np.zeros((10**6, 1), "u1"), 2, landmarks=10**6, backend=backend)
