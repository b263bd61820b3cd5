"""Graphs, and the ways to weigh their edges."""

from gbssl.graph.build import build_graph
from gbssl.graph.graph import Graph
from gbssl.graph.space import Recipe, Space

__all__ = ["Graph", "Recipe", "Space", "build_graph"]
