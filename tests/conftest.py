import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "gbssl", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("gbssl")


@pytest.fixture(params=["numpy"])
def backend(request):
    """The name of each back end in turn."""
    return request.param


@pytest.fixture(scope="session")
def data_folder():
    """Real data, for the tests that can use it."""
    if not os.environ.get("GBSSL_DATA"):
        pytest.skip("GBSSL_DATA names no folder of real data")
    return Path(os.environ["GBSSL_DATA"])
