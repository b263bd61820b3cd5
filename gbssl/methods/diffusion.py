"""The default's graph model: each class's labels spread into a density over the rows."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from gbssl.backends import Array, Sparse, to_host
from gbssl.methods.base import Columns, Method, Problem
from gbssl.methods.resolvent import Resolvent
from gbssl.methods.shares import shares_from_counts
from gbssl.solvers import Solution

_LEAST_DEGREE = 0.1  # of the mean: a label on such an outlier spreads half as much
_SHARE_POWER = 0.7  # diffusion blurs likelihoods, so a full prior would overrule them
_SHORTEST_WALK = 5
_FAINT, _MOST_FAINT = 0.08, 0.25  # a walk is too short if this share of rows gets under that mass
_STRETCH = 100
_WORK = 4e7  # rows x columns x the root of the walk length, to which iterations are proportional


class Diffusion(Method):
    """F = D^1/2 G diag(w), with G = (I - alpha T)^-1 B.

    B holds 1 / degree for each label, and w scales each column of G to a mean of share^0.7.
    """

    name = "diffusion"
    options = "alpha", "prior"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        shares = problem.prior
        self.shares = shares_from_counts(self.seeds.counts).mean if shares is None else shares
        self.prior_weights = np.maximum(self.shares / self.shares.max(), 1e-4) ** _SHARE_POWER
        self._class_weights = np.zeros(len(self.shares))
        self._set_alpha(problem.alpha or 1 - 1 / walk_length(len(self.graph), len(self.seeds.rows)))

    def _set_alpha(self, alpha: float) -> None:
        self.chosen["alpha"] = alpha
        self.resolvent = Resolvent(self.graph, alpha, self.problem.solver, rooted=True)

    @cached_property
    def source_rows(self) -> np.ndarray:
        """Where each label enters the graph: equal rows hang from the first, and share it."""
        space, rows = self.graph.space, self.seeds.rows
        if space is None or not space.recipe.is_adaptive or space.copies.all_distinct:
            return rows
        firsts, groups = map(to_host, space.copies)
        return np.where(groups[rows] < 0, rows, np.append(firsts, 0)[groups[rows]])

    @cached_property
    def _strengths(self) -> np.ndarray:
        degrees = self.resolvent.transition.degrees
        own = degrees[self.backend.upload(self.source_rows)] / degrees.mean()
        return 1 / (to_host(own) + _LEAST_DEGREE)

    @cached_property
    def sources(self) -> Sparse:
        """B, on the host."""
        places, shape = (self.source_rows, self.seeds.codes), (len(self.graph), len(self.shares))
        return csr_array((self._strengths, places), shape=shape)

    def solve(self, classes: slice) -> Columns:
        backend, n, is_whole = self.backend, len(self.graph), self.is_whole(classes)
        rows, sources = (
            np.unique(self.source_rows),
            backend.xp.zeros((n, len(self.shares[classes]))),
        )
        sources[backend.upload(rows)] = backend.upload(self.sources[rows][:, classes].toarray())
        solution = self.resolvent.solve(sources)
        if is_whole and (alpha := self._longer_walk(solution)):
            self._set_alpha(alpha)
            solution = self.resolvent.solve(sources)
        reachable = (lambda: self.reachable) if is_whole else None
        spread, resolved = self.resolvent.resolve(solution, sources, reachable)
        del sources
        weights = self._class_weights[classes] = self._to_unit_mean(spread, classes)
        bound = solution.status.error_bound
        status = replace(solution.status, error_bound=bound and bound * float(weights.max()))
        mass = spread * backend.upload(weights)
        scores = solution.values * backend.upload(weights)
        scores *= self.resolvent.transition.roots[:, None]
        return Columns(scores, mass, resolved, status)

    def _to_unit_mean(self, spread: Array, classes: slice) -> np.ndarray:
        """As a density, a class does not gain by having more labels."""
        totals = to_host(self.backend.xp.ones(len(self.graph)) @ spread)
        return self.prior_weights[classes] * len(self.graph) / np.where(totals > 0, totals, np.inf)

    def _longer_walk(self, solution: Solution) -> float | None:
        """A larger alpha, if many rows that could be reached got hardly any mass.

        On a thin shape a short walk gets nowhere, so the nearest label wins even across a narrow
        neck. A long one evens out the classes' sizes, so it is no use if they are known to differ.
        """
        n, counts, length = len(self.graph), self.seeds.counts, 1 / (1 - self.resolvent.alpha)
        affordable = (_WORK / (n * (len(counts) + 8))) ** 2  # a product costs 8 columns to start
        longer = min(_STRETCH * length, affordable)
        is_even = self.shares.max() <= 2 * self.shares.min()
        if self.problem.alpha or not self.converges or not is_even or longer <= length:
            return None
        weights = self._to_unit_mean(solution.values, slice(None)) / self.prior_weights
        mass = solution.values @ self.backend.upload(weights * counts / counts.sum())
        enough = int((mass >= _FAINT).sum()) / (1 - _MOST_FAINT)
        # Finding the reachable rows is a search on the host, so it comes last.
        return 1 - 1 / longer if enough < n and enough < self.reachable.sum() else None

    def influence(self, row: int) -> np.ndarray:
        arriving = self.resolvent.inverse_row(row) * self.resolvent.transition.roots[row]
        arriving = to_host(arriving[self.backend.upload(self.source_rows)])
        return arriving * self._strengths * self._class_weights[self.seeds.codes]


def walk_length(rows: int, labels: int) -> float:
    """The mean number of steps, 1 / (1 - alpha): about as far as the labels lie apart.

    In more than two dimensions that grows more slowly than the number of rows to a label.
    """
    return max(min(rows / labels / 3, 4 * (rows / labels) ** 0.5), _SHORTEST_WALK)
