"""The CUDA kernels: compiled for an H100, and run on the CPU and on a GPU if there is one."""

from collections import defaultdict
from importlib.resources import files

import numpy as np
import pytest
import scipy.sparse as sp

import gbssl
from benchmarks import gpu_check
from gbssl.backends import Backend, cuda_kernels, to_host
from gbssl.backends.cuda import CudaBackend
from tests.device import LIBRARY, runner, wheel
from tests.device.primitives import TILES, check_product, check_smallest
from tests.reference import blobs

BUILDS = [("smallest.cu", []), ("product.cu", ["-DReal=float"]), ("product.cu", ["-DReal=double"])]


def source(file):
    return files("gbssl.backends").joinpath(file).read_text()


@pytest.fixture
def tuned(gpu, monkeypatch):
    """The CuPy back end with every kernel on."""
    monkeypatch.setattr(CudaBackend, "kernels", cuda_kernels.KERNELS)
    return gpu


@pytest.fixture
def no_plain_twin(monkeypatch):
    monkeypatch.setattr(Backend, "smallest", None)
    monkeypatch.setattr(Backend, "product", lambda self, matrix: None)


def test_every_source_is_built():
    names = {file.name for file in files("gbssl.backends").iterdir() if file.name.endswith(".cu")}
    assert names == {file for file, _ in BUILDS} == {f"{name}.cu" for name in cuda_kernels.KERNELS}


@pytest.mark.parametrize(("file", "options"), BUILDS)
def test_compiles_for_sm_90(file, options):
    wheel.require(wheel.has_nvrtc(), "the CuPy wheel and NVRTC")
    nvrtc = wheel.lookup("cupy_backends.cuda.libs.nvrtc")
    program = nvrtc.createProgram(source(file), file, [], [])
    try:
        nvrtc.compileProgram(program, ["-arch=sm_90", "-ftz=true", *options])
    finally:
        assert nvrtc.getProgramLog(program) == ""
    assert nvrtc.getCUBIN(program).startswith(b"\x7fELF")
    nvrtc.destroyProgram(program)


@pytest.mark.usefixtures("no_plain_twin")
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("kind", "shape", "k"),
    [(kind, (3, 131), 19) for kind in TILES]
    + [("tight limits", (35, 260), 2), ("no limits", (2, 70), 32), ("no limits", (9, 5), 8)],
)
def test_smallest(kind, shape, k, transposed, tuned):
    check_smallest(tuned, kind, shape, k, transposed)


@pytest.mark.usefixtures("no_plain_twin")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("rows", "width"), [(50, 1), (90, 33)])
def test_product(rows, width, dtype, tuned):
    check_product(tuned, rows, width, dtype)


def test_what_a_kernel_cannot_take_goes_to_its_twin(tuned, monkeypatch):
    monkeypatch.setattr(cuda_kernels, "_kernel", None)
    check_smallest(tuned, "no limits", (5, 100), 33, False)
    hub = tuned.upload(sp.csr_array(np.ones((1, 5000))))
    assert to_host(tuned.product(hub)(tuned.xp.ones((5000, 2)))).tolist() == [[5000, 5000]]


def test_a_whole_call_with_the_kernels(tuned):
    X, _, y = blobs(n=40, spread=1.0)
    options = {"method": "lgc", "k": 4, "sigma": 2.0, "terms": 12}
    result = gbssl.propagate(X, y, backend="cupy", **options)
    np.testing.assert_allclose(result.scores, gbssl.propagate(X, y, **options).scores)


@pytest.mark.usefixtures("stand_in")
@pytest.mark.parametrize(
    ("right", "wrong", "symptom"),
    [
        ("column < width && read < height", "column < width", "heap-buffer-overflow"),
        ("    __syncthreads();\n  }", "  }", "assert"),
        ("const long long* __restrict__ ids", "const double* __restrict__ ids", "wrong type"),
    ],
)
def test_the_cpu_runner_catches_planted_faults(right, wrong, symptom, monkeypatch):
    def faulty(cupy, file, name):
        code = source(file).replace(right, wrong)
        return runner.RawKernel(code.replace("write(ids", "write((const long long*)ids"), name)

    monkeypatch.setattr(cuda_kernels, "_kernel", faulty)
    monkeypatch.setattr(CudaBackend, "kernels", cuda_kernels.KERNELS)
    with pytest.raises((runner.KernelFault, AssertionError), match=symptom):
        check_smallest(CudaBackend(LIBRARY, 0), "tight limits", (5, 260), 2, True)


@pytest.mark.parametrize(
    ("racecheck", "seconds", "agrees", "advice"),
    [
        ("passed", [0.5, 0.9], True, "switch on"),
        ("passed", [0.5, 1.1], True, "leave off"),
        ("passed", [0.5], False, "leave off"),
        ("passed", [], True, "leave off"),
        ("out of time", [0.5], True, "leave off"),
    ],
)
def test_a_kernel_must_pass_and_win_to_become_a_default(racecheck, seconds, agrees, advice):
    steps = defaultdict(lambda: {"status": "passed"}, racecheck={"status": racecheck})
    figures = [
        {"kernel": "product", "seconds": {"plain": 1, "kernel": own}, "agrees": agrees}
        for own in seconds
    ]
    assert gpu_check.verdict("product", steps, figures).startswith(advice)
