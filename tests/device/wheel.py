"""What the real CuPy wheel accepts. It imports without a GPU."""

import inspect
import os
import pkgutil
import re
from functools import cache
from importlib.util import find_spec

import pytest

from tests.device.machine import Refused

IS_INSTALLED = find_spec("cupy") is not None


def require(present, what):
    """Skip a check that needs `what`, except in CI, where every check must run."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"This check needs {what}.")


@cache
def lookup(path):
    try:
        return pkgutil.resolve_name(path)
    except AttributeError:
        raise AttributeError(f"CuPy has no {path}") from None


def _signature(function):
    try:
        return inspect.signature(function)
    except ValueError:  # Cython and ufuncs give it in the first line of the docstring
        listed = re.match(r"[\w.]+\((.*)\)", (function.__doc__ or "").strip())
    if listed is None:
        return inspect.signature(lambda *args: None)
    parts = (part.partition("=") for part in re.findall(r"[^,\s][^,]*", listed[1]))
    names = (
        name.split(":")[0].split()[-1].lstrip("\\") + "=None" * bool(equals)
        for name, equals, _ in parts
    )
    return inspect.signature(eval(f"lambda {', '.join(names)}: None"))


@cache
def check_call(path, count, keywords):
    """Raise unless CuPy's `path` takes `count` positional arguments and these keywords."""
    if not IS_INSTALLED:
        return
    signature = _signature(lookup(path))
    try:
        signature.bind(*range(count), **dict.fromkeys(keywords))
        further = [name for name in keywords if name not in signature.parameters]
        if further and path.startswith("array_api_compat."):  # its wrappers hand these on
            inner = _signature(lookup(path.removeprefix("array_api_compat.")))
            inner.bind_partial(**dict.fromkeys(further))
    except TypeError as error:
        raise Refused(f"{path}: {error}") from None


def has_nvrtc():
    try:
        return IS_INSTALLED and bool(lookup("cupy_backends.cuda.libs.nvrtc").getVersion())
    except OSError, RuntimeError:
        return False
