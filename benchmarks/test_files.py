"""What the command costs beyond the call: reading, encoding, writing and the summary."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import gbssl
from benchmarks import synthetic
from benchmarks.datasets import draw_labels

ROWS, WIDTH, CLASSES = 100_000, 20, 10


@pytest.mark.parametrize(("suffix", "slowdown"), [(".csv", 3), (".xlsx", 5)])
def test_the_command_against_the_call(race, tmp_path, suffix, slowdown):
    X, truth = synthetic.manifold(ROWS, WIDTH, CLASSES, hidden=6)
    X, y = X.astype(np.float64).round(4), draw_labels(truth, 20, seed=0)
    frame = pd.DataFrame(X).add_prefix("x").assign(label=pd.Series(y, dtype="Int64").where(y >= 0))
    source, out = tmp_path / f"in{suffix}", tmp_path / f"out{suffix}"
    (frame.to_csv if suffix == ".csv" else frame.to_excel)(source, index=False)
    command = [sys.executable, "-m", "gbssl", "label", source, "-t", "label", "-o", out]
    race(
        f"gbssl label, {ROWS:,} x {WIDTH}, {suffix}",
        lambda: subprocess.run(command, check=True, capture_output=True),
        {"gbssl.propagate": lambda: gbssl.propagate(X, y)},
        target=round(1 / slowdown, 2),
    )
