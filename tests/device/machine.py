"""The stand-in's state: its current device, its settings, and a ledger of traffic."""

import math
import threading
from dataclasses import dataclass, field

FULL_PRECISION, TF32 = 1, 7


class Refused(TypeError):
    """CuPy would raise here, copy behind the caller's back, or compute nonsense."""


class OutOfMemoryError(MemoryError):
    pass


class _Current(threading.local):
    number = 0


@dataclass
class Ledger:
    operations: int = 0
    """Calls that compute on the device. CuPy launches one kernel or more for each."""
    syncs: int = 0
    """How often the host waited for a value."""
    uploads: list[int] = field(default_factory=list)
    """The bytes of each transfer."""
    downloads: list[int] = field(default_factory=list)
    pinned: int = 0
    """The largest buffer that was locked in the host's memory to stage a transfer."""
    slow: list[str] = field(default_factory=list)
    """Operations on shapes that leave most of a GPU idle, or that do far too much work."""


@dataclass
class Machine:
    free: int = 2**29 - 1
    """Little enough for the smallest tiles, so that small inputs need several."""
    cached: int = 0
    """Idle bytes that another library's allocator holds. The driver counts them as used."""
    allocator: object = None
    """That library's allocator, if CuPy has been told to use it."""
    largest_array: int = 2**40
    most_terms: int = 2**30
    """A product of two sparse matrices with more terms comes back as zeros, with no error."""
    forced_tf32: float = math.inf
    """The size of result from which the driver has cuBLAS use TF32, whatever CuPy asks."""
    pool_limit: int = 0
    compute_type: int = FULL_PRECISION
    current: _Current = field(default_factory=_Current)
    ledger: Ledger = field(default_factory=Ledger)


machine = Machine()


class Device:
    def __init__(self, number):
        self.id = number

    @property
    def mem_info(self):
        return machine.free, machine.free + machine.cached

    def synchronize(self):
        machine.ledger.syncs += 1

    def __enter__(self):
        self._before, machine.current.number = machine.current.number, self.id
        return self

    def __exit__(self, *_):
        machine.current.number = self._before
