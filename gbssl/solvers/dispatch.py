"""From the user's options to a solver."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gbssl._support import check_choice, check_count, check_positive, refuse_options
from gbssl.backends import Array, backend_of
from gbssl.solvers import low_rank, takahashi
from gbssl.solvers.bicgstab import bicgstab
from gbssl.solvers.block_cg import block_conjugate_gradients
from gbssl.solvers.cg import conjugate_gradients
from gbssl.solvers.direct import direct, direct_if_cheap
from gbssl.solvers.neumann import converged_series, truncated_series
from gbssl.solvers.refine import Corrector, solution_of, solve_converged
from gbssl.solvers.system import Solution, Solver, Status, System

SOLVERS = "auto", "neumann", "cg", "direct", "svd", "nystrom", "takahashi"
DEFAULT_TOL = 1e-4
_FLOAT32_CONDITION = 5000  # beyond this condition number, float32 iterations gain too little
_MOST_ITERATIONS = 1500  # iterations before a factorization is considered
_MOST_TERMS = 200_000


@dataclass(frozen=True)
class SolverOptions:
    name: str = "auto"
    tol: float = DEFAULT_TOL
    terms: int | None = None
    rank: int | None = None
    columns: int | None = None
    seed: int = 0

    @classmethod
    def checked(
        cls,
        name: str,
        tol: float | None,
        terms: int | None,
        rank: int | None,
        columns: int | None,
        seed: int,
    ) -> SolverOptions:
        check_choice("solver", name, SOLVERS)
        name = "neumann" if name == "auto" and terms is not None else name
        counts = {"terms": terms, "rank": rank, "columns": columns}
        takes = {"neumann": ["terms"], "svd": ["rank"], "nystrom": ["rank", "columns"]}
        for option, value in counts.items():
            if option not in takes.get(name, []):
                refuse_options(f"to solver={name!r}", **{option: value})
            elif value is not None:
                check_count(option, value, least=0 if option == "terms" else 1)
        options = cls(name, DEFAULT_TOL, terms, rank, columns, seed)
        if not options.converges:
            refuse_options("to a solver that does not run until it converges", tol=tol)
        return options if tol is None else replace(options, tol=check_positive("tol", tol, below=1))

    @property
    def converges(self) -> bool:
        """False for the approximations, whose answer is whatever their formula gives."""
        return self.terms is None and self.name in ("auto", "neumann", "cg", "direct")


def prepare_solver(system: System, options: SolverOptions) -> Solver:
    """Do what depends on the system alone, and return a function of the sources."""
    return system.transition.solver(_prepare, system, options)


def _prepare(system: System, options: SolverOptions) -> Solver:
    if options.name in ("cg", "svd", "nystrom") and not system.transition.symmetric:
        raise ValueError(
            f"solver={options.name!r} needs a symmetric matrix, and LNP's is not. "
            'Use solver="auto", "neumann", "direct" or "takahashi".'
        )
    if options.converges:
        correctors_for = partial(_correctors, name=options.name)
        solve = partial(solve_converged, system, tol=options.tol, correctors_for=correctors_for)
        return partial(_at_unit_scale, solve)
    approximate = _approximation(system, options)

    def solve_roughly(sources: Array) -> Solution:
        values = approximate(sources)
        status = Status(options.name, options.terms or 0)
        return solution_of(values, system.check(values, sources), status, options.tol)

    return partial(_at_unit_scale, solve_roughly)


def _at_unit_scale(solve: Solver, sources: Array) -> Solution:
    """Rescale sources whose squares could leave float64's range."""
    unit = float(backend_of(sources).column_peaks(sources).max())
    if unit == 0 or 1e-20 < unit < 1e20:
        return solve(sources)
    values, row_errors, status = solve(sources / unit)
    status = replace(status, error_bound=status.error_bound and status.error_bound * unit)
    return Solution(values * unit, row_errors * unit, status)


def _approximation(system: System, options: SolverOptions) -> Callable[[Array], Array]:
    if options.terms is not None:
        return partial(truncated_series, system, terms=options.terms)
    if system.alpha == 1:
        raise ValueError(f"solver={options.name!r} serves only the methods that have an alpha.")
    if options.name == "takahashi":
        return takahashi.by_takahashi(system)
    if options.name == "svd":
        return low_rank.by_eigenpairs(system, options.rank, options.seed)
    return low_rank.by_nystrom(system, options.rank, options.columns, options.seed)


def _correctors(system: System, name: str) -> list[Corrector]:
    """Correctors from the fastest to the surest."""
    if name == "direct":
        return [Corrector("direct", direct)]
    damped = system.alpha < 1
    terms = min(math.ceil(40 * system.inverse_norm_bound), _MOST_TERMS) if damped else _MOST_TERMS
    series = Corrector("neumann", converged_series, terms)
    if name == "neumann":
        return [series]
    if not system.transition.symmetric:
        return [Corrector("bicgstab", bicgstab, _MOST_ITERATIONS), series]
    is_mild = damped and system.inverse_norm_bound <= _FLOAT32_CONDITION
    dtype, floor = (np.float32, 1e-8) if is_mild and system.suits_float32 else (np.float64, 1e-14)
    fast = [
        Corrector("cg", partial(solve, dtype=dtype), _MOST_ITERATIONS, floor)
        for solve in (block_conjugate_gradients, conjugate_gradients)
    ]
    limit = 4 * system.transition.size + _MOST_ITERATIONS
    thorough = Corrector("cg", partial(conjugate_gradients, dtype=np.float64), limit)
    if is_mild:
        return [*fast, thorough, series]
    if name == "cg":
        return [fast[0], thorough]
    factored = Corrector("direct", direct_if_cheap)
    return [*fast, factored, thorough] if system.factors is None else [factored, thorough]
