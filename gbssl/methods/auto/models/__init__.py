"""The models of the pool. To add one, write its file, give it settings, and list it here."""

from gbssl.methods.auto.models import (
    convolution,
    diffusion,
    discriminant,
    forest,
    predictions,
    ridge,
    smoothing,
)
from gbssl.methods.auto.models.base import Model, Predictor, Scores

FROM_LABELS = (
    Model("diffusion", diffusion.scores, on_graph=True),
    Model("ridge", ridge.scores),
    Model("forest", forest.scores, needs_held_out=True),
    Model("convolution", convolution.scores, applies=convolution.applies),
    Model("smoothed_predictions", predictions.smoothed, applies=predictions.applies),
    Model("predictions", predictions.scores, applies=predictions.applies),
)
REFINERS = (
    Model("discriminant", discriminant.scores),
    Model("convolved_discriminant", convolution.self_trained, applies=convolution.applies),
    Model("smoothing", smoothing.scores, on_graph=True),
)
"""These learn from the pooled probabilities too, and run in this order."""

__all__ = ["FROM_LABELS", "REFINERS", "Model", "Predictor", "Scores", "predictions", "ridge"]
