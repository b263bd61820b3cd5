"""Search Reuters news by meaning (the R8 set of D. Lewis and A. Cardoso-Cachopo).

Reads $GBSSL_DATA/reuters_r8.jsonl.xz: one JSON object a line, with "text" and "class_name".
Usage: python examples/search_reuters.py [QUERY]
"""

import json
import lzma
import os
import sys
from pathlib import Path

import gbssl

source = Path(os.environ.get("GBSSL_DATA", "data"), "reuters_r8.jsonl.xz")
if not source.is_file():
    sys.exit(f"{source} is missing; set GBSSL_DATA to its folder.")
with lzma.open(source, "rt", encoding="utf-8") as lines:
    stories = [json.loads(line) for line in lines]

index = gbssl.lsi([story["text"] for story in stories], 100, stop_words="english")
print(index)
print("Used like 'wheat':", ", ".join(word for word, _ in index.similar_words("wheat", 6)))

query = " ".join(sys.argv[1:]) or "petroleum output cut"
print(f"Nearest to {query!r}:")
for number, cosine in index.search(query, 5):
    print(f"  {cosine:.2f} [{stories[number]['class_name']}] {stories[number]['text'][:70]}")
