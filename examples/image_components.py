"""Rebuild a photograph, one of Matplotlib's samples, from its first 10 components.

Usage: python examples/image_components.py [FOLDER]
"""

import sys
from pathlib import Path

from matplotlib.cbook import get_sample_data
from matplotlib.figure import Figure
from matplotlib.image import imread

import gbssl

image = imread(get_sample_data("grace_hopper.jpg", asfileobj=False)).mean(axis=2)
factors = gbssl.svd(image, 10)
stored = sum(factor.size for factor in factors) / image.size
print(f"10 components keep {factors.energy:.1%} of the energy in {stored:.1%} of the numbers.")

figure = Figure(figsize=(8, 5), layout="tight")
panels = {"original": image, "10 components": factors.reconstruct()}
for axes, (title, pixels) in zip(figure.subplots(1, 2), panels.items(), strict=True):
    axes.imshow(pixels, cmap="gray", vmin=0, vmax=255)
    axes.set(title=title, xticks=[], yticks=[])
picture = Path(sys.argv[1] if sys.argv[1:] else ".", "image_components.png")
figure.savefig(picture)
print("Wrote", picture)
