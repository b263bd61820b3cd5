"""Poisson learning: labels are sources and sinks, on each connected component by itself."""

from dataclasses import replace

import numpy as np

from gbssl._support import refuse_options
from gbssl.backends import HOST, Array, to_host
from gbssl.methods.base import Columns, Method, Problem
from gbssl.methods.laplacian import Grounded
from gbssl.methods.resolvent import unit_column


class Poisson(Method):
    """L F = Y - (mean label), with degree-weighted column means of zero.

    Holding one row of each component at zero makes L invertible, and centring undoes the choice.
    """

    name = "poisson"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        refuse_options("to method='poisson'", terms=problem.solver.terms)
        backend, n = self.backend, len(self.graph)
        pieces, degrees = self.graph.edges.components, to_host(self.graph.edges.transition.degrees)
        is_labelled = np.isin(np.arange(n), self.labels.rows)
        # A well-connected row that is no source lies nearest to its component's mean.
        order = np.lexsort((-degrees / np.where(is_labelled, 10, 1), pieces))
        free = self.reachable.copy()
        free[order[np.flatnonzero(np.diff(pieces[order], prepend=-1))]] = False
        # Centring shrinks the norm that the tolerance is measured against.
        options = replace(problem.solver, tol=problem.solver.tol / 100)
        self._grounded = Grounded(self.graph, free, options)

        def averaging(weights: np.ndarray) -> Array:
            shares = weights / np.maximum(np.bincount(pieces, weights), 1e-300)[pieces]
            by_row = HOST.csr(shares, pieces, np.arange(n + 1), (n, pieces.max() + 1))
            return backend.upload(by_row.T.tocsr())

        self._pieces = backend.upload(pieces)
        self._by_degree, self._by_label = averaging(degrees), averaging(is_labelled * 1.0)
        self._temperature: float | None = None

    def _mean(self, averaging: Array, block: Array) -> Array:
        """For each row, the mean of `block` over that row's component."""
        return (averaging @ block)[self._pieces]

    def solve(self, classes: slice) -> Columns:
        backend, xp = self.backend, self.backend.xp
        one_hot = self.on_labelled_rows(backend.upload(self.labels.one_hot(classes)))
        shares = self._mean(self._by_label, one_hot)
        sources = self.on_labelled_rows((one_hot - shares)[self.labelled])
        solution = self._grounded.solve(sources / self._grounded.transition.degrees[:, None])
        scores = solution.values - self._mean(self._by_degree, solution.values)
        if self._temperature is None:
            self._temperature = float(xp.abs(scores).mean()) or 1.0
        # Like a softmax, but with tails that cannot overflow.
        mass = xp.exp(2 * xp.arcsinh(scores / self._temperature)) * (shares > 0)
        status = solution.status
        if status.error_bound is not None:  # centring can double an error
            bound = 2 * status.error_bound
            typical = float(xp.abs(scores).mean())
            converged = status.converged or bound <= self.problem.solver.tol * typical
            status = replace(status, error_bound=bound, converged=converged)
        return Columns(scores, mass, backend.upload(self.reachable), status)

    def influence(self, row: int) -> np.ndarray:
        transition = self._grounded.transition
        around = transition.degrees * (self._pieces == self._pieces[row])
        charges = unit_column(transition, row) - (around / around.sum())[:, None]
        potential = self._grounded.potential(charges)
        return to_host((potential - self._mean(self._by_label, potential))[self.labelled, 0])
