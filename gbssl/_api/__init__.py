"""The public functions."""

from gbssl._api.decompositions import pca, svd
from gbssl._api.labelling import propagate, similarity
from gbssl._api.search import knn, knn_graph

__all__ = ["knn", "knn_graph", "pca", "propagate", "similarity", "svd"]
