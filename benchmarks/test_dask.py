"""What Dask costs: two single-thread workers against one process with two threads."""

import os
from unittest import mock

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from threadpoolctl import threadpool_limits

import gbssl
from benchmarks import synthetic
from benchmarks.datasets import draw_labels

ROWS, WIDTH, CLASSES = 1_000_000, 128, 10
SLOWDOWN = 1.5
REUSE_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**26), "MALLOC_MMAP_THRESHOLD_": str(2**25)}


@mock.patch.dict(os.environ, REUSE_MEMORY)  # which also undoes the thread limits that Dask sets
def test_two_workers_against_two_threads(race, tmp_path):
    X, truth = synthetic.manifold(ROWS, WIDTH, CLASSES)
    y = draw_labels(truth, 100, seed=0)
    da.to_npy_stack(tmp_path / "X", da.from_array(X, chunks=(ROWS // 8, -1), name=False))

    def quality(result):
        stages = ", ".join(f"{name} {time:.1f} s" for name, time in result.report.seconds.items())
        accuracy = np.mean(result.labels == truth)
        return f"accuracy {accuracy:.1%}, recall {result.report.recall:.3f}, {stages}"

    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        Client(cluster),
        threadpool_limits(2),
    ):
        # Both sides start with the features in memory and their imports done.
        blocks = da.from_npy_stack(tmp_path / "X", mmap_mode=None).persist()
        wait(blocks)
        for rows in blocks[:5000], X[:5000]:
            gbssl.propagate(rows, truth[:5000])
        ratio = race(
            f"Default call on two Dask workers, {ROWS:,} x {WIDTH}",
            lambda: gbssl.propagate(blocks, y),
            {"One process, two threads": lambda: gbssl.propagate(X, y)},
            target=round(1 / SLOWDOWN, 3),
            quality=quality,
            rounds=1,
        )
    assert ratio >= 1 / SLOWDOWN
