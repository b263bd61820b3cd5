"""The recipe in the docs, on the 700 blood cells from 10x Genomics that scanpy bundles."""

import re
from pathlib import Path

import numpy as np
import pytest

import gbssl

pytestmark = pytest.mark.filterwarnings("ignore")  # scanpy and its dependencies warn on import


def test_the_recipe(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    adata = pytest.importorskip("scanpy").datasets.pbmc68k_reduced()
    truth = adata.obs["bulk_labels"]
    is_given = truth.groupby(truth, observed=True).cumcount() < 5
    adata.obs["cell_type"] = truth.where(is_given)
    page = (Path(__file__).parents[2] / "docs" / "ecosystem.md").read_text(encoding="utf-8")
    recipe = re.search(r"## scanpy.*?```py\n(.*?)```", page, re.DOTALL)[1]
    exec(recipe, {"gbssl": gbssl, "adata": adata})
    is_right = (adata.obs["predicted"].astype(str) == truth.astype(str))[~is_given]
    confidence = adata.obs["confidence"][~is_given]
    assert is_right.mean() > 0.6  # the commonest of the ten types is 36%
    assert np.mean(confidence[is_right]) > np.mean(confidence[~is_right])
