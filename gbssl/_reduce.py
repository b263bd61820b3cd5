"""`svd` and `pca` for any input: a Dask array goes to the function of that name on row blocks."""

import inspect
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import ParamSpec, TypeVar

from gbssl import decomposition
from gbssl._support.checks import is_dask

Options = ParamSpec("Options")
Model = TypeVar("Model")


def _also_on_dask(function: Callable[Options, Model]) -> Callable[Options, Model]:
    signature = inspect.signature(function)

    @wraps(function, assigned=("__name__", "__qualname__", "__doc__"))
    def dispatch(*args: Options.args, **kwargs: Options.kwargs) -> Model:
        call = signature.bind(*args, **kwargs)
        if not is_dask(call.args[0]):
            return function(*args, **kwargs)
        call.apply_defaults()
        on_blocks = getattr(import_module("gbssl.distributed"), function.__name__)
        return on_blocks(**call.arguments)

    return dispatch


svd = _also_on_dask(decomposition.svd)
pca = _also_on_dask(decomposition.pca)
