"""Texts and images as vectors, from a pretrained model."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from gbssl._support import Progress, needs_extra
from gbssl.backends import HOST, choose_backend, spans, to_host
from gbssl.encoding.cache import cached
from gbssl.inputs import as_array

Embed = Callable[[list[str]], Any]
Model = str | os.PathLike[str] | Embed

_TEXTS_A_STEP, _IMAGES_A_STEP = 256, 32


@dataclass(frozen=True)
class Embedder:
    model: Model
    backend: str | None = None
    cache: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if not callable(self.model) and not (self.name and self.name.strip()):
            raise ValueError(
                "embed must be the name or folder of a model, or a function from a list of texts "
                f"to an array; got {self.model!r:.60}."
            )

    @property
    def name(self) -> str | None:
        return os.fspath(self.model) if isinstance(self.model, str | os.PathLike) else None

    def __call__(self, texts: list[str], are_images: bool) -> np.ndarray:
        """(n, d) float32, with NaN for an empty cell. Equal cells are embedded once."""
        distinct = list(dict.fromkeys(text for text in texts if text.strip()))
        if not distinct:
            return np.full((len(texts), 1), np.nan, np.float32)
        if callable(self.model):
            vectors = _checked(self.model(distinct), len(distinct))
        elif self.cache is None:
            vectors = self._run(are_images, distinct)
        else:
            run = partial(self._run, are_images)
            vectors = cached(Path(self.cache), os.fspath(self.model), distinct, are_images, run)
        rows = {text: row for row, text in enumerate(distinct)}
        padded = np.vstack([vectors, np.full_like(vectors[0], np.nan)])
        return padded[[rows.get(text, -1) for text in texts]]

    def _run(self, are_images: bool, cells: list[str]) -> np.ndarray:
        device = "cpu" if choose_backend(self.backend, HOST) is HOST else "cuda"
        embed = _load(str(self.name), are_images, device)
        order = np.argsort([-len(cell) for cell in cells], kind="stable")  # for less padding
        parts = []
        with Progress("Embedding", len(cells)) as progress:
            for step in spans(len(cells), _IMAGES_A_STEP if are_images else _TEXTS_A_STEP):
                progress.show(step.start)
                parts.append(embed([cells[row] for row in order[step]]))
        return _checked(np.concatenate(parts), len(cells))[np.argsort(order)]


def _checked(vectors: Any, rows: int) -> np.ndarray:
    vectors = to_host(as_array(vectors))
    if not isinstance(vectors, np.ndarray) or vectors.ndim != 2 or len(vectors) != rows:
        raise ValueError(
            f"embed must give a dense array with a row for each of the {rows:,} texts; "
            f"it gave a {type(vectors).__name__} of shape {vectors.shape}."
        )
    if not np.isfinite(vectors := vectors.astype(np.float32)).all():
        raise ValueError("embed gave NaN or infinity.")
    return vectors


@lru_cache(maxsize=2)  # so that `predict` does not load it again
def _load(name: str, are_images: bool, device: str) -> Embed:
    with needs_extra("embed"):
        import torch
        from sentence_transformers import SentenceTransformer
        from transformers import AutoModel, AutoProcessor
    if device == "cuda" and not torch.cuda.is_available():
        raise RuntimeError("This build of PyTorch cannot use the GPU. Install one made for CUDA.")
    with _loading(name, "images" if are_images else "text"):
        if not are_images:
            encoder = SentenceTransformer(name, device=device, trust_remote_code=False)
            embed = partial(encoder.encode, show_progress_bar=False)
            embed(["text"])
            return embed
        processor = AutoProcessor.from_pretrained(name, trust_remote_code=False)
        model = AutoModel.from_pretrained(name, trust_remote_code=False).to(device).eval()
        prepare = getattr(processor, "image_processor", processor)
        forward = getattr(model, "get_image_features", model)  # CLIP has a text half too
        if "pixel_values" not in prepare.model_input_names:
            raise ValueError("it does not take images")

    def embed_images(paths: list[str]) -> np.ndarray:
        pixels = prepare([_open_image(path) for path in paths], return_tensors="pt").pixel_values
        with torch.inference_mode():
            output = forward(pixel_values=pixels.to(device, model.dtype))
        return output.pooler_output.flatten(1).float().cpu().numpy()

    return embed_images


@contextmanager
def _loading(name: str, what: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # the hub, its HTTP client and transformers each raise their own
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"Cannot load {name!r} as a model for {what}. Give the name of one on the Hugging Face "
            f"hub, or its folder. The cause: {cause}"
        ) from error


def _open_image(path: str) -> Any:
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as image:
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I;16"):  # Pillow would clip these at 255
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            return upright.convert("RGB")
    except (OSError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ValueError(f"Cannot read the image {path!r}: {cause}.") from None
