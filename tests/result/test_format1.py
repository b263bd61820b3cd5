"""Model files of format 1, and what they answered when they were written from `rows(name, 0)`.

They are never to be written again: a change that fails here would change users' saved models.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import gbssl

FOLDER = Path(__file__).parent / "format1"
NAMES = "table", "texts", "embedded", "cells", "tree", "buckets", "batches"
WORDS = np.array(
    [["card", "bank", "loan", "cash", "the"], ["rain", "snow", "wind", "cloud", "the"]]
)


def letters(texts):
    return np.array([[text.count(letter) for letter in "abcdnorw"] for text in texts], np.float32)


def rows(name, start, count=12):
    """Rows and their classes, from arithmetic alone."""
    i = np.arange(start, start + count)
    waves, truth = np.sin(np.outer(i, np.arange(1, 61) ** 0.5)).round(4), i % 2
    if name in ("texts", "embedded"):
        places = (2.49 * (waves[:, :5] + 1)).astype(int)
        return [" ".join(words) for words in WORDS[truth[:, None], places]], truth
    if name == "table":
        columns = {
            "size": waves[:, 0] ** 3 * 9,
            "age": np.where(i % 7 == 0, np.nan, 30 + 20 * waves[:, 1]),
            "price": [f"{value:.2f} EUR".replace(".", ",") for value in 50 + 9 * waves[:, 2]],
            "town": np.array(["Ely", "Ayr", "Rye"])[i % 3],
            "member": i % 5 < 2,
            "day": [f"{1 + row * 7 % 28}/{1 + row % 12}/2024" for row in i],
            "place": list(waves[:, 4:7]),
        }
        return pd.DataFrame(columns), np.where(abs(waves[:, 0]) > 0.7, "odd", "usual")
    if name == "buckets":
        columns = (i * 7 % 95 + 100 * truth)[:, None] + np.arange(4)
        parts = 2 + waves[:, :4].ravel(), columns.ravel(), np.arange(count + 1) * 4
        return sp.csr_array(parts, shape=(count, 200)), truth
    truth = i % 8 if name == "batches" else truth
    return waves[:, : 2 if name == "tree" else 9] + 0.9 * truth[:, None], truth


@pytest.mark.parametrize("name", NAMES)
def test_the_answers_have_not_changed(name, backend):
    embed, new = letters if name == "embedded" else None, rows(name, 1000)[0]
    model = gbssl.load(FOLDER / f"{name}.npz", embed=embed, backend=backend)
    expected = json.loads((FOLDER / "answers.json").read_text())[name]
    assert model.predict(new).tolist() == expected["labels"]
    assert_allclose(model.predict_proba(new), expected["proba"], atol=1e-4)
    assert_allclose(model.predict_novelty(new), expected["novelty"], atol=1e-4)
