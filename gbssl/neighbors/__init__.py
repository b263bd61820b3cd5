"""Nearest neighbours."""

from gbssl.neighbors.dense import DensePoints
from gbssl.neighbors.duplicates import Copies, find_copies
from gbssl.neighbors.exact import Neighbors, exact_search
from gbssl.neighbors.points import Points
from gbssl.neighbors.search import (
    METRICS,
    SEARCHES,
    as_points,
    nearest_others,
    search_distinct,
    without_self,
)

__all__ = [
    "METRICS",
    "SEARCHES",
    "Copies",
    "DensePoints",
    "Neighbors",
    "Points",
    "as_points",
    "exact_search",
    "find_copies",
    "nearest_others",
    "search_distinct",
    "without_self",
]
