"""The graph file: a NumPy .npz archive of plain arrays, with a JSON header."""

import json
import os
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from gbssl._support import atomic_path
from gbssl.backends import HOST, Array, to_host
from gbssl.graph.build import Origin
from gbssl.graph.edges import Edges, LocalEdges
from gbssl.graph.space import LocalSpace, Recipe
from gbssl.inputs import as_features

FORMAT, VERSION = "gbssl graph", 1
_CSR_PARTS = "data", "indices", "indptr", "shape"
Stored = tuple[Edges, str, LocalSpace | None, Origin]  # the arguments of `Graph`


class _NewerFile(Exception):
    pass


def write(
    path: str | os.PathLike[str], edges: Edges, dtype: str, origin: Origin, space: LocalSpace | None
) -> None:
    header = {"format": FORMAT, "version": VERSION, "dtype": dtype, "directed": edges.directed}
    header |= {"search": origin.search, "recall": origin.recall}
    arrays = _flatten("weights", edges.weights)
    if space is not None:
        header |= {"recipe": asdict(space.recipe), "columns": space.features.columns}
        arrays |= _flatten("features", space.features.values)
    text = json.dumps(header, default=np.generic.item)
    with atomic_path(path) as draft, draft.open("wb") as file:
        np.savez(file, header=np.array(text), **arrays)


def read(path: str | os.PathLike[str]) -> Stored:
    with open(path, "rb") as file:
        try:
            with np.load(file, allow_pickle=False) as archive:
                return _parse(archive)
        except _NewerFile as newer:
            raise ValueError(
                f"{path} has format version {newer}, and this gbssl reads up to version {VERSION}. "
                "Upgrade gbssl to open it."
            ) from None
        except MemoryError:
            raise
        except Exception as error:  # zipfile, NumPy, SciPy and json each raise their own kinds
            raise ValueError(f"{path} is damaged, or is not a gbssl graph file.") from error


def _parse(archive: Any) -> Stored:
    header = json.loads(archive["header"].item())
    if header["format"] != FORMAT:
        raise ValueError("another format")
    if header["version"] > VERSION:
        raise _NewerFile(header["version"])
    weights, space = _unflatten("weights", archive), None
    n = weights.shape[0]
    if weights.shape != (n, n) or not (np.isfinite(weights.data) & (weights.data > 0)).all():
        raise ValueError("impossible weights")
    if "recipe" in header:
        columns = header["columns"] and tuple(header["columns"])
        features = replace(as_features(_unflatten("features", archive)), columns=columns)
        space = LocalSpace(features, Recipe(**header["recipe"]))
    origin = Origin(header["search"], header["recall"])
    return LocalEdges(weights, header["directed"]), header["dtype"], space, origin


def _flatten(name: str, matrix: Array) -> dict[str, Any]:
    matrix = to_host(matrix)
    if not HOST.sparse.issparse(matrix):
        return {name: matrix}
    return {f"{name}_{part}": np.asarray(getattr(matrix, part)) for part in _CSR_PARTS}


def _unflatten(name: str, archive: Any) -> Array:
    if name in archive:
        return archive[name]
    data, indices, indptr, shape = (archive[f"{name}_{part}"] for part in _CSR_PARTS)
    matrix: Any = HOST.csr(data, indices, indptr, tuple(shape.tolist()))
    matrix.check_format(full_check=True)
    return matrix
