"""The only code that knows NumPy from CuPy."""

from gbssl.backends import keys
from gbssl.backends.base import Array, Backend, Product, Sparse, spans
from gbssl.backends.host import HOST
from gbssl.backends.plain_select import COLUMN_GROUP
from gbssl.backends.selection import (
    as_dense,
    backend_of,
    choose_backend,
    describe_backends,
    move,
    to_host,
)
from gbssl.backends.trees import Trees

__all__ = [
    "COLUMN_GROUP",
    "HOST",
    "Array",
    "Backend",
    "Product",
    "Sparse",
    "Trees",
    "as_dense",
    "backend_of",
    "choose_backend",
    "describe_backends",
    "keys",
    "move",
    "spans",
    "to_host",
]
