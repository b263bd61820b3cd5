"""The graph file: a NumPy .npz archive of plain arrays, with a JSON header."""

import os
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from gbssl._support import Archive, ArchiveFormat, map_arrays, pack, unpack
from gbssl.backends import HOST, Array, to_host
from gbssl.graph.build import Origin
from gbssl.graph.edges import Edges, LocalEdges
from gbssl.graph.nodes import NodeSpace
from gbssl.graph.space import LocalSpace, Recipe
from gbssl.graph.transform import Transform
from gbssl.inputs import Encoding, as_features
lazy from gbssl.encoding import Encoder, SavedEncoder

_FORMAT = ArchiveFormat("gbssl graph", version=2)
_CSR_PARTS = "data", "indices", "indptr", "shape"
Stored = tuple[Edges, str, LocalSpace | None, Origin, np.ndarray | None]  # the arguments of `Graph`


def write(
    path: str | os.PathLike[str],
    edges: Edges,
    dtype: str,
    origin: Origin,
    space: LocalSpace | None,
    ids: np.ndarray | None,
) -> None:
    header: dict[str, Any] = {"dtype": dtype, "directed": edges.directed}
    header |= {"search": origin.search, "recall": origin.recall}
    arrays = _flatten("weights", edges.weights)
    header["ids"] = pack(ids, "ids", arrays)
    if space is not None:
        header |= {"recipe": asdict(space.recipe), "columns": space.features.columns}
        header["is_supplied"] = space.is_supplied
        arrays |= _flatten("features", space.features.values)
        if space.features.encoding:
            header["encoding"] = asdict(space.features.encoding)
        if space.features.blank is not None:
            arrays["blank"] = space.features.blank
        header["peak"] = space.features.peak
        header["left_out"] = space.features.left_out
        header["transform"] = pack(map_arrays(to_host, space.transform), "transform", arrays)
        header |= pack_encoder(space.features.encoder, arrays)
    _FORMAT.write(path, header, arrays)


def read(path: str | os.PathLike[str]) -> Stored:
    with _FORMAT.open(path) as archive:
        return _parse(archive)


def _parse(archive: Archive) -> Stored:
    header, weights, space = archive.header, _unflatten("weights", archive), None
    n = weights.shape[0]
    if weights.shape != (n, n) or not (np.isfinite(weights.data) & (weights.data > 0)).all():
        raise ValueError("impossible weights")
    if "recipe" in header:
        columns = header["columns"] and tuple(header["columns"])
        features = replace(as_features(_unflatten("features", archive, n)), columns=columns)
        if "encoding" in header:
            blank = archive.array("blank", (n,), "b") if "blank" in archive else None
            features = replace(features, encoding=Encoding(**header["encoding"]), blank=blank)
        features = replace(
            features,
            peak=float(header.get("peak", features.peak)),
            left_out=dict(header.get("left_out", {})),
            encoder=unpack_encoder(archive, features.shape[1]),
        )
        kind = NodeSpace if header.get("is_supplied") else LocalSpace
        space = kind(features, Recipe(**header["recipe"]))
        if "transform" in header:  # with format 1 it is fitted again
            space.transform = unpack(header["transform"], "transform", archive, Transform)
            space.transform.apply(space.raw.subset(np.arange(1)))  # which shows that it fits
    origin = Origin(header["search"], header["recall"])
    ids = unpack(header.get("ids"), "ids", archive, np.ndarray | None)
    if ids is not None and ids.shape != (n,):
        raise ValueError("impossible ids")
    dtype = np.dtype(header["dtype"]).name
    return LocalEdges(weights, header["directed"]), dtype, space, origin, ids


def pack_encoder(encoder: Encoder | None, arrays: dict[str, Any]) -> dict[str, Any]:
    """The part of a header that holds an encoder. Its arrays are added to `arrays`."""
    return {"encoder": pack(encoder.saved(), "encoder", arrays)} if encoder else {}


def unpack_encoder(archive: Archive, width: int) -> Encoder | None:
    if "encoder" not in archive.header:
        return None
    saved = unpack(archive.header["encoder"], "encoder", archive, SavedEncoder)
    if saved.layout.width != width:
        raise ValueError("the encoder does not suit the features")
    return Encoder.restored(saved)


def _flatten(name: str, matrix: Array) -> dict[str, Any]:
    matrix = to_host(matrix)
    if not HOST.sparse.issparse(matrix):
        return {name: matrix}
    return {f"{name}_{part}": np.asarray(getattr(matrix, part)) for part in _CSR_PARTS}


def _unflatten(name: str, archive: Archive, rows: int | None = None) -> Array:
    """Each part says how large the next may be."""
    if name in archive:
        return archive.array(name, (rows, None))
    height, width = archive.array(f"{name}_shape", (2,), "iu").tolist()
    indptr = archive.array(f"{name}_indptr", ((rows or height) + 1,), "iu")
    indices = archive.array(f"{name}_indices", (int(indptr[-1]),), "iu")
    data = archive.array(f"{name}_data", indices.shape)
    matrix: Any = HOST.csr(data, indices, indptr, (height, width))
    matrix.check_format(full_check=True)
    return matrix
