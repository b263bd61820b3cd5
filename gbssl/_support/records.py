"""Frozen dataclasses and named tuples as JSON and plain arrays. docs/models.md has the format.

Only classes marked `@stored` are ever built. Their kinds and the names of their fields are part
of the files' formats: a field may be added with a default, but none may go or change its meaning.
"""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from numbers import Integral, Real
from types import UnionType
from typing import Any, Literal, TypeAliasType, get_args, get_origin

import numpy as np
from scipy.sparse import csr_array, issparse

from gbssl._support.archive import Archive
from gbssl._support.objects import objects_as_bytes, objects_from_bytes

_CLASSES: dict[str, type] = {}
_KINDS: dict[type, str] = {}
_SHAPES: dict[type, dict[str, str]] = {}


def stored[Record: type](kind: str, **shapes: str) -> Callable[[Record], Record]:
    """Let files hold this class. What is read must fit `shapes`, and pass any method `check`.

    `shapes` gives array fields a letter for each axis. Axes with the same letter are equally long.
    """

    def register(record: Record) -> Record:
        _CLASSES[kind], _KINDS[record], _SHAPES[record] = record, kind, shapes
        return record

    return register


def _annotations(record: Any) -> dict[str, Any]:
    if is_dataclass(record):
        return {field.name: field.type for field in fields(record)}
    return record.__annotations__


def map_arrays(function: Callable[[Any], Any], value: Any) -> Any:
    """`value`, with `function` of each dense or sparse array in it."""
    if (record := type(value)) in _KINDS:
        return record(**{n: map_arrays(function, getattr(value, n)) for n in _annotations(record)})
    if isinstance(value, tuple):
        return tuple(map_arrays(function, item) for item in value)
    return function(value) if getattr(value, "shape", ()) else value


def pack(value: Any, name: str, arrays: dict[str, Any]) -> Any:
    """The JSON for a value on the host. Its arrays are added to `arrays`, under `name`."""

    def packed(parts: dict[str, Any]) -> dict[str, Any]:
        return {key: pack(part, f"{name}.{key}", arrays) for key, part in parts.items()}

    if (record := type(value)) in _KINDS:
        parts = {field: getattr(value, field) for field in _annotations(record)}
        return {"kind": _KINDS[record], "fields": packed(parts)}
    if issparse(value):
        return {
            "csr": packed({p: getattr(value, p) for p in ("data", "indices", "indptr", "shape")})
        }
    if isinstance(value, np.ndarray) and value.dtype == object:
        arrays[name] = objects_as_bytes(value)
        return {"objects": name, "bytes": len(arrays[name])}
    if isinstance(value, np.ndarray | np.generic):
        arrays[name] = value
        return {"array": name, "shape": value.shape}
    if record is tuple:
        return [pack(item, f"{name}.{place}", arrays) for place, item in enumerate(value)]
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"A file cannot hold {name}, which is a {record.__name__}.")


def unpack(packed: Any, name: str, archive: Archive, expected: Any) -> Any:
    """What `pack` was given, which must be of the `expected` type."""
    if isinstance(packed, list):
        value: Any = tuple(unpack(p, f"{name}.{i}", archive, Any) for i, p in enumerate(packed))
    elif not isinstance(packed, dict):
        value = packed
    elif "array" in packed:
        value = archive.array(name, packed["shape"], "biufSUMm")[()]
    elif "objects" in packed:
        value = objects_from_bytes(archive.array(name, (packed["bytes"],), "u"))
    elif "csr" in packed:
        parts = {key: unpack(p, f"{name}.{key}", archive, Any) for key, p in packed["csr"].items()}
        value = csr_array((parts["data"], parts["indices"], parts["indptr"]), parts["shape"])
        value.check_format(full_check=True)
    else:
        types = _annotations(record := _CLASSES[packed["kind"]])
        given = packed["fields"].items()
        value = record(**{key: unpack(p, f"{name}.{key}", archive, types[key]) for key, p in given})
        _check_shapes(value)
        if hasattr(value, "check"):
            value.check()
    if not _is_of(expected, value):
        raise ValueError(f"{name} has the wrong type")
    return value


def _check_shapes(record: Any) -> None:
    lengths: dict[str, int] = {}
    for field, axes in _SHAPES[type(record)].items():
        if (array := getattr(record, field)) is not None:
            pairs = zip(axes, array.shape, strict=True)
            fits = all(lengths.setdefault(axis, length) == length for axis, length in pairs)
            if not fits or not np.isfinite(array.data if issparse(array) else array).all():
                raise ValueError(f"{field} has an impossible shape or value")


def _is_of(hint: Any, value: Any) -> bool:
    if isinstance(hint, TypeAliasType):
        return _is_of(hint.__value__, value)
    origin, options = get_origin(hint), get_args(hint)
    if origin is UnionType:
        return any(_is_of(option, value) for option in options)
    if origin is Literal:
        return value in options
    if origin is tuple:
        return isinstance(value, tuple) and all(_is_of(options[0], item) for item in value)
    if getattr(hint, "_is_protocol", False):
        return hasattr(value, "shape") or type(value) in _KINDS
    if hint is float:
        return isinstance(value, Real) and value == value
    return hint is Any or isinstance(value, Integral if hint is int else hint)


def check_indices(indices: Any, shape: tuple[int, ...], stop: int, start: int = 0) -> None:
    """For `check` methods: a GPU reads past the end of an array in silence."""
    is_inside = not indices.size or (start <= indices.min() and indices.max() < stop)
    if indices.shape != shape or indices.dtype.kind != "i" or not is_inside:
        raise ValueError("impossible indices")
