"""Choosing a back end, and each primitive on each back end against plain arithmetic."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp

import gbssl
from gbssl.backends import HOST, backend_of, choose_backend, cuda, describe_backends, to_host
from gbssl.backends.cuda import load_cupy
from tests.device import wheel
from tests.device.primitives import TILES, check_product, check_smallest
from tests.reference import blobs, rng


def test_importing_and_running_on_numpy_never_imports_cupy():
    code = (
        "import sys, gbssl; gbssl.propagate([[0], [1], [5]], [0, -1, 1]); gbssl.svd([[1.0]], 1);"
        "sys.exit(any(name.startswith('cupy') for name in sys.modules))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture(params=["no CuPy", "no GPU"])
def lack(request, monkeypatch):
    """The error that a machine lacking something should give."""
    monkeypatch.setattr(cuda, "load_cupy", load_cupy.__wrapped__)
    if request.param == "no CuPy":
        monkeypatch.setitem(sys.modules, "cupy", None)
        return ImportError, r'needs CuPy.*pip install "\.\[cuda13\]"'
    wheel.require(wheel.IS_INSTALLED, "the CuPy wheel")
    runtime = wheel.lookup("cupy.cuda.runtime")

    def no_device():
        raise runtime.CUDARuntimeError(100)

    monkeypatch.setattr(runtime, "getDeviceCount", no_device)
    return RuntimeError, "needs an NVIDIA GPU.*cudaErrorNoDevice"


def test_asking_for_a_missing_back_end_is_an_error(lack):
    X, _, y = blobs()
    with pytest.raises(lack[0], match=lack[1]) as raised:
        gbssl.propagate(X, y, backend="cupy")
    with pytest.raises(lack[0], match=lack[1]):
        gbssl.svd(X, 2, backend="cupy")
    assert gbssl.propagate(X, y, backend="auto").report.backend == "numpy"
    statuses = describe_backends()
    assert statuses["numpy"].startswith("available: NumPy")
    assert statuses["cupy"] == f"unavailable: {raised.value}"


def test_auto_takes_a_gpu_that_works(gpu):
    X, _, y = blobs()
    assert gbssl.propagate(X, y, backend="auto").report.backend == "cupy"
    assert gbssl.propagate(X, y).report.backend == "numpy"
    assert describe_backends()["cupy"].startswith("available: CuPy")


@pytest.mark.parametrize("form", [sp.csr_matrix, sp.dok_array, sp.lil_array, np.ma.array, list])
def test_host_data_lives_on_the_host(form):
    assert backend_of(form(np.eye(2))) is HOST


def test_arrow_text_lives_on_the_host():
    assert backend_of(pytest.importorskip("pyarrow").array(["a", None])) is HOST


@pytest.fixture
def chosen(backend):
    chosen = choose_backend(backend, HOST)
    with chosen.session():
        yield chosen


def test_a_back_end_is_itself_after_pickling(chosen):
    assert pickle.loads(pickle.dumps(chosen)) is chosen


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("shape", "k"), [((70, 1300), 19), ((9, 5), 8), ((1, 700), 1), ((40, 1), 3)]
)
@pytest.mark.parametrize("kind", TILES)
def test_smallest(kind, shape, k, transposed, chosen):
    check_smallest(chosen, kind, shape, k, transposed)


def test_smallest_in_a_very_wide_tile(chosen):
    check_smallest(chosen, "no limits", (3, 70_001), 100, False)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("rows", "width"), [(50, 1), (3000, 33)])
def test_product(rows, width, dtype, chosen):
    check_product(chosen, rows, width, dtype)


@pytest.mark.parametrize("shape", [(5, 3), (4099, 1), (4099, 7), (300, 2000)])
def test_column_reductions(shape, chosen):
    left, right = rng().normal(size=(2, *shape))
    left[-1, 0] = -9
    dots = chosen.column_dots(chosen.upload(left), chosen.upload(right))
    np.testing.assert_allclose(to_host(dots), np.einsum("ij,ij->j", left, right))
    peaks = chosen.column_peaks(chosen.upload(left))
    np.testing.assert_array_equal(to_host(peaks), abs(left).max(axis=0))


@pytest.mark.parametrize("density", [0, 0.2])
def test_products_of_two_sparse_matrices(density, chosen, monkeypatch):
    monkeypatch.setattr(chosen, "chunk_elements", 100)
    left, right = (rng().normal(size=s) * (rng(1).random(s) < density) for s in [(30, 9), (9, 20)])
    left[[0, 7, -1]] = right[[0, 3, -1]] = 0
    factors = [chosen.upload(sp.csr_array(factor)) for factor in (left, right)]
    for product in chosen.dense_product(*factors), chosen.sparse_product(*factors).toarray():
        np.testing.assert_allclose(to_host(product), left @ right, atol=1e-14)


def test_a_matrix_made_from_strided_parts(chosen):
    table = chosen.upload(np.array([[0, 0], [1, 1], [0, 3]], dtype=np.int32))
    matrix = chosen.csr(chosen.upload(np.arange(6.0))[1::2], table[:, 0], table[:, 1], (2, 2))
    assert to_host(chosen.row_sums(matrix)).tolist() == [1, 8]
