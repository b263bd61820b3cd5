"""The linear system behind every method, and what its residual proves about an answer."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gbssl.backends import Array, to_host
from gbssl.solvers.transition import Transition


@dataclass(frozen=True)
class Status:
    solver: str
    iterations: int = 0
    converged: bool = True
    error_bound: float | None = 0.0
    history: tuple[tuple[int, float], ...] = ()
    """Iterations, and the relative residual after each."""
    largest_score: float = 0.0
    """The scale against which to read the bound."""

    def __add__(self, other: Status) -> Status:
        """The status of two solves together."""
        bounds = self.error_bound, other.error_bound
        return Status(
            "+".join(dict.fromkeys(f"{self.solver}+{other.solver}".split("+"))),
            self.iterations + other.iterations,
            self.converged and other.converged,
            None if bounds[0] is None or bounds[1] is None else max(bounds[0], bounds[1]),
            self.history or other.history,
            max(self.largest_score, other.largest_score),
        )


class Solution(NamedTuple):
    values: Array
    """G, of shape (n, b), in float64."""
    row_errors: Array
    """A bound on the error of each row of G."""
    status: Status


Solver = Callable[[Array], Solution]
"""From sources B to the solution G."""


class Check(NamedTuple):
    """What the residual of some G proves."""

    residual: Array
    row_errors: Array
    entry_error: float
    """A bound on the error of every score."""
    total_error: float
    """A bound on the scores' error in the Frobenius norm."""
    size: float = 1.0
    """The scores' own norm."""
    is_rounding: bool = False
    """Whether the residual is too small for any further step to prove more."""


@dataclass
class System:
    """(I - alpha T) G = B, with scores F = G, or F = D^1/2 G if `rooted`.

    The rooted form is LGC's (I - alpha S) F = D^1/2 B. With alpha = 1 every walk must end.
    """

    transition: Transition
    alpha: float
    rooted: bool = False
    walk_lengths: Array | float = math.inf
    """Bounds on the row sums of the inverse: how many steps a walk from each row lasts."""
    factors: Any = field(default=None, repr=False)
    """A factorization, once a solver has made one."""

    def __post_init__(self) -> None:
        if self.alpha < 1:
            self.walk_lengths = 1 / (1 - self.alpha)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "factors": None}

    @property
    def inverse_norm_bound(self) -> float:
        """A bound on the inverse in the maximum norm, and on its symmetric form in the 2-norm."""
        return float(lengths if isinstance(lengths := self.walk_lengths, float) else lengths.max())

    @property
    def degree_imbalance(self) -> float:
        """About how much of the symmetric form's accuracy is lost in rows of low degree."""
        if self.rooted or not self.transition.symmetric:
            return 1.0
        return min(float(self.transition.roots.mean() / self.transition.roots.min()), 30.0)

    @property
    def suits_float32(self) -> bool:
        """False if float32's rounding of a hub's long sum could outweigh the damping."""
        coarser = float(np.finfo(np.float32).eps) / float(np.finfo(np.float64).eps)
        return self.transition.rounding * coarser * self.inverse_norm_bound < 2

    def residual(self, values: Array, sources: Array) -> Array:
        residual = self.transition.step(values, self.alpha, sources)
        residual -= values
        return residual

    def check(self, values: Array, sources: Array) -> Check:
        """Bound the error of `values`, counting the rounding of the residual itself.

        The inverse has no negative entry, so an error is at most the row's walk length times the
        largest residual. For a symmetric graph the 2-norm gives a second bound.
        """
        transition, backend = self.transition, self.transition.backend
        bound = self.inverse_norm_bound
        xp, residual = backend.xp, self.residual(values, sources)
        if bound == math.inf:
            return Check(residual, xp.full(transition.size, math.inf), math.inf, math.inf)
        rounding = 3 * transition.rounding
        peaks, noise = backend.column_peaks(residual), rounding * backend.column_peaks(values)
        squares = backend.row_dots(values, values)
        scale = transition.roots if self.rooted else xp.ones(transition.size)
        row_errors = self.walk_lengths * (peaks + noise).max() * xp.ones(transition.size)
        total = _length(scale * self.walk_lengths, xp) * _length(peaks + noise, xp)
        if transition.symmetric:
            norm = xp.sqrt((transition.degrees * backend.row_dots(residual, residual)).sum())
            norm = bound * (norm + rounding * xp.sqrt((transition.degrees * squares).sum()))
            row_errors = xp.minimum(row_errors, norm / transition.roots)
            total = xp.minimum(total, norm * (scale / transition.roots).max())
        size = xp.sqrt((scale * scale * squares).sum())
        figures = [(scale * row_errors).max(), total, size, peaks.max() - noise.max() / 8]
        entry, total, size, excess = to_host(xp.stack(figures)).tolist()
        return Check(residual, row_errors, entry, total, max(size, 1e-300), excess <= 0)


def _length(vector: Array, xp: Any) -> Array:
    return xp.sqrt((vector * vector).sum())


def safe_ratio(top: Array, bottom: Array, xp: Any) -> Array:
    """`top / bottom`, and zero for a column that has already converged."""
    usable = xp.abs(bottom) > np.finfo(bottom.dtype).tiny * 1e6
    return top / xp.where(usable, bottom, math.inf)
