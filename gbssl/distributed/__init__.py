"""Row blocks on Dask, built from the single-machine pieces. Imported only for Dask input."""

from gbssl.distributed.blocks import as_block_features
from gbssl.distributed.decomposition import BlockMatrix
from gbssl.distributed.jobs import build_graph, graph_for_solving, knn

__all__ = ["BlockMatrix", "as_block_features", "build_graph", "graph_for_solving", "knn"]
