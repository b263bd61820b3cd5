"""A space with more rows, which keeps the old one's transform and what its search found."""

from dataclasses import replace

import numpy as np

from gbssl.backends import Array, backend_of
from gbssl.graph.space import LocalSpace
from gbssl.inputs import Features
from gbssl.neighbors import safe_scale

_FARTHEST = 1e9  # times the old rows' largest value: squares must stay inside float32


def extended(space: LocalSpace, new: Features) -> LocalSpace:
    """The paper's graphs fit nothing, and are exact where they can be, so they start afresh."""
    old, recipe = space.features, space.recipe
    features = _stacked(
        replace(old, values=space.raw.values), space.schema.conformed(new, space.backend)
    )
    if not recipe.is_adaptive:
        return LocalSpace(features, recipe)
    if recipe.metric != "cosine" and new.peak > _FARTHEST * old.peak > 0:
        raise ValueError(
            f"The new rows have values up to {new.peak:.3g}, and the old ones up to "
            f"{old.peak:.3g}. Check their units, or build a new graph from all rows."
        )
    if safe_scale(features.peak) != safe_scale(old.peak or new.peak):
        features = replace(features, peak=old.peak)  # the transform was fitted at that scale
    grown = LocalSpace(features, recipe)
    grown.transform = space.transform
    # The old lists number the distinct rows, which new near copies may have regrouped.
    firsts = space.copies.firsts
    count = firsts.shape[0]
    if len(grown.points) >= count and bool((grown.copies.firsts[:count] == firsts).all()):
        grown.index.inherit(space.index)
    return grown


def _stacked(old: Features, new: Features) -> Features:
    dtype = np.promote_types(old.values.dtype, new.values.dtype)
    if old.dtype == np.float32 and new.peak < float(np.finfo(np.float32).max):
        dtype = min(dtype, old.dtype)  # a few float64 rows must not double the size of all
    values = _concatenated([part.values.astype(dtype, copy=False) for part in (old, new)])
    has_index = old.index is not None and new.index is not None
    index = old.index.append(new.index) if has_index else None
    masks = [
        np.zeros(part.shape[0], bool) if part.blank is None else part.blank for part in (old, new)
    ]
    blank = None if old.blank is None else np.concatenate(masks)
    return replace(old, values=values, peak=max(old.peak, new.peak), index=index, blank=blank)


def _concatenated(parts: list[Array]) -> Array:
    backend = backend_of(parts[0])
    if backend.sparse.issparse(parts[0]):
        return backend.sparse.vstack(parts, format="csr")
    return backend.xp.concatenate(parts)
