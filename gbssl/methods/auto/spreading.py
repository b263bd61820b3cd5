"""The first stage: spread the labels over the graph, and settle each row's candidate classes."""

from dataclasses import replace
from functools import partial

import numpy as np

from gbssl.backends import HOST, Array, Sparse, backend_of, move
from gbssl.methods.auto.candidates import Candidates, best_columns
from gbssl.methods.auto.models import Predictor, ridge
from gbssl.methods.auto.sparse_diffusion import pruned_series
from gbssl.methods.auto.task import Task
from gbssl.methods.diffusion import Diffusion
from gbssl.methods.run import PRUNED, Outcome, follow_resolved, run_method
from gbssl.neighbors import Points
from gbssl.solvers import Status


def spread(method: Diffusion, task: Task) -> tuple[Task, Outcome]:
    """The task with its densities and support."""
    backend, settings, count = method.backend, task.settings, task.candidates.classes
    if count > settings.dense_classes and len(task.graph) * count > settings.dense_scores:
        return _spread_sparsely(method, task)
    outcome = run_method(method, ranked=0)
    mass: Array = outcome.mass
    evened = backend.upload(1 / method.prior_weights)
    densities = backend.xp.empty(mass.shape, dtype=np.float32)

    def fill(rows: slice) -> None:
        densities[rows] = _with_unit_peaks(mass[outcome.sources[rows]] * evened)

    backend.map(fill, backend.chunks(*mass.shape))
    support = mass @ (evened * backend.upload(task.counts / len(task.codes))).astype(mass.dtype)
    return replace(task, densities=densities, support=support), replace(outcome, mass=None)


def _with_unit_peaks(block: Array) -> Array:
    backend = backend_of(block)
    return block / backend.xp.maximum(backend.row_peaks(block), np.finfo(block.dtype).tiny)[:, None]


def _spread_sparsely(method: Diffusion, task: Task) -> tuple[Task, Outcome]:
    backend, xp, settings = method.backend, method.backend.xp, task.settings
    sources = backend.upload(HOST.with_data(method.sources, method.sources.data.astype(np.float32)))
    alpha = method.resolvent.alpha
    mass = pruned_series(task.graph.edges, sources, alpha, settings.sparse_steps, settings.pruning)
    totals = xp.ones(mass.shape[0], dtype=np.float32) @ mass
    mass.data *= (mass.shape[0] / xp.maximum(totals, 1e-30))[mass.indices]
    support = mass @ backend.upload(np.float32(task.counts / len(task.codes)))
    followed, unreached = follow_resolved(method, xp.diff(mass.indptr) > 0)
    mass = mass[followed]

    shortlist = partial(_shortlist, linear := ridge.fit(task), settings.candidates)
    if linear and (features := task.features):
        parts = getattr(features, linear.reads).rows.blockwise(
            shortlist, features.of_distinct(mass)
        )
        codes = move(features.of_all(backend_of(parts[0]).xp.concatenate(parts)), backend)
    else:
        codes = shortlist(None, mass)
    candidates = Candidates(task.candidates.classes, codes)
    densities = _with_unit_peaks(candidates.pick_sparse(mass))
    status = Status(PRUNED, settings.sparse_steps, converged=False, error_bound=None)
    outcome = Outcome(method, None, None, None, followed, unreached, status)
    task = replace(task, candidates=candidates, densities=densities, support=support, ridge=linear)
    return task, outcome


def _shortlist(linear: Predictor | None, count: int, points: Points | None, mass: Sparse) -> Array:
    """The classes that the diffusion and the linear model favour most, on a like scale."""
    backend = backend_of(mass)
    xp, score, (n, classes) = backend.xp, linear and linear.on(backend), mass.shape
    tie_break = xp.arange(classes, dtype=np.float32) * (1e-3 / classes)

    def best(rows: slice) -> Array:
        own = mass[rows]
        block = score(points, rows) if score and points else xp.tile(tie_break, (own.shape[0], 1))
        shares = own.data / xp.maximum(backend.entry_peaks(own), np.finfo(own.dtype).tiny)
        block[backend.entry_rows(own), own.indices] += shares
        return best_columns(block, count)

    return xp.concatenate(backend.map(best, backend.chunks(n, classes)))
