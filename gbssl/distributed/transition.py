"""The walk on a graph that workers hold: in strips of rows, or whole on one of them.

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
from gbssl.solvers import Solution, SolverOptions, System, Transition
from gbssl.solvers.dispatch import solver_on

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


class BlockTransition(Transition):
    """Each product sends a block to the workers, and each strip sends back its rows."""

    def __init__(self, weights: Blocks, symmetric: bool, degrees: np.ndarray | None = None) -> None:
        self.strips, self.symmetric, self.backend = weights, symmetric, HOST
        self.size = weights.shape[0]
        if degrees is None:
            degrees = np.concatenate(compute(*(task(_degrees, part) for part in weights.parts)))
        self.degrees, self.roots = degrees, np.sqrt(degrees)
        self._symmetric_products = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.strips, self.symmetric, self.degrees)

    def within(self, rows: np.ndarray) -> Transition:
        strips, columns = self.strips.subset(rows), shared(rows)
        parts = keep([task(_in_columns, part, columns) for part in strips.parts])
        inside = replace(strips, parts=parts, width=len(rows))
        return type(self)(inside, self.symmetric, self.degrees[rows])

    def matrices(self, derive: Callable[..., Sparse], *arguments: Any) -> list[Delayed]:
        """Tasks for `derive(walk, *arguments)`, on the walk from each strip's rows."""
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
            matrices = self.matrices(Transition.similar, np.dtype(dtype), shared(self.roots))
            self._symmetric_products[dtype] = self._product(matrices)
        return self._symmetric_products[dtype]

    @property
    def matrix(self) -> Sparse:
        raise ValueError(f"This {NEEDS_ONE_WORKER} Use workers with more memory.")

    def _longest_row(self) -> int:
        return max(compute(*(task(_longest_row, part) for part in self.strips.parts)))


@solver_on.register
def _(
    transition: BlockTransition, system: System, options: SolverOptions
) -> Callable[[Array], Solution]:
    if options.name == "auto" and transition.symmetric:
        options = replace(options, name="cg")  # "auto" may turn to a factorization
    return solver_on.dispatch(Transition)(transition, system, options)


class WorkerTransition(BlockTransition):
    """There is one strip, and whole solves run beside it."""

    @cached_property
    def _held(self) -> Delayed:
        return keep([task(_Held, self.strips.parts[0], self.symmetric, self.degrees)])[0]

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(held, walk, *arguments)` on the worker."""
        sent = [_packed(each) for each in arguments]
        return compute(
            device_task(self.strips.backend, partial(_call, function), self._held, sent)
        )[0]

    def run(self, function: Callable[..., Array], *arguments: Any) -> Array:
        return self.call(partial(_run, function), *arguments)

    @cached_property
    def step(self) -> Product:
        return lambda block, scale=1.0, add=None, spare=None: self.run(_step, block, scale, add)


@solver_on.register
def _(
    transition: WorkerTransition, system: System, options: SolverOptions
) -> Callable[[Array], Solution]:
    return partial(transition.call, _solve, system.alpha, system.rooted, options)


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
    return Transition(strip, False).degrees


def _longest_row(strip: Sparse) -> int:
    return int(np.diff(strip.indptr).max())


def _in_columns(strip: Sparse, columns: np.ndarray) -> Sparse:
    return strip[:, columns]


def _derived(
    derive: Callable[..., Sparse], strip: Sparse, degrees: Array, *arguments: Any
) -> Sparse:
    return derive(Transition(strip, False, degrees), *arguments)


def matrix_of(transition: Transition) -> Sparse:
    return transition.matrix


def _multiply(backend: Backend, held: _Held, sent: Any, scale: float) -> np.ndarray:
    product = held.made("product", backend, lambda: backend.product(backend.upload(held.data[0])))
    return to_host(product(_unpacked(backend, sent), scale))


def _call(function: Callable[..., Any], backend: Backend, held: _Held, sent: list[Any]) -> Any:
    weights, symmetric, degrees = held.data
    transition = held.made(
        "walk",
        backend,
        lambda: Transition(backend.upload(weights), symmetric, backend.upload(degrees)),
    )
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
        "solver", key, lambda: solver_on(transition, System(transition, alpha, rooted), options)
    )
    values, row_errors, status = solve(sources)
    return Solution(to_host(values), to_host(row_errors), status)
