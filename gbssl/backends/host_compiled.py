"""When the host's compiled kernels are worth loading."""

from types import ModuleType

# Loading costs about as much as this many entries of a tile, or terms of a product, in NumPy.
_PATIENCE = 2**28
_spent = 0.0


def compiled() -> ModuleType:
    global _spent
    from gbssl.backends import host_kernels

    _spent = _PATIENCE
    return host_kernels


def compiled_if_due(work: float) -> ModuleType | None:
    """The kernels, once doing without them has cost this process as much as loading them.

    So they at most double the time of a small job. Only for those whose twin gives the same result.
    """
    global _spent
    _spent += work
    return compiled() if _spent >= _PATIENCE else None
