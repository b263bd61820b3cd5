"""Dask input on two worker processes, which these tests start on the loopback address."""

import os
import shutil
import signal

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Client, LocalCluster, SchedulerPlugin
from numpy.testing import assert_allclose

import gbssl
from benchmarks.synthetic import manifold
from tests.distributed.cases import chain, labelled, uneven

WORKER_BYTES = 400_000_000
# Dask imports CuPy wherever it is installed, and cuBLAS would then fill a sixth of a worker.
WITHOUT_CUPY = "import sys\nsys.modules['cupy'] = None"
PATIENCE = 900  # seconds, for a machine that is busy with other work


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    settings = {
        "distributed.comm.timeouts.connect": PATIENCE,
        "distributed.comm.timeouts.tcp": PATIENCE,
        "distributed.scheduler.worker-ttl": None,
        "temporary-directory": str(tmp_path_factory.mktemp("dask")),
    }
    with (
        dask.config.set(settings),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=WORKER_BYTES,
            preload=[WITHOUT_CUPY],
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",  # any free port, for its health pages
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster, timeout=PATIENCE) as client:
        client.wait_for_workers(2, timeout=PATIENCE)
        yield client


@pytest.fixture(scope="module")
def case():
    X, y = labelled(4000)
    X = X.astype(np.float32)
    return X, y, gbssl.propagate(X, y, search="exact").labels


def solving(way):
    return dask.config.set({"gbssl.solve": way, "array.chunk-size": "1MB"})


@pytest.mark.parametrize(
    ("way", "place"), [("worker", "one Dask worker"), ("blocks", "row blocks")]
)
def test_labels_agree_with_one_machine(client, case, way, place):
    X, y, expected = case
    with solving(way):
        result = gbssl.propagate(uneven(X), y, search="exact")
    assert place in result.report.backend
    assert (result.labels == expected).mean() >= 0.999
    assert (result.predict(X[:200]) == expected[:200]).all()


def test_far_rows_get_their_label(client):
    X, y = chain(200)
    result = gbssl.propagate(uneven(X), y, method="lgc", alpha=0.9, k=6, sigma=3.0)
    assert (result.labels[40:] == 1).all()


class Killer(SchedulerPlugin):
    """Kills the worker that finishes the first task of some name, with all that it holds."""

    def __init__(self, task, processes):
        self.task, self.processes, self.killed = task, processes, None

    def transition(self, key, start, finish, *_, worker=None, **__):
        if finish == "memory" and str(key).startswith(self.task) and not self.killed:
            self.killed = self.processes[worker]
            os.kill(self.killed, getattr(signal, "SIGKILL", signal.SIGTERM))


@pytest.mark.parametrize(
    ("way", "task"), [("worker", "across"), ("worker", "solve"), ("blocks", "multiply")]
)
def test_a_killed_worker_changes_nothing(cluster, client, case, way, task):
    X, y, expected = case
    killer = Killer(task, client.run(os.getpid))
    cluster.scheduler.add_plugin(killer, name="killer")
    try:
        with solving(way):
            result = gbssl.propagate(uneven(X), y, search="exact")
    finally:
        cluster.scheduler.remove_plugin("killer")
    assert killer.killed is not None
    assert killer.killed not in client.run(os.getpid).values()
    assert (result.labels == expected).mean() >= 0.999


def test_svd_and_pca(client, case):
    X = case[0].astype(np.float64)
    with dask.config.set({"array.chunk-size": "100kB"}):
        U, s, Vt = gbssl.svd(uneven(X), 5)
        scores = gbssl.pca(uneven(X), 5).scores
    assert_allclose(s, np.linalg.svd(X, compute_uv=False)[:5], rtol=1e-8)
    assert_allclose(np.asarray(U) * s, X @ Vt.T, atol=1e-8)
    assert_allclose(np.asarray(scores), gbssl.pca(X, 5).scores, atol=1e-8)


def test_features_three_times_the_workers_memory(client, tmp_path):
    rows, width, height = 74_000, 4096, 250
    hidden, truth = manifold(rows, 32, 4, hidden=24)
    lift = np.random.default_rng(0).normal(size=(32, width))
    store = zarr.create_array(
        tmp_path / "X.zarr",
        shape=(rows, width),
        chunks=(height, width),
        dtype="f8",
        compressors=None,
    )
    try:
        for start in range(0, rows, 8 * height):
            store[start : start + 8 * height] = hidden[start : start + 8 * height] @ lift
        X, workers = da.from_zarr(store), client.run(os.getpid)
        assert X.nbytes >= 3 * len(workers) * WORKER_BYTES
        result = gbssl.propagate(X, np.where(np.arange(rows) % 100 == 0, truth, -1))
    finally:
        shutil.rmtree(tmp_path)
    assert client.run(os.getpid) == workers  # none was restarted for passing its limit
    assert result.report.search == "approximate"
    assert result.report.recall >= 0.98
    assert (result.labels == truth).mean() >= 0.99
