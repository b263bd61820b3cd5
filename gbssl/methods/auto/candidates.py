"""The classes that each row may have: all of them, or a shortlist where there are very many.

Every table in the pipeline is (n, m) and float32, with a column for each of a row's m candidates.
"""

from dataclasses import dataclass

import numpy as np

from gbssl.backends import Array, Sparse, backend_of, move, to_host
from gbssl.neighbors import Shortlist


@dataclass(frozen=True)
class Candidates:
    classes: int
    codes: Array = None
    """(n, m), ascending in each row. None means all classes, in order."""

    def __getitem__(self, rows: Array | slice) -> Candidates:
        return self if self.codes is None else Candidates(self.classes, self.codes[rows])

    def on_host(self, rows: np.ndarray) -> Candidates:
        if self.codes is None:
            return self
        return Candidates(self.classes, to_host(self.codes[backend_of(self.codes).upload(rows)]))

    def pick(self, block: Array) -> Array:
        """The table of an (n, c) block."""
        if self.codes is None:
            return block
        return backend_of(block).xp.take_along_axis(
            block, move(self.codes, backend_of(block)), axis=1
        )

    def pick_sparse(self, matrix: Sparse) -> Array:
        """The table of a CSR matrix."""
        if self.codes is None:
            return matrix.toarray()
        backend = backend_of(matrix)
        xp, table = backend.xp, backend.xp.zeros(self.codes.shape, dtype=matrix.dtype)

        def fill(rows: slice) -> None:
            part, width = matrix[rows], table.shape[1]
            owners = backend.entry_rows(part)
            hits = xp.flatnonzero(self.codes[rows].take(owners, axis=0) == part.indices[:, None])
            table[rows][owners[hits // width], hits % width] = part.data[hits // width]

        backend.map(fill, backend.chunks(*table.shape))
        return table

    def look_up(self, values: Array) -> Array:
        """(c,) values, in a shape that adds to a table."""
        return values if self.codes is None else values[self.codes]

    def match(self, codes: Array) -> Array:
        """The table that is 1 at each row's class in `codes`, and 0 elsewhere."""
        own = self.look_up(backend_of(codes).xp.arange(self.classes))
        return (own == codes[:, None]).astype(np.float32)

    def matrix(self, table: Array) -> Array | Sparse:
        """The (n, c) matrix of a table, dense or CSR, with 0 for the other classes."""
        if self.codes is None:
            return table
        backend, (n, width) = backend_of(table), table.shape
        starts = backend.xp.arange(n + 1) * width
        return backend.csr(table.reshape(-1), self.codes.reshape(-1), starts, (n, self.classes))

    def dense(self, table: Array) -> Array:
        return table if self.codes is None else self.matrix(table).toarray()


def best_columns(block: Array, count: int) -> Array:
    """The ascending positions of each row's `count` largest entries."""
    backend = backend_of(block)
    xp, (height, width) = backend.xp, block.shape
    shortfalls = (backend.row_peaks(block)[:, None] - block).astype(np.float32, copy=False)
    best = Shortlist(backend, height, count)
    best.offer(xp.arange(height), xp.arange(width), shortfalls)
    best.settle()
    return xp.sort(best.columns, axis=1)
