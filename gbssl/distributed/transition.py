"""The transition operator of a graph that workers hold: in strips of rows, or whole on one of them.

Either way the methods run with the caller, which holds blocks of scores and no edges.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed
from dask.sizeof import sizeof

from gbssl.backends import HOST, Array, Backend, Product, Sparse, to_host
from gbssl.distributed.blocks import Blocks
from gbssl.distributed.cluster import compute, device_task, keep, shared, task
from gbssl.solvers import (
    LocalTransition,
    Solution,
    Solver,
    SolverOptions,
    System,
    Transition,
    prepare_solver,
)

NEEDS_ONE_WORKER = "needs the whole graph on one worker, and this one is solved on row blocks."


class _Held:
    """Host data on a worker, with what has been made of it. Only the data is ever sent on."""

    def __init__(self, *data: Any) -> None:
        self.data, self._made = data, dict[str, tuple[Any, Any]]()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Held, self.data

    def __sizeof__(self) -> int:
        return 3 * sizeof(self.data)

    def made(self, name: str, key: Any, make: Callable[[], Any]) -> Any:
        """The latest thing of this name, if it has the same key."""
        latest = self._made.get(name)
        if latest is None or latest[0] != key:
            latest = self._made[name] = key, make()
        return latest[1]


class BlockTransition:
    """A `Transition` whose products send a block to the workers, and get each strip's rows back."""

    backend: Backend = HOST

    def __init__(
        self, weights: Blocks, symmetric: bool, degrees: Array = None, groups: Array = None
    ) -> None:
        self.strips, self.symmetric, self.size = weights, symmetric, weights.shape[0]
        if degrees is None:
            degrees = np.concatenate(compute(*(task(_degrees, part) for part in weights.parts)))
        self.degrees, self.roots, self._groups = degrees, np.sqrt(degrees), groups
        self._symmetric_products: dict[Any, Product] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.strips, self.symmetric, self.degrees)

    def within(self, rows: np.ndarray) -> Transition:
        strips, columns = self.strips.subset(rows), shared(rows)
        parts = keep([task(_in_columns, part, columns) for part in strips.parts])
        inside = replace(strips, parts=parts, width=len(rows))
        return type(self)(inside, self.symmetric, self.degrees[rows])

    def matrices(self, derive: Callable[..., Sparse], *arguments: Any) -> list[Delayed]:
        """Tasks for `derive(transition, *arguments)`, for the transition from each strip's rows."""
        return [
            task(partial(_derived, derive), part, self.degrees[rows], *arguments)
            for part, rows in zip(self.strips.parts, self.strips.spans, strict=True)
        ]

    def _product(self, matrices: list[Delayed]) -> Product:
        held = keep([task(_Held, matrix) for matrix in matrices])

        def multiply(
            block: Array, scale: float = 1.0, add: Array | None = None, spare: Array | None = None
        ) -> Array:
            sent, backend = shared(_packed(block)), self.strips.backend
            tasks = (device_task(backend, _multiply, strip, sent, scale) for strip in held)
            result = np.concatenate(compute(*tasks))
            return result if add is None else np.add(result, add, out=result)

        return multiply

    @cached_property
    def step(self) -> Product:
        return self._product(self.matrices(matrix_of))

    def step_from(self, rows: Array, block: Array) -> Array:
        return self.step(block)[rows]

    def symmetric_step(self, dtype: Any) -> Product:
        if dtype not in self._symmetric_products:
            matrices = self.matrices(LocalTransition.similar, np.dtype(dtype), shared(self.roots))
            self._symmetric_products[dtype] = self._product(matrices)
        return self._symmetric_products[dtype]

    @cached_property
    def rounding(self) -> float:
        return max(compute(*(task(_rounding, part) for part in self.strips.parts)))

    def run(self, function: Callable[..., Array], *arguments: Any) -> Array:
        return function(self, *arguments)

    def grouped(self, function: Callable[[Any, Array], Array], block: Array) -> Array:
        return function(self, block)

    def solver(self, prepare: Callable[..., Any], system: System, options: SolverOptions) -> Solver:
        if options.name == "auto" and self.symmetric:
            options = replace(options, name="cg")  # "auto" may turn to a factorization
        return prepare(system, options)

    def local(self) -> LocalTransition:
        raise ValueError(f"This {NEEDS_ONE_WORKER} Use workers with more memory.")


class WorkerTransition(BlockTransition):
    """There is one strip, and whole solves run beside it."""

    @cached_property
    def _held(self) -> Delayed:
        data = self.strips.parts[0], self.symmetric, self.degrees, self._groups
        return keep([task(_Held, *data)])[0]

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(held, transition, *arguments)` on the worker."""
        sent = [_packed(each) for each in arguments]
        return compute(
            device_task(self.strips.backend, partial(_call, function), self._held, sent)
        )[0]

    def run(self, function: Callable[..., Array], *arguments: Any) -> Array:
        return self.call(partial(_run, function), *arguments)

    @cached_property
    def step(self) -> Product:
        return lambda block, scale=1.0, add=None, spare=None: self.run(_step, block, scale, add)

    def solver(self, prepare: Callable[..., Any], system: System, options: SolverOptions) -> Solver:
        return partial(self.call, _solve, system.alpha, system.rooted, options)


class _FewRows(NamedTuple):
    """A block that is zero in most rows, as labels are."""

    rows: np.ndarray
    values: np.ndarray
    height: int


def _packed(block: Any) -> Any:
    if (
        not isinstance(block, np.ndarray)
        or block.ndim != 2
        or 4 * np.count_nonzero(block[::64]) > block[::64].size
    ):
        return block
    rows = np.unique(np.flatnonzero(block) // block.shape[1])
    return _FewRows(rows, block[rows], len(block))


def _unpacked(backend: Backend, sent: Any) -> Any:
    if isinstance(sent, _FewRows):
        block = backend.xp.zeros((sent.height, sent.values.shape[1]), dtype=sent.values.dtype)
        block[backend.upload(sent.rows)] = backend.upload(sent.values)
        return block
    return backend.upload(sent) if isinstance(sent, np.ndarray) else sent


def _degrees(strip: Sparse) -> np.ndarray:
    return LocalTransition(strip, False).degrees


def _rounding(strip: Sparse) -> float:
    return LocalTransition(strip, False, np.empty(0)).rounding


def _in_columns(strip: Sparse, columns: np.ndarray) -> Sparse:
    return strip[:, columns]


def _derived(
    derive: Callable[..., Sparse], strip: Sparse, degrees: Array, *arguments: Any
) -> Sparse:
    return derive(LocalTransition(strip, False, degrees), *arguments)


def matrix_of(transition: LocalTransition) -> Sparse:
    return transition.matrix


def _multiply(backend: Backend, held: _Held, sent: Any, scale: float) -> np.ndarray:
    product = held.made("product", backend, lambda: backend.product(backend.upload(held.data[0])))
    return to_host(product(_unpacked(backend, sent), scale))


def _call(function: Callable[..., Any], backend: Backend, held: _Held, sent: list[Any]) -> Any:
    weights, symmetric, *by_row = held.data

    def make() -> LocalTransition:
        degrees, groups = (None if each is None else backend.upload(each) for each in by_row)
        return LocalTransition(backend.upload(weights), symmetric, degrees, groups)

    transition = held.made("transition", backend, make)
    return function(held, transition, *(_unpacked(backend, each) for each in sent))


def _run(
    function: Callable[..., Array], _: _Held, transition: Transition, *arguments: Any
) -> np.ndarray:
    return to_host(function(transition, *arguments))


def _step(transition: Transition, block: Array, scale: float, add: Array | None) -> Array:
    return transition.step(block, scale, add)


def _solve(
    held: _Held,
    transition: Transition,
    alpha: float,
    rooted: bool,
    options: SolverOptions,
    sources: Array,
) -> Solution:
    key = transition, alpha, rooted, options
    solve = held.made(
        "solver", key, lambda: prepare_solver(System(transition, alpha, rooted), options)
    )
    values, row_errors, status = solve(sources)
    return Solution(to_host(values), to_host(row_errors), status)
