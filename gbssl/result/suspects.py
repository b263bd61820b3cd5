"""Given labels that the other labels contradict."""

import numpy as np

from gbssl.backends import to_host
from gbssl.methods import Method
from gbssl.result.survey import Survey

_PROBES = 32


def most_suspect(method: Method, count: int) -> np.ndarray:
    """Rank labels by how little of the mass that others send them comes from their own class.

    Leaving each label out in turn would take a solve for each. Instead a few probes, over which
    each class is dealt evenly, measure what a label sends to itself, and that is taken off.
    """
    labels, survey = method.seeds, Survey(method, tol=1e-4)
    rows, codes, each = labels.rows, labels.codes, np.arange(len(labels.rows))
    shuffled = np.random.default_rng(method.problem.solver.seed).permutation(len(rows))
    probes = np.empty_like(rows)
    probes[shuffled[np.argsort(codes[shuffled], kind="stable")]] = each % _PROBES
    received = to_host(survey.spread(rows, codes, method.backend.upload(rows)))
    to_itself = to_host(survey.spread(rows, probes, method.backend.upload(rows)))[each, probes]
    own = np.maximum(received[each, codes] - to_itself, 0)
    received[each, codes] = 0
    # Mass is per label, so that a small class is not outvoted; a lone label has no witnesses.
    counts = labels.counts
    own /= np.maximum(counts[codes] - 1, 1)
    rival = (received / counts).max(axis=1)
    suspicion = (rival - own) / (rival + own + 0.3) - (counts[codes] == 1)
    ranked = rows[np.argsort(-suspicion, kind="stable")]
    return ranked[np.isin(ranked, method.labels.rows)][:count]
