"""Conjugate gradients on the symmetric form, all columns in one product."""

from typing import Any

from gbssl.backends import Array
from gbssl.solvers.monitor import Monitor
from gbssl.solvers.system import System, safe_ratio


def conjugate_gradients(system: System, sources: Array, monitor: Monitor, *, dtype: Any) -> Array:
    walk, backend = system.walk, system.walk.backend
    xp, step = backend.xp, walk.symmetric_step(dtype)
    residual = sources * walk.roots[:, None]
    unit = float(backend.column_peaks(residual).max()) or 1.0
    residual = (residual / unit).astype(dtype, copy=False)

    monitor.start(residual)
    solution, direction = xp.zeros_like(residual), residual.copy()
    squares = backend.column_dots(residual, residual)
    while True:
        image = step(direction, -system.alpha, direction)
        length = safe_ratio(squares, backend.column_dots(direction, image), xp)
        backend.add_scaled(solution, length, direction, out=solution)
        backend.add_scaled(residual, -length, image, out=residual)
        squares, previous = backend.column_dots(residual, residual), squares
        if monitor.is_done(solution, squares):
            break
        backend.add_scaled(residual, safe_ratio(squares, previous, xp), direction, out=direction)
    return solution * (unit / walk.roots)[:, None]
