"""`gbssl label` from guesses, class names, positives and edges."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.cli import test_commands
from tests.encoding.test_descriptions import TEXTS
from tests.encoding.test_descriptions import TRUTH as TOPICS

TRUTH, gbssl, pets = test_commands.TRUTH, test_commands.gbssl, test_commands.pets
pytestmark = pytest.mark.usefixtures("pets")
WRONG = [11, 24, 37, 50]


def with_guesses():
    frame = pd.read_csv("pets.csv")
    guesses = TRUTH.copy()
    guesses[WRONG] = TRUTH[np.add(WRONG, 1)]
    return frame.assign(guess=np.char.upper(guesses))


@pytest.mark.parametrize("labels", ["both", "one", "none", "no column"])
def test_guessed_classes(gbssl, labels):
    frame = with_guesses()
    frame["Kind"] = frame["Kind"].where(
        frame["Kind"].isin({"both": ["cat", "dog"], "one": ["dog"]}.get(labels, []))
    )
    frame.drop(columns=["Kind"] * (labels == "no column")).to_csv("in.csv", index=False)
    summary = gbssl("label in.csv -t Kind --predictions guess --next 0 -o out.csv")
    out = pd.read_csv("out.csv")
    assert out["Kind_predicted"].str.lower().tolist() == TRUTH.tolist()
    assert np.flatnonzero(out["Kind_review"] == "overruled").tolist() == WRONG
    assert "left out, the guesses: guess" in summary
    assert "Guesses overruled: 4, in rows 13, 26, 39, 52" in summary
    assert "refreshing" in gbssl("label out.csv -t Kind --predictions guess -o again.xlsx")


def test_probabilities_and_a_saved_model(gbssl):
    frame = with_guesses()
    dog = np.where(frame.pop("guess") == "DOG", 0.8, 0.3)
    frame.assign(Dog=dog, cat=1 - dog).drop(columns="Kind").to_parquet("in.parquet")
    gbssl("label in.parquet -t k --predictions dog --predictions cat -o out.parquet --save m.npz")
    gbssl("predict m.npz pets.csv -o new.csv")
    for out in pd.read_parquet("out.parquet"), pd.read_csv("new.csv"):
        assert out["k_predicted"].str.lower().tolist() == TRUTH.tolist()


@pytest.mark.parametrize(
    "options",
    [
        "--describe fruit,motor_cars,weather",
        "--describe weather=rain --describe fruit --describe motor_cars --describe Weather=hail",
        "--describe classes.csv",
    ],
)
def test_descriptions(gbssl, options):
    pd.DataFrame({"text": TEXTS}).to_csv("in.csv", index=False)
    Path("classes.csv").write_text("class,phrase\nweather,rain\nfruit,\nmotor_cars,a tyre\n")
    gbssl(f"label in.csv -t topic --text text {options} -o out.csv")
    out = pd.read_csv("out.csv")
    assert (out["topic_predicted"] == TOPICS).mean() > 0.95
    assert out["topic"].isna().all()


def test_one_class_gives_a_ranking(gbssl):
    frame = pd.read_csv("pets.csv")
    frame.assign(Kind=frame["Kind"].where(frame["Kind"] == "dog")).to_csv("in.csv", index=False)
    assert "Only 'dog' has labels" in gbssl("label in.csv -t Kind -o out.csv")
    out = pd.read_csv("out.csv")
    assert ((out["Kind_rank"] <= 40) == (TRUTH == "dog")).all()
    assert out.sort_values("Kind_rank")["Kind_similarity"].is_monotonic_decreasing
    gbssl("label out.csv -t Kind -o again.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), out)


@pytest.mark.parametrize(
    "edges",
    [
        "a,b\nb,c\nc,x\nx,y\ny,z\n",
        "u;v\na;b\nb;c\nc;x\nx;y\n y;z\n",
        "Weight,Target,Source\n5,a,b\n5,b,c\n1,c,x\n5,x,y\n5,y,z\n",
    ],
)
def test_edges_alone(gbssl, edges):
    Path("nodes.csv").write_text("name,side\nz,right\nc,\nx,\na,left\nb,\ny,\n")
    Path("edges.csv").write_text(edges)
    assert "5 edges" in gbssl("label nodes.csv -t side --edges edges.csv -o out.csv")
    out = pd.read_csv("out.csv", index_col="name").sort_index()
    assert out["side_predicted"].tolist() == ["left"] * 3 + ["right"] * 3


def test_edges_with_features_label_the_nodes_that_have_no_edge(gbssl):
    pd.read_csv("pets.csv").to_csv("nodes.csv", index=False)
    pd.DataFrame({"from": range(60), "to": range(2, 62)}).to_parquet("edges.parquet")
    summary = gbssl("label nodes.csv -t Kind --edges edges.parquet -o out.csv")
    assert pd.read_csv("out.csv")["Kind_predicted"].tolist() == TRUTH.tolist()
    assert "left out, the ids: id" in summary


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--edges edges.csv", 1, "edges.csv has the id '999', which no row has"),
        ("--edges edges.csv --id metres", 1, "Column 'metres' has the id"),
        ("--edges out.csv", 1, "is the input"),
        ("--edges edges.csv --neighbors 3", 2, "--neighbors does not apply"),
        ("--predictions grams --predictions Kind", 1, "'Kind' must hold probabilities, and row 2"),
        ("--predictions metres", 1, "a column of probabilities for each class"),
        ("--describe cat", 1, "two classes or more"),
        ("--describe cat,dog", 1, "--describe needs texts"),
    ],
)
def test_errors(gbssl, options, status, message):
    for name in "edges.csv", "out.csv":
        Path(name).write_text("source,target\n000,001\n001,999\n")
    assert message in gbssl(f"label pets.csv -t Kind -o out.csv {options}", status)
