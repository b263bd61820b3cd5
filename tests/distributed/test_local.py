"""Dask input on the local scheduler gives what the same rows give on one machine."""

import subprocess
import sys
import weakref

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import gbssl
from benchmarks.synthetic import manifold
from gbssl.backends import HOST
from gbssl.distributed import cluster
from gbssl.methods.auto import pipeline
from gbssl.solvers import LocalTransition
from tests.distributed.cases import chain, labelled, uneven


@pytest.fixture(autouse=True)
def small_blocks():
    with dask.config.set({"array.chunk-size": "300kB"}):
        yield


@pytest.fixture(params=["worker", "blocks"])
def way(request):
    with dask.config.set({"gbssl.solve": request.param}):
        yield request.param


def assert_same(ours, theirs):
    assert (ours.labels == theirs.labels).mean() >= 0.999
    assert_array_equal(ours.unreached, theirs.unreached)
    assert np.linalg.norm(ours.scores - theirs.scores) <= 1e-3 * np.linalg.norm(theirs.scores)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "lgc", "sigma": 1.0},
        {"method": "gfhf", "terms": 30, "metric": "cosine"},
        {"method": "lnp", "alpha": 0.8},
        {"method": "poisson"},
        {"method": "harmonic"},
    ],
    ids=lambda options: options.get("method", "auto"),
)
def test_methods_agree_with_one_machine(options, way):
    X, y = labelled(1200)
    ours, theirs = gbssl.propagate(uneven(X), y, **options), gbssl.propagate(X, y, **options)
    assert_same(ours, theirs)
    assert abs(ours.graph.weights - theirs.graph.weights).max() < 1e-5
    assert ("row blocks" in ours.report.backend) == (way == "blocks")


def test_a_result_answers_every_question(way):
    X, y = labelled(1200)
    ours, theirs = gbssl.propagate(uneven(X), da.from_array(y)), gbssl.propagate(X, y)
    assert theirs.report.models["discriminant"].weight > 0  # so the features have their say
    for name in "confidence", "proba", "support", "novelty", "doubt":
        assert_allclose(np.asarray(getattr(ours, name)), getattr(theirs, name), atol=0.01)
    assert_array_equal(ours.top(2)[:, 0], ours.labels)
    assert_array_equal(ours.suspects(3), theirs.suspects(3))
    assert ours.suggest(2)[0] == theirs.suggest(2)[0]
    assert_array_equal(ours.explain(7).rows[:3], theirs.explain(7).rows[:3])
    assert_allclose(
        ours.predict_proba(X[::9] + 0.02), theirs.predict_proba(X[::9] + 0.02), atol=0.01
    )


def test_a_graph_is_reused_and_saved(tmp_path, way, monkeypatch):
    small_sample = pipeline.SETTINGS._replace(sample_rows=(300, 300), sample_rows_a_class=(0, 0))
    monkeypatch.setattr(pipeline, "SETTINGS", small_sample)  # as for a graph of many rows
    X, y = labelled(600)
    graph = gbssl.knn_graph(uneven(X))
    assert_same(gbssl.propagate(graph, y), gbssl.propagate(X, y))
    assert "weights" not in vars(graph.edges)  # nothing has gathered them
    graph.save(tmp_path / "graph.npz", features=False)
    assert (gbssl.Graph.load(tmp_path / "graph.npz").weights != graph.weights).nnz == 0
    with pytest.raises(ValueError, match="never gathered"):
        graph.save(tmp_path / "graph.npz", features=True)


@pytest.mark.parametrize("alpha", [0.9, 1e-30])
def test_far_rows_get_their_label(alpha, way):
    X, y = chain(300)
    options = {"method": "lgc", "alpha": alpha, "k": 6, "sigma": 3.0}
    ours = gbssl.propagate(uneven(X), y, **options)
    assert_same(ours, gbssl.propagate(X, y, **options))
    assert (ours.labels[40:] == 1).all()


def test_rows_without_a_path_stay_unreached(way):
    X, y = labelled(600)
    X[301:330] += 100 * np.sign(X[0])
    with pytest.warns(UserWarning, match="29 of 600 rows have no path"):
        result = gbssl.propagate(uneven(X), y, sigma=1.0)
    assert_array_equal(np.flatnonzero(result.unreached), np.arange(301, 330))


def test_rows_of_rare_columns_are_weighed_as_words(way):
    random = np.random.default_rng(0)
    topics = random.integers(0, 3, 500)
    rates = np.where(np.arange(300) % 3 == topics[:, None], 0.05, 0.02)
    X = random.poisson(rates) * random.uniform(1, 2, rates.shape)
    y = np.where(np.arange(500) % 10 == 0, topics, -1)
    ours, theirs = gbssl.propagate(uneven(X), y), gbssl.propagate(X, y)
    assert theirs.graph.space.points.is_sparse
    assert_same(ours, theirs)
    assert_array_equal(ours.predict(X[:20]), theirs.predict(X[:20]))


def test_a_factorization_needs_one_worker():
    X, y = labelled(600)
    options = {"method": "lgc", "solver": "direct"}
    assert_same(gbssl.propagate(uneven(X), y, **options), gbssl.propagate(X, y, **options))
    with dask.config.set({"gbssl.solve": "blocks"}), pytest.raises(ValueError, match="one worker"):
        gbssl.propagate(uneven(X), y, **options)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_exact_search_breaks_ties_as_one_machine_does(metric):
    X = np.random.default_rng(0).integers(0, 3, (900, 4), np.uint8)  # copies, ties and zero rows
    X[200:300] = 2
    with dask.config.set({"array.chunk-size": "8kB"}):
        indices, distances = gbssl.knn(da.from_array(X, chunks=250), 7, metric=metric)
    expected = gbssl.knn(X, 7, metric=metric)
    assert isinstance(indices, da.Array)
    assert_array_equal(np.asarray(indices), expected[0])
    assert_allclose(np.asarray(distances), expected[1], atol=1e-12)


@pytest.mark.parametrize("rows", [2, 5, 40])
def test_few_rows_and_equal_rows(rows):
    for X in np.random.default_rng(0).random((rows, 3)), np.ones((rows, 3)):
        ours = gbssl.knn_graph(da.from_array(X, chunks=1)).weights
        assert_allclose(ours.toarray(), gbssl.knn_graph(X).weights.toarray(), atol=1e-5)


def true_recall(X, indices, sample):
    distances = np.linalg.norm(X[sample, None] - X, axis=2)
    limits = np.sort(distances, axis=1)[:, indices.shape[1], None]
    return (np.take_along_axis(distances, indices[sample], axis=1) <= limits).mean()


def test_approximate_search_finds_what_it_reports(backend):
    X = manifold(12_000, 16, 5, hidden=8)[0]
    with dask.config.set({"array.chunk-size": "1MB"}):
        blocks = uneven(X)
        indices = np.asarray(gbssl.knn(blocks, search="approximate", backend=backend)[0])
        origin = gbssl.knn_graph(blocks, sigma=1.0, search="approximate").origin
    assert (np.diff(np.sort(indices, axis=1), axis=1) > 0).all()
    assert origin.search == "approximate"
    assert origin.recall >= 0.98
    assert true_recall(X, indices, np.arange(0, 12_000, 30)) >= 0.98


def test_a_worker_solves_with_the_rows_in_the_order_of_their_cells(monkeypatch):
    X, truth = manifold(6000, 16, 5, hidden=8)
    X[100], y = X[0], np.where(np.arange(6000) < 30, truth, -1)
    graph = gbssl.knn_graph(uneven(X), search="approximate")
    plain, orders = gbssl.propagate(graph, y, method="lgc"), []
    renumber = LocalTransition._renumbered.func
    monkeypatch.setattr(type(HOST), "chunk_elements", 4096)
    spy = property(lambda self: orders.append(renumber(self)) or orders[-1])
    monkeypatch.setattr(LocalTransition, "_renumbered", spy)
    assert_same(gbssl.propagate(graph, y, method="lgc"), plain)
    near = [
        np.median(abs(w.tocoo().row - w.indices)) for w in (orders[0][0].weights, graph.weights)
    ]
    assert 4 * near[0] < near[1]


def test_without_room_the_shuffle_runs_in_waves(monkeypatch):
    X = manifold(12_000, 16, 5, hidden=8)[0]
    reads = []

    def read(block):
        reads.append(len(block))
        return block

    def search():
        reads.clear()
        blocks = da.from_array(X, chunks=3000).map_blocks(read, meta=X[:0])
        return np.asarray(gbssl.knn(blocks, search="approximate")[0]), sum(reads) / len(X)

    assert search()[1] == 1
    monkeypatch.setattr(cluster, "_KEPT_SHARE", X.nbytes / 2.5 / HOST.free_bytes())
    indices, passes = search()
    assert passes > 9  # three stages of three waves
    assert true_recall(X, indices, np.arange(0, 12_000, 30)) >= 0.98


@pytest.mark.parametrize(
    "job",
    [
        gbssl.knn_graph,
        lambda X: gbssl.knn_graph(X, sigma=1.0, search="exact"),
        lambda X: gbssl.svd(X, 2),
        lambda X: gbssl.pca(X, 2),
    ],
    ids=["default", "exact", "svd", "pca"],
)
def test_without_room_few_blocks_are_in_memory_at_once(job, monkeypatch):
    X, alive, counts = manifold(2400, 64, 5)[0], weakref.WeakValueDictionary(), []

    def read(block):
        block = block.copy()
        alive[id(block)] = block
        counts.append(len(alive))
        return block

    monkeypatch.setattr(cluster, "_KEPT_SHARE", X.nbytes / 4 / HOST.free_bytes())
    job(da.from_array(X, chunks=(150, -1)).map_blocks(read, meta=X[:0]))
    assert len(counts) > 16
    assert max(counts) <= 8  # of 16


def test_the_gpu_back_end_runs_on_the_workers(stand_in, way):
    X, y = labelled(300, every=15)
    result = gbssl.propagate(uneven(X), y, backend="cupy")
    assert result.report.backend.startswith("cupy")
    assert sum(stand_in.ledger.uploads) > X.nbytes
    assert_same(result, gbssl.propagate(X, y))
    before = len(stand_in.ledger.uploads)
    gbssl.propagate(result.graph, y, method="lgc", alpha=0.5)
    assert len(stand_in.ledger.uploads) > before


def test_parquet_with_unknown_block_heights(tmp_path):
    X, y = labelled(600, 8)
    frame = pd.DataFrame(X).add_prefix("x").assign(label=y)
    for number, rows in enumerate([slice(0, 50), slice(50, 50), slice(50, 600)]):
        frame[rows].to_parquet(tmp_path / f"part.{number}.parquet")
    table = dd.read_parquet(tmp_path)
    features = table.drop(columns="label")
    for given in features, features.to_dask_array():
        assert_same(gbssl.propagate(given, table["label"]), gbssl.propagate(X, y))
    with pytest.raises(ValueError, match=r"NaN .* in row 0, column 3 \('x3'\)"):
        gbssl.knn_graph(features.assign(x3=np.nan))


def test_a_bad_value_is_named_by_its_row_in_the_whole():
    X, y = labelled(600)
    X[[457, 590], 40] = np.inf
    with pytest.raises(ValueError, match="X has infinity in row 457, column 40"):
        gbssl.propagate(uneven(X), y)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (da.ones(6), {}, "two-dimensional"),
        (da.ones((0, 3)), {}, "empty"),
        (da.ones((6, 3))[da.zeros(6, dtype=bool)], {}, "empty"),
        (da.ones((7, 3)), {}, "y has 6 entries and X has 7 rows"),
        (da.ones((6, 3), dtype=complex), {}, "complex"),
        (da.eye(6).map_blocks(scipy.sparse.csr_matrix), {}, "sparse chunks"),
        (da.eye(6), {"method": "anchor"}, "one machine"),
        (da.eye(6), {"backend": "torch"}, "backend must be one of"),
        (da.eye(6), {"sigma": 1e-3}, "so small"),
    ],
)
def test_bad_input_is_refused(X, options, message):
    with pytest.raises(ValueError, match=message):
        gbssl.propagate(X, [0, 1, -1, -1, -1, -1], **options)


def test_dask_is_imported_only_for_dask_input():
    code = (
        "import sys, gbssl; X = [[0.0], [1.0], [3.0]]; gbssl.propagate(X, [0, -1, 1]);"
        "gbssl.svd(X, 1); gbssl.pca(X, 1); sys.exit('dask' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
