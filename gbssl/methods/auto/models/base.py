"""What a model of the pool is, and how one that reads features scores all rows."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple, Protocol

import numpy as np

from gbssl.backends import Array, Backend, move
from gbssl.methods.auto.task import Task
from gbssl.neighbors import Points


class Scorer(Protocol):
    """The (r, c) log scores of a slice of points, or those of their (r, m) `codes` alone."""

    def __call__(self, points: Points, rows: slice, codes: Array = None) -> Array: ...


class Predictor(Protocol):
    """A fitted model of the features. It is a few arrays on the host."""

    @property
    def reads(self) -> Literal["raw", "points"]: ...

    @property
    def row_cost(self) -> int:
        """About how many numbers it holds at once for each row."""

    def on(self, backend: Backend) -> Scorer: ...


class Scores(NamedTuple):
    table: Array
    """Log likelihoods up to a factor, and up to a constant in each row."""
    predictor: Predictor | None = None
    """What gives such scores to new rows. Without one, they take those of their neighbours."""


class Model(NamedTuple):
    name: str
    scores: Callable[[Task, Array], Scores | None]
    """From the task and the pool's probabilities so far; None if the model does not apply."""
    on_graph: bool = False
    needs_held_out: bool = False
    """Whether it is worthless with so few labels that none can be held out."""
    applies: Callable[[Task], bool] = lambda task: True
    """Whether the task has the input that it reads."""


def predicted(predictor: Predictor, task: Task) -> Scores:
    """The predictor's scores for all of a task's rows."""
    features, candidates = task.features, task.candidates
    assert features is not None
    rows = getattr(features, predictor.reads).rows
    codes = [] if candidates.codes is None else [features.of_distinct(candidates.codes)]
    parts = rows.blockwise(partial(_table, predictor, candidates.classes), *codes)
    table = parts[0] if len(parts) == 1 else rows.backend.xp.concatenate(parts)
    return Scores(move(features.of_all(table), task.graph.backend), predictor)


def _table(predictor: Predictor, classes: int, points: Points, codes: Array = None) -> Array:
    backend = points.backend
    score, width = predictor.on(backend), classes if codes is None else codes.shape[1]
    table = backend.xp.empty((len(points), width), dtype=np.float32)

    def fill(rows: slice) -> None:
        table[rows] = score(points, rows, None if codes is None else codes[rows])

    backend.map(fill, backend.chunks(len(points), max(points.row_cost, predictor.row_cost)))
    return table
