import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from gbssl.backends import blas, threads


class SharedLimit:
    """A BLAS library with one limit for the process."""

    filepath, num_threads = "libblas.so", 4

    def get_num_threads(self):
        return self.num_threads

    def set_num_threads(self, count):
        self.num_threads = count


class OwnLimit(SharedLimit, threading.local):
    """One with a limit for each thread, as MKL has."""


@pytest.fixture
def install(monkeypatch):
    def install(*libraries):
        monkeypatch.setattr(blas, "_libraries", lambda _: libraries)
        monkeypatch.setattr(blas, "_cores", lambda: 8)
        monkeypatch.setattr(threads, "_limiter", blas.BlasLimiter())

    return install


def overlap(look):
    """What two threads see during their calls and after them, when the first in is first out."""
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        calls, seen = {first: ExitStack(), second: ExitStack()}, []
        for thread, call in calls.items():
            thread.submit(call.enter_context, threads.session()).result()
        for thread, call in calls.items():
            seen.append(thread.submit(look).result())
            thread.submit(call.close).result()
        return seen + [thread.submit(look).result() for thread in calls]


def real_limits():
    return {lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"}


@pytest.mark.skipif(not real_limits(), reason="threadpoolctl cannot see this BLAS")
def test_overlapping_calls_restore_the_real_blas():
    before = real_limits()
    assert overlap(real_limits) == [{1}, {1}, before, before]
    assert real_limits() == before
    with threadpool_limits(1):  # the user's own threads can still set it
        assert real_limits() == {1}


@pytest.mark.parametrize("kind", [SharedLimit, OwnLimit])
def test_overlapping_calls_restore_either_kind_of_limit(install, kind):
    install(library := kind())
    assert overlap(library.get_num_threads) == [1, 1, 4, 4]


@pytest.mark.parametrize("kind", [SharedLimit, OwnLimit])
def test_every_worker_has_one_blas_thread(install, kind):
    install(library := kind())
    together = threading.Barrier(4, timeout=60)

    def look(_):
        together.wait()
        return library.num_threads

    assert threads.parallel_map(look, range(4), None) == [1] * 4
    assert library.num_threads == 4


def test_a_limit_set_during_a_call_stands(install):
    install(library := SharedLimit())
    with threads.session():
        library.set_num_threads(3)
    assert library.num_threads == 3


@pytest.mark.parametrize(("value", "size"), [("3", 3), ("2,1", 2), ("", 8), ("0", 8), ("99", 8)])
def test_the_environment_limits_a_blas_that_cannot_be_seen(install, monkeypatch, value, size):
    install()
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    monkeypatch.delenv("VECLIB_MAXIMUM_THREADS", raising=False)
    with threads.session() as found:
        assert found == size
