"""From a hundred rows to a million, dense and sparse."""

import json
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial import KDTree
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import NearestCentroid, NearestNeighbors
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import LinearSVC

import gbssl
from benchmarks import accuracy_sets, peers, synthetic
from benchmarks.conftest import best_time
from benchmarks.datasets import draw_labels, load
from gbssl.backends.host_compiled import compiled

FIRST_VERSION = "9903d89"


@pytest.fixture(scope="module")
def fashion():
    X, truth = load("fashion")
    X = X.astype(np.float32)
    peers.nndescent(X[:2000], 15)  # compiles it, which takes over a minute
    compiled()  # or gbssl would load its own loops in the middle of a round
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
        target=3,
        quality=peers.accuracy_judge(truth, y),
    )
    assert ratio >= 3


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


def test_few_columns(race):
    X = accuracy_sets.load("shuttle")[0]
    ratio = race(
        "Search, Shuttle",
        lambda: gbssl.knn(X, 15),
        {"SciPy KDTree": lambda: (KDTree(X).query(X, 16, workers=-1)[1][:, 1:],)},
        target=1,
        quality=peers.recall_judge(X, 15, sample=100),
        rounds=5,
    )
    assert ratio >= 1


def in_fresh_process(script, *arguments, folder=None):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True, cwd=folder).stdout


MEASURED_CALL = """
import json, sys, time, numpy as np, sklearn.tree, gbssl
from benchmarks.datasets import draw_labels
X, truth = np.load(sys.argv[1], mmap_mode=sys.argv[4] or None), np.load(sys.argv[2])
y = draw_labels(truth, int(sys.argv[3]), 0)
gbssl.propagate(X[:70_000], draw_labels(truth[:70_000] % 10, 100, 0))  # loads what it needs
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
    return measured_again(folder, labels, mode)


def measured_again(folder, labels, mode="", source=None):
    """On the rows that are in the folder, perhaps with the gbssl in another `source` folder."""
    files = folder / "X.npy", folder / "y.npy"
    printed = in_fresh_process(MEASURED_CALL, *files, labels, mode, folder=source)
    seconds, peak, accuracy, recall = json.loads(printed)
    return seconds, peak, f"accuracy {accuracy:.1%}, recall {recall:.3f}, peak {peak:.2f} GiB"


@pytest.fixture(scope="module")
def first_version(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first_version")
    packed = subprocess.check_output(["git", "archive", FIRST_VERSION, "gbssl", "benchmarks"])
    subprocess.run(["tar", "x"], input=packed, cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("make", [synthetic.manifold, synthetic.blobs])
def test_a_million_rows(make, tmp_path, record, first_version):
    small, _, note = measured_call(tmp_path, make, 100_000, 128, 10, np.float32, 100)
    record(f"Default call, 100,000 x 128, {make.__name__}", small, note)
    large, peak, note = measured_call(tmp_path, make, 1_000_000, 128, 10, np.float32, 100)
    met, note = large <= 15 * small and peak <= 2.5, f"{note}, {large / small:.1f}x the time"
    record(f"Default call, 1,000,000 x 128, {make.__name__}", large, note, met, "15x, 2.5 GiB")
    first, _, note = measured_again(tmp_path, 100, source=first_version)
    note, is_faster = f"{note}, {first / large:.2f}x today's time", first >= 1.5 * large
    record(f"The same at commit {FIRST_VERSION}", first, note, is_faster, "1.5x")
    assert met
    assert is_faster


@pytest.mark.parametrize("make", [synthetic.manifold, synthetic.blobs])
def test_a_hundred_times_the_classes(make, record):
    times = []
    for classes, labels in (10, 100), (1000, 5000):
        X, truth = make(200_000, 128, classes)
        y = draw_labels(truth, labels, 0)
        seconds, result = best_time(partial(gbssl.propagate, X, y), 2)
        times.append(seconds)
    hidden = np.flatnonzero(y < 0)[:20_000]
    nearest_mean = NearestCentroid().fit(X[y >= 0], y[y >= 0]).score(X[hidden], truth[hidden])
    right, confidence = (result.labels == truth)[hidden].mean(), result.confidence[hidden].mean()
    note = f"{right:.1%} right at {confidence:.2f}, nearest class mean {nearest_mean:.1%}"
    met = seconds <= 4 * times[0] and right >= nearest_mean
    note = f"{note}, {seconds / times[0]:.1f}x the time of 10 classes"
    record(f"200,000 x 128, 1,000 classes, {make.__name__}", seconds, note, met, "4x")
    assert met


@pytest.mark.parametrize("make", [synthetic.manifold, synthetic.blobs])
def test_a_thousand_classes(make, tmp_path, record):
    few = measured_call(tmp_path, make, 1_000_000, 128, 10, np.float32, 100)[0]
    seconds, peak, note = measured_call(tmp_path, make, 1_000_000, 128, 1000, np.float32, 5000)
    met, note = seconds <= 4 * few and peak <= 4, f"{note}, {seconds / few:.1f}x the time of 10"
    record(f"1,000,000 x 128, 1,000 classes, {make.__name__}", seconds, note, met, "4x, 4 GiB")
    assert met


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
        target=1,  # the default's forest imports scikit-learn too
        rounds=5,
    )
    assert ratio >= 1


def test_new_rows(record):
    X, truth = synthetic.manifold(330_000, 128, 10)
    old, new, y = X[:300_000], X[300_000:], draw_labels(truth[:300_000], 100, 0)
    fit, result = best_time(lambda: gbssl.propagate(old, y), 1)
    seconds, labels = best_time(lambda: result.predict(new), 1)  # the first call prepares the index
    recall = result.graph.space.kept_index.cells.recall
    note = f"accuracy {(labels == truth[300_000:]).mean():.1%}, recall {recall:.3f}"
    note, met = f"{note}, {seconds / fit:.1%} of the fit", seconds <= fit / 10
    record("predict 30,000 rows after 300,000 x 128", seconds, note, met, "10%")
    again = best_time(lambda: result.predict(new), 2)[0]
    record("The same, with the index prepared", again, f"{again / fit:.1%} of the fit")
    one = np.median([best_time(partial(result.predict, row[None]), 1)[0] for row in new[:200]])
    record("predict one row there", one, "", one <= 0.002, "2 ms")
    assert met
    assert one <= 0.002


def test_a_saved_model(record, tmp_path):
    X, truth = load("covertype")
    rows = np.random.default_rng(0).permutation(len(X))
    old, new, path = rows[:200_000], rows[200_000:220_000], tmp_path / "model.npz"
    result = gbssl.propagate(X[old].astype(np.float64), draw_labels(truth[old], 2000, 0))
    seconds, size = best_time(lambda: result.save(path), 1)[0], path.stat().st_size / 1e6
    record(
        "Save the model of 200,000 Covertype rows", seconds, f"{size:.1f} MB", size < 50, "50 MB"
    )
    seconds, model = best_time(lambda: gbssl.load(path), 2)
    record("Load it", seconds, f"accuracy {(model.predict(X[new]) == truth[new]).mean():.1%}")
    np.testing.assert_array_equal(model.predict_proba(X[new]), result.predict_proba(X[new]))
    assert size < 50


def mean_accuracy(graph, truth, labels):
    draws = (draw_labels(truth, labels, seed) for seed in range(3))
    return np.mean([(gbssl.propagate(graph, y).labels == truth).mean() for y in draws])


def test_extend(record):
    X, truth = synthetic.manifold(330_000, 128, 10)
    graph = gbssl.knn_graph(X[:300_000])
    seconds, grown = best_time(lambda: graph.extend(X[300_000:]), 2)
    rebuild, whole = best_time(lambda: gbssl.knn_graph(X), 2)
    ours, theirs = (mean_accuracy(each, truth, 100) for each in (grown, whole))
    note = f"accuracy {ours:.1%} against {theirs:.1%}, recall {grown.origin.recall:.3f}"
    note += f", {seconds / rebuild:.0%} of a rebuild"
    met = seconds <= rebuild / 3 and ours >= theirs - 0.005
    record("extend 300,000 x 128 by a tenth", seconds, note, met, "a third, half a point")
    assert met


@pytest.mark.parametrize("length", [25, 100])
def test_ten_times_the_documents(length, record):
    def timed(rows):
        X, truth = synthetic.documents(rows, length)
        y = draw_labels(truth, 100, 0)
        return *best_time(lambda: gbssl.propagate(X, y), 2), X, truth

    small, (seconds, result, X, truth) = timed(20_000)[0], timed(200_000)
    graphs = result.graph, gbssl.knn_graph(X, search="exact")
    ours, exact = (mean_accuracy(graph, truth, 100) for graph in graphs)
    note = f"accuracy {ours:.1%} against {exact:.1%} when exact, recall {result.report.recall:.3f}"
    note += f", {seconds / small:.1f}x the time of 20,000"
    met = seconds <= 15 * small and ours >= exact - 0.005
    record(
        f"Default call, 200,000 texts of {length} words", seconds, note, met, "15x, half a point"
    )
    assert met


def test_a_million_short_texts(record):
    texts, truth = synthetic.short_texts(1_000_000)
    y = draw_labels(truth, 200, 0)
    seconds, result = best_time(lambda: gbssl.propagate(texts, y), 1)
    note = f"accuracy {(result.labels == truth).mean():.1%}, recall {result.report.recall:.3f}"
    words = TfidfVectorizer(sublinear_tf=True).fit_transform(texts)
    peer = LinearSVC().fit(words[y >= 0], y[y >= 0]).score(words, truth)
    record("Default call, 1,000,000 short texts", seconds, f"{note}, linear SVM {peer:.1%}")
    assert result.report.recall < 1


def test_ten_times_the_columns(record):
    X = np.random.default_rng(0).standard_normal((5000, 10_000), np.float32)
    small = best_time(partial(gbssl.knn_graph, X[:, :1000].copy()), 3)[0]
    seconds = best_time(partial(gbssl.knn_graph, X), 2)[0]
    met, note = seconds <= 15 * small, f"{seconds / small:.1f}x the time of 1,000 columns"
    record("Graph of 5,000 x 10,000 noise", seconds, note, met, "15x")
    assert met


@pytest.mark.parametrize("question", ["suspects", "explain"])
def test_ten_times_the_rows_for_a_question(question, record):
    times = []
    for rows in 30_000, 300_000:
        X, truth = synthetic.manifold(rows, 128, 10)
        result = gbssl.propagate(X, draw_labels(truth, 200, 0))
        times.append(best_time(partial(getattr(result, question), 5), 1)[0])
    met, note = times[1] <= 15 * times[0], f"{times[1] / times[0]:.1f}x the time of 30,000 rows"
    record(f"{question}, 300,000 x 128", times[1], note, met, "15x")
    assert met
