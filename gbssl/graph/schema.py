"""The form that a graph's rows had, into which new rows are brought."""

from dataclasses import dataclass, replace
from typing import Any

from gbssl._support import stored
from gbssl.backends import Backend
from gbssl.inputs import (
    Encoding,
    Features,
    as_features,
    as_frame,
    column_names,
    is_frame,
    is_raw,
    match_columns,
    stamp_of,
    with_columns,
)
from gbssl.neighbors import Points, as_points
lazy from gbssl.encoding import Encoder


@stored("schema")
@dataclass(frozen=True)
class Schema:
    width: int
    is_sparse: bool
    peak: float
    """The largest magnitude in the old rows."""
    metric: str
    columns: tuple[str, ...] | None
    encoding: Encoding | None

    def features(self, X_new: Any, encoder: Encoder | None) -> Features:
        """Any new rows as features like the old ones: encoded alike, or with the same columns."""
        X_new, theirs = as_frame(X_new), stamp_of(X_new)
        if self.encoding and theirs and theirs.digest != self.encoding.digest:
            raise ValueError(
                "The new rows were encoded apart from the old ones, so their features mean "
                "something else. Pass the raw rows to both propagate and predict, or encode both "
                "with one fitted gbssl.Encoder."
            )
        if self.encoding and not theirs:
            if encoder:
                return encoder.features(X_new, None)
            if is_raw(X_new) or (is_frame(X_new) and not self.columns):
                raise ValueError(
                    "The old rows were encoded before they were given, and the new ones are raw. "
                    "Pass the raw rows to propagate too, or use the same fitted gbssl.Encoder."
                )
        if self.columns and is_frame(X_new):
            places = match_columns(self.columns, range(self.width), column_names(X_new) or ())
            X_new = with_columns(X_new, places)
        return as_features(X_new, name="X_new")

    def conformed(self, new: Features, backend: Backend) -> Features:
        """New rows on a back end, dense or sparse as the old ones' points are."""
        new.check_matches(self.width, self.columns)
        new = new.on(backend)
        if new.is_sparse == self.is_sparse:
            return new
        values = new.values.astype(new.dtype, copy=False)
        values = values.toarray() if new.is_sparse else backend.sparse.csr_array(values)
        return replace(new, values=values)

    def points(self, new: Features, backend: Backend) -> Points:
        """New rows in the form of `Space.raw`."""
        new = self.conformed(new, backend)
        if self.metric != "cosine":
            new = replace(new, peak=self.peak)  # the same peak gives the same scale
        return as_points(new, self.metric)
