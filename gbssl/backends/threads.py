"""Threads on the host: a pool that lives for one call, each worker with one BLAS thread."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

from gbssl._support import Progress
from gbssl.backends.blas import BlasLimiter


class _Team(threading.local):
    pool: ThreadPoolExecutor | None = None
    size = 0  # none outside a session


_limiter, _team = BlasLimiter(), _Team()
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
        with ThreadPoolExecutor(max(size - 1, 1), "gbssl", _limiter.for_workers()) as pool:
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
