"""Each stage and model of the default, against independent arithmetic."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import dirichlet_multinomial, norm
from sklearn.linear_model import Ridge

import gbssl
from gbssl.methods.auto.pooling import HeldOut, fit_weights
from gbssl.methods.auto.priors import Prior, sinkhorn_scale
from gbssl.methods.auto.settings import SETTINGS
from gbssl.methods.auto.sparse_diffusion import pruned_series
from gbssl.methods.shares import shares_from_counts
from tests.reference import blobs, rng


def test_the_weights_minimise_the_penalised_log_loss():
    codes, usual = np.arange(200) % 4, np.array([3, 0.5, 0.4])
    truth = np.eye(4, dtype=np.float32)[codes]
    scores = np.float32(
        rng().normal(size=(3, 200, 4)) + truth * np.array([0.2, 1, 2])[:, None, None]
    )
    held = HeldOut(truth, np.zeros(4, np.float32), np.ones((1, 200), bool))
    covariance = SETTINGS.weight_spread**2 * np.eye(3) + SETTINGS.common_spread**2

    def loss(logs):
        proba = softmax(np.tensordot(usual * np.exp(logs), scores, 1), axis=1)
        fit = -np.log(proba[np.arange(200), codes] + SETTINGS.loss_floor).sum()
        return fit + logs @ np.linalg.solve(covariance, logs) / 2

    found = fit_weights(held, scores, usual[None], SETTINGS)[0][0]
    np.testing.assert_allclose(found, usual * np.exp(minimize(loss, np.zeros(3)).x), rtol=0.03)


@pytest.mark.parametrize("usual", [0.3, 1, 3])
def test_the_evidence_is_the_integral_over_the_prior(usual):
    codes = np.arange(60) % 3
    truth = np.eye(3, dtype=np.float32)[codes]
    scores = np.float32(rng().normal(size=(1, 60, 3)) + truth)
    held = HeldOut(truth, np.zeros(3, np.float32), np.ones((1, 60), bool))
    logs, step = np.linspace(-6, 6, 601, retstep=True)
    proba = softmax(usual * np.exp(logs)[:, None, None] * scores, axis=2)
    likelihoods = (proba[:, np.arange(60), codes] + SETTINGS.loss_floor).prod(axis=1)
    prior = norm.pdf(logs, scale=np.hypot(SETTINGS.weight_spread, SETTINGS.common_spread))
    found = fit_weights(held, scores, np.array([[usual]]), SETTINGS).evidence[0]
    assert found == pytest.approx(np.log(likelihoods @ prior * step), abs=0.25)


def test_a_model_that_leaves_no_doubt_is_still_informative():
    truth = np.eye(4, dtype=np.float32)[np.arange(40) % 4]
    scores = np.float32([rng().normal(size=(40, 4)) + truth, 30 * truth])
    held = HeldOut(truth, np.zeros(4, np.float32), np.ones((1, 40), bool))
    weights, information, _ = fit_weights(held, scores, np.ones((1, 2)), SETTINGS)
    alone = softmax(weights[0, 0] * scores[0], axis=1)
    expected = [0, -np.log(alone[truth > 0]).mean()]
    np.testing.assert_allclose(information, expected, atol=1e-4)


def test_shares_are_the_posterior_mean():
    counts, concentrations = np.array([20, 4, 9]), [0.5, 2, 8, 100]
    evidence = [dirichlet_multinomial.pmf(counts - 1, [a] * 3, 30) for a in concentrations]
    means = [(counts - 1 + a) / (30 + 3 * a) for a in concentrations]
    expected = np.average(means, axis=0, weights=evidence)
    np.testing.assert_allclose(shares_from_counts(counts).mean, expected)


def test_firm_shares_are_met_and_loose_ones_are_only_offsets():
    likelihoods, shares = np.float32(rng().random((500, 3)) * [5, 1, 1]), np.array([0.1, 0.3, 0.6])
    proba = likelihoods * sinkhorn_scale(likelihoods, Prior(shares, 200), SETTINGS)
    np.testing.assert_allclose((proba.T / proba.sum(axis=1)).mean(axis=1), shares, rtol=0.02)
    np.testing.assert_allclose(
        sinkhorn_scale(likelihoods, Prior(shares, 0), SETTINGS), shares / 0.6
    )


def test_a_series_that_prunes_nothing_is_the_neumann_series():
    graph = gbssl.knn_graph(blobs()[0])
    W, sources = graph.weights.toarray(), np.eye(120, 5, dtype=np.float32)
    step = 0.8 * W / W.sum(axis=1, keepdims=True)
    expected = sum(np.linalg.matrix_power(step, power) for power in range(4)) @ sources
    found = pruned_series(graph.edges, sp.csr_array(sources), 0.8, 3, 0)
    np.testing.assert_allclose(found.toarray(), expected, rtol=1e-5)


@pytest.mark.parametrize("width", [3, 40])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_the_ridge_model_is_ridge_regression(form, width):
    X, _, y = blobs(n=300, d=width, labelled=9, spread=0.3)
    X = X * np.arange(1, width + 1) + 100
    Z = (X - X.mean(axis=0)) / X.std(axis=0) / width**0.5
    expected = Ridge(SETTINGS.ridge_penalty).fit(Z[:9], np.eye(3)[y[:9]]).predict(Z)
    expected -= expected.max(axis=1, keepdims=True)
    member = gbssl.propagate(form(X), y)._outcome.pooled.members["ridge"]
    unclipped = (member.table > -member.floor) & (expected < 0)
    factor = np.median(member.table[unclipped] / expected[unclipped])
    np.testing.assert_allclose(
        member.table, np.maximum(factor * expected, -member.floor), atol=0.01
    )


def test_the_models_parts_add_up_to_the_log_odds(backend):
    X, _, y = blobs(n=600, d=10, classes=4, labelled=40, spread=0.5)
    result = gbssl.propagate(X, y, backend=backend)
    assert sum(model.weight for model in result.report.models.values()) == pytest.approx(1)
    for row in 50, 300, 599:
        why, proba = result.explain(row), np.sort(result.proba[row])
        assert why.rival == result.top(2)[row, 1]
        assert sum(why.models.values()) == pytest.approx(np.log(proba[-1] / proba[-2]), rel=1e-3)
        assert "diffusion" in repr(why)


def test_the_diffusion_alone_has_the_same_scores_and_follows_them(backend):
    X, _, y = blobs(n=600, d=10, classes=4, labelled=30, spread=0.5)
    alone = gbssl.propagate(X, y, method="diffusion", backend=backend)
    np.testing.assert_array_equal(alone.scores, gbssl.propagate(X, y, backend=backend).scores)
    np.testing.assert_array_equal(alone.labels[30:], alone.scores.argmax(axis=1)[30:])
    assert (alone.report.method, alone.report.models) == ("diffusion", {})
