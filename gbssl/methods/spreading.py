"""The paper's three methods, F = (I - alpha P)^-1 Y, which differ in P."""

from typing import ClassVar

import numpy as np

from gbssl.backends import to_host
from gbssl.methods.base import Columns, Method, Problem
from gbssl.methods.resolvent import Resolvent

PAPER_ALPHA = 0.99


class _Spreading(Method):
    options = ("alpha",)
    rooted: ClassVar[bool] = False

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        alpha = self.chosen["alpha"] = problem.alpha or PAPER_ALPHA
        self.resolvent = Resolvent(self.graph, alpha, problem.solver, self.rooted)
        roots = self.resolvent.transition.roots
        self._scale = roots if self.rooted else self.backend.xp.ones_like(roots)

    def solve(self, classes: slice) -> Columns:
        one_hot = self.backend.upload(self.labels.one_hot(classes))
        sources = self.on_labelled_rows(one_hot / self._scale[self.labelled][:, None])
        solution = self.resolvent.solve(sources)
        reachable = (lambda: self.reachable) if self.is_whole(classes) else None
        mass, resolved = self.resolvent.resolve(solution, sources, reachable)
        scores = solution.values * self._scale[:, None] if self.rooted else solution.values
        return Columns(scores, mass, resolved, solution.status)

    def influence(self, row: int) -> np.ndarray:
        shares = self.resolvent.inverse_row(row) * self._scale[row] / self._scale
        return to_host(shares[self.labelled])


class LGC(_Spreading):
    """Local and global consistency: P = D^-1/2 W D^-1/2."""

    name = "lgc"
    rooted = True


class GFHF(_Spreading):
    """Gaussian fields as the paper runs them, with labels that are not clamped: P = D^-1 W."""

    name = "gfhf"


class LNP(_Spreading):
    """Linear neighbourhood propagation: P holds the weights that rebuild each row."""

    name = "lnp"
