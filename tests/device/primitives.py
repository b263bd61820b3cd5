"""Checks of the back-end primitives, shared by their plain versions and their kernels."""

import numpy as np
import scipy.sparse as sp

from gbssl.backends import to_host
from gbssl.neighbors import Shortlist
from tests.reference import rng

TILES = {  # each gives a tile, and one limit for its rows
    "no limits": lambda shape: (rng().random(shape), np.inf),
    "tight limits": lambda shape: (rng().random(shape), 3 / shape[1]),
    "ties": lambda shape: (rng().integers(1, 4, shape), 2),
    "negatives": lambda shape: (rng().normal(size=shape), np.inf),
    "descending": lambda shape: (np.arange(shape[1], 0, -1) * np.ones(shape), np.inf),
}


def check_smallest(backend, kind, shape, k, transposed):
    tile, limit = TILES[kind](shape)
    tile = np.asarray(tile, np.float32, order="F" if transposed else "C")
    limits = np.full(shape[0], limit, np.float32)
    limits[1::5] = 0
    ids = np.sort(rng().choice(2**31, shape[1], replace=False))
    shortlist = Shortlist(backend, shape[0], k)
    shortlist.limits = backend.upload(limits.copy())
    shortlist.offer(*map(backend.upload, (np.arange(shape[0]), ids, tile)))
    shortlist.settle()
    found = shortlist.keys
    assert found.shape == (shape[0], k)
    for row, row_limit, keys in zip(tile, limits, to_host(found), strict=True):
        within = np.flatnonzero(row <= row_limit)
        best = within[np.argsort(np.maximum(row[within], 0), kind="stable")[:k]]
        halves, gap = keys.view(np.int32).reshape(k, 2), k - len(best)
        assert halves[:, 0].tolist() == ids[best].tolist() + [-1] * gap
        values = halves[:, 1].view(np.float32)
        assert values.tolist() == np.maximum(row[best], 0).tolist() + [np.inf] * gap


def check_product(backend, rows, width, dtype):
    """On an oblong matrix with empty rows, and blocks in both layouts."""
    matrix = rng().normal(size=(rows, 70)) * (rng(1).random((rows, 70)) < 0.2)
    matrix[::7] = 0
    block, add = rng(2).normal(size=(70, width)), rng(3).normal(size=(rows, width))
    multiply = backend.product(backend.upload(sp.csr_array(matrix.astype(dtype))))
    for order in "CF":
        given = [backend.upload(np.asarray(part, dtype, order)) for part in (block, add)]
        results = multiply(given[0]), multiply(given[0], -0.3, given[1])
        expected = matrix @ block, add - 0.3 * matrix @ block
        for result, exact in zip(results, expected, strict=True):
            assert result.flags.c_contiguous
            assert result.dtype == dtype
            np.testing.assert_allclose(to_host(result), exact, atol=100 * np.finfo(dtype).eps)
