"""Seconds by stage, for reports."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def timing(seconds: dict[str, float], stage: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    seconds[stage] = seconds.get(stage, 0.0) + time.perf_counter() - started
