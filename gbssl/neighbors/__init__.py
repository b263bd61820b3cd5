"""Nearest neighbours."""

from gbssl.neighbors.dense import DensePoints, rough_median
from gbssl.neighbors.duplicates import Copies, find_copies
from gbssl.neighbors.exact import Neighbors, exact_search
from gbssl.neighbors.points import Points, Rows, as_distances
from gbssl.neighbors.search import (
    METRICS,
    SEARCHES,
    as_points,
    nearest_others,
    points_of,
    search_distinct,
    without_self,
)
from gbssl.neighbors.sketch import clip_outliers, sample_rows

__all__ = [
    "METRICS",
    "SEARCHES",
    "Copies",
    "DensePoints",
    "Neighbors",
    "Points",
    "Rows",
    "as_distances",
    "as_points",
    "clip_outliers",
    "exact_search",
    "find_copies",
    "nearest_others",
    "points_of",
    "rough_median",
    "sample_rows",
    "search_distinct",
    "without_self",
]
