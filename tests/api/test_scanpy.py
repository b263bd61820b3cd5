"""The recipe in the docs, on the 700 blood cells from 10x Genomics that scanpy bundles."""

import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import gbssl

pytestmark = pytest.mark.filterwarnings("ignore")  # scanpy and its dependencies warn on import


def annotated(monkeypatch, withheld=None):
    """The cells' table after the recipe, from five labels of each type but one."""
    monkeypatch.setenv("MPLBACKEND", "agg")
    adata = pytest.importorskip("scanpy").datasets.pbmc68k_reduced()
    truth = adata.obs["bulk_labels"]
    is_given = (truth.groupby(truth, observed=True).cumcount() < 5) & (truth != withheld)
    adata.obs["cell_type"] = truth.where(is_given)
    page = (Path(__file__).parents[2] / "docs" / "ecosystem.md").read_text(encoding="utf-8")
    recipe = re.search(r"## scanpy.*?```py\n(.*?)```", page, re.DOTALL)[1]
    exec(recipe, {"gbssl": gbssl, "adata": adata})
    return adata.obs[~is_given]


def test_the_recipe(monkeypatch):
    cells = annotated(monkeypatch)
    is_right = cells["predicted"].astype(str) == cells["bulk_labels"].astype(str)
    confidence = cells["confidence"]
    assert is_right.mean() > 0.6  # the commonest of the ten types is 36%
    assert np.mean(confidence[is_right]) > np.mean(confidence[~is_right])


def test_a_cell_type_without_labels_is_novel(monkeypatch):
    cells = annotated(monkeypatch, withheld="CD19+ B")
    assert roc_auc_score(cells["bulk_labels"] == "CD19+ B", cells["novelty"]) > 0.9
