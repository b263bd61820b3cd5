"""Principal component analysis."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from gbssl._support import check_positive
from gbssl.backends import Array, backend_of, move, to_host
from gbssl.decomposition.lanczos import Eigenpairs, require_room
from gbssl.decomposition.operators import Matrix, Tall
from gbssl.decomposition.scaling import Scaling, centring
from gbssl.decomposition.spectrum import (
    Effort,
    check_rank,
    fix_signs,
    gram_eigenpairs,
    warn_unless_converged,
)
from gbssl.decomposition.svd import in_users_units
from gbssl.inputs import as_features


@dataclass(frozen=True, eq=False, repr=False)
class PCA:
    """A fitted principal component analysis of n rows and d columns, with k components."""

    scores: Array
    """(n, k): the rows in the components' coordinates."""
    components: Array
    """(k, d), orthonormal; the largest entry of each is positive."""
    singular_values: Array
    """(k,), of the centred and perhaps standardised rows."""
    explained_variance_ratio: Array
    """(k,): each component's share of the total variance."""
    converged: bool
    columns: tuple[str, ...] | None
    """The column names, if the rows came as a frame."""
    _scaling: Scaling
    _gain: float
    """By which `_scaling` magnifies every column, to keep their squares in range."""
    _divisors: np.ndarray
    """From projections of the scaled rows to scores."""
    _as_matrix: Callable[[Any, str | None], Matrix]

    def __repr__(self) -> str:
        k, d = self.components.shape
        return f"<PCA: {k} components of {d} columns, keeping {self.energy:.1%} of the variance>"

    @property
    def explained_variance(self) -> Array:
        """(k,): the variance along each component, with n - 1 degrees of freedom."""
        return (self.singular_values / math.sqrt(self.scores.shape[0] - 1)) ** 2

    @property
    def energy(self) -> float:
        """The share of the variance that the components keep."""
        return min(float(self.explained_variance_ratio.sum()), 1.0)

    @property
    def mean(self) -> Array:
        """(d,): what is taken from each column."""
        scaling = self._scaling
        return self._beside_components((scaling.origin + scaling.remainder) / scaling.unit)

    @property
    def scale(self) -> Array:
        """(d,): what each column is then divided by: its standard deviation, or 1."""
        return self._beside_components(self._gain / self._scaling.factor / self._scaling.unit)

    def _beside_components(self, vector: Any) -> Array:
        return backend_of(self.components).upload(vector.astype(self.components.dtype))

    def transform(self, X: Any, *, backend: str | None = None) -> Array:
        """The scores (m, k) of new rows (m, d), dense, sparse or a Dask array."""
        matrix = self._as_matrix(X, backend)
        features = matrix.features
        features.check_matches(self.components.shape[1], self.columns)
        dtype = np.result_type(features.dtype, self.components.dtype)
        with features.backend.session():
            directions = move(self.components.T, features.backend).astype(dtype, "C", copy=False)
            projections = matrix.scaled(self._scaling, dtype).apply(directions)
            return move(_divided(projections, self._divisors), features.home)

    def inverse_transform(self, scores: Any) -> Array:
        """The rows (m, d) that have these scores (m, k) and lie in the components' span."""
        given = as_features(scores, name="scores")
        given.check_matches(self.components.shape[0], None)
        backend, scaling = given.backend, self._scaling
        dtype = np.result_type(given.dtype, self.components.dtype)
        needed = given.shape[0] * self.components.shape[1] * dtype.itemsize
        backend.require_memory(needed, "The dense rows", "Rebuild fewer rows at a time.")
        steps = self._divisors[:, None] * to_host(self.components) / scaling.factor
        with backend.session():
            rows = given.values @ backend.upload(steps.astype(dtype))
            rows += backend.upload(np.asarray(scaling.origin + scaling.remainder, dtype=dtype))
            rows /= backend.upload(np.asarray(scaling.unit, dtype=dtype))
        return rows

    def reconstruct(self) -> Array:
        """The fitted rows (n, d) rebuilt from their scores, and so rid of the other components."""
        return self.inverse_transform(self.scores)


def fit_pca(
    matrix: Matrix,
    k: int | float,
    standardize: bool,
    whiten: bool,
    effort: Effort,
    as_matrix: Callable[[Any, str | None], Matrix],
) -> PCA:
    """The model, from the Gram matrix of the centred rows. `as_matrix` will check new rows."""
    features = matrix.features
    home, dtype, n = features.home, features.dtype, features.shape[0]
    k = _check_components(k, features.shape)
    with features.backend.session():
        moments = matrix.moments(each_column=standardize)
        scaling, gain = centring(moments, dtype, standardize)
        total = float(((np.sqrt(moments.squares) * scaling.factor) ** 2).sum())  # the Gram trace
        centred = matrix.scaled(scaling)
        pairs = _principal_axes(centred, k, total, effort)
        projections = centred.apply(pairs.vectors)
    values = np.sqrt(pairs.values)
    divisors = whitening(values, n, dtype) if whiten else np.full(len(values), gain)
    return PCA(
        scores=move(_divided(projections, divisors), home),
        components=move(pairs.vectors, home).T,
        singular_values=home.upload(in_users_units(values, gain, dtype)),
        explained_variance_ratio=home.upload((pairs.values / (total or 1)).astype(dtype)),
        converged=pairs.converged,
        columns=features.columns,
        _scaling=scaling,
        _gain=gain,
        _divisors=divisors,
        _as_matrix=as_matrix,
    )


def _check_components(k: object, shape: tuple[int, int]) -> int | float:
    """`k` as a count, or as a share of the variance."""
    if shape[0] < 2:
        raise ValueError("X has 1 row, and variance needs at least 2.")
    if isinstance(k, Real) and not isinstance(k, Integral):
        return check_positive("k, as a share of the variance,", k, below=1)
    return check_rank(k, shape)


def _leading_pairs(matrix: Tall, k: int | float, total: float, effort: Effort) -> Eigenpairs:
    """`k` eigenpairs of the Gram matrix, or the fewest that hold a share `k` of its trace."""
    limit = min(matrix.shape)
    enough = math.inf if isinstance(k, int) else k * total
    count = k if isinstance(k, int) else min(32, limit)
    while True:
        if enough < math.inf and matrix.prefers_gram(count):
            count = limit  # the Gram matrix gives them all at once
        require_room(matrix.backend, matrix.shape[1], count, matrix.dtype)
        pairs = gram_eigenpairs(matrix, count, effort, enough)
        if count in (k, limit) or (lacking := enough - pairs.values.sum()) <= 0:
            warn_unless_converged(pairs)
            return pairs
        at_least = lacking / max(pairs.values[-1], lacking / limit)
        count = min(count + max(count, math.ceil(2 * at_least)), limit)


def whitening(singular_values: np.ndarray, rows: int, dtype: np.dtype) -> np.ndarray:
    """Each component's standard deviation, or the largest one where it is only rounding error."""
    deviations = singular_values / math.sqrt(rows - 1)
    real = deviations > 8 * np.finfo(dtype).eps * deviations[0]
    return np.where(real, deviations, deviations[0] or 1.0)


def _principal_axes(matrix: Tall, k: int | float, total: float, effort: Effort) -> Eigenpairs:
    tall = matrix.upright()
    if isinstance(k, int):
        tall.require_room(k)
    pairs = _leading_pairs(tall, k, total, effort)
    tall.require_room(len(pairs.values))
    if tall is not matrix:  # the pairs are those of the rows' Gram matrix
        axes, values, _ = tall.image_svd(pairs.vectors, effort.rng)
        pairs = pairs._replace(values=values**2, vectors=axes)
    fix_signs(pairs.vectors)
    return pairs


def _divided(projections: Array, divisors: np.ndarray) -> Array:
    if (divisors != 1).any():
        projections /= backend_of(projections).upload(divisors.astype(projections.dtype))
    return projections
