"""Weights for a log-linear pool, softmax(sum of w_j S_j + b), from held-out scores."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gbssl.methods.auto.settings import Settings

_NEWTON_STEPS = 7


@dataclass(frozen=True)
class HeldOut:
    """What is known of h held-out labels, on the host. Tables are (h, m)."""

    truth: np.ndarray
    """1 at each label's class."""
    offsets: np.ndarray
    """The log share of each class among such labels."""
    subsets: np.ndarray
    """(s, h) masks. A set of weights is fitted to each, and the first has all the labels."""

    def proba(self, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(s, h, m) probabilities, from (j, h, m) scores and (s, j) weights."""
        logits = np.tensordot(weights.astype(np.float32), scores, 1) + self.offsets
        logits -= logits.max(axis=2, keepdims=True)
        proba = np.exp(np.maximum(logits, -60, out=logits), out=logits)
        return proba / proba.sum(axis=2, keepdims=True)

    def loss(self, scores: np.ndarray, weights: np.ndarray) -> float:
        """The mean log loss under the first set of weights."""
        right = (self.proba(scores, weights[:1])[0] * self.truth).sum(axis=1)
        return -float(np.log(right + 1e-3).mean())

    def information(self, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The mean KL divergence of the pool from the same without each model."""
        kept = 1 - np.eye(len(weights) + 1, len(weights), -1)
        logs = np.log(self.proba(scores, kept * weights) + 1e-30)
        return (np.exp(logs[0]) * (logs[0] - logs[1:])).sum(axis=2).mean(axis=1)

    def accuracy(self, table: np.ndarray) -> float:
        """Classes that tie for the lead share the credit."""
        leads = table == table.max(axis=1, keepdims=True)
        return float(((leads * self.truth).sum(axis=1) / leads.sum(axis=1)).mean())

    def cross_fitted(self, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(h, m): each label's probabilities under the weights that were fitted without it."""
        return np.einsum("sh,shm->hm", ~self.subsets, self.proba(scores, weights))


class Fit(NamedTuple):
    weights: np.ndarray
    """(s, j)"""
    information: np.ndarray
    """(j,): the divergence, in nats a label, that leaving each model out would cause."""
    evidence: np.ndarray
    """(s,): the log probability of the labels under the prior, by Laplace's approximation."""


def fit_weights(held: HeldOut, scores: np.ndarray, usual: np.ndarray, settings: Settings) -> Fit:
    """The weights of least log loss, under a normal prior on log(weights / usual)."""
    count, noise = len(scores), settings.loss_floor
    precision = np.linalg.inv(settings.weight_spread**2 * np.eye(count) + settings.common_spread**2)
    own, by_label = (scores * held.truth).sum(axis=2).T, scores.transpose(1, 2, 0)
    products = (by_label[..., None] * by_label[..., None, :]).reshape(*held.truth.shape, -1)
    logs = np.zeros(usual.shape)
    for _ in range(_NEWTON_STEPS):
        weights = usual * np.exp(logs)
        proba = held.proba(scores, weights).transpose(1, 0, 2)
        right = (proba @ held.truth[:, :, None])[:, :, 0]
        credence = held.subsets.T * right / (right + noise)  # that a label is not noise
        expected = proba @ by_label
        covariances = (proba @ products).reshape(*expected.shape, count)
        covariances -= expected[..., None] * expected[..., None, :]
        slope = np.einsum("hs,hsj->sj", credence, expected - own[:, None]) * weights
        fisher = np.einsum("hs,hsjk->sjk", credence, covariances)
        fisher *= weights[:, :, None] * weights[:, None, :]
        curvature = fisher + precision + np.maximum(slope, 0)[:, :, None] * np.eye(count)
        step = np.linalg.solve(curvature, (slope + logs @ precision)[:, :, None])[:, :, 0]
        logs -= step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
    evidence = (held.subsets.T * np.log(right + noise)).sum(axis=0)
    narrowing = np.linalg.slogdet(curvature)[1] - np.linalg.slogdet(precision)[1]
    evidence -= ((logs @ precision * logs).sum(axis=1) + narrowing) / 2
    weights = usual * np.exp(logs)
    return Fit(weights, held.information(scores, weights[0]), evidence)


def fit_either(
    held: HeldOut,
    scores: np.ndarray,
    usual: np.ndarray,
    plain: np.ndarray,
    log_odds: float,
    settings: Settings,
) -> tuple[Fit, np.ndarray]:
    """The posterior mean under a mixture of two priors, and the (s,) probability of the `plain`."""
    first = fit_weights(held, scores, usual, settings)
    second = fit_weights(
        held, scores, plain, settings._replace(weight_spread=settings.plain_spread)
    )
    evidence = np.logaddexp(first.evidence, second.evidence + log_odds)
    share = 1 - np.exp(first.evidence - evidence)
    weights = first.weights + share[:, None] * (second.weights - first.weights)
    information = first.information + share[0] * (second.information - first.information)
    return Fit(weights, information, evidence), share


def fit_sharpness(proba: np.ndarray, truth: np.ndarray, settings: Settings) -> float:
    """The power that calibrates some held-out probabilities: temperature scaling."""
    held = HeldOut(truth, np.zeros(1, np.float32), np.ones((1, len(truth)), bool))
    exact = settings._replace(weight_spread=0, loss_floor=settings.loss_floor / truth.shape[1] / 3)
    usual = np.full((1, 1), settings.fitted_sharpness)
    power = float(fit_weights(held, np.log(proba + 1e-30)[None], usual, exact)[0][0, 0])
    # A class that is not on a row's shortlist leaves no trace in the loss, so allow for those.
    powers = power * np.geomspace(1, 0.1, 48 if (coverage := truth.sum() / len(truth)) < 1 else 1)
    relative = proba / proba.max(axis=1, keepdims=True)
    confidences = np.array([(1 / (relative**each).sum(axis=1)).mean() for each in powers])
    return float(powers[np.abs(confidences - coverage * confidences[0]).argmin()])
