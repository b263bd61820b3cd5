"""Features: a finite, real, two-dimensional array, dense or CSR."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np

from gbssl._support import CellError
from gbssl.backends import HOST, Array, Backend, backend_of, choose_backend, move, to_host
from gbssl.inputs.frames import column_names
from gbssl.inputs.stamps import Encoding, stamp_of, unstamped

if TYPE_CHECKING:
    from gbssl.encoding import Encoder


@dataclass(frozen=True, kw_only=True)
class FeatureInfo(ABC):
    """What is known of checked features, whether they lie here or on Dask's workers."""

    peak: float
    """The largest magnitude."""
    home: Backend = HOST
    """Where the input lived, and so where results go."""
    index: Any = None
    """The row labels of a pandas frame."""
    columns: tuple[str, ...] | None = None
    """The column names of a frame of numbers."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The columns of a frame that are not used, and why."""
    blank: np.ndarray | None = None
    """For raw rows, a host mask of those with nothing to go on: no value, and no known word."""
    encoding: Encoding | None = None
    encoder: Encoder | None = None
    """What made these features from raw rows."""

    @property
    @abstractmethod
    def backend(self) -> Backend: ...

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @property
    @abstractmethod
    def dtype(self) -> np.dtype:
        """The precision of results."""

    def check_matches(self, width: int, columns: tuple[str, ...] | None) -> None:
        """Raise unless these rows have the columns that a model was built on."""
        if self.shape[1] != width:
            raise ValueError(f"The new rows have {self.shape[1]} columns; expected {width}.")
        for new, old in zip(self.columns or (), columns or (), strict=False):
            if new != old:
                raise ValueError(f"The new rows have column {new!r} where {old!r} was expected.")


@dataclass(frozen=True)
class Features(FeatureInfo):
    values: Array
    """The user's own memory wherever possible, so never to be written to."""

    @property
    def backend(self) -> Backend:
        return backend_of(self.values)

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def is_sparse(self) -> bool:
        return self.backend.sparse.issparse(self.values)

    @property
    def dtype(self) -> np.dtype:
        return result_dtype(self.values.dtype)

    def on(self, backend: Backend) -> Self:
        return replace(self, values=move(self.values, backend))


def result_dtype(given: np.dtype) -> np.dtype:
    return np.dtype(np.float32 if given in (np.float16, np.float32) else np.float64)


def as_array(data: Any) -> Array:
    """A dense or sparse array on the back end where `data` lives, without a copy if possible."""
    backend = backend_of(data)
    if backend.sparse.issparse(data):
        return data
    if hasattr(data, "detach"):  # a PyTorch tensor; NumPy has no bfloat16
        data = data.detach()
        data = data.float() if "bfloat16" in str(data.dtype) else data
    return backend.adopt(data)


def as_features(data: Any, backend: str | None = None, name: str = "X") -> Features:
    """Check `data` and put it on the back end that `backend=` asks for."""
    data, encoding = unstamped(data), stamp_of(data)
    refuse_annotated(data, name)
    home = backend_of(data)
    target = choose_backend(backend, home)
    columns = column_names(data)
    index = data.index if hasattr(data, "iloc") else None
    with home.session(), target.session():
        values = _as_matrix(data, name, columns)
        if home.sparse.issparse(values):
            values = _canonical(values)
        values = move(values, target)
        peak = _finite_peak(values, name, columns)
        return Features(
            values, peak=peak, home=home, index=index, columns=columns, encoding=encoding
        )


def refuse_annotated(data: Any, name: str) -> None:
    """NumPy would take an AnnData apart row by row, which hardly ends."""
    if hasattr(data, "obsm") and hasattr(data, "obs"):
        raise ValueError(
            f"{name} is an {type(data).__name__}, which holds several matrices. Pass one, such as "
            'adata.obsm["X_pca"] or adata.X, or Graph.from_adjacency(adata.obsp["connectivities"]).'
        )


def _as_matrix(data: Any, name: str, columns: tuple[str, ...] | None) -> Array:
    if isinstance(data, list | tuple):
        _check_not_ragged(data, name)
    if np.ma.is_masked(data):
        data = data.astype(np.float64).filled(np.nan)
    values = as_array(data)
    if 0 in values.shape:
        raise ValueError(f"{name} is empty: its shape is {values.shape}.")
    if values.ndim != 2:
        raise ValueError(
            f"{name} must be two-dimensional, rows by columns; its shape is {values.shape}. "
            f"For a single column, pass {name}.reshape(-1, 1)."
        )
    if values.dtype.kind not in "biuf":
        return _as_numbers(values, name, columns)
    if values.dtype.itemsize > 8:
        return values.astype(np.float64)
    return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))


def _check_not_ragged(rows: list | tuple, name: str) -> None:
    lengths = [len(row) if hasattr(row, "__len__") else None for row in rows]
    for position, length in enumerate(lengths):
        if length != lengths[0] and not isinstance(rows[position], str):
            raise ValueError(
                f"{name} is ragged: row {position} has {length or 'no'} values, "
                f"and row 0 has {lengths[0] or 'no'}."
            )


def _as_numbers(values: Array, name: str, columns: tuple[str, ...] | None) -> Array:
    """Objects that are all real numbers as float64; anything else is an error."""
    host = to_host(values)
    if host.dtype.kind == "c":
        rows, places = host.imag.nonzero()
        row, column = (rows[0], places[0]) if len(rows) else (0, 0)
        raise CellError(name, "a complex number", row, column, columns, "Features must be real.")
    real = (int, float, np.bool_, np.integer, np.floating)
    if host.dtype == object and all(issubclass(kind, real) for kind in set(map(type, host.flat))):
        return host.astype(np.float64)
    advice = "Text, categories and gaps need a data frame, for propagate or gbssl.encode."
    for (row, column), value in np.ndenumerate(host):
        try:
            float(value)
        except TypeError, ValueError:
            shown = repr(str(value)) if isinstance(value, str) else str(value)
            fault = f"{shown}, which is not a number,"
            raise CellError(name, fault, row, column, columns, advice) from None
    if host.dtype != object:
        raise CellError(name, f"text or dates ({host.dtype})", 0, 0, columns, advice)
    return host.astype(np.float64)


def _canonical(matrix: Array) -> Array:
    """CSR with float values and sorted, distinct columns, leaving the user's matrix alone."""
    backend = backend_of(matrix)
    given = matrix.tocsr()
    dtype = given.dtype if given.dtype in (np.float32, np.float64) else np.float64
    matrix = backend.with_data(given, given.data.astype(dtype, copy=False))
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def _finite_peak(values: Array, name: str, columns: tuple[str, ...] | None) -> float:
    backend = backend_of(values)
    xp, is_sparse = backend.xp, backend.sparse.issparse(values)
    stored = values.data[:, None] if is_sparse else values
    if stored.shape[0] == 0:
        return 0.0

    def extremes(rows: slice) -> Array:
        part = stored[rows]
        part = part.astype(np.float32) if part.dtype == np.float16 else part
        return xp.stack([part.min(), part.max()]).astype(np.float64)

    chunks = backend.chunks(*stored.shape)
    peaks = to_host(xp.abs(xp.stack(backend.map(extremes, chunks)))).max(axis=1)
    if not math.isfinite(peak := float(peaks.max())):
        _reject_first_fault(values, chunks[np.argmin(np.isfinite(peaks))], name, columns)
    return peak


def _reject_first_fault(
    values: Array, rows: slice, name: str, columns: tuple[str, ...] | None
) -> NoReturn:
    backend = backend_of(values)
    is_sparse = backend.sparse.issparse(values)
    part = to_host(values.data[rows, None] if is_sparse else values[rows])
    row, column = np.argwhere(~np.isfinite(part))[0]
    fault = "NaN (a missing value)" if np.isnan(part[row, column]) else "infinity"
    row += rows.start
    if is_sparse:
        row, column = int(backend.entry_rows(values)[row]), int(values.indices[row])
    raise CellError(name, fault, row, column, columns, "Fill or drop such values first.")
