"""Ways to solve (I - alpha P) F = Y. They know nothing of labels."""

from gbssl.solvers.choice import SOLVERS, SolverOptions, prepare_solver
from gbssl.solvers.neumann import neumann_bound
from gbssl.solvers.system import Solution, Status, System
from gbssl.solvers.walk import Walk

__all__ = [
    "SOLVERS",
    "Solution",
    "SolverOptions",
    "Status",
    "System",
    "Walk",
    "neumann_bound",
    "prepare_solver",
]
