"""Threads, interrupts, forks, imports and memory: what a call does to its process."""

import multiprocessing
import signal
import subprocess
import sys
import textwrap
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS before any state is recorded)
from threadpoolctl import threadpool_info, threadpool_limits

import gbssl
from gbssl._support import progress
from gbssl.backends import HOST
from gbssl.neighbors import DensePoints
from gbssl.neighbors.shortlist import Shortlist
from tests.reference import blobs, rng

X, _, Y = blobs(n=3000, d=8, labelled=30)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and resource limits")


def process_state():
    limits = {lib["filepath"]: lib["num_threads"] for lib in threadpool_info()}
    legacy_seed = np.random.get_state()[1].tobytes()  # noqa: NPY002
    return limits, threading.enumerate(), np.geterr(), legacy_seed


def test_calls_from_several_threads():
    graph, expected = gbssl.knn_graph(X), gbssl.propagate(X, Y).labels
    before = process_state()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda data: gbssl.propagate(data, Y), [X, graph] * 3))
    assert process_state() == before
    for result in results:
        np.testing.assert_array_equal(result.labels, expected)


def test_the_users_thread_limit_is_respected_and_kept(monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", None)
    with threadpool_limits(1):
        before = process_state()
        gbssl.propagate(X, Y)
        assert process_state() == before


def test_an_interrupt_leaves_nothing_behind(monkeypatch, request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job may ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    offer, calls = Shortlist.offer, []

    def interrupting(*arguments):
        calls.append(offer(*arguments))
        if len(calls) == 3:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Shortlist, "offer", interrupting)
    before = process_state()
    with pytest.raises(KeyboardInterrupt):
        gbssl.knn(rng().normal(size=(20_000, 30)), search="exact")
    assert process_state() == before
    assert len(calls) < 100  # of 400


def label_in_child(connection):
    connection.send((process_state()[0], gbssl.propagate(X, Y).labels))


@linux_only
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_while_another_thread_works():
    limits, expected = process_state()[0], gbssl.propagate(X, Y).labels
    working, finish = threading.Event(), threading.Event()

    def work():
        with HOST.session():
            working.set()
            finish.wait()

    context, other = multiprocessing.get_context("fork"), threading.Thread(target=work)
    receiver, sender = context.Pipe()
    other.start()
    working.wait()
    child = context.Process(target=label_in_child, args=[sender])
    child.start()
    finish.set()
    other.join()
    assert receiver.poll(120)
    child_limits, labels = receiver.recv()
    child.join()
    assert child_limits == limits
    np.testing.assert_array_equal(labels, expected)


@pytest.mark.parametrize(("wanted", "shown"), [(True, True), (False, False), (None, False)])
def test_progress_shows_on_request_and_not_in_a_pipe(wanted, shown, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", 0)
    before = process_state()
    gbssl.propagate(X, Y, progress=wanted)
    assert ("Solving" in capsys.readouterr().err) == shown
    assert process_state() == before


def run_python(script):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_main_job_imports_no_extra():
    loaded = run_python("""
        import sys, gbssl
        gbssl.propagate([[0], [1], [5]], [0, -1, 1])
        print(*sys.modules)
    """)
    extras = {"cupy", "sklearn", "pandas", "matplotlib", "dask", "click", "tqdm"}
    assert not extras & set(loaded.split())


def test_dir_lists_every_public_name_that_works():
    listed = run_python("""
        import inspect, sys, gbssl
        sys.modules["matplotlib"] = None  # as if it were not installed
        print(*dict(inspect.getmembers(gbssl)))
    """).split()
    assert {*gbssl.__all__, "encode", "estimators", "__version__"} <= set(listed)
    assert "plot" not in listed


@linux_only
def test_work_that_cannot_fit_is_refused_under_a_memory_cap():
    messages = run_python("""
        import resource, numpy as np, gbssl
        random, n = np.random.default_rng(0), 100_000
        X, y = random.normal(size=(n, 8)), np.where(np.arange(n) < 20, np.arange(n) % 2, -1)
        graph = gbssl.Graph.from_edges(random.integers(0, n, (8 * n, 2)))
        gbssl.propagate(graph, y)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**30, -1))
        for work in (
            lambda: gbssl.propagate(graph, y, method="lgc", solver="direct"),
            lambda: gbssl.propagate(graph, y, method="harmonic", solver="direct"),
            lambda: gbssl.propagate(graph, y, method="lgc", solver="takahashi"),
            lambda: gbssl.propagate(graph, y, method="lgc", solver="svd", rank=5000),
            lambda: gbssl.propagate(graph, y, method="lgc", solver="nystrom", columns=20_000),
            lambda: gbssl.propagate(X, y, method="anchor", anchors=20_000),
            lambda: gbssl.propagate(X, y, k=2000),
            lambda: gbssl.knn(np.ones((n, 2)), 50_000),
            lambda: gbssl.propagate(X, X[:, 0]),
            lambda: gbssl.propagate(X, np.arange(n)),
            lambda: gbssl.Graph.from_edges([[0, 10**9]]),
        ):
            try:
                work()
            except (MemoryError, ValueError) as error:
                print(error)
    """).splitlines()
    assert len(messages) == 11
    for message in messages:
        assert "GiB" in message
        assert "would" in message


@pytest.mark.parametrize("dtype", ["f2", "u1"])
@pytest.mark.parametrize("options", [{}, {"sigma": 100}])
def test_narrow_features_are_never_widened_whole(dtype, options):
    hidden = rng().normal(size=(16_000, 8)).astype("f4")
    wide = (hidden @ rng(1).normal(0, 8, (8, 2000)).astype("f4") + 128).clip(0, 255)
    narrow = wide.astype(dtype)
    tracemalloc.start()
    with threadpool_limits(1):
        gbssl.knn_graph(narrow, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.8 * wide.nbytes


def test_gathering_rows_does_not_copy_an_unaligned_array():
    """Arrays that arrive over a network, or lie in a file behind a header, can be unaligned."""
    unaligned = np.zeros(8 * 10**6 + 1, np.uint8)[1:].view(np.float32).reshape(-1, 20)
    points = DensePoints(unaligned, 1.0, "euclidean")
    tracemalloc.start()
    points.dense(np.arange(10))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not unaligned.flags.aligned
    assert peak < unaligned.nbytes / 100
