"""Descriptions of the classes in words."""

from collections.abc import Mapping
from typing import Any

from gbssl.inputs.labels import as_vector, is_unlabeled


def as_descriptions(descriptions: Any) -> dict[Any, list[str]]:
    """Each class's phrases. A class that comes without any is described by its name."""
    if isinstance(descriptions, str):
        raise ValueError("descriptions must be a list of class names, or map classes to phrases.")
    if isinstance(descriptions, Mapping) or _is_keyed_series(descriptions):
        pairs = list(descriptions.items())
    else:
        names = list(descriptions) if isinstance(descriptions, set) else descriptions
        pairs = [(name, name) for name in as_vector(names, "descriptions").tolist()]
    found: dict[Any, list[str]] = {}
    for name, given in pairs:
        phrases = (
            list(given) if hasattr(given, "__len__") and not isinstance(given, str) else [given]
        )
        if not phrases or not all(isinstance(phrase, str) and phrase.strip() for phrase in phrases):
            raise ValueError(f"The class {name!r} must be described in words; got {given!r}.")
        if is_unlabeled(name):
            raise ValueError(f"descriptions has the class {name!r}, which means no label.")
        found.setdefault(name, []).extend(phrase.replace("_", " ") for phrase in phrases)
    if len(found) < 2:
        raise ValueError("descriptions must name at least two classes, to be told apart.")
    return found


def _is_keyed_series(data: Any) -> bool:
    return hasattr(data, "iloc") and data.ndim == 1 and data.index.dtype.kind not in "iu"
