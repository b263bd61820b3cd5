import json
import lzma
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from gbssl import propagate
from gbssl.cli import run
from gbssl.cli.files.delimited import writing

TRUTH = np.array(["cat", "dog"] * 40)


@pytest.fixture
def pets(tmp_path, monkeypatch):
    """Two clear groups in pets.csv, with ten labels, in the current folder."""
    monkeypatch.chdir(tmp_path)
    rng, is_dog = np.random.default_rng(0), TRUTH == "dog"
    frame = pd.DataFrame(
        {
            "id": [f"{row:03d}" for row in range(80)],
            "grams": (rng.normal(4000, 500, 80) + 9000 * is_dog).round(1),
            "metres": (rng.normal(0.3, 0.02, 80) + 0.3 * is_dog).round(2),
            "Kind": np.where(np.arange(80) < 10, TRUTH, ""),
        }
    )
    frame.to_csv("pets.csv", index=False)
    return frame


@pytest.fixture
def gbssl(capsys):
    def command(line, status=0):
        assert run(line.split()) == status, capsys.readouterr()
        out, err = capsys.readouterr()
        assert len(err.splitlines()) == (status != 0), err
        return err if status else out

    return command


def test_label(pets, gbssl):
    summary = gbssl("label pets.csv --target kind --out out.csv")
    out = pd.read_csv("out.csv", dtype={"id": str}, keep_default_na=False)
    pd.testing.assert_frame_equal(out[pets.columns], pets)
    assert out.Kind_predicted.tolist() == TRUTH.tolist()
    assert out.Kind_confidence.between(0.5, 1).all()
    for part in (
        r"as they are: grams, metres",
        r"looks like an id: id",
        r"cat +5 +40",
        r"only if .* at random\n +accuracy 100.0% .* 10 rows\)\n +always naming 'cat' gets 50.0%",
        r"dog +100% +100% +5\n +each model alone: diffusion 100%",
        r"Unreached: none",
        r"Suspect labels: none",
    ):
        assert re.search(part, summary)
    suggested = re.search("Label next: rows (.*)", summary)[1].split(", ")
    assert all(12 <= int(row) <= 81 for row in suggested)


def test_a_european_export_gives_the_clean_result(pets, gbssl, tmp_path):
    body = pets.assign(grams=pets.grams.map("{:,.1f}".format).str.translate({44: ".", 46: ","}))
    lines = body.to_csv(sep=";", decimal=",", index=False).splitlines()
    text = "\r\n".join(["\ufeffPets, 2024;;;", "", *lines[:5], ";;;", "", *lines[5:], ""])
    (tmp_path / "messy.csv").write_bytes(text.encode())
    gbssl("label pets.csv -t Kind -o clean.csv")
    assert "The header is row 3" in gbssl("label messy.csv -t Kind -o out.csv")
    out = pd.read_csv("out.csv", sep=";", decimal=",", skiprows=2).dropna(how="all")
    assert out.iloc[:, 4:].reset_index(drop=True).equals(pd.read_csv("clean.csv").iloc[:, 4:])


def test_a_wrong_label_is_a_suspect_by_its_spreadsheet_row(pets, gbssl):
    pets.loc[:29, "Kind"] = TRUTH[:30]
    pets.loc[20, "Kind"] = "dog"
    pets.to_excel("pets.xlsx", index=False, startrow=3)
    assert "worst first: row 25 ('dog')" in gbssl("label pets.xlsx -t Kind -o out.xlsx")


def test_random_labels_get_a_low_estimate_despite_columns_that_leak(pets, capsys):
    kinds = np.r_[np.random.default_rng(1).choice(list("abcd"), 60), [""] * 20]
    pets.assign(Kind=kinds, code=kinds, kind_predicted=np.resize(kinds[:60], 80)).to_csv("in.csv")
    assert run(["label", "in.csv", "-t", "Kind", "-o", "out.csv"]) == 0
    summary, warning = capsys.readouterr()
    assert warning.startswith("Warning: Held-out labels do no better than chance")
    assert float(re.search(r"accuracy ([\d.]+)%", summary)[1]) < 50
    assert "left out, the labels: Kind, code" in summary


def test_noise_columns_do_not_spoil_the_estimate(pets, gbssl):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 25))).add_prefix("n")
    frame = noise.assign(Kind=np.where(noise.n0 > 0, "a", "b"))
    frame.to_csv("in.csv", index=False)
    assert float(re.search(r"accuracy ([\d.]+)%", gbssl("label in.csv -t Kind -o out.csv"))[1]) > 90


def test_a_second_run_refreshes_and_ignores_the_first_ones_columns(pets, gbssl):
    gbssl("label pets.csv -t Kind -o one.csv")
    assert "earlier run: Kind_predicted" in gbssl("label one.csv -t Kind -o two.csv")
    pd.testing.assert_frame_equal(pd.read_csv("two.csv"), pd.read_csv("one.csv"))


def test_an_empty_text_gets_no_label(pets, gbssl):
    rng, words = np.random.default_rng(0), {"cat": "purr meow milk", "dog": "bark bone walk"}
    texts = [" ".join(rng.choice(words[kind].split(), 3)) for kind in TRUTH[:-1]]
    pets[["id", "Kind"]].assign(says=[*texts, ""]).to_csv("in.csv", index=False)
    assert "Unreached: 1 row" in gbssl("label in.csv -t Kind --text says -o out.csv")
    out = pd.read_csv("out.csv")
    assert out.Kind_predicted[:-1].tolist() == TRUTH[:-1].tolist()
    assert out[["Kind_predicted", "Kind_confidence"]].iloc[-1].isna().all()
    gbssl("reduce in.csv --text says -o out.csv --plot map.svg")
    out = pd.read_csv("out.csv")[:-1]
    assert (out.LSI1.abs() > out.LSI2.abs()).groupby(TRUTH[:-1]).nunique().tolist() == [1, 1]


def test_texts_on_many_topics(pets, gbssl):
    rng = np.random.default_rng(0)
    words = 2 * rng.integers(1500, size=(1600, 25)) + np.arange(1600)[:, None] % 2
    texts, kinds = [" ".join(f"w{word}" for word in row) for row in words], pd.Series(TRUTH)
    pd.DataFrame({"says": texts}).assign(Kind=kinds).to_csv("in.csv", index=False)
    assert "each model alone" in gbssl("label in.csv -t Kind -o out.csv")
    assert pd.read_csv("out.csv").Kind_predicted.tolist() == TRUTH.tolist() * 20


def test_embeddings(pets, gbssl):
    np.save("X.npy", pets[["grams", "metres"]].to_numpy())
    np.save("y.npy", pets.Kind.to_numpy(str))
    pets[["Kind", "id"]].to_parquet("in.parquet")
    gbssl("label in.parquet -t Kind --embeddings X.npy -o one.parquet --plot map.png")
    gbssl("label X.npy -t y.npy -o two.tsv")
    assert pd.read_parquet("one.parquet").Kind_predicted.tolist() == TRUTH.tolist()
    assert pd.read_csv("two.tsv", sep="\t").label_predicted.tolist() == TRUTH.tolist()
    assert os.path.getsize("map.png") > 5000
    np.save("short.npy", np.eye(3))
    assert "3 rows, and the table has 80" in gbssl(
        "label pets.csv -t Kind --embeddings short.npy -o out.csv", 1
    )


def test_reduce(pets, gbssl):
    values = pets[["grams", "metres"]].to_numpy()
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    U, s, _ = np.linalg.svd(values, full_matrices=False)
    np.save("X.npy", values)
    gbssl("reduce pets.csv --target Kind -o out.csv")
    gbssl("reduce X.npy -o out.npy")
    for scores in (pd.read_csv("out.csv")[["PC1", "PC2"]], np.load("out.npy")):
        np.testing.assert_allclose(np.abs(scores), np.abs(U * s), atol=1e-4)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("label nowhere.csv -t Kind -o out.csv", "does not exist"),
        ("label pets.csv -o out.csv", "Missing option '--target'"),
        ("label pets.csv -t Kynd -o out.csv", "Did you mean 'Kind'"),
        ("label pets.csv -t 4 -o out.csv", "--no-header"),
        ("label pets.csv -t Kind -o out.json", "names no table format"),
        ("label pets.csv -t Kind -o no/out.csv", "folder .* does not exist"),
        ("label pets.csv -t Kind -o out.csv --sheet A", "--sheet does not apply to .csv"),
        ("label pets.csv -t Kind -o out.csv --encoding nope", "no encoding 'nope'"),
        ("label pets.csv -t Kind -o out.csv --plot map.doc", "--plot must end in"),
        ("label pets.csv -t Kind -o out.csv --unlabeled cat --audit 5", "at least two classes"),
        ("label pets.csv -t grams -o out.csv", "predicts classes, not continuous"),
        ("reduce pets.csv -k 9 -o out.csv", "--components 9 is too many"),
    ],
)
def test_errors_are_one_line_and_write_nothing(pets, capsys, line, message):
    assert run(line.split()) in (1, 2)
    assert re.fullmatch(f"Error: .*{message}.*\n", capsys.readouterr().err)
    assert os.listdir() == ["pets.csv"]


@pytest.mark.parametrize(
    ("labels", "advice", "option"),
    [
        (["-1", "1", ""], "--unlabeled '' if -1 is a class", "--unlabeled="),
        (["a", "b", "Unknown"], "--unlabeled 'unknown' if it does", "--unlabeled unknown"),
    ],
)
def test_a_marker_that_may_be_a_class(pets, gbssl, labels, advice, option):
    pets.assign(Kind=labels[:2] + labels[2:] * 78).to_csv("in.csv", index=False)
    assert advice in gbssl("label in.csv -t Kind -o out.csv", 1)
    gbssl(f"label in.csv -t Kind -o out.csv {option}")
    assert pd.read_csv("out.csv", dtype=str).Kind_predicted.tolist() == labels[:2] * 40


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_the_output_never_replaces_the_input(pets, gbssl, link):
    if link:
        link("pets.csv", "link.csv")
    out = "link.csv" if link else "./pets.csv"
    assert "is the input" in gbssl(f"label pets.csv -t Kind -o {out}", 1)
    assert pd.read_csv("pets.csv").shape == pets.shape


def test_an_interrupted_write_leaves_the_old_output(pets, tmp_path, monkeypatch):
    def interrupted(*_):
        yield "half a file"
        raise KeyboardInterrupt

    monkeypatch.setattr(writing, "_edited", interrupted)
    (tmp_path / "out.csv").write_text("old")
    assert run(["label", "pets.csv", "-t", "Kind", "-o", "out.csv"]) == 130
    assert (tmp_path / "out.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["out.csv", "pets.csv"]


def test_demo_and_info(gbssl):
    assert float(re.search(r"([\d.]+)% are right", gbssl("demo"))[1]) > 85
    assert re.search(f"numpy +{np.__version__}(?s:.*)Back ends\nnumpy +available", gbssl("info"))


@pytest.mark.parametrize("missing", ["click", "pyarrow"])
def test_without_the_extra(pets, missing):
    code = f"import sys; sys.modules[{missing!r}] = None; from gbssl.__main__ import main; main()"
    arguments = ["label", "pets.csv", "-t", "Kind", "-o", "out.csv"]
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 1
    assert re.fullmatch(rf"Error: This needs {missing}.*pip install.*\[cli\].*\n", done.stderr)


def test_the_raw_breast_cancer_file(data_folder, tmp_path, monkeypatch, gbssl):
    monkeypatch.chdir(tmp_path)
    lines = (data_folder / "breast-cancer-wisconsin.data").read_text().split()
    hidden = [line if row % 30 == 0 else line[:-1] for row, line in enumerate(lines)]
    (tmp_path / "raw.data").write_text("\n".join(hidden))
    summary = gbssl("label raw.data --target 11 --out out.csv")
    assert "7 (16 gaps filled)" in summary
    assert "looks like an id: 1\n" in summary
    assert (pd.read_csv("out.csv", header=None)[11] == [int(x[-1]) for x in lines]).mean() > 0.93


def test_reuters_from_80_labels(data_folder, tmp_path, monkeypatch, gbssl):
    monkeypatch.chdir(tmp_path)
    with lzma.open(data_folder / "reuters_r8.jsonl.xz") as file:
        news = pd.DataFrame(map(json.loads, file))
    topics = news.class_name.sample(80, random_state=0)
    news[["id", "text"]].assign(topic=topics).to_csv("news.csv", index=False)
    gbssl("label news.csv --target topic --text text --out out.csv")
    assert (pd.read_csv("out.csv").topic_predicted == news.class_name).mean() > 0.78


@pytest.mark.parametrize("name", ["credit", "diamonds", "numbers", "texts"])
def test_the_command_gives_the_labels_of_the_call(name, data_folder, tmp_path, monkeypatch, gbssl):
    monkeypatch.chdir(tmp_path)
    file = {"numbers": "tables/diamonds", "texts": "texts/atis"}.get(name, f"tables/{name}")
    frame = pd.read_csv(data_folder / f"{file}.csv.xz", nrows=600)
    frame = frame.drop(columns=["color", "clarity"]) if name == "numbers" else frame
    frame["truth"], frame["label"] = frame["label"], frame["label"][:60]
    frame.to_csv("in.csv", index=False)
    gbssl("label in.csv --target label --out out.csv")
    with pytest.warns(UserWarning, match="'truth' is left out"):
        out, result = pd.read_csv("out.csv"), propagate(frame, frame["label"])
    assert out.label_predicted.tolist() == result.labels.tolist()
    np.testing.assert_allclose(out.label_confidence, result.confidence, atol=1e-4)


def test_reduce_keeps_every_word_unless_asked(tmp_path, monkeypatch, gbssl):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"note": ["the fire", "the bill", "汽车", "Vitamin C"]}).to_csv(
        "in.csv", index=False
    )
    line = "reduce in.csv --text note --out out.npy"
    assert "of 8 words" in gbssl(line)
    assert "of 5 words" in gbssl(f"{line} --stop-words english")
    assert "of 6 words" in gbssl(f"{line} --stop-words The,c")
