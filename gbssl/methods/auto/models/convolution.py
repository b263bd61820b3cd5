"""For a supplied graph: linear models of the features, once they have spread along its edges.

The features become Z = sum of (alpha S)^i X, in rows of unit length, as in simplified graph
convolution. A new row has no edges, so it takes the scores of the nodes that it resembles.
"""

from dataclasses import replace

from gbssl.backends import Array
from gbssl.methods.auto.models import discriminant, ridge
from gbssl.methods.auto.models.base import Scores, predicted
from gbssl.methods.auto.task import Task


def applies(task: Task) -> bool:
    return task.features is not None and task.features.convolved is not None


def scores(task: Task, proba: Array) -> Scores | None:
    model = ridge.fit(own := _convolved(task), "points")
    return Scores(predicted(model, own).table) if model else None


def self_trained(task: Task, proba: Array) -> Scores | None:
    found = discriminant.scores(_convolved(task), proba)
    return Scores(found.table) if found else None


def _convolved(task: Task) -> Task:
    assert task.features is not None
    assert task.features.convolved is not None
    features = replace(task.features, points=task.features.convolved)
    settings = task.settings._replace(ridge_penalty=task.settings.convolution_penalty)
    return replace(task, features=features, settings=settings)
