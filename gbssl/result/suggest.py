"""Which rows to label next."""

import math

import numpy as np

from gbssl.backends import spans, to_host
from gbssl.methods import Method
from gbssl.result.survey import Survey

_JUDGES = 8192  # the rows on which a candidate's worth is measured
_ROUND = 64  # picks from one set of candidates
_CANDIDATES = 48, 192  # each takes a column in a solve, so large graphs get fewer
_CANDIDATE_ROWS = 4 * 10**6
_BASE_DOUBT = 0.1  # even a confident row may belong to a class that has no label yet


def best_to_label(
    method: Method, confidence: np.ndarray, novelty: np.ndarray, graph_trust: float, count: int
) -> np.ndarray:
    """A share `graph_trust` of the picks go by the graph, and the others are drawn by doubt alone.

    Drawing keeps the labels nearly as varied as the rows, which the least sure rows are not.
    """
    n, given, space = len(method.graph), method.labels.rows, method.graph.space
    count = min(count, n - len(given))
    rng = np.random.default_rng([method.problem.solver.seed, len(given)])
    doubt = 1 - confidence * (1 - novelty)
    blank = space.features.blank if space else None
    teaches = True if blank is None else ~blank
    picks = _by_graph(method, teaches * (doubt + _BASE_DOUBT), count, graph_trust, rng)
    keys = rng.exponential(size=n) / (teaches * doubt**2 + 1e-9)  # the least are a weighted sample
    keys[np.r_[given, picks]] = np.inf
    return np.r_[picks, np.argsort(keys)[: count - len(picks)]]


def _by_graph(
    method: Method, doubt: np.ndarray, count: int, share: float, rng: np.random.Generator
) -> np.ndarray:
    """Greedily, the rows whose own mass would take over the most doubtful rows.

    Shares count squared, which prefers a firm hold on a cluster to a weak one on its surroundings.
    A pick's mass then counts as if it were labelled, which steers the next picks elsewhere.
    """
    n, given = len(method.graph), method.labels.rows
    survey = Survey(method, tol=0.03, steps=min(max(n / (len(given) + count) / 15, 6), 50))
    degrees, count = to_host(survey.degrees), math.ceil(share * count)
    picks = _in_unlabelled_components(method, degrees, count)
    picks = picks[doubt[picks] > 0]
    judges = np.sort(rng.choice(n, min(n, _JUDGES), replace=False))
    affordable = int(share * np.clip(_CANDIDATE_ROWS // n, *_CANDIDATES))
    for batch in spans(count - len(picks), max(_ROUND, count // 8)):
        taken, wanted = np.r_[given, picks], batch.stop - batch.start
        known = taken if len(taken) else method.seeds.rows
        mass = to_host(survey.spread(known, np.zeros_like(known), slice(None)))[:, 0] / len(known)
        promise = doubt * np.minimum(degrees, 3) ** 2 / (mass + 0.1) + 1e-12
        promise[taken] = 0
        size = min(max(affordable, 2 * wanted), n - len(taken))
        candidates = rng.choice(n, size, replace=False, p=promise / promise.sum())
        offers = to_host(survey.spread(candidates, np.arange(size), method.backend.upload(judges)))
        chosen = _greedy(offers.T / len(known), mass[judges], doubt[judges], wanted)
        picks = np.r_[picks, candidates[chosen]]
    return picks


def _greedy(offers: np.ndarray, mass: np.ndarray, doubt: np.ndarray, count: int) -> list[int]:
    """Gains only fall as mass grows, so a stale gain needs refreshing only when it leads."""
    mass, doubt, chosen = mass + 1e-3, doubt.copy(), list[int]()
    gains = (offers / (offers + mass)) ** 2 @ doubt
    while len(chosen) < count:
        best = int(gains.argmax())
        taken_over = offers[best] / (offers[best] + mass)
        gains[best] = taken_over**2 @ doubt
        if gains[best] >= gains.max():
            chosen.append(best)
            gains[best] = -1
            mass += offers[best]
            doubt *= 1 - taken_over / 2
    return chosen


def _in_unlabelled_components(method: Method, degrees: np.ndarray, count: int) -> np.ndarray:
    """The best-connected row of each, largest first. Crumbs get at most a quarter of the picks."""
    pieces, given = method.graph.edges.components, method.labels.rows
    sizes = np.bincount(pieces)
    sizes[pieces[given]] = 0
    order = np.lexsort((-degrees, pieces, -sizes[pieces]))
    centres = order[np.flatnonzero(np.diff(pieces[order], prepend=-1))]
    sizeable = np.count_nonzero(sizes > 0.1 * len(pieces) / (len(given) + count))
    return centres[: min(max(sizeable, math.ceil(count / 4)), np.count_nonzero(sizes), count)]
