"""When an iteration should stop."""

import math
from typing import NamedTuple

from gbssl._support import Progress
from gbssl.backends import Array, backend_of, to_host

_MEASURE_EVERY = 8  # the solution's norm settles early


class Goal(NamedTuple):
    """Stop when |residual| <= of_sources * |sources| + of_solution * |solution|."""

    of_sources: float
    of_solution: float = 0.0


class Monitor:
    """Follows one run of an iteration, reading scalars back only every few steps.

    It extends `history`, pairs of an iteration and the relative residual, from its last entry.
    """

    def __init__(
        self, goal: Goal, limit: int, history: list[tuple[int, float]], progress: Progress
    ) -> None:
        self._goal, self._limit, self._history, self._progress = goal, limit, history, progress
        self._before, self._level = history[-1]
        self._iterations = 0

    @property
    def ran_out(self) -> bool:
        return self._iterations >= self._limit

    def start(self, sources: Array) -> None:
        self._backend = backend_of(sources)
        self._start = self._size = math.sqrt(float(self._square(sources))) or 1.0

    def _square(self, block: Array) -> Array:
        return self._backend.column_dots(block, block).sum()

    def is_done(self, solution: Array, residual_squares: Array, products: int = 1) -> bool:
        """Count an iteration for each product, given the residual's squared column norms."""
        self._iterations += products
        if self._iterations % self._backend.check_every:
            return False
        if self._goal.of_solution and self._iterations % _MEASURE_EVERY == 0:
            both = self._backend.xp.stack([self._square(solution), residual_squares.sum()])
            self._size, norm = map(math.sqrt, to_host(both).tolist())
        else:
            norm = math.sqrt(float(residual_squares.sum()))
        self._history.append((self._before + self._iterations, self._level * norm / self._start))
        self._progress.show(self._before + self._iterations)
        enough = self._goal.of_sources * self._start + self._goal.of_solution * self._size
        return self.ran_out or not enough < norm < 1e12 * self._start  # NaN or blow-up ends it too
