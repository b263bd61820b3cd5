"""The graph Laplacian with some rows held fixed, which harmonic and Poisson learning share."""

import numpy as np

from gbssl.backends import Array
from gbssl.graph import Graph
from gbssl.solvers import Solution, SolverOptions, Status, System, prepare_solver


class Grounded:
    """(I - T) G = B on the `free` rows, with G = 0 on the others."""

    def __init__(self, graph: Graph, free: np.ndarray, options: SolverOptions) -> None:
        self.transition, self.options = graph.edges.transition, options
        self.free = graph.backend.upload(np.flatnonzero(free))
        self._system = System(self.transition.within(self.free), 1.0) if free.any() else None

    def solve(self, sources: Array, options: SolverOptions | None = None) -> Solution:
        xp, options = self.transition.backend.xp, options or self.options
        values, errors = xp.zeros_like(sources), xp.zeros(self.transition.size)
        if self._system is None:
            return Solution(values, errors, Status(options.name))
        solution = prepare_solver(self._system, options)(sources[self.free])
        values[self.free], errors[self.free] = solution.values, solution.row_errors
        return Solution(values, errors, solution.status)

    def potential(self, charges: Array) -> Array:
        """The (n, 1) solution of L g = `charges`, to many digits."""
        options = SolverOptions(tol=1e-8) if self.options.converges else self.options
        return self.solve(charges / self.transition.degrees[:, None], options).values
