"""The guide to single cells, on the 700 blood cells from 10x Genomics that scanpy bundles."""

from pathlib import Path

import pytest
from sklearn.metrics import roc_auc_score

from tests.pages import BLOCK

pytestmark = pytest.mark.filterwarnings("ignore")  # scanpy and its dependencies warn on import


@pytest.fixture
def annotated(tmp_path, monkeypatch):
    """Gives the unlabelled cells after the guide's code, with five labels of each type but one."""
    pytest.importorskip("scanpy")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    page = (Path(__file__).parents[2] / "docs/guides/cells.md").read_text(encoding="utf-8")
    code = "".join(body for kind, body in BLOCK.findall(page) if kind == "python")

    def run(withheld=None):
        exec(code.replace('"CD19+ B"', repr(withheld)), names := {})
        return names["adata"].obs[~names["is_known"]]

    return run


def test_the_recipe(annotated):
    cells = annotated()
    is_right = cells["predicted"].astype(str) == cells["bulk_labels"].astype(str)
    confidence = cells["confidence"]
    assert is_right.mean() > 0.6  # the commonest of the ten types is 36%
    assert confidence[is_right].mean() > confidence[~is_right].mean()


def test_a_cell_type_without_labels_is_novel(annotated):
    cells = annotated(withheld="CD19+ B")
    assert roc_auc_score(cells["bulk_labels"] == "CD19+ B", cells["novelty"]) > 0.9
