"""Threads on the host: a pool that lives for one call, each worker with one BLAS thread."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from gbssl._support import Progress


@cache
def _blas(with_scipy: bool) -> ThreadpoolController:
    """Finding the libraries is slow, so it is repeated only once SciPy has loaded its own."""
    return ThreadpoolController().select(user_api="blas")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _BlasLimiter:
    """BLAS limits are process-wide: the first call in sets them, the last one out restores them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: set[int] = set()
        self._limits: Any = None
        self._allowed = 1

    def acquire(self) -> int:
        """Return the number of threads that the user's own limits allow."""
        with self._lock:
            self._holders.add(threading.get_ident())
            if self._limits is None:
                blas = _blas("scipy.linalg" in sys.modules)
                self._allowed = min([_cores(), *(lib["num_threads"] for lib in blas.info())])
                self._limits = blas.limit(limits=1)
            return self._allowed

    def release(self) -> None:
        with self._lock:
            self._holders.discard(threading.get_ident())
            self._restore_if_idle()

    def _restore_if_idle(self) -> None:
        if not self._holders and self._limits is not None:
            self._limits.restore_original_limits()
            self._limits = None

    def reset_after_fork(self) -> None:
        """The threads that held the limit do not exist in the child."""
        self._lock, self._holders = threading.Lock(), set()
        self._restore_if_idle()


class _Team(threading.local):
    pool: ThreadPoolExecutor | None = None
    size = 0  # none outside a session


_limiter, _team = _BlasLimiter(), _Team()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limiter.reset_after_fork)


@contextmanager
def session() -> Iterator[int]:
    """Keep one pool for all the work inside, and yield its size."""
    if _team.size:
        yield _team.size
        return
    try:
        size = _limiter.acquire()
        with ThreadPoolExecutor(max(size - 1, 1), "gbssl") as pool:
            _team.pool, _team.size = pool, size
            yield size
    finally:
        _team.pool, _team.size = None, 0
        _limiter.release()


@contextmanager
def threaded_blas() -> Iterator[None]:
    """Give BLAS its threads back for a while, for work that is a few large calls."""
    try:
        _limiter.release()
        yield
    finally:
        if _team.pool is not None:
            _limiter.acquire()


def parallel_map(function: Callable[[Any], Any], items: Sequence[Any], label: str | None) -> list:
    outcomes: list[Any] = [None] * len(items)
    waiting = deque(enumerate(items))

    def drain(progress: Progress) -> None:
        size, _team.size = _team.size, 1  # a map inside a task runs in that task's thread
        try:
            while True:
                try:
                    position, item = waiting.popleft()
                except IndexError:
                    return
                outcomes[position] = function(item)
                progress.show(position + 1)
        finally:
            waiting.clear()  # after an error or an interrupt, the others stop too
            _team.size = size

    if len(items) == 1:
        return [function(items[0])]
    with session() as size, Progress(label, len(items)) as progress:
        pool, spare = _team.pool, min(size, len(items)) - 1
        helpers = [pool.submit(drain, Progress(None)) for _ in range(spare)] if pool else []
        try:
            drain(progress)
        finally:
            wait(helpers)
        for helper in helpers:
            helper.result()
    return outcomes
