"""The model file. docs/models.md describes its format."""

import os
from typing import Any

import numpy as np

from gbssl._support import Archive, ArchiveFormat, check_indices, map_arrays, pack, unpack
from gbssl.backends import HOST, choose_backend, to_host
from gbssl.graph import pack_encoder, unpack_encoder
from gbssl.inputs import Classes, as_features
from gbssl.neighbors import KeptIndex
from gbssl.result.model import Model
from gbssl.result.prediction import Fitted, Predictor
lazy from gbssl.encoding import Encoder

_FORMAT = ArchiveFormat("gbssl model", version=1, is_compressed=True)


def save(
    path: str | os.PathLike[str],
    fitted: Fitted,
    index: KeptIndex,
    classes: Classes,
    encoder: Encoder | None,
) -> None:
    arrays: dict[str, Any] = {}
    parts = {"fitted": fitted, "index": index, "classes": classes}
    header = {name: pack(map_arrays(to_host, part), name, arrays) for name, part in parts.items()}
    _FORMAT.write(path, header | pack_encoder(encoder, arrays), arrays)


def load(path: str | os.PathLike[str], *, embed: Any = None, backend: str | None = None) -> Model:
    """Read a model that `Result.save` wrote. The file holds no code, and nothing in it is run.

    Parameters
    ----------
    path : path
    embed : str, path or callable, optional
        The pretrained model or function that embedded the old rows, which must give the same
        vectors. Without it, a model from the hub is taken from its cache, and never downloaded.
    backend : {"numpy", "cupy", "auto"}, optional
        Where the model works; by default on the host, wherever it was fitted.

    Returns
    -------
    Model
        With `classes`, `predict`, `predict_proba` and `predict_novelty`.
    """
    place = choose_backend(backend, HOST)
    with _FORMAT.open(path, HOST.free_bytes()) as archive:
        fitted, index, classes = _parse(archive)
        encoder = unpack_encoder(archive, fitted.schema.width)
    if place is not HOST:
        with place.session():
            fitted, index = fitted.on(place), map_arrays(place.upload, index)
    if encoder:
        encoder.backend = backend
        encoder.attach(embed)
    elif embed is not None:
        raise ValueError(f"embed does not apply: {path} was made without a pretrained model.")
    with place.session():
        return Model(Predictor(fitted, index.nearest), classes, encoder)


def _parse(archive: Archive) -> tuple[Fitted, KeptIndex, Classes]:
    """Each part checks its own indices, and one prediction shows that the parts fit together."""
    fitted, index, classes = (
        unpack(archive.header[name], name, archive, kind)
        for name, kind in [("fitted", Fitted), ("index", KeptIndex), ("classes", Classes)]
    )
    if (index.values.shape[0], len(classes.values)) != (
        len(fitted.unreached),
        fitted.proba.classes,
    ):
        raise ValueError("the parts differ in size")
    if scaler := fitted.transform.scaler:
        check_indices(scaler.columns, scaler.columns.shape, fitted.schema.width)
    row = HOST.csr(np.ones(1), np.zeros(1), np.arange(2), (1, fitted.schema.width))
    with HOST.session():
        Predictor(fitted, index.nearest).predict(as_features(row), lambda block: block.proba)
    return fitted, index, classes
