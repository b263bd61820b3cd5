"""The Neumann series, G = sum of (alpha T)^i B."""

import math

from gbssl._support import Progress, check_count, check_positive
from gbssl.backends import Array
from gbssl.solvers.monitor import Monitor
from gbssl.solvers.system import System


def truncated_series(system: System, sources: Array, terms: int) -> Array:
    """The powers 0 to `terms`, by Horner's rule, so that no power of T is ever formed."""
    values = sources
    with Progress("Solving", terms) as progress:
        for term in range(terms):
            values = system.transition.step(values, system.alpha, sources)
            progress.show(term + 1)
    return values


def converged_series(system: System, sources: Array, monitor: Monitor) -> Array:
    """Slow, but it shrinks the largest error on any graph. The next term is the residual."""
    backend = system.transition.backend
    monitor.start(sources)
    values, term = sources.copy(), sources
    while True:
        term = system.transition.step(term, system.alpha)
        values += term
        if monitor.is_done(values, backend.column_dots(term, term)):
            break
    return values


def neumann_bound(n: int, terms: int, alpha: float = 0.99) -> float:
    """The paper's Theorem 3: how far the series up to power `terms` can be from the inverse.

    The bound, alpha^(terms + 1) sqrt(n) / (1 - alpha), is in the Frobenius norm and holds for any
    graph of `n` rows. It is far looser than a result's own `report.error_bound`.

    Examples
    --------
    >>> round(neumann_bound(5620, terms=2))
    7274
    """
    alpha = check_positive("alpha", alpha, below=1)
    power = check_count("terms", terms, least=0) + 1
    return alpha**power * math.sqrt(check_count("n", n)) / (1 - alpha)
