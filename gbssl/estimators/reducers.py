"""The truncated SVD and PCA as transformers."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.sparsefuncs import mean_variance_axis
from sklearn.utils.validation import check_is_fitted, validate_data

from gbssl._api import pca, svd
from gbssl._support import check_count
from gbssl.estimators.seeds import with_seed

_FLOATS = [np.float64, np.float32]


def _variances(X: Any) -> np.ndarray:
    """Of each column. The sums are float64: in float32, long ones lose every digit."""
    if sp.issparse(X):
        return mean_variance_axis(X, 0)[1]
    mean, blocks = X.mean(axis=0, dtype=np.float64), np.array_split(X, min(len(X), 64))
    squares = [np.square(block - mean).sum(axis=0) for block in blocks]
    return (np.sum(squares, axis=0) / len(X)).astype(X.dtype)


class _Reducer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    components_: np.ndarray

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of `X` (n, d). `y` is ignored."""
        self.fit_transform(X)
        return self

    def _to_fit(self, X: Any, count: object, least_rows: int) -> Any:
        X = validate_data(
            self, X, accept_sparse="csr", dtype=_FLOATS, ensure_min_samples=least_rows
        )
        is_count = not isinstance(count, float | None)
        if is_count and check_count("n_components", count) > min(X.shape):
            raise ValueError(
                f"n_components={count} is too large for n_samples={X.shape[0]} and "
                f"n_features={X.shape[1]}."
            )
        return X

    def _options(self) -> dict[str, Any]:
        options = self.get_params()
        del options["n_components"]
        return with_seed(options)

    def _to_transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, accept_sparse="csr", dtype=_FLOATS, reset=False)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class TruncatedSVD(_Reducer):
    """Project dense or sparse rows on their leading singular vectors, without centring.

    Parameters
    ----------
    n_components : int, default 2
    tol, backend, seed
        As in `gbssl.svd`.
    random_state : int or RandomState, optional
        scikit-learn's name for `seed`, which it overrides.

    Attributes
    ----------
    components_ : array of shape (n_components, d)
    singular_values_, explained_variance_, explained_variance_ratio_ : shape (n_components,)

    Examples
    --------
    >>> TruncatedSVD(1).fit([[3.0, 0.0], [0.0, 4.0]]).singular_values_
    array([4.])
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        tol: float | None = None,
        backend: str | None = None,
        seed: int | None = 0,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.tol = tol
        self.backend = backend
        self.seed = seed
        self.random_state = random_state

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit to `X` (n, d), and return its scores (n, n_components)."""
        X = self._to_fit(X, self.n_components, least_rows=1)
        factors = svd(X, self.n_components, **self._options())
        scores = factors.compress_columns()
        self.components_, self.singular_values_ = factors.Vt, factors.s
        self.explained_variance_ = _variances(scores)
        self.explained_variance_ratio_ = self.explained_variance_ / (_variances(X).sum() or 1)
        return scores

    def transform(self, X: Any) -> np.ndarray:
        """The scores (m, n_components) of new rows (m, d)."""
        return self._to_transform(X) @ self.components_.T

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The rows (m, d) that have the scores `X` (m, n_components)."""
        check_is_fitted(self)
        return check_array(X) @ self.components_


class PCA(_Reducer):
    """Project dense or sparse rows on the directions in which they vary most.

    Parameters
    ----------
    n_components : int or float, optional
        A count, or the share of the variance to keep. By default, all.
    standardize, whiten, tol, backend, seed
        As in `gbssl.pca`.
    random_state : int or RandomState, optional
        scikit-learn's name for `seed`, which it overrides.

    Attributes
    ----------
    n_components_ : int
    components_ : array of shape (n_components_, d)
    singular_values_, explained_variance_, explained_variance_ratio_ : shape (n_components_,)
    mean_ : array of shape (d,)

    Examples
    --------
    >>> PCA(1).fit([[0.0, 1.0], [3.0, 5.0], [6.0, 9.0]]).components_
    array([[0.6, 0.8]])
    """

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        standardize: bool = False,
        whiten: bool = False,
        tol: float | None = None,
        backend: str | None = None,
        seed: int | None = 0,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.standardize = standardize
        self.whiten = whiten
        self.tol = tol
        self.backend = backend
        self.seed = seed
        self.random_state = random_state

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit to `X` (n, d), and return its scores (n, n_components_)."""
        X, count = self._to_fit(X, self.n_components, least_rows=2), self.n_components
        self._model = model = pca(X, min(X.shape) if count is None else count, **self._options())
        self.components_, self.singular_values_ = model.components, model.singular_values
        self.explained_variance_ = model.explained_variance
        self.explained_variance_ratio_ = model.explained_variance_ratio
        self.mean_, self.n_components_ = model.mean, len(model.components)
        return model.scores.copy()

    def transform(self, X: Any) -> np.ndarray:
        """The scores (m, n_components_) of new rows (m, d)."""
        X = self._to_transform(X)
        return self._model.transform(X, backend=self.backend)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The rows (m, d) that have the scores `X` (m, n_components_)."""
        check_is_fitted(self)
        return self._model.inverse_transform(X)
