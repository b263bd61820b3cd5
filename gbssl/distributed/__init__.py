"""Row blocks on Dask, built from the single-machine pieces. Imported only for Dask input."""

from gbssl.distributed.blocks import as_block_features
from gbssl.distributed.decomposition import BlockMatrix
from gbssl.distributed.space import BlockSpace

__all__ = ["BlockMatrix", "BlockSpace", "as_block_features"]
