"""Choosing a back end, and moving arrays between back ends."""

from gbssl._support.checks import check_choice
from gbssl.backends.base import Array, Backend
from gbssl.backends.host import HostBackend

HOST = HostBackend()


def backend_of(array: object) -> Backend:
    """The back end on which a dense or sparse array lives."""
    return HOST


def choose_backend(name: str | None, home: Backend) -> Backend:
    """The back end that `backend=name` asks for, given where the input lives."""
    if name is None:
        return home
    check_choice("backend", name, ("numpy", "auto"))
    return HOST


def to_host(array: Array) -> Array:
    return backend_of(array).download(array)


def move(array: Array, backend: Backend) -> Array:
    """`array` on `backend`; the array itself if it is already there."""
    return array if backend_of(array) is backend else backend.upload(to_host(array))
