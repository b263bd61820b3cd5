"""From a hundred rows to a million, dense and sparse."""

import json
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors
from sklearn.semi_supervised import LabelSpreading

import gbssl
from benchmarks import peers, synthetic
from benchmarks.datasets import draw_labels, load


@pytest.fixture(scope="module")
def fashion():
    X, truth = load("fashion")
    X = X.astype(np.float32)
    peers.nndescent(X[:2000], 15)  # compiles it, which takes over a minute
    return X, truth


@pytest.mark.parametrize("name", ["Fashion-MNIST", "flat 384-d embeddings"])
def test_approximate_search(name, fashion, race):
    X = fashion[0] if name == "Fashion-MNIST" else synthetic.embeddings(100_000)[0]
    peers.nndescent(X, 15)  # on some data it compiles more than the fixture's run did
    ratio = race(
        f"Approximate search, {name}",
        lambda: gbssl.knn(X, 15, search="approximate"),
        {
            "pynndescent": lambda: peers.nndescent(X, 15),
            "faiss HNSW": lambda: peers.faiss_hnsw(X, 15),
        },
        target=2,
        quality=peers.recall_judge(X, 15, sample=1000),
    )
    assert ratio >= 2


def test_whole_default_call(fashion, race):
    X, truth = fashion
    y = draw_labels(truth, 100, seed=0)
    ratio = race(
        "Whole default call, Fashion-MNIST",
        lambda: gbssl.propagate(X, y).labels,
        {
            "pynndescent + SciPy cg": lambda: peers.nndescent_and_cg(X, y),
            "GraphLearning": lambda: peers.graphlearning_laplace(X, y),
        },
        target=2,
        quality=peers.accuracy_judge(truth, y),
    )
    assert ratio >= 2


@pytest.mark.parametrize("rows", [100, 1000, 5000])
def test_small_default_call(rows, race):
    X, truth = (part[:rows] for part in load("usps"))
    X, y = X.astype(np.float32), draw_labels(truth, 20, seed=0)
    spreading = LabelSpreading(kernel="knn", n_neighbors=11, alpha=0.95, max_iter=10_000, n_jobs=-1)
    race(
        f"Whole default call, {rows:,} rows of USPS",
        lambda: gbssl.propagate(X, y).labels,
        {
            "pynndescent + SciPy cg": lambda: peers.nndescent_and_cg(X, y),
            "LabelSpreading": lambda: spreading.fit(X, y).transduction_,
        },
        target=None,  # the accuracies are far apart
        quality=peers.accuracy_judge(truth, y),
        rounds=7,
    )


def test_sparse_search(race):
    from sparse_dot_topn import sp_matmul_topn

    X = load("20newsgroups")[0]

    def top_products():
        rows = sp.csr_matrix(X)
        found = sp_matmul_topn(rows, rows.T.tocsr(), top_n=16, sort=True, n_threads=peers.CORES)
        places = np.minimum(found.indptr[:-1, None] + np.arange(1, 16), found.nnz - 1)
        return (found.indices[places],)

    ratio = race(
        "Search, 20 Newsgroups TF-IDF",
        lambda: gbssl.knn(X, 15),
        {
            "scikit-learn": lambda: (
                NearestNeighbors(n_neighbors=15, n_jobs=-1).fit(X).kneighbors()[::-1]
            ),
            "sparse_dot_topn": top_products,
        },
        target=4,
        quality=peers.recall_judge(X, 15, sample=500),
        rounds=2,
    )
    assert ratio >= 4


def test_tree_search(race):
    X = load("covertype")[0].astype(np.float32)
    ratio = race(
        "Search, covertype",
        lambda: gbssl.knn(X, 15),
        {"SciPy KDTree": lambda: (KDTree(X).query(X, 16, workers=-1)[1][:, 1:],)},
        target=1,
        quality=peers.recall_judge(X, 15, sample=100),
        rounds=2,
    )
    assert ratio >= 1


def in_fresh_process(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


MEASURED_CALL = """
import json, sys, time, numpy as np, gbssl
from benchmarks.datasets import draw_labels
X, truth = np.load(sys.argv[1], mmap_mode=sys.argv[4] or None), np.load(sys.argv[2])
y = draw_labels(truth, int(sys.argv[3]), 0)
gbssl.propagate(X[:5000], draw_labels(truth[:5000] % 2, 10, 0))
started = time.perf_counter()
result = gbssl.propagate(X, y)
result.top(5)
seconds = time.perf_counter() - started
peak = int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) / 2**20
print(json.dumps([seconds, peak, (result.labels == truth).mean(), result.report.recall]))
"""


def measured_call(folder, make, rows, width, classes, dtype, labels, mode=""):
    """Seconds, peak GiB (features included) and a note, for the default call on synthetic rows."""
    X = np.lib.format.open_memmap(folder / "X.npy", "w+", dtype, (rows, width))
    np.save(folder / "y.npy", make(rows, width, classes, out=X)[1])
    X.flush()
    printed = in_fresh_process(MEASURED_CALL, folder / "X.npy", folder / "y.npy", labels, mode)
    seconds, peak, accuracy, recall = json.loads(printed)
    return seconds, peak, f"accuracy {accuracy:.1%}, recall {recall:.3f}, peak {peak:.2f} GiB"


@pytest.mark.parametrize("make", [synthetic.manifold, synthetic.blobs])
def test_a_million_rows(make, tmp_path, record):
    small, _, note = measured_call(tmp_path, make, 100_000, 128, 10, np.float32, 100)
    record(f"Default call, 100,000 x 128, {make.__name__}", small, note)
    large, peak, note = measured_call(tmp_path, make, 1_000_000, 128, 10, np.float32, 100)
    met, note = large <= 15 * small and peak <= 2.5, f"{note}, {large / small:.1f}x the time"
    record(f"Default call, 1,000,000 x 128, {make.__name__}", large, note, met, "15x, 2.5 GiB")
    assert met


def test_a_thousand_classes(tmp_path, record):
    seconds, peak, note = measured_call(
        tmp_path, synthetic.manifold, 1_000_000, 256, 1000, np.float16, 5000, "r"
    )
    record("1,000,000 x 256 float16 memory map, 1,000 classes", seconds, note, peak <= 4, "4 GiB")
    assert peak <= 4


def test_fresh_process(race):
    data = (
        "import numpy as np; y = np.arange(1000) % 4; "
        "X = np.random.default_rng(0).normal(size=(1000, 20)) + y[:, None]; y[20:] = -1; "
    )
    theirs = "from sklearn.semi_supervised import LabelSpreading as L; L(kernel='knn').fit(X, y)"
    ratio = race(
        "A fresh process: import, and label 1,000 rows",
        lambda: in_fresh_process(data + "import gbssl; gbssl.propagate(X, y)"),
        {"scikit-learn": lambda: in_fresh_process(data + theirs)},
        target=2,
        rounds=5,
    )
    assert ratio >= 2
