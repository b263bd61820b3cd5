"""Running a method, for all classes at once or batch by batch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gbssl._support import Progress, UnreachedWarning, warn
from gbssl.backends import Array, backend_of, spans, to_host
from gbssl.methods.base import Columns, Method
from gbssl.solvers import Status

if TYPE_CHECKING:
    from gbssl.methods.auto import Pooled

WHOLE_SCORES = 2**25  # the largest n x c that is solved at once
BATCH_SCORES = 2**24
_BYTES_A_SCORE = 48  # over all the work arrays of a solve
_KEPT_CLASSES = 5
PRUNED = "pruned series"  # the default's solver among very many classes, which proves no bound


class Ranking(NamedTuple):
    """Each row's k best classes, best first. Both arrays are (n, k)."""

    codes: Array
    mass: Array


@dataclass(frozen=True)
class Outcome:
    """What a run found. Row i has the probabilities `mass[sources[i]] / totals[sources[i]]`."""

    method: Method
    scores: Array | None
    """(n, c), or None if the classes were not all solved at once."""
    mass: Array | Ranking
    """(n, c), or only each row's best classes."""
    totals: Array
    sources: Array
    """The row itself, or the nearest resolved row where no solve resolved it."""
    unreached: Array
    status: Status
    pooled: Pooled | None = None
    """The default's models. With them, `method` is the diffusion, and a ranking is complete."""


def run_method(method: Method, ranked: int = _KEPT_CLASSES) -> Outcome:
    """Solve. Batches of classes keep each row's `ranked` best, or with 0, all of them."""
    xp, n = method.backend.xp, len(method.graph)
    count, totals, resolved = len(method.labels.classes), xp.zeros(n), xp.zeros(n, dtype=bool)
    scores, mass, statuses = None, None, []
    for batch, columns in solve_batches(method):
        if method.is_whole(batch):
            scores, mass = columns.scores, columns.mass
        elif ranked:
            mass = rank(columns.mass, min(ranked, count), batch.start, mass)
        else:
            mass = xp.empty((n, count), dtype=np.float32) if mass is None else mass
            mass[:, batch] = columns.mass
        totals += columns.mass @ xp.ones(batch.stop - batch.start)
        resolved |= columns.resolved
        statuses.append(_with_rounding(columns, method.graph.dtype))
    sources, unreached = follow_resolved(method, resolved & (totals > 0))
    totals = xp.where(totals > 0, totals, 1)
    return Outcome(method, scores, mass, totals, sources, unreached, reduce(add, statuses))


def follow_resolved(method: Method, resolved: Array) -> tuple[Array, Array]:
    """For each row the resolved row that it follows, and a mask of those with no path to one."""
    backend = method.backend
    resolved[backend.upload(method.seeds.rows)] = True
    sources = backend.xp.arange(len(method.graph))
    if not method.converges or bool(resolved.all()):
        return sources, ~resolved
    known = to_host(resolved)
    if (method.reachable & ~known).any():
        nearest = backend.upload(method.graph.edges.nearest_target(np.flatnonzero(known)))
        sources = backend.xp.where(nearest < 0, sources, nearest)
    return sources, backend.upload(~(method.reachable | known))


def without_blanks(outcome: Outcome) -> Outcome:
    """Raw rows with nothing to go on get no label, unless they were given one."""
    method, space = outcome.method, outcome.method.graph.space
    if space is None or space.features.blank is None:
        return outcome
    blank = space.features.blank.copy()
    blank[method.labels.rows] = False
    return replace(outcome, unreached=outcome.unreached | method.backend.upload(blank))


def warn_of_shortfalls(outcome: Outcome) -> None:
    should_converge, n = outcome.method.converges, len(outcome.method.graph)
    if count := int(outcome.unreached.sum()):
        cause = (
            "have no path to a labelled row. Label one of them, or raise k"
            if should_converge
            else "lie beyond the reach of this approximation. The default solver reaches all"
            " connected rows"
        )
        if (space := outcome.method.graph.space) and space.features.blank is not None:
            cause = f"have nothing to go on, or {cause}"
        warn(f"{count:,} of {n:,} rows {cause}; result.unreached marks them.", UnreachedWarning)
    if should_converge and outcome.status.solver != PRUNED and not outcome.status.converged:
        warn(
            "The solve could not be proved to meet its tolerance, because tol is too small or "
            "the graph too ill-conditioned. See result.report."
        )


def solve_batches(method: Method) -> Iterator[tuple[slice, Columns]]:
    """The batches depend on the sizes alone, so that free memory cannot change an answer."""
    n, count = len(method.graph), len(method.labels.classes)
    batches = spans(count, count if n * count <= WHOLE_SCORES else BATCH_SCORES // n)
    needed, work = _BYTES_A_SCORE * n * batches[0].stop, f"Solving for {n:,} x {count:,} scores"
    method.backend.require_memory(needed, work, "Free some, or label fewer rows at a time.")
    with Progress("Classes", count) as progress:
        for batch in batches:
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
    return replace(columns.status, error_bound=bound, largest_score=largest)
