"""Embeddings kept on disk, in an SQLite file for each model. It holds digests, not texts."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

import numpy as np

from gbssl._support import warn

_CREATE = "CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB)"
_FIND = "SELECT digest, vector FROM vectors WHERE digest = ?"
_ADD = "INSERT OR REPLACE INTO vectors VALUES (?, ?)"


def cached(
    folder: Path,
    model: str,
    cells: list[str],
    are_files: bool,
    embed: Callable[[list[str]], np.ndarray],
) -> np.ndarray:
    """The vectors of `cells`, with `embed` called only for those that the cache lacks."""
    path = folder / f"{_model_digest(model)}.sqlite"
    digests = [_digest(cell, are_files) for cell in cells]
    known = dict(_execute(path, _FIND, zip(digests)))
    if new := {d: cell for d, cell in zip(digests, cells, strict=True) if d not in known}:
        vectors = [vector.astype("<f4").tobytes() for vector in embed(list(new.values()))]
        _execute(path, _ADD, zip(new, vectors, strict=True))
        known.update(zip(new, vectors, strict=True))
    return np.array([np.frombuffer(known[digest], "<f4") for digest in digests], np.float32)


def _execute(path: Path, statement: str, rows: Iterable[tuple]) -> list[tuple[bytes, bytes]]:
    """A cache that fails costs time, but never the result."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as store, store:
            store.execute(_CREATE)
            return [found for row in rows for found in store.execute(statement, row)]
    except (OSError, sqlite3.Error) as error:
        warn(f"Cannot use the cache {path}: {error}.")
        return []


def _digest(cell: str, is_file: bool) -> bytes:
    """An image is known by its bytes. One that is not there is left for the model to report."""
    if is_file and Path(cell).is_file():
        with open(cell, "rb") as file:
            return b"file" + hashlib.file_digest(file, "sha256").digest()
    return hashlib.sha256(cell.encode()).digest()


def _model_digest(model: str) -> str:
    """A model in a folder may be trained further, so its files count too."""
    files = sorted(file for file in Path(model).resolve().rglob("*") if file.is_file())
    state = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr(state or model).encode()).hexdigest()[:32]
