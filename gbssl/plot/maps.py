"""Rows as points in the plane."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from gbssl.backends import to_host
from gbssl.inputs import as_features, as_vector, is_unlabeled
from gbssl.plot.canvas import GREY, literal, new_axes, palette
from gbssl.plot.layout import layout
from gbssl.result import Result

_MOST_LAID_OUT, _MOST_DRAWN, _MOST_RINGS, _MOST_IN_LEGEND = 10_000, 50_000, 300, 20
_MAP_SIZE = (7.2, 5.4)


def label_map(
    result: Result,
    coordinates: Any = None,
    *,
    names: Sequence[str] | None = None,
    ax: Any = None,
    seed: int = 0,
) -> Any:
    """Rows coloured by label and paler where confidence is low, with rings on the given labels.

    Parameters
    ----------
    result : Result
        For n rows and c classes.
    coordinates : array of shape (n, 2), optional
        Such as UMAP's. By default the result's graph is laid out, without regard to the labels;
        beyond 10,000 rows, a sample is.
    names : c strings, optional
        For the legend, in place of `result.classes`.
    ax : Matplotlib axes, optional
    seed : int, default 0

    Examples
    --------
    >>> from gbssl import propagate
    >>> figure = label_map(propagate(np.arange(9.0)[:, None], [0, *[-1] * 7, 1], k=2))
    """
    rng, n, given = np.random.default_rng(seed), len(result), np.flatnonzero(to_host(result.given))
    names = list(to_host(result.classes)) if names is None else list(names)
    if len(names) != len(result.classes):
        raise ValueError(f"names has {len(names)} entries for {len(result.classes)} classes.")
    ringed = rng.permutation(given)[:_MOST_RINGS]
    most = _MOST_LAID_OUT if coordinates is None else _MOST_DRAWN
    rows = np.arange(n) if n <= most else np.union1d(ringed, rng.choice(n, most, replace=False))
    if coordinates is None:
        points = layout(result.graph, rows, rng)
    else:
        points = to_host(as_features(coordinates, name="coordinates").values)
        if points.shape != (n, 2):
            raise ValueError(f"coordinates must have the shape {(n, 2)}; got {points.shape}.")
        points = points[rows]

    ax, codes, chance = new_axes(ax, _MAP_SIZE), to_host(result.codes)[rows], 1 / len(names)
    strength = (to_host(result.confidence)[rows] - chance) / (1 - chance)
    opacity = np.where(codes < 0, 1, 0.15 + 0.85 * strength.clip(0, 1))
    colours = _scatter(ax, points, codes, names, opacity, "unreached")
    if len(given) <= n / 2:
        rings = np.isin(rows, ringed)
        size = 3 * _dot_size(len(rows)) + 6
        ax.scatter(*points[rings].T, size, colours[rings], edgecolors="black", linewidths=0.9)
    shown = f"{n:,} rows" if len(rows) == n else f"{len(rows):,} of {n:,} rows"
    ringing = " (ringed)" if len(given) <= n / 2 else ""
    ax.set_title(f"{shown} from {len(given):,} labels{ringing}; paler is less sure", loc="left")
    ax.set_axis_off()
    return ax.figure


def pca_map(model: Any, groups: Any = None, *, ax: Any = None) -> Any:
    """The rows of a `pca` model on its first two components, coloured by (n,) `groups`.

    Examples
    --------
    >>> from gbssl import pca
    >>> figure = pca_map(pca([[0.0, 1.0], [3.0, 4.0], [6.0, 9.0]], 2), ["a", "a", "b"])
    """
    ax = _score_map(model, groups, ax, [0, 1])
    first, second = to_host(model.explained_variance_ratio)[:2]
    ax.set(xlabel=f"PC1 ({first:.1%} of the variance)", ylabel=f"PC2 ({second:.1%})")
    return ax.figure


def lsi_map(
    model: Any,
    groups: Any = None,
    *,
    words: int = 20,
    dimensions: tuple[int, int] = (0, 1),
    ax: Any = None,
) -> Any:
    """The documents of an `lsi` model, coloured by (n,) `groups`, with its longest word vectors.

    A word lies in the direction of the documents that use it. One that would overlap another is
    skipped.

    Examples
    --------
    >>> from gbssl import lsi
    >>> figure = lsi_map(lsi(["car engine", "auto engine", "ripe apple", "ripe pear"], 2))
    """
    ax = _score_map(model, groups, ax, list(dimensions))
    ax.set(xlabel=f"LSI{dimensions[0] + 1}", ylabel=f"LSI{dimensions[1] + 1}")
    if model.words is None:
        return ax.figure
    vectors = to_host(model.word_vectors)[:, dimensions]
    lengths = np.linalg.norm(vectors, axis=1).clip(1e-30)
    reach = np.linalg.norm(to_host(model.scores)[:, dimensions], axis=1).max()
    # A few words outweigh the rest by far, so lengths are drawn by their square roots.
    places = vectors * (reach / np.sqrt(lengths * lengths.max()))[:, None]
    longest = np.argsort(-lengths, kind="stable")[: 20 * words]
    ax.update_datalim(places[longest])
    ax.margins(0.08)
    room, taken = np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1) * [0.11, 0.05], np.empty((0, 2))
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.75, "linewidth": 0}
    for word in longest:
        if len(taken) < words and (np.abs(taken - places[word]) > room).any(axis=1).all():
            taken = np.vstack([taken, places[word]])
            ax.text(*places[word], literal(model.words[word]), ha="center", va="center", bbox=box)
    return ax.figure


def _score_map(model: Any, groups: Any, ax: Any, dimensions: list[int]) -> Any:
    scores = to_host(model.scores)
    if (needed := max(dimensions) + 1) > scores.shape[1]:
        raise ValueError(f"This map needs {needed} components, and the model has fewer.")
    names, codes = [], np.zeros(len(scores), int)
    if groups is not None:
        labels = ["" if is_unlabeled(g) else str(g).strip() for g in as_vector(groups, "groups")]
        if len(labels) != len(scores):
            raise ValueError(f"groups has {len(labels):,} entries for {len(scores):,} rows.")
        names = sorted(set(labels) - {""})
        places = {name: place for place, name in enumerate(names)}
        codes = np.array([places.get(label, -1) for label in labels])
    rows = np.random.default_rng(0).permutation(len(scores))[:_MOST_DRAWN]
    ax = new_axes(ax, _MAP_SIZE)
    _scatter(
        ax, scores[rows][:, dimensions], codes[rows], names, np.full(len(rows), 0.8), "no label"
    )
    return ax


def _dot_size(count: int) -> float:
    return float(np.clip(20_000 / count, 3, 40))


def _scatter(
    ax: Any, points: np.ndarray, codes: np.ndarray, names: list, opacity: np.ndarray, no_class: str
) -> np.ndarray:
    """Draw points, those of code -1 in grey and underneath, and return their colours."""
    by_code = np.vstack([palette(max(len(names), 1)), GREY])
    order = np.argsort(codes >= 0, kind="stable")
    tints = np.column_stack([by_code[codes], opacity])[order]
    size, is_dense = _dot_size(len(points)), len(points) > 5000
    sizes = np.where(
        codes[order] < 0, size, max(size, _dot_size(max(int((codes >= 0).sum()), 1)) / 2)
    )
    ax.scatter(*points[order].T, sizes, tints, linewidths=0, rasterized=is_dense)
    counts = np.bincount(codes[codes >= 0], minlength=len(names))[: len(names)]
    shown = sorted(np.argsort(-counts, kind="stable")[:_MOST_IN_LEGEND])
    shown += [-1] if codes.min() < 0 else []
    if shown:
        ax.legend(
            [Line2D([], [], marker="o", linestyle="", color=by_code[code]) for code in shown],
            [no_class if code < 0 else literal(names[code]) for code in shown],
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            frameon=False,
            handletextpad=0.2,
        )
    return by_code[codes]
