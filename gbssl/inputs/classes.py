"""The classes in the user's own values, for labelling new rows."""

import datetime as dt
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from gbssl._support import stored
from gbssl.inputs.labels import Labels, is_unlabeled

_SPELT: dict[str, tuple[type, Any, Any]] = {  # a type, and the ways to text and back
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "datetime": (dt.datetime, dt.datetime.isoformat, dt.datetime.fromisoformat),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
}


@stored("spelt value")
class _Spelt(NamedTuple):
    """A class of a type that JSON lacks."""

    type: str
    text: str


@stored("classes")
@dataclass(frozen=True, eq=False)
class Classes:
    """Each field is an array, or a tuple where the array would hold objects."""

    names: np.ndarray | tuple
    marker: np.ndarray | tuple
    """One value, for a row that no label reaches."""

    @classmethod
    def of(cls, labels: Labels) -> Self:
        return cls(np.asarray(labels.classes), labels.marker)

    @cached_property
    def values(self) -> np.ndarray:
        return _array(self.names)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        if (codes >= 0).all():
            return self.values[codes]
        marker = _array(self.marker)
        return np.where(codes < 0, marker, self.values[codes].astype(marker.dtype))

    def for_file(self) -> "Classes":
        parts = self.values, _array(self.marker)
        return Classes(*(tuple(map(_plain, p)) if p.dtype == object else p for p in parts))

    def check(self) -> None:
        if self.values.ndim != 1 or _array(self.marker).shape != (1,):
            raise ValueError("impossible classes")


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str | int | float):
        return value
    if is_unlabeled(value, None):
        return None
    for name, (kind, spell, _) in _SPELT.items():
        if isinstance(value, kind):
            return _Spelt(name, spell(value))
    raise ValueError(
        f"A model's file cannot hold the class {value!r}, which is a {type(value).__name__}. "
        "Use numbers, texts or dates as labels."
    )


def _array(values: np.ndarray | tuple) -> np.ndarray:
    if isinstance(values, np.ndarray):
        return values
    read = (_SPELT[v.type][2](v.text) if isinstance(v, _Spelt) else v for v in values)
    return np.fromiter(read, object, len(values))
