"""Label a whole data set from a few labelled rows, on NumPy or CuPy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gbssl._api import knn, knn_graph, pca, propagate, svd
from gbssl.decomposition import kernel_pca
from gbssl.graph import Graph
from gbssl.lsi import lsi
from gbssl.result import Report, Result
from gbssl.solvers import neumann_bound

if TYPE_CHECKING:
    from gbssl.encoding import encode as encode

__all__ = [
    "Graph",
    "Report",
    "Result",
    "kernel_pca",
    "knn",
    "knn_graph",
    "lsi",
    "neumann_bound",
    "pca",
    "propagate",
    "svd",
]

_NEED_EXTRAS = "encode", "estimators", "plot"


def __getattr__(name: str) -> Any:
    """Import the parts that need extras only when they are used."""
    if name == "encode":
        return import_module("gbssl.encoding").encode
    if name in _NEED_EXTRAS:
        return import_module(f"gbssl.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("gbssl")
    raise AttributeError(f"module 'gbssl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_NEED_EXTRAS, "__version__"]
