"""Checks of options, and warnings that point at the caller."""

import math
import os
import sys
import warnings
from collections.abc import Collection
from numbers import Integral, Real

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_count(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)


def check_positive(name: str, value: object, below: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < below:
        wanted = "a positive number" if below == math.inf else f"above 0 and below {below:g}"
        raise ValueError(f"{name} must be {wanted}; got {value!r}.")
    return float(value)


def refuse_options(reason: str, **options: object) -> None:
    """Raise if any of these options was given: ignoring it would mislead."""
    for name, value in options.items():
        if value is not None:
            raise ValueError(f"{name}= does not apply {reason}.")


def is_dask(data: object) -> bool:
    """Whether `data` is a Dask array or frame, found without importing Dask."""
    return type(data).__module__.startswith(("dask.", "dask_"))


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
