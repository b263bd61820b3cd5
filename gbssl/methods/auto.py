"""The default: diffusion with class mass normalisation."""

import numpy as np

from gbssl.backends import Array, to_host
from gbssl.methods.base import Columns, Method, Problem
from gbssl.methods.diffusion import Diffusion


class Auto(Method):
    name = "auto"
    options = "alpha", "prior"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        rate = len(self.labels.rows) / len(self.graph)
        alpha = self.chosen["alpha"] = problem.alpha or min(max(1 - 3 * rate, 0.85), 0.998)
        self.diffusion = Diffusion(self.graph, alpha, problem.solver)

    def _strengths(self) -> Array:
        """Each class spreads the same mass, shared among its labels."""
        counts = self.labels.counts
        weights = np.ones(len(counts)) if self.problem.prior is None else self.problem.prior**0.5
        each = self.backend.upload((weights / counts)[self.labels.codes])
        return each / self.diffusion.walk.degrees[self.labelled]

    def solve(self, classes: slice) -> Columns:
        one_hot = self.backend.upload(self.labels.one_hot(classes))
        sources = self.on_labelled_rows(one_hot * self._strengths()[:, None])
        solution = self.diffusion.solve(sources)
        reachable = (lambda: self.reachable) if self.is_whole(classes) else None
        evidence, settled = self.diffusion.settle(solution, sources, reachable)
        return Columns(solution.values, evidence, settled, solution.status)

    def influence(self, row: int) -> np.ndarray:
        return to_host(self.diffusion.inverse_row(row)[self.labelled] * self._strengths())
