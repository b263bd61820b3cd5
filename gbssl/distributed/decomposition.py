"""Row blocks as a matrix to decompose. Workers sum over rows; the caller keeps the small side."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import getitem, matmul
from typing import Any

import numpy as np
from dask.delayed import Delayed

from gbssl.backends import HOST, Array, Backend, to_host
from gbssl.decomposition import (
    LocalMatrix,
    Matrix,
    Moments,
    Scaling,
    Tall,
    inner,
    orthonormal,
    pooled_moments,
)
from gbssl.distributed.blocks import BlockFeatures
from gbssl.distributed.cluster import compute, device_task, keep, room, shared, task, total
from gbssl.inputs import Features

_GRAM_WIDTH = 2048  # up to here one pass for the Gram matrix beats the many passes of Lanczos


@dataclass(frozen=True)
class BlockMatrix:
    """A `Matrix` of which each block is a `LocalMatrix` on its worker."""

    features: BlockFeatures

    def each(self, function: Callable[..., Any], *operands: Any) -> list[Delayed]:
        """Tasks for `function(a block's Matrix, *operands)`."""
        blocks, run = self.features.blocks, partial(_on_block, function, self.features.peak)
        return [device_task(blocks.backend, run, p, *operands) for p in blocks.parts]

    def moments(self, each_column: bool) -> Moments:
        return pooled_moments(
            compute(*self.each(LocalMatrix.moments, each_column)), self.features.dtype
        )

    def scaled(self, scaling: Scaling, dtype: np.dtype | None = None) -> Tall:
        return _BlockOperator(self, scaling, self.features.dtype if dtype is None else dtype)


class _BlockOperator(Tall):
    backend = HOST

    def __init__(self, matrix: BlockMatrix, scaling: Scaling, dtype: np.dtype) -> None:
        self.shape, self.dtype = matrix.features.shape, dtype
        self._matrix, self._scaling = matrix, scaling
        self._energy: float | None = None

    def _each(self, function: Callable[..., Any], operand: np.ndarray | None) -> list[Delayed]:
        """Tasks for `function(a block's operator, operand)`, with both on the back end."""
        run = partial(_on_operator, function, self._scaling, self.dtype)
        return self._matrix.each(run, shared(operand))

    def apply(self, block: Array) -> Array:
        return self._delivered(self._each(_apply, block), block.shape[1])

    def _delivered(self, parts: list[Delayed], width: int) -> Array:
        return self._matrix.features.blocks.with_parts(parts, width, self.dtype).delivered()

    def gram_product(self, block: Array) -> Array:
        return total(self._each(_gram_product, block)).astype(self.dtype)

    def gram(self, known: Array | None = None) -> np.ndarray:
        return total(self._each(_gram, known))

    def prefers_gram(self, k: int) -> bool:
        return self.shape[1] <= _GRAM_WIDTH or super().prefers_gram(k)

    def image_svd(self, right: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """By TSQR: a QR of each block's image, and one SVD of the stacked Rs."""
        k, factors = right.shape[1], self._each(_image_qr, right)
        if room().holds(self.shape[0] * k * self.dtype.itemsize):
            factors = keep(factors)
        small = compute(*(task(getitem, factor, slice(1, None)) for factor in factors))
        triangles, energies = zip(*small, strict=True)
        self._energy = sum(energies)
        rotation, values, turn = np.linalg.svd(np.concatenate(triangles), full_matrices=False)
        rotations = np.split(rotation.astype(self.dtype), np.cumsum([*map(len, triangles[:-1])]))
        left = [
            task(matmul, task(getitem, factor, 0), own)
            for factor, own in zip(factors, rotations, strict=True)
        ]
        return self._delivered(left, k), values, turn

    def energy(self) -> float | None:
        """Known after `image_svd`, which sums it on the way to save a pass over the rows."""
        return self._energy


def _on_block(
    function: Callable[..., Any], peak: float, backend: Backend, block: Array, *operands: Any
) -> Any:
    return function(LocalMatrix(Features(backend.upload(block), peak=peak)), *operands)


def _on_operator(
    function: Callable[..., Any], scaling: Scaling, dtype: np.dtype, matrix: Matrix, operand: Array
) -> Any:
    operator = matrix.scaled(scaling, dtype)
    return function(operator, None if operand is None else operator.backend.upload(operand))


def _apply(matrix: Tall, block: Array) -> np.ndarray:
    return to_host(matrix.apply(block))


def _gram_product(matrix: Tall, block: Array) -> np.ndarray:
    return to_host(matrix.gram_product(block)).astype(np.float64)


def _gram(matrix: Tall, known: Array | None) -> np.ndarray:
    return matrix.gram(known)


def _image_qr(matrix: Tall, right: Array) -> tuple[np.ndarray, np.ndarray, float | None]:
    """Q and R of `matrix @ right`, and the matrix's energy."""
    image = matrix.apply(right)
    rows, k = image.shape
    if rows <= k:
        return np.eye(rows, dtype=image.dtype), to_host(image).astype(np.float64), matrix.energy()
    basis = orthonormal(image, np.random.default_rng(0))
    return to_host(basis), inner(basis, image), matrix.energy()
