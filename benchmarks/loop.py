"""How well novelty, suggest, suspects and predict work. `python -m benchmarks.loop`."""

import argparse
import warnings
from functools import cache

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import normalize

import gbssl
from benchmarks import accuracy_sets, everyday
from benchmarks.accuracy import calibration_error
from benchmarks.datasets import draw_labels

OUT_OF_SCOPE = "clinc150, out of scope"
GROUPS = {
    "embeddings": everyday.GROUPS["embeddings"],
    "business": everyday.GROUPS["business"],
    "suite": accuracy_sets.GROUPS["suite"],
}


def load(group, name):
    """The out-of-scope rows get the class -1."""
    if name == OUT_OF_SCOPE:
        names = everyday.texts("clinc150")[1]
        codes = np.searchsorted(np.unique(names[names != "oos"]), names)
        return everyday.embeddings("clinc150"), np.where(names == "oos", -1, codes)
    return accuracy_sets.load(name) if group == "suite" else everyday.load(group, name)


@cache
def prepared(group, name):
    X, truth = load(group, name)
    return X, gbssl.knn_graph(X), truth


def per_class(truth, count, seed):
    order, y = np.random.default_rng(seed).permutation(len(truth)), np.full(len(truth), -1)
    for code in np.unique(truth):
        y[order[truth[order] == code][:count]] = code
    return y


def accuracy(result, truth):
    return (result.labels == truth)[~result.given].mean()


def novelty(group, X, graph, truth, seed):
    """Area under the ROC curve | Novel rows above 0.9 | Known rows above 0.9"""
    is_novel, classes = truth < 0, truth.max() + 1
    if not is_novel.any():
        withheld = np.random.default_rng([seed, 1]).permutation(classes)[: round(classes / 5)]
        is_novel = np.isin(truth, withheld)
    result = gbssl.propagate(graph, np.where(is_novel, -1, per_class(truth, 5, seed)))
    hidden, is_sure = ~result.given, result.confidence > 0.9
    area = roc_auc_score(is_novel[hidden], result.novelty[hidden])
    return area, is_sure[is_novel].mean(), is_sure[hidden & ~is_novel].mean()


def calibration(group, X, graph, truth, seed):
    """Calibration error | Without flattening"""
    errors = []
    for y in list(everyday.draws(group, truth, seed + 1))[seed :: seed + 1]:
        result = gbssl.propagate(graph, y)
        share = result._default.flattening.share(result.novelty) * ~result.unreached
        plain = (result.confidence - share / len(result.classes)) / (1 - share)
        right = (result.labels == truth)[y < 0]
        errors.append([calibration_error(c[y < 0], right) for c in (result.confidence, plain)])
    return np.mean(errors, axis=0)


def suggest(group, X, graph, truth, seed):
    """Suggested | As many at random | Twice as many at random"""
    classes = truth.max() + 1
    first, rounds = (30, [35, 35]) if group == "business" else (classes, [classes] * 4)
    y = draw_labels(truth, first, seed)
    for count in rounds:
        picks = gbssl.propagate(graph, y).suggest(count)
        y[picks] = truth[picks]
    at_random = (draw_labels(truth, times * (y >= 0).sum(), seed) for times in (1, 2))
    return [accuracy(gbssl.propagate(graph, given), truth) for given in (y, *at_random)]


def suspects(group, X, graph, truth, seed):
    """Flips among the suspects | cleanlab"""
    classes, random = truth.max() + 1, np.random.default_rng([seed, 1])
    y = np.maximum(per_class(truth, 5, seed), draw_labels(truth, max(15 * classes, 300), seed))
    rows = np.flatnonzero(y >= 0)
    flipped = random.choice(rows, len(rows) // 10, replace=False)
    y[flipped] = (y[flipped] + random.integers(1, classes, len(flipped))) % classes
    if group == "business":
        features, model = gbssl.encode(X), RandomForestClassifier(random_state=0)
    else:
        features, model = normalize(X), LogisticRegression(C=30)
    proba = cross_val_predict(model, features[rows], y[rows], method="predict_proba")
    theirs = rows[np.argsort(get_label_quality_scores(y[rows], proba))[: len(flipped)]]
    ours = gbssl.propagate(graph, y).suspects(len(flipped))
    return [np.isin(found, flipped).mean() for found in (ours, theirs)]


def predict(group, X, graph, truth, seed):
    """As new rows | As part of the graph"""
    y = per_class(truth, 10, seed)
    new = (np.random.default_rng([seed, 1]).random(len(y)) < 0.1) & (y < 0)
    answers = (
        gbssl.propagate(X[~new], y[~new]).predict(X[new]),
        gbssl.propagate(graph, y).labels[new],
    )
    return [(labels == truth[new]).mean() for labels in answers]


# Each measure's docstring names its columns.
MEASURES = {
    "novelty": (novelty, ["embeddings", "suite"]),
    "calibration": (calibration, ["embeddings", "business"]),
    "suggest": (suggest, ["embeddings", "business"]),
    "suspects": (suspects, ["embeddings", "business"]),
    "predict": (predict, ["suite"]),
}


def report(measure, group, draws):
    def show(name, shares):
        print(f"| {name} |", " | ".join(f"{100 * share:.1f}" for share in shares), "|", flush=True)

    print(f"\n| {measure.__name__}: {group} | {measure.__doc__} |")
    print("|---" * (measure.__doc__.count("|") + 2) + "|")
    table = []
    for name in GROUPS[group] + [OUT_OF_SCOPE] * (measure is novelty and group == "embeddings"):
        data = prepared(group, name)
        table.append(np.mean([measure(group, *data, seed) for seed in range(draws)], axis=0))
        show(name, table[-1])
    show("Mean", np.mean(table, axis=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", default=list(MEASURES), help=", ".join(MEASURES))
    parser.add_argument("--group", choices=GROUPS)
    parser.add_argument("--draws", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.measures:
        measure, groups = MEASURES[name]
        for group in [arguments.group] if arguments.group else groups:
            report(measure, group, arguments.draws)


if __name__ == "__main__":
    main()
