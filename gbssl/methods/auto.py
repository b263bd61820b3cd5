"""The default method: spread the labels, weigh the classes, ask the features, smooth, calibrate."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from gbssl.backends import Array, Sparse, backend_of, to_host
from gbssl.methods.base import Columns, Method, Problem
from gbssl.methods.calibration import calibrated, echoes
from gbssl.methods.diffusion import Diffusion
from gbssl.methods.discriminant import Discriminant
from gbssl.methods.shares import (
    beliefs_matching,
    estimate_shares,
    reciprocal,
    shares_from_counts,
    territory,
)
from gbssl.solvers import Walk

_ALPHAS = 0.8, 0.999
_OUTLIER = 0.1  # a label with this share of the mean degree spreads half as much
_SLACK = 8  # proved errors are far above real ones, and smoothing evens out what is left
_SHARE_POWER = 0.7  # diffusion blurs likelihoods, so a full prior would overrule them
_BACKGROUND = 0.7  # of a row's weakest score: what arrives from everywhere says nothing
_SHARPNESS = 6
_CLEAN_CUT = 0.025  # the share of edge weight between classes up to which the graph decides alone
_FEATURE_VOICE = 1200
_FEATURE_ROUNDS = 2
_MOST_DISCRIMINATED = 256  # classes; the cost grows with their square
_SMOOTHING, _SMOOTHING_STEPS = 0.9, 6
_LABEL_VOICE = 4
_FEWEST_HELD_OUT = 10


class Auto(Method):
    """Its `scores` are linear in the labels; later steps may overrule them in doubtful rows."""

    name = "auto"
    options = "alpha", "prior"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        # A walk lasts a third as many steps as there are rows to a label.
        rate = len(self.labels.rows) / len(self.graph)
        alpha = self.chosen["alpha"] = problem.alpha or float(np.clip(1 - 3 * rate, *_ALPHAS))
        self.diffusion = Diffusion(self.graph, alpha, problem.solver, rooted=True)
        self._class_weights = np.zeros(len(self.labels.classes))

    @cached_property
    def _strengths(self) -> Array:
        """Sources that spread about the same mass from each label, but less from an outlier."""
        degrees = self.diffusion.walk.degrees
        degrees = degrees / degrees.mean()
        return 1 / (degrees[self.labelled] + _OUTLIER)

    def solve(self, classes: slice) -> Columns:
        backend, xp, n = self.backend, self.backend.xp, len(self.graph)
        one_hot = backend.upload(self.labels.one_hot(classes))
        sources = self.on_labelled_rows(one_hot * self._strengths[:, None])
        solution = self.diffusion.solve(sources)
        is_whole = self.is_whole(classes)
        spread, settled = self.diffusion.settle(
            solution._replace(row_errors=solution.row_errors / _SLACK),
            sources,
            (lambda: self.reachable) if is_whole else None,
        )
        del sources
        # As a density with a mean of 1, a class no longer gains by having more labels.
        weights = n * reciprocal(to_host(xp.ones(n) @ spread))
        shares = self.problem.prior
        if is_whole and self.converges:
            densities = spread * backend.upload(weights)
            densities[~settled] = 0
            evidence, shares = self._refine(densities, one_hot, weights)
            weights *= _pull(shares)
        else:
            shares = shares_from_counts(self.labels.counts) if shares is None else shares
            weights *= _pull(shares)[classes]
            evidence = (spread * backend.upload(weights)) ** 2
        self._class_weights[classes] = weights
        bound = solution.status.error_bound
        status = replace(solution.status, error_bound=bound and bound * float(weights.max()))
        scores = solution.values * backend.upload(weights)
        scores *= self.diffusion.walk.roots[:, None]
        return Columns(scores, evidence, settled, status)

    def _refine(
        self, densities: Array, one_hot: Array, weights: np.ndarray
    ) -> tuple[Array, np.ndarray]:
        """Calibrated evidence from the densities of all classes, and the class shares used."""
        backend, labels, prior = self.backend, self.labels, self.problem.prior
        held_out = self._hold_out(densities, weights)
        shares = estimate_shares(densities, labels.counts) if prior is None else prior
        votes = _sharpened(densities)
        votes *= backend.upload(_pull(shares) ** _SHARPNESS)
        opinion = beliefs_matching(votes, backend.upload(shares), steps=2 if prior is None else 8)
        opinion = self._with_features(opinion, one_hot)
        hits = (to_host(opinion[self.labelled].argmax(axis=1)) == labels.codes)[held_out]
        self.chosen["held_out_accuracy"] = float(hits.mean()) if len(hits) else None
        support = densities @ backend.upload(shares)
        return calibrated(self._smoothed(opinion, one_hot), support, labels, hits), shares

    def _hold_out(self, densities: Array, weights: np.ndarray) -> np.ndarray:
        """Take each label's own part out of its row, so that it is judged like any other row.

        Returns a mask of the labels for which that is a fair test: those with company.
        """
        backend, labels = self.backend, self.labels
        fair = labels.counts[labels.codes] > 1
        if fair.sum() < _FEWEST_HELD_OUT:
            return np.zeros_like(fair)
        own = echoes(self.graph, self.diffusion.alpha, labels, to_host(self._strengths))
        own *= weights[labels.codes]
        places = self.labelled, backend.upload(labels.codes)
        densities[places] = backend.xp.maximum(densities[places] - backend.upload(own), 1e-30)
        return fair

    def _with_features(self, opinion: Array, one_hot: Array) -> Array:
        """Blend in a linear model, the more so the more edges run between classes.

        It only moves rows between classes: each class keeps its share.
        """
        xp, space = self.backend.xp, self.graph.space
        self.chosen["feature_weight"] = 0.0
        if space is None or opinion.shape[1] > _MOST_DISCRIMINATED:
            return opinion
        if (cut := self._cut(opinion.argmax(axis=1))) <= _CLEAN_CUT:
            return opinion
        voice = self.chosen["feature_weight"] = min(_FEATURE_VOICE * cut**2, 50)
        model, blended = Discriminant(space), opinion.copy()
        shares = territory(opinion, xp.ones(opinion.shape[1]))
        for _ in range(_FEATURE_ROUNDS):
            blended[self.labelled] = one_hot
            second = beliefs_matching(model.votes(blended), shares)
            blended = beliefs_matching(opinion * xp.exp(voice * second), shares)
        return blended

    def _cut(self, codes: Array) -> float:
        """The share of the edge weight that joins different classes."""
        total = float(self.diffusion.walk.degrees.sum())
        return sum(self.graph.blockwise(_crossing_weight, codes)) / total

    def _smoothed(self, opinion: Array, one_hot: Array) -> Array:
        """A short second diffusion, in which every row has a voice."""
        opinion[self.labelled] = _LABEL_VOICE * one_hot
        smooth = self.diffusion.walk.run(_short_diffusion, opinion)
        # A row with one neighbour follows it, so the copies of a row agree with it and its label.
        smooth[self.labelled] += one_hot * smooth[self.labelled].sum(axis=1)[:, None]
        leaves, stems = map(
            self.backend.xp.concatenate, zip(*self.graph.blockwise(_leaves), strict=True)
        )
        smooth[leaves] = smooth[stems]
        return smooth

    def influence(self, row: int) -> np.ndarray:
        """Each label's part of `scores[row]`, the weighted diffusion before the later steps."""
        arriving = self.diffusion.inverse_row(row)[self.labelled] * self.diffusion.walk.roots[row]
        return to_host(arriving * self._strengths) * self._class_weights[self.labels.codes]


def _crossing_weight(weights: Sparse, rows: slice, codes: Array) -> float:
    crossing = backend_of(codes).per_entry(weights, codes[rows]) != codes[weights.indices]
    return float((weights.data * crossing).sum(dtype=np.float64))


def _short_diffusion(walk: Walk, sources: Array) -> Array:
    values = sources
    for _ in range(_SMOOTHING_STEPS):
        values = walk.step(values, _SMOOTHING, sources)
    return values


def _leaves(weights: Sparse, rows: slice) -> tuple[Array, Array]:
    """The rows with one neighbour, and that neighbour."""
    xp = backend_of(weights).xp
    leaves = xp.flatnonzero(xp.diff(weights.indptr) == 1)
    return leaves + rows.start, weights.indices[weights.indptr[leaves]]


def _pull(shares: np.ndarray) -> np.ndarray:
    """The weight that its share gives each class."""
    return np.maximum(shares / shares.max(), 1e-12) ** _SHARE_POWER


def _sharpened(densities: Array) -> Array:
    backend = backend_of(densities)
    votes = densities + _BACKGROUND * backend.row_peaks(-densities)[:, None]
    votes *= reciprocal(backend.row_peaks(votes))[:, None]
    return votes**_SHARPNESS
