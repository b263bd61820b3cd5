"""Zhu's harmonic function: labels are clamped, and each other row is its neighbours' mean."""

import numpy as np

from gbssl.backends import to_host
from gbssl.methods.base import Columns, Method, Problem
from gbssl.methods.laplacian import Grounded
from gbssl.methods.resolvent import unit_column


class Harmonic(Method):
    name = "harmonic"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        free = self.reachable.copy()
        free[self.labels.rows] = False
        self._grounded = Grounded(self.graph, free, problem.solver)

    def solve(self, classes: slice) -> Columns:
        xp = self.backend.xp
        clamped = self.on_labelled_rows(self.backend.upload(self.labels.one_hot(classes)))
        solution = self._grounded.solve(self._grounded.transition.step(clamped))
        scores = solution.values + clamped
        mass = xp.maximum(scores, 0)
        resolved = self.backend.row_peaks(mass) > 0
        if self.problem.solver.converges:
            scores = xp.minimum(mass, 1)
            if self.is_whole(classes):  # an exact row sums to 1
                resolved = xp.abs(mass.sum(axis=1) - 1) < 0.05
        return Columns(scores, mass, resolved, solution.status)

    def influence(self, row: int) -> np.ndarray:
        transition = self._grounded.transition
        unit = unit_column(transition, row)
        # The chance that a walk from the row ends at each label.
        arrivals = (
            transition.step(self._grounded.potential(unit)) * transition.degrees[:, None] + unit
        )
        return to_host(arrivals[self.labelled, 0])
