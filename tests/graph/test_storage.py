"""Graph files whose entries are not what they should be."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gbssl

GRAPH = gbssl.knn_graph(np.arange(20.0).reshape(10, 2), k=2)


def recompressed(path, **changes):
    GRAPH.save(path, features=True)
    with np.load(path) as archive:
        arrays = dict(archive)
    np.savez_compressed(path, **arrays | changes)
    return path


def test_a_compressed_copy_opens(tmp_path):
    assert (gbssl.Graph.load(recompressed(tmp_path / "g.npz")).weights != GRAPH.weights).nnz == 0


@pytest.mark.parametrize(
    ("entry", "shape", "message"),
    [
        *((f"weights_{part}", 10**6, "damaged") for part in ("data", "indices", "indptr", "shape")),
        ("features", (10**6, 2), "damaged"),
        ("header", 10**6, "damaged"),
        ("features", (10, 10**6), "would inflate to 76 MiB, and the limit is 100 times"),
    ],
)
def test_an_oversized_entry_is_refused_before_it_is_inflated(tmp_path, entry, shape, message):
    path = recompressed(tmp_path / "g.npz", **{entry: np.zeros(shape, np.int64)})
    tracemalloc.start()
    with pytest.raises(ValueError, match=message):
        gbssl.Graph.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6


@settings(max_examples=150)
@given(st.floats(0, 1, exclude_max=True), st.binary(min_size=1, max_size=4))
def test_damage_anywhere_is_harmless_or_named(tmp_path_factory, place, noise):
    GRAPH.save(path := tmp_path_factory.getbasetemp() / "damaged.npz", features=False)
    content = path.read_bytes()
    start = int(place * len(content))
    path.write_bytes(content[:start] + noise + content[start + len(noise) :])
    try:
        outcome = (gbssl.Graph.load(path).weights != GRAPH.weights).nnz == 0
    except ValueError as error:
        outcome = str(path) in str(error) and "\n" not in str(error)
    assert outcome
