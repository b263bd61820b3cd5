"""A GPU's batched search finds what the host's finds, in few operations."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from benchmarks import launches
from gbssl.backends import HOST, keys, to_host
from gbssl.neighbors import Cells, CellSearch, Shortlist, exact_search, points_of
from tests.reference import rng


@pytest.mark.parametrize("margin", [0.02, 0.6])
def test_stacked_cells_give_the_lists_of_single_ones(margin, gpu):
    """Whole numbers make every product exact. Some cells are empty, tiny, or never probed."""
    X = rng().integers(-30, 30, (5000, 5)).astype(np.float32)
    X[-3:] += 300
    centres = np.r_[rng(1).normal(0, 25, (40, 5)), X[-1:], -X[-1:]].astype(np.float32)
    cell_ids = ((X[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)

    def lists(place):
        with place.session():
            cells = Cells(*map(place.upload, (X, centres, cell_ids)))
            search = CellSearch(points_of(cells.coordinates), cells, 7)
            search.widen(margin, 12)
            return [to_host(table) for table in search.best()]

    for ours, theirs in zip(lists(gpu), lists(HOST), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_exact_search_over_many_batched_tiles(form, gpu, monkeypatch):
    X = rng().integers(0, 4, (1111, 9)).astype(np.float32)
    squares = cdist(X, X, "sqeuclidean")
    with gpu.session():
        monkeypatch.setattr(gpu, "tile_rows", 100)
        monkeypatch.setattr(gpu, "chunk_elements", 5000)
        base = points_of(gpu.upload(form(X)))
        for queries in base, base.subset(gpu.xp.arange(150)):
            expected = squares[: len(queries)].argsort(axis=1, kind="stable")[:, :4]
            np.testing.assert_array_equal(to_host(exact_search(queries, base, 4).indices), expected)


def test_many_ties_and_repeated_rows_merge_in_parts(gpu, monkeypatch):
    tiles = rng().integers(0, 2, (3, 20, 70)).astype(np.float32)
    rows, columns = np.tile(np.arange(20), (3, 1)), np.arange(210).reshape(3, 70)
    shortlist = Shortlist(gpu, 20, 5)
    monkeypatch.setattr(gpu, "chunk_elements", 100)
    shortlist.offer(gpu.xp.asarray(rows), gpu.xp.asarray(columns), gpu.xp.asarray(tiles))
    shortlist.settle()
    expected = np.hstack(tiles).argsort(axis=1, kind="stable")[:, :5]
    np.testing.assert_array_equal(keys.rows_of(to_host(shortlist.keys)), expected)


@pytest.mark.parametrize(
    ("call", "shrink", "operations", "syncs"),
    [("default", 32, 6900, 270), ("exact", 64, 14_500, 875)],
)
def test_a_call_on_a_million_rows_takes_few_operations(call, shrink, operations, syncs):
    """On a model with `shrink` times fewer rows."""
    ledger = launches.count(call, shrink, columns=24)
    assert 0 < ledger.operations <= operations
    assert ledger.syncs <= syncs
