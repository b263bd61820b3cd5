"""Kernel PCA with the RBF kernel."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gbssl._support import check_count, check_positive
from gbssl.backends import HOST, Array, backend_of, choose_backend, move, spans, to_host
from gbssl.decomposition.blocks import summed, times
from gbssl.decomposition.lanczos import largest_eigenpairs, matrix_eigenpairs
from gbssl.decomposition.scaling import Scaling, centring, column_moments, tile_scaler
from gbssl.decomposition.spectrum import fix_signs, warn_unless_converged
from gbssl.inputs import Features, as_features

_EXACT_ROWS = 5000
_LANDMARKS = 1000
_DOUBLE = np.dtype(np.float64)  # of all the work: distances and the landmarks' kernel both cancel
_EPS = float(np.finfo(_DOUBLE).eps)


class _Points:
    """Rows in float64, shifted and measured in kernel widths as they are asked for."""

    def __init__(self, features: Features, scaling: Scaling) -> None:
        self._features, self.backend = features, features.backend
        self._scaled = tile_scaler(scaling, features, _DOUBLE)
        self._shifts = bool(np.any(scaling.origin))

    def __len__(self) -> int:
        return self._features.shape[0]

    def __getitem__(self, rows: slice | Array) -> Array:
        part = self._features.values[rows]
        if not self._features.is_sparse:
            return self._scaled(part)
        if self._shifts:  # new sparse rows for a model of dense ones: only this tile is filled in
            return self._scaled(part.toarray())
        return self.backend.with_data(part, self._scaled(part.data, part.indices))


class _Kernel:
    """`exp(-|x - landmark|^2 / 2)` for tiles of points."""

    def __init__(self, landmarks: Array) -> None:
        self._backend, self._halves = backend_of(landmarks), _half_squared_norms(landmarks)
        is_sparse = self._backend.sparse.issparse(landmarks)
        self._transposed = landmarks.T.tocsr() if is_sparse else landmarks.T

    def spans(self, points: _Points) -> list[slice]:
        dense = not self._backend.sparse.issparse(self._transposed)
        width = max(self._transposed.shape) if dense else len(self._halves)
        return spans(len(points), max(4 * self._backend.chunk_elements // width, 64))

    def __call__(self, tile: Array) -> Array:
        xp, exponents = self._backend.xp, tile @ self._transposed
        if self._backend.sparse.issparse(exponents):
            exponents = exponents.toarray()
        exponents -= self._halves
        exponents -= _half_squared_norms(tile)[:, None]
        return xp.exp(xp.minimum(exponents, 0, out=exponents), out=exponents)

    def project(self, points: _Points, weights: Array) -> Array:
        parts = self._backend.map(lambda rows: self(points[rows]) @ weights, self.spans(points))
        return self._backend.xp.concatenate(parts)


def _half_squared_norms(rows: Array) -> Array:
    backend = backend_of(rows)
    if backend.sparse.issparse(rows):
        return backend.squared_norms(rows) / 2
    return backend.row_dots(rows, rows) / 2


@dataclass(frozen=True, eq=False, repr=False)
class KernelPCA:
    """A fitted kernel PCA of n rows, with k components."""

    scores: Array
    """(n, k); the largest entry of each column is positive."""
    explained_variance: Array
    """(k,): the variance of each column of the scores, with n - 1 degrees of freedom."""
    sigma: float
    landmarks: np.ndarray
    """The numbers of the rows that span the components: all of them if the fit is exact."""
    columns: tuple[str, ...] | None
    """The column names, if the rows came as a frame."""
    _scaling: Scaling
    _points: Array
    _weights: Array
    _offset: Array

    def __repr__(self) -> str:
        n, k = self.scores.shape
        return (
            f"<KernelPCA: {k} components, sigma={self.sigma:.3g}, "
            f"on {len(self.landmarks):,} of {n:,} rows>"
        )

    def transform(self, X: Any, *, backend: str | None = None) -> Array:
        """The scores (m, k) of new rows (m, d)."""
        features = as_features(X, backend)
        features.check_matches(self._points.shape[1], self.columns)
        here = partial(move, backend=features.backend)
        with features.backend.session():
            kernel = _Kernel(here(self._points))
            scores = kernel.project(_Points(features, self._scaling), here(self._weights))
            return move((scores - here(self._offset)).astype(features.dtype), features.home)


def kernel_pca(
    X: Any,
    k: int,
    *,
    sigma: float | None = None,
    landmarks: int | None = None,
    backend: str | None = None,
    seed: int | None = 0,
) -> KernelPCA:
    """PCA in the feature space of the kernel `exp(-|x - y|^2 / (2 sigma^2))`.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n, d)
    k : int
        The number of components.
    sigma : float, optional
        By default, the root mean square distance of the rows from their mean.
    landmarks : int, optional
        How many random rows span the components (the Nyström method); n or more is exact.
        By default the fit is exact up to 5,000 rows, and takes `max(1000, 4 k)` beyond that.
    backend, seed
        As in `svd`.

    Returns
    -------
    KernelPCA
        With `scores` (n, k), `explained_variance` (k,) and `transform`.

    Examples
    --------
    >>> kernel_pca([[0.0], [0.0], [9.0]], 1, sigma=1.0).scores.round(2)
    array([[-0.47],
           [-0.47],
           [ 0.94]])
    """
    rng = np.random.default_rng(seed)
    with choose_backend(backend, backend_of(X)).session():
        features = as_features(X, backend)
        n, home, dtype = features.shape[0], features.home, features.dtype
        k = check_count("k", k)
        count = _landmark_count(features, k, landmarks)
        chosen = np.sort(rng.choice(n, count, replace=False))
        scaling, sigma = _in_kernel_widths(features, sigma)
        points = _Points(features, scaling)
        landmark_points = points[features.backend.upload(chosen)]
        if 2 * _EPS * float(_half_squared_norms(landmark_points).max()) > 1e-4:
            raise _too_narrow(sigma)
        kernel = _Kernel(landmark_points)
        if count == n:
            values, weights, scores = _exact(kernel, points, k, rng)
        else:
            values, weights = _by_landmarks(kernel, points, landmark_points, k)
            scores = kernel.project(points, weights)
        scores -= (offset := scores.mean(axis=0))
        affine = features.backend.xp.concatenate([weights, offset[None]])
        scores = scores.astype(dtype, copy=False)
        affine *= fix_signs(scores)
    affine = move(affine, home)
    return KernelPCA(
        scores=move(scores, home),
        explained_variance=home.upload((values / (n - 1)).astype(dtype)),
        sigma=sigma,
        landmarks=chosen,
        columns=features.columns,
        _scaling=scaling,
        _points=move(landmark_points, home),
        _weights=affine[:-1],
        _offset=affine[-1],
    )


def _landmark_count(features: Features, k: int, landmarks: int | None) -> int:
    n, d = features.shape
    if n < 2:
        raise ValueError("X has 1 row, and variance needs at least 2.")
    if landmarks is None:
        landmarks = n if n <= _EXACT_ROWS else max(_LANDMARKS, 4 * k)
    count = min(check_count("landmarks", landmarks), n)
    if k > count:
        source = "rows" if count == n else "landmarks"
        raise ValueError(f"k={k:,} is too large: {count:,} {source} give no more components.")
    stored = features.values.nnz * 2 / n if features.is_sparse else d
    needed = 8 * (count**2 * (2 if count == n else 20) + count * stored + 3 * n * k)
    features.backend.require_memory(
        needed, f"Kernel PCA on {count:,} landmarks", "Ask for fewer landmarks or components."
    )
    return count


def _in_kernel_widths(features: Features, sigma: float | None) -> tuple[Scaling, float]:
    """The scaling that divides by `sigma`, and centres dense rows so that distances keep digits."""
    moments = column_moments(features)
    scaling, gain = centring(moments, _DOUBLE, standardize=False)
    radius = float(np.linalg.norm(moments.deviation * scaling.factor))
    sigma = (radius / gain or 1.0) if sigma is None else check_positive("sigma", sigma)
    if radius > 1e7 * sigma * gain:
        raise _too_narrow(sigma)
    origin = 0.0 if features.is_sparse else scaling.origin
    return Scaling(scaling.unit, origin, factor=scaling.factor / (sigma * gain)), sigma


def _too_narrow(sigma: float) -> ValueError:
    return ValueError(
        f"sigma={sigma:g} is lost in the rounding of the rows' coordinates. Raise it, or centre X."
    )


def _exact(
    kernel: _Kernel, points: _Points, k: int, rng: np.random.Generator
) -> tuple[np.ndarray, Array, Array]:
    """Eigenvalues of the centred kernel matrix, weights of its columns, and uncentred scores."""
    backend, n = points.backend, len(points)
    matrix = backend.xp.empty((n, n), dtype=_DOUBLE)

    def fill(rows: slice) -> None:
        matrix[rows] = kernel(points[rows])

    def centred_product(block: Array) -> Array:
        image = times(matrix, block - block.mean(axis=0))
        return image - image.mean(axis=0)

    backend.map(fill, kernel.spans(points))
    noise = 16 * _EPS * n
    pairs = largest_eigenpairs(
        centred_product, n, k, backend=backend, dtype=_DOUBLE, rng=rng, noise=noise
    )
    warn_unless_converged(pairs, "Raise sigma.")
    weights = pairs.vectors - pairs.vectors.mean(axis=0)
    weights *= backend.upload(_inverse_roots(pairs.values, noise))
    return pairs.values * (pairs.values > noise), weights, times(matrix, weights)


def _by_landmarks(
    kernel: _Kernel, points: _Points, landmark_points: Array, k: int
) -> tuple[np.ndarray, Array]:
    """PCA of all rows within the span of the landmarks: eigenvalues, and the landmarks' weights."""
    backend, n, among = points.backend, len(points), kernel(landmark_points)
    typical = among.mean(axis=0)

    def moments(rows: slice) -> Array:
        tile = kernel(points[rows])
        tile -= typical
        return backend.xp.concatenate([tile.T @ tile, tile.sum(axis=0)[None]])

    sums = to_host(summed(backend, moments, kernel.spans(points)))
    scatter = sums[:-1] - np.outer(sums[-1], sums[-1] / n)
    lengths, axes = np.linalg.eigh(to_host(among))
    axes *= _inverse_roots(lengths, 1e-10 * lengths[-1])  # an orthonormal basis of the span
    values, vectors, *_ = matrix_eigenpairs(axes.T @ scatter @ axes, k, HOST, _DOUBLE)
    return np.maximum(values, 0), backend.upload(axes @ vectors)


def _inverse_roots(values: np.ndarray, noise: float) -> np.ndarray:
    return (values > noise) / np.sqrt(np.maximum(values, noise))
