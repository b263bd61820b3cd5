"""The same work on every available back end, with a table of agreement and time.

Run ``python -m benchmarks.compare``. Each back end gets float32 input, and is compared with NumPy
in float64. The exit status is 1 if one of them disagrees.
"""

import argparse
import re
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import scipy.sparse as sp

import gbssl
from benchmarks import synthetic
from benchmarks.datasets import draw_labels
from gbssl.backends import describe_backends
from gbssl.methods.auto import pipeline
from gbssl.methods.run import PRUNED
from gbssl.neighbors.bucket_search import BucketIndex

LEAST_SHARE, MOST_ERROR = 0.999, 1e-3


class Work(NamedTuple):
    X: Any
    run: Callable
    """From the input and a back end's name to (choices, values)."""
    reference: Callable | None = None
    """What to run on NumPy in float64, if not the same."""
    least_share: float = LEAST_SHARE
    most_error: float = MOST_ERROR


def clusters(rows, columns, classes=10):
    """float32 rows of touching classes that vary in few directions, and 10 labels a class."""
    rng = np.random.default_rng(0)
    truth = rng.integers(0, classes, rows)
    hidden = rng.normal(size=(classes, 24))[truth] + rng.normal(size=(rows, 24))
    X = (hidden @ (rng.normal(size=(24, columns)) / 5)).astype(np.float32)
    X += rng.standard_normal(X.shape, dtype=np.float32) / 4
    return X, draw_labels(truth, 10 * classes, seed=0)


def table(rows):
    """float32 rows whose class follows from thresholds on 2 columns of 20, which suits a forest."""
    X = np.random.default_rng(0).normal(size=(rows, 20)).astype(np.float32)
    return X, draw_labels((abs(X[:, :2]) > 0.7) @ [1, 2], 200, seed=0)


def documents(rows, words=2000, share=0.05):
    """float32 CSR rows whose words are all too rare for the search to treat them as dense.

    Two rows meet in 5 terms, so 20,000 rows, which a large GPU takes as one tile, give 2e9.
    """
    return sp.random_array(
        (rows, words), density=share, format="csr", dtype=np.float32, random_state=0
    )


def bandwidth(X):
    return float(np.median(gbssl.knn(X[:3000], backend="numpy")[1])) / 2


def timed(function, rounds=1):
    """The fastest of some rounds, and the last outcome."""
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        outcome = function()
        times.append(time.perf_counter() - started)
    return min(times), outcome


def agreement(outcome, reference):
    """The share of equal labels or neighbours, and the relative error of scores or values."""
    (choices, values), (right_choices, right_values) = outcome, reference
    error = np.linalg.norm(values - right_values) / np.linalg.norm(right_values)
    return float(np.mean(choices == right_choices)), float(error)


def require(has_happened, what):
    if not has_happened:
        raise RuntimeError(f"This case is meant to check {what}, which did not run.")


def default_workloads(rows):
    """The routes through the default method, and what is asked of its result."""
    (X, y), (cells, answers) = clusters(rows, 128), table(rows)
    crowded, names = clusters(rows, 128, classes=70)

    def fit(X, y, backend):
        """Novelty rests on ranks and faint scores, which magnify what the solvers leave open."""
        return gbssl.propagate(X, y, search="exact", tol=1e-7, backend=backend)

    def forest(X, backend):
        result = fit(X, answers, backend)
        require(result.report.models["forest"].weight, "the forest")
        return result.labels, result.proba

    def novelty(X, backend):
        novelty = fit(X, np.where(y == 0, -1, y), backend).novelty
        return novelty > 0.5, novelty

    def saved(X, backend):
        with tempfile.TemporaryDirectory() as folder:
            fit(X, y, backend).save(path := Path(folder) / "model")
            model, new = gbssl.load(path, backend=backend), X[::5] + 0.1
        return model.predict(new), np.c_[model.predict_proba(new), model.predict_novelty(new)]

    def many_classes(X, backend):
        with patch.object(pipeline, "SETTINGS", pipeline.SETTINGS._replace(dense_scores=0)):
            result = fit(X, names, backend)
        require(result.report.solver == PRUNED, "the shortlist of classes")
        return result.labels, result.confidence

    return {
        "Default, with a forest": Work(cells, forest),
        "Default, many classes": Work(crowded, many_classes),
        "Novelty": Work(X, novelty),
        "Saved model": Work(X, saved),
    }


def approximate_sparse_search(rows):
    """Back ends may miss different neighbours, so the share is the recall against exact search."""
    counts = synthetic.documents(max(rows, 4500), 40, topics=2)[0]  # fewer are searched exactly
    rarity = np.log(counts.shape[0] / (1 + (counts > 0).sum(axis=0)))
    X = sp.csr_array(counts.sqrt() * rarity, dtype=np.float32)
    exact = gbssl.knn(X, metric="cosine", search="exact")[1]

    def search(X, backend):
        with patch.object(BucketIndex, "join", autospec=True, side_effect=BucketIndex.join) as join:
            distances = gbssl.knn(X, metric="cosine", search="approximate", backend=backend)[1]
        require(join.called, "the search by buckets")
        return distances <= exact[:, -1:] + 1e-5, distances

    return Work(X, search, lambda *_: (True, exact), least_share=0.9, most_error=0.05)


def workloads(rows):
    X, y = clusters(rows, 128)
    sparse, sigma = sp.csr_array(np.where(X > 2, X, 0)), bandwidth(X)

    def search(X, backend):
        return gbssl.knn(X, search="exact", backend=backend)

    def labelling(**options):
        def label(X, backend):
            result = gbssl.propagate(X, y, search="exact", backend=backend, **options)
            return result.labels, result.scores

        return label

    def svd(X, backend):
        _, values, vectors = gbssl.svd(X, 20, backend=backend)
        return vectors.argmax(axis=1), values

    def pca(X, backend):
        model = gbssl.pca(X, 20, backend=backend)
        return model.components.argmax(axis=1), model.scores

    plain = {
        "Exact search": (X, search),
        "Exact search, sparse": (sparse[: rows // 4], search),
        "Exact search, text-like": (documents(2 * rows), search),
        "Default call": (X, labelling()),
        **{m: (X, labelling(method=m, sigma=sigma)) for m in ("lgc", "harmonic", "poisson")},
        "lnp": (X, labelling(method="lnp")),
        "svd, sparse": (sparse, svd),
        "pca": (X, pca),
    }
    return {
        **{name: Work(*parts) for name, parts in plain.items()},
        **default_workloads(rows),
        "Approximate search, sparse": approximate_sparse_search(rows),
    }


def main(rows, rounds=2, only=""):
    statuses = describe_backends()
    print(*(f"{name}: {status}" for name, status in statuses.items()), sep="\n")
    print("\n| Work | Back end | Seconds | Same choices | Error of values |\n|---|---|---|---|---|")
    agrees = True
    for title, work in workloads(rows).items():
        if not re.search(only, title):
            continue
        reference = (work.reference or work.run)(work.X.astype(np.float64), "numpy")
        for name in (name for name, status in statuses.items() if status.startswith("available")):
            seconds, outcome = timed(partial(work.run, work.X, name), rounds)
            share, error = agreement(outcome, reference)
            is_close = share >= work.least_share and error <= work.most_error
            agrees &= is_close
            remark = "" if is_close else " DISAGREES"
            print(f"| {title} | {name} | {seconds:.3g} | {share:.2%} | {error:.0e}{remark} |")
    return int(not agrees)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=2, help="the fastest is shown")
    parser.add_argument("--only", default="", help="a pattern for the titles of the work to run")
    parser.add_argument("--rehearse", action="store_true", help="with the stand-in as CuPy")
    arguments = parser.parse_args()
    place = nullcontext
    if arguments.rehearse:
        from tests.device import installed as place
    with place():
        sys.exit(main(arguments.rows, arguments.rounds, arguments.only))
