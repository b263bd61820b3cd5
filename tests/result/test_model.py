"""Saved models: the same answers, and files that are not what they should be."""

import datetime as dt
import json
import subprocess
import sys
import tracemalloc
from contextlib import suppress
from decimal import Decimal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import gbssl
from gbssl.backends import to_host
from gbssl.encoding import pretrained
from gbssl.methods import run
from tests.reference import blobs, col, rng

X, TRUTH, Y = blobs(n=240, d=6, spread=2.0, labelled=60)
NEW = np.vstack([X[:20], X[20:80] + rng().normal(size=(60, 6))])


def table(seed, n=150):
    """Every kind of column. A threshold on one decides the class, which suits a forest."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": random.normal(size=n),
            "age": np.where(random.random(n) < 0.1, np.nan, random.gamma(4, size=n)),
            "price": [f"{value:.2f} EUR" for value in random.gamma(9, size=n)],
            "town": random.choice(["Ely", "Ayr", "Rye"], n),
            "member": random.random(n) < 0.5,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 99, n), "D"),
        }
    )
    return frame, np.where(abs(frame["size"]) > 0.7, "odd", "usual")


def texts(seed, n=60):
    random, topics = np.random.default_rng(seed), ["card bank loan cash", "rain snow wind cloud"]
    words = [f"{topics[row % 2]} the and my today".split() for row in range(n)]
    return [" ".join(random.choice(some, 6)) for some in words], np.arange(n) % 2


def first(truth, count):
    return [label if row < count else None for row, label in enumerate(truth.tolist())]


def reloaded(result, folder, **options):
    result.save(folder / "model.npz")
    return gbssl.load(folder / "model.npz", **options)


def assert_same_answers(model, result, new):
    assert_array_equal(model.predict_proba(new), result.predict_proba(new), strict=True)
    assert_array_equal(model.predict(new), result.predict(new), strict=True)
    assert_array_equal(model.predict_novelty(new), result.predict_novelty(new), strict=True)


@pytest.mark.parametrize(
    "options",
    [{"method": name} for name in ("auto", "diffusion", "lgc", "lnp", "poisson", "anchor")]
    + [{"metric": "cosine"}, {"prior": "uniform"}],
    ids=str,
)
def test_a_loaded_model_answers_as_its_result(options, tmp_path):
    result = gbssl.propagate(X, Y, **options)
    model = reloaded(result, tmp_path)
    assert_same_answers(model, result, NEW)
    assert_array_equal(model.classes, result.classes, strict=True)
    assert_allclose(model.predict_proba(X), result.proba, atol=1e-6)
    assert [file.name for file in tmp_path.iterdir()] == ["model.npz"]


@pytest.mark.parametrize("form", [np.float32, sp.csr_array])
def test_a_model_moves_between_back_ends(form, gpu, tmp_path):
    for fitted_on, loaded_on in ("cupy", "numpy"), ("numpy", "cupy"):
        result = gbssl.propagate(form(X), Y, backend=fitted_on)
        model = reloaded(result, tmp_path, backend=loaded_on)
        assert_allclose(model.predict_proba(NEW), result.predict_proba(NEW), atol=1e-4)
    labels = model.predict(gpu.upload(NEW))
    assert not isinstance(labels, np.ndarray)
    assert_array_equal(to_host(labels), result.predict(NEW))


@pytest.mark.parametrize("given", [Y, None], ids=["with labels", "without"])
def test_a_model_that_began_with_guesses(given, tmp_path):
    result = gbssl.propagate(X, given, predictions=np.where(np.arange(240) % 7, TRUTH, 0))
    model = reloaded(result, tmp_path)
    assert_same_answers(model, result, NEW)
    assert (model.predict(NEW) == TRUTH[:80]).mean() > 0.85


@pytest.mark.parametrize(
    "name", [int, str, lambda row: (row, ("a", 1.5))], ids=["int", "str", "tuple"]
)
def test_a_network_keeps_its_ids_and_labels_new_nodes(name, tmp_path):
    ids = [name(row + 5) for row in range(240)]
    graph = gbssl.Graph.from_neighbors(gbssl.knn(X, 5)[0], features=X, ids=ids)
    y = {ids[row]: Y[row] for row in np.flatnonzero(Y >= 0)}
    for features in False, True:
        graph.save(tmp_path / "graph.npz", features=features)
        assert_array_equal(gbssl.Graph.load(tmp_path / "graph.npz").ids, graph.ids, strict=True)
    result = gbssl.propagate(gbssl.Graph.load(tmp_path / "graph.npz"), y)
    assert_array_equal(result.proba, gbssl.propagate(graph, y).proba)
    assert_same_answers(reloaded(result, tmp_path), result, NEW)


def test_another_process_gives_identical_probabilities(tmp_path):
    (frame, truth), (new, _) = table(0), table(1)
    result = gbssl.propagate(frame.assign(note=texts(0, 150)[0]), first(truth, 80))
    new = new.assign(note=texts(1, 150)[0])
    result.save(tmp_path / "model.npz")
    new[new.columns[::-1]].to_parquet(tmp_path / "new.parquet")
    script = (
        "import gbssl, numpy, pandas; model = gbssl.load('model.npz'); "
        "numpy.save('proba.npy', model.predict_proba(pandas.read_parquet('new.parquet')))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_array_equal(np.load(tmp_path / "proba.npy"), result.predict_proba(new), strict=True)


@pytest.mark.parametrize(("width", "part"), [(2, "tree_columns"), (20, "cells"), (900, "buckets")])
def test_each_index_is_kept(width, part, tmp_path):
    rows, truth, y = blobs(n=4400, d=min(width, 20), labelled=30)
    if part == "buckets":
        columns = truth[:, None] * 300 + (rng().integers(0, 290, (4400, 1)) + np.arange(10))
        rows = sp.csr_array((rng().random(44000), columns.ravel(), np.arange(4401) * 10))
    result = gbssl.propagate(rows[:4200], y[:4200], search="approximate", method="diffusion")
    assert getattr(result.graph.space.kept_index, part) is not None
    model = reloaded(result, tmp_path)
    assert_same_answers(model, result, rows[4100:])
    assert_allclose(model.predict_proba(rows[:300]), result.proba[:300], atol=1e-6)


@pytest.mark.parametrize("method", ["auto", "diffusion"])
def test_a_model_of_each_rows_best_classes(method, backend, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "WHOLE_SCORES", 900)
    monkeypatch.setattr(run, "BATCH_SCORES", 900)
    rows, truth, y = blobs(n=400, d=10, classes=8, labelled=24)
    result = gbssl.propagate(rows[:300], y[:300], method=method, backend=backend)
    model = reloaded(result, tmp_path, backend=backend)
    assert_same_answers(model, result, rows[250:])
    assert (model.predict(rows) == truth).mean() > 0.95


def test_dask_rows_are_fitted_and_predicted_block_by_block(tmp_path):
    result, heights = gbssl.propagate(da.from_array(X, (100, -1)), Y), []
    model, expected = reloaded(result, tmp_path), result.predict_proba(NEW)
    assert_same_answers(model, result, NEW)
    predict = model._predictor.predict
    model._predictor.predict = lambda new, read: heights.append(new.shape[0]) or predict(new, read)
    assert_allclose(model.predict_proba(da.from_array(NEW, ((50, 0, 30), 4))), expected, atol=1e-5)
    assert heights == [50, 30]
    frame = dd.from_pandas(pd.DataFrame(NEW), 3)
    assert_array_equal(result.predict(frame), expected.argmax(axis=1))
    with pytest.raises(ValueError, match=r"NaN .* in row 71, column 0"):
        model.predict(da.from_array(np.where(np.arange(80)[:, None] == 71, np.nan, NEW), (30, -1)))


@pytest.mark.parametrize(
    ("classes", "marker"),
    [
        (["é", "b\0"], None),
        ([1.5, 7.0], np.nan),
        ([False, True], None),
        ([2**70, 3], -1),
        ([b"a", b"\xff"], None),
        ([Decimal("0.1"), Decimal(2)], None),
        ([dt.date(2020, 1, 1), dt.date(2021, 1, 1)], None),
    ],
    ids=str,
)
def test_classes_keep_their_values(classes, marker, tmp_path):
    y = [classes[0], marker, classes[1], marker, marker, marker]
    with pytest.warns(UserWarning, match="no path"):
        result = gbssl.propagate(col(0, 1, 10, 11, 50, 51), y, k=1, method="diffusion")
    labels = reloaded(result, tmp_path).predict(col(0.4, 9, 52))
    assert repr(labels) == repr(result.predict(col(0.4, 9, 52)))
    assert labels.tolist()[:2] == classes


def test_a_model_with_no_points_reaches_no_row(tmp_path):
    with pytest.warns(UserWarning, match="no path"):
        result = gbssl.propagate(np.zeros((4, 2)), [0, 1, -1, -1], metric="cosine")
    assert reloaded(result, tmp_path).predict([[1, 2]]).tolist() == [-1]


def test_other_values_can_stand_for_the_classes(tmp_path):
    result, path = gbssl.propagate(X, Y), tmp_path / "model.npz"
    result.save(path, target="kind", classes=["c", "b", "a"])
    model = gbssl.load(path)
    codes, confidence, novelty = model.assess(NEW)
    assert model.target == "kind"
    assert_array_equal(codes, result.predict(NEW))
    assert_array_equal(model.predict(NEW), np.array(["c", "b", "a"])[codes])
    assert_array_equal(confidence, result.predict_proba(NEW).max(axis=1))
    assert_array_equal(novelty, result.predict_novelty(NEW))
    with pytest.raises(ValueError, match="2 values, and the result 3"):
        result.save(path, classes=["a", "b"])


def test_a_class_that_no_file_can_hold_is_refused(tmp_path):
    y = pd.cut(X[:, 0], 2).astype(object)
    with pytest.raises(ValueError, match=r"cannot hold Interval"):
        gbssl.propagate(X, y).save(tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())


def test_the_file_holds_no_text_of_a_row(tmp_path):
    notes, truth = texts(0)
    frame = pd.DataFrame({"note": notes, "id": [f"secret{row}" for row in range(60)]})
    frame["size"] = [*map(str, np.linspace(1, 2, 59)), "confidential"]
    frame.loc[0, "note"] += " unrepeated"
    with pytest.warns(UserWarning, match="unreadable"):
        gbssl.propagate(frame, first(truth, 6)).save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz", allow_pickle=False) as archive:
        header = archive["header"].item()
        assert all(archive[name].dtype.kind in "biuf" for name in archive if name != "header")
    assert '"cloud"' in header
    assert not any(text in header for text in [*notes, "secret", "confidential", "unrepeated"])


def letters(cells):
    return np.array([[text.count(letter) for letter in "abcdnorw"] for text in cells], np.float32)


def test_a_function_is_given_again_and_checked(tmp_path):
    (old, truth), (new, _) = texts(0), texts(1)
    result = gbssl.propagate(old, first(truth, 6), embed=letters)
    assert_same_answers(reloaded(result, tmp_path, embed=letters), result, new)
    with pytest.raises(ValueError, match=r"embedded by a function.*embed="):
        reloaded(result, tmp_path)
    for other in lambda cells: letters(cells)[:, ::-1], lambda cells: letters(cells)[:, :3]:
        with pytest.raises(ValueError, match="other vectors"):
            reloaded(result, tmp_path, embed=other)
    for rows in old, letters(old):
        with pytest.raises(ValueError, match="without a pretrained model"):
            reloaded(gbssl.propagate(rows, first(truth, 6)), tmp_path, embed=letters)

    result.graph.save(tmp_path / "graph.npz", features=True)
    with pytest.raises(ValueError, match="embedded by a function"):
        gbssl.Graph.load(tmp_path / "graph.npz").extend(new)
    assert len(gbssl.Graph.load(tmp_path / "graph.npz", embed=letters).extend(new)) == 120


def test_a_model_that_began_with_descriptions(tmp_path):
    (old, _), (new, _) = texts(0), texts(1)
    result = gbssl.propagate(old, descriptions=["card bank", "rain snow"], embed=letters)
    model = reloaded(result, tmp_path, embed=letters)
    assert_same_answers(model, result, new)
    assert model.predict(["bank card cash", "snow wind rain"]).tolist() == model.classes.tolist()


def test_a_look_up_needs_no_check(tmp_path):
    old, truth = texts(0)
    known = dict(zip(old, letters(old), strict=True))

    def look_up(cells):
        return [known[cell] for cell in cells]

    result = gbssl.propagate(old, first(truth, 6), embed=look_up)
    assert_same_answers(reloaded(result, tmp_path, embed=look_up), result, old)


@pytest.mark.parametrize("is_folder", [False, True])
def test_a_file_cannot_have_a_model_fetched_or_opened(is_folder, tmp_path, monkeypatch):
    opened, (old, truth) = [], texts(0)
    monkeypatch.setattr(pretrained, "_load", lambda name, *_: opened.append(name) or letters)
    name = str(tmp_path) if is_folder else "some/model"
    result = gbssl.propagate(old, first(truth, 6), embed=name)
    result.save(tmp_path / "model.npz")
    opened.clear()
    with pytest.raises(ValueError, match="embedded by the model"):
        gbssl.load(tmp_path / "model.npz")
    assert not opened
    assert_same_answers(gbssl.load(tmp_path / "model.npz", embed=name), result, old)


@pytest.fixture(scope="module")
def entries(tmp_path_factory):
    frame, truth = table(0)
    result = gbssl.propagate(frame, first(truth, 80))
    assert result.report.models["forest"].weight > 0
    result.save(path := tmp_path_factory.mktemp("model") / "model.npz")
    with np.load(path) as archive:
        return dict(archive)


def changed(folder, entries, **changes):
    """A file with other arrays, whose header agrees with their shapes."""
    header = entries["header"].item()
    for name, array in changes.items():
        old, new = (json.dumps({"array": name, "shape": a.shape}) for a in (entries[name], array))
        header = header.replace(old, new)
    np.savez(folder / "model.npz", **entries | changes | {"header": header})
    return folder / "model.npz"


def test_every_array_is_checked_against_the_others(entries, tmp_path):
    assert len(gbssl.load(changed(tmp_path, entries)).classes) == 2
    accepted = {}
    for name, array in entries.items():
        faults = [array[:-1], array[None]] if array.ndim and len(array) > 2 else []
        faults += [array + 10**6] if array.dtype.kind == "i" else []
        faults += [array * np.nan] if array.dtype.kind == "f" else []
        for fault in faults:
            with suppress(ValueError):
                model = gbssl.load(changed(tmp_path, entries, **{name: fault}))
                accepted[name.rpartition(".")[2]] = model
    # These lead to no false index: an unused array, or one tree, knot or category fewer.
    assert set(accepted) <= {"mean", "columns", "roots", "curve", "points"}
    assert all(np.isfinite(model.predict_proba(table(1)[0])).all() for model in accepted.values())


def test_a_tree_with_a_loop_is_refused(entries, tmp_path):
    name = next(name for name in entries if name.endswith(".children"))
    with pytest.raises(ValueError, match="damaged"):
        gbssl.load(changed(tmp_path, entries, **{name: entries[name] * 0}))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "version 2.*Upgrade"),
        ('"gbssl model"', '"gbssl graph"', "not a gbssl model"),
        ('"kind": "forest"', '"kind": "os.system"', "damaged"),
        ('"k": 15', '"k": 1000000000', "damaged"),
        ('"k": 15', '"k": "15"', "damaged"),
        ('"decay"', '"unknown"', "damaged"),
    ],
)
def test_a_changed_header_is_refused(old, new, message, entries, tmp_path):
    header = np.array(entries["header"].item().replace(old, new))
    with pytest.raises(ValueError, match=message):
        gbssl.load(changed(tmp_path, entries | {"header": header}))


@pytest.mark.parametrize(("size", "message"), [(10**6, "damaged"), (10**7, "would inflate")])
def test_an_oversized_array_is_refused_before_it_is_inflated(size, message, entries, tmp_path):
    np.savez_compressed(tmp_path / "model.npz", **entries | {"index.values": np.zeros((size, 1))})
    tracemalloc.start()
    with pytest.raises(ValueError, match=message):
        gbssl.load(tmp_path / "model.npz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 10**6


def test_a_model_that_compresses_too_well_still_opens(tmp_path, monkeypatch):
    monkeypatch.setattr("gbssl._support.archive._ALWAYS_INFLATED", 0)
    rows = np.pad(X[:40], ((0, 0), (0, 20_000)))
    result = gbssl.propagate(rows, TRUTH[:40], method="lgc", sigma=5)
    assert_same_answers(reloaded(result, tmp_path), result, rows)
