"""Graphs, and the ways to weigh their edges."""

from gbssl.graph.build import build_edges
from gbssl.graph.edges import Edges, LocalEdges, step_costs
from gbssl.graph.graph import Graph
from gbssl.graph.lists import NeighborLists
from gbssl.graph.simplex import lnp_weights, minimise_on_simplex
from gbssl.graph.space import LocalSpace, Recipe, Space
from gbssl.graph.transform import systematic_sample

__all__ = [
    "Edges",
    "Graph",
    "LocalEdges",
    "LocalSpace",
    "NeighborLists",
    "Recipe",
    "Space",
    "build_edges",
    "lnp_weights",
    "minimise_on_simplex",
    "step_costs",
    "systematic_sample",
]
