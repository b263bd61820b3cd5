"""Axes, colours and files."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np

from gbssl._support import atomic_path

GREY = (0.75, 0.75, 0.75)


def new_axes(ax: Any, size: tuple[float, float] = (6.4, 4.2)) -> Any:
    if ax is None:
        _, ax = plt.subplots(figsize=size, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    figure = ax.get_figure(root=True)
    figure._repr_mimebundle_ = partial(_close_if_inline, figure)
    return ax


def _close_if_inline(figure: Any, **_: Any) -> None:
    """Runs as a notebook shows the figure. Left open, it is drawn again when the cell ends."""
    if mpl.get_backend().endswith("inline"):
        plt.close(figure)


def palette(count: int) -> np.ndarray:
    """(count, 3) colours, none of them the grey that stands for no class."""
    paired = np.array(mpl.colormaps["tab20"](range(20)))[:, :3]
    colours = np.vstack([paired[::2], paired[1::2]])
    colours[7], colours[17] = (0.1, 0.15, 0.4), (0.0, 0.45, 0.4)
    if count <= len(colours):
        return colours[:count]
    return mpl.colormaps["turbo"](np.arange(count) * 0.618034 % 1)[:, :3]


def literal(text: Any, longest: int = 28) -> str:
    """Users' text, short and safe from being read as a formula."""
    text = " ".join(str(text).split())
    return (text if len(text) <= longest else f"{text[: longest - 3]}...").replace("$", r"\$")


def save(figure: Any, path: str | os.PathLike[str], dpi: int = 150) -> None:
    """Write a figure, whole or not at all, in the format that the extension names, and close it."""
    with atomic_path(path) as draft:
        figure.savefig(draft, format=Path(path).suffix[1:].lower() or "png", dpi=dpi)
    plt.close(figure)
