"""The given labels behind one row's result."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gbssl.methods import Outcome

_SHOWN = 5


@dataclass(frozen=True, repr=False)
class Explanation:
    """The arrays have one entry for each given label that reaches the row, largest first."""

    row: int
    label: Any
    """The row's own result."""
    score: float
    """Its linear score for that class: the sum of the contributions of that class's labels."""
    rows: np.ndarray
    labels: np.ndarray
    contributions: np.ndarray
    """What each label adds to the row's linear score for that label's class."""

    rival: Any = None
    """Under the default method, the likeliest other class."""
    models: dict[str, float] = field(default_factory=dict)
    """Each model's part, and the prior's, in the log odds of `label` against `rival`."""
    guessed: frozenset[int] = frozenset()
    """The rows whose guess stands in for a label, in the classes that have none."""

    @property
    def shares(self) -> np.ndarray:
        """Contributions as parts of their total magnitude."""
        return self.contributions / (np.abs(self.contributions).sum() or 1)

    def __repr__(self) -> str:
        if len(self.rows) == 0 and not self.models:
            return f"No label reaches row {self.row}."
        leading = zip(self.rows[:_SHOWN], self.labels.tolist(), self.shares, strict=False)
        verbs = "labelled", "guessed"
        lines = [
            f"  {share:6.1%}  row {row}, {verbs[row in self.guessed]} {label!r}"
            for row, label, share in leading
        ]
        if len(self.rows) > _SHOWN:
            lines.append(f"  {self.shares[_SHOWN:].sum():6.1%}  {len(self.rows) - _SHOWN} others")
        title = f"Row {self.row} is {self.label!r}."
        if not self.models:
            return "\n".join([f"{title} What reaches it:", *lines])
        parts = [f"  {part:+6.2f}  {name}" for name, part in self.models.items()]
        odds = f"{title} Each model's part in its log odds against {self.rival!r}:"
        return "\n".join(
            [odds, *parts, "What reaches it over the graph:", *(lines or ["  nothing"])]
        )


def explain_row(outcome: Outcome, row: int, code: int, label: Any) -> Explanation:
    method, given = outcome.method, outcome.method.seeds
    contributions = method.influence(row) if code >= 0 else np.zeros(len(given.rows))
    order = np.argsort(-contributions, kind="stable")
    order = order[contributions[order] != 0]
    score = float(contributions[given.codes == code].sum())
    sources = given.rows[order], given.classes[given.codes[order]], contributions[order]
    if outcome.pooled is None or code < 0:
        return Explanation(row, label, score, *sources)
    rival, parts = outcome.pooled.parts(row, code)
    guessed = frozenset(np.setdiff1d(given.rows, method.labels.rows).tolist())
    return Explanation(row, label, score, *sources, given.classes.tolist()[rival], parts, guessed)
