"""The same work on every available back end, with a table of agreement and time.

Run ``python -m benchmarks.compare``. Each back end gets float32 input, and is compared with NumPy
in float64. The exit status is 1 if one of them disagrees.
"""

import argparse
import sys
import time

import numpy as np
import scipy.sparse as sp

import gbssl
from benchmarks.datasets import draw_labels
from gbssl.backends import describe_backends

LEAST_SHARE, MOST_ERROR = 0.999, 1e-3


def clusters(rows, columns):
    """float32 rows of ten touching classes that vary in few directions, and 100 labels."""
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 10, rows)
    hidden = rng.normal(size=(10, 24))[truth] + rng.normal(size=(rows, 24))
    X = (hidden @ (rng.normal(size=(24, columns)) / 5)).astype(np.float32)
    X += rng.standard_normal(X.shape, dtype=np.float32) / 4
    return X, draw_labels(truth, 100, seed=0)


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


def workloads(rows):
    """For each piece of work, its input, and a function that gives (choices, values)."""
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

    return {
        "Exact search": (X, search),
        "Exact search, sparse": (sparse[: rows // 4], search),
        "Exact search, text-like": (documents(2 * rows), search),
        "Default call": (X, labelling()),
        **{m: (X, labelling(method=m, sigma=sigma)) for m in ("lgc", "harmonic", "poisson")},
        "lnp": (X, labelling(method="lnp")),
        "svd, sparse": (sparse, svd),
        "pca": (X, pca),
    }


def main(rows):
    statuses = describe_backends()
    print(*(f"{name}: {status}" for name, status in statuses.items()), sep="\n")
    print("\n| Work | Back end | Seconds | Same choices | Error of values |\n|---|---|---|---|---|")
    agrees = True
    for work, (X, function) in workloads(rows).items():
        reference = function(X.astype(np.float64), "numpy")
        for name in (name for name, status in statuses.items() if status.startswith("available")):
            seconds, outcome = timed(lambda X=X, run=function, name=name: run(X, name), rounds=2)
            share, error = agreement(outcome, reference)
            is_close = share >= LEAST_SHARE and error <= MOST_ERROR
            agrees &= is_close
            remark = "" if is_close else " DISAGREES"
            print(f"| {work} | {name} | {seconds:.3g} | {share:.2%} | {error:.0e}{remark} |")
    return int(not agrees)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    sys.exit(main(parser.parse_args().rows))
