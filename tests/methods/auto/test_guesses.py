"""Starting from another model's guesses."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp

import gbssl
from gbssl.methods.auto import pipeline

NAMES = np.array(["ant", "bee", "cricket"], dtype=object)


def clusters(n=450, classes=3, spread=1.0):
    """Rows, their classes, and guesses of which 30% are wrong."""
    rng = np.random.default_rng(0)
    truth = np.arange(n) % classes
    X = 4 * np.eye(classes, max(classes, 6))[truth]
    X += spread * rng.standard_normal(X.shape)
    wrong = (truth + rng.integers(1, classes, n)) % classes
    return X, truth, np.where(rng.random(n) < 0.3, wrong, truth)


def first(truth, count):
    return np.where(np.arange(len(truth)) < count, truth, -1)


def test_the_graph_mends_guesses_and_shows_which(backend):
    X, truth, guessed = clusters()
    result = gbssl.propagate(X, predictions=NAMES[guessed], backend=backend)
    assert (result.codes != truth).sum() < (guessed != truth).sum() / 5
    np.testing.assert_array_equal(result.overruled, result.codes != guessed)
    frame = result.to_frame()
    assert frame["guess"].tolist() == NAMES[guessed].tolist()
    assert frame["overruled"].equals(frame["guess"] != frame["label"])


@pytest.mark.parametrize("labelled", [[], [0], [0, 1, 3, 4], [r for r in range(45) if r % 3 < 2]])
def test_a_result_can_be_asked_everything_while_classes_lack_labels(labelled, backend):
    X, truth, guessed = clusters()
    y = {row: NAMES[truth[row]] for row in labelled} or None
    result = gbssl.propagate(X, y, predictions=NAMES[guessed], backend=backend)
    assert result.classes.tolist() == NAMES.tolist()
    assert (result.codes == truth)[truth == 2].mean() > 0.9
    assert np.flatnonzero(result.given).tolist() == labelled
    assert sorted(result.suspects(99).tolist()) == labelled
    assert len(set(result.suggest(5).tolist()) - set(labelled)) == 5
    assert (result.scores.argmax(axis=1) == truth).mean() > 0.9
    assert result.support.mean() == pytest.approx(1, abs=0.2)
    assert result.confidence.mean() > 0.7
    assert "guessed 'cricket'" in repr(result.explain(2))
    rows = result.audit(450)
    assert len(rows) == 450 - len(labelled)
    assert result.evaluate(rows, NAMES[truth[rows]]).accuracy > 0.9
    assert result.predict(4 * np.eye(3, 6)).tolist() == NAMES.tolist()


def test_every_form_of_the_same_guesses_gives_the_same_result():
    X, truth, guessed = clusters(150)
    guessed[::7] = -1
    y, table = np.append(NAMES, None)[first(truth, 6)], np.eye(4, 3)[guessed]
    frame = pd.DataFrame(np.where(guessed[:, None] < 0, np.nan, table), columns=NAMES)
    expected = gbssl.propagate(X, y, predictions=np.append(NAMES, None)[guessed])
    assert not expected.overruled[::7].any()
    mapping = {row: NAMES[code] for row, code in enumerate(guessed) if code >= 0}
    polars = pl.DataFrame(table, schema=NAMES.tolist())
    for form in (
        100 * table,
        table.tolist(),
        sp.csr_array(table),
        frame[NAMES[::-1]],
        polars,
        mapping,
    ):
        np.testing.assert_allclose(gbssl.propagate(X, y, predictions=form).proba, expected.proba)
    assert gbssl.propagate(X, predictions=table).classes.tolist() == [0, 1, 2]


def test_guesses_are_matched_by_id_and_label_a_node_without_edges():
    graph = gbssl.Graph.from_edges([("a", "b"), ("c", "d")], ids=list("abcde"))
    guesses = pd.DataFrame({"p": [0.1, 0.2, 0.9], "q": [0.9, 0.8, 0.1]}, index=list("eda"))
    assert gbssl.propagate(graph, predictions=guesses).labels.tolist() == list("ppqqq")


def test_a_few_rules_reach_the_whole_of_a_long_cluster():
    X = np.r_[np.linspace(0, 1, 200), np.linspace(2, 3, 200)][:, None]
    result = gbssl.propagate(X, predictions={0: "low", 399: "high"}, k=4)
    assert result.labels.tolist() == ["low"] * 200 + ["high"] * 200


@pytest.mark.parametrize("labels", [6, 60])
def test_useless_guesses_cost_little(labels):
    X, truth, _ = clusters(900, spread=1.3)
    y, useless = first(truth, labels), np.random.default_rng(1).integers(3, size=900)
    with_them = (gbssl.propagate(X, y, predictions=useless).labels == truth).mean()
    assert with_them > (gbssl.propagate(X, y).labels == truth).mean() - 0.01


@pytest.mark.parametrize("n", [600, 6000])
def test_good_guesses_lead_where_the_features_say_nothing(n):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=n)
    guessed = np.where(rng.random(n) < 0.1, rng.integers(3, size=n), truth)
    result = gbssl.propagate(rng.integers(12, size=(n, 4)), first(truth, 90), predictions=guessed)
    assert (result.labels == truth).mean() > 0.9


def test_guesses_that_were_fitted_to_the_labels_are_not_overrated():
    X, truth, guessed = clusters(900)
    guessed[:90] = truth[:90]
    result = gbssl.propagate(X, first(truth, 90), predictions=guessed)
    assert (result.labels == truth).mean() > 0.97


def test_a_guess_is_among_the_candidates_when_classes_are_very_many(monkeypatch, backend):
    few = pipeline.SETTINGS._replace(dense_scores=0, dense_classes=4, candidates=4)
    monkeypatch.setattr(pipeline, "SETTINGS", few)
    X, truth, guessed = clusters(600, classes=12, spread=0.7)
    assert (gbssl.propagate(X, predictions=guessed, backend=backend).labels == truth).mean() > 0.95


@pytest.mark.parametrize(
    ("predictions", "options", "message"),
    [
        ([[0.4, 0.6]] * 3 + [[-0.1, 1.1]], {}, "-0.1 in row 3, column 0"),
        ([[0.5, 0.5]] * 3 + [[np.nan, 1]], {}, "nan in row 3"),
        (np.ones((3, 2)), {}, "3 rows and X has 4"),
        (np.ones((4, 2, 2)), {}, r"shape is \(4, 2, 2\)"),
        (np.ones((4, 3)), {"y": ["a", "b", None, None]}, "3 columns and y has 2 classes"),
        ([0.1, 0.9, 0.2, 0.7], {}, "1 - p and p"),
        (np.ones((4, 2)), {}, "no guess"),
        ([None] * 4, {"y": [0, 1, -1, -1]}, "no guess"),
        (["a"] * 4, {}, "only one class"),
        (["a", "b"] * 2, {"y": [0, 1, -1, -1]}, "different types"),
        ([0, 1] * 2, {"method": "lgc"}, "predictions"),
    ],
)
def test_bad_guesses_are_refused(predictions, options, message):
    with pytest.raises(ValueError, match=message):
        gbssl.propagate(np.eye(4), predictions=predictions, **options)
