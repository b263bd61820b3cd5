"""From beliefs to probabilities that mean what they say."""

import math

import numpy as np

from gbssl.backends import Array, backend_of, to_host
from gbssl.graph import Graph
from gbssl.inputs import Labels
from gbssl.methods.shares import reciprocal
from gbssl.solvers import System, after_steps

_PROBES = 4
_KNEE = 10  # log-odds beyond which more of them add little
_WEAK_SUPPORT = 0.05  # of the mean
_DOUBT = 20  # held-out labels that the usual confidence is worth
_SAMPLE_ROWS = 1024
_STEPS = 12


def echoes(graph: Graph, alpha: float, labels: Labels, sources: np.ndarray) -> np.ndarray:
    """What each labelled row receives from its own source, without a solve for each.

    The labels are dealt, class by class, into a few columns. In its own column a row hears itself
    and some others, and the remaining columns tell how loud that many others are.
    """
    backend, each = graph.backend, np.arange(len(sources))
    order = np.lexsort((sources, labels.codes))
    probes = np.empty_like(each)
    probes[order] = (each - np.searchsorted(labels.codes[order], labels.codes[order])) % _PROBES
    block, rows = backend.xp.zeros((len(graph), _PROBES)), backend.upload(labels.rows)
    block[rows, backend.upload(probes)] = backend.upload(sources)
    steps = 8 if alpha < 0.9 else 16  # the sources' own rows settle first
    heard = to_host(after_steps(System(graph.edges.transition, alpha), block, steps)[rows])
    own = heard[each, probes]
    return own - (heard.sum(axis=1) - own) / (_PROBES - 1)


def calibrated(opinion: Array, support: Array, labels: Labels, hits: np.ndarray) -> Array:
    """Evidence with the order of `opinion`, and about as confident as held-out labels were right.

    `support` is the label mass in each row, and `hits` says which held-out labels came back.
    Overwrites `opinion`.
    """
    backend = backend_of(opinion)
    xp, peaks = backend.xp, backend.row_peaks(opinion)
    opinion *= reciprocal(peaks)[:, None]
    lags = xp.log(xp.maximum(opinion, 1e-30, out=opinion), out=opinion)
    lags *= (xp.maximum(support / (support + _WEAK_SUPPORT), 1e-3) / -_KNEE)[:, None]
    lags = xp.log1p(lags, out=lags)

    power = 4.5 + 1.4 * math.log(min(len(labels.rows) / len(labels.classes), 100))
    peaks[backend.upload(labels.rows)] = 0
    if len(hits) and (rows := xp.flatnonzero(peaks > 0)).shape[0]:
        # Even steps through sorted rows make a sample that does not depend on their order.
        rows = rows[xp.argsort((lags @ xp.ones(lags.shape[1]))[rows], stable=False)]
        step = -(-rows.shape[0] // _SAMPLE_ROWS)
        power = _fitted_power(to_host(lags[rows[step // 2 :: step]]), power, hits)
    lags *= -power
    return xp.exp(lags, out=lags)


def _fitted_power(lags: np.ndarray, usual: float, hits: np.ndarray) -> float:
    def confidence(power: float) -> float:
        return float((1 / np.exp(-power * lags).sum(axis=1)).mean())

    target = (hits.sum() + _DOUBT * confidence(usual)) / (len(hits) + _DOUBT)
    low, high = usual / 10, usual * 10
    for _ in range(_STEPS):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if confidence(middle) < target else (low, middle)
    return middle
