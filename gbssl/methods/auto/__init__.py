"""The default method: several models, pooled by how well they do on held-out labels."""

from gbssl.methods.auto.doubt import label_doubt
from gbssl.methods.auto.novelty import Novelty
from gbssl.methods.auto.pipeline import run_auto
from gbssl.methods.auto.pooled import HeldLabels, ModelReport, Pooled
from gbssl.methods.auto.predictor import ClassTable, PoolPredictor
from gbssl.methods.auto.similarity import likeness

__all__ = [
    "ClassTable",
    "HeldLabels",
    "ModelReport",
    "Novelty",
    "PoolPredictor",
    "Pooled",
    "label_doubt",
    "likeness",
    "run_auto",
]
