"""Errors and warnings that carry what their callers need as fields."""

from dataclasses import astuple, dataclass
from functools import partial
from typing import Any, Self

# How Python callers know the inputs and options. Other interfaces pass their own to `worded`.
_PYTHON_WORDS = {
    "Y": "y",  # at the start of a sentence
    "y": "y",
    "markers": "-1, NaN, None or ''",
    "nan": "float('nan')",
    "unlabeled": "unlabeled=",
    "change_marker": "name another with unlabeled=",
    "by_binning": ", for example with numpy.digitize",
    "decimal": "decimal=",
    "text_option": "text=",
    "embed_option": "embed=",
    "predictions": "predictions",
    "descriptions": "descriptions",
    "one_class": " To rank all rows by their likeness to these, use gbssl.similarity.",
}


class InputError(ValueError):
    """An error that names inputs or options, which each interface spells in its own way.

    `template` is a constant for `str.format`. Users' values go in `fields`, never in `template`.
    """

    def __init__(self, template: str, **fields: Any) -> None:
        super().__init__(template.format_map(_PYTHON_WORDS | fields))
        self.template, self.fields = template, fields

    def worded(self, **words: str) -> Self:
        """The same error in other words. Fields that it already has are kept."""
        return type(self)(self.template, **words | self.fields)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), self.template, **self.fields), ()


@dataclass(eq=False)
class CellError(ValueError):
    """A value that cannot be a feature, and where it is."""

    name: str
    fault: str
    row: int
    column: int
    columns: tuple[str, ...] | None
    advice: str

    def __post_init__(self) -> None:
        named = f" ({self.columns[self.column]!r})" if self.columns else ""
        place = f"row {self.row}, column {self.column}{named}"
        super().__init__(f"{self.name} has {self.fault} in {place}. {self.advice}")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), astuple(self)


class UnreachedWarning(UserWarning):
    """Some rows have no path to a label."""


class ChanceWarning(UserWarning):
    """Held-out labels do no better than chance."""


class ColumnWarning(UserWarning):
    """A column of a table, or some of its cells, could not be used."""
