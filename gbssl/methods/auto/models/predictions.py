"""The user's guesses, as those of a model that now and then answers at random."""

from dataclasses import replace

import numpy as np

from gbssl.backends import Array
from gbssl.methods.auto.models import smoothing
from gbssl.methods.auto.models.base import Scores
from gbssl.methods.auto.task import Task


def applies(task: Task) -> bool:
    return task.guesses is not None


def scores(task: Task, proba: Array) -> Scores:
    """log(p + noise / c), which is flat in a row that has no guess."""
    table = _table(task) + np.float32(task.settings.guess_noise / task.candidates.classes)
    return Scores(task.graph.backend.xp.log(table, out=table))


def smoothed(task: Task, proba: Array) -> Scores:
    """The guesses and the labels, spread together over the graph."""
    settings = task.settings._replace(smoothing_steps=task.settings.guess_steps)
    return smoothing.scores(replace(task, settings=settings), _table(task))


def _table(task: Task) -> Array:
    return task.candidates.pick_sparse(task.graph.backend.upload(task.guesses))
