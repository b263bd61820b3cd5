"""What the user starts from: labels, and guesses or descriptions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gbssl._support import is_dask, refuse_options
from gbssl.inputs.descriptions import as_descriptions
from gbssl.inputs.guesses import Guesses, as_guesses
from gbssl.inputs.labels import Labels, as_labels, read_labels
from gbssl.inputs.leaks import label_columns


@dataclass(frozen=True)
class Start:
    y: Any
    unlabeled: Any
    predictions: Any = None
    phrases: dict[Any, list[str]] | None = None
    """Each class's descriptions. They become guesses once the rows are encoded."""

    @classmethod
    def of(cls, y: Any, unlabeled: Any, predictions: Any, descriptions: Any) -> Start:
        y = y.compute() if is_dask(y) else y
        if descriptions is None:
            return cls(y, unlabeled, predictions)
        refuse_options("together with descriptions", predictions=predictions)
        return cls(y, unlabeled, phrases=as_descriptions(descriptions))

    def read(self, rows: int, index: Any, by_id: bool = False) -> tuple[Labels, Guesses | None]:
        """Check all of it against the number of rows and their `index`."""
        if self.predictions is None and self.phrases is None:
            return as_labels(self.y, rows, self.unlabeled, index, by_id), None
        y = [None] * rows if self.y is None else self.y
        labels = read_labels(y, rows, self.unlabeled, index, by_id)
        if self.phrases is not None:
            return labels.with_classes([*self.phrases], labels.index)[0], None
        return as_guesses(self.predictions, labels, self.unlabeled, by_id)

    def leaks(self, X: Any, labels: Labels) -> dict[int, str]:
        """The columns of `X` that may not be features, with the reason for each."""
        return label_columns(
            X, labels.given if isinstance(self.y, Mapping) else self.y, labels.rows
        )
