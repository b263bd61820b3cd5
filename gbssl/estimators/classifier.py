"""Label propagation as a classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gbssl._api import propagate
from gbssl._support import InputError
from gbssl.inputs import as_labels, as_vector, is_unlabeled


class GraphClassifier(ClassifierMixin, BaseEstimator):
    """A semi-supervised classifier: `fit` takes labelled and unlabelled rows together.

    In `y`, -1 always marks a row without a label, as do NaN, None and "".

    Parameters
    ----------
    method, solver, alpha, tol, terms, rank, columns, anchors, k, sigma, metric, search, prior, \
backend, seed, progress
        As in `gbssl.propagate`.

    Attributes
    ----------
    classes_ : array of shape (c,)
    transduction_ : array of shape (n,)
        The label of each fitted row. An unreached row keeps its marker.
    label_distributions_ : array of shape (n, c)
    n_iter_ : int
    result_ : gbssl.Result
        For `confidence`, `suggest`, `suspects`, `explain` and `report`.

    Examples
    --------
    >>> model = GraphClassifier(k=2).fit([[0], [1], [2], [10], [11], [12]], [0, -1, -1, -1, -1, 1])
    >>> model.transduction_, model.predict([[3], [90]])
    (array([0, 0, 0, 1, 1, 1]), array([0, 1]))
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        solver: str = "auto",
        alpha: float | None = None,
        tol: float | None = None,
        terms: int | None = None,
        rank: int | None = None,
        columns: int | None = None,
        anchors: int | None = None,
        k: int | None = None,
        sigma: float | None = None,
        metric: str | None = None,
        search: str | None = None,
        prior: Any = None,
        backend: str | None = None,
        seed: int = 0,
        progress: bool | None = None,
    ) -> None:
        self.method = method
        self.solver = solver
        self.alpha = alpha
        self.tol = tol
        self.terms = terms
        self.rank = rank
        self.columns = columns
        self.anchors = anchors
        self.k = k
        self.sigma = sigma
        self.metric = metric
        self.search = search
        self.prior = prior
        self.backend = backend
        self.seed = seed
        self.progress = progress

    def fit(self, X: Any, y: Any) -> Self:
        """Label the rows of `X` (n, d) from `y` (n,). The model keeps its own copy of `X`."""
        if y is None:
            raise ValueError("GraphClassifier requires y to be passed, but the target y is None.")
        index = X.index if hasattr(X, "iloc") else None
        X = validate_data(self, X, accept_sparse="csr", copy=True, ensure_min_samples=2)
        if np.asarray(y).shape[1:] == (1,):
            column_or_1d(y, warn=True)
        try:
            labels = as_labels(y, X.shape[0], -1, index)
        except InputError as error:  # the marker cannot be changed here
            raise error.worded(change_marker="rename it") from None
        check_classification_targets(labels.classes.tolist())
        self.result_ = propagate(X, y, unlabeled=-1, **self.get_params())
        self.classes_ = self.result_.classes
        self.transduction_ = self.result_.labels
        self.n_iter_ = self.result_.report.iterations
        return self

    @property
    def label_distributions_(self) -> np.ndarray:
        return self.result_.proba

    def predict(self, X: Any) -> np.ndarray:
        """Labels (m,) for new rows (m, d), from their nearest fitted rows."""
        X = self._checked(X)
        return self.result_.predict(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities (m, c) for new rows (m, d), in the order of `classes_`."""
        X = self._checked(X)
        return self.result_.predict_proba(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on those rows of `X` that have a label in `y`."""
        check_consistent_length(X, y, sample_weight)
        truth = as_vector(y, "y").tolist()
        rows = [row for row, label in enumerate(truth) if not is_unlabeled(label)]
        if not rows:
            raise ValueError("y has no labels to score against: every entry is -1 or missing.")
        guesses = self.predict(X).tolist()
        is_right = [not is_unlabeled(guesses[row]) and guesses[row] == truth[row] for row in rows]
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(np.average(is_right, weights=weights))

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, accept_sparse="csr", reset=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
