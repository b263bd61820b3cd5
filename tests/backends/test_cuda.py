"""The CuPy back end: where arrays live, how much crosses over, and what a session guards."""

import ast
import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import gbssl
from gbssl.backends import HOST, backend_of, choose_backend, to_host
from gbssl.backends.cuda import CudaBackend
from gbssl.methods.auto import doubt, pipeline
from tests.device import LIBRARY, dense, wheel
from tests.device.machine import TF32, Device, Ledger, Refused
from tests.reference import blobs, neighbours, rng

X, _, Y = blobs(n=300, d=40, spread=0.5)


def propagated(X, **options):
    result = gbssl.propagate(X, Y, **options)
    return [
        result.labels,
        result.scores,
        result.proba,
        result.confidence,
        result.top(2),
        result.top_proba(2),
    ]


def fitted(model, X):
    return [model.scores, model.transform(X)]


CALLS = {
    "knn": lambda X, **options: gbssl.knn(X, 5, **options),
    "knn_graph": lambda X, **options: [gbssl.knn_graph(X, **options).weights],
    "default": propagated,
    "lgc": lambda X, **options: propagated(X, method="lgc", **options),
    "lnp": lambda X, **options: propagated(X, method="lnp", **options),
    "harmonic": lambda X, **options: propagated(X, method="harmonic", **options),
    "poisson": lambda X, **options: propagated(X, method="poisson", **options),
    "svd": lambda X, **options: gbssl.svd(X, 3, **options),
    "pca": lambda X, **options: fitted(gbssl.pca(X, 3, **options), X),
    "kernel_pca": lambda X, **options: fitted(gbssl.kernel_pca(X, 3, **options), X),
}


def check_agrees(outcomes, expected, home):
    for outcome, reference in zip(outcomes, expected, strict=True):
        assert backend_of(outcome) is home
        assert outcome.dtype == reference.dtype
        assert abs(to_host(outcome) - reference).max() < 1e-3 * max(abs(reference).max(), 1)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("name", CALLS)
def test_results_agree_with_numpy_and_go_where_the_input_lives(name, form, gpu):
    call, on_host = CALLS[name], form(X)
    expected, on_device = call(on_host), gpu.upload(on_host)
    check_agrees(call(on_host, backend="cupy"), expected, HOST)
    check_agrees(call(on_device), expected, gpu)
    check_agrees(call(on_device, backend="numpy"), expected, gpu)
    assert abs(to_host(on_device) - on_host).max() == 0


class Tensor:
    """Another library's CUDA array, which offers only DLPack."""

    def __init__(self, array):
        self.__array = array

    def __dlpack__(self, **options):
        return self.__array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.__array.__dlpack_device__()


def test_cuda_tensors_come_in_by_dlpack(gpu):
    result = gbssl.propagate(Tensor(gpu.upload(X)), Tensor(gpu.upload(Y)))
    assert result.report.backend == "cupy"
    check_agrees([result.labels], [gbssl.propagate(X, Y).labels], gpu)


def test_pytorch_tensors(gpu):
    if gpu.cupy is LIBRARY.cupy:
        pytest.skip("PyTorch cannot make tensors on the stand-in")
    torch = pytest.importorskip("torch")
    features = torch.tensor(X, device="cuda", requires_grad=True)
    result = gbssl.propagate(features, torch.tensor(Y, device="cuda"))
    assert torch.from_dlpack(result.labels).tolist() == gbssl.propagate(X, Y).labels.tolist()


def test_text_labels_stay_on_the_host(gpu):
    y = np.array(["a", "b", "c", ""])[Y]
    assert (
        gbssl.propagate(gpu.upload(X), y).labels.tolist() == gbssl.propagate(X, y).labels.tolist()
    )


def test_a_result_on_the_device_answers_every_question(gpu):
    def answers(features):
        result = pickle.loads(pickle.dumps(gbssl.propagate(features, Y, method="lgc", tol=1e-8)))
        assert result.explain(50)
        assert len(result.to_frame()) == len(X)
        assert result.evaluate(result.audit(20), np.zeros(20, int))
        new = features[:9] + 0.1
        asked = result.suggest(3), result.suspects(3), result.audit(3), result.support
        return [*asked, result.predict(new), result.predict_proba(new)]

    check_agrees(answers(gpu.upload(X)), answers(X), gpu)


def documents(count):
    """Word counts on three overlapping topics, with one empty document."""
    topics = rng().dirichlet(np.full(900, 0.1), 3) + 1 / 900
    counts = rng(1).poisson(8 * topics[np.arange(count) % 3]).astype(np.float32)
    counts[-1] = 0
    return counts


@pytest.mark.filterwarnings("ignore:.*no path to a labelled row")
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("features", [documents(300), X, X[:, :5]], ids=["words", "wide", "narrow"])
@pytest.mark.parametrize("options", [{}, {"prior": "uniform"}, {"method": "lnp", "alpha": 0.5}])
def test_each_route_through_a_call_agrees_with_numpy(options, features, form, gpu):
    y = np.where(np.arange(300) < 45, np.arange(300) % 3, -1)
    new = form(np.r_[features[:5], features[:1] * 1e7])

    def answers(place):
        result = gbssl.propagate(place.upload(form(features)), y, tol=1e-7, **options)
        assert result.explain(100)
        return [result.scores, result.proba, result.predict_proba(place.upload(new))]

    check_agrees(answers(gpu), answers(HOST), gpu)


def test_the_default_graph_does_not_hang_on_the_order_of_a_sum(gpu):
    """Beyond 2,048 rows it is fitted to a sample, in which one other row would move many edges."""
    features = (blobs(n=5000, d=60)[0] + 1000).astype(np.float32)
    ours, theirs = (gbssl.knn_graph(features, backend=name).weights for name in ("cupy", "numpy"))
    assert ((ours > 0) != (theirs > 0)).nnz <= 20


def test_a_tall_sparse_matrix_in_strips(stand_in):
    tall = sp.csr_array(rng().random((8000, 400)) * (rng(1).random((8000, 400)) < 0.2))
    values = gbssl.svd(tall, 2, tol=1e-3, backend="cupy").s
    np.testing.assert_allclose(values, np.linalg.svd(tall.toarray(), compute_uv=False)[:2], 1e-3)


@pytest.mark.parametrize(
    ("make", "arrays", "message"),
    [
        ("from_edges", ([[0, 1], [1, -2]],), "-2 in row 1"),
        ("from_edges", ([[0, 1], [1, 2]], [1, -3]), "from 1 to 2 has weight -3"),
        ("from_neighbors", ([[1], [0]], [[1], [np.nan]]), "nan in row 1"),
    ],
)
def test_a_bad_graph_on_the_device_is_located(make, arrays, message, gpu):
    with pytest.raises(ValueError, match=message):
        getattr(gbssl.Graph, make)(*(gpu.upload(np.array(array)) for array in arrays))


def test_graphs_from_device_arrays(gpu, tmp_path):
    def graphs(place):
        indices, distances = map(place.upload, neighbours(X, 4))
        edges = place.upload(rng().integers(0, 50, (200, 2), dtype=np.int32))
        adjacency = rng().random((50, 50)) * (rng(1).random((50, 50)) < 0.1)
        made = [
            gbssl.Graph.from_neighbors(indices),
            gbssl.Graph.from_neighbors(indices, distances),
            gbssl.Graph.from_neighbors(indices, distances, sigma=5),
            gbssl.Graph.from_edges(edges, np.arange(200)),
            gbssl.Graph.from_adjacency(place.upload(adjacency)),
            gbssl.Graph.from_adjacency(place.upload(sp.csr_array(adjacency))),
        ]
        made[1].save(tmp_path / place.name, features=False)
        assert (
            gbssl.Graph.load(tmp_path / place.name).weights != to_host(made[1].weights)
        ).nnz == 0
        return [graph.weights for graph in made]

    check_agrees(graphs(gpu), graphs(HOST), gpu)


def test_a_bad_value_on_the_device_is_located(gpu):
    bad = X.copy()
    bad[200, 7] = np.nan
    for form in np.asarray, sp.csr_array:
        with pytest.raises(ValueError, match=r"NaN .* row 200, column 7"):
            gbssl.knn(gpu.upload(form(bad)))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("name", CALLS)
def test_work_goes_to_the_gpu_that_holds_the_input(name, form, stand_in):
    with Device(1):
        second = choose_backend("cupy", HOST)
    outcomes = CALLS[name](second.upload(form(X)))
    assert {backend_of(outcome).number for outcome in outcomes} == {1}
    assert stand_in.current.number == 0


LARGE, LARGE_TRUTH, LARGE_Y = blobs(n=3000, d=100, spread=0.3)
ENOUGH_Y = np.where(np.arange(3000) < 60, LARGE_TRUTH, -1)  # to hold some labels out


@pytest.mark.parametrize(
    ("call", "most_syncs"),
    [
        (lambda: gbssl.knn(LARGE, 5, backend="cupy"), 40),
        (lambda: gbssl.propagate(LARGE, LARGE_Y, backend="cupy"), 140),
        (lambda: gbssl.propagate(LARGE, LARGE_Y, method="lgc", sigma=9, backend="cupy"), 80),
        (lambda: gbssl.svd(LARGE, 5, backend="cupy"), 12),
        (lambda: gbssl.pca(LARGE, 5, backend="cupy"), 12),
    ],
    ids=["knn", "default", "lgc", "svd", "pca"],
)
def test_bulk_data_crosses_once_and_syncs_are_few(call, most_syncs, stand_in):
    choose_backend("cupy", HOST)
    ledger = stand_in.ledger = Ledger()
    call()
    assert LARGE.nbytes <= sum(ledger.uploads) < 1.1 * LARGE.nbytes
    assert sum(ledger.downloads) < 0.2 * LARGE.nbytes
    assert ledger.syncs <= most_syncs


@pytest.fixture
def small_sample(monkeypatch):
    """Makes the folds' sample as small a share of `LARGE` as it is of large data."""
    settings = pipeline.SETTINGS._replace(sample_rows=(200, 200), sample_rows_a_class=(1, 1))
    for module in pipeline, doubt:
        monkeypatch.setattr(module, "SETTINGS", settings)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_folds_on_a_small_sample_run_on_the_host(form, gpu, small_sample, monkeypatch):
    places, make_plan = set(), pipeline.make_plan

    def watched(folds, task):
        places.update(fold.pool.task.graph.backend for fold in folds)
        return make_plan(folds, task)

    def answers(place):
        result = gbssl.propagate(place.upload(form(LARGE)), ENOUGH_Y, tol=1e-7)
        return [result.proba, result.novelty, result.doubt]

    monkeypatch.setattr(pipeline, "make_plan", watched)
    check_agrees(answers(gpu), answers(HOST), gpu)
    assert places == {HOST}


def test_the_features_go_up_once_and_come_down_only_to_be_saved(stand_in, small_sample, tmp_path):
    def traffic(call):
        """The outcome, and the bytes sent up and down as multiples of the features' own."""
        ledger = stand_in.ledger = Ledger()
        outcome = call()
        shares = [sum(sizes) / LARGE.nbytes for sizes in (ledger.uploads, ledger.downloads)]
        return outcome, *shares

    choose_backend("cupy", HOST)
    result, up, down = traffic(lambda: gbssl.propagate(LARGE, ENOUGH_Y, backend="cupy"))
    assert result.report.models["ridge"].held_out_accuracy is not None
    assert 1 <= up < 1.1
    assert down < 0.3
    _, up, down = traffic(lambda: result.novelty)
    assert up + down < 0.02
    for ask in result.predict, result.predict_novelty:
        _, up, down = traffic(lambda ask=ask: ask(LARGE))
        assert 1 <= up < 1.1
        assert down < 0.1
    _, up, down = traffic(lambda: result.save(tmp_path / "model"))
    assert up < 0.1
    assert down < 1.2
    model, up, down = traffic(lambda: gbssl.load(tmp_path / "model", backend="cupy"))
    assert up + down < 1.2
    _, up, down = traffic(lambda: model.predict(LARGE))
    assert 1 <= up < 1.1
    assert down < 0.1


@pytest.mark.parametrize(("method", "solver"), [("lgc", "cg"), ("lgc", "neumann"), ("lnp", "auto")])
def test_a_solver_reads_back_only_every_few_iterations(method, solver, stand_in):
    weights = "lnp" if method == "lnp" else "rbf"
    graph = gbssl.knn_graph(rng().random((2000, 2)), 8, weights=weights)
    y = np.where(np.arange(2000) < 200, np.arange(2000) % 3, -1)
    gbssl.propagate(graph, y, method=method, backend="cupy")
    ledger = stand_in.ledger = Ledger()
    result = gbssl.propagate(graph, y, method=method, solver=solver, tol=1e-8, backend="cupy")
    assert result.report.iterations > 100
    assert ledger.syncs <= 30 + result.report.iterations / 4
    assert sum(ledger.uploads) < graph.weights.data.nbytes / 2  # the graph is there already


def test_tf32_is_off_during_a_call_and_back_on_afterwards(stand_in):
    stand_in.compute_type = TF32
    crowded = np.r_[rng().random((300, 20)), rng(1).random((300, 20)) + 30].astype(np.float32)
    indices, _ = gbssl.knn(crowded, 5, backend="cupy")
    np.testing.assert_array_equal(indices, neighbours(crowded, 5)[0])
    assert stand_in.compute_type == TF32


def test_tf32_that_cannot_be_turned_off_is_an_error(stand_in, monkeypatch):
    stand_in.compute_type = TF32
    monkeypatch.setattr(LIBRARY.cupy._core, "set_compute_type", lambda *_: None)
    with pytest.raises(RuntimeError, match="reduced precision"):
        CudaBackend(LIBRARY, 0)


def test_a_missing_cuda_library_is_named(stand_in, monkeypatch):
    def fail(*args, **options):
        raise OSError("libcublas.so.13: cannot open shared object file")

    monkeypatch.setattr(dense.ndarray, "__matmul__", fail)
    with pytest.raises(RuntimeError, match=r"libcublas.*CUDA Toolkit"):
        CudaBackend(LIBRARY, 0)


@pytest.mark.parametrize("largest", [LARGE.nbytes - 1, LARGE.nbytes], ids=["upload", "search"])
def test_running_out_of_memory_is_a_clear_error(largest, stand_in):
    stand_in.largest_array = largest
    with pytest.raises(MemoryError, match=r'GPU 0 ran out of memory.*bytes.*backend="numpy"'):
        gbssl.propagate(LARGE, LARGE_Y, backend="cupy")


@pytest.mark.parametrize(
    ("free", "pool_limit", "side"),
    [(78 * 2**30, 0, 16384), (7 * 2**30, 0, 4096), (78 * 2**30, 2**29, 2048), (0, 0, 1024)],
)
def test_tiles_follow_the_free_memory(free, pool_limit, side, stand_in):
    gpu = choose_backend("cupy", HOST)
    stand_in.free, stand_in.pool_limit = free, pool_limit
    with gpu.session():
        assert gpu.tile_rows == side


@pytest.mark.parametrize(
    "misuse",
    [
        np.asarray,
        lambda a: a + np.ones((2, 3)),
        lambda a: np.ones((2, 3)) * a,
        lambda a: a[np.arange(2)],
        lambda a: a.__setitem__(0, np.ones(3)),
        lambda a: a.T.sort(),
        lambda a: LIBRARY.xp.sqrt(np.ones(2)),
        lambda a: LIBRARY.xp.argsort(a, kind="quicksort", stable=False),
        lambda a: LIBRARY.sparse.csr_array(sp.csr_array(np.eye(2, dtype=int))),
        lambda a: LIBRARY.sparse.csr_array(a) @ np.ones(3),
    ],
)
def test_the_stand_in_refuses(misuse, stand_in):
    with pytest.raises(Refused):
        misuse(dense.upload(np.ones((2, 3))))


@pytest.mark.parametrize(
    "misuse",
    [
        lambda a: LIBRARY.xp.errstate,
        lambda a: LIBRARY.xp.add(a, a, where=True),
        lambda a: LIBRARY.xp.zeros(2, like=a),
        lambda a: a.max(initial=0),
        lambda a: a.tostring(),
    ],
)
def test_the_stand_in_refuses_what_the_wheel_lacks(misuse, stand_in):
    wheel.require(wheel.IS_INSTALLED, "the CuPy wheel")
    with pytest.raises((AttributeError, Refused)):
        misuse(dense.upload(np.ones(2)))


def test_every_name_and_keyword_in_the_source_exists_in_cupy():
    """This reaches the lines that no test runs, and the names that the stand-in fakes."""
    wheel.require(wheel.IS_INSTALLED, "the CuPy wheel")
    roots = {"xp": "array_api_compat.cupy", "cupy": "cupy", "core": "cupy._core"}

    def path_of(node):
        name = getattr(node, "id", None) or getattr(node, "attr", None)
        if name in roots:
            return roots[name]
        owner = isinstance(node, ast.Attribute) and path_of(node.value)
        return owner and f"{owner}.{name}"

    seen = set()
    for file in Path(gbssl.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if path := path_of(node):
                wheel.lookup(path)
                seen.add(path)
            elif isinstance(node, ast.Call) and (path := path_of(node.func)):
                keywords = tuple(keyword.arg for keyword in node.keywords)
                if all(keywords) and not any(isinstance(a, ast.Starred) for a in node.args):
                    wheel.check_call(path, len(node.args), keywords)
    assert {"array_api_compat.cupy.argsort", "cupy.cuda.memory.OutOfMemoryError"} <= seen
    assert wheel.lookup("cupy._core._routines_linalg.COMPUTE_TYPE_TF32") == TF32
    assert wheel.lookup("cupy._core._routines_linalg.COMPUTE_TYPE_DEFAULT") == 1
    for name in vars(LIBRARY.cupy.get_default_memory_pool()):
        wheel.lookup(f"cupy.cuda.MemoryPool.{name}")
    for name in dir(LIBRARY.sparse.csr_array):
        if not name.startswith("_"):
            wheel.lookup(f"cupyx.scipy.sparse.csr_array.{name}")
