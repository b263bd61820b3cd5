"""Estimators for scikit-learn's pipelines and searches."""

from gbssl.estimators.classifier import GraphClassifier
from gbssl.estimators.reducers import PCA, TruncatedSVD
from gbssl.estimators.selection import LabelledKFold, labelled_scorer

__all__ = ["PCA", "GraphClassifier", "LabelledKFold", "TruncatedSVD", "labelled_scorer"]
