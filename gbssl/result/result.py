"""The Result class."""

import os
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
lazy import pandas as pd

from gbssl._support import check_count, refuse_options, warn
from gbssl.backends import Array, Backend, to_host
from gbssl.graph import Graph, Space
from gbssl.inputs import Classes, as_index, distinct_ids, rows_of
from gbssl.methods import Outcome, Pooled, Problem, label_doubt, run_auto
from gbssl.result import readout, storage
from gbssl.result.acceptance import find_threshold
from gbssl.result.chance import warn_if_no_better_than_chance
from gbssl.result.evaluation import Evaluation, as_audit
from gbssl.result.explanation import Explanation, explain_row
from gbssl.result.html import summary_html
from gbssl.result.model import Model, deliver
from gbssl.result.prediction import Fitted, Predictor
from gbssl.result.report import Report
from gbssl.result.suggest import best_to_label
from gbssl.result.survey import Survey
from gbssl.solvers import SolverOptions


class Result:
    """Labels for every row, and what stands behind them. `propagate` returns one.

    Attributes
    ----------
    labels : array of shape (n,)
        In the values of `y`. Given labels stay as given, and an unreached row keeps its marker.
    confidence : array of shape (n,)
        The probability of each row's label.
    unreached : boolean array of shape (n,)
        The rows that no label reached.
    classes : array of shape (c,)
        Sorted; the columns of `scores` and `proba`.
    report : Report
        What ran, and how well.
    """

    def __init__(self, outcome: Outcome, home: Backend, seconds: dict[str, float]) -> None:
        self._outcome, self._method, self._home = outcome, outcome.method, home
        self._given, graph, status = outcome.method.labels, outcome.method.graph, outcome.status
        codes, proba = self._top(1)
        self._codes = to_host(codes[:, 0])
        self.labels = self._deliver(self._given.decode(self._codes))
        self.classes = self._deliver(self._given.classes)
        self.confidence = self._deliver(proba[:, 0])
        self.unreached = self._deliver(outcome.unreached)
        self.report = Report(
            method="auto" if outcome.pooled else self._method.name,
            solver=status.solver,
            backend=graph.place,
            iterations=status.iterations,
            converged=status.converged,
            error_bound=status.error_bound,
            search=graph.origin.search,
            recall=graph.origin.recall,
            seconds=seconds,
            chosen=self._method.chosen,
            models=outcome.pooled.reports if outcome.pooled else {},
            history=status.history,
            relative_error_bound=status.error_bound
            and status.error_bound / (status.largest_score or 1),
            left_out=graph.left_out,
        )
        self._held = outcome.pooled.held if outcome.pooled else None
        if self._held is not None:
            warn_if_no_better_than_chance(self._held)

    @cached_property
    def codes(self) -> Array:
        """(n,): the position of each row's label in `classes`, and -1 for an unreached row."""
        return self._deliver(self._codes.copy())

    @cached_property
    def given(self) -> Array:
        """(n,): a mask of the rows whose label was given."""
        return self._deliver(np.isin(np.arange(len(self)), self._given.rows))

    @cached_property
    def overruled(self) -> Array:
        """(n,): a mask of the rows that had a guess, and whose label is another class."""
        return self._deliver((self._guessed >= 0) & (self._guessed != self._codes))

    @property
    def _guessed(self) -> np.ndarray:
        guesses = self._method.problem.guesses
        return np.full(len(self), -1) if guesses is None else guesses.codes

    def _deliver(self, array: Array) -> Array:
        return deliver(array, self._home)

    @property
    def graph(self) -> Graph:
        """The graph that was used, to pass to `propagate` with the next round of labels."""
        return self._method.graph.on(self._home)

    @cached_property
    def scores(self) -> Array:
        """The (n, c) matrix F of the method's formula, unscaled."""
        with self._method.backend.session():
            return self._deliver(readout.scores(self._outcome))

    @cached_property
    def proba(self) -> Array:
        """(n, c) probabilities: one-hot for a given label, and uniform for an unreached row."""
        with self._method.backend.session():
            return self._deliver(readout.proba(self._outcome))

    def top(self, k: int) -> Array:
        """(n, k): the `k` likeliest classes of each row, best first."""
        return self._deliver(self._given.decode(to_host(self._top(k)[0])))

    def top_proba(self, k: int) -> Array:
        """(n, k): the probabilities of the classes in `top(k)`."""
        return self._deliver(self._top(k)[1])

    def _top(self, k: int) -> tuple[Array, Array]:
        with self._method.backend.session():
            return readout.top(self._outcome, min(check_count("k", k), len(self._given.classes)))

    @cached_property
    def support(self) -> Array:
        """How much label mass reached each row, corrected for degree. The average row has 1.

        Far below 1, a row lies in a region without labels, perhaps a class that has none yet.
        """
        with self._method.backend.session():
            mass = Survey(self._method, tol=1e-4).mass / len(self._method.seeds.rows)
            return self._deliver(mass.astype(self._method.graph.dtype))

    @cached_property
    def novelty(self) -> Array:
        """(n,), from 0 to 1: how likely each row is to belong to none of the labelled classes.

        It is 0 for a given label, and 1 for an unreached row.
        """
        backend, values = self._method.backend, self._default.novelty.values
        with backend.session():
            values = backend.xp.where(self._outcome.unreached, 1, values)
            values[self._method.labelled] = 0
            return self._deliver(values.astype(self._method.graph.dtype))

    @cached_property
    def _default(self) -> Pooled:
        """The default's models, which judge novelty for the other methods too."""
        if (pooled := self._outcome.pooled) is None:
            with self._method.backend.session():
                pooled = run_auto(self._default_problem).pooled
        assert pooled
        return pooled

    @property
    def _default_problem(self) -> Problem:
        problem = self._method.problem
        solver = SolverOptions(seed=problem.solver.seed)
        return replace(problem, solver=solver, alpha=None, seeds=None)

    def suggest(self, m: int) -> Array:
        """The `m` rows that are most worth labelling next, spread over the doubtful regions."""
        m, trust = check_count("m", m), self._default.graph_trust
        confidence, novelty = to_host(self.confidence).astype(np.float64), to_host(self.novelty)
        with self._method.backend.session():
            return self._deliver(best_to_label(self._method, confidence, novelty, trust, m))

    @cached_property
    def doubt(self) -> Array:
        """(n,): for each row with a given label, the probability that it is wrong; 0 elsewhere."""
        with self._method.backend.session():
            return self._deliver(label_doubt(self._default_problem))

    def suspects(self, m: int) -> Array:
        """The rows of the `m` given labels with the most `doubt`, worst first."""
        m, rows = check_count("m", m), self._given.rows
        return self._deliver(rows[np.argsort(-to_host(self.doubt)[rows], kind="stable")[:m]])

    def explain(self, row: int | None = None, *, id: Any = None) -> Explanation:
        """The given labels behind one row's result, with their shares. It takes one solve.

        Name the row by its number, or by its `id` in the graph or in a frame's index.
        """
        if id is not None:
            refuse_options("together with id", row=row)
            index = range(len(self)) if self._given.index is None else self._given.index
            row = rows_of(distinct_ids(index, "The index"), [id], "explain")[0]
        row = check_count("row", getattr(row, "item", lambda: row)(), least=0)
        if row >= len(self):
            raise IndexError(f"There is no row {row}: rows are numbered from 0 to {len(self) - 1}.")
        label = self.labels[row : row + 1].tolist()[0]
        with self._method.backend.session():
            return explain_row(self._outcome, row, int(self._codes[row]), label)

    @cached_property
    def held_out(self) -> Evaluation | None:
        """How the default did on the labels that it held out; None if there were too few.

        It speaks for the other rows only if the labelled ones were drawn at random.
        """
        if (held := self._held) is None:
            return None
        return Evaluation.of(held.proba.argmax(axis=1), held.codes, self._given.classes.tolist())

    def audit(self, m: int, *, seed: int = 0, label: Any = None) -> Array:
        """`m` rows without a given label, drawn at random, to check by eye and `evaluate`.

        With `label`, they are drawn among the rows predicted as that class, for `accept` with the
        same `label`.
        """
        rows = np.flatnonzero(self._labelled_as(label) & ~to_host(self.given))
        # A stream of its own: the user may well have picked rows with the same seed.
        shuffled = np.random.default_rng([check_count("seed", seed, least=0), 1]).permutation(rows)
        return self._deliver(shuffled[: check_count("m", m)])

    def evaluate(self, rows: Any, truth: Any, *, level: float = 0.95) -> Evaluation:
        """The accuracy on the rows without a given label, from the true classes of some.

        It is unbiased if `rows` are random, as those of `audit` are. An unreached row is wrong.
        `by_class` has each class's precision and recall, and `baseline` is the accuracy of always
        naming the commonest class.
        """
        audit = as_audit(rows, truth, self._given)
        return Evaluation.of(self._codes[audit.rows], audit.truth, audit.classes, level)

    def accept(
        self,
        rows: Any,
        truth: Any,
        precision: float = 0.95,
        level: float = 0.95,
        *,
        label: Any = None,
    ) -> Array:
        """A mask of the most confident rows, as many as an audit allows to be taken unchecked.

        If `rows` are those of `audit`, then with probability `level` or more over their draw, at
        least the share `precision` of the accepted rows without a given label is right. With
        `label`, only rows of that class are accepted, and the promise is about them. If the audit
        supports no rows, the mask is empty and a warning says what an audit would need.
        """
        audit, confidence = as_audit(rows, truth, self._given), to_host(self.confidence)
        eligible = self._labelled_as(label) & (self._codes >= 0)
        at_stake = eligible & ~to_host(self.given)
        checked = audit.rows[at_stake[audit.rows]]
        wrong = audit.rows[at_stake[audit.rows] & (self._codes[audit.rows] != audit.truth)]
        least, shortfall = find_threshold(
            confidence[at_stake], confidence[checked], confidence[wrong], precision, level
        )
        if shortfall:
            warn(shortfall)
        eligible[wrong] = False
        return self._deliver(eligible & (confidence >= least))

    def _labelled_as(self, label: Any) -> np.ndarray:
        """A mask of the rows that have this label, or of all rows for None."""
        if label is None:
            return np.ones(len(self), dtype=bool)
        if label not in (classes := self._given.classes.tolist()):
            raise ValueError(f"label must be a class such as {classes[0]!r}, not {label!r}.")
        return self._codes == classes.index(label)

    def predict(self, X_new: Any) -> Array:
        """Labels for new rows, from their nearest old rows. Nothing is solved or changed."""
        return self._model.predict(X_new)

    def predict_proba(self, X_new: Any) -> Array:
        """The (m, c) probabilities behind `predict`."""
        return self._model.predict_proba(X_new)

    def predict_novelty(self, X_new: Any) -> Array:
        """(m,): `novelty` for new rows."""
        return self._whole_model.predict_novelty(X_new)

    def save(
        self, path: str | os.PathLike[str], *, target: str | None = None, classes: Any = None
    ) -> None:
        """Write all that `predict` needs to `path`, whole or not at all, for `gbssl.load`.

        The file holds a point for each distinct row, so guard it as you do the data. `target`
        names the column of labels, and `classes` gives a value to use for each of the result's.
        """
        space, named = self._space, Classes.of(self._given, target, classes)
        with space.backend.session():
            storage.save(path, self._whole, space.kept_index, named, space.features.encoder)

    @property
    def _space(self) -> Space:
        if (space := self._method.graph.space) is None:
            raise ValueError(
                "A model for new rows needs the features that the graph was built from. Propagate "
                "over features or a graph from knn_graph, and save such a graph with features=True."
            )
        return space

    @cached_property
    def _fitted(self) -> Fitted:
        with self._method.backend.session(), self._space.backend.session():
            return Fitted.of(self._outcome, self._space)

    @cached_property
    def _whole(self) -> Fitted:
        """With novelty, for which any other method must first run the default."""
        if self._fitted.novelty:
            return self._fitted
        with self._space.backend.session():
            return self._fitted.with_novelty(self._default.novelty, self._space)

    @cached_property
    def _model(self) -> Model:
        return self._model_of(self._fitted)

    @cached_property
    def _whole_model(self) -> Model:
        return self._model_of(self._whole)

    def _model_of(self, fitted: Fitted) -> Model:
        space = self._space
        with space.backend.session():
            predictor = Predictor(fitted, space.nearest)
        return Model(predictor, Classes.of(self._given), space.features.encoder)

    def to_frame(self) -> Any:
        """A pandas frame of label, confidence, given and unreached, with the input's index or ids.

        With guesses, it also has each row's guess and whether that was overruled.
        """
        columns = {
            "label": to_host(self.labels),
            "confidence": to_host(self.confidence),
            "given": to_host(self.given),
            "unreached": self._codes < 0,
        }
        if self._method.problem.guesses is not None:
            guessed = pd.Categorical.from_codes(self._guessed, as_index(self._given.classes))
            columns |= {"guess": guessed.astype(object), "overruled": to_host(self.overruled)}
        return pd.DataFrame(columns, index=self._given.index)

    def __len__(self) -> int:
        return len(self._codes)

    def __repr__(self) -> str:
        return (
            f"<Result for {len(self):,} rows: {len(self._given.classes):,} classes, "
            f"{len(self._given.rows):,} labels given, {(self._codes < 0).sum():,} rows unreached>"
        )

    def _repr_html_(self) -> str:
        return summary_html(self._given, self._codes, to_host(self.confidence), self.held_out)
