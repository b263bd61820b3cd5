"""Cross-validation: the whole pipeline runs without each fold's labels, and is scored on them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gbssl.graph import Space
from gbssl.methods.auto.models import FROM_LABELS, REFINERS, Model
from gbssl.methods.auto.pool import Fold, Pool, Weights
from gbssl.methods.auto.pooled import HeldLabels
from gbssl.methods.auto.pooling import Fit, HeldOut, fit_either, fit_sharpness, fit_weights
from gbssl.methods.auto.sample import sampled_guesses, validation_rows
from gbssl.methods.auto.spreading import spread
from gbssl.methods.auto.task import Task
from gbssl.methods.base import Problem
from gbssl.methods.diffusion import Diffusion, walk_length
from gbssl.methods.shares import shares_from_counts
from gbssl.solvers import SolverOptions

_PARTS = 4  # of the held-out labels, each of which is scored under weights fitted to the others


class Step(NamedTuple):
    """Some models to run, and the pool's weights after that."""

    models: tuple[Model, ...]
    weights: Weights


@dataclass(frozen=True)
class Plan:
    steps: list[Step]
    graph_trust: float
    """The diffusion's fitted weight as a share of its usual one, up to 1."""
    sharpness: float
    """The power that calibrates the pool's probabilities."""
    accuracies: dict[str, float]
    """Each model's accuracy on the held-out labels, if there were enough of them."""
    accuracy: float | None
    """The pool's."""
    held: HeldLabels | None = None


def make_folds(method: Diffusion, task: Task, thinning: int, size: int) -> list[Fold]:
    """Stratified folds of every `thinning`-th label. A seed or only label is never held out."""
    settings, problem = task.settings, method.problem
    graph, features, rows = validation_rows(task.graph, task.features, task.rows[::thinning], size)
    places = np.flatnonzero(rows >= 0) * thinning
    rows, codes = rows[rows >= 0], task.codes[places]
    has_company = (np.bincount(codes)[codes] > 1) & (problem.labels.counts[codes] > 0)
    if not settings.folds or has_company.sum() < settings.fewest_held_out:
        return []
    if not np.ptp(codes[has_company]):  # any model that ignored the other classes would win
        return []
    numbers = np.where(has_company, has_company.cumsum() % settings.folds, -1)
    width = min(task.candidates.classes, 4 * settings.dense_classes)
    count = int(np.clip(settings.fold_scores // (len(graph) * width), 1, settings.folds))
    # The walk is stretched as much as it was on all rows.
    stretch = 1 / (1 - method.resolvent.alpha) / walk_length(len(task.graph), len(task.rows))
    alpha = problem.alpha or 1 - 1 / (stretch * walk_length(len(graph), len(rows)))

    rough = SolverOptions(tol=min(10 * problem.solver.tol, 1e-3))
    guesses = sampled_guesses(task, graph)

    def make(number: int) -> Fold:
        seen, held = numbers != number, np.flatnonzero(numbers == number)
        held = held[:: max(-(-len(held) * count // settings.most_held_out), 1)]
        labels = replace(problem.labels, rows=rows[seen], codes=codes[seen])
        classes = replace(task.candidates, codes=None)
        own = Task(graph, features, labels.rows, labels.codes, classes, None, settings, task.seed)
        own = replace(own, seed=task.seed + 1 + number, effort=1 / settings.folds, guesses=guesses)
        own, _ = spread(Diffusion(Problem(graph, labels, rough, alpha, problem.prior)), own)
        return Fold(Pool(own, problem.prior), rows[held], codes[held], places[held])

    return graph.backend.map(make, range(count))


def make_plan(folds: list[Fold], task: Task) -> Plan:
    """Add the models in turn, and fit the pool's weights to the held-out labels after each."""
    settings, fitter = task.settings, _Fitter(folds, task)
    first = fitter.add(tuple(model for model in FROM_LABELS if model.applies(task)), {})
    trust = settings.graph_trust(first)
    weights, refiners = first, [model for model in REFINERS if model.applies(task)]
    for _ in range(settings.most_refinements if folds else settings.refinements):
        before, weights = fitter.loss(weights), first
        for model in refiners:  # one that uses the graph is trusted as far as the graph is
            weights = fitter.add((model,), weights, trust if model.on_graph else 1)
        if folds and before - fitter.loss(weights) < settings.least_gain:
            break
    graph_trust = float(np.ravel(trust)[0])
    if not folds:
        sharpness = settings.sharpness[_has_mixed_columns(task.graph.space)]
        return Plan(fitter.steps, graph_trust, sharpness, {}, None)
    proba = fitter.held.cross_fitted(*fitter.stacked(fitter.cool(weights)))
    sharpness = fit_sharpness(proba, fitter.held.truth, settings)
    accuracy, held = fitter.held.accuracy(proba), _held_labels(folds, proba)
    return Plan(fitter.steps, graph_trust, sharpness, fitter.accuracies, accuracy, held)


def _held_labels(folds: list[Fold], proba: np.ndarray) -> HeldLabels:
    tables = np.split(proba, np.cumsum([len(fold.rows) for fold in folds])[:-1])
    own = [fold.pool.task.candidates.on_host(fold.rows) for fold in folds]
    return HeldLabels(
        np.concatenate([fold.codes for fold in folds]),
        np.vstack([c.dense(table) for c, table in zip(own, tables, strict=True)]),
    )


def _has_mixed_columns(space: Space | None) -> bool:
    """Whether the encoder or the graph had to put the columns on one scale."""
    if space is None:
        return False
    encoding, scaler = space.features.encoding, space.transform.scaler
    return bool(
        (scaler and scaler.shrinks) or (encoding and encoding.is_scaled and not encoding.terms)
    )


_Fits = dict[str, np.ndarray]  # each model's weight, for each subset of the held-out labels


class _Fitter:
    """Keeps the folds' pools in step. Without folds, each weight stays at its usual value."""

    def __init__(self, folds: list[Fold], task: Task) -> None:
        self.folds, self.settings, self.steps = folds, task.settings, list[Step]()
        self.log_odds = task.settings.plain_log_odds[_has_mixed_columns(task.graph.space)]
        self.accuracies, self._scores = dict[str, float](), dict[str, np.ndarray]()
        self.plain = np.zeros(1 + _PARTS)
        """The probability that the data are plain, for each subset of the held-out labels."""
        if folds:
            own = [fold.pool.task.candidates.on_host(fold.rows) for fold in folds]
            truth = np.concatenate([c.match(f.codes) for c, f in zip(own, folds, strict=True)])
            offsets = np.log(shares_from_counts(task.counts).mean).astype(np.float32)
            if own[0].codes is not None:
                offsets = np.vstack([each.look_up(offsets) for each in own])
            parts = np.arange(len(truth)) % _PARTS != np.arange(-1, _PARTS)[:, None]
            self.held = HeldOut(truth, offsets, parts)

    def add(self, models: tuple[Model, ...], weights: _Fits, trust: np.ndarray | int = 1) -> _Fits:
        added = []
        for model in models:
            own = getattr(self.settings, model.name)
            # No model can take off more than the loss that remains.
            if own.weight and self.loss(weights) >= own.least_information and self._run(model):
                weights = {name: w * (1 - trust * own.replaces) for name, w in weights.items()}
                weights[model.name] = own.weight * trust * own.plain**self.plain
                added.append(model)
        spread, plain_spread = self.settings.weight_spread, self.settings.plain_spread
        return self._fit(tuple(added), weights, spread + self.plain[0] * (plain_spread - spread))

    def cool(self, weights: _Fits) -> _Fits:
        """Fit one factor to all weights, which sets how far the models may overrule the prior."""
        factor = self.settings.cooling ** (1 - self.plain)
        return self._fit((), {name: weight * factor for name, weight in weights.items()}, 1e-3)

    def loss(self, weights: _Fits) -> float:
        return self.held.loss(*self.stacked(weights)) if self.folds and weights else np.inf

    def _run(self, model: Model) -> bool:
        """Run a model on the folds, and say whether it applies."""
        if not self.folds:
            return not model.needs_held_out
        pools, name = [fold.pool for fold in self.folds], model.name
        pools[0].task.graph.backend.map(lambda pool: pool.run((model,)), pools)
        if not all(name in pool.scores for pool in pools):
            return False
        self._scores[name] = np.concatenate([fold.pool.at(name, fold.rows) for fold in self.folds])
        self.accuracies[name] = self.held.accuracy(self._scores[name])
        return True

    def _fit(self, models: tuple[Model, ...], usual: _Fits, spread: float) -> _Fits:
        """Fit the weights around their `usual` values, and drop the new models that do not pay."""
        weights = usual
        if self.folds:
            found, information, _ = self._posterior(usual, spread)
            weights = dict(zip(usual, found.T, strict=True))
            for model in models:
                least = getattr(self.settings, model.name).least_information
                least *= 1 if model.on_graph else 1 - self.plain[0]
                if information[list(usual).index(model.name)] < least and len(weights) > 1:
                    del weights[model.name]
        paying = tuple(model for model in models if model.name in weights)
        self.steps.append(Step(paying, {name: float(w[0]) for name, w in weights.items()}))
        for fold in self.folds:
            fold.pool.weights = self.steps[-1].weights
        return weights

    def _posterior(self, usual: _Fits, spread: float) -> Fit:
        """The first fit also decides whether the data are plain."""
        settings, (scores, centres) = self.settings, self.stacked(usual)
        if self.steps:
            return fit_weights(self.held, scores, centres, settings._replace(weight_spread=spread))
        plain = centres * [getattr(settings, name).plain for name in usual]
        fit, self.plain = fit_either(self.held, scores, centres, plain, self.log_odds, settings)
        return fit

    def stacked(self, weights: _Fits) -> tuple[np.ndarray, np.ndarray]:
        return np.stack([self._scores[name] for name in weights]), np.stack([*weights.values()], 1)
