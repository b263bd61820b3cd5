"""The random walk on a graph, as products with blocks of columns."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from gbssl.backends import Array, Backend, Product, Sparse, backend_of


class Transition(Protocol):
    """T = D^-1 W. If W is symmetric, T is similar to the symmetric S = D^-1/2 W D^-1/2.

    The rows of T sum to 1, or to less where the walk can leave the rows that it covers.
    """

    backend: Backend
    size: int
    symmetric: bool
    degrees: Array
    roots: Array
    """The square roots of the degrees."""

    @property
    def rounding(self) -> float:
        """The most that float64 can misplace an entry of a residual, as a share of its terms."""

    @property
    def step(self) -> Product:
        """Products with T, in float64."""

    def step_from(self, rows: Array, block: Array) -> Array:
        """Some rows of one product with T."""

    def symmetric_step(self, dtype: Any) -> Product:
        """Products with S."""

    def within(self, rows: Array) -> Transition:
        """The walk that ends when it leaves these ascending rows."""

    def run(self, function: Callable[..., Array], *arguments: Any) -> Array:
        """`function(transition, *arguments)`, beside the edges if it can: for many steps."""

    def grouped(self, function: Callable[[Transition, Array], Array], block: Array) -> Array:
        """`function(transition, block)`, perhaps with the rows in an order that suits the cache."""

    def solver(self, prepare: Callable[..., Any], system: Any, options: Any) -> Any:
        """`prepare(system, options)`, beside the edges if it can. See `prepare_solver`."""

    def local(self) -> LocalTransition:
        """For work that reads the entries. Raises if they are not all in this process."""


class LocalTransition:
    """The `Transition` of one CSR matrix. `groups` give neighbouring rows nearby numbers."""

    def __init__(
        self, weights: Sparse, symmetric: bool, degrees: Array = None, groups: Array = None
    ) -> None:
        self.weights, self.symmetric, self._groups = weights, symmetric, groups
        self.backend = backend_of(weights)
        self.size: int = weights.shape[0]
        if degrees is None:
            degrees = self.backend.row_sums(weights)
            degrees = self.backend.xp.where(degrees > 0, degrees, 1)  # an isolated row stays empty
        self.degrees = degrees
        self.roots = self.backend.xp.sqrt(degrees)
        self._symmetric_products: dict[Any, Product] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return LocalTransition, (self.weights, self.symmetric, self.degrees)

    def within(self, rows: Array) -> LocalTransition:
        return LocalTransition(self.weights[rows][:, rows], self.symmetric, self.degrees[rows])

    def run(self, function: Callable[..., Array], *arguments: Any) -> Array:
        return function(self, *arguments)

    def grouped(self, function: Callable[[Transition, Array], Array], block: Array) -> Array:
        if self._groups is None or self.size < self.backend.chunk_elements:  # it fits the cache
            return function(self, block)
        transition, order, ranks = self._renumbered
        return function(transition, block.take(order, axis=0)).take(ranks, axis=0)

    @cached_property
    def _renumbered(self) -> tuple[LocalTransition, Array, Array]:
        """The walk with its rows sorted by group, their old numbers, and each one's new number."""
        xp = self.backend.xp
        order = xp.argsort(self._groups, stable=False)
        ranks, moved = xp.empty(self.size, dtype=self.weights.indices.dtype), self.weights[order]
        ranks[order] = xp.arange(self.size)
        weights = self.backend.csr(moved.data, ranks.take(moved.indices), moved.indptr, moved.shape)
        return LocalTransition(weights, self.symmetric, self.degrees[order]), order, ranks

    def solver(self, prepare: Callable[..., Any], system: Any, options: Any) -> Any:
        return prepare(system, options)

    def local(self) -> LocalTransition:
        return self

    @cached_property
    def matrix(self) -> Sparse:
        """T, in float64."""
        data = self.backend.per_entry(self.weights, self.degrees)
        self.backend.xp.divide(self.weights.data, data, out=data)
        return self.backend.with_data(self.weights, data)

    @cached_property
    def step(self) -> Product:
        return self.backend.product(self.matrix)

    def step_from(self, rows: Array, block: Array) -> Array:
        return self.matrix[rows] @ block

    def similar(self, dtype: Any, all_roots: Array | None = None) -> Sparse:
        """S. A walk that holds only some rows of the weights needs the roots of all."""
        working = np.promote_types(dtype, self.weights.dtype)
        data = self.backend.per_entry(self.weights, (1 / self.roots).astype(working))
        data *= self.weights.data
        inverse_roots = 1 / (self.roots if all_roots is None else all_roots)
        data *= inverse_roots.astype(working)[self.weights.indices]
        return self.backend.with_data(self.weights, data.astype(dtype, copy=False))

    def symmetric_step(self, dtype: Any) -> Product:
        if dtype not in self._symmetric_products:
            self._symmetric_products[dtype] = self.backend.product(self.similar(dtype))
        return self._symmetric_products[dtype]

    @cached_property
    def rounding(self) -> float:
        longest_row = int(self.backend.xp.diff(self.weights.indptr).max())
        return (longest_row + 4) * float(np.finfo(np.float64).eps)
