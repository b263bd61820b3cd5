"""The graph's model: the log density of each class's labels, once they have spread."""

import numpy as np

from gbssl.backends import Array, backend_of
from gbssl.methods.auto.models.base import Scores
from gbssl.methods.auto.task import Task


def scores(task: Task, proba: Array) -> Scores:
    backend, densities = backend_of(task.densities), task.densities
    table = backend.xp.empty_like(densities)

    def fill(rows: slice) -> None:
        weakest = -backend.row_peaks(-densities[rows])
        excess = densities[rows] - task.settings.background * weakest[:, None]
        table[rows] = backend.xp.log(excess + np.float32(1e-37))

    backend.map(fill, backend.chunks(*table.shape))
    return Scores(table)
