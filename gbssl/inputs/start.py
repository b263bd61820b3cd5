"""What the user starts from: labels, guesses, or both."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gbssl.inputs.guesses import Guesses, as_guesses
from gbssl.inputs.labels import Labels, as_labels, read_labels
from gbssl.inputs.leaks import label_columns


class Start(NamedTuple):
    y: Any
    unlabeled: Any
    predictions: Any = None

    def read(self, rows: int, index: Any, by_id: bool = False) -> tuple[Labels, Guesses | None]:
        """Check all of it against the number of rows and their `index`."""
        if self.predictions is None:
            return as_labels(self.y, rows, self.unlabeled, index, by_id), None
        y = [None] * rows if self.y is None else self.y
        labels = read_labels(y, rows, self.unlabeled, index, by_id)
        return as_guesses(self.predictions, labels, self.unlabeled, by_id)

    def leaks(self, X: Any, labels: Labels) -> dict[int, str]:
        """The columns of `X` that may not be features, with the reason for each."""
        return label_columns(
            X, labels.given if isinstance(self.y, Mapping) else self.y, labels.rows
        )
