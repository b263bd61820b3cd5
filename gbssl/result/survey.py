"""How much label mass each row gets, whatever method labelled it."""

from functools import cached_property

import numpy as np

from gbssl.backends import Array, spans
from gbssl.methods import BATCH_SCORES, Method, Resolvent
from gbssl.solvers import SolverOptions


class Survey:
    """One unit of mass spreads from each source, by walks of about `steps` steps."""

    def __init__(self, method: Method, tol: float, steps: float | None = None) -> None:
        self.method, self.backend, self.size = method, method.backend, len(method.graph)
        if steps is None:  # about as far as the labels lie apart
            steps = min(max(self.size / len(method.seeds.rows) / 3, 10), 200)
        alpha = 1 - 1 / steps
        self._resolvent = Resolvent(method.graph, alpha, SolverOptions(tol=tol))
        degrees = self._resolvent.transition.degrees
        self.degrees = degrees / degrees.mean()
        self._unit = (1 - alpha) * self.size

    def spread(self, rows: np.ndarray, groups: np.ndarray, at: Array | slice) -> Array:
        """The density at the rows `at` of the mass from each numbered group of `rows`.

        A unit that has mixed evenly through the graph has a density of 1.
        """
        backend, xp, parts = self.backend, self.backend.xp, []
        for batch in spans(int(groups.max()) + 1, min(max(BATCH_SCORES // self.size, 1), 64)):
            inside = (groups >= batch.start) & (groups < batch.stop)
            places = backend.upload(rows[inside])
            sources = xp.zeros((self.size, batch.stop - batch.start))
            sources[places, backend.upload(groups[inside] - batch.start)] = 1 / self.degrees[places]
            parts.append(self._resolvent.solve(sources).values[at] * self._unit)
        return xp.concatenate(parts, axis=1)

    @cached_property
    def mass(self) -> Array:
        """The density of the mass from all labels together."""
        rows = self.method.seeds.rows
        return self.spread(rows, np.zeros_like(rows), slice(None))[:, 0]
