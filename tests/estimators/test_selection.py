import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

from gbssl.estimators import GraphClassifier, LabelledKFold, labelled_scorer
from tests.reference import rng

TRUTH = np.arange(300) % 3
X = rng().normal(size=(300, 3)) + 2.5 * np.eye(3)[TRUTH]
IS_GIVEN = np.arange(300) % 5 == 0
Y = np.where(IS_GIVEN, TRUTH, -1)


def test_folds_share_out_the_labels_and_always_fit_on_the_rest():
    folds = list(LabelledKFold(4).split(X, Y))
    assert sorted(np.concatenate([test for _, test in folds])) == list(np.flatnonzero(IS_GIVEN))
    for train, test in folds:
        assert sorted([*train, *test]) == list(range(300))
        assert np.bincount(Y[test]).tolist() == [5, 5, 5]


def test_the_scorer_skips_rows_without_a_label():
    expected = []
    for train, test in KFold(3).split(X):
        test = test[IS_GIVEN[test]]
        guesses = GraphClassifier().fit(X[train], Y[train]).predict(X[test])
        expected.append(f1_score(TRUTH[test], guesses, average="macro"))
    scoring = labelled_scorer("f1_macro")
    found = cross_val_score(GraphClassifier(), X, Y, scoring=scoring, cv=KFold(3))
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("metric", ["f1_macro", "roc_auc_ovr"])
@pytest.mark.parametrize(
    "y",
    [
        pd.Series(TRUTH, dtype="Int64").where(IS_GIVEN),
        np.where(IS_GIVEN, np.array(list("abc"))[TRUTH], None),
        np.where(IS_GIVEN, TRUTH, np.nan),
    ],
)
def test_a_search_with_any_marker(y, metric):
    options = {"scoring": labelled_scorer(metric), "cv": LabelledKFold(2), "refit": False}
    search = GridSearchCV(GraphClassifier(), {"k": [10]}, **options).fit(pd.DataFrame(X), y)
    assert search.best_score_ > 0.8
