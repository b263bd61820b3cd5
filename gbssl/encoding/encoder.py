"""The Encoder class, and `encode`."""

import os
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from gbssl._support import ColumnWarning, InputError, Progress, check_choice, refuse_options, warn
from gbssl.backends import Array
from gbssl.encoding.cells import cell_text, counted, fold, listing, plain, quoted
from gbssl.encoding.layout import Column, Encoded, Layout, fit_layout
from gbssl.encoding.numbers import NOT_A_NUMBER, Parsed
from gbssl.encoding.pretrained import Embedder, Model
from gbssl.encoding.readers import Images, Numbers, Texts
from gbssl.encoding.roles import Role, find_role, left_out, text_role
from gbssl.encoding.saved import Pretrained, SavedEncoder
from gbssl.encoding.tables import Names, Table, as_table, places
from gbssl.inputs import (
    Features,
    as_features,
    as_frame,
    label_columns,
    match_columns,
    saved_index,
    stamped,
)


class Encoder(TransformerMixin, BaseEstimator):
    """Turns a table of numbers, categories, dates, text and gaps, or texts, into features.

    It learns its scales, categories and words in `fit`, and applies them to any later rows, whose
    columns it finds by name. Ids and constants are left out. `print` shows what it did.

    Parameters
    ----------
    text : str or list of str, optional
        Columns of free text. Most are found unasked, but not those of a word or two.
    ignore : str, list of str or mapping, optional
        Columns to leave out. A mapping gives the reason to show for each.
    decimal : {".", ","}, optional
        For numbers held as text that could be read either way, such as 1,234.
    embed : str, path or callable, optional
        A pretrained model for text or for paths of images, by its name on the Hugging Face hub or
        its folder; or a function from a list of m texts to an (m, d) array.
    backend : {"numpy", "cupy", "auto"}, optional
        "cupy" runs that model on the GPU. Features are always on the host.
    cache : path, optional
        A folder in which to keep that model's vectors, so that no text is embedded twice.
    folder : path, optional
        Where the relative paths of images start; by default in the working directory.

    Attributes
    ----------
    layout_ : Layout
        All that was learnt.

    Examples
    --------
    >>> encoder = Encoder().fit({"id": ["a1", "a2"], "height": [1.0, 3.0]})
    >>> print(encoder)
    numbers, standardised: height
    left out, looks like an id: id
    >>> encoder.transform({"height": [4.0]})
    array([[2.]], dtype=float32)
    """

    layout_: Layout

    def __init__(
        self,
        *,
        text: Names = (),
        ignore: Names = (),
        decimal: str | None = None,
        embed: Model | None = None,
        backend: str | None = None,
        cache: str | os.PathLike[str] | None = None,
        folder: str | os.PathLike[str] | None = None,
    ) -> None:
        self.text = text
        self.ignore = ignore
        self.decimal = decimal
        self.embed = embed
        self.backend = backend
        self.cache = cache
        self.folder = folder

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the rows of `X`. A column that repeats `y` is left out."""
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """`fit`, and the features of the same rows."""
        encoded = self._fit(as_table(X), label_columns(as_frame(X), y), keeps_numbers=False)
        return stamped(encoded.features, self.layout_.encoding)

    def transform(self, X: Any) -> Array:
        """The (m, d) float32 features of m rows: a CSR array if any are words, else dense."""
        return stamped(self._transform(as_table(X)).features, self.layout_.encoding)

    def features(self, X: Any, backend: str | None, skipped: Mapping[int, str] = {}) -> Features:
        """Checked features for a graph, fitting first if need be, without the `skipped` places.

        A table of nothing but numbers, with no gaps, then stays as it is, as its array would.
        """
        table = as_table(X)
        encoded = self._transform(table) if self.is_fitted else self._fit(table, skipped, True)
        return replace(
            as_features(encoded.features, backend),
            index=X.index if hasattr(X, "iloc") else None,
            left_out={c.name: c.remark for c in self.layout_.columns if c.reader is None},
            blank=encoded.blank,
            encoding=self.layout_.encoding,
            encoder=self,
        )

    @property
    def is_fitted(self) -> bool:
        """Whether `fit` has run."""
        return hasattr(self, "layout_")

    def saved(self) -> SavedEncoder:
        """What a file keeps. Remarks on the columns in use may quote cells, so they are dropped."""
        columns = tuple(replace(c, remark="") if c.reader else c for c in self.layout_.columns)
        pretrained = None
        if self.embed is not None:
            are_images = any(isinstance(column.reader, Images) for column in columns)
            pretrained = Pretrained.of(self.embed, are_images, self.backend)
        return SavedEncoder(replace(self.layout_, columns=columns), pretrained, self.decimal)

    @classmethod
    def restored(cls, saved: SavedEncoder) -> Self:
        """If it had a pretrained model, it can read no rows until `attach` has been called."""
        encoder = cls(decimal=saved.decimal, embed=saved.pretrained)
        encoder.layout_ = saved.layout
        return encoder

    def attach(self, embed: Model | None) -> None:
        """Give a restored encoder its pretrained model again, checking that it is the same."""
        if isinstance(self.embed, Pretrained):
            self.embed = self.embed.confirmed(embed, self.backend)
        else:
            refuse_options("to a file that was made without a pretrained model", embed=embed)

    def switch_decimal(self, mark: str) -> None:
        """For rows from a file with this decimal mark. A column that had its own mark keeps it."""
        old, self.decimal = (None, self.decimal or "."), mark
        columns = tuple(
            replace(column, reader=replace(column.reader, decimal=mark))
            if isinstance(column.reader, Numbers) and column.reader.decimal in old
            else column
            for column in self.layout_.columns
        )
        self.layout_ = replace(self.layout_, columns=columns)

    def __str__(self) -> str:
        return "\n".join(self.layout_.describe()) if self.is_fitted else repr(self)

    def roles(self, table: Table, skipped: Mapping[int, str] = {}) -> list[Role]:
        """What each column holds. `skipped` has the places of more to leave out, and why."""
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        names, texts = table.names, places(table.names, self.text)
        asked = dict.fromkeys(places(names, self.ignore), "as asked")
        reasons = saved_index(names) | {**skipped} | asked
        for name, reason in self.ignore.items() if isinstance(self.ignore, Mapping) else ():
            reasons |= dict.fromkeys(places(names, name), str(reason))
        roles = []
        with Progress("Encoding", len(names)) as progress:
            for place, (name, column) in enumerate(zip(names, table.columns, strict=True)):
                progress.show(place)
                if place in reasons:
                    role = left_out(reasons[place])
                elif place in texts or table.is_texts:
                    role = text_role(column)
                else:
                    role = find_role(name, column, place == 0, self.decimal)
                if isinstance(role.reader, Images) and self.embed is None:
                    role = left_out(
                        "paths of images, which need a model to embed them", is_loss=True
                    )
                roles.append(role)
        return roles

    def _fit(self, table: Table, skipped: Mapping[int, str], keeps_numbers: bool) -> Encoded:
        if not table.columns or len(table.columns[0]) < 2:
            raise ValueError("Encoding needs at least one column and two rows.")
        roles = self.roles(table, skipped)
        self._check_usable(table.names, roles)
        columns, values = [], {}
        for place, (name, role) in enumerate(zip(table.names, roles, strict=True)):
            if role.is_loss:
                warn(f"Column {name!r} is left out: {role.remark}.", ColumnWarning)
            remarks = role.remark, _unreadable(name, table.columns[place], role.parsed)
            columns.append(Column(name, role.reader, ", ".join(filter(None, remarks))))
            if role.reader:
                values[place] = self._values(columns[place], role.parsed)
        self.layout_, encoded = fit_layout(columns, values, keeps_numbers)
        return encoded

    def _check_usable(self, names: list[str], roles: list[Role]) -> None:
        if not any(role.reader for role in roles):
            reasons = (f"{quoted(n)} ({r.remark})" for n, r in zip(names, roles, strict=True))
            raise InputError(
                "No column tells the rows apart: {reasons}. Name any text column with "
                "{text_option}, or a model for images with {embed_option}.",
                reasons=listing(reasons),
            )
        if self.embed is not None and not any(isinstance(role.reader, Texts) for role in roles):
            raise InputError(
                "{embed_option} needs a column of text or of paths of images, and none was found. "
                "Name it with {text_option}."
            )

    def _transform(self, table: Table) -> Encoded:
        check_is_fitted(self)
        columns = self.layout_.columns
        used = [place for place, column in enumerate(columns) if column.reader]
        if len(used) == 1 == len(table.names) and (table.is_texts or self._had_one_text):
            sources = [0]
        else:
            sources = match_columns([column.name for column in columns], used, table.names, fold)
        if len(table.columns[0]) == 0:
            raise ValueError("There are no rows to encode.")
        values = {}
        for place, source in zip(used, sources, strict=True):
            column, cells = columns[place], plain(table.columns[source])
            assert column.reader is not None
            parsed = column.reader.read(column.name, cells)
            _unreadable(column.name, cells, parsed)
            values[place] = self._values(column, parsed)
        return self.layout_.apply(values)

    @property
    def _had_one_text(self) -> bool:
        columns = self.layout_.columns
        return len(columns) == 1 and isinstance(columns[0].reader, Texts)

    def _values(self, column: Column, parsed: Parsed) -> np.ndarray:
        if self.embed is None or not isinstance(column.reader, Texts):
            return parsed.values
        cells = [cell if isinstance(cell, str) else " ".join(cell) for cell in parsed.values]
        if are_images := isinstance(column.reader, Images):
            paths = ("" if fold(cell) in NOT_A_NUMBER else cell.strip() for cell in cells)
            cells = [path and os.path.join(self.folder or "", path) for path in paths]
        return self.embedder(cells, are_images)

    @property
    def embedder(self) -> Embedder:
        """What runs the model that `embed` names."""
        assert self.embed is not None
        return Embedder(self.embed, self.backend, self.cache)


def encoder_for(given: Encoder | None, embed: Model | None, backend: str | None) -> Encoder:
    """The encoder for a graph to keep. Nothing that is done to the user's own one reaches it."""
    if given is not None and not isinstance(given, Encoder):
        raise ValueError(f"encoder must be a gbssl.Encoder; got a {type(given).__name__}.")
    encoder = Encoder() if given is None else copy(given)
    if encoder.is_fitted or encoder.embed is not None:
        refuse_options("to an encoder that is fitted, or has its own model", embed=embed)
    encoder.embed = encoder.embed if embed is None else embed
    encoder.backend = encoder.backend or backend
    return encoder


def _unreadable(name: str, cells: pa.Array, parsed: Parsed) -> str:
    """A remark on the cells that could not be read, if there are any; it also warns of them."""
    if (count := len(parsed.unreadable)) == 0:
        return ""
    example = quoted(cell_text(cells[int(parsed.unreadable[0])].as_py()))
    fault = f"{counted(count, 'unreadable cell')}, such as {example}"
    warn(f"Column {name!r} has {fault}. Such cells count as gaps.", ColumnWarning)
    return f"{count:,} unreadable, such as {example}"


def encode(
    frame: Any,
    *,
    text: Names = (),
    ignore: Names = (),
    decimal: str | None = None,
    embed: Model | None = None,
    report: Callable[[str], object] | None = None,
) -> Array:
    """The features of a table or of texts, from an `Encoder` that is fitted to these rows alone.

    Rows from two calls cannot be compared, and `Result.predict` refuses to. To label new rows
    later, give the table itself to `propagate`.

    Parameters
    ----------
    frame : pandas or Polars frame, Arrow table, dict of columns or list of texts, with n rows
    text, ignore, decimal, embed : optional
        As in `Encoder`. The labels must not be among the features.
    report : callable, optional
        Given a line on what was done with each group of columns. Try `report=print`.

    Returns
    -------
    float32 array of shape (n, d)
        Or a CSR array, if any of the features are words.

    Examples
    --------
    >>> encode({"id": ["a1", "a2"], "height": [1.6, 1.8], "smoker": [True, False]})
    array([[-1.,  1.],
           [ 1.,  0.]], dtype=float32)
    """
    encoder = Encoder(text=text, ignore=ignore, decimal=decimal, embed=embed)
    features = encoder.fit_transform(frame)
    if report is not None:
        for line in encoder.layout_.describe():
            report(line)
    return features
