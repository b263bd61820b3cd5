"""BiCGSTAB for walks that are not symmetric, all columns in one product."""

import numpy as np

from gbssl.backends import Array
from gbssl.solvers.monitor import Monitor
from gbssl.solvers.system import System, safe_ratio


def bicgstab(system: System, sources: Array, monitor: Monitor) -> Array:
    backend, step = system.transition.backend, system.transition.step
    xp, dots, add_scaled = backend.xp, backend.column_dots, backend.add_scaled
    unit = float(backend.column_peaks(sources).max()) or 1.0
    residual = sources / unit
    # The usual shadow is the first residual, but one as sparse as a few labels breaks down.
    shadow = residual + backend.upload(np.random.default_rng(0).random((len(residual), 1))) / 10

    monitor.start(residual)
    solution, direction = xp.zeros_like(residual), residual.copy()
    overlap = dots(shadow, residual)
    while True:
        image = step(direction, -system.alpha, direction)
        length = safe_ratio(overlap, dots(shadow, image), xp)
        add_scaled(solution, length, direction, out=solution)
        add_scaled(residual, -length, image, out=residual)
        echo = step(residual, -system.alpha, residual)
        smoothing = safe_ratio(dots(echo, residual), dots(echo, echo), xp)
        add_scaled(solution, smoothing, residual, out=solution)
        add_scaled(residual, -smoothing, echo, out=residual)
        if monitor.is_done(solution, dots(residual, residual)):
            break
        overlap, previous = dots(shadow, residual), overlap
        carried = safe_ratio(overlap, previous, xp) * safe_ratio(length, smoothing, xp)
        add_scaled(direction, -smoothing, image, out=direction)
        add_scaled(residual, carried, direction, out=direction)
    return solution * unit
