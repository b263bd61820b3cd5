"""Draw the README's picture: handwritten digits before and after gbssl labels them."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import gbssl

X, truth = load_digits(return_X_y=True)
y, rng = np.full(len(truth), -1), np.random.default_rng(0)
for digit in range(10):
    y[rng.choice(np.flatnonzero(truth == digit), 5, replace=False)] = digit
result = gbssl.propagate(X, y)

figure, (before, after) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
gbssl.plot.label_map(result, ax=after)
dots, rings = after.collections
before.scatter(*dots.get_offsets().T, dots.get_sizes(), color="0.82", linewidths=0)
before.scatter(*rings.get_offsets().T, rings.get_sizes(), rings.get_facecolors(), edgecolors="k")
before.set_axis_off()
before.set_title(f"{len(y):,} handwritten digits, {(y >= 0).sum()} labelled", loc="left")
accuracy = (result.labels == truth)[y < 0].mean()
after.set_title(f"gbssl.propagate(X, y): {accuracy:.0%} right; paler is less sure", loc="left")
gbssl.plot.save(figure, Path(__file__).parents[1] / "docs/images/digits.png", dpi=100)
