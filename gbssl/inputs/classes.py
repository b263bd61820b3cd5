"""The classes in the user's own values, for labelling new rows."""

from typing import Any, NamedTuple

import numpy as np

from gbssl._support import stored
from gbssl.inputs.labels import Labels, as_vector


@stored("classes")
class Classes(NamedTuple):
    values: np.ndarray
    marker: np.ndarray
    """One value, for a row that no label reaches."""
    target: str | None = None
    """The name of the column of labels, if it is known."""

    @classmethod
    def of(cls, labels: Labels, target: str | None = None, values: Any = None) -> Classes:
        """`values` stand for the classes, in their order."""
        if not isinstance(target, str | None):
            raise ValueError(f"target must be the name of a column; got {target!r:.60}.")
        if values is None:
            return cls(np.asarray(labels.classes), labels.marker, target)
        if len(values := as_vector(values, "classes")) != len(labels.classes):
            raise ValueError(
                f"classes has {len(values):,} values, and the result {len(labels.classes):,}."
            )
        return cls(values, np.array([None]), target)

    def check(self) -> None:
        if self.values.ndim != 1 or self.marker.shape != (1,):
            raise ValueError("impossible classes")

    def decode(self, codes: np.ndarray) -> np.ndarray:
        if (codes >= 0).all():
            return self.values[codes]
        return np.where(codes < 0, self.marker, self.values[codes].astype(self.marker.dtype))
