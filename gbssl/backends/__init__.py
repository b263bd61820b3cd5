"""The only code that knows NumPy from CuPy."""

from gbssl.backends.base import Array, Backend, Product, Sparse, spans
from gbssl.backends.selection import (
    HOST,
    backend_of,
    choose_backend,
    describe_backends,
    move,
    to_host,
)

__all__ = [
    "HOST",
    "Array",
    "Backend",
    "Product",
    "Sparse",
    "backend_of",
    "choose_backend",
    "describe_backends",
    "move",
    "spans",
    "to_host",
]
