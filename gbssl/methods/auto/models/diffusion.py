"""The graph's model: the log density of each class's labels, once they have spread."""

import numpy as np

from gbssl.backends import Array, backend_of
from gbssl.methods.auto.models.base import Scores
from gbssl.methods.auto.task import Task


def scores(task: Task, proba: Array) -> Scores:
    return Scores(backend_of(task.densities).xp.log(task.densities + np.float32(1e-37)))
