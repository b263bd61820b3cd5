"""From a method's evidence to each row's best classes, in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from gbssl._support.progress import Progress
from gbssl.backends import Array, spans, to_host
from gbssl.methods import Columns, Method
from gbssl.methods.topology import nearest_of
from gbssl.solvers import Status

WHOLE_SCORES = 2**26  # the largest n x c that is solved at once
BATCH_SCORES = 2**24
_BYTES_A_SCORE = 64  # over all the work arrays of a solve
_KEPT_CLASSES = 5


class Readout:
    """Runs a method, for all classes at once or batch by batch.

    With batches, only each row's best few classes are kept, and anything more is solved again.
    """

    def __init__(self, method: Method) -> None:
        self.method, self.backend = method, method.backend
        self.shape = n, count = len(method.graph), len(method.labels.classes)
        self.dtype = method.graph.dtype
        scores = n * count
        fits = scores <= BATCH_SCORES or _BYTES_A_SCORE * scores < self.backend.free_bytes()
        is_whole = scores <= WHOLE_SCORES and fits
        self._batches = spans(count, count if is_whole else BATCH_SCORES // n)
        self._whole = method.solve(self._batches[0]) if len(self._batches) == 1 else None
        self._best = self._rank(1 if self._whole else min(_KEPT_CLASSES, count), first=True)
        self._place_stragglers()

    def _columns(self) -> Iterator[tuple[slice, Columns]]:
        with Progress("Classes", self.shape[1]) as progress:
            for batch in self._batches:
                yield batch, self._whole or self.method.solve(batch)
                progress.show(batch.stop)

    def _rank(self, k: int, first: bool = False) -> tuple[Array, Array]:
        """The `k` best classes of each row, and their evidence. The first pass also takes stock."""
        xp, n = self.backend.xp, self.shape[0]
        best: tuple[Array, Array] | None = None
        totals, settled, statuses = xp.zeros(n), xp.zeros(n, dtype=bool), []
        for batch, columns in self._columns():
            codes = xp.broadcast_to(xp.arange(batch.start, batch.stop), columns.evidence.shape)
            best = self._merge(best, (codes, columns.evidence), k)
            if first:
                totals += columns.evidence @ xp.ones(batch.stop - batch.start)
                settled |= columns.settled
                statuses.append(self._with_rounding(columns))
        if first:
            self._totals, self._settled = totals, settled & (totals > 0)
            self.status = reduce(add, statuses)
        assert best is not None
        return best

    def _merge(
        self, best: tuple[Array, Array] | None, new: tuple[Array, Array], k: int
    ) -> tuple[Array, Array]:
        xp = self.backend.xp

        def merge(rows: slice) -> tuple[Array, Array]:
            codes, evidence = new[0][rows], new[1][rows]
            if best is not None:
                codes = xp.concatenate([best[0][rows], codes], axis=1)
                evidence = xp.concatenate([best[1][rows], evidence], axis=1)
            if k == 1:
                order = evidence.argmax(axis=1)[:, None]
            else:
                order = xp.argsort(-evidence, axis=1, stable=True)[:, :k]
            return xp.take_along_axis(codes, order, axis=1), xp.take_along_axis(
                evidence, order, axis=1
            )

        codes, evidence = zip(
            *self.backend.map(merge, self.backend.chunks(*new[1].shape)), strict=True
        )
        return xp.concatenate(codes), xp.concatenate(evidence)

    def _with_rounding(self, columns: Columns) -> Status:
        """The status, with its bound widened for handing the scores over in `dtype`."""
        if columns.status.error_bound is None:
            return columns.status
        largest = float(self.backend.column_peaks(columns.scores).max())
        bound = columns.status.error_bound + largest * float(np.finfo(self.dtype).eps)
        return replace(columns.status, error_bound=bound)

    def _place_stragglers(self) -> None:
        """A connected row that no solve resolved follows the nearest row that one did."""
        backend, method = self.backend, self.method
        self._settled[method.labelled] = True
        self.unreached, self._stand_ins = ~self._settled, None
        if not method.converges or not bool(self.unreached.any()):
            return
        settled = to_host(self._settled)
        self.unreached = backend.upload(~(method.reachable | settled))
        if (method.reachable & ~settled).any():
            nearest = nearest_of(method.graph, np.flatnonzero(settled))
            self._stand_ins = backend.upload(
                np.where(nearest < 0, np.arange(len(settled)), nearest)
            )

    def _follow(self, table: Array) -> Array:
        return table if self._stand_ins is None else table[self._stand_ins]

    def _shares(self, evidence: Array, rows: Array | slice = slice(None)) -> Array:
        totals = self.backend.xp.where(self._totals[rows] > 0, self._totals[rows], 1)
        return (evidence / totals[:, None]).astype(self.dtype, copy=False)

    def top(self, k: int) -> tuple[Array, Array]:
        """(n, k) class positions, -1 in unreached rows, and their probabilities."""
        backend, xp, method = self.backend, self.backend.xp, self.method
        if k > self._best[0].shape[1]:
            backend.require_memory(48 * self.shape[0] * k, f"top({k})", "Ask for fewer classes.")
            self._best = self._rank(k)
        codes, shares = self._best[0][:, :k].copy(), self._shares(self._best[1][:, :k])
        # A given label comes first, with all the probability; the other classes keep their order.
        given = backend.upload(method.labels.codes)[:, None]
        ranked = codes[method.labelled]
        others = xp.take_along_axis(
            ranked, xp.argsort(ranked == given, axis=1, stable=True), axis=1
        )
        codes[method.labelled] = xp.concatenate([given, others[:, :-1]], axis=1)
        shares[method.labelled] = (xp.arange(k) == 0).astype(self.dtype)
        unreached = self.unreached[:, None]
        return (
            xp.where(unreached, -1, self._follow(codes)),
            xp.where(unreached, self.dtype.type(1 / self.shape[1]), self._follow(shares)),
        )

    def _gather(self, name: str, part: Callable[[Columns], Array]) -> Array:
        n, count = self.shape
        needed = n * count * self.dtype.itemsize
        self.backend.require_memory(needed, f"{name} of {n:,} x {count:,}", "Use top(k) instead.")
        table = self.backend.xp.empty(self.shape, dtype=self.dtype)
        for batch, columns in self._columns():
            table[:, batch] = part(columns)
        return table

    def scores(self) -> Array:
        return self._gather("scores", lambda columns: columns.scores)

    def proba(self) -> Array:
        table = self._gather("proba", lambda columns: self._shares(columns.evidence))
        rows = self.backend.xp.arange(self.shape[0])
        return self._overridden(self._follow(table), rows)

    def of_rows(self, rows: Array) -> Array:
        """Some rows of `proba`, with no new solve: after batches, only their best classes count."""
        xp = self.backend.xp
        sources = rows if self._stand_ins is None else self._stand_ins[rows]
        if self._whole:
            evidence = self._whole.evidence[sources]
        else:
            evidence = xp.zeros((rows.shape[0], self.shape[1]))
            places = xp.arange(rows.shape[0])[:, None]
            evidence[places, self._best[0][sources]] = self._best[1][sources]
        return self._overridden(self._shares(evidence, sources), rows)

    def _overridden(self, table: Array, rows: Array) -> Array:
        """Probabilities of `rows`: one-hot where a label was given, and uniform where unreached."""
        backend, xp = self.backend, self.backend.xp
        given = xp.full(self.shape[0], -1)
        given[self.method.labelled] = backend.upload(self.method.labels.codes)
        given = self._follow(given)[rows]
        places = xp.flatnonzero(given >= 0)
        table[places] = 0
        table[places, given[places]] = 1
        table[self.unreached[rows]] = 1 / self.shape[1]
        return table
