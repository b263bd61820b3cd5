"""What the models are given: some rows, and labels on a few of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gbssl.backends import Array, Sparse, backend_of, move, to_host
from gbssl.graph import Graph
from gbssl.methods.auto.candidates import Candidates
from gbssl.methods.auto.settings import Settings
from gbssl.neighbors import Copies, Points, Rows


class View(NamedTuple):
    """One form of the features, with a sample of rows at hand and its columns' moments."""

    rows: Rows
    sample: Points
    means: np.ndarray
    variances: np.ndarray


@dataclass(frozen=True)
class Features:
    """The distinct rows as given, and as the points between which the graph measures distance."""

    raw: View
    points: View
    copies: Copies
    sample: np.ndarray
    """The positions among the distinct rows of those in the views' samples."""
    terms: int
    """How many of the last columns an encoder made from words."""
    convolved: View | None = None
    """For a supplied graph, the points after they have spread along its edges."""

    def of_distinct(self, table: Array) -> Array:
        """A table of the graph's rows cut to the distinct ones, on the features' back end."""
        table = move(table, backend_of(self.copies.firsts))
        return table if self.copies.all_distinct else table[self.copies.firsts]

    def of_all(self, table: Array) -> Array:
        return table if self.copies.all_distinct else table[self.copies.groups]

    def gather(self, view: View, rows: np.ndarray) -> Points:
        """Some of the graph's rows."""
        groups = self.copies.groups
        return view.rows.gather(groups[backend_of(groups).upload(rows)])


@dataclass(frozen=True)
class Task:
    graph: Graph
    features: Features | None
    rows: np.ndarray
    """The row of each label, in an order that does not depend on that of the input."""
    codes: np.ndarray
    candidates: Candidates
    densities: Array
    """The diffusion's table, with a peak of 1 in each row that it reached."""
    settings: Settings
    seed: int
    effort: float = 1.0
    """The share of the usual work that a model should spend. A fold gets less."""
    guesses: Sparse | None = None
    """The user's (n, c) probabilities, on the host."""
    support: Array = None
    """The label mass in each row, with a mean of 1."""
    ridge: Any = None
    """The model that was fitted to choose the candidates, if any."""

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=self.candidates.classes)

    @cached_property
    def training(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows and classes of the labels that models of the features learn from."""
        assert self.features is not None
        usable = np.flatnonzero(to_host(self.features.copies.groups)[self.rows] >= 0)
        usable = usable[:: max(-(-len(usable) // self.settings.training_rows), 1)]
        return self.rows[usable], self.codes[usable]

    def alike_in_copies(self, values: Array) -> Array:
        """The values, with each row's replaced by that of the first row that equals it."""
        if (features := self.features) is None:
            return values
        return move(features.of_all(features.of_distinct(values)), self.graph.backend)

    def clamp(self, table: Array) -> Array:
        """Overwrite each labelled row of a table with the counts of its labels."""
        backend = backend_of(table)
        rows, codes = backend.upload(self.rows), backend.upload(self.codes)
        table[rows] = 0
        backend.xp.add.at(table, rows, self.candidates[rows].match(codes))
        return table
