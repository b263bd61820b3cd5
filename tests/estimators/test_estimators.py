import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import decomposition
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.semi_supervised import LabelPropagation, LabelSpreading
from sklearn.utils.estimator_checks import parametrize_with_checks

import gbssl
from gbssl.estimators import PCA, GraphClassifier, TruncatedSVD


@pytest.fixture
def blobs():
    X, truth = make_blobs(240, centers=12 * np.eye(3, 5), random_state=0)
    return X, np.where(np.arange(240) % 4 == 0, truth, -1), truth


def expected_failures(estimator):
    is_classifier = isinstance(estimator, GraphClassifier)
    return {"check_classifiers_classes": "It uses -1 as a class."} if is_classifier else {}


@parametrize_with_checks(
    [GraphClassifier(), TruncatedSVD(), PCA()], expected_failed_checks=expected_failures
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("options", [{}, {"method": "lgc", "alpha": 0.9, "k": 5, "sigma": 2.0}])
def test_the_classifier_is_propagate(blobs, options):
    X, y, truth = blobs
    model, result = GraphClassifier(**options).fit(X, y), gbssl.propagate(X, y, **options)
    np.testing.assert_array_equal(model.transduction_, truth)
    np.testing.assert_array_equal(model.label_distributions_, result.proba)
    np.testing.assert_array_equal(model.predict_proba(X + 3), result.predict_proba(X + 3))


@pytest.mark.parametrize(
    ("theirs", "options"),
    [
        (LabelSpreading(gamma=0.5, alpha=0.2), {"method": "lgc", "alpha": 0.2}),
        (LabelPropagation(gamma=0.5), {"method": "harmonic"}),
    ],
)
def test_the_settings_that_match_scikit_learn(theirs, options):
    X = np.random.default_rng(0).normal(size=(60, 2))
    y = np.r_[X[:10, 0] > 0, [-1] * 50]
    ours = GraphClassifier(k=59, sigma=1.0, tol=1e-8, **options).fit(X, y)
    theirs.set_params(tol=1e-10, max_iter=10_000).fit(X, y)
    scores = ours.result_.scores
    shares = scores / scores.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(shares, theirs.label_distributions_, atol=1e-6)


def test_a_far_row_leans_to_its_nearest_rows(blobs):
    X, y, _ = blobs
    assert GraphClassifier().fit(X, y).predict(5000 * np.eye(3, 5)).tolist() == [0, 1, 2]


@pytest.mark.parametrize("wrap", [np.array, sp.csr_array, pd.DataFrame])
def test_a_fitted_model_does_not_follow_its_input(blobs, wrap):
    X, y, truth = blobs
    given, labels = wrap(X.copy()), y.copy()
    model = GraphClassifier().fit(given, labels)
    labels[:] = 0
    if sp.issparse(given):
        given.data[:] = 0
    else:
        given[:] = 0
    np.testing.assert_array_equal(model.predict(X), truth)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), truth)


def test_scores_ignore_unlabelled_rows(blobs):
    X, y, _ = blobs
    assert cross_val_score(GraphClassifier(), X, y, cv=3).tolist() == [1, 1, 1]
    model = GraphClassifier().fit(X, y)
    assert model.score(X[:3], [y[0], -1, 9], sample_weight=[3, 100, 1]) == 0.75
    with pytest.raises(ValueError, match="no labels to score"):
        model.score(X[:2], [-1, -1])


@pytest.mark.parametrize("marker", [-1, "-1", None, ""])
def test_text_labels(blobs, marker):
    X, y, truth = blobs
    model = GraphClassifier().fit(X, names := [["a", "b", "c", marker][code] for code in y])
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.predict(X).tolist() == ["abc"[code] for code in truth]
    assert model.score(X, names) == 1


def test_no_label_means_what_it_means_to_propagate(blobs):
    X, y, truth = blobs
    mostly_zero, unknown = np.r_[-1, 1, truth[2:] * 0], np.array(["a", "b", "c", "Unknown"])[y]
    for doubtful, marker, classes in (mostly_zero, -1, [0, 1]), (unknown, "Unknown", list("abc")):
        for run in GraphClassifier().fit, gbssl.propagate:
            with pytest.raises(ValueError, match="Pass unlabeled="):
                run(X, doubtful)
        assert GraphClassifier(unlabeled=marker).fit(X, doubtful).classes_.tolist() == classes
    languages = np.array(["eng", "nan", "yue", "?"])[y]
    model = GraphClassifier(unlabeled="?").fit(X, languages)
    assert model.classes_.tolist() == ["eng", "nan", "yue"]
    assert gbssl.propagate(X, languages, unlabeled="?").classes.tolist() == ["eng", "nan", "yue"]
    assert model.score(X, languages) == 1


@pytest.mark.parametrize(
    "options", [{"seed": None}, {"random_state": 3}, {"random_state": np.random.RandomState(0)}]
)
def test_the_habits_of_scikit_learn(blobs, options):
    X, y, truth = blobs
    np.testing.assert_array_equal(GraphClassifier(**options).fit_predict(X, y), truth)
    model = GraphClassifier(**options).fit(gbssl.knn_graph(X), y)
    np.testing.assert_array_equal(model.predict(X + 0.1), truth)


def test_raw_rows_by_themselves_and_in_a_pipeline(blobs):
    X, y, truth = blobs
    texts = [f"{['red car', 'ripe pear', 'old song'][c]} {row % 7}" for row, c in enumerate(truth)]
    frame = pd.DataFrame(X).assign(side=np.where(X[:, 0] > 6, "left", None), kind=y)
    for model in GraphClassifier(), make_pipeline(gbssl.Encoder(), GraphClassifier()):
        np.testing.assert_array_equal(model.fit(texts, y).predict(texts[:9]), truth[:9])
        model.fit(frame, frame["kind"])
        np.testing.assert_array_equal(model.predict(frame.drop(columns="kind")), truth)
        assert cross_val_score(model, frame.drop(columns="kind"), y, cv=2).tolist() == [1, 1]
    search = GridSearchCV(GraphClassifier(encoder=gbssl.Encoder()), {"encoder__ignore": [0, 1]})
    assert search.fit(frame, frame["kind"]).best_score_ == 1


def test_a_search_over_a_pipeline(blobs):
    X, y, truth = blobs
    grid = {"pca__n_components": [1, 3], "graphclassifier__k": [8, 12]}
    search = GridSearchCV(make_pipeline(PCA(), GraphClassifier()), grid, cv=2).fit(X, y)
    assert search.best_score_ == 1
    assert (search.predict(X) == truth).mean() > 0.95


@pytest.mark.parametrize("wrap", [np.array, sp.csr_array])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (PCA(3), decomposition.PCA(3)),
        (PCA(0.9, whiten=True), decomposition.PCA(0.9, whiten=True)),
        (TruncatedSVD(3), decomposition.TruncatedSVD(3, algorithm="arpack", random_state=0)),
    ],
)
def test_reducers_agree_with_scikit_learn(blobs, wrap, ours, theirs):
    X = blobs[0]
    scores = ours.fit_transform(wrap(X))
    np.testing.assert_allclose(scores, theirs.fit_transform(X), atol=1e-6)
    np.testing.assert_allclose(ours.transform(wrap(X + 1)), theirs.transform(X + 1), atol=1e-6)
    np.testing.assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores))
    np.testing.assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()
