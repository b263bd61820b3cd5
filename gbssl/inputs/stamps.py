"""Arrays that remember which fit of an encoder made them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from gbssl._support import stored
from gbssl.backends import Array


@stored("encoding")
@dataclass(frozen=True)
class Encoding:
    """What is known of features that an encoder made."""

    digest: str
    """Of all that the encoder learnt. Features with different digests cannot be compared."""
    terms: int = 0
    """How many of the last columns are words. If any are, the rows are weighted already."""
    is_scaled: bool = False
    """Whether the columns have the widths that they should have in distances."""


class StampedArray(np.ndarray):
    """Its views and copies keep the stamp. The results of arithmetic are plain arrays."""

    encoding: Encoding | None = None

    def __array_finalize__(self, source: Any) -> None:
        self.encoding = getattr(source, "encoding", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array

    def __reduce__(self) -> tuple[Any, ...]:
        return stamped, (np.asarray(self), self.encoding)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class StampedSparse(csr_array):
    """Its rows and copies keep the stamp."""

    encoding: Encoding | None = None

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        return stamped(part, self.encoding) if part.shape[1:] == self.shape[1:] else part

    def copy(self) -> Any:
        return stamped(super().copy(), self.encoding)


def stamped(features: Array, encoding: Encoding | None) -> Array:
    is_dense = isinstance(features, np.ndarray)
    view = features.view(StampedArray) if is_dense else StampedSparse(features)
    view.encoding = encoding
    return view


def stamp_of(data: Any) -> Encoding | None:
    return data.encoding if isinstance(data, StampedArray | StampedSparse) else None


def unstamped(data: Any) -> Any:
    if isinstance(data, StampedArray):
        return np.asarray(data)
    return csr_array(data) if isinstance(data, StampedSparse) else data
