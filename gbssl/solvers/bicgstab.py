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
    rho = dots(shadow, residual)
    while True:
        image = step(direction, -system.alpha, direction)
        length = safe_ratio(rho, dots(shadow, image), xp)
        add_scaled(solution, length, direction, out=solution)
        add_scaled(residual, -length, image, out=residual)
        second_image = step(residual, -system.alpha, residual)
        omega = safe_ratio(dots(second_image, residual), dots(second_image, second_image), xp)
        add_scaled(solution, omega, residual, out=solution)
        add_scaled(residual, -omega, second_image, out=residual)
        if monitor.is_done(solution, dots(residual, residual)):
            break
        rho, previous = dots(shadow, residual), rho
        beta = safe_ratio(rho, previous, xp) * safe_ratio(length, omega, xp)
        add_scaled(direction, -omega, image, out=direction)
        add_scaled(residual, beta, direction, out=direction)
    return solution * unit
