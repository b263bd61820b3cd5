"""Rounds of labelling in a spreadsheet, and `gbssl evaluate`."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from gbssl import propagate
from gbssl.cli import run
from tests.reference import blobs

X, CODES, _ = blobs(n=900, spread=1.4)
TRUTH = np.array(["ash", "elm", "oak"], dtype=object)[CODES]
OURS = ["kind_predicted", "kind_confidence", "kind_novelty", "kind_review"]
FORMATS = {
    "csv": (pd.read_csv, pd.DataFrame.to_csv, {}),
    "txt": (pd.read_csv, pd.DataFrame.to_csv, {"sep": ";", "decimal": ","}),
    "xlsx": (pd.read_excel, pd.DataFrame.to_excel, {}),
    "parquet": (pd.read_parquet, pd.DataFrame.to_parquet, {}),
}


def read(name):
    reader, _, options = FORMATS[name.split(".")[1]]
    return reader(name, **options)


def save(frame, name):
    _, writer, options = FORMATS[name.split(".")[1]]
    writer(frame, name, index=False, **options)


def filled(frame, mark):
    """As a person would leave it: sorted by the marks, with the true class typed beside one."""
    truth = TRUTH[frame.id.str[1:].astype(int)]
    frame = frame.assign(kind=frame.kind.mask((frame.kind_review == mark).fillna(False), truth))
    return frame.sort_values("kind_review", kind="stable")


@pytest.fixture
def trees(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(X.round(3), columns=list("abcd"))
    frame.insert(0, "id", [f"t{row:03d}" for row in range(900)])
    frame["kind"] = np.where(np.arange(900) < 45, TRUTH, None)
    save(frame, "in.csv")
    return frame


@pytest.fixture
def gbssl(capsys):
    def command(line, status=0):
        assert run([*line.split(), "--target", "kind"]) == status, capsys.readouterr()
        return capsys.readouterr()[status != 0]

    return command


@pytest.mark.parametrize("suffix", FORMATS)
def test_three_rounds_leave_one_fresh_set_of_columns(trees, gbssl, tmp_path, suffix):
    frame, source, out = trees, f"in.{suffix}", f"out.{suffix}"
    for done in range(3):
        save(frame, source)
        before = (tmp_path / source).read_bytes()
        summary = gbssl(f"label {source} -o {out} --next 7")
        assert (tmp_path / source).read_bytes() == before
        assert f"{'refreshing' if done else 'adding'} kind_predicted" in summary
        frame = read(out)
        assert list(frame) == [*trees, *OURS]
        assert frame.kind.count() == 45 + 7 * done
        marked = frame[frame.kind_review == "next"]
        assert marked.kind.isna().tolist() == [True] * 7
        listed = re.search("Label next: rows (.*)", summary)[1].split(", ")
        assert sorted(map(int, listed)) == list(marked.index + 1 + (suffix != "parquet"))
        result = propagate(frame[list("abcd")], frame.kind)
        assert frame.kind_predicted.tolist() == result.labels.tolist()
        np.testing.assert_allclose(
            frame[OURS[1:3]].T, [result.confidence, result.novelty], atol=1e-3
        )
        frame = filled(frame, "next")


@pytest.mark.parametrize("suffix", FORMATS)
def test_evaluate_scores_the_audit_rows_alone(trees, gbssl, suffix):
    save(trees, f"in.{suffix}")
    gbssl(f"label in.{suffix} -o out.{suffix} --audit 300")
    out = read(f"out.{suffix}")
    is_right, is_audit = out.kind_predicted == TRUTH, out.kind_review == "audit"
    assert (is_audit.sum(), (out.kind_review == "next").sum()) == (300, 10)
    done = filled(filled(out, "audit"), "next")
    save(done.assign(kind=done.kind.str.upper()), f"done.{suffix}")
    said = gbssl(f"evaluate done.{suffix} --precision 0.9")
    low, high = binomtest(is_right[is_audit].sum(), 300).proportion_ci()
    assert f"accuracy {is_right[is_audit].mean():.1%} (95% interval {low:.1%} to {high:.1%}" in said
    assert re.search(rf"OAK +\d+% +{is_right[is_audit & (CODES == 2)].mean():.0%}", said)
    least = float(re.search(r"kind_confidence is ([\d.]+) or more", said)[1])
    taken = out.kind.isna() & (out.kind_review != "next") & (out.kind_confidence >= least)
    assert f"They are {taken.sum()} of the 845" in said
    assert is_right[taken].mean() >= 0.9 > is_right.mean()


def test_evaluate_names_what_is_missing(trees, gbssl):
    assert "Evaluate a file that gbssl label wrote" in gbssl("evaluate in.csv", 1)
    gbssl("label in.csv -o out.csv --next 0")
    assert "No row's kind_review says audit" in gbssl("evaluate out.csv", 1)
    gbssl("label in.csv -o out.csv --audit 20")
    assert "Fill in column 'kind'" in gbssl("evaluate out.csv", 1)
    done = filled(read("out.csv"), "audit")
    done.iloc[:4, done.columns.get_loc("kind")] = [None, "-1", "?", "yew"]
    save(done, "done.csv")
    said = gbssl("evaluate done.csv")
    for part in "from 17 rows", "yew +- +0% +1", "3 audit rows with no label", "Take no rows":
        assert re.search(part, said)
    assert "Take no rows predicted 'elm'" in gbssl("evaluate done.csv --class ELM")
    assert "--class must be one of 'ash'" in gbssl("evaluate done.csv --class fir", 1)
    save(done.assign(kind_confidence="high"), "done.csv")
    assert "'kind_confidence' must hold numbers" in gbssl("evaluate done.csv", 1)


def test_a_column_that_only_shares_a_name_is_never_overwritten(trees, gbssl):
    save(trees.assign(Kind_Review="mine"), "in.csv")
    gbssl("label in.csv -o one.csv")
    assert "refreshing kind_predicted_2" in gbssl("label one.csv -o two.csv")
    two = read("two.csv")
    assert list(two) == [*trees, "Kind_Review", *(f"{name}_2" for name in OURS)]
    assert (two.Kind_Review == "mine").all()


def test_a_suspect_is_marked_until_it_is_mended(trees, gbssl):
    trees[list("abcd")] = blobs(n=900, spread=4.0)[0].round(3)
    trees.loc[7, "kind"] = "oak"
    save(trees, "in.csv")
    gbssl("label in.csv -o out.csv")
    out = read("out.csv")
    assert out.index[out.kind_review == "suspect"].tolist() == [7]
    save(filled(out, "suspect"), "in.csv")
    assert "Suspect labels: none" in gbssl("label in.csv -o out.csv")
    assert set(read("out.csv").kind_review.dropna()) == {"next"}
