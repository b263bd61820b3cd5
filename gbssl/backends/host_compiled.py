"""When the host's compiled kernels are worth loading."""

from types import ModuleType

# NumPy selects from about this many entries of a tile in the time that loading takes.
_PATIENCE = 2**29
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
