"""Running a method, for all classes at once or batch by batch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from gbssl._support import Progress, UnreachedWarning, warn
from gbssl.backends import Array, backend_of, spans, to_host
from gbssl.methods.base import Columns, Method
from gbssl.solvers import Status

WHOLE_SCORES = 2**26  # the largest n x c that is solved at once
BATCH_SCORES = 2**24
_BYTES_A_SCORE = 64  # over all the work arrays of a solve
_KEPT_CLASSES = 5


class Ranking(NamedTuple):
    """Each row's k best classes, best first. Both arrays are (n, k)."""

    codes: Array
    mass: Array


@dataclass(frozen=True)
class Outcome:
    """What a run found. Row i has the probabilities `mass[sources[i]] / totals[sources[i]]`."""

    method: Method
    whole: Columns | None
    """None if the classes were solved in batches, which keeps only their `ranking`."""
    ranking: Ranking
    totals: Array
    sources: Array
    """The row itself, or the nearest resolved row where no solve resolved it."""
    unreached: Array
    status: Status


def run_method(method: Method, ranked: int | None = None) -> Outcome:
    """Solve, and rank each row's `ranked` best classes."""
    backend, xp, n = method.backend, method.backend.xp, len(method.graph)
    batches = _batches(method)
    ranked = ranked or (1 if len(batches) == 1 else min(_KEPT_CLASSES, batches[-1].stop))
    ranking, totals, resolved, statuses = None, xp.zeros(n), xp.zeros(n, dtype=bool), []
    for batch, columns in solve_batches(method):
        ranking = rank(columns.mass, ranked, batch.start, ranking)
        totals += columns.mass @ xp.ones(batch.stop - batch.start)
        resolved |= columns.resolved
        statuses.append(_with_rounding(columns, method.graph.dtype))
    assert ranking is not None
    resolved &= totals > 0
    resolved[method.labelled] = True
    sources, unreached = xp.arange(n), ~resolved
    if method.converges and bool(unreached.any()):
        sources, unreached = map(backend.upload, _nearest_resolved(method, to_host(resolved)))
    whole, totals = columns if len(batches) == 1 else None, xp.where(totals > 0, totals, 1)
    return Outcome(method, whole, ranking, totals, sources, unreached, reduce(add, statuses))


def warn_of_shortfalls(outcome: Outcome) -> None:
    should_converge, n = outcome.method.converges, len(outcome.method.graph)
    if count := int(outcome.unreached.sum()):
        cause = (
            "have no path to a labelled row. Label one of them, or raise k"
            if should_converge
            else "lie beyond the reach of this approximation. The default solver reaches all"
            " connected rows"
        )
        warn(f"{count:,} of {n:,} rows {cause}; result.unreached marks them.", UnreachedWarning)
    if should_converge and not outcome.status.converged:
        warn(
            "The solve could not be proved to meet its tolerance, because tol is too small or "
            "the graph too ill-conditioned. See result.report."
        )


def _batches(method: Method) -> list[slice]:
    n, count = len(method.graph), len(method.labels.classes)
    fits = n * count <= BATCH_SCORES or _BYTES_A_SCORE * n * count < method.backend.free_bytes()
    return spans(count, count if n * count <= WHOLE_SCORES and fits else BATCH_SCORES // n)


def solve_batches(method: Method) -> Iterator[tuple[slice, Columns]]:
    with Progress("Classes", len(method.labels.classes)) as progress:
        for batch in _batches(method):
            yield batch, method.solve(batch)
            progress.show(batch.stop)


def rank(mass: Array, k: int, first: int = 0, earlier: Ranking | None = None) -> Ranking:
    """The `k` best of an `earlier` ranking and of the columns of `mass`, numbered from `first`."""
    backend = backend_of(mass)
    xp = backend.xp
    numbers = xp.broadcast_to(xp.arange(first, first + mass.shape[1]), mass.shape)

    def best(rows: slice) -> list[Array]:
        tables = [numbers[rows], mass[rows]]
        if earlier is not None:
            tables = [xp.hstack([old[rows], new]) for old, new in zip(earlier, tables, strict=True)]
        if k == 1:
            order = tables[1].argmax(axis=1)[:, None]
        else:
            order = xp.argsort(-tables[1], axis=1, stable=True)[:, :k]
        return [xp.take_along_axis(table, order, axis=1) for table in tables]

    parts = backend.map(best, backend.chunks(*mass.shape))
    return Ranking(*map(xp.concatenate, zip(*parts, strict=True)))


def _with_rounding(columns: Columns, dtype: np.dtype) -> Status:
    """The status, with its bound widened for handing the scores over in `dtype`."""
    if columns.status.error_bound is None:
        return columns.status
    largest = float(backend_of(columns.scores).column_peaks(columns.scores).max())
    bound = columns.status.error_bound + largest * float(np.finfo(dtype).eps)
    return replace(columns.status, error_bound=bound)


def _nearest_resolved(method: Method, resolved: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row the resolved row that it follows, and a mask of those with no path to one."""
    sources = np.arange(len(resolved))
    if (method.reachable & ~resolved).any():
        nearest = method.graph.edges.nearest_target(np.flatnonzero(resolved))
        sources = np.where(nearest < 0, sources, nearest)
    return sources, ~(method.reachable | resolved)
