"""Many small tiles as a few padded stacks, because a GPU pays for each operation that it starts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gbssl.backends import COLUMN_GROUP, Array, backend_of

_SIMILAR = 1.2  # heights within this ratio count as equal


class Stack(NamedTuple):
    """Lists of rows, each repeated until it is as long as the others."""

    rows: Array
    """(lists, length)."""
    is_padding: Array | None = None
    lengths: Array | None = None
    """(lists, 1), without the padding."""


def stacked(lists: Sequence[Array]) -> Stack:
    if len(lists) == 1:
        return Stack(lists[0][None])
    backend, lengths = backend_of(lists[0]), np.array([len(rows) for rows in lists])
    xp = backend.xp
    starts = np.minimum(lengths.cumsum() - lengths, lengths.sum() - 1)  # a list may be empty
    starts, periods, sizes = backend.upload(np.stack([starts, lengths.clip(1), lengths]))[..., None]
    places = xp.arange(math.ceil(lengths.max() / COLUMN_GROUP) * COLUMN_GROUP)
    return Stack(xp.concatenate(lists)[starts + places % periods], places >= sizes, sizes)


def in_stacks(shapes: Sequence[tuple[int, int]], most_elements: int) -> list[list[int]]:
    """The positions of tiles, in groups of similar shape that fit in `most_elements` once padded.

    If that is 0, they come one by one in their own order.
    """
    if not most_elements:
        return [[position] for position in range(len(shapes))]

    def likeness(position: int) -> tuple[int, int]:
        height, width = shapes[position]
        band = int(math.log(height, _SIMILAR))
        return band, width * (-1) ** band  # up and down in turn, so that bands join smoothly

    stacks: list[list[int]] = []
    height = width = 0
    for position in sorted(range(len(shapes)), key=likeness):
        height, width = map(max, (height, width), shapes[position], strict=True)
        if not stacks or (len(stacks[-1]) + 1) * height * width > most_elements:
            stacks.append([])
            height, width = shapes[position]
        stacks[-1].append(position)
    return stacks
