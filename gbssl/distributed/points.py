"""Points that lie in blocks on the workers."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from dask.delayed import Delayed

from gbssl.backends import HOST, Array, Backend
from gbssl.distributed.blocks import Blocks
from gbssl.distributed.cluster import compute, name_of, shared, task
from gbssl.neighbors import Points, points_of


class Reader(NamedTuple):
    """From the values of some rows, on any back end, to their `Points`."""

    peak: float
    metric: str

    def __call__(self, values: Array) -> Points:
        return points_of(values, self.peak, self.metric)


@dataclass
class BlockPoints:
    """`Rows` on the workers. All blocks share one `peak`, and so one scale."""

    blocks: Blocks
    peak: float
    metric: str
    is_sparse: bool = False
    backend: Backend = HOST

    def __len__(self) -> int:
        return self.blocks.shape[0]

    @property
    def width(self) -> int:
        return self.blocks.width

    @property
    def read(self) -> Reader:
        return Reader(self.peak, self.metric)

    def subset(self, rows: np.ndarray) -> Self:
        return self if len(rows) == len(self) else replace(self, blocks=self.blocks.subset(rows))

    def gather(self, rows: np.ndarray) -> Points:
        distinct, places = np.unique(rows, return_inverse=True)
        return self.read(self.blocks.gather(distinct)[places])

    def tasks(self, function: Callable[..., Any], *tables: np.ndarray) -> list[Delayed]:
        sent, name, blocks = shared(function), name_of(function), self.blocks  # it may be large
        return [
            task(_on_points, sent, self.read, part, *(t[rows] for t in tables), name=name)
            for part, rows in zip(blocks.parts, blocks.spans, strict=True)
        ]

    def blockwise(self, function: Callable[..., Any], *tables: Array) -> list[Any]:
        return list(compute(*self.tasks(function, *tables)))

    def mapped(self, function: Callable[[Points], Points]) -> BlockPoints:
        """The points that a row-wise `function` makes of these, held by the workers."""
        blocks, given = self.blocks, self.read(np.ones((1, self.width), self.blocks.dtype))
        if (trial := function(given)) is given:
            return self
        parts = self.tasks(partial(_values_after, function))
        made = blocks.with_parts(parts, trial.width, trial.values.dtype)
        if trial.is_sparse:  # such rows are mostly zeros
            made = replace(made, row_bytes=made.row_bytes // 4 + 1)
        made = made.merged().kept(on_disk=True)
        return BlockPoints(made, trial.peak, trial.metric, trial.is_sparse)

    def with_direction(self) -> Array:
        if self.metric != "cosine":
            return np.arange(len(self))
        found = zip(self.blockwise(Points.with_direction), self.blocks.starts, strict=False)
        return np.concatenate([rows + start for rows, start in found])

    def fingerprints(self, rows: Array, thorough: bool) -> Array:
        """Thorough ones are cryptographic, since equal rows never meet to be compared."""
        return np.concatenate(self.subset(rows).blockwise(_digests if thorough else _fingerprints))

    def are_equal(self, rows: Array, others: Array) -> Array:
        return np.ones(len(rows), bool)


def _on_points(function: Callable[..., Any], read: Reader, block: Array, *tables: Array) -> Any:
    return function(read(block), *tables)


def _values_after(function: Callable[[Points], Points], points: Points) -> Array:
    return function(points).values


def _fingerprints(points: Points) -> np.ndarray:
    return points.fingerprints(np.arange(len(points)), thorough=False)


def _digests(points: Points) -> np.ndarray:
    digests = (
        hashlib.sha256(row).digest()[:8]
        for rows in HOST.chunks(len(points), points.width)
        for row in np.add(points.dense(rows), 0.0, order="C")  # adding zero removes -0.0
    )
    return np.frombuffer(b"".join(digests), np.uint64)
