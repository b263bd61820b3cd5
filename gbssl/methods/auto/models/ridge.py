"""Ridge regression of the one-hot labels on all standardised columns."""

from typing import Literal

import numpy as np
lazy from scipy.sparse.linalg import LinearOperator, cg

from gbssl.backends import Array, as_dense, to_host
from gbssl.methods.auto.models.base import Scores, predicted
from gbssl.methods.auto.models.linear import LinearModel, Scaling
from gbssl.methods.auto.task import Task


def scores(task: Task, proba: Array) -> Scores | None:
    model = task.ridge or fit(task)
    return predicted(model, task) if model else None


def fit(task: Task, reads: Literal["raw", "points"] | None = None) -> LinearModel | None:
    """Minimises sum of w_i |z_i B + b - y_i|² + penalty |B|², where w evens out the classes."""
    if (features := task.features) is None:
        return None
    # Words are already weighted in the graph's points, and standardising would magnify rare ones.
    reads = reads or ("points" if features.points.rows.is_sparse else "raw")
    view, (rows, codes) = getattr(features, reads), task.training
    means, variances = view.means, view.variances
    if not len(rows) or not variances.any():
        return None
    scale = np.ones(len(means))
    if reads == "raw":
        scale = np.where(variances > 0, variances * np.count_nonzero(variances), np.inf) ** -0.5
    scaling, labelled = Scaling(means, scale), features.gather(view, rows)
    Z = to_host(scaling.on(labelled.backend)(labelled, slice(None)))
    used = np.unique(Z.indices) if labelled.is_sparse else np.flatnonzero(scale)
    Z, classes = Z[:, used], task.candidates.classes

    weights = (np.bincount(codes)[codes] ** -task.settings.ridge_balance).astype(np.float32)
    weights /= weights.mean()
    mean, transposed, shape = weights @ Z / len(rows), Z.T, (len(used), classes)

    def correlate(targets: np.ndarray) -> np.ndarray:
        """Z' W (targets - their mean), in which centring Z too would change nothing."""
        targets -= weights @ targets / len(rows)
        targets *= weights[:, None]
        return transposed @ targets

    # With no more columns than classes, the normal matrix costs less than one step without it.
    gram = correlate(as_dense(Z).copy()) if len(used) <= classes else None

    def normal_product(flat: np.ndarray) -> np.ndarray:
        block = flat.reshape(shape)
        product = correlate(Z @ block) if gram is None else gram @ block
        return product.ravel() + task.settings.ridge_penalty * flat

    normal = LinearOperator((len(used) * classes,) * 2, normal_product, dtype=np.float32)
    one_hot = (codes[:, None] == np.arange(classes)).astype(np.float32)
    solution = cg(normal, correlate(one_hot).ravel(), rtol=1e-3, maxiter=100)[0].reshape(shape)
    # The fit shrinks with the number of classes, so scale the labels' own scores to a mean of 1.
    fitted = Z @ solution - mean @ solution
    coefficients = np.zeros((len(scale), classes), np.float32)
    coefficients[used] = solution / max(float(fitted[np.arange(len(rows)), codes].mean()), 0.01)
    intercepts = scaling.shift(labelled) @ coefficients - mean @ coefficients[used]
    return LinearModel(reads, scaling, coefficients, intercepts)
