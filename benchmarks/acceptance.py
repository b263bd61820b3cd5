"""What `accept` takes, and how often its promise breaks. `python -m benchmarks.acceptance`."""

import warnings

import numpy as np

import gbssl
from benchmarks.everyday import load
from benchmarks.loop import per_class

PRECISION, DRAWS, AUDITS = 0.9, 3, 100


def main():
    warnings.filterwarnings("ignore", "The audit of")
    X, truth = load("embeddings", "banking77")
    graph = gbssl.knn_graph(X)
    results = [gbssl.propagate(graph, per_class(truth, 5, seed)) for seed in range(DRAWS)]
    print("| Audited rows | Rows accepted | Audits that broke the promise |\n|---|---|---|")
    for size in 100, 300, 1000:
        taken, broken = [], []
        for result in results:
            for seed in range(AUDITS):
                rows = result.audit(size, seed=seed)
                mask = result.accept(rows, truth[rows], PRECISION) & ~result.given
                taken.append(mask.sum() / (~result.given).sum())
                broken.append((result.labels == truth)[mask].sum() < PRECISION * mask.sum())
        print(f"| {size:,} | {np.mean(taken):.0%} | {sum(broken)} of {len(broken)} |", flush=True)


if __name__ == "__main__":
    main()
