"""The stages of the default method, in order."""

from dataclasses import replace

import numpy as np

from gbssl.backends import Array, Sparse, move, to_host
from gbssl.methods.auto.candidates import Candidates
from gbssl.methods.auto.flattening import Flattening, tempered
from gbssl.methods.auto.guesses import start_from_guesses
from gbssl.methods.auto.novelty import fit_novelty
from gbssl.methods.auto.pool import Pool
from gbssl.methods.auto.pooled import Member, ModelReport, Pooled
from gbssl.methods.auto.sample import label_order, sample_size, sampled_features
from gbssl.methods.auto.settings import SETTINGS, Settings
from gbssl.methods.auto.spreading import spread
from gbssl.methods.auto.task import Task
from gbssl.methods.auto.validation import Plan, make_folds, make_plan
from gbssl.methods.base import Problem
from gbssl.methods.diffusion import Diffusion
from gbssl.methods.run import Outcome, Ranking, rank, run_method

_MARGIN_ROWS = 1024


def run_auto(problem: Problem) -> Outcome:
    problem, settings, guesses = start_from_guesses(problem, SETTINGS)
    method = Diffusion(problem)
    if not method.converges:  # an approximate solver is a request to see what it gives
        return run_method(method)
    graph, size = problem.graph, sample_size(len(problem.labels.classes), settings)
    thinning = -(-len(method.seeds.rows) // size)
    task, outcome = spread(method, new_task(method, settings, guesses, thinning)[0])
    folds = make_folds(method, task, thinning, size)
    plan = make_plan(folds, task)
    pool = Pool(task, problem.prior)
    for step in plan.steps:
        pool.run(step.models)
        pool.weights = {name: w for name, w in step.weights.items() if name in pool.scores}
    sharpness = plan.sharpness if problem.prior is None else 1.0
    if problem.prior is not None:  # calibrate first, so that the shares are matched last
        pool.weights = {name: weight * plan.sharpness for name, weight in pool.weights.items()}
    proba, class_weights = pool.proba()
    novelty, held_out = fit_novelty(task, tempered(proba, sharpness), folds, plan.sharpness)
    trust = min(plan.graph_trust / settings.distrust, 1)
    factor = min(trust + settings.least_flattening, 1)
    flattening = Flattening(factor, settings.allowed_novelty * held_out)
    if problem.prior is not None:
        flattening = flattening.keeping_means(task, proba, novelty.values)
    proba = _with_votes_of_copies(flattening(proba, novelty.values), task)

    members = {
        name: Member(weight, getattr(settings, name).floor, *pool.scores[name])
        for name, weight in pool.weights.items()
    }
    reports = _reports(pool, proba, plan)
    calibration = class_weights, sharpness, novelty, flattening
    pooled = Pooled(task.candidates, members, *calibration, trust, reports, plan.held)
    assert pool.prior is not None
    method.chosen |= {
        "largest_share": float(pool.prior.shares.max()),
        "held_out_accuracy": plan.accuracy,
    }
    xp, n = graph.backend.xp, len(graph)
    return replace(
        outcome,
        mass=proba if task.candidates.codes is None else _ranked(proba, task.candidates.codes),
        totals=xp.ones(n, dtype=np.float32),
        sources=xp.arange(n),
        unreached=_unreached(outcome.unreached, pool, plan),
        pooled=pooled,
    )


def new_task(
    method: Diffusion, settings: Settings, guesses: Sparse | None, thinning: int
) -> tuple[Task, np.ndarray]:
    """The task, whose sample has every `thinning`-th label, and its labels' places in the seeds."""
    graph, labels, seed = method.graph, method.seeds, method.problem.solver.seed
    order, size = label_order(graph, labels), sample_size(len(labels.classes), settings)
    rows, codes = method.source_rows[order], labels.codes[order]
    features = sampled_features(graph, rows[::thinning], size, settings)
    task = Task(graph, features, rows, codes, Candidates(len(labels.classes)), None, settings, seed)
    return replace(task, guesses=guesses), order


def _with_votes_of_copies(proba: Array, task: Task) -> Array:
    """Equal rows share one answer, in which each label has a vote. Guesses tell them apart."""
    features, backend = task.features, task.graph.backend
    if features is None or features.copies.all_distinct or task.guesses is not None:
        return proba
    xp, (firsts, groups) = backend.xp, (move(rows, backend) for rows in features.copies)
    originals = xp.where(groups < 0, xp.arange(len(task.graph)), firsts[groups])
    labelled = originals[backend.upload(task.rows)]
    proba *= task.settings.copy_doubt
    xp.add.at(proba, labelled, task.candidates[labelled].match(backend.upload(task.codes)))
    proba = proba[originals]
    return proba / proba.sum(axis=1, keepdims=True)


def _unreached(cut_off: Array, pool: Pool, plan: Plan) -> Array:
    """The features label a row that has no path to a label, if held-out labels favour them.

    A guess always does, and so do the features of a supplied graph.
    """
    if bool(cut_off.any()) and len(informed := np.flatnonzero(_has_own_evidence(pool.task))):
        cut_off = cut_off & pool.task.graph.backend.upload(~pool.task.graph.reaching(informed))
    reads_features = any(pool.scores[name].predictor for name in pool.weights)
    if (
        not reads_features
        or plan.graph_trust > pool.task.settings.distrust
        or not bool(cut_off.any())
    ):
        return cut_off
    edges = pool.task.graph.edges
    return cut_off & edges.backend.upload(_is_alone(edges.components, pool.task))


def _has_own_evidence(task: Task) -> np.ndarray:
    """A host mask of the rows that have a guess, or features that the edges do not repeat."""
    space, n = task.graph.space, len(task.graph)
    found = np.zeros(n, bool) if task.guesses is None else np.diff(task.guesses.indptr) > 0
    if space is not None and space.is_supplied:
        return found | (True if space.features.blank is None else ~space.features.blank)
    return found


def _is_alone(components: np.ndarray, task: Task) -> np.ndarray:
    """The rows that are like no other but their own copies, such as empty ones."""
    assert task.features is not None
    firsts = to_host(task.features.copies.firsts)
    return np.bincount(components[firsts], minlength=components.max() + 1)[components] < 2


def _ranked(proba: Array, codes: Array) -> Ranking:
    places, mass = rank(proba, proba.shape[1])
    return Ranking(Candidates(0, places).pick(codes), mass)


def _reports(pool: Pool, proba: Array, plan: Plan) -> dict[str, ModelReport]:
    some = slice(None, None, -(-proba.shape[0] // _MARGIN_ROWS))
    best = Candidates(0, np.argsort(-to_host(proba[some]), axis=1, kind="stable")[:, :2])
    margins = {
        name: weight
        * float(np.abs(np.diff(best.pick(to_host(pool.scores[name].table[some])))).sum())
        for name, weight in pool.weights.items()
    }
    total = sum(margins.values()) or 1
    return {
        name: ModelReport(plan.accuracies.get(name), margins.get(name, 0) / total)
        for name in {**plan.accuracies, **margins}
    }
