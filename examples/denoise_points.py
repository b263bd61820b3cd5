"""Denoise a cloud of points by keeping its first singular triplet.

Experiment 1 of Wang and Zhu, "Research and Implementation of SVD in Machine Learning".
Usage: python examples/denoise_points.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import gbssl

points = np.array(
    [
        [-1.03, 0.74, -0.02, 0.51, -1.31, 0.99, 0.69, -0.12, -0.72, 1.11],
        [-2.23, 1.61, -0.02, 0.88, -2.39, 2.02, 1.62, -0.35, -1.67, 2.46],
    ]
)
print("Singular values:", gbssl.svd(points, 2).s.round(2))

signal = gbssl.svd(points, 1)
print(f"The first keeps {signal.energy:.2%} of the energy.")

figure = Figure()
axes = figure.subplots()
axes.scatter(*points, label="measured")
axes.plot(*signal.reconstruct(), "x-", color="tab:orange", linewidth=0.5, label="denoised")
axes.legend()
picture = Path(sys.argv[1] if sys.argv[1:] else ".", "denoise_points.png")
figure.savefig(picture)
print("Wrote", picture)
