"""Nearest neighbours."""

from gbssl.neighbors.approximate import WORTHWHILE, probe_until_recall, refine, routing
from gbssl.neighbors.cells import Cells, CellSearch, by_cell, draw_centres
from gbssl.neighbors.dense import DensePoints, rough_median
from gbssl.neighbors.duplicates import Copies, find_copies, find_near_copies
from gbssl.neighbors.exact import Neighbors, exact_search, nearest_first
from gbssl.neighbors.kept import KeptIndex
from gbssl.neighbors.points import Points, Rows, as_distances, safe_scale
from gbssl.neighbors.recall import SAMPLE_ROWS
from gbssl.neighbors.search import (
    BOUNDED,
    METRICS,
    SEARCHES,
    Index,
    are_few,
    as_points,
    is_cheap,
    nearest_others,
    points_of,
    search_distinct,
    without_self,
)
from gbssl.neighbors.shortlist import Shortlist
from gbssl.neighbors.subspace import clip_outliers, sample_rows, sketch

__all__ = [
    "BOUNDED",
    "METRICS",
    "SAMPLE_ROWS",
    "SEARCHES",
    "WORTHWHILE",
    "CellSearch",
    "Cells",
    "Copies",
    "DensePoints",
    "Index",
    "KeptIndex",
    "Neighbors",
    "Points",
    "Rows",
    "Shortlist",
    "are_few",
    "as_distances",
    "as_points",
    "by_cell",
    "clip_outliers",
    "draw_centres",
    "exact_search",
    "find_copies",
    "find_near_copies",
    "is_cheap",
    "nearest_first",
    "nearest_others",
    "points_of",
    "probe_until_recall",
    "refine",
    "rough_median",
    "routing",
    "safe_scale",
    "sample_rows",
    "search_distinct",
    "sketch",
    "without_self",
]
