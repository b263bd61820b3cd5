"""Graphs, and the ways to weigh their edges."""

from gbssl.graph.build import build_edges
from gbssl.graph.edges import Edges, LocalEdges, step_costs
from gbssl.graph.features import encoded
from gbssl.graph.graph import Graph
from gbssl.graph.lists import NeighborLists
from gbssl.graph.schema import Schema
from gbssl.graph.simplex import lnp_weights, minimise_on_simplex
from gbssl.graph.space import LocalSpace, Recipe, Space
from gbssl.graph.storage import pack_encoder, unpack_encoder
from gbssl.graph.transform import Transform, systematic_sample

__all__ = [
    "Edges",
    "Graph",
    "LocalEdges",
    "LocalSpace",
    "NeighborLists",
    "Recipe",
    "Schema",
    "Space",
    "Transform",
    "build_edges",
    "encoded",
    "lnp_weights",
    "minimise_on_simplex",
    "pack_encoder",
    "step_costs",
    "systematic_sample",
    "unpack_encoder",
]
