"""Walking decision trees on any back end."""

from typing import Any, NamedTuple

import numpy as np

_STEPS_AT_ONCE = 4  # down the trees, before the walks that have reached a leaf are set aside


class Trees(NamedTuple):
    """The nodes of all trees in flat arrays."""

    roots: Any
    features: Any
    thresholds: Any
    children: Any
    """Two for each node: for values up to the threshold, and above it. A leaf is its own child."""
    codes: Any
    """The class of each leaf, and -1 for the other nodes."""


def votes(xp: Any, trees: Trees, block: Any, classes: int) -> Any:
    """`Backend.votes`, with one step of all walks at a time."""
    roots, features, thresholds, children, codes = trees
    (height, width), values = block.shape, block.reshape(-1)
    starts = xp.arange(height * len(roots)) // len(roots) * width  # of each walk's row in `values`
    nodes, counts = xp.tile(roots, height), xp.zeros(height * classes, dtype=np.int64)
    while nodes.shape[0]:
        for _ in range(_STEPS_AT_ONCE):
            is_above = values.take(starts + features.take(nodes)) > thresholds.take(nodes)
            nodes = children.take(2 * nodes + is_above)
        found = codes.take(nodes)
        done, going = xp.flatnonzero(found >= 0), xp.flatnonzero(found < 0)
        xp.add.at(counts, starts.take(done) // width * classes + found.take(done), 1)
        nodes, starts = nodes.take(going), starts.take(going)
    return counts.reshape(height, classes)
