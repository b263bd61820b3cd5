"""Tables that go straight into `propagate`, and new rows that follow them."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp

import gbssl


def pets(seed=0, n=200):
    """A table with the first ten labels, and the true ones."""
    rng, is_dog = np.random.default_rng(seed), np.arange(n) % 2 == 1
    truth = np.where(is_dog, "dog", "cat")
    frame = pd.DataFrame(
        {
            "id": [f"p{seed}-{row}" for row in range(n)],
            "grams": rng.normal(4000 + 16000 * is_dog, 900),
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.gamma(4, size=n)),
            "food": np.where(is_dog, "meat", rng.choice(["fish", "milk"], n)),
            "kind": np.where(np.arange(n) < 10, truth, None),
        }
    )
    return frame, truth


FRAMES = pytest.mark.parametrize("wrap", [pd.DataFrame, pl.from_pandas, pa.table, dict])


@FRAMES
def test_the_obvious_call(wrap, backend):
    (frame, truth), (new, new_truth) = pets(), pets(1, 40)
    table = wrap(frame)
    result = gbssl.propagate(table, table["kind"], backend=backend)
    assert result.labels.tolist() == truth.tolist()
    assert result.graph.left_out == {"id": "looks like an id", "kind": "the labels"}
    assert "left out, the labels: kind" in str(result.graph.encoder)
    new.loc[:3, "food"] = "kibble"
    shuffled = new[["food", "age", "grams"]].assign(extra=1).rename(columns={"age": " Age"})
    assert result.predict(wrap(shuffled)).tolist() == new_truth.tolist()
    with pytest.raises(ValueError, match="no column 'grams'"):
        result.predict(wrap(new.drop(columns="grams")))


@FRAMES
@pytest.mark.parametrize("marker", [-1, np.nan])
def test_a_table_of_numbers_gives_what_its_array_gives(wrap, marker):
    numbers = pets()[0][["grams", "age"]].fillna(1)
    y = np.where(np.arange(200) < 10, np.arange(200) % 2, marker)
    table, expected = wrap(numbers.assign(kind=y)), gbssl.propagate(numbers.to_numpy(), y)
    result = gbssl.propagate(table, table["kind"])
    assert (result.graph.encoder, list(result.graph.left_out)) == (None, ["kind"])
    np.testing.assert_array_equal(result.proba, expected.proba)
    np.testing.assert_array_equal(
        result.predict_proba(wrap(numbers[["age", "grams"]] + 1)),
        expected.predict_proba(numbers.to_numpy() + 1),
    )
    with pytest.raises(ValueError, match="no column 'age'"):
        result.predict(wrap(numbers.rename(columns={"age": "height"})))


def test_columns_that_give_the_labels_away():
    frame, truth = pets()
    y = pd.Series(truth, name="species").where(np.arange(200) < 30)
    frame = frame.assign(kind=truth, code=pd.factorize(y)[0], by=np.where(y.isna(), "", "Ann"))
    with pytest.warns(UserWarning, match="is left out") as caught:
        left_out = gbssl.propagate(frame, y).graph.left_out
    assert list(left_out) == ["id", "kind", "code", "by"]
    assert len(caught) == 3
    with pytest.raises(ValueError, match="built with the labels, column 'kind'"):
        gbssl.propagate(gbssl.knn_graph(frame), frame["kind"])


def test_a_flag_that_agrees_with_two_labels_is_still_used():
    frame = pets()[0].drop(columns="kind").assign(barks=np.arange(200) % 2)
    assert "barks" not in gbssl.propagate(frame, [0, 1] + [-1] * 198).graph.left_out


def test_a_configured_encoder_is_copied_and_a_fitted_one_is_used():
    frame, _ = pets()
    encoder = gbssl.Encoder(ignore=["food", "kind"])
    assert "food" in gbssl.knn_graph(frame, encoder=encoder).left_out
    assert not encoder.is_fitted
    graph = gbssl.knn_graph(frame, encoder=encoder.fit(pets(1)[0]))
    np.testing.assert_array_equal(graph.space.features.values, encoder.transform(frame))
    with pytest.raises(ValueError, match="encoder= does not apply"):
        gbssl.propagate(graph, frame["kind"], encoder=encoder)


@pytest.mark.parametrize("text", [(), "food"])
def test_rows_from_another_fit_are_refused(text):
    (old, _), (new, _) = pets(), pets(1)
    features = gbssl.encode(old, ignore="kind", text=text)
    result = pickle.loads(pickle.dumps(gbssl.propagate(features[:150], old["kind"][:150])))
    for rows in features[150:], gbssl.encode(old, ignore="kind", text=text)[150:] * 1:
        assert result.predict(rows).tolist() == ["cat", "dog"] * 25
    others = gbssl.encode(new, ignore="kind", text=text)
    for rows in others, others[:5].copy(), pickle.loads(pickle.dumps(others)), new:
        with pytest.raises(ValueError, match="Pass the raw rows"):
            result.predict(rows)


def test_encoding_first_changes_nothing():
    frame, _ = pets()
    np.testing.assert_array_equal(
        gbssl.propagate(gbssl.encode(frame, ignore="kind"), frame["kind"]).proba,
        gbssl.propagate(frame, frame["kind"]).proba,
    )


@pytest.mark.parametrize("text", [(), "food"])
def test_a_saved_graph_gives_the_same_labels_and_takes_raw_rows(tmp_path, text):
    (frame, _), (new, _) = pets(), pets(1)
    graph = gbssl.knn_graph(frame, encoder=gbssl.Encoder(ignore="kind", text=text))
    graph.save(tmp_path / "graph.npz", features=True)
    loaded = gbssl.Graph.load(tmp_path / "graph.npz")
    result, expected = (gbssl.propagate(each, frame["kind"]) for each in (loaded, graph))
    np.testing.assert_array_equal(result.proba, expected.proba)
    for rows in new, graph.encoder.transform(new):
        np.testing.assert_array_equal(result.predict_proba(rows), expected.predict_proba(new))
    assert loaded.left_out == graph.left_out
    assert len(loaded.extend(new)) == 400


def test_rows_with_no_values_are_marked():
    frame, _ = pets()
    frame.loc[50, ["grams", "age", "food"]] = None
    graph = gbssl.knn_graph(frame.drop(columns="kind"))
    new = {"grams": [None, None, 1.0], "age": ["", "NA", ""], "food": ["hay", "fish", None]}
    assert graph.space.check_new(new).blank.tolist() == [True, False, False]
    assert np.flatnonzero(graph.extend(new).space.features.blank).tolist() == [50, 200]


def test_the_fitted_state_is_plain_data_without_documents():
    frame, _ = pets()
    frame["note"] = [f"seen on day {row % 9} by vet secret{row}" for row in range(200)]
    frame["born"] = pd.date_range("2020-01-01", periods=200)

    def leaves(state):
        if dataclasses.is_dataclass(state):
            state = tuple(getattr(state, field.name) for field in dataclasses.fields(state))
        return [x for part in state for x in leaves(part)] if isinstance(state, tuple) else [state]

    found = leaves(gbssl.Encoder(text="note").fit(frame).layout_)
    assert set(map(type, found)) <= {str, int, float, bool, type(None), np.ndarray}
    assert not any("secret" in leaf for leaf in found if isinstance(leaf, str))


def test_half_precision_rows_on_a_sparse_model(backend):
    X = np.repeat(np.eye(2), 20, axis=0) + np.random.default_rng(0).random((40, 2)) / 9
    result = gbssl.propagate(sp.csr_array(X), [0] + [-1] * 38 + [1], backend=backend)
    assert result.predict(np.eye(2, dtype=np.float16)).tolist() == [0, 1]


def test_an_anndata_is_refused_unread():
    class AnnData:
        obs = obsm = None
        shape = 4, 2

        def __getitem__(self, row):
            raise AssertionError

    for run in gbssl.propagate, gbssl.estimators.GraphClassifier().fit:
        with pytest.raises(ValueError, match=r"X is an AnnData.*adata\.obsm"):
            run(AnnData(), [0, 1, -1, -1])
