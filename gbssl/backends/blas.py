"""Holding BLAS to one thread while calls run, and giving its threads back afterwards."""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

from threadpoolctl import LibController, ThreadpoolController

Limits = dict[str, tuple[LibController, int]]  # by file, each library and its number of threads


@cache
def _libraries(with_scipy: bool) -> list[LibController]:
    """Finding the libraries is slow, so it is repeated only once SciPy has loaded its own."""
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _limits_in_environment() -> list[int]:
    """For a BLAS that threadpoolctl cannot see, such as Accelerate."""
    names = "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"
    values = (os.environ.get(name, "").split(",")[0].strip() for name in names)
    return [int(value) for value in values if value.isdecimal() and int(value)]


def _set(library: LibController, threads: int) -> None:
    # Since threadpoolctl 3.8, OpenBLAS obeys only the thread that set it first. The last call to
    # end may be in any thread, so none may keep that right.
    give_up_control = getattr(library, "clear_controlling_thread", lambda force: None)
    give_up_control(force=True)
    library.set_num_threads(threads)
    give_up_control(force=True)


def _seen_by_another_thread(library: LibController) -> int:
    with ThreadPoolExecutor(1) as other:
        return other.submit(library.get_num_threads).result()


def _hold(limits: Limits) -> None:
    for library, _ in limits.values():
        _set(library, 1)


def _restore(limits: Limits) -> None:
    for library, threads in limits.values():
        if library.num_threads == 1:  # any other number is a later choice of the user's
            _set(library, threads)


class BlasLimiter:
    """A limit is either process-wide, as OpenBLAS's is, or a thread's own, as MKL's is.

    The last call to end restores the first kind, and each call restores the second for itself.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._shared: Limits = {}
        self._own: dict[int, Limits] = {}  # by thread, for each call in progress
        self._is_shared: dict[str, bool] = {}

    def acquire(self) -> int:
        """Return the number of threads that the user's own limits allow."""
        with self._lock:
            own, allowed = self._own.setdefault(threading.get_ident(), {}), []
            for library in _libraries("scipy.linalg" in sys.modules):
                file, threads = library.filepath, library.num_threads or 1
                if threads > 1:
                    limits = self._shared if self._has_shared_limit(library, threads) else own
                    limits[file] = library, threads
                    _set(library, 1)
                allowed.append(self._shared[file][1] if file in self._shared else threads)
            return min([_cores(), *(allowed or _limits_in_environment())])

    def _has_shared_limit(self, library: LibController, threads: int) -> bool:
        """Found by trial, since it varies with the library's build and threadpoolctl's version."""
        if library.filepath not in self._is_shared:
            before = _seen_by_another_thread(library)
            try:
                _set(library, 1)
                self._is_shared[library.filepath] = _seen_by_another_thread(library) != before
            finally:
                _set(library, threads)
        return self._is_shared[library.filepath]

    def for_workers(self) -> Callable[[], None]:
        """What a new thread must run in order to share this thread's limits."""
        return partial(_hold, self._own[threading.get_ident()])

    def release(self) -> None:
        with self._lock:
            _restore(self._own.pop(threading.get_ident(), {}))
            if not self._own:
                _restore(self._shared)
                self._shared = {}

    def reset_after_fork(self) -> None:
        """Of the threads that held a limit, only this one exists in the child."""
        this = threading.get_ident()
        self._lock, self._own = threading.Lock(), {this: self._own.get(this, {})}
        self.release()
