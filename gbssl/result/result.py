"""The Result class."""

from functools import cached_property
from typing import Any

import numpy as np

from gbssl._support.checks import check_count, warn
from gbssl._support.extras import needs_extra
from gbssl._support.stopwatch import timing
from gbssl.backends import Array, Backend, move, to_host
from gbssl.graph import Graph
from gbssl.methods import Method, Problem
from gbssl.result.readout import Readout
from gbssl.result.report import Report


class Result:
    """Labels for every row, and what stands behind them. `propagate` returns one.

    Attributes
    ----------
    labels : array of shape (n,)
        In the values of `y`. Given labels stay as given, and an unreached row keeps its marker.
    confidence : array of shape (n,)
        The probability of each row's label.
    unreached : boolean array of shape (n,)
        The rows that no label reached.
    classes : array of shape (c,)
        Sorted; the columns of `scores` and `proba`.
    report : Report
        What ran, and how well.
    """

    def __init__(
        self, kind: type[Method], problem: Problem, home: Backend, seconds: dict[str, float]
    ) -> None:
        self._home, self._given = home, problem.labels
        with timing(seconds, "solve"):
            self._method = kind(problem)
            self._readout = Readout(self._method)
            codes, shares = self._readout.top(1)
            self._codes = to_host(codes[:, 0])
        self.labels = self._deliver(self._given.decode(self._codes))
        self.classes = self._deliver(self._given.classes)
        self.confidence = self._deliver(shares[:, 0])
        self.unreached = self._deliver(self._readout.unreached)
        status, origin = self._readout.status, problem.graph.origin
        self.report = Report(
            method=self._method.name,
            solver=status.solver,
            backend=problem.graph.backend.name,
            iterations=status.iterations,
            converged=status.converged,
            error_bound=status.error_bound,
            search=origin.search,
            recall=origin.recall,
            seconds=seconds,
            chosen=self._method.chosen,
            history=status.history,
        )
        self._warn_of_gaps(problem.solver.converges)

    def _warn_of_gaps(self, should_converge: bool) -> None:
        if count := int((self._codes < 0).sum()):
            cause = (
                "have no path to a labelled row. Label one of them, or raise k"
                if should_converge
                else "lie beyond the reach of this approximation. The default solver reaches all"
                " connected rows"
            )
            warn(f"{count:,} of {len(self):,} rows {cause}; result.unreached marks them.")
        if should_converge and not self.report.converged:
            warn(
                "The solve could not be proved to meet its tolerance, because tol is too small or "
                "the graph too ill-conditioned. See result.report."
            )

    def _deliver(self, array: Array) -> Array:
        """An array where the input lived. Text stays on the host."""
        is_plain = array.dtype.kind in "biuf" and not np.ma.isMaskedArray(array)
        return move(array, self._home) if is_plain else array

    @property
    def graph(self) -> Graph:
        """The graph that was used, to pass to `propagate` with the next round of labels."""
        return self._method.graph.on(self._home)

    @cached_property
    def scores(self) -> Array:
        """The (n, c) matrix F of the method's formula, unscaled."""
        with self._method.backend.session():
            return self._deliver(self._readout.scores())

    @cached_property
    def proba(self) -> Array:
        """(n, c) probabilities: one-hot for a given label, and uniform for an unreached row."""
        with self._method.backend.session():
            return self._deliver(self._readout.proba())

    def top(self, k: int) -> tuple[Array, Array]:
        """The `k` likeliest classes of each row and their probabilities, each of shape (n, k)."""
        with self._method.backend.session():
            codes, shares = self._readout.top(min(check_count("k", k), len(self._given.classes)))
        return self._deliver(self._given.decode(to_host(codes))), self._deliver(shares)

    def to_frame(self) -> Any:
        """A pandas frame of label, confidence, given and unreached, with the input's index."""
        with needs_extra("cli"):
            import pandas as pd

        columns = {
            "label": to_host(self.labels),
            "confidence": to_host(self.confidence),
            "given": np.isin(np.arange(len(self)), self._given.rows),
            "unreached": self._codes < 0,
        }
        return pd.DataFrame(columns, index=self._given.index)

    def __len__(self) -> int:
        return len(self._codes)

    def __repr__(self) -> str:
        return (
            f"<Result for {len(self):,} rows: {len(self._given.classes):,} classes, "
            f"{len(self._given.rows):,} labels given, {(self._codes < 0).sum():,} rows unreached>"
        )
