"""A fitted encoder as a file holds it. Of a pretrained model it has the name, and a few vectors."""

import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import numpy as np
lazy from PIL import Image

from gbssl._support import InputError, stored
from gbssl.encoding.layout import Layout
from gbssl.encoding.pretrained import Embedder, Model

_TEXTS = "My card has not arrived.", "Heavy rain is expected in the north on Tuesday."
_TOLERANCE = 0.02  # of a vector's length: above what devices differ by, and below retraining


@stored("pretrained", vectors="md")
@dataclass(frozen=True, eq=False)
class Pretrained:
    """It stands in for the model or function until that is given again."""

    name: str | None
    """None for a function."""
    are_images: bool
    vectors: np.ndarray | None
    """Of fixed texts or images. None for a function that cannot embed them."""

    @classmethod
    def of(cls, model: Model, are_images: bool, backend: str | None) -> Pretrained:
        if isinstance(model, Pretrained):
            return model
        embedder = Embedder(model, backend)
        # A function may be a look-up of the user's own rows, and fail on others in any way.
        with suppress(*[] if embedder.name else [Exception]):
            return cls(embedder.name, are_images, _probe(embedder, are_images))
        return cls(None, are_images, None)

    def __call__(self, texts: list[str]) -> NoReturn:
        raise self._absence()

    def _absence(self) -> Exception:
        what = f"the model {self.name!r}" if self.name else "a function"
        return InputError(
            "The old rows were embedded by {what}, which the file does not hold. Give it again "
            "with {embed_option} when you load the file.",
            what=what,
        )

    def confirmed(self, model: Model | None, backend: str | None) -> Model:
        """`model`, or else the copy in the hub's cache, if it gives the stored vectors."""
        if model is None and (model := _in_cache(self.name)) is None:
            raise self._absence()
        if self.vectors is not None:
            found = _probe(Embedder(model, backend), self.are_images)
            limit = _TOLERANCE * np.linalg.norm(self.vectors)
            if found.shape != self.vectors.shape or np.linalg.norm(found - self.vectors) > limit:
                raise InputError(
                    "{model} gives other vectors than {old} gave for the old rows, so new rows "
                    "cannot be compared with them. Pass the same one with {embed_option}.",
                    model="The function" if callable(model) else repr(os.fspath(model)),
                    old=repr(self.name) if self.name else "the function",
                )
        return model


def _probe(embedder: Embedder, are_images: bool) -> np.ndarray:
    if not are_images:
        return embedder(list(_TEXTS), False)
    with tempfile.TemporaryDirectory() as folder:
        down, across, channel = np.indices((64, 64, 3))
        pixels = (down * (channel + 1) + 64 * (across // 16 + channel)) % 256
        Image.fromarray(pixels.astype(np.uint8)).save(path := os.path.join(folder, "check.png"))
        return embedder([path], True)


def _in_cache(name: str | None) -> Path | None:
    """The folder of a model that was downloaded before. A file cannot name any other folder."""
    with suppress(ImportError, ValueError):  # the latter for a name that is not one of the hub's
        from huggingface_hub import try_to_load_from_cache

        for repository in (name, f"sentence-transformers/{name}") if name else ():
            if isinstance(file := try_to_load_from_cache(repository, "config.json"), str):
                return Path(file).parent
    return None


@stored("encoder")
@dataclass(frozen=True, eq=False)
class SavedEncoder:
    layout: Layout
    pretrained: Pretrained | None
    decimal: str | None
