"""Damped diffusion over a whole graph, accurate even where very little arrives."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gbssl.backends import Array
from gbssl.graph import Graph
from gbssl.solvers import Solution, SolverOptions, System, Transition, prepare_solver

# Real errors are a tenth of their bounds, or less.
_CLEAR = 4  # a score this many times its bound can be trusted
_ANCHOR = 12  # and this many times, can be the boundary of a follow-up solve
_FOLLOW_UPS = 16
_FINE = SolverOptions(tol=1e-7)


class Resolvent:
    """G = (I - alpha T)^-1 B, for sources B that are not negative."""

    def __init__(
        self, graph: Graph, alpha: float, options: SolverOptions, rooted: bool = False
    ) -> None:
        self.graph, self.alpha, self.options = graph, alpha, options
        self.transition = graph.edges.transition
        self.system = System(self.transition, alpha, rooted)

    def _solver(self) -> Callable[[Array], Solution]:
        """A graph keeps its latest factors or eigenvectors for the next round of labels."""
        if self.options.name in ("auto", "cg", "neumann"):
            return prepare_solver(self.system, self.options)
        latest: dict[object, Callable[[Array], Solution]] = self.graph.prepared("solver", dict)
        key = self.alpha, self.system.rooted, self.options
        if (solve := latest.get(key)) is None:
            latest.clear()
            solve = latest[key] = prepare_solver(replace(self.system), self.options)
        return solve

    def solve(self, sources: Array) -> Solution:
        solution = self._solver()(sources)
        if self.options.converges:  # the exact answer has no negative entry
            self.transition.backend.xp.maximum(solution.values, 0, out=solution.values)
        return solution

    def resolve(
        self, solution: Solution, sources: Array, reachable: Callable[[], np.ndarray] | None
    ) -> tuple[Array, Array]:
        """G with its faint rows solved again, and a mask of the rows that can be trusted.

        Far from every label, values fall below the error of the solve. Solving for those rows
        alone, with the others as their boundary, resolves several more orders of magnitude each
        time. `reachable` gives the rows with a path to a source; None skips the follow-up.
        """
        backend, xp = self.transition.backend, self.transition.backend.xp
        values, errors = solution.values, solution.row_errors
        if not self.options.converges:
            values = xp.maximum(values, 0)
            if self.options.name not in ("svd", "nystrom"):
                return values, backend.row_peaks(values) > 0
            # Eigenvectors leak rounding error into rows that no label reaches.
            resolved = backend.row_peaks(values) * self.transition.roots
            resolved = resolved > 1e-12 * resolved.max()
            return values, resolved & backend.upload(reachable()) if reachable else resolved
        peaks = backend.row_peaks(values)
        resolved = peaks > _CLEAR * errors
        if reachable is None or bool(resolved.all()):
            return values, resolved
        connected = backend.upload(reachable())
        if bool((resolved | ~connected).all()):
            return values, resolved
        values, transition = values.copy(), self.transition
        rows, faint = xp.arange(transition.size), connected & (peaks <= _ANCHOR * errors)
        current = values
        for depth in range(_FOLLOW_UPS):
            inside = xp.flatnonzero(faint)
            boundary, current = current * ~faint[:, None], current[inside]
            sources = self.alpha * transition.step_from(inside, boundary) + sources[inside]
            transition, rows = transition.within(inside), rows[inside]
            if float(sources.max()) < 1e-280:
                break
            # Most faint rows are only a little too faint, so the first correction is a rough one.
            system, options = (
                System(transition, self.alpha),
                SolverOptions(tol=1e-6 if depth else 0.01),
            )
            update, errors, _ = prepare_solver(system, options)(system.residual(current, sources))
            errors = errors + 3 * transition.rounding * system.inverse_norm_bound * current.max()
            current = xp.maximum(current + update, 0)
            peaks = backend.row_peaks(current)
            clear, faint = peaks > _CLEAR * errors, peaks <= _ANCHOR * errors
            values[rows[clear]], resolved[rows[clear]] = current[clear], True
            pace = 1 - float(faint.mean())
            if bool(clear.all()) or pace == 0 or (depth and pace * _FOLLOW_UPS < 1):
                break
        return values, resolved

    def inverse_row(self, row: int) -> Array:
        """One row of (I - alpha T)^-1, or of the approximation that the solver stands for."""
        if not self.transition.symmetric:
            return self.transition.run(_directed_inverse_row, self.alpha, row, self.options)
        fine = Resolvent(self.graph, self.alpha, _FINE) if self.options.converges else self
        unit = unit_column(self.transition, row)
        solution = fine.solve(unit)
        column = solution.values
        if self.options.converges:
            column, _ = fine.resolve(solution, unit, lambda: self.graph.reaching(np.array([row])))
        return (
            column[:, 0] * self.transition.degrees / self.transition.degrees[row]
        )  # a walk is reversible


def unit_column(transition: Transition, row: int) -> Array:
    unit = transition.backend.xp.zeros((transition.size, 1))
    unit[row] = 1
    return unit


def _directed_inverse_row(
    transition: Transition, alpha: float, row: int, options: SolverOptions
) -> Array:
    """The series on the transpose. No term is negative, so tiny entries keep their digits."""
    if not options.converges and options.terms is None:
        raise ValueError(f"solver={options.name!r} cannot explain LNP's rows; use the default.")
    step = transition.backend.product(transition.local().matrix.T.tocsr())
    terms = math.ceil(math.log(1e-9) / math.log(alpha)) if options.terms is None else options.terms
    values = unit = unit_column(transition, row)
    for _ in range(terms):
        values = step(values, alpha, unit)
    return values[:, 0]
