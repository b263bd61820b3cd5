"""Convergence and the spectrum."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from gbssl.backends import to_host
from gbssl.plot.canvas import new_axes
from gbssl.result import Result


def convergence(*results: Result, ax: Any = None) -> Any:
    """The relative residual at each iteration, with a line for each result.

    Examples
    --------
    >>> from gbssl import propagate
    >>> result = propagate(np.arange(9.0)[:, None], [0, *[-1] * 7, 1], method="lgc", solver="cg")
    >>> figure = convergence(result)
    """
    if not results:
        raise ValueError("Give at least one result.")
    for report in (reports := [result.report for result in results]):
        if not report.history:
            raise ValueError(f"The solver {report.solver!r} left no iterations to draw.")
    ax = new_axes(ax)
    for report in reports:
        steps, residuals = zip(*report.history, strict=True)
        marker = "o" if len(steps) < 30 else None
        ax.semilogy(
            steps, residuals, marker=marker, ms=4, label=f"{report.method}, {report.solver}"
        )
    ax.set(xlabel="iteration", ylabel="relative residual")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.grid(alpha=0.25)
    ax.legend(frameon=False)
    return ax.figure


def spectrum(model: Any, *, ax: Any = None) -> Any:
    """The singular values of what `svd`, `pca` or `lsi` returned, or any (k,) values.

    Examples
    --------
    >>> from gbssl import svd
    >>> figure = spectrum(svd(np.diag([4.0, 2.0, 1.0]), 2))
    """
    values = to_host(getattr(model, "singular_values", getattr(model, "s", model)))
    if values.ndim != 1:
        raise ValueError("spectrum needs what svd, pca or lsi returned, or a vector of values.")
    ax = new_axes(ax)
    ax.plot(np.arange(len(values)) + 1, values, marker="o" if len(values) <= 60 else None, ms=4)
    ax.set(xlabel="component", ylabel="singular value", ylim=(0, None))
    if (energy := getattr(model, "energy", None)) is not None:
        ax.set_title(f"Together they keep {energy:.1%} of the energy", loc="left")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.grid(alpha=0.25)
    return ax.figure
