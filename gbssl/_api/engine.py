"""The first steps of every public function: the seed, the engine, and checked features."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gbssl._support import (
    check_count,
    is_dask,
)
from gbssl.decomposition import (
    LocalMatrix,
    Matrix,
)
from gbssl.graph import LocalSpace, Recipe, Space, encoded
from gbssl.inputs import (
    FeatureInfo,
    as_features,
)
lazy from gbssl.distributed import BlockMatrix, BlockSpace, as_block_features
lazy from gbssl.encoding import Encoder


class Engine(NamedTuple):
    """How input is checked, and then held for a graph or for a decomposition."""

    check: Callable[[Any, str | None, str], FeatureInfo]
    space: Callable[[Any, Recipe], Space]
    matrix: Callable[[Any], Matrix]


LOCAL = Engine(as_features, LocalSpace, LocalMatrix)


def engine_for(X: Any) -> Engine:
    """The one place where Dask is chosen, and imported."""
    if not is_dask(X):
        return LOCAL
    return Engine(as_block_features, BlockSpace, BlockMatrix)


def as_seed(seed: int | None) -> int:
    drawn = np.random.default_rng().integers(2**31) if seed is None else seed
    return check_count("seed", drawn, least=0)


def features_of(
    X: Any, encoder: Encoder | None, embed: Any, backend: str | None, skipped: dict[int, str]
) -> FeatureInfo:
    return encoded(X, encoder, embed, backend, skipped, engine_for(X).check)
