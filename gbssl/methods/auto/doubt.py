"""The probability that each given label is wrong, from cross-validation of all the labels."""

import numpy as np

from gbssl.backends import to_host
from gbssl.methods.auto.guesses import start_from_guesses
from gbssl.methods.auto.pipeline import new_task
from gbssl.methods.auto.pool import Fold
from gbssl.methods.auto.sample import sample_size
from gbssl.methods.auto.settings import SETTINGS, Settings
from gbssl.methods.auto.task import Task
from gbssl.methods.auto.validation import make_folds, make_plan
from gbssl.methods.base import Problem
from gbssl.methods.diffusion import Diffusion

_POWERS = np.geomspace(0.15, 4, 14)
_RATES = np.geomspace(1e-4, 0.5, 32)


def label_doubt(problem: Problem) -> np.ndarray:
    """(n,), on the host, and 0 for a row without a given label.

    A share e of the labels name a wrong class at random. If the other labels give a label's class
    the probability p, the odds that it is one of those are e (1 - p) / (c - 1) against (1 - e) p.
    """
    problem, settings, guesses = start_from_guesses(problem, SETTINGS)
    method, given, classes = Diffusion(problem), problem.labels, len(problem.labels.classes)
    every = settings._replace(fewest_held_out=2, most_held_out=2**62, fold_scores=2**62)
    task, order = new_task(method, every, guesses, 1)
    folds = make_folds(method, task, 1, sample_size(classes, settings))
    folds = [fold for fold in folds if len(fold.rows)]
    step = -(-len(order) // settings.most_held_out)
    make_plan([f._replace(rows=f.rows[::step], codes=f.codes[::step]) for f in folds], task)

    own = np.hstack([np.empty((len(_POWERS), 0)), *(_own_class(fold, task) for fold in folds)])
    power, rate = _fit_noise(own[:, ::step], classes, settings)
    wrong = rate * (1 - own[power]) / (classes - 1)
    doubt = np.zeros(len(problem.graph))
    doubt[given.rows] = rate  # nothing can contradict a class's only label
    held = np.concatenate([np.empty(0, int), *(fold.places for fold in folds)])
    doubt[method.seeds.rows[order[held]]] = wrong / (wrong + (1 - rate) * own[power])
    return doubt


def _own_class(fold: Fold, task: Task) -> np.ndarray:
    """The probability of each held-out label's class, under each of the powers."""
    candidates, rows = fold.pool.task.candidates.on_host(fold.rows), fold.rows
    backend = fold.pool.task.graph.backend
    table = to_host(fold.pool.likelihoods()[backend.upload(rows)]).astype(np.float64)
    shares, truth = candidates.look_up(task.counts), candidates.match(fold.codes)
    tables = (table**power * shares for power in _POWERS)
    return np.array([(each * truth).sum(axis=1) / each.sum(axis=1) for each in tables])


def _fit_noise(own: np.ndarray, classes: int, settings: Settings) -> tuple[int, float]:
    """The likeliest power's position, and the posterior mean of the share of wrong labels."""
    rates = _RATES[:, None, None]
    log_posterior = np.log((1 - rates) * own + rates * (1 - own) / (classes - 1)).sum(axis=2)
    log_posterior -= (
        np.log(_RATES / settings.wrong_labels)[:, None] ** 2 / 2 / settings.wrong_labels_spread**2
    )
    # Cooling fitted the pool to the wrong labels too, and the rate now accounts for those.
    log_posterior -= (np.log(_POWERS * settings.cooling) / settings.weight_spread) ** 2 / 2
    posterior = np.exp(log_posterior - log_posterior.max())
    return int(posterior.sum(axis=0).argmax()), float(
        _RATES @ posterior.sum(axis=1) / posterior.sum()
    )
