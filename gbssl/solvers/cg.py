"""Conjugate gradients on the symmetric form, all columns in one product."""

from collections.abc import Callable
from functools import partial
from typing import Any

from gbssl.backends import Array
from gbssl.solvers.monitor import Monitor
from gbssl.solvers.system import System, safe_ratio
from gbssl.solvers.transition import Transition


def conjugate_gradients(system: System, sources: Array, monitor: Monitor, *, dtype: Any) -> Array:
    return system.transition.grouped(partial(_iterate, system.alpha, monitor, dtype), sources)


def _iterate(
    alpha: float, monitor: Monitor, dtype: Any, transition: Transition, sources: Array
) -> Array:
    backend = transition.backend
    xp, step = backend.xp, transition.symmetric_step(dtype)
    residual, restore = symmetric_sources(transition, sources, dtype)
    monitor.start(residual)
    solution, direction = xp.zeros_like(residual), residual.copy()
    squares = backend.column_dots(residual, residual)
    image = None
    while True:
        image = step(direction, -alpha, direction, spare=image)
        length = safe_ratio(squares, backend.column_dots(direction, image), xp)
        backend.add_scaled(solution, length, direction, out=solution)
        backend.add_scaled(residual, -length, image, out=residual)
        squares, previous = backend.column_dots(residual, residual), squares
        if monitor.is_done(solution, squares):
            break
        backend.add_scaled(residual, safe_ratio(squares, previous, xp), direction, out=direction)
    return restore(solution)


def symmetric_sources(transition: Transition, sources: Array, dtype: Any) -> tuple[Array, Callable]:
    """D^1/2 B, scaled to suit `dtype`, and the way back from that system's solution."""
    backend, xp = transition.backend, transition.backend.xp
    unit = float((xp.sqrt(backend.row_dots(sources, sources)) * transition.roots).max()) or 1.0
    rooted = xp.empty(sources.shape, dtype=dtype)
    xp.multiply(sources, (transition.roots / unit)[:, None], out=rooted)
    return rooted, lambda found: found * (unit / transition.roots)[:, None]
