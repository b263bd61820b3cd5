"""Label a whole data set from a few labelled rows, on NumPy or CuPy."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from gbssl import _startup  # noqa: F401  (first, since the rest takes a while)
from gbssl._api import knn, knn_graph, pca, propagate, similarity, svd
from gbssl.decomposition import kernel_pca
from gbssl.graph import Graph
from gbssl.lsi import lsi
from gbssl.result import Model, Report, Result, load
from gbssl.solvers import neumann_bound
lazy from gbssl.encoding import Encoder as Encoder
lazy from gbssl.encoding import encode as encode

__all__ = [
    "Graph",
    "Model",
    "Report",
    "Result",
    "kernel_pca",
    "knn",
    "knn_graph",
    "load",
    "lsi",
    "neumann_bound",
    "pca",
    "propagate",
    "similarity",
    "svd",
]

_OPTIONAL = {"estimators": [], "plot": ["matplotlib"]}


def __getattr__(name: str) -> Any:
    """Import the parts that need large libraries only when they are used."""
    if name in _OPTIONAL:
        return import_module(f"gbssl.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("gbssl")
    raise AttributeError(f"module 'gbssl' has no attribute {name!r}")


def __dir__() -> list[str]:
    """Only names that work here, since `help` and other tools read each one listed."""
    installed = [name for name, needs in _OPTIONAL.items() if all(map(find_spec, needs))]
    return list({*globals(), *installed, "__version__"})
