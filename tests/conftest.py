import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from gbssl.backends import HOST, choose_backend, cuda
from gbssl.backends.cuda_kernels import KERNELS
from tests import device

pytest.register_assert_rewrite("tests.device.primitives")
settings.register_profile(
    "gbssl", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("gbssl")

GPUS = ["stand-in"] + ["real-gpu"] * (choose_backend("auto", HOST) is not HOST)


def pytest_addoption(parser):
    parser.addoption("--kernels", action="store_true", help="use every kernel on a real GPU")


def _activate(place, request):
    if place == "stand-in":
        request.getfixturevalue("stand_in")
    elif place == "real-gpu":
        patch = request.getfixturevalue("monkeypatch").setattr
        patch(cuda, "_TILE_SIDES", (1024, 1024))  # so that small inputs need several tiles
        if request.config.getoption("kernels"):
            patch(cuda.CudaBackend, "kernels", KERNELS)
    return "numpy" if place == "numpy" else "cupy"


@pytest.fixture(params=["numpy", *GPUS])
def backend(request):
    """The name of each back end in turn. "cupy" runs on the stand-in, and on a GPU if one works."""
    return _activate(request.param, request)


@pytest.fixture(params=GPUS)
def gpu(request):
    """The CuPy back end itself."""
    return choose_backend(_activate(request.param, request), HOST)


@pytest.fixture
def stand_in():
    """Puts the stand-in in CuPy's place, and gives its settings and its ledger."""
    with device.installed() as machine:
        yield machine


@pytest.fixture(scope="session")
def data_folder():
    """Real data, for the tests that can use it."""
    if not os.environ.get("GBSSL_DATA"):
        pytest.skip("GBSSL_DATA names no folder of real data")
    return Path(os.environ["GBSSL_DATA"])
