"""Label the Reuters R8 texts from keywords, then check, explain, improve and reuse the result.

Reads reuters_r8.jsonl.xz from the folder in GBSSL_DATA. The true topics (D. Lewis,
A. Cardoso-Cachopo) stand in for the person who would read the texts that gbssl asks about.
"""

import json
import lzma
import os
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

import gbssl

KEYWORDS = {
    "acq": "acquisition",
    "crude": "crude",
    "earn": "dividend",
    "grain": "grain",
    "interest": "prime",
    "money-fx": "currency",
    "ship": "shipping",
    "trade": "tariffs",
}

with lzma.open(Path(os.environ["GBSSL_DATA"], "reuters_r8.jsonl.xz"), "rt") as lines:
    records = np.random.default_rng(0).permutation([json.loads(line) for line in lines])
texts = [record["text"] for record in records]
topics = np.array([record["class_name"] for record in records], dtype=object)
texts, new_texts, topics, new_topics = texts[:-500], texts[-500:], topics[:-500], topics[-500:]
vectorizer = TfidfVectorizer(dtype=np.float32)
graph = gbssl.knn_graph(vectorizer.fit_transform(texts))

# Ten texts a topic, picked by keyword and unread, so some of these labels are wrong.
y = np.full(len(texts), None, dtype=object)
for topic, keyword in KEYWORDS.items():
    y[[row for row, text in enumerate(texts) if keyword in text.split()][:10]] = topic
result = gbssl.propagate(graph, y)

checked = result.audit(200)
print("From keywords:", result.evaluate(checked, topics[checked]))
print(result.explain(checked[0]))

doubted = result.suspects(20)
print(f"Of 20 suspects, {(y[doubted] != topics[doubted]).sum()} were mislabelled.")
y[doubted] = topics[doubted]
result = gbssl.propagate(graph, y)

for _ in range(3):
    asked = result.suggest(16)
    y[asked] = topics[asked]
    result = gbssl.propagate(graph, y)
checked = result.audit(200, seed=1)
print("After reading 68 more:", result.evaluate(checked, topics[checked]))
print(f"{(result.support < 0.1).sum()} texts lie far from every label.")

predicted = result.predict(vectorizer.transform(new_texts))
print(f"500 new texts, with no new solve: {(predicted == new_topics).mean():.1%} right.")
