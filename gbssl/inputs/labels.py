"""Labels: which rows have one, what the classes are, and the way back to the user's values."""

import enum
import reprlib
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from gbssl._support import InputError
from gbssl.backends import Array, to_host
from gbssl.inputs.features import as_array
from gbssl.inputs.ids import keyed_rows

MAX_SCORES = 10**10  # rows x classes
_CONTAINERS = {list, set, dict, np.ndarray}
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

    def with_classes(self, names: list[Any], index: Any) -> tuple[Labels, np.ndarray]:
        """The same labels among more classes, and the position there of each of the `names`."""
        own = self.classes.tolist()
        classes = _sorted_classes(list(dict.fromkeys([*own, *names])), "y with the guesses")[0]
        places = {name: place for place, name in enumerate(classes.tolist())}
        codes = np.array([places[name] for name in own], np.intp)[self.codes]
        given = self.given
        if len(classes) == len(own):
            classes = self.classes
        elif not own:
            given = np.full(len(given), _marker_for(classes))
        else:
            given = given.astype(np.promote_types(given.dtype, classes.dtype))
        labels = replace(self, given=given, classes=classes, codes=codes, index=index)
        return labels, np.array([places[name] for name in names], np.intp)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """(n,) or (n, k) codes in the user's own values. A code of -1 keeps the row's marker."""
        labels = self.classes[codes]
        if (unknown := codes < 0).any():
            given = self.given if codes.ndim == 1 else self.given[:, None]
            labels = np.where(unknown, given, labels.astype(given.dtype))
            if np.ma.isMaskedArray(given):
                return np.ma.masked_array(labels, unknown & np.ma.getmaskarray(given))
        return labels

    @property
    def marker(self) -> np.ndarray:
        """(1,): what a row outside `y` gets for no label. It is the first marker in `y`, if any."""
        first = np.delete(self.given, self.rows)[:1].copy()
        if len(first) == 0 or np.ma.isMaskedArray(self.given):
            return np.array([_marker_for(self.classes)])
        return first


def _marker_for(classes: np.ndarray) -> Any:
    return -1 if classes.dtype.kind in "if" and -1 not in classes else None


def as_labels(
    y: Any, rows: int, unlabeled: Any = DEFAULT_MARKERS, index: Any = None, by_id: bool = False
) -> Labels:
    """`read_labels`, for labels that must be enough by themselves."""
    labels = read_labels(y, rows, unlabeled, index, by_id)
    check_classes(labels.classes, len(labels.rows), rows, unlabeled)
    return labels


def read_labels(
    y: Any, rows: int, unlabeled: Any = DEFAULT_MARKERS, index: Any = None, by_id: bool = False
) -> Labels:
    """Check `y` against the number of rows and their `index`, which may hold ids to match by."""
    places, y = keyed_rows(y, rows, index, by_id, "y")
    given = as_vector(y, "y")
    if places is not None:
        order = np.argsort(places)
        some = read_labels(given[order], len(given), unlabeled)
        marker = some.marker[0] if len(some.rows) else None
        given = np.full(rows, marker, object if marker is None else given.dtype)
        given[places[order]] = some.given
        return replace(some, given=given, rows=places[order][some.rows], index=index)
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
    if given.dtype != object:
        classes = classes.astype(given.dtype)
    class_codes = ranks[(np.cumsum(~is_marker) - 1)[codes[labelled]]]
    return Labels(given.copy(), classes, present[labelled], class_codes, shared_index(y, index))


def shared_index(y: Any, index: Any, name: str = "y") -> Any:
    if not hasattr(y, "iloc"):
        return index
    if index is not None and not index.equals(y.index) and set(index) == set(y.index):
        raise ValueError(
            f"X and {name} have the same index in a different order. Pass {name}.loc[X.index] to "
            f"match rows by index, or {name}.to_numpy() to match them by position."
        )
    return y.index if index is None else index


def as_vector(y: Any, name: str) -> np.ndarray:
    """A one-dimensional host array that keeps each value's own type."""
    if y is None:
        raise ValueError(f"{name} is None: give some labels, with -1 for the rows that have none.")
    if hasattr(y, "columns") and y.shape[1] == 1:  # a pandas, Polars or Arrow table
        y = y.iloc[:, 0] if hasattr(y, "iloc") else y.to_series() if hasattr(y, "lazy") else y[0]
    if hasattr(y, "to_pylist") and hasattr(y, "null_count"):
        # On the way to NumPy, a null in an Arrow dictionary would turn into one of its values.
        is_plain = not y.null_count and not hasattr(y.type, "index_type")
        vector: Array = np.asarray(y) if is_plain else _objects(y.to_pylist())
    elif hasattr(y, "null_count") and hasattr(y, "to_list") and y.null_count():
        vector = _objects(y.to_list())  # Polars would turn whole numbers into floats
    elif isinstance(y, list | tuple):
        kinds = set(map(type, y))
        if kinds <= {list, tuple, np.ndarray} and all(len(value) == 1 for value in y):
            return as_vector([value for (value,) in y], name) if y else np.empty(0)
        is_uniform = len(kinds) == 1 and np.isscalar(y[0])
        is_plain = is_uniform or all(issubclass(kind, Real) for kind in kinds)
        vector = np.array(y) if is_plain else _objects(y)
    elif hasattr(y, "isna") and y.ndim == 1 and not isinstance(y.dtype, np.dtype):
        vector = np.asarray(y.astype(object))  # and so would pandas
    else:
        vector = y if np.ma.isMaskedArray(y) else to_host(as_array(y))
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1:
        raise ValueError(f"{name} must hold one label a row; its shape is {vector.shape}.")
    if vector.dtype == object and (nested := _CONTAINERS & set(map(type, np.asarray(vector)))):
        example = reprlib.repr(next(value for value in vector if type(value) in nested))
        raise ValueError(
            f"{name} must hold one label a row, but has {example}. Pass one number or text for "
            "each row; if a row can have several tags, run once for each tag, with 0 and 1."
        )
    return vector


def _objects(values: Sequence[Any]) -> np.ndarray:
    return np.fromiter(values, object, len(values))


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


def is_unlabeled(value: Any, marker: Any = -1, spellings: Container[str | None] = ()) -> bool:
    """Whether `value` means "no label": it is missing, or it is the `marker`.

    None, NaN, pd.NA, NaT and blank text are missing, as are these lower-case `spellings`. The
    marker -1 also matches its text, and the marker None matches nothing more. The text "nan",
    which NumPy makes of NaN among texts, is missing unless the marker is another text.
    """
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    text = _text(value)
    is_nan = value != value or (value in ("nan", "NaN") and _text(marker) in (None, "-1", "nan"))
    if is_nan or text == "" or text in spellings:
        return True
    return bool(value == marker or (text in _MINUS_ONE and marker == -1))


def _markers(values: list[Any], counts: np.ndarray, marker: Any) -> np.ndarray:
    """Which of the distinct values mean "no label"."""
    if marker is DEFAULT_MARKERS:
        pairs = zip(values, counts.tolist(), strict=True)
        count_of = {value: count for value, count in pairs if not is_unlabeled(value, None)}
        _check_unambiguous(count_of, missing=int(counts.sum()) - sum(count_of.values()))
        marker = -1
    elif is_unlabeled(marker, None):
        marker = None
    return np.array([is_unlabeled(value, marker) for value in values], dtype=bool)


def _check_unambiguous(count_of: dict[Any, int], missing: int) -> None:
    if not count_of:
        return
    commonest = max(count_of, key=count_of.__getitem__)
    is_most = 2 * count_of[commonest] > sum(count_of.values()) + missing
    if missing and -1 in count_of and all(isinstance(value, Real) for value in count_of):
        raise InputError(
            "{Y} has both -1 and missing values, so -1 may be a class. Pass {unlabeled}-1 if both "
            "mean no label, or {unlabeled}{nan} if -1 is a class."
        )
    if set(count_of) == {-1, 0, 1} and commonest == 0 and is_most:
        raise InputError(
            "{Y} holds -1, 0 and 1, mostly 0, so the classes may be -1 and +1. Pass {unlabeled}0 "
            "if 0 means no label, or {unlabeled}-1 if the classes are 0 and 1."
        )
    only_candidate = not missing and not any(map(is_unlabeled, count_of))
    wrapped = commonest in (2**8 - 1, 2**16 - 1, 2**32 - 1, 2**64 - 1)  # -1 in an unsigned array
    if (_text(commonest) in _MARKER_WORDS and (is_most or only_candidate)) or (wrapped and is_most):
        raise InputError(
            "The commonest value in {y} is {value!r}, which may mean no label. Pass "
            "{unlabeled}{value!r} if it does, or {unlabeled}-1 if it is a class.",
            value=commonest,
        )


def _sorted_classes(values: list[Any], name: str = "y") -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and the position there of each value."""
    try:
        order = sorted(range(len(values)), key=values.__getitem__)
    except TypeError:
        kinds = {type(value).__name__: value for value in values}
        examples = " and ".join(map(repr, kinds.values()))
        raise ValueError(f"{name} mixes labels of different types, such as {examples}.") from None
    ordered = [values[position] for position in order]
    numeric = all(isinstance(value, Real) for value in ordered)
    classes = np.array(ordered) if numeric else _objects(ordered)
    return classes, np.argsort(order).astype(np.intp)


def check_classes(classes: np.ndarray, labelled: int, rows: int, unlabeled: Any) -> None:
    named = {} if unlabeled is DEFAULT_MARKERS else {"markers": repr(unlabeled)}
    count = len(classes)
    if count == 0:
        raise InputError(
            "{Y} has no labels: every entry is the marker for no label ({markers}).", **named
        )
    if count == 1:
        raise InputError(
            "{Y} has only one class, {value!r}, and at least two are needed. The marker for no "
            "label is {markers}; if that is a class, {change_marker}.{one_class}",
            value=classes.tolist()[0],
            **named,
        )
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise InputError("{Y} has infinity, which cannot be a class.")
    if count > max(1000, rows / 2) or rows * count > MAX_SCORES:
        raise InputError(
            "{Y} has {count:,} distinct values in {labelled:,} labels, so the scores would take "
            "{gib:,.2f} GiB. gbssl predicts classes, not continuous values or ids: group the "
            "values into fewer classes first{by_binning}.",
            count=count,
            labelled=labelled,
            gib=rows * count * 8 / 2**30,
        )
    if classes.dtype.kind == "f" and count > max(5, labelled / 2) and (classes % 1).any():
        raise InputError(
            "{Y} has {count:,} distinct values in {labelled:,} labels, with fractions. gbssl "
            "predicts classes, not continuous values: group the values into a few classes "
            "first{by_binning}. If they are classes, give them names.",
            count=count,
            labelled=labelled,
        )
