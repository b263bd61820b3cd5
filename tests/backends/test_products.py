"""The tuned sparse products on the host against dense arithmetic."""

import numpy as np
import pytest
import scipy.sparse as sp

from gbssl.backends import HOST, host_product
from tests.reference import rng


def ragged(rows, columns, seed):
    """Some rows and columns are empty, among them the first and the last."""
    dense = rng(seed).normal(size=(rows, columns)) * (rng(seed + 1).random((rows, columns)) < 0.2)
    dense[[0, 7, -1]] = dense[:, [0, 3, -1]] = 0
    return sp.csr_array(dense)


@pytest.mark.parametrize("most_terms", [0, host_product._MOST_TERMS])
def test_sparse_times_sparse(most_terms, monkeypatch):
    monkeypatch.setattr(host_product, "_MOST_TERMS", most_terms)
    left, right = ragged(30, 50, 0), ragged(50, 20, 2)
    expected = left.toarray() @ right.toarray()
    np.testing.assert_allclose(HOST.dense_product(left, right), expected, atol=1e-14)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_product_stays_the_same_once_its_entries_are_reordered(dtype, monkeypatch):
    monkeypatch.setattr(host_product, "_THREADED", 0)
    monkeypatch.setattr(host_product, "_STRIP_BYTES", (100, 300))
    matrix = ragged(60, 40, 0).astype(dtype)
    block, add = (
        rng(4).normal(size=(40, 3)).astype(dtype),
        rng(5).normal(size=(60, 3)).astype(dtype),
    )
    multiply = HOST.product(matrix)
    first, *_, last = (multiply(block, -0.5, add) for _ in range(20))
    np.testing.assert_allclose(first, add - 0.5 * matrix.toarray() @ block, atol=1e-5)
    np.testing.assert_array_equal(last, first, strict=True)


def test_row_sums(monkeypatch):
    monkeypatch.setattr(type(HOST), "chunk_elements", 10)
    matrix = ragged(60, 40, 0).astype("f4")
    np.testing.assert_allclose(HOST.row_sums(matrix), matrix.toarray().sum(axis=1, dtype="f8"))
