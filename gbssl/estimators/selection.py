"""Cross-validation on partly labelled data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.model_selection import BaseCrossValidator, StratifiedKFold
from sklearn.utils import _safe_indexing  # documented and public, despite its name

from gbssl.inputs import as_vector, is_unlabeled


def _labelled(y: Any, marker: Any) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have a label, and their labels in a type that scikit-learn knows."""
    values = as_vector(y, "y").tolist()
    rows = [row for row, value in enumerate(values) if not is_unlabeled(value, marker)]
    if not rows:
        raise ValueError(f"y has no labels here: every entry is {marker!r} or missing.")
    return np.array(rows), np.array([values[row] for row in rows])


class LabelledKFold(BaseCrossValidator):
    """Stratified folds of the labelled rows. The unlabelled rows are in every training set.

    Parameters
    ----------
    n_splits : int, default 5
    unlabeled : default -1
        What marks a row without a label, besides NaN, None and "".
    random_state : int, RandomState or None, default 0
        Shuffles the labelled rows.

    Examples
    --------
    >>> next(LabelledKFold(2).split(range(6), [0, 0, 1, 1, -1, -1]))
    (array([0, 3, 4, 5]), array([1, 2]))
    """

    def __init__(self, n_splits: int = 5, *, unlabeled: Any = -1, random_state: Any = 0) -> None:
        self.n_splits = n_splits
        self.unlabeled = unlabeled
        self.random_state = random_state

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Any, Any]]:
        """Yield the rows to fit on and the rows to test on. `X` and `groups` are ignored."""
        rows, labels = _labelled(y, self.unlabeled)
        folds = StratifiedKFold(self.n_splits, shuffle=True, random_state=self.random_state)
        for _, held in folds.split(rows, labels):
            yield np.delete(np.arange(len(y)), rows[held]), rows[held]

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits


@dataclass(frozen=True)
class _LabelledScorer:
    scorer: Callable[..., float]
    unlabeled: Any

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        rows, labels = _labelled(y, self.unlabeled)
        return self.scorer(estimator, _safe_indexing(X, rows), labels)


def labelled_scorer(scoring: Any = "accuracy", *, unlabeled: Any = -1) -> Callable[..., float]:
    """A scorer that looks only at the rows that have a label, for `scoring=`.

    Parameters
    ----------
    scoring : str or scorer, default "accuracy"
        Any of scikit-learn's, such as "f1_macro" or "neg_log_loss".
    unlabeled : default -1
        What marks a row without a label, besides NaN, None and "".

    Examples
    --------
    >>> from gbssl.estimators import GraphClassifier
    >>> X, y = [[0], [1], [10], [11]], [0, -1, 1, -1]
    >>> labelled_scorer("f1_macro")(GraphClassifier(k=1).fit(X, y), X, y)
    1.0
    """
    return _LabelledScorer(get_scorer(scoring), unlabeled)
