"""From any rows that a user gives to checked features."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from gbssl.inputs import as_features, column_names, is_raw, saved_index, with_columns
lazy from gbssl.encoding import Encoder, encoder_for


def encoded(
    X: Any,
    encoder: Encoder | None = None,
    embed: Any = None,
    backend: str | None = None,
    skipped: dict[int, str] | None = None,
    check: Callable[[Any, str | None, str], Any] = as_features,
) -> Any:
    """Checked features, without the `skipped` columns. Numbers need no encoder, nor its imports."""
    names = column_names(X) or ()
    skipped = saved_index(names) | (skipped or {})
    kept = with_columns(X, [p for p in range(len(names)) if p not in skipped]) if skipped else X
    if encoder is None and embed is None and not is_raw(kept):
        features = check(kept, backend, "X")
        return replace(features, left_out={names[p]: reason for p, reason in skipped.items()})
    return encoder_for(encoder, embed, backend).features(X, backend, skipped)
