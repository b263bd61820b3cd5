"""Draw words and book titles in one space, where words of like use lie together.

Experiment 2 of Wang and Zhu, "Research and Implementation of SVD in Machine Learning".
Usage: python examples/word_map.py [FOLDER]
"""

import sys
from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure

import gbssl

titles = [  # the index words of each
    "guide investing market stock",
    "dummies investing",
    "book investing market stock",
    "book investing value",
    "investing value",
    "dads guide investing rich rich",
    "estate investing real",
    "dummies investing stock",
    "dads estate investing real rich",
]
index = gbssl.lsi(titles, 3, weighting="counts")
print("Singular values:", index.singular_values.round(2))
print("Most like 'stock':", index.similar_words("stock", 1)[0][0])
print("Groups:", index.synonyms(4))

figure = Figure(figsize=(7, 7))
axes = figure.subplots()
numbers = [f"T{number}" for number in range(1, len(titles) + 1)]
# The first dimension mostly measures length and frequency, so the map shows the next two.
layers = [("words", index.words, index.word_vectors, 4), ("titles", numbers, index.scores, -12)]
for kind, names, vectors, shift in layers:
    axes.scatter(*vectors[:, 1:].T, label=kind)
    places = defaultdict(list)
    for name, place in zip(names, vectors[:, 1:].round(2).tolist(), strict=True):
        places[tuple(place)].append(name)
    for place, together in places.items():
        axes.annotate(", ".join(together), place, xytext=(shift, shift), textcoords="offset points")
axes.set(xlabel="dimension 2", ylabel="dimension 3")
axes.margins(0.1)
axes.legend()
picture = Path(sys.argv[1] if sys.argv[1:] else ".", "word_map.png")
figure.savefig(picture)
print("Wrote", picture)
