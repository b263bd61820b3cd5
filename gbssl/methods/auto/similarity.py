"""Ranking all rows by their likeness to a few positives, with no negatives to learn from."""

from itertools import product

import numpy as np

from gbssl.backends import Array, to_host
from gbssl.graph import Graph
from gbssl.methods.auto.candidates import Candidates
from gbssl.methods.auto.models import ridge
from gbssl.methods.auto.sample import sampled_features
from gbssl.methods.auto.settings import SETTINGS
from gbssl.methods.auto.task import Task
from gbssl.methods.resolvent import Resolvent
from gbssl.solvers import SolverOptions

_FOLDS = 10
_ALPHA = 0.99
_LEAST_DEGREE = 0.1  # of the mean, so that a positive that is an outlier does not flood the rest
_FAINT = 0.01  # of the mean density: differences far below this say little
_ROWS_A_PENALTY = 200  # few positives need a far larger penalty than the labels of two classes
_SHARES = 0, 1, 3  # of each score in the mixtures that are tried
_RIVALS = 2**15  # the rows among which held-out positives are ranked
_TEMPER, _TOP_RANKS = 0.7, 3  # a mixture's weight is the product of (rank + 3)^-0.7


def likeness(graph: Graph, rows: np.ndarray, seed: int) -> Array:
    """(n,): a mixture of a linear score, that score smoothed, and the log density of a diffusion.

    Each is linear in the positives, so one solve with a column a fold gives every fold's scores.
    Mixtures count by how highly they rank the positives that were held out.
    """
    backend, xp = graph.backend, graph.backend.xp
    if graph.space:  # so that the folds do not depend on the order of the rows
        rows = rows[np.argsort(to_host(graph.space.positions)[rows], kind="stable")]
    folds = np.arange(len(rows)) % _FOLDS
    count = int(folds.max()) + 1
    # Column j is without fold j, and the last has all positives.
    without = backend.upload(1 - np.eye(count, count + 1))
    densities = _diffused(graph, rows, folds) @ without
    tables = [xp.log(densities / (densities.mean(axis=0) + 1e-300) + _FAINT)]
    if (linear := _linear(graph, rows, folds, seed)) is not None:
        smoothed = linear = linear[:, :count].astype(np.float64) @ without
        for _ in range(SETTINGS.smoothing_steps):
            smoothed = graph.edges.transition.step(smoothed, SETTINGS.smoothing_alpha, linear)
        tables += [linear, smoothed]
    tables = [(t - t.mean(axis=0)) / (t.std(axis=0) + 1e-300) for t in tables]

    rivals = np.delete(np.arange(len(graph)), rows)[:: len(graph) // _RIVALS + 1]
    own, others = (
        np.stack([to_host(t[backend.upload(r)]) for t in tables]) for r in (rows, rivals)
    )
    scores = xp.stack([t[:, -1] for t in tables], axis=1) @ backend.upload(
        _mixture(own, others, folds)
    )
    scores[backend.upload(rows)] = scores.max()
    return scores.astype(graph.dtype)


def _diffused(graph: Graph, rows: np.ndarray, folds: np.ndarray) -> Array:
    backend, resolvent = graph.backend, Resolvent(graph, _ALPHA, SolverOptions(tol=1e-4))
    degrees, places = resolvent.transition.degrees, backend.upload(rows)
    sources = backend.xp.zeros((len(graph), int(folds.max()) + 1))
    sources[places, backend.upload(folds)] = 1 / (degrees[places] / degrees.mean() + _LEAST_DEGREE)
    return resolvent.solve(sources).values


def _linear(graph: Graph, rows: np.ndarray, folds: np.ndarray, seed: int) -> Array | None:
    """Ridge regression of each fold's positives against a sample of all rows."""
    thinned = rows[:: len(rows) // SETTINGS.sample_rows[0] + 1]
    if (features := sampled_features(graph, thinned, SETTINGS.sample_rows[0], None)) is None:
        return None
    others = np.setdiff1d(to_host(features.copies.firsts)[features.sample], rows)
    count = int(folds.max()) + 1
    rows, codes = np.r_[rows, others], np.r_[folds, np.full(len(others), count)]
    settings = SETTINGS._replace(ridge_penalty=len(rows) / _ROWS_A_PENALTY, ridge_balance=0)
    task = Task(graph, features, rows, codes, Candidates(count + 1), None, settings, seed)
    found = ridge.scores(task, None)
    return found and found.table


def _mixture(positives: np.ndarray, rivals: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """The weight of each score, from its (scores, rows, columns) values at both kinds of rows."""
    mixtures = np.array([w for w in product(_SHARES, repeat=len(rivals)) if max(_SHARES) in w])
    mixtures = mixtures / mixtures.sum(axis=1, keepdims=True)
    losses = np.zeros(len(mixtures))
    for fold in np.unique(folds) if len(folds) > 1 else ():
        own, others = mixtures @ positives[:, folds == fold, fold], mixtures @ rivals[:, :, fold]
        ranks = [
            np.searchsorted(np.sort(-b), -a, "right") for a, b in zip(own, others, strict=True)
        ]
        losses += np.log(np.array(ranks) + _TOP_RANKS).sum(axis=1)
    weights = np.exp(_TEMPER * (losses.min() - losses))
    return weights @ mixtures / weights.sum()
