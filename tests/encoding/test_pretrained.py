"""Pretrained models. The real ones are downloaded, and need the `embed` extra."""

from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

import gbssl
from gbssl.cli.commands import run
from gbssl.encoding import pretrained

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
VISION = "facebook/dinov2-small"
needs_models = pytest.mark.skipif(not find_spec("sentence_transformers"), reason="no embed extra")

QUERIES = {
    "card": ["I lost my bank card", "My credit card was stolen", "I cannot find my debit card"],
    "rain": ["Will it rain today?", "What is the weather tomorrow?", "Is a storm coming tonight?"],
    "food": ["Book a table for dinner", "Find me a good restaurant", "Where can I eat pizza?"],
}
GERMAN = {
    "card": ["Meine Bankkarte ist weg", "Jemand hat meine Kreditkarte gestohlen"],
    "rain": ["Wie wird das Wetter am Montag?", "Regnet es heute Abend?"],
    "food": ["Reserviere einen Tisch zum Abendessen", "Wo gibt es ein gutes Lokal zum Essen?"],
}


def flat(groups):
    pairs = [(text, label) for label, texts in groups.items() for text in texts]
    return map(list, zip(*pairs, strict=True))


def letters(texts):
    return np.array([[text.count(letter) for letter in "abc"] for text in texts], np.float32)


def test_a_function_gives_what_its_vectors_give_and_sees_each_text_once():
    rng, seen = np.random.default_rng(0), []
    texts = ["".join(rng.choice(list(["aac", "bbc"][row % 2]), 9)) for row in range(60)] * 2
    y = [0, 1] + [-1] * 118
    result = gbssl.propagate(texts, y, embed=lambda texts: seen.extend(texts) or letters(texts))
    assert sorted(seen) == sorted(set(texts))
    np.testing.assert_array_equal(result.proba, gbssl.propagate(letters(texts), y).proba)
    assert result.predict(["aaaaaaaac", "bbbbbbbbc"]).tolist() == [0, 1]
    assert result.graph.space.check_new(["", "a", None]).blank.tolist() == [True, False, True]
    assert result.graph.space.check_new([""]).blank.tolist() == [True]


@pytest.mark.parametrize(
    ("rows", "embed", "message"),
    [
        (["a", "b", "c"], lambda texts: np.ones((2, 4)), "a row for each of the 3 texts"),
        (["a", "b", "c"], lambda texts: np.full((3, 4), np.nan), "NaN"),
        (["a", "b", "c"], True, "embed must be the name or folder"),
        (np.eye(3), letters, "needs a column of text"),
        (["a.png", "b.png", "c.JPG"], None, "paths of images.*embed="),
    ],
)
def test_bad_input(rows, embed, message):
    with pytest.raises(ValueError, match=message):
        gbssl.propagate(rows, [0, 1, -1], embed=embed)


def test_the_command_line_pays_once(tmp_path, monkeypatch):
    seen, cache = [], tmp_path / "cache"
    monkeypatch.setattr(pretrained, "_load", lambda *_: lambda t: seen.extend(t) or letters(t))
    monkeypatch.setattr("gbssl.cli.job.user_cache_path", lambda _: cache)
    monkeypatch.chdir(tmp_path)
    texts = ["ab"[row % 2] * (9 + row) + "c" for row in range(30)]

    def embedded(rows, options=""):
        seen.clear()
        table = pd.DataFrame({"note": texts[:rows], "kind": ["a", "b"] + [""] * (rows - 2)})
        table.to_csv("in.csv", index=False)
        assert run(f"label in.csv -t kind --text note -o out.csv --embed m {options}".split()) == 0
        return len(seen), (tmp_path / "out.csv").read_text()

    count, output = embedded(30, "--no-cache")
    assert (count, cache.exists()) == (30, False)
    assert embedded(20)[0] == 20
    assert embedded(30) == (10, output)
    assert embedded(30) == (0, output)
    assert embedded(30, "--embed other")[0] == 30
    for file in cache.iterdir():
        assert texts[0].encode() not in file.read_bytes()
        file.write_bytes(b"damaged" * 99)
    assert embedded(30) == (30, output)


def test_the_gpu_is_asked_for_with_the_cupy_back_end(backend, monkeypatch):
    devices = []
    monkeypatch.setattr(pretrained, "_load", lambda *given: devices.append(given[2]) or letters)
    gbssl.knn_graph(["a", "b", "ab"], embed="model", backend=backend)
    assert devices == [{"numpy": "cpu", "cupy": "cuda"}[backend]]


@needs_models
def test_texts_get_the_models_own_vectors(tmp_path):
    from sentence_transformers import SentenceTransformer

    texts, truth = flat(QUERIES)
    y = [label if row % 3 == 0 else None for row, label in enumerate(truth)]
    result = gbssl.propagate(texts, y, embed=ENGLISH, k=2)
    vectors = SentenceTransformer(ENGLISH, device="cpu").encode(texts)
    np.testing.assert_allclose(result.graph.space.features.values, vectors, atol=1e-5)
    assert result.labels.tolist() == truth
    assert result.predict(["Is it sunny outside?"]).tolist() == ["rain"]
    result.save(path := tmp_path / "model.npz")
    for model in gbssl.load(path), gbssl.load(path, embed=ENGLISH):
        assert model.predict(["Is it sunny outside?"]).tolist() == ["rain"]
    with pytest.raises(ValueError, match="other vectors"):
        gbssl.load(path, embed=MULTILINGUAL)


@needs_models
def test_german_queries_from_english_labels():
    (english, y), (german, truth) = flat(QUERIES), flat(GERMAN)
    result = gbssl.propagate(english + german, y + [None] * 6, embed=MULTILINGUAL, k=3)
    assert result.labels[9:].tolist() == truth


@needs_models
def test_images(tmp_path):
    from PIL import Image

    rows, columns = np.mgrid[:64, :64]
    paths = [tmp_path / f"{number}.{['png', 'jpg'][number // 4]}" for number in range(8)]
    for number, path in enumerate(paths):
        width = 6 + number // 2
        pattern = rows // width % 2 if number % 2 else np.hypot(rows - 32, columns - 32) < 3 * width
        Image.fromarray(np.uint8(pattern * 255)).save(path)
    y = ["disc", "stripes"] + [None] * 6
    result = gbssl.propagate(paths, y, embed=VISION, k=3)
    assert result.labels.tolist() == ["disc", "stripes"] * 4
    pd.DataFrame({"file": [p.name for p in paths], "kind": y}).to_csv(tmp_path / "in.csv")
    options = ["-t", "kind", "--embed", VISION, "--no-cache", "--neighbors", "3"]
    assert run(["label", str(tmp_path / "in.csv"), "-o", str(tmp_path / "out.csv"), *options]) == 0
    assert pd.read_csv(tmp_path / "out.csv").kind_predicted.tolist() == result.labels.tolist()
    result.save(tmp_path / "model.npz")
    assert gbssl.load(tmp_path / "model.npz").predict(paths).tolist() == result.labels.tolist()
    (tmp_path / "broken.png").write_text("no image")
    for name in "broken.png", "absent.png":
        with pytest.raises(ValueError, match=f"Cannot read the image .*{name}"):
            result.predict([tmp_path / name])
    with pytest.raises(ValueError, match="as a model for images"):
        gbssl.encode(paths, embed=ENGLISH)
    with pytest.raises(ValueError, match="as a model for text"):
        gbssl.encode(["a text", "another"], embed=VISION)


@needs_models
def test_a_model_that_is_unknown_or_brings_its_own_code(tmp_path):
    (tmp_path / "config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}'
    )
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    for model in tmp_path / "absent", tmp_path:
        for rows in ["a text", "another"], ["a.png", "b.png"]:
            with pytest.raises(ValueError, match="Cannot load"):
                gbssl.encode(rows, embed=model)
    assert not (tmp_path / "ran").exists()
