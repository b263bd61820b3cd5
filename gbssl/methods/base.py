"""What every method is given, and what it must provide."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gbssl.backends import Array
from gbssl.graph import Graph
from gbssl.inputs import Guesses, Labels
from gbssl.solvers import SolverOptions, Status


@dataclass(frozen=True)
class Problem:
    graph: Graph
    """On the back end that does the work."""
    labels: Labels
    solver: SolverOptions
    alpha: float | None = None
    prior: np.ndarray | None = None
    """The share of each class, where the user knows them."""
    anchors: int | None = None
    guesses: Guesses | None = None
    seeds: Labels | None = None
    """The labels, with the guessed rows that stand in for those of a class that has none."""


class Columns(NamedTuple):
    """A method's answer for some of the classes. Arrays are (n, b) and float64."""

    scores: Array
    mass: Array
    """Not negative, and in each row proportional to the probabilities, across batches too."""
    resolved: Array
    """A mask of the rows whose mass stands above the error of the solve."""
    status: Status


class Method(ABC):
    name: ClassVar[str]
    options: ClassVar[tuple[str, ...]] = ()
    """Which of alpha, prior and anchors apply."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.graph, self.labels = problem, problem.graph, problem.labels
        self.seeds = problem.seeds or problem.labels
        self.backend = self.graph.backend
        self.chosen: dict[str, Any] = {}
        """Settings worth reporting."""

    @abstractmethod
    def solve(self, classes: slice) -> Columns:
        """Solve for all classes, or for one batch when n x c is too big to hold."""

    @abstractmethod
    def influence(self, row: int) -> np.ndarray:
        """What each given label adds to the row's linear score for that label's class."""

    @property
    def converges(self) -> bool:
        """Whether every row with a path to a label is owed a label."""
        return self.problem.solver.converges

    @cached_property
    def reachable(self) -> np.ndarray:
        """A host mask of the rows with a path to a label."""
        return self.graph.reaching(self.seeds.rows)

    def is_whole(self, classes: slice) -> bool:
        return classes.stop - classes.start == len(self.labels.classes)

    def on_labelled_rows(self, values: Array) -> Array:
        """An (n, b) block that holds (l, b) `values` in the labelled rows, and zero elsewhere."""
        block = self.backend.xp.zeros((len(self.graph), values.shape[1]))
        block[self.labelled] = values
        return block

    @cached_property
    def labelled(self) -> Array:
        return self.backend.upload(self.labels.rows)
