"""How the default starts from guesses: how far it trusts them, and which stand in for labels."""

from dataclasses import replace
from typing import Any

import numpy as np

from gbssl.backends import HOST, Sparse, to_host
from gbssl.inputs import Guesses, Labels
from gbssl.methods.auto.models import FROM_LABELS, predictions
from gbssl.methods.auto.settings import Settings
from gbssl.methods.auto.sparse_diffusion import pruned_series
from gbssl.methods.base import Problem

_HIT_RATES = np.linspace(0.3, 0.95, 14)[:, None]  # how often useful guesses beat chance


def start_from_guesses(
    problem: Problem, settings: Settings
) -> tuple[Problem, Settings, Sparse | None]:
    """The problem with seeds for every class, the usual weights, and the guesses to pool."""
    guesses, labels = problem.guesses, problem.labels
    if guesses is None:
        return problem, settings, None
    backend, proba = problem.graph.backend, guesses.proba
    spread = pruned_series(problem.graph.edges, backend.upload(proba), 0.5, 2, settings.pruning)
    support = _support(guesses, to_host(spread))
    has_guess, is_labelled = guesses.codes >= 0, _is_labelled(labels)
    if _were_fitted(support[has_guess], is_labelled[has_guess], settings):
        proba = HOST.sparse.diags_array(np.float32(~is_labelled)) @ proba
        own = settings.predictions  # no label can now correct its weight, so that starts low
        settings = settings._replace(predictions=own._replace(weight=settings.unchecked_weight))
    # The labels' own models count as far as the classes have labels.
    known = max(float((labels.counts > 0).mean()), settings.seed_weight)
    trust = _trust(guesses.proba, labels)
    usual = {}
    for model in FROM_LABELS:
        own = getattr(settings, model.name)
        factor = trust if model.applies is predictions.applies else known
        usual[model.name] = own._replace(weight=own.weight * factor, replaces=own.replaces * factor)
    seeds = _with_seeds(labels, guesses.codes, support, settings)
    return replace(problem, seeds=seeds), settings._replace(**usual), proba


def _is_labelled(labels: Labels) -> np.ndarray:
    return np.bincount(labels.rows, minlength=len(labels.given)) > 0


def _support(guesses: Guesses, spread: Any) -> np.ndarray:
    """The share of each row's neighbourhood that has its guessed class."""
    own = spread[np.arange(spread.shape[0]), guesses.codes.clip(0)]
    return own / np.maximum(spread.sum(axis=1), 1e-30)


def _trust(proba: Any, labels: Labels) -> float:
    """The share of their usual weight that the labels leave the guesses.

    Under a hit rate h, a label has the likelihood h p + (1 - h) q, where p is the row's guess and
    q the mean guess. Trust falls as the labels make h = 0 likelier than it was, and as they lower
    the mean of the other rates. No label needs holding out for this.
    """
    has_guess = np.diff(proba.indptr)[labels.rows] > 0
    if not has_guess.any():
        return 1.0
    rows, codes = labels.rows[has_guess], labels.codes[has_guess]
    ratios = proba[rows, codes] / (proba[rows].mean(axis=0)[codes] + 1e-9)
    log_odds = np.log(_HIT_RATES * ratios + 1 - _HIT_RATES).sum(axis=1)
    odds = np.exp(log_odds.clip(-20, 20)).mean()
    posterior = np.exp(log_odds - log_odds.max())
    rate = np.average(_HIT_RATES[:, 0], weights=posterior) / _HIT_RATES.mean()
    return float(min(2 * odds / (1 + odds), 1) * min(rate, 1) ** 2)


def _were_fitted(support: np.ndarray, is_labelled: np.ndarray, settings: Settings) -> bool:
    """Whether the guesses came from a model that was trained on these very labels.

    Its guesses for the labelled rows then flatter it, and agree with their neighbours' better
    than the others do.
    """
    own, others = support[is_labelled], support[~is_labelled]
    if not len(own) or not len(others):
        return False
    error = support.std() * (1 / len(own) + 1 / len(others)) ** 0.5
    return bool(own.mean() - others.mean() > settings.fitted_guesses * error)


def _with_seeds(
    labels: Labels, guessed: np.ndarray, support: np.ndarray, settings: Settings
) -> Labels:
    """The labels, and for each class without any, the rows where its guesses are best supported."""
    counts = labels.counts
    wanted = np.median(counts[counts > 0]) if counts.any() else settings.seeds
    rows = np.flatnonzero((guessed >= 0) & (counts[guessed] == 0) & ~_is_labelled(labels))
    rows = rows[np.lexsort((-support[rows], guessed[rows]))]
    rows = rows[np.arange(len(rows)) - np.searchsorted(guessed[rows], guessed[rows]) < wanted]
    rows, codes = np.r_[labels.rows, rows], np.r_[labels.codes, guessed[rows]]
    return replace(labels, rows=np.sort(rows), codes=codes[np.argsort(rows)])
