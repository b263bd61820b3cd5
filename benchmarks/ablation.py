"""What each stage and model of the default adds: the change in accuracy when it is switched off.

python -m benchmarks.ablation [STAGE ...]
"""

import sys
import warnings
from unittest import mock

import numpy as np

import gbssl
from benchmarks import accuracy_sets, datasets, everyday
from benchmarks.accuracy import measure_everyday
from gbssl.methods.auto import pipeline
from gbssl.methods.auto.settings import SETTINGS

SETS = {
    "business": ["credit", "hpc", "diamonds", "rodents"],
    "texts": ["atis", "reuters_r8"],
    "embeddings": ["atis", "reuters_r8", "cifar10"],
    "suite": ["isolet", "satimage", "coil20", "usps_skewed", "20newsgroups"],
}
MOST_ROWS = 4000
WITHOUT = {
    **{
        name: {name: getattr(SETTINGS, name)._replace(weight=0)}
        for name in ("ridge", "forest", "discriminant", "smoothing")
    },
    "later refinements": {"refinements": 1, "most_refinements": 1},
    "held-out labels": {"folds": 0},
    "weights for plain data": {"plain_log_odds": (-np.inf, -np.inf)},
    "matching the shares": {"firmness": 0},
    "shares from all rows": {"em_steps": 0},
    "sharpening": {"sharpening": 1},
}


def problems(group: str) -> list[tuple[gbssl.Graph, np.ndarray, list[np.ndarray]]]:
    found = []
    for name in SETS[group]:
        X, y = accuracy_sets.load(name) if group == "suite" else everyday.load(group, name)
        rows = np.flatnonzero(datasets.draw_labels(y, MOST_ROWS, seed=0) >= 0)
        X = (
            [X[row] for row in rows]
            if group == "texts"
            else X.take(rows, axis=0)
            if group == "business"
            else X[rows]
        )
        found.append((gbssl.knn_graph(X), y[rows], list(everyday.draws(group, y[rows], count=2))))
    return found


def main() -> None:
    groups = [problems(group) for group in SETS]

    def measure(**changes: object) -> np.ndarray:
        """The mean accuracy in each group, and then the mean calibration error."""
        with mock.patch.object(pipeline, "SETTINGS", SETTINGS._replace(**changes)):
            found = [np.mean([measure_everyday(*p) for p in ps], axis=(0, 2, 3)) for ps in groups]
        return np.r_[np.transpose(found)[0], np.mean(found, axis=0)[1]]

    print(f"| Without | {' | '.join(SETS)} | ECE |\n|{'---|' * (len(SETS) + 2)}")
    whole = measure()
    print("| (nothing) |", *(f"{figure:.1f} |" for figure in whole), flush=True)
    for stage in sys.argv[1:] or WITHOUT:
        changes = measure(**WITHOUT[stage]) - whole
        print(f"| {stage} |", *(f"{change:+.1f} |" for change in changes), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
