"""Smoothing: a short diffusion of every row's probabilities, sum of (alpha T)^i P."""

from functools import partial

import numpy as np

from gbssl.backends import Array
from gbssl.methods.auto.models.base import Scores
from gbssl.methods.auto.sparse_diffusion import pruned_series
from gbssl.methods.auto.task import Task
from gbssl.solvers import Transition

_LEAST_ROOT = 1e-6  # of the largest root of a degree, for the symmetric form to suit float32


def scores(task: Task, proba: Array) -> Scores:
    settings, edges, candidates = task.settings, task.graph.edges, task.candidates
    sources, walk = task.clamp(proba), (settings.smoothing_alpha, settings.smoothing_steps)
    if candidates.codes is None:
        mass = edges.transition.run(series, sources, *walk)
    else:
        spread = pruned_series(edges, candidates.matrix(sources), *walk, settings.pruning)
        mass = candidates.pick_sparse(spread) + sources
    mass += np.float32(1e-37)
    return Scores(edges.backend.xp.log(mass, out=mass))


def series(transition: Transition, sources: Array, alpha: float, steps: int) -> Array:
    """The sum, up to a factor in each row."""
    return transition.grouped(partial(_series, alpha, steps), sources)


def _series(alpha: float, steps: int, transition: Transition, sources: Array) -> Array:
    roots = transition.roots / transition.roots.max()
    if float(roots.min()) > _LEAST_ROOT:  # the solve's float32 product with S is faster
        step = transition.symmetric_step(np.float32)
        sources = sources * roots.astype(np.float32)[:, None]
    else:
        step, sources = transition.step, sources.astype(np.float64)
    values, spare = step(sources, alpha, sources), None
    for _ in range(steps - 1):
        values, spare = step(values, alpha, sources, spare), values
    return values.astype(np.float32, copy=False)
