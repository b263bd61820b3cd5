"""A random forest, for tables in which a few columns decide. scikit-learn grows the trees."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
lazy from sklearn import config_context
lazy from sklearn.tree import DecisionTreeRegressor

from gbssl._support import check_indices, stored
from gbssl.backends import HOST, Array, Backend, Trees, as_dense, to_host
from gbssl.methods.auto.candidates import Candidates
from gbssl.methods.auto.models.base import Scorer, Scores, predicted
from gbssl.methods.auto.task import Task
from gbssl.neighbors import Points

_SMOOTHING = 0.02  # added to each share of the votes, so that its logarithm is finite
_FEWEST_TREES = 8


@stored("forest", columns="d", roots="t", thresholds="n", offsets="c")
@dataclass(frozen=True)
class Forest:
    """`Trees`, as a file holds them."""

    columns: np.ndarray
    """The columns that the trees split on."""
    roots: np.ndarray
    features: np.ndarray
    """For each node, a position in `columns`."""
    thresholds: np.ndarray
    children: np.ndarray
    """(nodes, 2)"""
    codes: np.ndarray
    offsets: np.ndarray
    """Minus the log share of each class among the labels, which turns votes into likelihoods."""
    reads: Literal["raw"] = "raw"
    smoothing: float = _SMOOTHING

    def check(self) -> None:
        """Every walk must end at a leaf."""
        count = len(self.thresholds)
        check_indices(self.roots, (len(self.roots),), count)
        check_indices(self.features, (count,), len(self.columns))
        check_indices(self.children, (count, 2), count)
        check_indices(self.codes, (count,), len(self.offsets), -1)
        steps = np.sign(self.children - np.arange(count)[:, None])
        if (steps != (self.codes < 0)[:, None]).any():
            raise ValueError("impossible trees")

    @property
    def row_cost(self) -> int:
        return max(4 * len(self.roots), len(self.offsets))

    def on(self, backend: Backend) -> Scorer:
        parts = self.roots, self.features, self.thresholds, self.children.ravel(), self.codes
        trees = Trees(*map(backend.upload, parts))
        columns, offsets = backend.upload(self.columns), backend.upload(self.offsets)

        def score(points: Points, rows: slice, codes: Array = None) -> Array:
            votes = backend.votes(trees, points.in_columns(rows, columns), len(self.offsets))
            shares = votes.astype(np.float32) / len(self.roots)
            return Candidates(0, codes).pick(backend.xp.log(shares + self.smoothing) + offsets)

        return score


def scores(task: Task, proba: Array) -> Scores | None:
    if (features := task.features) is None or not len(task.training[0]):
        return None
    (rows, codes), settings = task.training, task.settings
    share = task.effort * min(settings.tree_classes / len(task.counts), 1) ** 2
    if (count := int(settings.trees * share)) < _FEWEST_TREES:
        return None
    labelled = features.gather(features.raw, rows)
    X = to_host(labelled.coordinates(slice(None), np.float64))
    X = X[:, : labelled.width - features.terms]  # words are too rare to split on
    if not X.shape[1] or not len(columns := _deciding_columns(X, codes, settings.tree_columns)):
        return None
    values = to_host(labelled.in_columns(slice(None), labelled.backend.upload(columns)))
    # Trees see ranks, so that units cannot matter, and classes in the order in which they come.
    levels, ranks = zip(*(np.unique(each, return_inverse=True) for each in values.T), strict=True)
    is_first = np.diff(codes, prepend=-1) != 0
    X, names = np.array(ranks, np.float32).T, codes[is_first]
    y = np.eye(len(names))[is_first.cumsum() - 1]
    affordable = settings.tree_work // (len(rows) * (len(names) + 16))
    tried = int(np.clip(affordable, len(columns) ** 0.5, (len(columns) + 1) // 2))
    seeds = np.random.default_rng(task.seed).integers(2**32, size=count)
    trees = HOST.map(lambda seed: _grow(X, y, tried, seed), seeds.tolist())

    sizes = [len(tree[0]) for tree in trees]
    splits, middles, children, best = map(np.concatenate, zip(*trees, strict=True))
    roots, is_leaf, own = np.cumsum(sizes) - sizes, splits < 0, np.arange(len(splits))
    children = np.where(is_leaf[:, None], own[:, None], children + roots.repeat(sizes)[:, None])
    splits = splits.clip(0)
    below = np.cumsum([0, *map(len, levels)])[splits] + middles.clip(0).astype(np.intp)
    low, high = np.concatenate(levels)[[below, below + 1]]
    thresholds = np.where((middle := low / 2 + high / 2) < high, middle, low)
    leaves = np.where(is_leaf, names[best], -1)
    offsets = -np.log(task.counts / len(task.codes) + _SMOOTHING).astype(np.float32)
    return predicted(Forest(columns, roots, splits, thresholds, children, leaves, offsets), task)


def _deciding_columns(X: Any, codes: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` ascending columns, with the largest share of their variance between classes.

    There are none if the last of them is half as telling as the first: where the classes differ in
    so many columns, a tree would use too few of them.
    """
    columns, n = np.flatnonzero(as_dense(X.max(axis=0) - X.min(axis=0))), len(codes)
    if len(columns) <= count:
        return columns
    X = X[:, columns] if HOST.sparse.issparse(X) else X[:, columns] - X[0, columns]
    members = HOST.csr(
        np.bincount(codes)[codes] ** -0.5, codes, np.arange(n + 1), (n, max(codes) + 1)
    )
    sums, of_mean = members.T @ X, X.sum(axis=0) ** 2 / n
    between, total = ((table * table).sum(axis=0) - of_mean for table in (sums, X))
    shares = (between / np.maximum(total, 1e-300)).round(6)
    best = np.argsort(-shares, kind="stable")[:count]
    return np.sort(columns[best]) if 2 * shares[best[-1]] < shares[best[0]] else columns[:0]


def _grow(X: np.ndarray, y: np.ndarray, tried: int, seed: int) -> tuple[Any, ...]:
    """A tree on a bootstrap sample: each node's column, threshold, children and commonest class.

    The squared error of a one-hot `y` is Gini's impurity, and a regressor has fewer checks to run.
    """
    random = np.random.RandomState(seed)
    drawn = np.bincount(random.randint(len(y), size=len(y)), minlength=len(y)).astype(float)
    model = DecisionTreeRegressor(max_features=tried, random_state=random)
    with config_context(skip_parameter_validation=True, assume_finite=True):
        tree = model.fit(X, y, sample_weight=drawn, check_input=False).tree_
    children = np.stack([tree.children_left, tree.children_right], axis=1)
    return tree.feature, tree.threshold, children, tree.value[:, :, 0].argmax(axis=1)
