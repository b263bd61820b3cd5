"""Ways to solve (I - alpha P) F = Y. They know nothing of labels."""

from gbssl.solvers.dispatch import SOLVERS, SolverOptions, prepare_solver
from gbssl.solvers.neumann import neumann_bound
from gbssl.solvers.system import Solution, Solver, Status, System
from gbssl.solvers.transition import LocalTransition, Transition

__all__ = [
    "SOLVERS",
    "LocalTransition",
    "Solution",
    "Solver",
    "SolverOptions",
    "Status",
    "System",
    "Transition",
    "neumann_bound",
    "prepare_solver",
]
