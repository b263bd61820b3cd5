"""Estimators for scikit-learn's pipelines and searches."""

from gbssl._support import needs_extra

with needs_extra("sklearn"):
    from gbssl.estimators.classifier import GraphClassifier
    from gbssl.estimators.reducers import PCA, TruncatedSVD

__all__ = ["PCA", "GraphClassifier", "TruncatedSVD"]
