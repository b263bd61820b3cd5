"""The default method: spread the labels, weigh the classes, ask the features, smooth, calibrate."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from gbssl.backends import Array, backend_of, to_host
from gbssl.methods.base import Columns, Method, Problem
from gbssl.methods.blending import with_features
from gbssl.methods.calibration import calibrated, echoes
from gbssl.methods.diffusion import Diffusion
from gbssl.methods.shares import estimate_shares, reciprocal, shares_from_counts, sinkhorn_scale
from gbssl.methods.smoothing import smoothed
from gbssl.methods.walk_length import is_starved, stretched_alpha, usual_alpha
from gbssl.solvers import Solution

_OUTLIER = 0.1  # a label with this share of the mean degree spreads half as much
_SHARE_POWER = 0.7  # diffusion blurs likelihoods, so a full prior would overrule them
_BACKGROUND = 0.7  # of a row's weakest score: what arrives from everywhere says nothing
_SHARPNESS = 6
_FEWEST_HELD_OUT = 10


class Auto(Method):
    """Its `scores` are linear in the labels; later steps may overrule them in doubtful rows."""

    name = "auto"
    options = "alpha", "prior"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._set_alpha(problem.alpha or usual_alpha(len(self.graph), len(self.labels.rows)))
        self._class_weights = np.zeros(len(self.labels.classes))

    def _set_alpha(self, alpha: float) -> None:
        self.chosen["alpha"] = alpha
        self.diffusion = Diffusion(self.graph, alpha, self.problem.solver, rooted=True)

    @cached_property
    def _strengths(self) -> Array:
        """Sources that spread about the same mass from each label, but less from an outlier."""
        degrees = self.diffusion.transition.degrees
        degrees = degrees / degrees.mean()
        return 1 / (degrees[self.labelled] + _OUTLIER)

    def solve(self, classes: slice) -> Columns:
        backend, xp, n = self.backend, self.backend.xp, len(self.graph)
        one_hot = backend.upload(self.labels.one_hot(classes))
        sources = self.on_labelled_rows(one_hot * self._strengths[:, None])
        is_whole = self.is_whole(classes)
        solution = self._spread_far_enough(sources) if is_whole else self.diffusion.solve(sources)
        spread, settled = self.diffusion.resolve(
            solution, sources, (lambda: self.reachable) if is_whole else None
        )
        del sources
        # As a density with a mean of 1, a class no longer gains by having more labels.
        weights = n * reciprocal(to_host(xp.ones(n) @ spread))
        shares = self.problem.prior
        if is_whole and self.converges:
            densities = spread * backend.upload(weights)
            densities[~settled] = 0
            evidence, shares = self._refine(densities, one_hot, weights)
            del densities
            weights *= _pull(shares)
        else:
            shares = shares_from_counts(self.labels.counts) if shares is None else shares
            weights *= _pull(shares)[classes]
            evidence = (spread * backend.upload(weights)) ** 2
        self._class_weights[classes] = weights
        bound = solution.status.error_bound
        status = replace(solution.status, error_bound=bound and bound * float(weights.max()))
        scores = solution.values * backend.upload(weights)
        scores *= self.diffusion.transition.roots[:, None]
        return Columns(scores, evidence, settled, status)

    def _spread_far_enough(self, sources: Array) -> Solution:
        solution, problem = self.diffusion.solve(sources), self.problem
        # The plain series would take as many terms as the horizon has steps.
        if problem.alpha or not self.converges or problem.solver.name == "neumann":
            return solution
        alpha = stretched_alpha(self.diffusion.alpha, len(self.graph), self.labels.counts)
        starves = partial(is_starved, solution.values, self.labels.counts)
        # Finding the reachable rows is a search on the host, so it comes last.
        if not (alpha and starves(len(self.graph)) and starves(int(self.reachable.sum()))):
            return solution
        self._set_alpha(alpha)
        return self.diffusion.solve(sources)

    def _refine(
        self, densities: Array, one_hot: Array, weights: np.ndarray
    ) -> tuple[Array, np.ndarray]:
        """Calibrated evidence, and the class shares used. Overwrites `densities`."""
        backend, labels, prior = self.backend, self.labels, self.problem.prior
        held_out = self._hold_out(densities, weights)
        shares = estimate_shares(densities, labels.counts) if prior is None else prior
        support = densities @ backend.upload(shares)
        votes = _sharpened(densities, backend.upload(_pull(shares)))
        opinion = sinkhorn_scale(votes, backend.upload(shares), self._matching_steps())
        opinion, voice = with_features(self.graph, opinion, self.labelled, one_hot)
        hits = (to_host(opinion[self.labelled].argmax(axis=1)) == labels.codes)[held_out]
        self.chosen |= {
            "largest_share": float(shares.max()),
            "feature_weight": voice,
            "held_out_accuracy": float(hits.mean()) if len(hits) else None,
        }
        votes = smoothed(self.graph, opinion, self.labelled, one_hot)
        return calibrated(votes, support, labels, hits), shares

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

    def _matching_steps(self) -> int:
        """How firmly the classes are held to their shares: by how well those are known."""
        if self.problem.prior is not None:
            return 24
        return 2 if self.labels.counts.mean() >= 3 else 0

    def influence(self, row: int) -> np.ndarray:
        """Each label's part of `scores[row]`, the weighted diffusion before the later steps."""
        arriving = (
            self.diffusion.inverse_row(row)[self.labelled] * self.diffusion.transition.roots[row]
        )
        return to_host(arriving * self._strengths) * self._class_weights[self.labels.codes]


def _pull(shares: np.ndarray) -> np.ndarray:
    """The weight that its share gives each class."""
    return np.maximum(shares / shares.max(), 1e-4) ** _SHARE_POWER


def _sharpened(densities: Array, pulls: Array) -> Array:
    """`densities`, turned in place into votes."""
    backend, weights = backend_of(densities), pulls**_SHARPNESS

    def sharpen(rows: slice) -> None:
        votes = densities[rows] + _BACKGROUND * backend.row_peaks(-densities[rows])[:, None]
        votes *= reciprocal(backend.row_peaks(votes))[:, None]
        densities[rows] = votes**_SHARPNESS * weights

    backend.map(sharpen, backend.chunks(*densities.shape))
    return densities
