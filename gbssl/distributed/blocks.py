"""A matrix as blocks of whole rows, and a Dask array checked and put in that form."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Self

import dask.array
import numpy as np
from dask.delayed import Delayed

from gbssl._support import CellError, check_choice
from gbssl.backends import HOST, Array, Backend, backend_of, to_host
from gbssl.distributed.cluster import compute, keep, room, task
from gbssl.inputs import FeatureInfo, as_features, result_dtype

_SMALL = 1 / 8  # of a full block. Joining larger ones would copy them at every pass


@dataclass(frozen=True)
class Blocks:
    parts: list[Delayed]
    """Each gives a host array with at least one row."""
    starts: np.ndarray
    """The first row of each part, and then the number of rows."""
    width: int
    dtype: np.dtype
    backend: str
    """Where the workers compute."""
    row_bytes: int
    is_kept: bool = False
    """Whether the workers hold the parts, so that using them reads nothing again."""

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.starts[-1]), self.width

    @property
    def nbytes(self) -> int:
        return self.shape[0] * self.row_bytes

    @property
    def spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.starts.tolist())]

    def with_parts(self, parts: list[Delayed], width: int, dtype: Any) -> Self:
        """Other columns for the same rows."""
        dtype = np.dtype(dtype)
        size = width * dtype.itemsize
        return replace(self, parts=parts, width=width, dtype=dtype, row_bytes=size, is_kept=False)

    def _pieces(self, rows: np.ndarray) -> tuple[list[Delayed], np.ndarray]:
        cuts = np.searchsorted(rows, self.starts)
        pieces = [
            part if stop - start == span.stop - span.start else task(_cut, part, local)
            for part, span, (start, stop) in zip(
                self.parts, self.spans, pairwise(cuts), strict=True
            )
            if len(local := (rows[start:stop] - span.start).astype(np.int32))
        ]
        return pieces, np.unique(cuts)

    def subset(self, rows: np.ndarray) -> Self:
        """Some rows, which are distinct and ascend."""
        parts, starts = self._pieces(rows)
        return replace(self, parts=parts, starts=starts)

    def take(self, rows: np.ndarray) -> Delayed:
        """The same, as one block."""
        return task(stacked, self._pieces(rows)[0])

    def gather(self, rows: np.ndarray) -> Array:
        """The same, with the caller."""
        return stacked(list(compute(*self._pieces(rows)[0])))

    def merged(self, share: float = 1.0) -> Self:
        """With neighbours joined up to a `share` of a full block: each task has its overhead."""
        space = room()
        most = min(share * space.block_bytes // self.row_bytes, -(-self.shape[0] // space.lanes))
        firsts = [0]
        for number in range(1, len(self.parts)):
            if self.starts[number + 1] - self.starts[firsts[-1]] > most:
                firsts.append(number)
        firsts.append(len(self.parts))
        groups = [self.parts[start:stop] for start, stop in pairwise(firsts)]
        parts = [group[0] if len(group) == 1 else task(stacked, group) for group in groups]
        return replace(self, parts=parts, starts=self.starts[firsts])

    def kept(self, on_disk: bool = False) -> Self:
        """Held by the workers if they have the room, in memory or perhaps `on_disk`."""
        space = room()
        if self.is_kept or not (space.holds(self.nbytes) or (on_disk and space.spills)):
            return self
        return replace(self, parts=keep(self.parts), is_kept=True)

    def delivered(self) -> Array:
        """As a NumPy array if that is no larger than a chunk, and otherwise as a Dask array."""
        if self.nbytes <= room().block_bytes:
            return np.concatenate(compute(*self.parts))
        parts = zip(self.kept().parts, np.diff(self.starts).tolist(), strict=True)
        return dask.array.concatenate(
            [dask.array.from_delayed(part, (rows, self.width), self.dtype) for part, rows in parts]
        )


def _cut(block: Array, rows: np.ndarray) -> Array:
    return block[rows]


def stacked(blocks: list[Array]) -> Array:
    if len(blocks) == 1:
        return blocks[0]
    is_sparse = HOST.sparse.issparse(blocks[0])
    return HOST.sparse.vstack(blocks, format="csr") if is_sparse else np.concatenate(blocks)


def backend_name(backend: str | None, default: str) -> str:
    if backend is not None:
        check_choice("backend", backend, ("numpy", "cupy", "auto"))
    return backend or default


@dataclass(frozen=True)
class BlockFeatures(FeatureInfo):
    blocks: Blocks

    @property
    def backend(self) -> Backend:
        return HOST

    @property
    def shape(self) -> tuple[int, int]:
        return self.blocks.shape

    @property
    def dtype(self) -> np.dtype:
        return result_dtype(self.blocks.dtype)


def as_block_features(data: Any, backend: str | None, name: str = "X") -> BlockFeatures:
    """Check a Dask array or frame, in one pass."""
    columns = tuple(map(str, data.columns)) if hasattr(data, "columns") else None
    array = data.to_dask_array() if hasattr(data, "to_dask_array") else data
    backend = backend_name(backend, backend_of(array._meta).name)
    if hasattr(array._meta, "nnz"):
        raise ValueError(
            f"{name} has sparse chunks, on which Dask's arithmetic is unreliable. Give it dense "
            "chunks, or pass one SciPy sparse matrix."
        )
    if array.ndim != 2 or 0 in array.shape:
        shape = np.nan_to_num(array.shape, nan=1).astype(int)
        as_features(np.broadcast_to(0.0, shape), name=name)  # raises, in the usual words
    array = array.rechunk({1: -1}, method="tasks") if array.numblocks[1] > 1 else array
    parts = list(array.to_delayed(optimize_graph=False)[:, 0])  # which keeps persisted chunks alive
    if is_kept := room().holds(array.nbytes):  # never, where the number of rows is unknown
        parts = keep(parts)
    rows, peaks, faults = zip(
        *compute(*(task(partial(_survey, name), part) for part in parts)), strict=True
    )
    starts = np.cumsum([0, *rows])
    for fault, start in zip(faults, starts, strict=False):
        if fault:
            raise replace(fault, row=start + fault.row, columns=columns)
    if not starts[-1]:
        raise ValueError(f"{name} is empty: its shape is {(0, array.shape[1])}.")
    is_plain = array.dtype.kind in "biuf" and array.dtype.itemsize <= 8
    dtype = array.dtype.newbyteorder("=") if is_plain else np.dtype(np.float64)
    parts = [task(_plain, part, dtype) for part, count in zip(parts, rows, strict=True) if count]
    width = array.shape[1]
    blocks = Blocks(
        parts, np.unique(starts), width, dtype, backend, width * dtype.itemsize, is_kept
    )
    return BlockFeatures(blocks.merged(_SMALL).kept(), peak=max(peaks), columns=columns)


def _survey(name: str, block: Array) -> tuple[int, float, CellError | None]:
    """A block's rows, its largest magnitude, and its first bad value."""
    if not block.shape[0]:
        return 0, 0.0, None
    try:
        return block.shape[0], as_features(block, name=name).peak, None
    except CellError as error:
        return block.shape[0], 0.0, error


def _plain(block: Array, dtype: np.dtype) -> np.ndarray:
    return np.asarray(to_host(block), dtype)
