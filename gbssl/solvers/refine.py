"""Iterative refinement: fast, rough corrections, judged by the true residual in float64."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gbssl._support import Progress
from gbssl.backends import Array
from gbssl.solvers.monitor import Goal, Monitor
from gbssl.solvers.system import Check, Solution, Status, System

_MOST_ROUNDS = 8


class Corrector(NamedTuple):
    """One way to solve the system roughly."""

    name: str
    solve: Callable[[System, Array, Monitor], Array | None]
    """Returns None where it does not apply."""
    limit: int = 1
    """The most iterations that it gets."""
    floor: float = 1e-14
    """The smallest relative residual that is worth asking it for."""


def solve_converged(
    system: System,
    sources: Array,
    tol: float,
    correctors_for: Callable[[System], Sequence[Corrector]],
) -> Solution:
    """Refine until the relative error is proved to be at most `tol`, or no corrector helps."""
    if system.inverse_norm_bound == math.inf:
        _bound_walk_lengths(system, correctors_for(system))
    refine = partial(_refine, system, sources, correctors_for(system))
    if system.inverse_norm_bound == math.inf:  # nothing can be proved, so minimise the residual
        return solution_of(*refine(Goal(1e-13), lambda check: (_peak(check), 1e-13)), tol)
    goal = Goal(0, 0.85 * tol / system.inverse_norm_bound / system.degree_imbalance)
    return solution_of(*refine(goal, lambda check: (check.total_error, tol * check.size)), tol)


def solution_of(values: Array, check: Check, status: Status, tol: float) -> Solution:
    bound = check.entry_error if math.isfinite(check.entry_error) else None
    converged = check.total_error <= tol * check.size
    status = Status(status.solver, status.iterations, converged, bound, status.history)
    return Solution(values, check.row_errors, status)


def _peak(check: Check) -> float:
    return float(abs(check.residual).max())


def _bound_walk_lengths(system: System, correctors: Sequence[Corrector]) -> None:
    """If (I - T) t is within r < 1 of all ones, no walk outlasts t / (1 - r) on average."""
    ones = system.transition.backend.xp.ones((system.transition.size, 1))
    goal = Goal(0.03 / math.sqrt(system.transition.size))
    times, check, _ = _refine(system, ones, correctors, goal, lambda check: (_peak(check), 0.25))
    slack = _peak(check) + 3 * system.transition.rounding * float(abs(times).max())
    if slack < 0.9:
        system.walk_lengths = times[:, 0] / (1 - slack)


def _refine(
    system: System,
    sources: Array,
    correctors: Sequence[Corrector],
    goal: Goal,
    judge: Callable[[Check], tuple[float, float]],
) -> tuple[Array, Check, Status]:
    """Use each corrector for as long as it helps. `judge` gives an error, and the most allowed.

    Progress is measured by the error alone, since a wild trial inflates what it is allowed.
    """
    values, check, error, allowed = None, None, math.inf, 0.0
    names: dict[str, None] = {}
    history = [(0, 1.0)]
    with Progress("Solving") as progress, np.errstate(all="ignore"):
        for corrector in correctors:
            for _ in range(_MOST_ROUNDS):
                if check and (error <= allowed or check.is_rounding):
                    break
                attainable = goal._replace(of_sources=max(goal.of_sources, corrector.floor))
                monitor = Monitor(attainable, corrector.limit, history, progress)
                trial = corrector.solve(system, check.residual if check else sources, monitor)
                if trial is None:
                    break
                if values is not None:
                    trial += values
                trial_check, before = system.check(trial, sources), error
                after, room = judge(trial_check)
                if after < before:
                    values, check, error, allowed = trial, trial_check, after, room
                    names[corrector.name] = None
                    goal = Goal(0.4 * allowed / max(error, allowed))
                if monitor.ran_out or not after < before / 2:
                    break
    if values is None or check is None:
        values = system.transition.backend.xp.zeros_like(sources)
        check, names = system.check(values, sources), {correctors[0].name: None}
    return values, check, Status("+".join(names), history[-1][0], history=tuple(history))
