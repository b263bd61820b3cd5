"""The real data sets that the benchmarks and some tests run on.

Sets are read from ``NAME.npz`` in the folder that ``$GBSSL_DATA`` names, and Fashion-MNIST from
Debian's ``dataset-fashion-mnist``. Where those are missing, scikit-learn downloads Fashion-MNIST
and the four sets of the paper. Any other missing set raises `FileNotFoundError`.
"""

import gzip
import os
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

FASHION_FOLDER = Path("/usr/share/datasets/fashion-mnist")
OPENML_IDS = {"breast_cancer": 15, "optdigits": 28, "isolet": 300, "fashion": 40996}


def load(name: str) -> tuple[Any, np.ndarray]:
    """Return a set's features and its classes, numbered from 0.

    Features are as stored, often uint8; text is float32 TF-IDF in CSR form. ``fashion20k`` is the
    first 20,000 rows of ``fashion``. ``NAME_skewed`` keeps each row of class c with probability
    0.65^(9 - c); ``fashion_skewed`` starts from ``fashion20k``.
    """
    if name.endswith("_skewed"):
        base = name.removesuffix("_skewed")
        X, y = load("fashion20k" if base == "fashion" else base)
        keep = np.random.default_rng(0).random(len(y)) < 0.65 ** (y.max() - y)
        return X[keep], y[keep]
    if name == "fashion20k":
        X, y = load("fashion")
        return X[:20_000].copy(), y[:20_000]
    if name == "fashion" and FASHION_FOLDER.is_dir():
        X, y = _read_idx("images-idx3", header=16).reshape(-1, 784), _read_idx("labels-idx1", 8)
    elif path_of(name).is_file():
        X, y = _read_npz(name)
    else:
        X, y = _download(name)
    return _tfidf(X) if sp.issparse(X) else X, y.astype(np.int64)


def load_graph(name: str) -> tuple[sp.csr_array, np.ndarray, dict[str, np.ndarray]]:
    """Return a citation graph's symmetric adjacency, its classes and its standard split.

    The split maps "train", "val" and "test" to row numbers. A class of -1 is unknown.
    """
    with np.load(path_of(name)) as stored:
        y = stored["y"].astype(np.int64)
        edges = stored["edges"]
        split = {part: stored[part] for part in ("train", "val", "test")}
    one_way = sp.csr_array((np.ones(len(edges)), tuple(edges.T)), shape=(len(y), len(y)))
    return one_way.maximum(one_way.T), y, split


def draw_labels(y: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Keep `count` labels, one of each class and the rest at random, and put -1 elsewhere."""
    order = np.random.default_rng(seed).permutation(len(y))
    _, firsts = np.unique(y[order], return_index=True)
    rows = np.r_[order[firsts], np.delete(order, firsts)[: max(count - len(firsts), 0)]]
    given = np.full(len(y), -1, dtype=np.int64)
    given[rows] = y[rows]
    return given


def path_of(name: str) -> Path:
    return Path(os.environ.get("GBSSL_DATA", "data")) / f"{name}.npz"


def _read_idx(kind: str, header: int) -> np.ndarray:
    files = [FASHION_FOLDER / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k")]
    return np.concatenate(
        [np.frombuffer(gzip.decompress(f.read_bytes()), np.uint8, offset=header) for f in files]
    )


def _read_npz(name: str) -> tuple[Any, np.ndarray]:
    with np.load(path_of(name)) as stored:
        if "X" not in stored:
            parts = stored["data"], stored["indices"], stored["indptr"]
            return sp.csr_array(parts, shape=tuple(stored["shape"])), stored["y"]
        X = stored["X"]
        # ISOLET is stored as integers, times 10,000.
        return X.astype(np.float32) / 10_000 if name == "isolet" else X, stored["y"]


def _download(name: str) -> tuple[Any, np.ndarray]:
    from sklearn.datasets import fetch_20newsgroups, fetch_openml
    from sklearn.feature_extraction.text import CountVectorizer

    if name == "20newsgroups":
        posts = fetch_20newsgroups(subset="all")
        return CountVectorizer().fit_transform(posts.data), posts.target
    if name not in OPENML_IDS:
        raise FileNotFoundError(f"{path_of(name)} is missing; set GBSSL_DATA to its folder.")
    X, y = fetch_openml(data_id=OPENML_IDS[name], return_X_y=True, as_frame=False)
    complete = ~np.isnan(X).any(axis=1)
    return X[complete].astype(np.float32), np.unique(y[complete], return_inverse=True)[1]


def _tfidf(counts: Any) -> sp.csr_array:
    from sklearn.feature_extraction.text import TfidfTransformer

    return sp.csr_array(TfidfTransformer().fit_transform(counts.astype(np.float32)))
