"""SVD and PCA of row blocks. Workers form sums over rows; the small side stays with the caller."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import getitem, matmul
from typing import Any

import numpy as np
from dask.delayed import Delayed

from gbssl._support.checks import is_dask
from gbssl.backends import HOST, Array, Backend, to_host
from gbssl.decomposition import PCA, SVD
from gbssl.decomposition.blocks import combine, inner, orthonormal
from gbssl.decomposition.lanczos import require_room
from gbssl.decomposition.operators import Operator, Tall, as_operator
from gbssl.decomposition.pca import check_components, fitted_model, leading_pairs
from gbssl.decomposition.scaling import Moments, Scaling, centring, column_moments, unit_for
from gbssl.decomposition.spectrum import (
    Effort,
    check_rank,
    fix_signs,
    gram_eigenpairs,
    warn_unless_converged,
)
from gbssl.decomposition.svd import in_users_units, share_of
from gbssl.distributed.blocks import Blocks, as_block_features
from gbssl.distributed.cluster import compute, device_task, keep, room, shared, task, total
from gbssl.inputs import Features

_GRAM_WIDTH = 2048  # up to here one pass for the Gram matrix beats the many passes of Lanczos


class _BlockMatrix(Tall):
    backend = HOST

    def __init__(self, features: Features, scaling: Scaling) -> None:
        self.shape, self.dtype = features.shape, features.dtype
        self._features, self._scaling = features, scaling

    def each(self, function: Callable[..., Any], *operands: np.ndarray | None) -> list[Delayed]:
        """Tasks for `function(operator, *operands)` on each block, with all on the back end."""
        run = partial(_with_operator, function, self._scaling)
        return _each(self._features, run, *map(shared, operands))

    def gram_product(self, block: Array) -> Array:
        return total(self.each(_gram_product, block)).astype(self.dtype)

    def gram(self, known: Array | None = None) -> np.ndarray:
        return total(self.each(_gram, known))

    def prefers_gram(self, k: int) -> bool:
        return self.shape[1] <= _GRAM_WIDTH or super().prefers_gram(k)


def _each(features: Features, function: Callable[..., Any], *operands: Any) -> list[Delayed]:
    """Tasks for `function(features of a block, *operands)`."""
    blocks, run = features.values, partial(_with_features, function, features.peak)
    return [device_task(blocks.backend, run, part, *operands) for part in blocks.parts]


def _with_features(
    function: Callable[..., Any], peak: float, backend: Backend, block: Array, *operands: Any
) -> Any:
    return function(Features(backend.upload(block), peak, HOST), *operands)


def _with_operator(
    function: Callable[..., Any], scaling: Scaling, features: Features, *operands: Any
) -> Any:
    uploaded = (None if array is None else features.backend.upload(array) for array in operands)
    return function(as_operator(features, scaling), *uploaded)


def _gram_product(matrix: Operator, block: Array) -> np.ndarray:
    return to_host(matrix.gram_product(block)).astype(np.float64)


def _gram(matrix: Operator, known: Array | None) -> np.ndarray:
    return matrix.gram(known)


def _factored_image(matrix: Operator, right: Array) -> tuple[np.ndarray, np.ndarray, float | None]:
    """Q and R of `matrix @ right`, and the matrix's energy."""
    image = matrix.apply(right)
    rows, k = image.shape
    if rows <= k:
        return np.eye(rows, dtype=image.dtype), to_host(image).astype(np.float64), matrix.energy()
    basis = orthonormal(image, np.random.default_rng(0))
    return to_host(basis), inner(basis, image), matrix.energy()


def svd(
    A: Any, k: int, tol: float | None, max_iterations: int, backend: str | None, seed: int | None
) -> SVD:
    """The left vectors come from a QR of each block's image, and one SVD of all the Rs."""
    effort = Effort(np.random.default_rng(seed), tol, max_iterations)
    features = as_block_features(A, backend, name="A")
    k, dtype = check_rank(k, features.shape), features.dtype
    unit = float(unit_for(features.peak, dtype))
    matrix = _BlockMatrix(features, Scaling(unit))
    require_room(HOST, features.shape[1], k, dtype)
    pairs = gram_eigenpairs(matrix, k, effort)
    warn_unless_converged(pairs)

    factors = matrix.each(_factored_image, pairs.vectors)
    if room().holds(features.shape[0] * k * dtype.itemsize):
        factors = keep(factors)
    small = compute(*(task(getitem, factor, slice(1, None)) for factor in factors))
    triangles, energies = zip(*small, strict=True)
    rotation, values, turn = np.linalg.svd(np.concatenate(triangles), full_matrices=False)
    right = combine(pairs.vectors, turn.T)
    fix_signs(right, rotation)
    rotations = np.split(rotation.astype(dtype), np.cumsum([len(each) for each in triangles[:-1]]))
    left = [
        task(matmul, task(getitem, factor, 0), own)
        for factor, own in zip(factors, rotations, strict=True)
    ]
    U = features.values.with_parts(left, k, dtype).delivered()
    result = SVD(U, in_users_units(values, unit, dtype), right.T)
    result.converged = pairs.converged
    result.energy = share_of(sum(energies), float(values @ values))
    return result


class BlockPCA(PCA):
    """A model that also transforms a Dask array, block by block."""

    def transform(self, X: Any, *, backend: str | None = None) -> Array:
        if not is_dask(X):
            return super().transform(X, backend=backend)
        features = as_block_features(X, backend)
        features.check_matches(self.components.shape[1], self.columns)
        return self._scores_of(features)

    def _scores_of(self, features: Features) -> Array:
        blocks: Blocks = features.values
        transform = shared(partial(replace(self, scores=None).transform, backend=blocks.backend))
        parts = [task(_call, transform, part) for part in blocks.parts]
        dtype = np.result_type(features.dtype, self.components.dtype)
        return blocks.with_parts(parts, len(self.components), dtype).delivered()


def _call(function: Callable[[Array], Array], block: Array) -> Array:
    return function(block)


def pca(
    X: Any,
    k: int | float,
    standardize: bool,
    whiten: bool,
    tol: float | None,
    max_iterations: int,
    backend: str | None,
    seed: int | None,
) -> PCA:
    effort = Effort(np.random.default_rng(seed), tol, max_iterations)
    features = as_block_features(X, backend)
    k = check_components(k, features.shape)
    moments = _pooled(compute(*_each(features, column_moments, standardize)), features.dtype)
    scaling, gain = centring(moments, features.dtype, standardize)
    squares = float(((np.sqrt(moments.squares) * scaling.factor) ** 2).sum())
    pairs = leading_pairs(_BlockMatrix(features, scaling), k, squares, effort)
    fix_signs(pairs.vectors)
    no_rows = pairs.vectors[:0]
    model = BlockPCA(**vars(fitted_model(features, pairs, no_rows, scaling, gain, squares, whiten)))
    return replace(model, scores=model._scores_of(features))


def _pooled(parts: tuple[Moments, ...], dtype: np.dtype) -> Moments:
    """The moments of all blocks together. Each block has its own units and origin."""
    rows, units, origins, offsets, squares = map(np.array, zip(*parts, strict=True))
    deviations = np.sqrt(squares / rows[:, None])
    unit = unit_for(((np.abs(origins + offsets) + deviations) / units).max(axis=0), dtype)
    origins, offsets, deviations = (
        table * (unit / units) for table in (origins, offsets, deviations)
    )
    means = origins - origins[0] + offsets
    offset = rows @ means / rows.sum()
    squares = rows @ (deviations**2 + (means - offset) ** 2)
    return Moments(int(rows.sum()), unit, origins[0], offset, squares)
