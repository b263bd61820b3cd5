"""Label propagation as a classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gbssl._api import propagate
from gbssl.estimators.seeds import with_seed
from gbssl.graph import Graph
from gbssl.inputs import (
    DEFAULT_MARKERS,
    as_frame,
    as_vector,
    column_names,
    is_frame,
    is_texts,
    is_unlabeled,
    refuse_annotated,
    stamp_of,
    stamped,
)


class GraphClassifier(ClassifierMixin, BaseEstimator):
    """A semi-supervised classifier: `fit` takes labelled and unlabelled rows together.

    `X` and `y` are what `gbssl.propagate` takes: arrays, mixed tables, texts or a `Graph`.

    Parameters
    ----------
    method, encoder, embed, solver, alpha, tol, terms, rank, columns, anchors, k, sigma, metric, \
search, prior, backend, seed, progress
        As in `gbssl.propagate`.
    unlabeled : default "auto"
        As there. "auto" is its default: -1, NaN, None and "" mark a row without a label.
    random_state : int or RandomState, optional
        scikit-learn's name for `seed`, which it overrides.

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
        encoder: Any = None,
        embed: Any = None,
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
        unlabeled: Any = "auto",
        backend: str | None = None,
        seed: int | None = 0,
        random_state: Any = None,
        progress: bool | None = None,
    ) -> None:
        self.method = method
        self.encoder = encoder
        self.embed = embed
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
        self.unlabeled = unlabeled
        self.backend = backend
        self.seed = seed
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: Any) -> Self:
        """Label the rows of `X` (n, d) from `y` (n,). The model keeps its own copy of `X`."""
        if y is None:
            raise ValueError("GraphClassifier requires y to be passed, but the target y is None.")
        refuse_annotated(X, "X")
        if isinstance(X, Graph) or self._is_no_array(X):
            if is_frame(X := as_frame(X)):
                if not hasattr(X, "iloc") or all(isinstance(name, str) for name in X.columns):
                    self.feature_names_in_ = np.array(column_names(X), dtype=object)
                self.n_features_in_ = X.shape[1]
                X = X.copy() if hasattr(X, "iloc") else X  # other frames never change in place
        else:
            X = self._array(X, copy=True, ensure_min_samples=2)
        if getattr(y, "shape", ())[1:] == (1,):
            column_or_1d(y, warn=True)
        options = with_seed(self.get_params(deep=False)) | {"unlabeled": self._marker}
        self.result_ = propagate(X, y, **options)
        check_classification_targets(self.result_.classes.tolist())
        self.classes_ = self.result_.classes
        self.transduction_ = self.result_.labels
        self.n_iter_ = self.result_.report.iterations
        return self

    def fit_predict(self, X: Any, y: Any) -> np.ndarray:
        """`fit`, and then the label of each of those rows."""
        return self.fit(X, y).transduction_

    @property
    def label_distributions_(self) -> np.ndarray:
        """(n, c): the probabilities of the fitted rows."""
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
        marker = -1 if self._marker is DEFAULT_MARKERS else self._marker
        rows = [row for row, label in enumerate(truth) if not is_unlabeled(label, marker)]
        if not rows:
            raise ValueError(
                f"y has no labels to score against: every entry is {marker!r} or missing."
            )
        guesses = self.predict(X).tolist()
        is_right = [
            not is_unlabeled(guesses[row], marker) and guesses[row] == truth[row] for row in rows
        ]
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(np.average(is_right, weights=weights))

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        return (
            X if self._is_no_array(X) or self.result_.graph.encoder else self._array(X, reset=False)
        )

    def _is_no_array(self, X: Any) -> bool:
        return is_frame(as_frame(X)) or is_texts(X) or self.encoder is not None

    def _array(self, X: Any, **checks: Any) -> Any:
        array = validate_data(self, X, accept_sparse="csr", **checks)
        return stamped(array, encoding) if (encoding := stamp_of(X)) else array

    @property
    def _marker(self) -> Any:
        is_default = isinstance(self.unlabeled, str) and self.unlabeled == "auto"
        return DEFAULT_MARKERS if is_default else self.unlabeled

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
