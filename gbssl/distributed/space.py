"""The space of a graph whose features stay on the workers."""

from functools import cached_property

from gbssl.distributed.exact import nearest_to
from gbssl.distributed.points import BlockPoints
from gbssl.graph import Space
from gbssl.neighbors import Copies, Neighbors, Points, find_copies

_MOST_ROWS = 2**31 - 1  # neighbours are numbered in int32


class BlockSpace(Space):
    distinct: BlockPoints

    @cached_property
    def raw(self) -> BlockPoints:
        if (n := self.features.shape[0]) > _MOST_ROWS:
            raise ValueError(f"X has {n:,} rows, and a graph can have at most {_MOST_ROWS:,}.")
        return BlockPoints(self.features.values, self.features.peak, self.recipe.metric)

    @cached_property
    def copies(self) -> Copies:
        return find_copies(self.raw, confirm=False)

    @cached_property
    def points(self) -> BlockPoints:
        is_embedded = self.recipe.is_adaptive
        return self.distinct.mapped(self.embedding.apply) if is_embedded else self.distinct

    def nearest(self, located: Points, k: int) -> Neighbors:
        return Neighbors(*nearest_to(located, self.points, k)[1:])
