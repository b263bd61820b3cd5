"""`gbssl label --save` and `gbssl predict`."""

import datetime as dt
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gbssl import load, propagate
from tests.cli import test_commands

TRUTH, gbssl, pets = test_commands.TRUTH, test_commands.gbssl, test_commands.pets
pytestmark = pytest.mark.usefixtures("pets")
NEW = pd.DataFrame({"Metres": [0.615, 0.295, 0.305], "note": "x", "grams": [13000.5, 4100, 3900]})
ADDED = ["Kind_predicted", "Kind_confidence", "Kind_novelty"]
SAVE = "label pets.csv -t Kind -o out.csv --save model.npz"


@pytest.mark.parametrize(
    ("suffix", "form", "options"),
    [
        ("csv", "csv", {}),
        ("csv", "csv", {"sep": ";", "decimal": ","}),
        ("tsv", "csv", {"sep": "\t"}),
        ("parquet", "parquet", {}),
        ("xlsx", "excel", {}),
    ],
)
@pytest.mark.parametrize("rows", [1, 3])
def test_new_rows_in_any_format_get_the_models_answers(gbssl, suffix, form, options, rows):
    gbssl(SAVE)
    getattr(NEW[:rows], f"to_{form}")(f"new.{suffix}", index=False, **options)
    assert ", ".join(ADDED) in gbssl(f"predict model.npz new.{suffix} -o labelled.{suffix}")
    out, model = getattr(pd, f"read_{form}")(f"labelled.{suffix}", **options), load("model.npz")
    assert list(out) == [*NEW, *ADDED]
    assert out.Kind_predicted.tolist() == ["dog", "cat", "cat"][:rows]
    expected = model.predict_proba(NEW).max(axis=1), model.predict_novelty(NEW)
    np.testing.assert_allclose(out[ADDED[1:]], np.transpose(expected)[:rows], atol=1e-4)


@pytest.mark.parametrize(
    "classes",
    [["Zoë", "apple"], [-1, 7], [False, True], [dt.date(2020, 1, 1), dt.date(2021, 1, 1)]],
)
def test_classes_keep_their_spelling_and_type(gbssl, pets, classes):
    labels = pd.Series([classes[row % 2] if row < 10 else None for row in range(80)], dtype=object)
    pets.assign(Kind=labels).to_parquet("old.parquet")
    gbssl("label old.parquet -t kind -o out.parquet --save model.npz --unlabeled none")
    gbssl("predict model.npz out.parquet -o again.parquet")
    out = pd.read_parquet("again.parquet")
    assert out.Kind_predicted_2.tolist() == classes * 40
    assert out.Kind_predicted_2.dtype == out.Kind_predicted.dtype
    np.testing.assert_allclose(out.Kind_confidence_2, out.Kind_confidence, atol=2e-4)


def test_a_new_file_may_have_the_other_decimal_mark(gbssl, pets):
    pets = pets.assign(metres=pets.metres + 1.001).drop(columns="grams")
    pets.to_csv("old.csv", index=False, sep=";", decimal=",", float_format="%.3f")
    gbssl("label old.csv -t Kind -o out.csv --save model.npz --decimal ,")
    Path("new.csv").write_text("id,metres\na,1.305\nb,1.595\n")
    gbssl("predict model.npz new.csv -o labelled.csv")
    assert pd.read_csv("labelled.csv").Kind_predicted.tolist() == ["cat", "dog"]


def test_a_row_with_nothing_to_go_on_gets_no_label(gbssl):
    gbssl(SAVE)
    Path("new.csv").write_text("id,grams,metres\na,4000,0.3\nb,,\n")
    assert "No prediction for 1 row" in gbssl("predict model.npz new.csv -o labelled.csv")
    assert Path("labelled.csv").read_text().splitlines()[2] == "b,,,,,1"


def test_models_of_arrays_and_of_numbers(gbssl, pets):
    numbers = pets[["grams", "metres"]]
    np.save("X.npy", numbers.to_numpy())
    gbssl(f"{SAVE} --embeddings X.npy")
    propagate(numbers, pets.Kind).save("frame.npz", target="Kind")
    for given in "model.npz X.npy", "model.npz pets.csv --embeddings X.npy", "frame.npz pets.csv":
        gbssl(f"predict {given} -o labelled.csv")
        assert pd.read_csv("labelled.csv").Kind_predicted.tolist() == TRUTH.tolist()
    assert "--embeddings" in gbssl("predict model.npz pets.csv -o labelled.csv", 1)


def test_columns_without_names_cannot_shift(gbssl, pets):
    pets[["Kind", "grams", "metres"]].to_csv("old.csv", index=False, header=False)
    pets[["grams", "metres"]].to_csv("new.csv", index=False, header=False)
    gbssl("label old.csv -t 1 --no-header -o out.csv --save model.npz")
    gbssl("predict model.npz old.csv --no-header -o labelled.csv")
    assert "same 3 columns" in gbssl("predict model.npz new.csv --no-header -o labelled.csv", 1)


def test_faults_are_named_and_nothing_is_overwritten(gbssl):
    gbssl(SAVE)
    NEW.drop(columns="grams").to_csv("new.csv", index=False)
    before = {file: file.read_bytes() for file in Path().iterdir()}
    for line, message in [
        ("predict model.npz new.csv -o other.csv", "no column 'grams'"),
        ("predict model.npz new.csv -o new.csv", "is the input"),
        ("predict pets.csv new.csv -o other.csv", "not a gbssl model"),
        ("predict model.npz pets.csv -o other.csv --embed some/model", "without a pretrained"),
        ("label pets.csv -t Kind -o other.csv --save pets.csv", "is the input"),
        ("label pets.csv -t Kind -o other.csv --save other.csv", "its own name"),
        ("label pets.csv -t Kind -o other.csv --save absent/model.npz", "does not exist"),
    ]:
        assert message in gbssl(line, 1)
    assert {file: file.read_bytes() for file in Path().iterdir()} == before
