"""The Model class."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from gbssl._support import CellError, is_dask
from gbssl.backends import HOST, Array, Backend, move, to_host
from gbssl.inputs import Classes, Features
from gbssl.result.prediction import Block, Predictor
lazy from gbssl.encoding import Encoder


class Model:
    """Labels new rows as the result that it came from does. `gbssl.load` returns one.

    New rows take the form that the old ones had: an array, a sparse matrix, a table or texts.
    Columns with names may come in any order. A Dask array or frame is read block by block.

    Attributes
    ----------
    classes : array of shape (c,)
        Sorted; the columns of `predict_proba`.
    columns : tuple of str or None
        The names of the columns that it reads, if they have any.
    target : str or None
        The name of the column of labels, if one was saved.
    encoder : Encoder or None
        What turns raw rows into features.
    """

    def __init__(self, predictor: Predictor, classes: Classes, encoder: Encoder | None) -> None:
        self._predictor, self._classes, self._backend = predictor, classes, predictor.backend
        self.classes, self.target, self.encoder = classes.values.copy(), classes.target, encoder
        self.columns = predictor.fitted.schema.columns
        if encoder:
            self.columns = tuple(c.name for c in encoder.layout_.columns if c.reader)

    def predict(self, X_new: Any) -> Array:
        """(m,) labels. A row that no label reaches gets the marker that `y` had for no label."""
        codes, home = self._predict(X_new, lambda block: block.codes)
        return deliver(self._classes.decode(to_host(codes)), home)

    def predict_proba(self, X_new: Any) -> Array:
        """The (m, c) probabilities behind `predict`: uniform for a row that no label reaches."""
        backend, uniform, dtype = self._backend, 1 / len(self.classes), self._predictor.fitted.dtype

        def filled(block: Block) -> Array:
            reached = backend.row_peaks(block.proba)[:, None] > 0
            return backend.xp.where(reached, block.proba, uniform).astype(dtype)

        return deliver(*self._predict(X_new, filled))

    def predict_novelty(self, X_new: Any) -> Array:
        """(m,), from 0 to 1: how likely each row is to belong to none of the classes."""
        dtype = self._predictor.fitted.dtype
        return deliver(*self._predict(X_new, lambda block: block.novelty.astype(dtype)))

    def assess(self, X_new: Any) -> tuple[Array, Array, Array]:
        """In one pass, each row's position in `classes` or -1, its confidence and its novelty."""
        backend, uniform, dtype = self._backend, 1 / len(self.classes), self._predictor.fitted.dtype

        def figures(block: Block) -> Array:
            peaks = backend.xp.maximum(backend.row_peaks(block.proba), uniform)
            parts = block.codes, peaks, block.novelty
            return backend.xp.stack([part.astype(np.float64) for part in parts], axis=1)

        codes, confidence, novelty = deliver(*self._predict(X_new, figures)).T
        return codes.astype(np.int64), confidence.astype(dtype), novelty.astype(dtype)

    def _predict(self, X_new: Any, read: Callable[[Block], Array]) -> tuple[Array, Backend]:
        parts: list[Array] = []
        home: Backend = HOST
        with self._backend.session():
            for new in self._blocks(X_new):
                parts.append(self._predictor.predict(new, read))
                home = HOST if is_dask(X_new) else new.home
            return parts[0] if len(parts) == 1 else self._backend.xp.concatenate(parts), home

    def _blocks(self, X_new: Any) -> Iterator[Features]:
        schema, start = self._predictor.fitted.schema, 0
        if not is_dask(X_new):
            yield schema.features(X_new, self.encoder)
            return
        is_frame = hasattr(X_new, "partitions") and hasattr(X_new, "index")
        whole_rows = X_new if is_frame else X_new.rechunk(dict.fromkeys(range(1, X_new.ndim), -1))
        for part in whole_rows.partitions if is_frame else whole_rows.to_delayed().ravel():
            if len(block := part.compute()):
                try:
                    yield schema.features(block, self.encoder)
                except CellError as error:
                    raise replace(error, row=start + error.row) from None
                start += len(block)
        if not start:
            raise ValueError("X_new is empty.")

    def __repr__(self) -> str:
        rows = len(self._predictor.fitted.unreached)
        return f"<Model of {len(self.classes):,} classes, from {rows:,} distinct rows>"


def deliver(array: Array, home: Backend) -> Array:
    """An array where the input lived. Text stays on the host."""
    is_plain = array.dtype.kind in "biuf" and not np.ma.isMaskedArray(array)
    return move(array, home) if is_plain else array
