"""The stand-in's state: its current device, its settings, and a ledger of traffic."""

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
    syncs: int = 0
    """How often the host waited for a value."""
    uploads: list[int] = field(default_factory=list)
    """The bytes of each transfer."""
    downloads: list[int] = field(default_factory=list)


@dataclass
class Machine:
    free: int = 2**29 - 1
    """Little enough for the smallest tiles, so that small inputs need several."""
    largest_array: int = 2**40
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
        return machine.free, machine.free

    def synchronize(self):
        machine.ledger.syncs += 1

    def __enter__(self):
        self._before, machine.current.number = machine.current.number, self.id
        return self

    def __exit__(self, *_):
        machine.current.number = self._before
