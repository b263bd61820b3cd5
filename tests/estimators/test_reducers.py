import numpy as np
import pytest
import scipy.sparse as sp

from gbssl.estimators import PCA, TruncatedSVD
from tests.reference import rng


@pytest.mark.parametrize("kind", [PCA, TruncatedSVD])
def test_random_state_is_another_name_for_seed(kind):
    X = rng().normal(size=(300, 200))
    np.testing.assert_array_equal(
        kind(2, random_state=7).fit_transform(X), kind(2, seed=7).fit_transform(X)
    )
    exact = kind(2).fit(X).singular_values_
    for options in {"seed": None}, {"random_state": np.random.RandomState(0)}:
        np.testing.assert_allclose(kind(2, **options).fit(X).singular_values_, exact, rtol=1e-3)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kind", [PCA, TruncatedSVD])
def test_variances_of_a_million_float32_rows(kind, container):
    X = rng().normal(1000, 1, (10**6, 3)).astype(np.float32)
    model = kind(2).fit(container(X))
    np.testing.assert_allclose(model.explained_variance_, 1, rtol=0.01)
    np.testing.assert_allclose(model.explained_variance_ratio_, 1 / 3, rtol=0.01)
