"""Arrays of Python objects, such as classes and ids, as the bytes of a JSON list."""

import datetime as dt
import json
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

_SPELT: dict[str, tuple[type, Any, Any]] = {  # a type that JSON lacks, and its ways there and back
    "tuple": (tuple, lambda items: [*map(_spelt, items)], tuple),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "datetime": (dt.datetime, dt.datetime.isoformat, dt.datetime.fromisoformat),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
}


def objects_as_bytes(values: np.ndarray) -> np.ndarray:
    return np.frombuffer(json.dumps([*map(_spelt, values)]).encode(), np.uint8)


def objects_from_bytes(content: np.ndarray) -> np.ndarray:
    values = json.loads(content.tobytes(), object_hook=lambda v: _SPELT[v["type"]][2](v["value"]))
    return np.fromiter(values, object, len(values))


def _spelt(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str | int | float):
        return value
    if type(value).__name__ in ("NoneType", "NAType", "NaTType"):
        return None
    for name, (kind, spell, _) in _SPELT.items():
        if isinstance(value, kind):
            return {"type": name, "value": spell(value)}
    raise ValueError(
        f"A file cannot hold {value!r:.60}, which is of type {type(value).__name__}. "
        "Use numbers, texts or dates as classes and ids."
    )
