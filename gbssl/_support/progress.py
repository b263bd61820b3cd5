"""Progress bars that appear only when work turns out to be long."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self

lazy from tqdm.auto import tqdm

_PATIENCE_SECONDS = 1.5
_wanted: ContextVar[bool | None] = ContextVar("progress", default=None)


@contextmanager
def showing_progress(wanted: bool | None) -> Iterator[None]:
    """Force bars on or off. None leaves them to terminals and notebooks."""
    token = _wanted.set(_wanted.get() if wanted is None else wanted)
    try:
        yield
    finally:
        _wanted.reset(token)


class Progress:
    """Counts the steps of one stage. A stage without a label stays silent."""

    def __init__(self, label: str | None, total: int | None = None) -> None:
        self._label, self._total, self._wanted = label, total, _wanted.get()
        self._started = time.perf_counter()
        self._bar: Any = None

    def show(self, done: int) -> None:
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif self._label and time.perf_counter() - self._started > _PATIENCE_SECONDS:
            self._bar = self._open(done)

    def _open(self, done: int) -> Any:
        class Bar(tqdm):
            monitor_interval = 0  # tqdm's monitor thread would outlive the call

        hidden = None if self._wanted is None else not self._wanted
        return Bar(desc=self._label, total=self._total, initial=done, disable=hidden, leave=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
