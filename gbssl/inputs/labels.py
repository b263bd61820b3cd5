"""Labels: which rows have one, what the classes are, and the way back to the user's values."""

import enum
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from gbssl.backends import Array, to_host
from gbssl.inputs.features import as_array

MAX_SCORES = 10**10  # rows x classes
_MINUS_ONE = {"-1", "-1.0"}
_MARKER_WORDS = {
    *("unknown", "unlabeled", "unlabelled", "unassigned", "unannotated", "unclassified"),
    *("none", "null", "missing", "na", "n/a", "<na>", "?", "-"),
}


class _Default(enum.Enum):
    MARKERS = enum.auto()

    def __repr__(self) -> str:
        return "<default markers>"


DEFAULT_MARKERS = _Default.MARKERS


@dataclass(frozen=True)
class Labels:
    """The given labels, on the host."""

    given: np.ndarray
    """`y` itself, markers included."""
    classes: np.ndarray
    rows: np.ndarray
    """The rows that have a label, ascending."""
    codes: np.ndarray
    """The position in `classes` of each of those rows' labels."""
    index: Any = None
    """The row labels of pandas input."""

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.classes))

    def one_hot(self, classes: slice = slice(None)) -> np.ndarray:
        """The labelled rows of Y, for a range of classes."""
        wanted = np.arange(len(self.classes))[classes]
        return (self.codes[:, None] == wanted).astype(np.float64)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """(n,) or (n, k) codes in the user's own values. A code of -1 keeps the row's marker."""
        labels = self.classes[codes]
        if (unknown := codes < 0).any():
            given = self.given if codes.ndim == 1 else self.given[:, None]
            labels = np.where(unknown, given, labels.astype(given.dtype))
            if np.ma.isMaskedArray(given):
                return np.ma.masked_array(labels, unknown & np.ma.getmaskarray(given))
        return labels

    def decode_new(self, codes: np.ndarray) -> np.ndarray:
        """The same for rows outside `y`, which get the first marker in `y` for a code of -1."""
        if (codes >= 0).all():
            return self.classes[codes]
        unlabelled = np.delete(self.given, self.rows)
        if len(unlabelled) == 0 or np.ma.isMaskedArray(self.given):
            unlabelled = np.array([-1 if self.classes.dtype.kind in "if" else None])
        return np.where(codes < 0, unlabelled[:1], self.classes[codes].astype(unlabelled.dtype))


def as_labels(y: Any, rows: int, unlabeled: Any = DEFAULT_MARKERS, index: Any = None) -> Labels:
    """Check `y` against the features' number of rows and, for a pandas frame, their `index`."""
    given = as_vector(y, "y")
    if len(given) != rows:
        raise ValueError(
            f"y has {len(given):,} entries and X has {rows:,} rows. "
            "Give one entry a row, with -1 for a row that has no label."
        )
    present = np.flatnonzero(~np.ma.getmaskarray(given))
    values, codes = _distinct(np.ma.getdata(given)[present])
    counts = np.bincount(codes, minlength=len(values))
    is_marker = _markers(values, counts, unlabeled)
    classes, ranks = _sorted_classes([v for v, m in zip(values, is_marker, strict=True) if not m])
    labelled = ~is_marker[codes]
    _check_classes(classes, int(labelled.sum()), rows, unlabeled)
    if given.dtype != object:
        classes = classes.astype(given.dtype)
    class_codes = ranks[(np.cumsum(~is_marker) - 1)[codes[labelled]]]
    return Labels(given.copy(), classes, present[labelled], class_codes, _shared_index(y, index))


def _shared_index(y: Any, index: Any) -> Any:
    if not hasattr(y, "iloc"):
        return index
    if index is not None and not index.equals(y.index) and set(index) == set(y.index):
        raise ValueError(
            "X and y have the same index in a different order. Pass y.loc[X.index] to match rows "
            "by index, or y.to_numpy() to match them by position."
        )
    return y.index if index is None else index


def as_vector(y: Any, name: str) -> np.ndarray:
    """A one-dimensional host array that keeps each value's own type."""
    if y is None:
        raise ValueError(f"{name} is None: give some labels, with -1 for the rows that have none.")
    if hasattr(y, "null_count") and hasattr(y, "to_list") and y.null_count():
        y = y.to_list()  # Polars would turn whole numbers into floats
    if isinstance(y, list | tuple):
        mixed = len(set(map(type, y))) > 1 and not all(isinstance(value, Real) for value in y)
        vector: Array = np.array(y, dtype=object if mixed else None)
    elif hasattr(y, "isna") and y.ndim == 1 and not isinstance(y.dtype, np.dtype):
        vector = np.asarray(y.astype(object))  # and so would pandas
    else:
        vector = y if np.ma.isMaskedArray(y) else to_host(as_array(y))
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1:
        raise ValueError(f"{name} must hold one label a row; its shape is {vector.shape}.")
    return vector


def _distinct(vector: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """The distinct values as Python objects, and each entry's position among them."""
    if vector.dtype != object:
        values, codes = np.unique(vector, return_inverse=True)
        return values.tolist(), codes
    seen: dict[Any, int] = {}
    # Each NaN is a key of its own, so all of them go under None.
    tidy = (None if isinstance(value, float) and value != value else value for value in vector)
    codes = np.fromiter((seen.setdefault(value, len(seen)) for value in tidy), np.intp, len(vector))
    return [value.item() if isinstance(value, np.generic) else value for value in seen], codes


def _text(value: Any) -> str | None:
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    return value.strip().lower() if isinstance(value, str) else None


def is_missing(value: Any) -> bool:
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return value != value or _text(value) == "" or value in ("nan", "NaN")


def _markers(values: list[Any], counts: np.ndarray, unlabeled: Any) -> np.ndarray:
    """Which distinct values mean "no label". Missing values always do."""
    missing = np.array([is_missing(value) for value in values], dtype=bool)
    count_of = {v: int(c) for v, c, m in zip(values, counts, missing, strict=True) if not m}
    if unlabeled is DEFAULT_MARKERS:
        _check_unambiguous(count_of, int(counts[missing].sum()))
        unlabeled = -1
    if is_missing(unlabeled):
        return missing
    spellings = _MINUS_ONE if unlabeled == -1 else set()
    marked = {value for value in count_of if value == unlabeled or _text(value) in spellings}
    return missing | np.array([value in marked for value in values], dtype=bool)


def _check_unambiguous(count_of: dict[Any, int], missing: int) -> None:
    if not count_of:
        return
    commonest = max(count_of, key=count_of.__getitem__)
    is_most = 2 * count_of[commonest] > sum(count_of.values()) + missing
    has_minus_one = any(value == -1 or _text(value) in _MINUS_ONE for value in count_of)
    if missing and -1 in count_of and all(isinstance(value, Real) for value in count_of):
        raise ValueError(
            "y has both -1 and missing values, so -1 may be a class. Pass unlabeled=-1 if both "
            "mean no label, or unlabeled=float('nan') if -1 is a class."
        )
    if set(count_of) == {-1, 0, 1} and commonest == 0 and is_most:
        raise ValueError(
            "y holds -1, 0 and 1, mostly 0, so the classes may be -1 and +1. Pass unlabeled=0 if "
            "0 means no label, or unlabeled=-1 if the classes are 0 and 1."
        )
    only_candidate = not missing and not has_minus_one
    wrapped = commonest in (2**8 - 1, 2**16 - 1, 2**32 - 1, 2**64 - 1)  # -1 in an unsigned array
    if (_text(commonest) in _MARKER_WORDS and (is_most or only_candidate)) or (wrapped and is_most):
        raise ValueError(
            f"The commonest value in y is {commonest!r}, which may mean no label. Pass "
            f"unlabeled={commonest!r} if it does, or unlabeled=-1 if it is a class."
        )


def _sorted_classes(values: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and the position there of each value."""
    try:
        order = sorted(range(len(values)), key=values.__getitem__)
    except TypeError:
        kinds = {type(value).__name__: value for value in values}
        examples = " and ".join(map(repr, kinds.values()))
        raise ValueError(f"y mixes labels of different types, such as {examples}.") from None
    ordered = [values[position] for position in order]
    numeric = all(isinstance(value, Real) for value in ordered)
    classes = np.array(ordered) if numeric else np.fromiter(ordered, object, len(ordered))
    return classes, np.argsort(order).astype(np.intp)


def _check_classes(classes: np.ndarray, labelled: int, rows: int, unlabeled: Any) -> None:
    marker = "-1, NaN, None or ''" if unlabeled is DEFAULT_MARKERS else repr(unlabeled)
    count = len(classes)
    if count == 0:
        raise ValueError(f"y has no labels: every entry is the marker for no label ({marker}).")
    if count == 1:
        raise ValueError(
            f"y has only one class, {classes.tolist()[0]!r}, and at least two are needed. The "
            f"marker for no label is {marker}; if that is a class, name another with unlabeled=."
        )
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise ValueError("y has infinity, which cannot be a class.")
    fractional = classes.dtype.kind == "f" and bool((classes != np.round(classes)).any())
    continuous = fractional and count > max(20, labelled / 2)
    if continuous or count > max(1000, rows / 2) or rows * count > MAX_SCORES:
        raise ValueError(
            f"y has {count:,} distinct values in {labelled:,} labels, so the scores would take "
            f"{rows * count * 8 / 2**30:,.2f} GiB. gbssl predicts classes, not continuous values "
            "or ids: group the values into fewer classes first, for example with numpy.digitize."
        )
