"""Labels from the names of the classes."""

import numpy as np
import pandas as pd
import pytest

import gbssl

TOPICS = {
    "fruit": ["fruit", "apple", "pear", "plum", "ripe", "sweet", "juice", "peel"],
    "motor_cars": ["motor", "wheel", "brake", "tyre", "fuel", "gear", "drive", "clutch"],
    "weather": ["weather", "rain", "snow", "wind", "cloud", "storm", "frost", "hail"],
}
RNG = np.random.default_rng(0)
TRUTH = np.array([*TOPICS] * 50, dtype=object)
TEXTS = [" ".join(RNG.choice(TOPICS[name], 3, replace=False)) for name in TRUTH]
VECTORS = {
    word: 3 + np.eye(3, 8)[topic] + RNG.standard_normal(8) / 4
    for topic, words in enumerate(TOPICS.values())
    for word in words
}


def embed(texts):
    return np.array([np.mean([VECTORS[w] for w in t.split() if w in VECTORS], 0) for t in texts])


@pytest.mark.parametrize("model", [None, embed])
def test_names_alone_label_texts_that_do_not_use_them(model, backend):
    result = gbssl.propagate(TEXTS, descriptions=[*TOPICS], embed=model, backend=backend)
    assert (result.labels == TRUTH).mean() > 0.97
    assert not result.given.any()
    assert result.predict(["snow frost", "plum peel"]).tolist() == ["weather", "fruit"]


@pytest.mark.parametrize("model", [None, embed])
def test_phrases_in_a_table_with_some_labels(model):
    frame = pd.DataFrame({"size": RNG.random(150), "text": ["", *TEXTS[1:]]})
    graph = gbssl.knn_graph(frame, encoder=gbssl.Encoder(text="text"), embed=model)
    phrases = {2: "rain and snow", 0: ["apple", "sweet juice"], 1: ["wheel"]}
    result = gbssl.propagate(graph, {3: 0}, descriptions=phrases)
    assert (result.labels == np.arange(150) % 3).mean() > 0.95
    assert pd.isna(result.to_frame()["guess"][0])


def test_a_name_that_no_text_uses_is_pointed_out():
    with pytest.warns(UserWarning, match="'xyzzy'"):
        result = gbssl.propagate(TEXTS, descriptions=[*TOPICS, "xyzzy"])
    assert (result.labels == TRUTH).mean() > 0.97


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (TEXTS, {"descriptions": "fruit"}, "list of class names"),
        (TEXTS, {"descriptions": ["fruit"]}, "at least two"),
        (TEXTS, {"descriptions": {"a": "fruit", "b": " "}}, "'b' must be described"),
        (TEXTS, {"descriptions": ["xyzzy", "qqq"]}, "share no words"),
        (TEXTS, {"descriptions": [*TOPICS], "predictions": TRUTH}, "predictions"),
        (np.eye(4), {"descriptions": [*TOPICS]}, "needs texts"),
    ],
)
def test_bad_descriptions_are_refused(X, options, message):
    with pytest.raises(ValueError, match=message):
        gbssl.propagate(X, **options)
